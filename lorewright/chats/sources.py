"""The messages and entries that a memory or a fact was made from, and the reasons why it can be stale."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

MessageHashes = Mapping[int, str | None]
"""The hash that was read, by message id. An id without a hash only marks the range."""


class Support(StrEnum):
    """The state of the messages that an entry, a fact or a reading was made from."""

    WHOLE = "whole"
    CHANGED = "changed"
    GONE = "gone"
    UNDONE = "undone"

    @classmethod
    def of(cls, read: MessageHashes, now: MessageHashes) -> "Support":
        if not changed_messages(read, now):
            return cls.WHOLE
        return cls.CHANGED if any(id_ in now for id_ in read) else cls.GONE


def changed_messages(read: MessageHashes, now: MessageHashes) -> list[int]:
    """Return the ids of the messages that were read and have since been edited or deleted."""
    return [id_ for id_, hash_ in read.items() if hash_ is not None and now.get(id_) != hash_]


class Sources(BaseModel, frozen=True):
    messages: dict[int, str | None] = {}
    """Message ids with the hash that was read. A message without a hash was not read, and only marks the range."""
    entries: dict[int, str] = {}
    """Entry ids with the hash of the content that was read."""

    def __bool__(self) -> bool:
        return bool(self.messages or self.entries)

    @property
    def read_count(self) -> int:
        return sum(hash_ is not None for hash_ in self.messages.values())


StaleReason = Literal[
    "sources_gone",
    "range_missing",
    "message_deleted",
    "message_changed",
    "entry_deleted",
    "entry_changed",
    "entry_stale",
]


@dataclass(frozen=True)
class Staleness:
    reason: StaleReason
    message: str


def spread_staleness(stale: Mapping[int, Staleness], built_on: Mapping[int, list[int]]) -> dict[int, Staleness]:
    """Add each entry made, even indirectly, from a stale one. `built_on` maps a source to its dependants."""
    spread = dict(stale)
    pending = list(stale)
    while pending:
        for dependant in built_on.get(pending.pop(), ()):
            if dependant not in spread:
                spread[dependant] = Staleness("entry_stale", "An entry that it was made from is stale.")
                pending.append(dependant)
    return spread
