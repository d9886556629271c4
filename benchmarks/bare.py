"""The baseline for throughput: a Celery task that makes one model call and writes one row, with no ledger at all."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import httpx
from celery import Celery
from sqlalchemy import create_engine, event, text

from tests.support.hosting.programs import Postgres, Redis
from tests.support.waiting import wait_until

THREADS = 16

app = Celery("bare", broker=os.environ.get("BARE_BROKER"))
app.conf.update(task_ignore_result=True, task_acks_late=True)


@cache
def _database(url):
    engine = create_engine(url, pool_size=THREADS, connect_args={"timeout": 30} if url.startswith("sqlite") else {})
    if url.startswith("sqlite"):
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA journal_mode=WAL"))
    return engine


@cache
def _http():
    return httpx.Client(trust_env=False)


@app.task(name="remember")
def remember(model_url, database_url, prompt):
    reply = _http().post(model_url, json={"messages": [{"role": "user", "content": prompt}]})
    with _database(database_url).begin() as connection:
        connection.execute(text("INSERT INTO replies VALUES (:at, :reply)"), {"at": time.time(), "reply": reply.text})


class BareQueue:
    def __init__(self, broker_url, database_url, model):
        self._producer, self._url, self._model = Celery(broker=broker_url), database_url, model
        self._environment = os.environ | {"BARE_BROKER": broker_url, "C_FORCE_ROOT": "1"}
        self._worker = None
        with _database(database_url).begin() as connection:
            connection.execute(text("CREATE TABLE replies (at DOUBLE PRECISION, reply TEXT)"))

    def send(self, prompt):
        self._producer.send_task("remember", args=[self._model.url, self._url, prompt])

    def start_worker(self):
        options = f"-q -A benchmarks.bare worker -P threads -c {THREADS} --without-mingle --without-gossip"
        self._worker = subprocess.Popen(
            [sys.executable, "-m", "celery", *options.split()], env=self._environment, stderr=subprocess.DEVNULL
        )

    def wait_for_rows(self, count):
        """When the first and the last were written."""

        def times():
            with _database(self._url).connect() as connection:
                rows, *span = connection.execute(text("SELECT count(*), min(at), max(at) FROM replies")).one()
            return span if rows >= count else time.sleep(0.2)

        return wait_until(times)

    def close(self):
        if self._worker:
            self._worker.kill()
            self._worker.wait()
        self._producer.close()
        _database(self._url).dispose()


@contextmanager
def bare_queue(mode, model):
    """On Redis, with the database of `mode`."""
    with ExitStack() as stack:
        redis = stack.enter_context(closing(Redis()))
        if mode == "embedded":
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/bare.db"
        else:
            url = stack.enter_context(closing(Postgres())).new_database()
        yield stack.enter_context(closing(BareQueue(redis.url, url, model)))
