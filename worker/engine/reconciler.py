"""The safety net in every worker: it republishes jobs that are due, unsent or past their lease."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

import structlog

from lorewright.db.drivers import is_outage
from lorewright.queue import leases, timers
from worker.engine.engine import Engine

log = structlog.get_logger()

_LONGEST_NAP = 1.0
_WORKSPACES_AT_ONCE = 4
_PATIENCE = 0.25


class Reconciler(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="reconciler", daemon=True)
        self._engine = engine
        self._woken = threading.Event()
        self._stopping = False
        self._out_of_touch = False
        # A frozen process may hold one workspace's lock for a minute, and the others must not wait behind it.
        self._pool = ThreadPoolExecutor(_WORKSPACES_AT_ONCE, thread_name_prefix="reconciler")
        self._firing: dict[int, Future[bool]] = {}

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self.join()
        self._pool.shutdown(cancel_futures=True)

    def run(self) -> None:
        while not self._stopping:
            began = time.time()
            try:
                nap = self._reconcile()
            except Exception as error:  # whatever went wrong, the next round must still happen
                self._note(error)
                nap = _LONGEST_NAP
            self._woken.wait(nap)
            self._woken.clear()
            if time.time() - began > nap + _PATIENCE + self._engine.config.lease_seconds / 2:
                self._out_of_touch = True  # the computer slept, or the database stood still

    def _reconcile(self) -> float:
        """Returns how long nothing can fall due."""
        engine, now = self._engine, time.time()
        if self._out_of_touch:
            with engine.database.writing() as session:
                leases.renew_all(session, until=time.time() + engine.config.lease_seconds / 2)
            self._out_of_touch = False
        with engine.database.reading() as session:
            due_at = timers.next_due(session)
            workspaces = timers.workspaces_due(session, now) if due_at is not None and due_at <= now else set()
        self._firing = {workspace: firing for workspace, firing in self._firing.items() if not firing.done()}
        started = {workspace: self._pool.submit(self._fire, workspace) for workspace in workspaces - {*self._firing}}
        self._firing |= started
        fired, _ = wait(started.values(), _PATIENCE)
        if sum(firing.result() for firing in fired) < len(workspaces):
            return _PATIENCE  # what is stuck stays due, and must not make this spin
        return _LONGEST_NAP if due_at is None else min(max(due_at - now, 0.005), _LONGEST_NAP)

    def _fire(self, workspace_id: int) -> bool:
        try:
            with self._engine.write(workspace_id) as tx:
                timers.fire(tx, self._engine.resend_after)
        except Exception as error:
            self._note(error)
            return False
        return True

    def _note(self, error: Exception) -> None:
        if not is_outage(error):
            log.error("reconciling failed", exc_info=error)
        elif not self._out_of_touch:
            log.warning("database unavailable; jobs wait for it", cause=type(error).__name__)
            self._out_of_touch = True
