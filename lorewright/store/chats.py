"""Chats and their messages, as they stand."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from lorewright.errors import Conflict, Invalid, NotFound
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.llm.profile import Profile
from lorewright.store.database import Tx
from lorewright.store.tables import Chat, StoredMessage
from lorewright.story.messages import Message
from lorewright.story.ranges import Span
from lorewright.story.settings import Settings

T = TypeVar("T")


def batches(items: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Both databases limit how many values one statement may carry."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def find(tx: Tx, name: str) -> Chat | None:
    return tx.first(select(Chat).filter_by(workspace_id=tx.workspace.id, name=name))


def get(tx: Tx, name: str) -> Chat:
    if chat := find(tx, name):
        return chat
    raise NotFound("chat_not_found", f"There is no chat {name!r}.", "Send its file with PUT /v1/chats/{chat} first.")


def every(tx: Tx) -> list[Chat]:
    return tx.all(select(Chat).filter_by(workspace_id=tx.workspace.id).order_by(Chat.name))


def once_named(tx: Tx, name: str) -> Chat | None:
    """SillyTavern does not tell a branch that its parent was renamed."""
    return find(tx, name) or next((chat for chat in every(tx) if name in chat.former_names), None)


def require_free(tx: Tx, name: str) -> None:
    if find(tx, name):
        raise Conflict("chat_exists", f"There is already a chat {name!r}.", "Choose another id.")


def create(tx: Tx, name: str, header: JsonObject | None) -> Chat:
    require_free(tx, name)
    chat = Chat(workspace_id=tx.workspace.id, name=name, header=header, revision=tx.next_revision())
    tx.session.add(chat)
    tx.session.flush()
    return chat


def settings_of(tx: Tx, chat: Chat, profile: Profile | None = None) -> Settings:
    return Settings.layered(tx.workspace.settings, profile.settings_layer() if profile else {}, chat.settings)


def change_settings(tx: Tx, chat: Chat, patch: JsonObject) -> None:
    chat.settings = merge_patch(chat.settings, patch)
    settings_of(tx, chat)


def set_boundary(chat: Chat, position: int | None) -> None:
    if position is not None and position >= chat.message_count:
        raise Invalid("range_outside_chat", f"There is no message {position}: the last is {chat.message_count - 1}.")
    chat.boundary = position


def first_unprocessed(chat: Chat) -> int:
    return 0 if chat.boundary is None else chat.boundary + 1


def names_of(chat: Chat) -> dict[str, str]:
    """Values for `{{char}}`, `{{user}}` and `{{chat}}`."""
    return {"char": chat.character_name or "Unknown", "user": chat.user_name or "User", "chat": chat.name}


def within(chat: Chat, span: Span | None = None) -> ColumnElement[bool]:
    """Selects the chat's living messages, or those in `span`."""
    span = Span(0, chat.message_count - 1) if span is None else span
    return (StoredMessage.chat_id == chat.id) & StoredMessage.position.between(span.start, span.end)


def messages(tx: Tx, chat: Chat, span: Span | None = None) -> list[Message]:
    return _load(tx, within(chat, span))


def messages_by_id(tx: Tx, chat: Chat, ids: Iterable[int]) -> list[Message]:
    """Those that are still there, in story order."""
    alive = (StoredMessage.chat_id == chat.id) & StoredMessage.data.is_not(None)
    found = [message for batch in batches(ids) for message in _load(tx, alive & StoredMessage.id.in_(batch))]
    return sorted(found, key=lambda message: message.position)


def sample(tx: Tx, chat: Chat, size: int) -> list[Message]:
    """About `size` messages, evenly spread over the chat."""
    positions = range(0, chat.message_count, max(1, chat.message_count // size))
    return _load(tx, (StoredMessage.chat_id == chat.id) & StoredMessage.position.in_(positions))


def current_hashes(tx: Tx, chat: Chat, ids: Iterable[int]) -> dict[int, str]:
    """Deleted messages are left out."""
    query = select(StoredMessage.id, StoredMessage.hash, StoredMessage.position).filter_by(chat_id=chat.id)
    rows = (row for batch in batches(ids) for row in tx.session.execute(query.where(StoredMessage.id.in_(batch))))
    return {id_: hash_ for id_, hash_, position in rows if position is not None}


def _load(tx: Tx, which: ColumnElement[bool]) -> list[Message]:
    columns = StoredMessage.position, StoredMessage.id, StoredMessage.data, StoredMessage.hidden_by_us
    rows = sorted(tx.session.execute(select(*columns).where(which)), key=lambda row: row.position)
    return [Message(row.data, row.id, row.position, row.hidden_by_us) for row in rows]
