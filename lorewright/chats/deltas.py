"""Small changes to a chat, for a client that knows which revision it last sent."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lorewright.chats import sync
from lorewright.chats.alignment import align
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


MessageChange = Annotated[Splice | Append | Update | Move, Field(discriminator="op")]


def replacement(tx: Tx, chat: Chat, base_revision: int, changes: Sequence[MessageChange]) -> sync.Replacement:
    """Turn `changes` into one replacement. Each change's positions refer to the result of the changes before it."""
    if base_revision != chat.revision:
        raise out_of_step(f"The chat is at revision {chat.revision}, not {base_revision}.")
    touched = [min(c.at, c.to) if isinstance(c, Move) else c.at for c in changes if not isinstance(c, Append)]
    start = min([chat.message_count, *touched])
    old = sync.known_from(tx, chat, start)
    slots = [Slot(known) for known in old]
    for number, change in enumerate(changes):
        _apply_one(slots, change, start, f"A message in change {number}")
    return sync.Replacement(start, old, slots)


def out_of_step(message: str) -> Conflict:
    return Conflict("resync_needed", message, "The whole chat has to be sent again.")


def _apply_one(slots: list[Slot], change: MessageChange, start: int, where: str) -> None:
    def index(position: int, length: int = 1) -> int:
        if position + length > start + len(slots):
            raise out_of_step(f"The chat has no message {position + max(length - 1, 0)}.")
        return position - start

    match change:
        case Append():
            slots.extend(Slot(line=checked_line(message, where)) for message in change.messages)
        case Update():
            at = index(change.at)
            slots[at] = Slot(slots[at].known, checked_line(change.message, where))
        case Move():
            to = index(change.to)
            slots.insert(to, slots.pop(index(change.at)))
        case Splice():
            at = index(change.at, change.delete)
            removed = [slot.known for slot in slots[at : at + change.delete] if slot.known]
            lines = [checked_line(message, where) for message in change.messages]
            matched = {new: removed[old] for old, new in align(removed, lines).items()}
            slots[at : at + change.delete] = [Slot(matched.get(n), line) for n, line in enumerate(lines)]
