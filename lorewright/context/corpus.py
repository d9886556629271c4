"""Texts in memory, with their terms and vectors. Each distinct text has one slot, which never changes."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from lorewright.context.postings import Postings
from lorewright.context.text_store import TextStore
from lorewright.text.terms import terms
from lorewright.text.vectors import Floats, VectorTable

Ints = NDArray[np.intc]

_SATURATION, _LENGTH_PENALTY = 1.2, 0.75  # BM25's k1 and b
_MOST_TERMS = 32
_FEW_TEXTS, _FEW_HOLDERS = 20, 3
_LEAST_NORM = 0.3
"""A text that is all but the average one has no direction of its own."""
_BYTES_A_SLOT = 10


def column() -> "array[int]":
    """Return an integer array that grows cheaply and converts to NumPy in one copy."""
    return array("i")


def rarity(holders: int, among: int) -> float:
    return log(1 + (among - holders + 0.5) / (holders + 0.5))


@dataclass(frozen=True)
class Query:
    terms: Mapping[str, float]
    """The weight of each term."""
    vector: Floats | None = None


@dataclass(frozen=True)
class QueryScores:
    """How well each text matches a query, in the order of the given slots."""

    keywords: Floats
    """The BM25 score."""
    meaning: Floats
    """The cosine, rescaled so that the average text is 0 and a perfect match is 1 for any model."""
    match: Floats
    """The stronger of the two scores, from 0 to 1. One shared rare word gives 0.5."""


class Corpus:
    def __init__(self, language: str) -> None:
        self.language = language
        self.texts = TextStore()
        self._lengths, self._sizes = column(), column()
        self.postings = Postings()
        self.forget_vectors()

    @property
    def bytes(self) -> int:
        """The estimated memory use of the corpus."""
        return self.texts.bytes_used + _BYTES_A_SLOT * len(self.texts) + self.postings.bytes + self._vectors.bytes

    def forget_vectors(self) -> None:
        self._vectors = VectorTable()
        self._embedded = bytearray(len(self.texts))
        self._sum, self._summed = np.zeros(0), 0

    def slot_of(self, text: str) -> int:
        if (slot := self.texts.add(text)) == len(self._lengths):
            found = terms(text, self.language)
            self._lengths.append(len(found))
            self._sizes.append(len(text))
            self._embedded.append(False)
            self.postings.add(slot, found)
        return slot

    def unembedded(self, slots: Ints) -> Ints:
        return slots[~np.array(self._embedded, np.bool_).take(slots)]

    def put_vectors(self, by_text: Mapping[str, Floats]) -> None:
        slots = ((self.texts.find(text), vector) for text, vector in by_text.items())
        new = {slot: vector for slot, vector in slots if slot is not None and not self._embedded[slot]}
        if new and not len(self._sum):
            self._sum = np.zeros(len(next(iter(new.values()))))
        # Another length means that the server has put another model behind the same name.
        if fitting := {slot: vector for slot, vector in new.items() if len(vector) == len(self._sum)}:
            vectors = np.stack(list(fitting.values()))
            self._vectors.put(list(fitting), vectors)
            self._sum += vectors.sum(axis=0, dtype=np.float64)
            self._summed += int(vectors.any(axis=1).sum())
        for slot in new:
            self._embedded[slot] = True

    def lengths(self, slots: Ints) -> Ints:
        return np.array(self._lengths).take(slots)

    def sizes(self, slots: Ints) -> Ints:
        """Return the number of characters in each text."""
        return np.frombuffer(self._sizes[:], np.intc).take(slots)

    def holders_of(self, term: str) -> int:
        return self.postings.count_holders(term)

    def keyword_scores(self, queries: Sequence[Mapping[str, float]], background: Mapping[str, float]) -> Floats:
        """Return each slot's BM25 score, in rare words, with a row for each query.

        The last row is for `background`, of which a single word is no match.
        """
        total = len(self.texts)
        keywords = np.zeros((len(queries) + 1, total), np.float32)
        lengths, strongest = np.array(self._lengths, np.float32), np.zeros(total, np.float32)
        damping = _SATURATION * (
            1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / max(1.0, lengths.sum() / (total or 1))
        )
        scale = (_SATURATION + 1) / rarity(1, min(total, _FEW_TEXTS * 50) + 1)
        for row, weights in enumerate([*queries, background]):
            for term in self._most_telling(weights):
                if self.holders_of(term) > max(total // 2, _FEW_HOLDERS):  # a word that most texts have tells nothing
                    continue
                holders, scores = self.postings.holders_and_counts(term)
                scores /= scores + damping.take(holders)
                scores *= weights[term] * scale * rarity(len(holders), total)
                np.add.at(keywords[row], holders, scores)
                if row == len(queries):
                    np.maximum.at(strongest, holders, scores)
        keywords[-1] -= strongest
        return keywords

    def centred_cosines(self, vectors: Floats) -> Floats | None:
        """Return a row of cosines for each vector, with 0 for a slot that has no vector and in the last column.

        All of a chat's texts are alike in names and style. Taking their average away leaves what each is about.
        """
        if not self._summed or vectors.shape[1] != self._vectors.dimensions:
            return None
        average = (self._sum / max(self._summed, _FEW_TEXTS)).astype(np.float32)
        centred = vectors - average
        centred *= (vectors.any(axis=1) / np.maximum(np.linalg.norm(centred, axis=1), _LEAST_NORM))[:, None]
        products = self._vectors.products(np.vstack([centred, average]), len(self.texts) + 1)
        norms = np.sqrt((1 - 2 * products[-1] + average @ average).clip(_LEAST_NORM**2))
        cosines: Floats = products[:-1]
        cosines -= (centred @ average)[:, None]
        cosines *= (products[-1] != 0) / norms
        return cosines

    def weigh(self, query: Query, slots: Ints) -> QueryScores:
        keywords, meaning = self._keywords(query.terms, slots), self._meaning(query.vector, slots)
        rare_words = keywords / rarity(1, min(len(slots), _FEW_TEXTS * 50) + 1)
        return QueryScores(keywords, meaning, np.maximum(1 - np.exp2(-rare_words), meaning).clip(0, 1))

    def _keywords(self, weights: Mapping[str, float], slots: Ints) -> Floats:
        scores, selected = np.zeros(len(self.texts), np.float32), np.zeros(len(self.texts), np.bool_)
        selected[slots] = True
        lengths, total = np.array(self._lengths, np.float32), int(selected.sum())
        usual_length = max(1.0, float(lengths[slots].mean())) if total else 1.0
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / usual_length)
        for term in self._most_telling(weights):
            holders, counts = self.postings.holders_and_counts(term)
            weight = weights[term] * rarity(int(selected[holders].sum()), total) * (_SATURATION + 1)
            scores[holders] += weight * counts / (counts + damping[holders])
        return scores[slots]

    def _most_telling(self, weights: Mapping[str, float]) -> list[str]:
        holders = {term: count for term in sorted(weights) if (count := self.holders_of(term))}
        return sorted(holders, key=lambda term: -weights[term] * rarity(holders[term], len(self.texts)))[:_MOST_TERMS]

    def _meaning(self, vector: Floats | None, slots: Ints) -> Floats:
        cosines = np.zeros(len(self.texts), np.float32)
        if vector is not None and len(vector) == self._vectors.dimensions:
            cosines = self._vectors.products(vector[None], len(self.texts))[0]
        cosines = cosines[slots]
        read = cosines != 0
        usual = float(cosines[read].sum() / max(int(read.sum()), _FEW_TEXTS))
        meaning: Floats = np.where(read, (cosines - usual) / max(1 - usual, 1e-3), 0).astype(np.float32)
        return meaning
