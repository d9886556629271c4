"""What each chat's prompt was last given."""

from sqlalchemy import insert

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, LastContext
from lorewright.errors import NotFound
from lorewright.jsontext import JsonObject
from lorewright.living.forgetting import erase_last_context


def record(tx: Tx, chat_key: str, data: JsonObject) -> None:
    """It is written after the turn has been answered, by when the chat may be gone."""
    if chat := chats.with_key(tx, chat_key):
        erase_last_context(tx, chat)
        tx.session.execute(insert(LastContext), {"chat_id": chat.id, "data": data})


def last(tx: Tx, chat: Chat) -> JsonObject:
    if row := tx.row(LastContext, chat_id=chat.id):
        return row.data
    raise NotFound("no_context_yet", "Nothing has been injected into this chat yet.", "Play a turn first.")
