"""Which entries no longer match the messages or entries that they were made from."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, case, exists, select
from sqlalchemy.orm import aliased

from lorewright.books import cached, lineage
from lorewright.books.entry_fields import EntryKind, title_of
from lorewright.books.entry_sources import SOURCE_MESSAGE
from lorewright.chats import chats
from lorewright.chats.sources import Staleness, spread_staleness
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntryRevision, EntrySource, MessageSource, StoredMessage

_POSITIONS_NAMED = 3
_IN_BOOK = select(Entry.id).filter_by(book_id=bindparam("book"))


class _StaleQueries(NamedTuple):
    """The statements for one scope, a chat or a book. Building them costs more than running them."""

    changed_messages: Select[int, Any]
    tracker_sources: Select[int, Any]
    without_story: Select[int, bool]
    links: Select[int, int, bool, bool, bool]


def in_chat(tx: Tx, chat: Chat) -> dict[int, Staleness]:
    """Return, by entry id, why each entry made from this chat, directly or not, is stale."""
    return dict(cached.value(tx, chat, "stale", lambda: _stale(tx, _chat_queries(), chat=chat.id)))


def in_book(tx: Tx, book: Book) -> dict[int, Staleness]:
    """Return, by entry id, why each of the book's entries is stale, compared with the chat that it came from."""
    stale = _stale(tx, _book_queries(), book=book.id)
    own = set(tx.all(_IN_BOOK, book=book.id))
    return {entry_id: staleness for entry_id, staleness in stale.items() if entry_id in own}


@cache
def _chat_queries() -> _StaleQueries:
    chat: ColumnElement[int] = bindparam("chat")
    return _queries(MessageSource.chat_id == chat, Entry.chat_id == chat, lineage.WRITTEN_IN_CHAT)


@cache
def _book_queries() -> _StaleQueries:
    their_sources = select(EntrySource.source_id).where(EntrySource.entry_id.in_(_IN_BOOK))
    relevant = (Entry.book_id == bindparam("book")) | Entry.id.in_(their_sources)
    return _queries(relevant & (MessageSource.chat_id == Entry.chat_id), relevant, relevant)


def _queries(
    message_sources: ColumnElement[bool], entries: ColumnElement[bool], trackers: ColumnElement[bool]
) -> _StaleQueries:
    in_story_at = case((~StoredMessage.discarded, StoredMessage.position))
    differs = in_story_at.is_(None) | (StoredMessage.hash != MessageSource.hash)
    newest = (EntryRevision.entry_id == Entry.id) & (EntryRevision.number == Entry.revision)
    has_sources = exists().where(MessageSource.entry_id == Entry.id)
    unplaced = (Entry.kind == EntryKind.MEMORY) & Entry.chat_id.is_not(None) & ~has_sources
    source = aliased(Entry)
    # A private entry belongs to its memory, but was not written from the memory's text.
    has_changed = (source.hash != EntrySource.hash) & (Entry.kind != EntryKind.PRIVATE)
    return _StaleQueries(
        changed_messages=select(Entry.id, in_story_at)
        .select_from(MessageSource)
        .join(StoredMessage, SOURCE_MESSAGE)
        .join(Entry, Entry.id == MessageSource.entry_id)
        .where(message_sources, ~Entry.deleted, MessageSource.hash.is_not(None), differs),
        tracker_sources=select(Entry.id, EntryRevision.sources)
        .join(EntryRevision, newest)
        .where(trackers, Entry.kind == EntryKind.TRACKER),
        without_story=select(Entry.id, Entry.retired).where(entries, ~Entry.deleted, Entry.retired | unplaced),
        links=select(Entry.id, source.id, source.deleted, has_changed, entries)
        .join(EntrySource, EntrySource.entry_id == Entry.id)
        .join(source, source.id == EntrySource.source_id)
        .join(Book, Book.id == Entry.book_id)
        .where(Book.workspace_id == bindparam("workspace"), ~Entry.deleted),
    )


def _stale(tx: Tx, queries: _StaleQueries, **scope: int) -> dict[int, Staleness]:
    stale = _by_messages(tx, queries, scope) | _trackers(tx, queries, scope)
    for entry_id, retired in tx.rows(queries.without_story, **scope):
        stale[entry_id] = (
            Staleness("sources_gone", "None of its story is in the chat any more, so it is switched off.")
            if retired
            else Staleness("range_missing", "It names messages that the chat does not have.")
        )

    built_on: defaultdict[int, list[int]] = defaultdict(list)
    for entry_id, source_id, deleted, changed, in_scope in tx.rows(queries.links, workspace=tx.workspace.id, **scope):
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


def _by_messages(tx: Tx, queries: _StaleQueries, scope: dict[str, int]) -> dict[int, Staleness]:
    affected: defaultdict[int, list[int | None]] = defaultdict(list)
    for entry_id, position in tx.rows(queries.changed_messages, **scope):
        affected[entry_id].append(position)
    return {entry_id: _explain(positions) for entry_id, positions in affected.items()}


def _trackers(tx: Tx, queries: _StaleQueries, scope: dict[str, int]) -> dict[int, Staleness]:
    """Return the trackers that read a changed message in any of their runs. For a chat, only its messages count."""
    stale = {}
    for entry_id, sources in tx.rows(queries.tracker_sources, **scope):
        outdated, positions = lineage.RevisionNotes.of(sources).outdated, list[int | None]()
        for chat_id in {scope["chat"]} if "chat" in scope else {chat_id for chat_id, _ in outdated}:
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
