"""Finding and creating chats, and reading their current messages."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, select

from lorewright.batches import batches
from lorewright.chats.incoming import with_flags
from lorewright.chats.messages import Message, MessageOutline, TextRules
from lorewright.chats.script_batch import ScriptBatch
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, MessageText, StoredMessage
from lorewright.errors import Conflict, NotFound
from lorewright.jsontext import JsonObject
from lorewright.library.message_scripts import MessageScripts
from lorewright.ranges import Span, require_position

WITHIN = (StoredMessage.chat_id == bindparam("chat")) & StoredMessage.position.between(
    bindparam("start"), bindparam("end")
)
"""The condition of `within`, for statements that are built once. `bounds` gives its values."""

_MESSAGES = select(
    MessageText.body,
    StoredMessage.hidden,
    StoredMessage.unhidden_by_us,
    StoredMessage.id,
    StoredMessage.position,
    StoredMessage.hidden_by_us,
    StoredMessage.discarded,
    StoredMessage.hash,
).join_from(StoredMessage, MessageText)
_MESSAGES_WITHIN: Select[*tuple[Any, ...]] = _MESSAGES.where(WITHIN).order_by(StoredMessage.position)
_IDS_WITHIN = select(StoredMessage.position, StoredMessage.id).where(WITHIN)
_WITH_IDS = (StoredMessage.chat_id == bindparam("chat")) & StoredMessage.id.in_(bindparam("ids", expanding=True))
_MESSAGES_WITH_IDS = _MESSAGES.where(_WITH_IDS)
_HASHES = select(StoredMessage.id, StoredMessage.hash, StoredMessage.position, StoredMessage.discarded).where(
    StoredMessage.chat_id == bindparam("chat"), StoredMessage.id.between(bindparam("first"), bindparam("last"))
)
_VERSIONS = select(StoredMessage.id, StoredMessage.hash, StoredMessage.changed).where(WITHIN)
_OUTLINES = select(
    StoredMessage.position,
    StoredMessage.tokens,
    StoredMessage.is_story,
    StoredMessage.hidden_by_us,
    StoredMessage.hidden,
).where(WITHIN)
_IDS_READ_TOGETHER = 256
_SCRIPTED_TOGETHER = 500


def find(tx: Tx, name: str) -> Chat | None:
    return tx.row(Chat, workspace_id=tx.workspace.id, name=name)


def get(tx: Tx, name: str) -> Chat:
    if chat := find(tx, name):
        return chat
    raise NotFound("chat_not_found", f"There is no chat {name!r}.", "Open it in SillyTavern, or import its file.")


def with_key(tx: Tx, key: str) -> Chat | None:
    """Find a chat by key, for work that outlasts its request: a name can change, and an id can be reused."""
    return tx.first(select(Chat).filter_by(workspace_id=tx.workspace.id, key=key))


def exists(tx: Tx, chat_id: int) -> bool:
    return tx.first(select(Chat.id).filter_by(id=chat_id, workspace_id=tx.workspace.id)) is not None


def every(tx: Tx) -> list[Chat]:
    return tx.all(select(Chat).filter_by(workspace_id=tx.workspace.id).order_by(Chat.name))


def names_by_id(tx: Tx, ids: Iterable[int | None]) -> dict[int, str]:
    return dict(tx.session.execute(select(Chat.id, Chat.name).where(Chat.id.in_(ids))).all())


def find_by_any_name(tx: Tx, name: str) -> Chat | None:
    """Find a chat by its current or a former name. SillyTavern does not update a branch when its parent is renamed."""
    return find(tx, name) or next((chat for chat in every(tx) if name in chat.former_names), None)


def require_free(tx: Tx, name: str) -> None:
    if find(tx, name):
        raise Conflict("chat_exists", f"There is already a chat {name!r}.", "Choose another name.")


def create(tx: Tx, name: str, header: JsonObject | None) -> Chat:
    require_free(tx, name)
    chat = Chat(workspace_id=tx.workspace.id, name=name, header=header, revision=tx.next_revision())
    tx.session.add(chat)
    tx.session.flush()
    return chat


def set_boundary(chat: Chat, position: int | None) -> None:
    if position is not None:
        require_position(position, chat.message_count)
    chat.boundary = position


def first_unprocessed(chat: Chat) -> int:
    return 0 if chat.boundary is None else chat.boundary + 1


def bounds(chat: Chat, span: Span | None = None) -> dict[str, int]:
    span = Span(0, chat.message_count - 1) if span is None else span
    return {"chat": chat.id, "start": span.start, "end": span.end}


def within(chat: Chat, span: Span | None = None) -> ColumnElement[bool]:
    """Return the condition that selects the chat's undeleted messages, or those in `span`."""
    values = bounds(chat, span)
    return (StoredMessage.chat_id == chat.id) & StoredMessage.position.between(values["start"], values["end"])


