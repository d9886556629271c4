"""Which messages a chat's memories cover, and which memories are stale. Both are derived from their sources."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, bindparam, case, exists, select
from sqlalchemy.orm import aliased

from lorewright.batches import batches
from lorewright.books import cached, lineage
from lorewright.books.entry_fields import EntryKind, content_hash, title_of
from lorewright.books.entry_sources import SOURCE_MESSAGE
from lorewright.chats import chats
from lorewright.chats.sources import Staleness, spread_staleness
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntryRevision, EntrySource, MessageSource, StoredMessage
from lorewright.ranges import Span, spans_of

_POSITIONS_NAMED = 3

# Only the chat's own book counts: a memory in any other never reaches its prompts. An emptied one tells nothing.
# The `+ 0` keeps SQLite from starting at the book and walking all its entries, instead of at the range.
_IS_MEMORY = (
    (Entry.book_id + 0 == bindparam("book"))
    & (Entry.kind == EntryKind.MEMORY)
    & ~Entry.deleted
    & ~Entry.retired
    & (Entry.hash != content_hash({}))
)
_IN_A_RANGE = (
    select(Entry.id, StoredMessage.position)
    .select_from(StoredMessage)
    .join(MessageSource, SOURCE_MESSAGE)
    .join(Entry, Entry.id == MessageSource.entry_id)
    .where(chats.WITHIN, _IS_MEMORY)
)
_READ = _IN_A_RANGE.where(MessageSource.hash.is_not(None))
_COVERED: Select[int, Any] = _READ.order_by(StoredMessage.position)
_COVERED_AS_IT_READS = _COVERED.where(MessageSource.hash == StoredMessage.hash, ~StoredMessage.has_unread_file)
_NOT_COVERED = select(StoredMessage.position, StoredMessage.is_story).where(
    chats.WITHIN,
    ~exists().where(SOURCE_MESSAGE, MessageSource.hash.is_not(None), Entry.id == MessageSource.entry_id, _IS_MEMORY),
)


def _rows(tx: Tx, query: Select[*tuple[Any, ...]], chat: Chat, span: Span | None) -> Sequence[Row[*tuple[Any, ...]]]:
    return tx.session.execute(query, chats.bounds(chat, span) | {"book": chat.book_id}).all()


def _last(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    return query.order_by(StoredMessage.position.desc()).limit(1)


def covered(tx: Tx, chat: Chat, span: Span | None = None, *, as_they_read: bool = False) -> dict[Entry, list[int]]:
    """Return the memories made from messages in `span`, each with those messages' positions, in story order.

    With `as_they_read`, a message is left out if it has been edited since, or has an attachment that was not read.
    """
    query = _COVERED_AS_IT_READS if as_they_read else _COVERED
    positions: defaultdict[int, list[int]] = defaultdict(list)
    for entry_id, position in tx.rows(query, book=chat.book_id, **chats.bounds(chat, span)):
        positions[entry_id].append(position)
    found = {e.id: e for batch in batches(positions) for e in tx.all(select(Entry).where(Entry.id.in_(batch)))}
    return {found[entry_id]: positions[entry_id] for entry_id in positions}


def end_of_memories(tx: Tx, chat: Chat) -> int | None:
    return next((row.position for row in _rows(tx, _last(_IN_A_RANGE), chat, None)), None)


def memories_before(tx: Tx, chat: Chat, position: int, count: int) -> list[Entry]:
    """Return the last `count` memories before `position`, oldest first, including those of a continued chat."""
    found: list[Entry] = []
    while len(found) < count:
        query = _last(_READ.where(Entry.id.not_in([entry.id for entry in found])))
        if rows := _rows(tx, query, chat, Span(0, position - 1)):
            entry_id, position = rows[0]
            found.append(tx.session.get_one(Entry, entry_id))
        elif chat.continues_id:
            chat = tx.session.get_one(Chat, chat.continues_id)
            position = chat.message_count
        else:
            break
    return found[::-1]


def gaps(tx: Tx, chat: Chat) -> list[Span]:
    """Return the ranges of story messages, up to the boundary, that no memory was made from."""
    return [] if chat.boundary is None else cached.value(tx, chat, "gaps", lambda: _gaps(tx, chat))


def _gaps(tx: Tx, chat: Chat) -> list[Span]:
    rows = _rows(tx, _NOT_COVERED, chat, Span(0, chats.first_unprocessed(chat) - 1))
    return spans_of((row.position for row in rows if row.is_story), {row.position for row in rows if not row.is_story})


def stale_in_chat(tx: Tx, chat: Chat) -> dict[int, Staleness]:
    """Return, by entry id, why each entry made from this chat, directly or not, is stale."""
    return dict(cached.value(tx, chat, "stale", lambda: _stale_in_chat(tx, chat)))


def _stale_in_chat(tx: Tx, chat: Chat) -> dict[int, Staleness]:
    trackers = _stale_trackers(tx, lineage.written_in(chat), chat)
    return _stale(tx, MessageSource.chat_id == chat.id, (Entry.chat_id == chat.id), trackers)


def stale_in_book(tx: Tx, book: Book) -> dict[int, Staleness]:
    """Return, by entry id, why each of the book's entries is stale, compared with the chat that it came from."""
    in_book = select(Entry.id).filter_by(book_id=book.id)
    their_sources = select(EntrySource.source_id).where(EntrySource.entry_id.in_(in_book))
    relevant = (Entry.book_id == book.id) | Entry.id.in_(their_sources)
    stale = _stale(tx, relevant & (MessageSource.chat_id == Entry.chat_id), relevant, _stale_trackers(tx, relevant))
    own = set(tx.all(in_book))
    return {entry_id: staleness for entry_id, staleness in stale.items() if entry_id in own}


