"""How alike short texts are: by meaning where embeddings work, by shared terms where they do not.

The known facts are compared with every passage, so their terms and vectors are kept from one passage to the next.
"""

from array import array
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lorewright.batches import batches
from lorewright.text.terms import language_of, terms
from lorewright.text.vectors import Floats, VectorTable

SlotNumbers = NDArray[np.intp]

_ENOUGH_TO_TELL_THE_LANGUAGE = 100
_EMBEDDED_TOGETHER = 512
_BYTES_A_TEXT, _BYTES_A_TERM = 200, 130


class Embeddings(Protocol):
    """Two of these are equal if they give the same vectors."""

    def of(self, texts: Sequence[str]) -> Floats | None:
        """Return a unit vector for each text, zeros for an unreadable one, or `None` if there are no embeddings."""


class _SlotsByTerm:
    """The slots that hold each term, in one language."""

    def __init__(self) -> None:
        self.holders: dict[str, array[int]] = {}
        self.sizes = array("i")

    def add(self, held: set[str]) -> None:
        for term in held:
            self.holders.setdefault(term, array("i")).append(len(self.sizes))
        self.sizes.append(len(held))


class TextTable:
    """Each distinct text has one slot, which never changes."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._slots: dict[str, int] = {}
        self._by_language: dict[str, _SlotsByTerm] = {}
        self._embeddings: Embeddings | None = None
        self._vectors, self._embedded = VectorTable(), bytearray()

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def bytes(self) -> int:
        terms_held = sum(len(postings.holders) for postings in list(self._by_language.values()))
        return _BYTES_A_TEXT * len(self._texts) + _BYTES_A_TERM * terms_held + self._vectors.bytes

    def slot_of(self, text: str) -> int:
        if (slot := self._slots.setdefault(text, len(self._texts))) == len(self._texts):
            self._texts.append(text)
            self._embedded.append(False)
        return slot

    def holders(self, term: str, language: str = "english") -> Sequence[int]:
        return self._postings(language).holders.get(term, ())

    def shared(self, wanted: Iterable[str], language: str = "english") -> SlotNumbers:
        """Return, for each slot, how many of these distinct terms it has."""
        holders, found = self._postings(language).holders, array("i")
        for term in wanted:
            found.extend(holders.get(term, ()))
        return np.bincount(np.frombuffer(found, np.intc), minlength=len(self))

    def sizes(self, language: str) -> SlotNumbers:
        """Return the number of distinct terms in each slot."""
        return np.array(self._postings(language).sizes, np.intp)

    def compare(self, texts: Sequence[str], slots: SlotNumbers, embeddings: Embeddings | None) -> Floats:
        """Return a row of cosines with the slots for each text. Equal texts get 1.

        This may wait for embeddings, so call it outside any transaction.
        """
        if not (len(texts) and len(slots)):
            return np.zeros((len(texts), len(slots)), np.float32)
        vectors = embeddings.of(texts) if embeddings else None
        if vectors is None or embeddings is None or not self._embed(slots, embeddings, vectors.shape[1]):
            return self._by_terms(texts, slots)
        cosines = self._vectors.products(vectors, len(self)).take(slots, axis=1)
        ours, theirs = np.count_nonzero(vectors, axis=1) > 0, self._vectors.has_one(len(self))[slots]
        if ours.all() and theirs.all():
            return cosines
        return np.where(np.outer(ours, theirs), cosines, self._by_terms(texts, slots))

    def _embed(self, slots: SlotNumbers, embeddings: Embeddings, dimensions: int) -> bool:
        """Fetch the vectors that the slots lack. Return whether they could all be had."""
        if embeddings != self._embeddings or self._vectors.dimensions not in (0, dimensions):
            self._embeddings, self._vectors, self._embedded = embeddings, VectorTable(), bytearray(len(self))
        missing = np.unique(slots[~np.array(self._embedded, np.bool_)[slots]]).tolist()
        for batch in batches(missing, _EMBEDDED_TOGETHER):
            vectors = embeddings.of([self._texts[slot] for slot in batch])
            if vectors is None or vectors.shape[1] != dimensions:  # the server may have another model behind its name
                return False
            self._vectors.put(batch, vectors)
            for slot in batch:
                self._embedded[slot] = True
        return True

    def _by_terms(self, texts: Sequence[str], slots: SlotNumbers) -> Floats:
        sample = [self._texts[slot] for slot in slots[:_ENOUGH_TO_TELL_THE_LANGUAGE].tolist()]
        language = language_of([*texts[:_ENOUGH_TO_TELL_THE_LANGUAGE], *sample])
        cosines, sizes = np.zeros((len(texts), len(slots)), np.float32), self.sizes(language)[slots]
        for row, text in zip(cosines, texts, strict=True):
            held = _terms_of(text, language)
            shared = self.shared(held, language).take(slots)
            alike = np.flatnonzero(shared != 0)
            row[alike] = shared[alike] / np.sqrt(len(held) * sizes[alike])
        return cosines

    def _postings(self, language: str) -> _SlotsByTerm:
        postings = self._by_language.get(language) or self._by_language.setdefault(language, _SlotsByTerm())
        for text in self._texts[len(postings.sizes) :]:
            postings.add(_terms_of(text, language))
        return postings


def _terms_of(text: str, language: str) -> set[str]:
    """A text without terms is like only itself."""
    return set(terms(text, language)) or {text}