def text_rules(chat: Chat) -> TextRules:
    return TextRules(chat.user_name, chat.character_name, frozenset(chat.panel_labels or ()))


def messages(tx: Tx, chat: Chat, span: Span | None = None) -> list[Message]:
    return _from_rows(tx, chat, tx.rows(_MESSAGES_WITHIN, **bounds(chat, span)))


def messages_by_id(tx: Tx, chat: Chat, ids: Iterable[int], *, as_history: bool = False) -> list[Message]:
    """Return the messages with these ids in story order, leaving out deleted ones.

    With `as_history`, regex scripts treat each as far back in the chat, so its text stays the same as the chat grows.
    """
    runs = [{"chat": chat.id, "ids": batch} for batch in batches(ids)]
    return _load(tx, chat, _MESSAGES_WITH_IDS, runs, as_history=as_history)


def story_ids(tx: Tx, chat: Chat) -> list[int]:
    return tx.all(select(StoredMessage.id).where(within(chat), StoredMessage.is_story))


def sample(tx: Tx, chat: Chat, size: int) -> list[Message]:
    """Return about `size` messages, evenly spread over the chat."""
    positions = range(0, chat.message_count, max(1, chat.message_count // size))
    return _load(
        tx, chat, _MESSAGES.where(StoredMessage.chat_id == chat.id, StoredMessage.position.in_(positions)), [{}]
    )


def current_hashes(tx: Tx, chat: Chat, ids: Iterable[int]) -> dict[int, str]:
    """Return the messages' hashes by id, leaving out deleted and discarded messages."""
    rows = message_states(tx, chat, ids)
    return {id_: hash_ for id_, hash_, position, discarded in rows if position is not None and not discarded}


def positions(tx: Tx, chat: Chat, ids: Iterable[int]) -> dict[int, int]:
    """Return the messages' positions by id, leaving out deleted messages."""
    rows = message_states(tx, chat, ids)
    return {id_: position for id_, _, position, _ in rows if position is not None}


def outlines(tx: Tx, chat: Chat, span: Span | None = None) -> dict[int, MessageOutline]:
    """Return the outlines of the messages in `span`, by position. No text is read."""
    return {
        position: MessageOutline(tokens, is_story, is_story and (hidden_by_us or not hidden))
        for position, tokens, is_story, hidden_by_us, hidden in tx.rows(_OUTLINES, **bounds(chat, span))
        if position is not None
    }


def versions(tx: Tx, chat: Chat, span: Span) -> set[tuple[int, str, int]]:
    """Return a value that differs after any change to the messages in `span`, hiding included. No text is read."""
    return {(id_, hash_, changed) for id_, hash_, changed in tx.rows(_VERSIONS, **bounds(chat, span))}


def ids_from(tx: Tx, chat: Chat, start: int, end: int | None = None) -> dict[int, int]:
    """Return the message ids by position, from `start` to `end` or else to the end of the chat."""
    rows = tx.session.execute(_IDS_WITHIN, bounds(chat, Span(start, chat.message_count - 1 if end is None else end)))
    return {position: id_ for position, id_ in rows if position is not None}


def message_states(tx: Tx, chat: Chat, ids: Iterable[int]) -> Iterator[tuple[int, str, int | None, bool]]:
    """The id, hash, position and `discarded` flag of each message. A deleted message has no position."""
    # Messages are numbered as they arrive, so a scene's ids lie close together and can be read as one range.
    wanted = set(ids)
    for _, nearby in groupby(sorted(wanted), lambda id_: id_ // _IDS_READ_TOGETHER):
        block = list(nearby)
        yield from (row for row in tx.rows(_HASHES, chat=chat.id, first=block[0], last=block[-1]) if row[0] in wanted)


def _load(
    tx: Tx, chat: Chat, query: Select[*tuple[Any, ...]], runs: list[JsonObject], *, as_history: bool = False
) -> list[Message]:
    rows = [row for values in runs for row in tx.session.execute(query, values)]
    return _from_rows(tx, chat, sorted(rows, key=lambda row: row.position), as_history=as_history)


def _from_rows(tx: Tx, chat: Chat, rows: Iterable[Sequence[Any]], *, as_history: bool = False) -> list[Message]:
    rules, scripts = text_rules(chat), MessageScripts.of(tx, chat)
    if scripts is None:
        return [Message(with_flags(*row[:3]), *row[3:], rules=rules) for row in rows]
    found: list[Message] = []
    for some in batches(rows, _SCRIPTED_TOGETHER):
        batch = ScriptBatch(scripts, math.inf if as_history else chat.message_count - 1)
        batch.messages = [Message(with_flags(*row[:3]), *row[3:], rules=rules, script_batch=batch) for row in some]
        found += batch.messages
    return found
