"""Which messages a chat's memories cover, as derived from their sources."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, Select, bindparam, exists, select

from lorewright.batches import batches
from lorewright.books import cached
from lorewright.books.entry_fields import EntryKind, content_hash
from lorewright.books.entry_sources import SOURCE_MESSAGE
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, MessageSource, StoredMessage
from lorewright.ranges import Span, spans_of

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