def _stale(
    tx: Tx, message_sources: ColumnElement[bool], entries: ColumnElement[bool], trackers: dict[int, Staleness]
) -> dict[int, Staleness]:
    stale = _stale_by_messages(tx, message_sources) | trackers

    has_sources = exists().where(MessageSource.entry_id == Entry.id)
    unplaced = (Entry.kind == EntryKind.MEMORY) & Entry.chat_id.is_not(None) & ~has_sources
    query = select(Entry.id, Entry.retired).where(entries, ~Entry.deleted, Entry.retired | unplaced)
    for entry_id, retired in tx.session.execute(query):
        stale[entry_id] = (
            Staleness("sources_gone", "None of its story is in the chat any more, so it is switched off.")
            if retired
            else Staleness("range_missing", "It names messages that the chat does not have.")
        )

    source = aliased(Entry)
    built_on: defaultdict[int, list[int]] = defaultdict(list)
    # A private entry belongs to its memory, but was not written from the memory's text.
    has_changed = (source.hash != EntrySource.hash) & (Entry.kind != EntryKind.PRIVATE)
    links = (
        select(Entry.id, source.id, source.deleted, has_changed, entries)
        .join(EntrySource, EntrySource.entry_id == Entry.id)
        .join(source, source.id == EntrySource.source_id)
        .join(Book, Book.id == Entry.book_id)
        .where(Book.workspace_id == tx.workspace.id, ~Entry.deleted)
    )
    for entry_id, source_id, deleted, changed, in_scope in tx.session.execute(links):
        built_on[source_id].append(entry_id)
        if in_scope and (deleted or changed) and entry_id not in stale:
            title = title_of(tx.session.get_one(Entry, source_id).data)
            name = f"Its source {title!r}" if title else "One of its sources"
            stale[entry_id] = (
                Staleness("entry_deleted", f"{name} was deleted.")
                if deleted
                else Staleness("entry_changed", f"{name} has changed.")
            )
    return spread_staleness(stale, built_on)


def _stale_by_messages(tx: Tx, which: ColumnElement[bool]) -> dict[int, Staleness]:
    in_story_at = case((~StoredMessage.discarded, StoredMessage.position))
    differs = in_story_at.is_(None) | (StoredMessage.hash != MessageSource.hash)
    query = (
        select(Entry.id, in_story_at)
        .select_from(MessageSource)
        .join(StoredMessage, SOURCE_MESSAGE)
        .join(Entry, Entry.id == MessageSource.entry_id)
        .where(which, ~Entry.deleted, MessageSource.hash.is_not(None), differs)
    )
    affected: defaultdict[int, list[int | None]] = defaultdict(list)
    for entry_id, position in tx.session.execute(query):
        affected[entry_id].append(position)
    return {entry_id: _explain(positions) for entry_id, positions in affected.items()}


def _stale_trackers(tx: Tx, which: ColumnElement[bool], chat: Chat | None = None) -> dict[int, Staleness]:
    """Return the trackers that read a changed message in any of their runs. With `chat`, only its messages count."""
    newest = (EntryRevision.entry_id == Entry.id) & (EntryRevision.number == Entry.revision)
    query = select(Entry.id, EntryRevision.sources).join(EntryRevision, newest)
    stale = {}
    for entry_id, sources in tx.session.execute(query.where(which, Entry.kind == EntryKind.TRACKER)).all():
        outdated, positions = lineage.RevisionNotes.of(sources).outdated, list[int | None]()
        for chat_id in {chat.id} if chat else {chat_id for chat_id, _ in outdated}:
            ids = [id_ for of_chat, id_ in outdated if of_chat == chat_id]
            if ids and (its_chat := tx.session.get(Chat, chat_id)):
                states = chats.message_states(tx, its_chat, ids)
                positions += [None if discarded else position for _, _, position, discarded in states]
        if positions:
            stale[entry_id] = _explain(positions)
    return stale


def _explain(positions: list[int | None]) -> Staleness:
    if deleted := positions.count(None):
        return Staleness("message_deleted", f"{deleted} of its messages {'was' if deleted == 1 else 'were'} deleted.")
    changed = sorted(position for position in positions if position is not None)
    named = ", ".join(map(str, changed[:_POSITIONS_NAMED])) + (" and more" if len(changed) > _POSITIONS_NAMED else "")
    return Staleness("message_changed", f"Message{'s' if len(changed) > 1 else ''} {named} changed.")
