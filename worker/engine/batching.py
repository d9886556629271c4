"""Group commit: several of a worker's small writes share one transaction.

Only one transaction at a time writes to a workspace. Writes that would have waited for each other share the lock, the
rows that they all read and the wait for the disk. No write is delayed to fill a batch, and each caller returns only
once its write is durable. Saves give way to the lighter writes, for which a slot may be standing idle, until many
of them are waiting.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from lorewright.db.database import Tx
from lorewright.queue import jobs
from worker.engine.engine import Engine
from worker.engine.work_limiter import WorkLimiter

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


def _saves_go_first(waiting: list[_Write], enough: int) -> bool:
    return sum(write.is_save for write in waiting) >= min(len(waiting), enough)


def _next_batch(waiting: list[_Write], enough_saves: int) -> list[_Write]:
    """Those that have waited longest, so that a new job's save is not put behind a whole backlog's."""
    of_saves = _saves_go_first(waiting, enough_saves)
    longest_waiting = [write for write in waiting if write.is_save == of_saves][:_MOST_AT_ONCE]
    first, *rest = sorted(longest_waiting, key=lambda write: write.place or 0)
    return [first, *(write for write in rest if not (write.alone or first.alone))]


class Batcher:
    def __init__(self, engine: Engine, limiter: WorkLimiter) -> None:
        self._engine, self._limiter = engine, limiter
        self._guard = threading.Lock()
        self._waiting: dict[int, list[_Write]] = {}
        """The waiting writes by workspace. A workspace has a key here while one thread is committing for the others."""

    def write(self, workspace_id: int, job_id: str, step: Callable[[Tx], T], place: int | None = None) -> T:
        """Run a job's `step` and commit. It may run on another thread, and again if another step fails the transaction.

        A save gives its `place`, and saves that wait together run in that order.
        """
        own = _Write(job_id, step, place)
        with self._guard:
            if workspace_id not in self._waiting:
                own.woken.set()
            self._waiting.setdefault(workspace_id, []).append(own)
        own.woken.wait()
        if not own.done:
            try:
                while not own.done:
                    with self._admitted(workspace_id):
                        self._commit_some(workspace_id)
            finally:
                self._hand_over(workspace_id)
        if own.error:
            raise own.error
        return cast(T, own.result)

    def _admitted(self, workspace_id: int) -> AbstractContextManager[None]:
        """Writes that share a lock wait here and not for the lock, so that those which arrive meanwhile join in."""
        group, waiting = self._engine.database.write_lock_of(workspace_id), self._waiting[workspace_id]
        return self._limiter.admit(("write", group), lambda: not all(write.is_save for write in waiting))

    def _commit_some(self, workspace_id: int) -> None:
        waiting, enough_saves = self._waiting[workspace_id], self._enough_saves(workspace_id)
        with self._guard:
            planned = _next_batch(waiting, enough_saves)
        writes = self._take(planned, waiting, enough_saves)
        batch = [first := next(writes)]
        error = None
        try:
            with self._engine.write(workspace_id) as tx:
                jobs.load(tx, [write.job_id for write in planned])
                first.result = first.step(tx)
                for write in writes:
                    batch.append(write)
                    write.result = write.step(tx)
        except BaseException as raised:
            error = raised
        if isinstance(error, Exception) and len(batch) > 1:  # retry each alone, so that only the culprit fails
            with self._guard:
                for write in batch:
                    write.alone = True
                waiting[:0] = batch
            return
        for write in batch:
            write.error, write.done = error, True
            write.woken.set()

    def _enough_saves(self, workspace_id: int) -> int:
        """How many saves must wait before they stop giving way: a full batch, or one for each job that needs a slot."""
        return max(_MOST_AT_ONCE, self._engine.waiting_room.count(workspace_id))

    def _take(self, planned: list[_Write], waiting: list[_Write], enough_saves: int) -> Iterator[_Write]:
        """Take the planned writes out of `waiting` one by one. Saves may stop early when a lighter write arrives."""
        with self._guard:
            gives_way = planned[0].is_save and sum(write.is_save for write in waiting) < enough_saves
        for write in planned:
            with self._guard:
                if gives_way and write is not planned[0] and not _saves_go_first(waiting, enough_saves):
                    return
                waiting.remove(write)
            yield write

    def _hand_over(self, workspace_id: int) -> None:
        enough_saves = self._enough_saves(workspace_id)
        with self._guard:
            if waiting := self._waiting[workspace_id]:
                _next_batch(waiting, enough_saves)[0].woken.set()
            else:
                del self._waiting[workspace_id]
