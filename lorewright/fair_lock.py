"""First-in, first-out locks for the threads of one process."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager


class FairLocks:
    """One lock a key, granted in order of arrival.

    The database would make writers wait too, but SQLite waits by sleeping and PostgreSQL by holding a connection.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiting: dict[Hashable, deque[threading.Event]] = {}

    @contextmanager
    def take(self, key: Hashable, *, first: bool = False) -> Iterator[None]:
        """Hold the lock for `key`. With `first`, the caller goes ahead of all waiting threads."""
        granted = threading.Event()
        with self._guard:
            if key in self._waiting:
                self._waiting[key].insert(0 if first else len(self._waiting[key]), granted)
            else:
                self._waiting[key] = deque()
                granted.set()
        granted.wait()
        try:
            yield
        finally:
            with self._guard:
                if self._waiting[key]:
                    self._waiting[key].popleft().set()
                else:
                    del self._waiting[key]
