"""Siblings that call the model side by side mostly get their replies close together, in any order."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 1.5


class Siblings:
    """Those that this worker is running, by parent. A job that saves out of turn is put aside and fetched again, at
    three times the cost, so it first gives an earlier one a moment to finish."""

    def __init__(self) -> None:
        self._places: defaultdict[str | None, set[int]] = defaultdict(set)
        self._changed = threading.Condition()

    @contextmanager
    def running(self, parent: str | None, place: int) -> Iterator[None]:
        with self._changed:
            self._places[parent].add(place)
        try:
            yield
        finally:
            with self._changed:
                self._places[parent].discard(place)
                if not self._places[parent]:
                    del self._places[parent]
                self._changed.notify_all()

    def wait_for_earlier(self, parent: str | None, place: int) -> None:
        if parent:
            with self._changed:
                self._changed.wait_for(lambda: min(self._places[parent], default=place) >= place, _LONGEST_WAIT)
