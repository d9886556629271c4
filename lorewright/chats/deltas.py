"""Small changes to a chat, for a client that knows which revision it last sent."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lorewright.chats import sync
from lorewright.chats.alignment import align
from lorewright.chats.incoming import Flags, IncomingLine, Spool
from lorewright.chats.messages import checked_line
from lorewright.chats.sync import Slot
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.errors import Conflict
from lorewright.jsontext import JsonObject

NonNegative = Annotated[int, Field(ge=0)]


class Splice(BaseModel, extra="forbid"):
    """Replace `delete` messages at position `at`. A message that is sent again, edited or not, keeps its id."""

    op: Literal["splice"]
    at: NonNegative
    delete: NonNegative = 0
    messages: list[JsonObject] = []


class Append(BaseModel, extra="forbid"):
    op: Literal["append"]
    messages: list[JsonObject]


class Update(BaseModel, extra="forbid"):
    """Change the message at position `at`. The message keeps its id, whatever its new text is."""

    op: Literal["update"]
    at: NonNegative
    message: JsonObject


class Move(BaseModel, extra="forbid"):
    op: Literal["move"]
    at: NonNegative
    to: NonNegative


class SetFlags(BaseModel, extra="forbid"):
    """Hide or unhide the messages from `start` to `end`, without sending them."""

    op: Literal["flags"]
    start: NonNegative
    end: NonNegative
    hidden: bool
    unhidden: bool = Field(False, description="Whether Lorewright, and not the user, has unhidden them.")


MessageChange = Annotated[Splice | Append | Update | Move | SetFlags, Field(discriminator="op")]


def replacement(tx: Tx, chat: Chat, base_revision: int, changes: Sequence[MessageChange]) -> sync.Replacement:
    """Turn `changes` into one replacement. Each change's positions refer to the result of the changes before it."""
    if base_revision != chat.revision:
        raise out_of_step(f"The chat is at revision {chat.revision}, not {base_revision}.")
    start = min([chat.message_count, *(position for change in changes for position in _positions_in(change))])
    old = sync.known_from(tx, chat, start)
    slots, spool = [Slot(known) for known in old], Spool()
    for number, change in enumerate(changes):
        _apply_one(slots, change, start, spool, f"A message in change {number}")
    return sync.Replacement(start, old, slots)


def out_of_step(message: str) -> Conflict:
    return Conflict("resync_needed", message, "The whole chat has to be sent again.")


def _positions_in(change: MessageChange) -> list[int]:
    match change:
        case Append():
            return []
        case Move():
            return [change.at, change.to]
        case SetFlags():
            return [change.start]
        case _:
            return [change.at]


def _apply_one(slots: list[Slot], change: MessageChange, start: int, spool: Spool, where: str) -> None:
    def incoming(message: JsonObject) -> IncomingLine:
        return spool.add(checked_line(message, where))

    def index(position: int, length: int = 1) -> int:
        if position + length > start + len(slots):
            raise out_of_step(f"The chat has no message {position + max(length - 1, 0)}.")
        return position - start

    match change:
        case Append():
            slots.extend(Slot(line=incoming(message)) for message in change.messages)
        case Update():
            at = index(change.at)
            slots[at] = Slot(slots[at].known, incoming(change.message))
        case Move():
            to = index(change.to)
            slots.insert(to, slots.pop(index(change.at)))
        case SetFlags():
            count = max(0, change.end - change.start + 1)
            at, flags = index(change.start, count), Flags(change.hidden, change.unhidden)
            slots[at : at + count] = [Slot(slot.known, slot.line, flags) for slot in slots[at : at + count]]
        case Splice():
            at = index(change.at, change.delete)
            removed = [slot.known for slot in slots[at : at + change.delete] if slot.known]
            lines = [incoming(message) for message in change.messages]
            matched = {new: removed[old] for old, new in align(removed, lines).items()}
            slots[at : at + change.delete] = [Slot(matched.get(n), line) for n, line in enumerate(lines)]
