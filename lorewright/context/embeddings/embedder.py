"""What every source of embeddings has in common."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from lorewright.errors import Failed, Problem
from lorewright.jsontext import digest
from lorewright.text.vectors import Floats

_COOLDOWN_SECONDS = 60


class Unavailable(Failed):
    """Embeddings cannot be made now. Callers fall back to keywords where they can."""


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return scaled


class Embedder(ABC):
    batch_size: int
    """How many texts are embedded between two saves."""

    def __init__(self, *identity: str) -> None:
        self._identity = digest(*identity)
        self.problem: Problem | None = None
        """Why the last try failed."""
        self._retry_at = 0.0
        self.batch_lock = threading.Lock()
        """Held from a batch's lookup until it is stored, so that two threads do not embed the same texts."""

    def hash_of(self, text: str) -> str:
        return digest(self._identity, text)

    def embed(self, texts: Sequence[str], *, are_queries: bool = False) -> Floats:
        """Return a unit vector for each text, or zeros for an unreadable one. A failure starts a cooldown."""
        if self.problem and self.cooling_down:
            raise Unavailable(**self.problem.model_dump())
        try:
            vectors = self._embed_queries(texts) if are_queries else self._embed(texts)
        except Unavailable as failure:
            self.problem, self._retry_at = failure.problem, time.monotonic() + _COOLDOWN_SECONDS
            raise
        self.problem = None
        return unit(vectors)

    @property
    def cooling_down(self) -> bool:
        return time.monotonic() < self._retry_at

    def end_cooldown(self) -> None:
        """Allow another try at once, because the user asked for one."""
        self._retry_at = 0

    def _embed_queries(self, texts: Sequence[str]) -> Floats:
        """Queries are awaited and never stored, so an embedder may take a quicker way for them."""
        return self._embed(texts)

    @abstractmethod
    def _embed(self, texts: Sequence[str]) -> Floats: ...
