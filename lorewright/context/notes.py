"""A chat's facts and its books' entries as passages in a corpus."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from lorewright.context.corpus import Corpus, Ints, column
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.text.cutting import passages
from lorewright.text.terms import terms

K = TypeVar("K")

_GONE = -1


@dataclass(frozen=True)
class EntryNote:
    book: str
    uid: int
    title: str
    content: str
    keywords: tuple[str, ...]


class Notes(Generic[K]):
    """Searchable texts, each stored under a key."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._passages: dict[K, range] = {}
        self._keys: list[K] = []
        self._slots = column()

    def put(self, key: K, text: str) -> None:
        self.remove(key)
        slots = [self._corpus.slot_of(passage) for passage in passages(text)]
        self._passages[key] = range(len(self._slots), len(self._slots) + len(slots))
        self._slots.extend(slots)
        self._keys.extend([key] * len(slots))

    def remove(self, key: K) -> None:
        for passage in self._passages.pop(key, ()):
            self._slots[passage] = _GONE

    def current(self) -> tuple[Ints, Ints]:
        """Return the current passages' numbers (for `key_of`) and their slots."""
        slots = np.array(self._slots)
        numbers = np.flatnonzero(slots != _GONE).astype(np.intc)
        return numbers, slots[numbers]

    def key_of(self, passage: int) -> K:
        return self._keys[passage]


class EntryNotes(Notes[EntryNote]):
    version: object = None

    def update(self, version: object, entries: Collection[EntryNote]) -> None:
        self.version = version
        for gone in self._passages.keys() - set(entries):
            self.remove(gone)
        for entry in entries:
            if entry not in self._passages:
                self.put(entry, "\n".join((entry.title, entry.content, ", ".join(entry.keywords))))


class FactNotes(Notes[str]):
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

    def update(self, known: ChatMemory, changes: Sequence[Fact]) -> None:
        seen = self._known.replayed
        if len(seen) + sum(fact.id not in seen for fact in changes) > len(known.replayed):
            for gone in seen.keys() - known.replayed.keys():
                self.remove(gone)
        for fact in changes:
            if fact.tier.searchable and fact.status != "deleted":
                self.put(fact.id, fact.text)
                self._index_triggers(fact)
            else:
                self.remove(fact.id)
        self._known = known

    def remove(self, key: str) -> None:
        super().remove(key)
        for needed in self._triggers.pop(key, {}).values():
            self._facts_by_term[max(needed)].discard(key)

    def candidates_for_terms(self, turn_terms: Iterable[str], enough: int) -> set[str]:
        """Return the facts that these terms may trigger. Rare triggers come first, because they say most."""
        found: set[str] = set()
        for _, term in sorted(
            (len(self._facts_by_term[term]), term) for term in turn_terms if term in self._facts_by_term
        ):
            if len(found) < enough:
                found |= self._facts_by_term[term]
        return found

    def fired(self, fact_id: str, turn_terms: Collection[str]) -> list[str]:
        return [word for word, needed in self._triggers[fact_id].items() if all(term in turn_terms for term in needed)]

    def _index_triggers(self, fact: Fact) -> None:
        content = fact.content
        words = (*content.triggers, *((content.subject, content.target) if content.fields else ()))
        triggers = {word: needed for word in words if (needed := frozenset(terms(word, self._corpus.language)))}
        self._triggers[fact.id] = triggers
        for needed in triggers.values():
            self._facts_by_term[max(needed)].add(fact.id)
