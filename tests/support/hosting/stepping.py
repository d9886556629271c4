"""The real engine and API inside the test's own process, with jobs run one at a time when the test says so."""

import sqlite3
from collections import deque
from contextlib import ExitStack, closing, contextmanager

from cli import hosting
from lorewright.config import Config
from lorewright.db.workspaces import DEFAULT_ID
from lorewright.queue import timers
from tests.support.api import Api
from tests.support.hosting.service import OWNER_TOKEN
from worker.engine.runner import Runner

_WORKER = "stepper"


class Stepper(Api):
    """Waiting for a job is what runs it."""

    def __init__(self, engine, url):
        super().__init__(url, OWNER_TOKEN)
        self.engine, self.messages = engine, deque()
        self.runner = Runner(engine, _WORKER, on_timer_set=lambda: None, most_waiting=0)
        self.sqlite = sqlite3.connect(engine.database.file or ":memory:", check_same_thread=False)
        engine.publisher.publish = self.messages.extend

    def write(self):
        return self.engine.write(DEFAULT_ID)

    def read(self):
        return self.engine.read(DEFAULT_ID)

    def work(self):
        while self.messages:
            self.runner.run(self.messages.popleft()[1])

    def wait(self, job, state="completed"):
        self.work()
        return super().wait(job, state)

    def restart(self):
        """What is left of the queue after a kill, and what an embedded service does first when it starts."""
        self.messages.clear()
        with self.write() as tx:
            timers.expire_for(tx.session, _WORKER)
            timers.fire(tx, self.engine.resend_after)

    @contextmanager
    def bookmark(self):
        """Yields a function that puts the whole database back to how it is now."""

        def rewind():
            self.messages.clear()
            copy.backup(self.sqlite)

        with closing(sqlite3.connect(":memory:")) as copy:
            self.sqlite.backup(copy)
            yield rewind


@contextmanager
def stepping(folder, database_url=None, **settings):
    config = Config(
        data_dir=folder, token=OWNER_TOKEN, database_url=database_url, broker_url=None, embeddings="off", **settings
    )
    with ExitStack() as stack:
        engine = stack.enter_context(hosting.open_engine(config))
        listener = stack.enter_context(hosting.listen("127.0.0.1", 0, "--port"))
        stack.enter_context(hosting.running_api(engine, listener))
        stepper = Stepper(engine, hosting.address_of(listener))
        stack.callback(stepper.runner.stop)
        with stepper.http, closing(stepper.sqlite):
            yield stepper
