"""A thread that deletes old history, soon after its worker starts and then daily. Pruning twice is harmless."""

import threading
import time

import structlog

from lorewright.db import uploads
from lorewright.db.drivers import is_outage
from lorewright.queue import calls, pruning, tab_calls
from worker.engine.engine import Engine

log = structlog.get_logger()

_DAY = 86_400
_AFTER_START = 60


class Pruner(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="pruner", daemon=True)
        self._engine = engine
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        kept_for = self._engine.config.history_days * _DAY
        pause = min(kept_for, _AFTER_START)
        while not self._stopping.wait(pause):
            try:
                self.prune(finished_before=time.time() - kept_for)
                pause = min(kept_for, _DAY)
            except Exception as error:
                if not is_outage(error):  # the reconciler reports outages
                    log.exception("pruning failed")
                pause = _AFTER_START

    def prune(self, finished_before: float) -> None:
        with self._engine.database.writing() as session:
            calls.prune(session, finished_before)
            tab_calls.prune(session, time.time())
            uploads.prune(session, time.time())
            workspaces = pruning.workspace_ids(session)
        for workspace_id in workspaces:
            more = True
            while more and not self._stopping.is_set():
                with self._engine.write(workspace_id) as tx:
                    more = pruning.prune_some(tx, finished_before)
