"""Queries for a chat's latest messages, shared by the summary, the recap and the continuity check."""

from collections.abc import Iterator

from sqlalchemy import select

from lorewright.chats import chats
from lorewright.chats.messages import Message
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.ranges import Span

_BATCH = 16


def backwards(tx: Tx, chat: Chat, before: int | None = None) -> Iterator[Message]:
    """Yield the readable messages, newest first. Batches start small and grow, because most callers need few."""
    end, size = (chat.message_count if before is None else before) - 1, _BATCH
    while end >= 0:
        batch = chats.messages(tx, chat, Span(end - size + 1, end))
        yield from (message for message in reversed(batch) if message.readable)
        end, size = end - size, size * 2


def last_reply(tx: Tx, chat: Chat, before: int | None = None) -> Message | None:
    return next((message for message in backwards(tx, chat, before) if message.is_reply), None)


def position_at(tx: Tx, chat: Chat, message_id: int) -> int:
    """Return the message's position or, if it was deleted, that of the newest older one; -1 if there is none."""
    older = select(StoredMessage.position).where(chats.within(chat), StoredMessage.id <= message_id)
    position = tx.one(older.order_by(StoredMessage.id.desc()).limit(1))
    return -1 if position is None else position
