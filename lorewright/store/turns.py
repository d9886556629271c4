"""Which of this process's writers goes next."""

import heapq
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import count


class Turns:
    """One lock a key, granted in order of arrival, except that a patient writer lets later ones pass for a while.

    The database would make them wait too, but SQLite waits by sleeping and PostgreSQL by holding a connection.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiting: dict[Hashable, list[tuple[float, int, threading.Event]]] = {}
        self._arrivals = count()

    @contextmanager
    def take(self, key: Hashable, patience: float = 0) -> Iterator[None]:
        granted = threading.Event()
        with self._guard:
            if key in self._waiting:
                heapq.heappush(self._waiting[key], (time.monotonic() + patience, next(self._arrivals), granted))
            else:
                self._waiting[key] = []
                granted.set()
        granted.wait()
        try:
            yield
        finally:
            with self._guard:
                if self._waiting[key]:
                    heapq.heappop(self._waiting[key])[2].set()
                else:
                    del self._waiting[key]
