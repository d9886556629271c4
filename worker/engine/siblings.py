"""Helps sibling jobs to save in order. Their replies often arrive close together, in any order."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 1.5


class Siblings:
    """The sibling jobs that this worker is running, by parent.

    A job that finishes out of turn must be stored and run again, at three times the cost. So it first waits briefly
    for its earlier siblings.
    """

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
