"""The messages that one extraction reads, divided into scenes."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from lorewright.books.cast.members import avatar_of
from lorewright.chats.messages import Message
from lorewright.chats.scene_breaks import scene_starts
from lorewright.chats.sources import MessageHashes
from lorewright.lazy import cached_property
from lorewright.living.stores import Store, Stores
from lorewright.text.terms import term_set, terms

_LEAD_IN_LENGTH = 160
_LONGEST_PANEL = 1000
_NEARBY = 3
_SPEECH = re.compile(r'["“„«»「『]([^"“”„«»「」『』]+)["“”«»」』]|^[—–] ?(.+)$', re.MULTILINE)
_THOUGHT = re.compile(
    r"\b(?:thinks?|thought)\b|to (?:my|him|her)self|denk|dachte|gedanke|piens|pens[eoa]|дума|мысл|心想|心の中|속으로",
    re.IGNORECASE,
)
_ALONE = re.compile(
    r"alone|asleep|unseen|unnoticed|unheard|no ?one|nobody|by (?:my|him|her)self|allein|a solas|\bseule?\b|наедине",
    re.IGNORECASE,
)
_IN_PRIVATE = re.compile(
    r"whisper|murmur|secret|privat|earshot|\baside\b|quietly|\bhid(?:es?|den)?\b|under \w+ breath"
    r"|low(?:ers?|ered)? (?:\w+ )?voice|flüster|heimlich|geheim|susurr|sussurr|chuchot|segre"
    rf"|шеп|шёп|тайн|секрет|囁|ささや|秘密|悄悄|속삭|비밀|{_ALONE.pattern}|{_THOUGHT.pattern}",
    re.IGNORECASE,
)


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
        there = (m for scene in scenes if any(m.id in read for m in scene) for m in scene)
        return _authors(there, stores) or set(stores.members)

    def possible_witnesses(self, text: str, read: MessageHashes, stores: Stores, new_days: Set[int]) -> set[Store]:
        """Return the members who may have seen a fact happen, since one who is told otherwise will deny it.

        They speak in its scene, which also begins at each position in `new_days`. One who speaks nearby counts if the
        scene's narration or the fact names them, or if the scene is too short for all to have had a turn.
        """
        around = [*self.before, *self.messages]
        scenes = _divided(around, self.breaks | new_days)
        there = [message for scene in scenes if any(each.id in read for each in scene) for message in scene]
        spoke, nearby = _authors(there, stores), _authors(around, stores)
        if spoke and len(there) > len(stores.members):
            named = term_set(text).union(*(self._narrated[message.id] for message in there))
            return spoke | {member for member in nearby if not named.isdisjoint(terms(member.name))}
        return nearby if spoke else set(stores.members)

    def seems_private(self, read: MessageHashes) -> bool:
        """Whether one of these messages tells of a whisper, a thought or being alone."""
        return any(_IN_PRIVATE.search(message.text) for message in self.messages if message.id in read)

    def tells_of_being_alone(self, read: MessageHashes) -> bool:
        return any(_ALONE.search(message.text) for message in self.messages if message.id in read)

    def tells_of_a_thought(self, read: MessageHashes) -> bool:
        return any(_THOUGHT.search(_SPEECH.sub("", message.text)) for message in self.messages if message.id in read)

    def said_aloud(self, text: str, read: MessageHashes) -> Iterator[tuple[Message, Message | None]]:
        """Yield each message that speaks the text's words, with the answer of someone who was there to hear them."""
        wanted, around = set(terms(text)) - self._speakers, [*self.before, *self.messages]
        for at, message in enumerate(around):
            speech = " ".join(map("".join, _SPEECH.findall(message.text))) if message.id in read else ""
            if len(wanted.intersection(terms(speech))) >= max(2, len(wanted) / 2):
                answer = next((m for m in around[at + 1 : at + 2] if m.position not in self.breaks), None)
                was_there = answer and any(m.speaker == answer.speaker for m in around[max(0, at - _NEARBY) : at])
                is_heard = answer and (was_there or not wanted.isdisjoint(terms(answer.text)))
                yield message, answer if is_heard and not self.seems_private({message.id: None}) else None

    @cached_property
    def vocabulary(self) -> set[str]:
        """The terms of the messages' texts, without the speakers' labels."""
        return set().union(*(held for _, held in self._terms))

    def since(self, position: int) -> "Passage":
        """The rest of the passage, from this position."""
        earlier = [message for message in self.messages if message.position < position]
        return Passage(self.messages[len(earlier) :], [*self.before, *earlier])

    def _shared(self, text: str) -> dict[int, int]:
        """Count the text's terms in each message, by position. Speakers' names are ignored, as they prove nothing."""
        wanted = set(terms(text)) - self._speakers
        return {message.position: len(wanted & held) for message, held in self._terms}

    @cached_property
    def _terms(self) -> list[tuple[Message, set[str]]]:
        return [(message, set(terms(message.text))) for message in self.messages]

    @cached_property
    def _narrated(self) -> dict[int, set[str]]:
        """The terms outside each message's speech, by its id."""
        return {message.id: set(terms(_SPEECH.sub("", message.text))) for message in (*self.before, *self.messages)}

    @cached_property
    def _speakers(self) -> set[str]:
        return {term for message in self.messages for term in terms(message.speaker)}


def _authors(messages: Iterable[Message], stores: Stores) -> set[Store]:
    return {store for m in messages if m.is_reply and (store := stores.named(avatar_of(m) or m.speaker))}


def _divided(messages: Sequence[Message], starts: set[int]) -> list[list[Message]]:
    cuts = [
        0,
        *(index for index, message in enumerate(messages) if index and message.position in starts),
        len(messages),
    ]
    return [list(messages[start:end]) for start, end in pairwise(cuts)]
