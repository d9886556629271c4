"""Texts in memory, with their terms and vectors. Each distinct text has one slot, which never changes."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from lorewright.context.embeddings.embedder import Floats
from lorewright.text.terms import terms

Ints = NDArray[np.intc]
Mask = NDArray[np.bool_]

_SATURATION, _LENGTH_PENALTY = 1.2, 0.75  # BM25's k1 and b
_MOST_TERMS = 32
_FEW_TEXTS = 20
_BYTES_A_TEXT = 1000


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
class Evidence:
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
        self.texts: list[str] = []
        self._slots: dict[str, int] = {}
        self._lengths = column()
        self._postings: dict[str, tuple[array[int], array[int]]] = defaultdict(lambda: (column(), column()))
        self.forget_vectors()

    @property
    def bytes(self) -> int:
        """The estimated memory use of the corpus."""
        return _BYTES_A_TEXT * len(self.texts) + self._vectors.nbytes

    def forget_vectors(self) -> None:
        self._vectors: Floats = np.zeros((0, 0), np.float32)
        self._embedded = bytearray(len(self.texts))

    def slot_of(self, text: str) -> int:
        if (slot := self._slots.get(text)) is None:
            slot = self._slots[text] = len(self.texts)
            found = terms(text, self.language)
            self.texts.append(text)
            self._lengths.append(len(found))
            self._embedded.append(False)
            for term, count in Counter(found).items():
                slots, counts = self._postings[term]
                slots.append(slot)
                counts.append(count)
        return slot

    def unembedded(self, slots: Ints) -> Ints:
        return slots[~np.array(self._embedded, np.bool_)[slots]]

    def put_vectors(self, by_text: Mapping[str, Floats]) -> None:
        for text, vector in by_text.items():
            if (slot := self._slots.get(text)) is None:
                continue
            if slot >= len(self._vectors):
                self._grow(self._vectors.shape[1] or len(vector))
            self._embedded[slot] = True
            if len(vector) == self._vectors.shape[1]:  # else the server has put another model behind the same name
                self._vectors[slot] = vector

    def lengths(self, slots: Ints) -> Ints:
        return np.array(self._lengths)[slots]

    def weigh(self, query: Query, slots: Ints) -> Evidence:
        keywords, meaning = self._keywords(query.terms, slots), self._meaning(query.vector, slots)
        rare_words = keywords / rarity(1, min(len(slots), _FEW_TEXTS * 50) + 1)
        return Evidence(keywords, meaning, np.maximum(1 - np.exp2(-rare_words), meaning).clip(0, 1))

    def _keywords(self, weights: Mapping[str, float], slots: Ints) -> Floats:
        scores, selected = np.zeros(len(self.texts), np.float32), np.zeros(len(self.texts), np.bool_)
        selected[slots] = True
        lengths, total = np.array(self._lengths, np.float32), int(selected.sum())
        usual_length = max(1.0, float(lengths[slots].mean())) if total else 1.0
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / usual_length)
        known = sorted(weights.keys() & self._postings.keys())
        worth = {term: weights[term] * rarity(len(self._postings[term][0]), len(self.texts)) for term in known}
        for term in sorted(known, key=lambda term: -worth[term])[:_MOST_TERMS]:
            holders, counts = np.array(self._postings[term][0], np.intp), np.array(self._postings[term][1], np.float32)
            weight = weights[term] * rarity(int(selected[holders].sum()), total) * (_SATURATION + 1)
            scores[holders] += weight * counts / (counts + damping[holders])
        return scores[slots]

    def _meaning(self, vector: Floats | None, slots: Ints) -> Floats:
        cosines = np.zeros(len(self.texts), np.float32)
        if vector is not None and len(vector) == self._vectors.shape[1]:
            held = self._vectors[: len(self.texts)]
            # Not `@`: BLAS would wake a thread on every core, and wait for the busiest.
            cosines[: len(held)] = np.einsum("ij,j->i", held, vector)
        cosines = cosines[slots]
        read = cosines != 0
        usual = float(cosines[read].sum() / max(int(read.sum()), _FEW_TEXTS))
        meaning: Floats = np.where(read, (cosines - usual) / max(1 - usual, 1e-3), 0).astype(np.float32)
        return meaning

    def _grow(self, dimensions: int) -> None:
        larger = np.zeros((len(self.texts) * 5 // 4 + 64, dimensions), np.float32)
        if len(self._vectors):
            larger[: len(self._vectors)] = self._vectors
        self._vectors = larger
