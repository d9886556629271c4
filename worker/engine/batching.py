"""Group commit: several of a worker's small writes share one transaction.

Only one transaction at a time writes to a workspace. Writes that would have waited for each other share the lock, the
rows that they all read and the wait for the disk. No write is delayed to fill a batch, and each caller returns only
once its write is durable.
"""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from lorewright.db.database import Tx
from worker.engine.engine import Engine

T = TypeVar("T")

_MOST_AT_ONCE = 6
_SAVING_CAN_WAIT = 0.5
"""Seconds for which a save lets checkpoints and claims go first, so that the model is not left idle."""


@dataclass(eq=False)
class _Write:
    step: Callable[[Tx], Any]
    place: int | None
    """The order among saves, so that few must wait for an earlier sibling. `None` if this write is not a save."""
    save_here: list[str] | None
    since: float = field(default_factory=time.monotonic)
    woken: threading.Event = field(default_factory=threading.Event)
    alone: bool = False
    done: bool = False
    result: Any = None
    error: BaseException | None = None


class Batcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._guard = threading.Lock()
        self._waiting: dict[int, list[_Write]] = {}
        """The waiting writes by workspace. A workspace has a key here while one thread is committing for the others."""

    def write(self, workspace_id: int, step: Callable[[Tx], T]) -> T:
        """Run `step` and commit. It may run on another thread, and runs again if another step fails the transaction."""
        return cast(T, self._submit(workspace_id, _Write(step, None, None)))

    def save(self, workspace_id: int, step: Callable[[Tx], T], place: int, save_here: list[str]) -> T:
        """Like `write`, at a lower priority. See `Engine.write` for `save_here`."""
        return cast(T, self._submit(workspace_id, _Write(step, place, save_here)))

    def _submit(self, workspace_id: int, own: _Write) -> Any:
        with self._guard:
            if workspace_id not in self._waiting:
                own.woken.set()
            self._waiting.setdefault(workspace_id, []).append(own)
        own.woken.wait()
        if not own.done:
            try:
                while not own.done:
                    self._commit_some(workspace_id)
            finally:
                self._hand_over(workspace_id)
        if own.error:
            raise own.error
        return own.result

    def _commit_some(self, workspace_id: int) -> None:
        writes = self._next_batch(self._waiting[workspace_id])
        batch = [first := next(writes)]
        error = None
        try:
            with self._engine.write(workspace_id, save_here=first.save_here) as tx:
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
                self._waiting[workspace_id][:0] = batch
            return
        for write in batch:
            write.error, write.done = error, True
            write.woken.set()

    def _next_batch(self, waiting: list[_Write]) -> Iterator[_Write]:
        """Yield either saves or other writes, as long as that sort has priority. Writes that arrive meanwhile join."""
        first = None
        for _ in range(_MOST_AT_ONCE):
            with self._guard:
                write = _most_urgent(waiting)
                if write is None or (first and (first.alone or write.alone or _is_save(write) != _is_save(first))):
                    return
                waiting.remove(write)
            first = first or write
            yield write

    def _hand_over(self, workspace_id: int) -> None:
        with self._guard:
            if successor := _most_urgent(self._waiting[workspace_id]):
                successor.woken.set()
            else:
                del self._waiting[workspace_id]


def _is_save(write: _Write) -> bool:
    return write.place is not None


def _most_urgent(waiting: list[_Write]) -> _Write | None:
    saves, urgent = ([write for write in waiting if _is_save(write) is wanted] for wanted in (True, False))
    if urgent and not (saves and saves[0].since + _SAVING_CAN_WAIT < urgent[0].since):
        return urgent[0]
    return min(saves, key=lambda write: write.place or 0, default=None)
