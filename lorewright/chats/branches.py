"""Copying a chat's settings and messages into a branch."""

from collections import defaultdict

from sqlalchemy import insert, literal, select

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.jsontext import JsonObject


def create_like(tx: Tx, old: Chat, name: str, header: JsonObject) -> Chat:
    chat = chats.create(tx, name, header)
    chat.settings, chat.user_name, chat.character_name = old.settings, old.user_name, old.character_name
    chat.panel_labels, chat.renames = old.panel_labels, old.renames
    return chat


def copy_messages(tx: Tx, parent: Chat, chat: Chat, at: int) -> None:
    """Copy the messages up to `at` with their ids, so that sources stay valid in the branch.

    Deleted messages are copied too, so that the memories made from them stay stale.
    """
    columns = [column for column in StoredMessage.__table__.columns if column.name != "chat_id"]
    deleted = (StoredMessage.id.in_(ids) for ids in batches(_deleted_up_to(tx, parent, at)))
    for kept in (StoredMessage.position <= at, *deleted):
        rows = select(literal(chat.id), *columns).where(StoredMessage.chat_id == parent.id, kept)
        tx.session.execute(insert(StoredMessage).from_select(["chat_id", *(column.name for column in columns)], rows))


def _deleted_up_to(tx: Tx, chat: Chat, position: int) -> list[int]:
    """Return the ids of the messages that were deleted up to `position`.

    A deleted message records only the message that it followed, which may have been deleted too.
    """
    followers = defaultdict(list)
    tombstones = select(StoredMessage.id, StoredMessage.deleted_after).filter_by(chat_id=chat.id, position=None)
    for id_, after in tx.session.execute(tombstones):
        followers[after].append(id_)
    positions = chats.positions(tx, chat, [id_ for id_ in followers if id_ is not None])
    found = [
        id_
        for after in followers
        if after is None or positions.get(after, position + 1) <= position
        for id_ in followers[after]
    ]
    for id_ in found:
        found += followers.pop(id_, [])
    return found
