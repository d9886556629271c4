"""What each chat's prompt was last given."""

from sqlalchemy import delete, insert

from lorewright.errors import NotFound
from lorewright.jsontext import JsonObject
from lorewright.store import chats
from lorewright.store.database import Tx
from lorewright.store.tables import Chat, LastContext


def record(tx: Tx, chat_key: str, data: JsonObject) -> None:
    """It is written after the turn has been answered, by when the chat may be gone."""
    if chat := chats.with_key(tx, chat_key):
        erase(tx, chat)
        tx.session.execute(insert(LastContext), {"chat_id": chat.id, "data": data})


def last(tx: Tx, chat: Chat) -> JsonObject:
    if row := tx.row(LastContext, chat_id=chat.id):
        return row.data
    raise NotFound("no_context_yet", "Nothing has been injected into this chat yet.", "Play a turn first.")


def erase(tx: Tx, chat: Chat) -> None:
    tx.session.execute(delete(LastContext).where(LastContext.chat_id == chat.id))
