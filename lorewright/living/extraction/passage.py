"""The messages that one extraction reads, divided into scenes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from lorewright.books.cast.members import avatar_of
from lorewright.chats.messages import Message, is_reply
from lorewright.chats.scene_breaks import scene_starts
from lorewright.lazy import cached_property
from lorewright.living.facts import MessageHashes
from lorewright.living.stores import Store, Stores
from lorewright.text.terms import terms

_LEAD_IN_LENGTH = 300
_LONGEST_PANEL = 1000


@dataclass(frozen=True)
class Passage:
    messages: Sequence[Message]
    before: Sequence[Message] = ()
    """The few messages before the passage. They show who was present, and are not extracted again."""

    @cached_property
    def read(self) -> dict[int, str | None]:
        return {message.id: message.hash for message in self.messages}

    @cached_property
    def breaks(self) -> set[int]:
        """The positions at which the text itself says that a scene begins."""
        return scene_starts([*self.before, *self.messages])

    @property
    def lead_in(self) -> str:
        return "".join(f"{last.speaker}: {last.text[-_LEAD_IN_LENGTH:]}" for last in self.before[-1:])

    @property
    def newest_panel(self) -> str:
        """The passage's last status panel. Panels are no story, but this one says how things stand."""
        panels = (f"After {m.speaker}'s message {m.position}:\n{m.panel}" for m in reversed(self.messages) if m.panel)
        return next(panels, "")[:_LONGEST_PANEL]

    @property
    def player(self) -> str | None:
        return next((message.speaker for message in (*self.messages, *self.before) if message.is_user), None)

    def transcript(self, marked: Iterable[int] = ()) -> str:
        notes = dict.fromkeys(marked, "(A new scene begins.)\n")
        return "\n\n".join(f"{notes.get(m.position, '')}[{m.position}] {m.speaker}: {m.text}" for m in self.messages)

    def divided(self, starts: Iterable[int]) -> list[list[Message]]:
        return _divided(self.messages, set(starts))

    def evidence_for(self, text: str, cited: Iterable[int]) -> MessageHashes:
        """Return the cited messages and the one most like the text, or all messages if none is cited.

        A wrong citation alone would let a fact outlive the message that it really came from.
        """
        positions, shared = set(cited), self._shared(text)
        if positions.isdisjoint(shared):
            return self.read
        likeliest = max(shared, key=lambda position: (shared[position], position in positions))
        return {m.id: m.hash for m in self.messages if m.position in positions or m.position == likeliest}

    def is_supported_by(self, text: str, cited: Iterable[int]) -> bool:
        shared = self._shared(text)
        return any(shared.get(position) for position in cited)

    def witnesses(self, read: MessageHashes, stores: Stores) -> set[Store]:
        """Return the members who spoke in the scenes of these messages, or all members if none did."""
        scenes = _divided([*self.before, *self.messages], self.breaks)
        there = (m for scene in scenes if any(m.id in read for m in scene) for m in scene if is_reply(m))
        found = {store for message in there if (store := stores.named(avatar_of(message) or message.speaker))}
        return found or set(stores.members)

    def _shared(self, text: str) -> dict[int, int]:
        """Count the text's terms in each message, by position. Speakers' names are ignored, as they prove nothing."""
        wanted = set(terms(text)) - self._speakers
        return {message.position: len(wanted & held) for message, held in self._terms}

    @cached_property
    def _terms(self) -> list[tuple[Message, set[str]]]:
        return [(message, set(terms(message.text))) for message in self.messages]

    @cached_property
    def _speakers(self) -> set[str]:
        return {term for message in self.messages for term in terms(message.speaker)}


def _divided(messages: Sequence[Message], starts: set[int]) -> list[list[Message]]:
    cuts = [
        0,
        *(index for index, message in enumerate(messages) if index and message.position in starts),
        len(messages),
    ]
    return [list(messages[start:end]) for start, end in pairwise(cuts)]
