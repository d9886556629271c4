"""What each speaker's prompt was last given."""

from sqlalchemy import select

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, LastContext
from lorewright.errors import NotFound
from lorewright.jsontext import JsonObject


def record(tx: Tx, chat_key: str, speaker: str, data: JsonObject) -> None:
    """It is written after the turn has been answered, by when the chat may be gone."""
    if chat := chats.with_key(tx, chat_key):
        tx.session.merge(LastContext(chat_id=chat.id, speaker=speaker, created_at=tx.now, data=data))


def has_had_a_turn(tx: Tx, chat: Chat) -> bool:
    return tx.first(select(LastContext.chat_id).filter_by(chat_id=chat.id).limit(1)) is not None


def last(tx: Tx, chat: Chat, speaker: str | None) -> JsonObject:
    """The last context of that speaker, or of anyone, with the names of all who have one."""
    rows = tx.all(select(LastContext).filter_by(chat_id=chat.id).order_by(LastContext.created_at.desc()))
    if row := next((row for row in rows if speaker in (None, row.speaker)), None):
        return row.data | {"speakers": [each.speaker for each in rows if each.speaker]}
    raise NotFound("no_context_yet", "Nothing has been injected into this chat yet.", "Play a turn first.")
