"""The safety net in every worker: it republishes jobs that are due, unsent or past their lease."""

import threading
import time

import structlog

from lorewright.store.ledger import calls, timers
from worker.engine import Engine

log = structlog.get_logger()

_LONGEST_NAP = 1.0
_PRUNE_EVERY = 3600
_DAY = 86_400


class Reconciler(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="reconciler", daemon=True)
        self._engine = engine
        self._woken = threading.Event()
        self._stopping = False
        self._pruned_at = 0.0

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self.join()

    def run(self) -> None:
        while not self._stopping:
            try:
                nap = self._reconcile()
            except Exception as error:  # whatever went wrong, the next round must still happen
                log.warning("reconciling failed", cause=type(error).__name__)
                nap = _LONGEST_NAP
            self._woken.wait(nap)
            self._woken.clear()

    def _reconcile(self) -> float:
        """Returns how long nothing can fall due."""
        engine, now = self._engine, time.time()
        with engine.database.reading() as session:
            due_at = timers.next_due(session)
            workspaces = timers.workspaces_due(session, now) if due_at is not None and due_at <= now else set()
        for workspace_id in workspaces:
            with engine.write(workspace_id) as tx:
                timers.fire(tx, engine.resend_after)
        if now - self._pruned_at > _PRUNE_EVERY:
            self._pruned_at = now
            with engine.database.writing() as session:
                calls.prune(session, now - engine.config.history_days * _DAY)
        return _LONGEST_NAP if due_at is None else min(max(due_at - now, 0.005), _LONGEST_NAP)
