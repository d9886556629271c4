"""A thread in every worker that republishes jobs that are due, unsent or past their lease."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

import structlog

from lorewright.db.drivers import is_outage
from lorewright.queue import leases, timers
from worker.engine.engine import Engine

log = structlog.get_logger()

_LONGEST_SLEEP = 1.0
_WORKSPACES_AT_ONCE = 4
_WORKSPACE_TIMEOUT = 0.25


class Reconciler(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="reconciler", daemon=True)
        self._engine = engine
        self._woken = threading.Event()
        self._stopping = False
        self._lost_contact = False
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
                sleep = self._reconcile()
            except Exception as error:  # whatever went wrong, the next round must still happen
                self._note(error)
                sleep = _LONGEST_SLEEP
            self._woken.wait(sleep)
            self._woken.clear()
            if time.time() - began > sleep + _WORKSPACE_TIMEOUT + self._engine.config.lease_seconds / 2:
                self._lost_contact = True  # the computer slept, or the database was frozen

    def _reconcile(self) -> float:
        """Act on the timers that are due. Returns the seconds to sleep before the next round."""
        engine, now = self._engine, time.time()
        if self._lost_contact:
            with engine.database.writing() as session:
                leases.renew_all(session, until=time.time() + engine.config.lease_seconds / 2)
            self._lost_contact = False
        with engine.database.reading() as session:
            due_at = timers.next_due(session)
            workspaces = timers.workspaces_due(session, now) if due_at is not None and due_at <= now else set()
        self._firing = {workspace: firing for workspace, firing in self._firing.items() if not firing.done()}
        started = {workspace: self._pool.submit(self._fire, workspace) for workspace in workspaces - {*self._firing}}
        self._firing |= started
        fired, _ = wait(started.values(), _WORKSPACE_TIMEOUT)
        if sum(firing.result() for firing in fired) < len(workspaces):
            return _WORKSPACE_TIMEOUT  # a stuck workspace stays due, and must not cause a busy loop
        return _LONGEST_SLEEP if due_at is None else min(max(due_at - now, 0.005), _LONGEST_SLEEP)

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
        elif not self._lost_contact:
            log.warning("database unavailable; jobs wait for it", cause=type(error).__name__)
            self._lost_contact = True
