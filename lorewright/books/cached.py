"""Keeping what follows from a chat's entries and their messages, such as gaps, staleness and hiding.

Working any of it out reads the whole chat, and a new message changes none of it. So a value is kept until a book
changes, the boundary moves, or a message changes that is no newer than the last one that was remembered or hidden.
"""

from collections.abc import Callable, Hashable, Sized
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from sqlalchemy import bindparam, func, select

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, MessageSource, StoredMessage

V = TypeVar("V", bound=Sized)

_BYTES_AN_ITEM = 200
_OF_CHAT = StoredMessage.chat_id == bindparam("chat")
_VERSION = select(
    func.max(Book.revision), func.count(), select(func.max(StoredMessage.changed)).where(_OF_CHAT).scalar_subquery()
).where(Book.workspace_id == bindparam("workspace"))
_NEWEST_INVOLVED = select(
    func.max(StoredMessage.id),
    select(func.max(MessageSource.message_id)).filter_by(chat_id=bindparam("chat")).scalar_subquery(),
).where(_OF_CHAT, (StoredMessage.position <= bindparam("boundary")) | StoredMessage.hidden_by_us)
_CHANGED = select(StoredMessage.id, StoredMessage.hidden_by_us).where(
    _OF_CHAT, StoredMessage.changed > bindparam("seen")
)


@dataclass(frozen=True)
class _Values:
    books: tuple[int | None, ...]
    """The version of the workspace's books, with the chat's own book and its boundary."""
    seen: int
    """The chat's highest `StoredMessage.changed`."""
    newest_id: int
    """No later message matters to the values. Inserting or deleting one before it changes those that follow."""
    by_key: dict[Hashable, Any] = field(default_factory=dict)


_VALUES = Derived[_Values](lambda values: _BYTES_AN_ITEM * sum(len(each) + 1 for each in [*values.by_key.values()]))


def value(tx: Tx, chat: Chat, key: Hashable, work_out: Callable[[], V]) -> V:
    """The result of `work_out`, which must not be changed. `key` names it, and holds any setting that it depends on.

    A write transaction uses what readers have kept. It keeps nothing, because it may yet be rolled back.
    """
    if not tx.is_read_only:
        kept = _still_true(tx, chat, CHAT_CACHE.peek(chat.key, _VALUES), *_version(tx, chat))
        return cast(V, kept.by_key[key]) if kept and key in kept.by_key else work_out()
    by_key = tx.once((_VALUES, chat.id), lambda: _values(tx, chat)).by_key
    if key not in by_key:
        by_key[key] = work_out()
    return cast(V, by_key[key])


def _values(tx: Tx, chat: Chat) -> _Values:
    books, seen = version = _version(tx, chat)

    def build(old: _Values | None) -> _Values:
        if kept := _still_true(tx, chat, old, books, seen):
            return kept
        [ids] = tx.rows(_NEWEST_INVOLVED, chat=chat.id, boundary=-1 if chat.boundary is None else chat.boundary)
        return _Values(books, seen, max((id_ for id_ in ids if id_ is not None), default=-1))

    return CHAT_CACHE.get(chat.key, _VALUES, version, build)


def _version(tx: Tx, chat: Chat) -> tuple[tuple[int | None, ...], int]:
    [(newest_book, books, seen)] = tx.rows(_VERSION, workspace=chat.workspace_id, chat=chat.id)
    return (newest_book, books, chat.book_id, chat.boundary), seen or 0


def _still_true(tx: Tx, chat: Chat, old: _Values | None, books: tuple[int | None, ...], seen: int) -> _Values | None:
    if old is None or old.books != books or old.seen > seen:
        return None
    changed = tx.rows(_CHANGED, chat=chat.id, seen=old.seen) if seen > old.seen else ()
    return None if any(id_ <= old.newest_id or ours for id_, ours in changed) else replace(old, seen=seen)
