"""What every source of embeddings has in common."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lorewright.errors import Failed, Problem
from lorewright.jsontext import digest

Floats = NDArray[np.float32]

_REST_SECONDS = 60


class Unavailable(Failed):
    """There are no embeddings for now. Whoever can goes on with keywords."""


class Embedder(ABC):
    batch_size: int
    """How many texts are embedded between two saves."""

    def __init__(self, *identity: str) -> None:
        self._identity = digest(*identity)
        self.problem: Problem | None = None
        """Why the last try failed."""
        self._resting_until = 0.0
        self.turn = threading.Lock()
        """Held from looking a batch up to storing it, so that two threads do not pay for the same texts."""

    def hash_of(self, text: str) -> str:
        return digest(self._identity, text)

    def embed(self, texts: Sequence[str]) -> Floats:
        """One row of length 1 for each text, or of zeros if the model cannot read it. After a failure it rests."""
        if self.problem and self.resting:
            raise Unavailable(**self.problem.model_dump())
        try:
            vectors = self._embed(texts)
        except Unavailable as failure:
            self.problem, self._resting_until = failure.problem, time.monotonic() + _REST_SECONDS
            raise
        self.problem = None
        unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return unit

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._resting_until

    def wake(self) -> None:
        """The user asks for another try now."""
        self._resting_until = 0

    @abstractmethod
    def _embed(self, texts: Sequence[str]) -> Floats: ...
