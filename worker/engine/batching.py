"""Group commit: several of a worker's small writes share one transaction.

Only one transaction at a time writes to a workspace. Writes that would have waited for each other share the lock, the
rows that they all read and the wait for the disk. No write is delayed to fill a batch, and each caller returns only
once its write is durable. Saves take turns with the lighter writes, for which a slot may be standing idle.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from lorewright.db.database import Tx
from lorewright.queue import jobs
from worker.engine.engine import Engine

T = TypeVar("T")

_MOST_AT_ONCE = 16


@dataclass(eq=False)
class _Write:
    job_id: str
    step: Callable[[Tx], Any]
    place: int | None
    """The order among saves, so that few must wait for an earlier sibling. `None` if this write is not a save."""
    woken: threading.Event = field(default_factory=threading.Event)
    alone: bool = False
    done: bool = False
    result: Any = None
    error: BaseException | None = None

    @property
    def is_save(self) -> bool:
        return self.place is not None


@dataclass
class _Line:
    """The writes that wait for one workspace."""

    writes: list[_Write] = field(default_factory=list)
    saves_are_next: bool = False

    def in_order(self) -> list[_Write]:
        """The writes of the sort whose turn it is, and then the others."""
        return sorted(self.writes, key=lambda write: (write.is_save != self.saves_are_next, write.place or 0))

    def take_batch(self) -> list[_Write]:
        first, *rest = self.in_order()[:_MOST_AT_ONCE]
        batch = [first, *(w for w in rest if w.is_save == first.is_save and not (w.alone or first.alone))]
        self.writes = [write for write in self.writes if write not in batch]
        self.saves_are_next = not first.is_save
        return batch


class Batcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._guard = threading.Lock()
        self._lines: dict[int, _Line] = {}
        """A workspace has a line while one thread is committing for the others."""

    def write(self, workspace_id: int, job_id: str, step: Callable[[Tx], T], place: int | None = None) -> T:
        """Run a job's `step` and commit. It may run on another thread, and again if another step fails the transaction.

        A save gives its `place`, and saves that wait together run in that order.
        """
        own = _Write(job_id, step, place)
        with self._guard:
            if workspace_id not in self._lines:
                own.woken.set()
            self._lines.setdefault(workspace_id, _Line()).writes.append(own)
        own.woken.wait()
        if not own.done:
            try:
                while not own.done:
                    self._commit_some(workspace_id)
            finally:
                self._hand_over(workspace_id)
        if own.error:
            raise own.error
        return cast(T, own.result)

    def _commit_some(self, workspace_id: int) -> None:
        line = self._lines[workspace_id]
        with self._guard:
            batch = line.take_batch()
        error = None
        try:
            with self._engine.write(workspace_id) as tx:
                jobs.load(tx, [write.job_id for write in batch])
                for write in batch:
                    write.result = write.step(tx)
        except BaseException as raised:
            error = raised
        if isinstance(error, Exception) and len(batch) > 1:  # retry each alone, so that only the culprit fails
            with self._guard:
                for write in batch:
                    write.alone = True
                line.writes[:0] = batch
            return
        for write in batch:
            write.error, write.done = error, True
            write.woken.set()

    def _hand_over(self, workspace_id: int) -> None:
        with self._guard:
            if waiting := self._lines[workspace_id].in_order():
                waiting[0].woken.set()
            else:
                del self._lines[workspace_id]
