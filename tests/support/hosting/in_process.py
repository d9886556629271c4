"""The real API and Celery worker thread on SQLite, inside the test's own process."""

import sys
from contextlib import ExitStack, redirect_stderr

from sqlalchemy import event

from cli import hosting
from lorewright import logs
from lorewright.config import Config
from tests.support.hosting.service import ForkingInstallation
from worker.engine.node import running_worker


class InProcessService(ForkingInstallation):
    """What `lorewright up --no-flower` runs. A process can have only one, since Celery's in-process queue is global."""

    def __init__(self, folder):
        super().__init__(folder)
        config = Config(**dict.fromkeys(("database_url", "broker_url", "url", "flower_url")), **self.settings)
        with ExitStack() as stack:
            _log_to(stack.enter_context(self.log_file.open("a", encoding="utf-8")), config)
            listener = stack.enter_context(hosting.listen("127.0.0.1", self.port, "--port"))
            stack.enter_context(hosting.instance_lock(config))
            self.engine = stack.enter_context(hosting.open_engine(config))
            _skip_waiting_for_the_disk(self.engine.database)
            stack.enter_context(running_worker(self.engine, events=False))
            stack.enter_context(hosting.running_api(self.engine, listener))
            self._running = stack.pop_all()

    def close(self):
        super().close()
        self._running.close()


def _log_to(file, config):
    """The file gets every traceback that a process of its own would have printed."""
    with redirect_stderr(file):
        logs.configure(config.log_level)
    pytests_hook = sys.unraisablehook

    def log_unraisable(args):
        logs.log.error("unraisable exception", exc_info=args.exc_value)
        pytests_hook(args)

    sys.unraisablehook = log_unraisable


def _skip_waiting_for_the_disk(database):
    """This service is never killed, so no test can depend on what has reached the disk."""
    database.writer.dispose()
    event.listen(database.writer, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=OFF"))
