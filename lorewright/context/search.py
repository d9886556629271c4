"""Searching a chat's messages, entries and facts together."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeVar

import numpy as np

from lorewright.chats import chats
from lorewright.context import ranking
from lorewright.context.corpus import Ints, Query
from lorewright.context.index import Index
from lorewright.context.indexer import IndexStatus, indexer_of, query_vector
from lorewright.context.notes import KeyedTexts
from lorewright.context.transcript import MessageTable
from lorewright.context.view import SearchableChat
from lorewright.documented import Documented
from lorewright.living.facts import Fact
from lorewright.text.terms import terms
from lorewright.text.vectors import Floats

K = TypeVar("K")
SearchSource = Literal["messages", "entries", "facts"]

_TIMEOUT_SECONDS = 10.0


class Hit(Documented):
    source: SearchSource
    text: str
    score: float
    """The score that orders the hits of one search."""
    match: float
    """How well the hit's own words or meaning match the query, from 0 to 1."""
    position: int | None = None
    speaker: str | None = None
    book: str | None = None
    uid: int | None = None
    title: str | None = None
    fact: str | None = None
    tier: str | None = None
    status: str | None = None


class SearchResult(Documented):
    items: list[Hit]
    next: None = None
    spoilers: int
    """How many hits were withheld as spoilers."""
    index: IndexStatus


@dataclass(frozen=True)
class Search:
    view: SearchableChat
    text: str
    most: int
    sources: Collection[SearchSource]
    least_match: float = 0
    owner: str | None = None
    spoilers: bool = False

    def run(self) -> SearchResult:
        indexer = indexer_of(self.view.chat)
        pending = indexer.embed_query(self.view, self.text)
        with indexer.complete(self.view):
            pass  # this starts embedding the new texts
        if (vector := query_vector(pending, _TIMEOUT_SECONDS)) is not None:
            indexer.wait_for_embeddings(_TIMEOUT_SECONDS)
        with indexer.complete(self.view) as index:
            hits = self._hits(index, Query(dict.fromkeys(terms(self.text, index.corpus.language), 1.0), vector))
        hits.sort(key=lambda hit: -hit.score)
        shown = [hit for hit in hits if not self._is_withheld(hit)]
        withheld = sum(map(self._is_withheld, hits[: self.most]))
        return SearchResult(items=shown[: self.most], spoilers=withheld, index=indexer.status(self.view))

    def _hits(self, index: Index, query: Query) -> list[Hit]:
        story, (fact_numbers, fact_slots), (entry_numbers, entry_slots) = (
            index.transcript.story(),
            index.facts.current(),
            index.entries.current(),
        )
        every: dict[SearchSource, Ints] = {"messages": story.passage_slots, "facts": fact_slots, "entries": entry_slots}
        chosen = [slots if source in self.sources else slots[:0] for source, slots in every.items()]
        evidence = index.corpus.weigh(query, np.concatenate(chosen))
        ends = np.cumsum([len(slots) for slots in chosen[:-1]])
        scores, matches = np.split(ranking.combined(evidence), ends), np.split(evidence.match, ends)
        hits = list(self._messages(index, story, scores[0], matches[0])) if len(chosen[0]) else []
        for entry, score, match in islice(self._notes(index.entries, entry_numbers, scores[2], matches[2]), self.most):
            place = {"book": entry.book, "uid": entry.uid, "title": entry.title}
            hits.append(
                Hit.model_validate({"source": "entries", "text": entry.content, "score": score, "match": match} | place)
            )
        return [*hits, *self._facts(self._notes(index.facts, fact_numbers, scores[1], matches[1]))]

    def _messages(self, index: Index, story: MessageTable, by_passage: Floats, matches: Floats) -> Iterator[Hit]:
        match = story.best_by_message(matches)
        lengths = story.best_by_message(index.corpus.lengths(story.passage_slots).astype(np.float32))
        scores = ranking.for_a_question(story, story.best_by_message(by_passage), self.text, lengths)
        eligible = (ranking.with_neighbours(story, match) > 0) & (match >= self.least_match)
        row_of = {int(story.ids[row]): row for row in ranking.best_first(scores, eligible, self.most)}
        for message in reversed(chats.messages_by_id(self.view.tx, self.view.chat, row_of, as_history=True)):
            row = row_of[message.id]
            yield Hit(
                source="messages",
                text=message.text,
                score=_rounded(scores[row]),
                match=_rounded(match[row]),
                position=message.position,
                speaker=message.speaker,
            )

    def _notes(
        self, notes: KeyedTexts[K], numbers: Ints, scores: Floats, matches: Floats
    ) -> Iterator[tuple[K, float, float]]:
        """Yield the keys, best first, each with the score and match of its best passage."""
        seen = set()
        for at in ranking.best_first(scores, (matches > 0) & (matches >= self.least_match)):
            if (key := notes.key_of(numbers[at])) not in seen:
                seen.add(key)
                yield key, _rounded(scores[at] * ranking.NOTE_GAIN), _rounded(matches[at])

    def _facts(self, ranked: Iterator[tuple[str, float, float]]) -> Iterator[Hit]:
        shown: set[str] = set()
        for id_, score, match in ranked:
            fact = self.view.known.facts.get(id_)
            if fact and self._counts(fact) and fact.text not in shown:
                about = {"fact": id_, "tier": fact.tier.name, "status": fact.status}
                hit = Hit.model_validate({"source": "facts", "text": fact.text, "score": score, "match": match} | about)
                yield hit
                if not self._is_withheld(hit):
                    shown.add(fact.text)
            if len(shown) == self.most:
                return

    def _counts(self, fact: Fact) -> bool:
        return fact.status != "retired" and (self.owner is None or self.view.stores.concerns(self.owner, fact))

    def _is_withheld(self, hit: Hit) -> bool:
        if hit.source == "entries":
            return not self.spoilers and (hit.book, hit.uid) in self.view.private_entries
        return not self.spoilers and hit.fact is not None and self.view.known.facts[hit.fact].is_spoiler


def _rounded(value: float) -> float:
    return round(float(value), 4)
