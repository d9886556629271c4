"""Which slots of a corpus hold each term, and how often."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from lorewright.text.vectors import Floats

_COUNT_BITS = 8
"""A posting is a slot, followed by this many bits for the term's count in it."""
_MOST_COUNTED = (1 << _COUNT_BITS) - 1
_BYTES_A_TERM, _BYTES_A_PACKED_TERM, _BYTES_A_POSTING = 170, 12, 4.5


class Postings:
    def __init__(self) -> None:
        self._by_term: dict[str, array[int]] = {}
        self._count = 0
        # The terms that `pack` has moved: their hashes in rising order, and where the postings of each begin.
        self._hashes, self._starts, self._packed = array("q"), array("I", [0]), array("I")

    @property
    def bytes(self) -> int:
        terms = _BYTES_A_TERM * len(self._by_term) + _BYTES_A_PACKED_TERM * len(self._hashes)
        return terms + int(_BYTES_A_POSTING * self._count)

    def add(self, slot: int, terms: Iterable[str]) -> None:
        by_term, counts, start = self._by_term, Counter(terms), slot << _COUNT_BITS
        for term, count in counts.items():
            if (postings := by_term.get(term)) is None:
                postings = by_term[term] = array("I")
            postings.append(start + (count if count < _MOST_COUNTED else _MOST_COUNTED))
        self._count += len(counts)

    def pack(self) -> None:
        """Move the terms into arrays, once. Most terms are in one text, and a dictionary takes ten times the memory."""
        for term in () if self._hashes else sorted(self._by_term, key=hash):
            self._hashes.append(hash(term))
            self._packed += self._by_term.pop(term)
            self._starts.append(len(self._packed))
        if not self._by_term:
            self._by_term = {}  # an emptied dictionary keeps its table

    def count_holders(self, term: str) -> int:
        start, end = self._packed_range(term)
        return end - start + len(self._by_term.get(term, ()))

    def holders_and_counts(self, term: str) -> tuple[NDArray[np.intp], Floats]:
        start, end = self._packed_range(term)
        postings = np.frombuffer(self._packed[start:end] + self._by_term.get(term, array("I")), np.uint32)
        return (postings >> _COUNT_BITS).astype(np.intp), (postings & _MOST_COUNTED).astype(np.float32)

    def _packed_range(self, term: str) -> tuple[int, int]:
        at = bisect_left(self._hashes, hash(term))
        is_packed = at < len(self._hashes) and self._hashes[at] == hash(term)
        return (self._starts[at], self._starts[at + 1]) if is_packed else (0, 0)
