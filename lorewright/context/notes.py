"""A chat's facts and its books' entries as passages in a corpus."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lorewright.context.corpus import Corpus, Ints, column
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.summary import SUMMARY
from lorewright.text.cutting import passages
from lorewright.text.terms import terms

K = TypeVar("K")

_GONE = -1


@dataclass(frozen=True)
class EntryNote:
    id: int
    book: str
    uid: int
    title: str
    content: str
    keywords: tuple[str, ...]
    is_recallable: bool


class Fired(NamedTuple):
    fact: str
    triggers: list[str]
    passage: int
    """The number of the fact's first passage."""


def is_recallable(tier: Tier) -> bool:
    return tier is SUMMARY or bool(tier.block and tier.block.recallable)


class KeyedTexts(Generic[K]):
    """Searchable texts, each stored under a key."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._passages: dict[K, range] = {}
        self.keys: list[K] = []
        """The key of each passage, by its number."""
        self._slots, self._recallable = column(), bytearray()

    def put(self, key: K, text: str, *, is_recallable: bool) -> None:
        self.remove(key)
        slots = [self._corpus.slot_of(passage) for passage in passages(text)]
        self._passages[key] = range(len(self._slots), len(self._slots) + len(slots))
        self._slots.extend(slots)
        self.keys.extend([key] * len(slots))
        self._recallable.extend([is_recallable] * len(slots))

    def remove(self, key: K) -> None:
        for passage in self._passages.pop(key, ()):
            self._slots[passage] = _GONE

    def current(self) -> tuple[Ints, Ints]:
        """Return the current passages' numbers (for `key_of`) and their slots."""
        slots = np.array(self._slots)
        numbers = np.flatnonzero(slots != _GONE).astype(np.intc)
        return numbers, slots[numbers]

    def recallable(self) -> tuple[Ints, Ints]:
        """Like `current`, but only the passages that a turn may recall."""
        numbers, slots = self.current()
        wanted = np.array(self._recallable, np.bool_)[numbers]
        return numbers[wanted], slots[wanted]

    def key_of(self, passage: int) -> K:
        return self.keys[passage]


class EntryNotes(KeyedTexts[EntryNote]):
    version: object = None

    def update(self, version: object, entries: Collection[EntryNote]) -> None:
        self.version = version
        for gone in self._passages.keys() - set(entries):
            self.remove(gone)
        for entry in entries:
            if entry not in self._passages:
                text = "\n".join((entry.title, entry.content, ", ".join(entry.keywords)))
                self.put(entry, text, is_recallable=entry.is_recallable)


class FactNotes(KeyedTexts[str]):
    """The searchable facts, including inactive ones. The caller filters them by status."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._known = ChatMemory(0)
        self._triggers: dict[str, dict[str, frozenset[str]]] = {}
        """The terms of each trigger, by fact id and trigger."""
        self._facts_by_term: dict[str, set[str]] = defaultdict(set)

    def changed_in(self, known: ChatMemory) -> list[Fact]:
        seen = self._known.replayed
        return (
            [] if known is self._known else [fact for id_, fact in known.replayed.items() if seen.get(id_) is not fact]
        )

    def update(self, known: ChatMemory, changes: Sequence[Fact], is_indexed: Callable[[Tier], bool]) -> None:
        seen = self._known.replayed
        if len(seen) + sum(fact.id not in seen for fact in changes) > len(known.replayed):
            for gone in seen.keys() - known.replayed.keys():
                self.remove(gone)
        for fact in changes:
            if is_indexed(fact.tier) and fact.status != "deleted":
                self.put(fact.id, fact.text, is_recallable=is_recallable(fact.tier))
                self._index_triggers(fact)
            else:
                self.remove(fact.id)
        self._known = known

    def remove(self, key: str) -> None:
        super().remove(key)
        for needed in self._triggers.pop(key, {}).values():
            self._facts_by_term[max(needed)].discard(key)

    def fired(self, turn_terms: Set[str], enough: int) -> list[Fired]:
        """Return the facts that these terms trigger. Rare triggers are tried first, because they say most."""
        found: dict[str, Fired] = {}
        listeners = sorted((len(self._facts_by_term[term]), term) for term in turn_terms & self._facts_by_term.keys())
        for _, term in listeners:
            for id_ in sorted(self._facts_by_term[term]) if len(found) < enough else ():
                words = [word for word, needed in self._triggers[id_].items() if needed <= turn_terms]
                if words and len(found) < 2 * enough:
                    found[id_] = Fired(id_, words, self._passages[id_].start)
        return list(found.values())

    def _index_triggers(self, fact: Fact) -> None:
        content = fact.content
        words = (*content.triggers, *content.entities, *((content.subject, content.target) if content.fields else ()))
        triggers = {word: needed for word in words if (needed := frozenset(terms(word, self._corpus.language)))}
        self._triggers[fact.id] = triggers
        for needed in triggers.values():
            self._facts_by_term[max(needed)].add(fact.id)
