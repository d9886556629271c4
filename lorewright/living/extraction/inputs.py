"""What one extraction starts from: a passage, and the memory as it stood at that point."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lorewright.chats.sources import MessageHashes, Support
from lorewright.lazy import cached_property
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.clock import StoryTime
from lorewright.living.derived.changes import story_order
from lorewright.living.entities import EntityRegistry
from lorewright.living.extraction.indexes import ExtractionIndexes
from lorewright.living.extraction.passage import Passage
from lorewright.living.extraction.statement_index import StatementIndex
from lorewright.living.extraction.texts import Embeddings, TextTable
from lorewright.living.facts import Fact, Revision
from lorewright.living.settings import Living
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import ASKED_FOR
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.scenes import SCENES
from lorewright.text.terms import term_set
from lorewright.text.vectors import Mask

NOTES_TOKENS = 1100
"""The room that every prompt keeps for notes. A larger context has more."""
CHARACTERS_A_TOKEN = 3
_LONGEST_SCENE = 40


@dataclass
class ExtractionInput:
    passage: Passage
    tiers: frozenset[Tier]
    known: ChatMemory
    stores: Stores
    living: Living
    embeddings: Embeddings | None
    introduction: str = ""
    player: str = ""
    notes_length: int = NOTES_TOKENS * CHARACTERS_A_TOKEN
    """The most characters of labelled notes in one prompt."""
    roles: tuple[str, ...] = ()
    """In Narrator Mode, the characters without a card who are speakers too."""
    has_a_narrator: bool = False
    corrected_later: frozenset[str] = frozenset()
    """The ids of the facts that the user has changed in the story's later chats."""
    kept: ExtractionIndexes = field(default_factory=ExtractionIndexes)
    """As the chat's last extraction left them."""

    @cached_property
    def indexes(self) -> ExtractionIndexes:
        self.kept.follow(self.known, self._last_source_id)
        return self.kept

    def compare(self, left: Sequence[str], right: Sequence[str]) -> list[list[float]]:
        """Return a cosine for each pair of a few texts, with one row for each text on the left."""
        table = TextTable()
        slots = np.array([table.slot_of(text) for text in right], np.intp)
        cosines: list[list[float]] = table.compare(left, slots, self.embeddings).tolist()
        return cosines

    def overlapping(self, index: StatementIndex, text: str) -> Mask:
        return index.overlapping(text, self.cast_terms, self.known.language)

    @cached_property
    def scenes_nearby(self) -> set[str]:
        """The ids of the scenes that may hold a message of the passage, or the one before it."""
        ids = {message.id for message in (*self.passage.before[-1:], *self.passage.messages)}
        return {each.fact for each in self.known.by_source.reading(ids) if each.tier is SCENES}

    @cached_property
    def speakers(self) -> list[str]:
        """The names of those who get a prompt of their own."""
        return list(self.roles or (member.name for member in self.stores.members))

    @cached_property
    def asks_for_secrets(self) -> bool:
        """With one speaker, only the player's thoughts can be kept from them."""
        own = dict.fromkeys(message.id for message in self.passage.messages if message.is_user)
        return self.stores.is_group or bool(self.roles) or self.passage.tells_of_a_thought(own)

    @cached_property
    def asked_for(self) -> frozenset[Tier]:
        """The tiers, and those that are extracted along with them."""
        return self.tiers | {
            tier for tier in ASKED_FOR if tier.read_with in self.tiers and self.living.tiers.get(tier.name, True)
        }

    @property
    def known_then(self) -> ChatMemory:
        """The memory as it stood at the end of the passage, which matters when an old passage is read again."""
        return self.indexes.known_then

    @property
    def is_at_the_end(self) -> bool:
        return self.known_then is self.known

    @property
    def registry(self) -> EntityRegistry:
        return self.indexes.registry

    @cached_property
    def time(self) -> StoryTime:
        """The story's time as the passage begins."""
        return self.known.clock.at_message(self.known.chat_id, self.passage.messages[0].id - 1)

    @cached_property
    def present(self) -> list[Store]:
        witnesses = self.passage.witnesses(self.passage.read, self.stores)
        return [member for member in self.stores.members if member in witnesses]

    @cached_property
    def players(self) -> set[str]:
        """The names of the player in this passage and in the chat."""
        return {self.player, self.passage.player or ""} - {""}

    @cached_property
    def cast_terms(self) -> frozenset[str]:
        names = " ".join([*self.players, *self.speakers])
        return term_set(names) | term_set(names, self.known.language)

    @cached_property
    def open_scene(self) -> Fact | None:
        """The scene that the passage continues. One that is long or spans days is closed, or it would lose detail."""
        passage = self.passage
        if not passage.before or (
            self.living.scene_breaks == "rule" and passage.messages[0].position in passage.breaks
        ):
            return None
        scenes = (scene for scene in map(self.known_then.find, self.scenes_nearby) if scene and scene.is_current)
        for scene in sorted(scenes, key=story_order, reverse=True):
            ids = scene.message_ids(self.known.chat_id)
            if passage.before[-1].id in ids and ids.isdisjoint(passage.read) and len(ids) < _LONGEST_SCENE:
                began = self.known.clock.at_message(self.known.chat_id, min(ids))
                return scene if began.day == self.time.day else None
        return None

    def is_later(self, fact: Fact) -> bool:
        """Whether the fact comes from a later point in this chat than the passage."""
        return (
            bool(fact.first.read)
            and fact.first.chat_id == self.known.chat_id
            and fact.first.last_source_id > self._last_source_id
        )

    def has_the_users_word(self, fact: Fact) -> bool:
        """Whether the user has written to the fact since the passage was first read. A rereading cannot undo that."""
        return bool(self.written_since_first_read(fact))

    @property
    def is_read_again(self) -> bool:
        return bool(self.known.readings.lapsed) or self._first_read_at < float("inf")

    def written_since_first_read(self, fact: Fact) -> list[Revision]:
        revisions = fact.evidence if fact.by_user else ()
        return [each for each in revisions if each.job_id is None and each.created_at > self._first_read_at]

    def is_recorded(self, tier: Tier, read: MessageHashes) -> bool:
        """Whether these messages have been read for the tier, are unchanged, and are in the passage only as context."""
        return read.keys() <= self._unchanged.get(tier.name, set())

    @cached_property
    def _first_read_at(self) -> float:
        read, first = self.passage.read.keys(), min(self.passage.read)
        readings = [each for each in self.known.readings.every.values() if each.last_source_id >= first]
        return min((each.created_at for each in readings if not read.isdisjoint(each.read)), default=float("inf"))

    @cached_property
    def _unchanged(self) -> dict[str, set[int]]:
        """By tier, the messages of lapsed readings that are unedited and share no fact with an edited one."""
        read, found = self.passage.read, defaultdict[str, set[int]](set)
        if self.known.readings.to_read_again.isdisjoint(read):
            return {}
        for reading in self.known.readings.every.values():
            for name in reading.tiers if reading.support is Support.CHANGED else ():
                found[name] |= {id_ for id_, hash_ in reading.read.items() if read.get(id_) == hash_}
        for each in self.known.by_source.reading(read.keys()):
            if each.support is Support.CHANGED:
                found[each.tier.name] -= each.read.keys()
        return found

    @cached_property
    def _last_source_id(self) -> int:
        return max(self.passage.read)
