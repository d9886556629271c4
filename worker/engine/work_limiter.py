"""Limiting how many of a worker's threads compute at once, and choosing which go first.

Python runs one thread at a time, and passes its lock on at every SQL statement. Many busy threads therefore finish no
more work than a few, spend a fifth of their time on switching, and all finish late.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

MOST_AT_ONCE = 3
"""More than one, so that the process has work while a thread waits for the database."""
_COUNTED_FOR = 1.0
"""Seconds after which work no longer holds up other work. It may be waiting for a lock or a regex script."""
_GIVES_WAY_FOR = 2.0
"""Seconds for which work that is not urgent lets later, urgent work go first."""


@dataclass(eq=False)
class _Entrant:
    group: Hashable
    is_urgent: Callable[[], bool]
    since: float
    """When it arrived, and once it is admitted, when it began."""
    admitted: threading.Event = field(default_factory=threading.Event)

    def due_at(self) -> float:
        return self.since + (0 if self.is_urgent() else _GIVES_WAY_FOR)


class WorkLimiter:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiting: list[_Entrant] = []
        self._working: set[_Entrant] = set()

    @contextmanager
    def admit(self, group: Hashable, is_urgent: Callable[[], bool]) -> Iterator[None]:
        """Wait until there is room, and no other work of `group` is running.

        Work is urgent if a model's slot stands idle until it is done. That may change while it waits.
        """
        own = _Entrant(group, is_urgent, time.monotonic())
        with self._guard:
            self._waiting.append(own)
            self._fill()
        while not own.admitted.wait(_COUNTED_FOR / 2):
            with self._guard:
                self._fill()
        try:
            yield
        finally:
            with self._guard:
                self._working.remove(own)
                self._fill()

    def _fill(self) -> None:
        now = time.monotonic()
        busy = {each.group for each in self._working if now - each.since < _COUNTED_FOR}
        while len(busy) < MOST_AT_ONCE and (able := [each for each in self._waiting if each.group not in busy]):
            chosen = min(able, key=_Entrant.due_at)
            self._waiting.remove(chosen)
            self._working.add(chosen)
            busy.add(chosen.group)
            chosen.since = now
            chosen.admitted.set()
