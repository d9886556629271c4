"""The messages that changed since a cache last read a chat. The cost grows with the changes, not the chat."""

from typing import NamedTuple

from sqlalchemy import bindparam, select, union_all

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.ranges import Span


class MessageState(NamedTuple):
    id: int
    position: int | None
    text_id: int | None
    is_story: bool
    hidden: bool
    hidden_by_us: bool
    changed: int


_OF_CHAT = select(*(getattr(StoredMessage, name) for name in MessageState._fields)).filter_by(chat_id=bindparam("chat"))
_CHANGED = union_all(
    _OF_CHAT.where(StoredMessage.id >= bindparam("next_id")),
    # The `+ 0` keeps the query planner from scanning the whole chat through the id index.
    _OF_CHAT.where(StoredMessage.changed > bindparam("changed"), StoredMessage.id + 0 < bindparam("next_id")),
).limit(bindparam("most"))
_SHOWN = select(StoredMessage.id, StoredMessage.position).where(chats.WITHIN, ~StoredMessage.hidden)


def since(tx: Tx, chat: Chat, next_id: int, changed: int, most: int) -> list[MessageState]:
    values = {"chat": chat.id, "next_id": next_id, "changed": changed, "most": most}
    return [MessageState(*row) for row in tx.session.execute(_CHANGED, values)]


def shown(tx: Tx, chat: Chat, span: Span) -> dict[int, int]:
    """Return the positions, by id, of the messages that are not hidden."""
    return {id_: at for id_, at in tx.session.execute(_SHOWN, chats.bounds(chat, span)) if at is not None}
