"""Renewing this worker's leases, and canceling a model call as soon as its job's lease is lost."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import TypeVar

import structlog
from sqlalchemy.exc import SQLAlchemyError

from lorewright.db.database import Database
from lorewright.db.drivers import is_outage
from lorewright.queue import leases

log = structlog.get_logger()

T = TypeVar("T")

_CHECK_SECONDS = 0.15


class Interrupted(Exception):
    """The call was cut off, or may not start now. The job goes back into the queue and loses no attempt."""


class Lease:
    def __init__(self, workspace_id: int, job_id: str, token: str, ticket: str | None = None) -> None:
        """A job that is prepared ahead has its `ticket` until it is claimed with `token`."""
        self.workspace_id, self.job_id, self.token, self.ticket = workspace_id, job_id, token, ticket
        self._interrupted: Future[None] = Future()

    @property
    def is_interrupted(self) -> bool:
        return self._interrupted.done()

    def on_interrupt(self, action: Callable[[], object]) -> None:
        self._interrupted.add_done_callback(lambda _: action())

    def wait_for(self, call: Future[T]) -> T:
        self.on_interrupt(call.cancel)
        try:
            return call.result()
        except CancelledError:
            raise Interrupted from None

    def retry_through_outage(self, write: Callable[[], T]) -> T:
        """Retry `write` until the database is back or the lease is lost. This is for data that cannot be made again."""
        while True:
            try:
                return write()
            except SQLAlchemyError as error:
                if not is_outage(error) or self.is_interrupted:
                    raise
                time.sleep(_CHECK_SECONDS)

    def interrupt(self) -> None:
        self._interrupted.cancel()


class Heartbeat:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database, self._lease_seconds = database, lease_seconds
        self._held: set[Lease] = set()
        self._changed = threading.Condition()
        self.stopping = False
        # Two threads, so that waiting for the write lock to renew never delays a cancel.
        for name, step, pause in (("watch", self._watch, _CHECK_SECONDS), ("renew", self._renew, lease_seconds / 4)):
            threading.Thread(target=self._repeat, args=(step, pause), name=f"lease-{name}", daemon=True).start()

    @contextmanager
    def keeping(self, lease: Lease) -> Iterator[None]:
        with self._changed:
            self._held.add(lease)
            self._changed.notify_all()
        if self.stopping:
            lease.interrupt()
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(lease)
                self._changed.notify_all()

    def stop(self, timeout: float) -> None:
        """Cancel every model call, and wait until the jobs are back in the queue."""
        with self._changed:
            self.stopping = True
            for lease in self._held:
                lease.interrupt()
            self._changed.wait_for(lambda: not self._held, timeout)

    def _repeat(self, step: Callable[[list[Lease]], None], pause: float) -> None:
        failing = False
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._held)
            time.sleep(_CHECK_SECONDS if failing else pause)
            with self._changed:
                held = list(self._held)
            try:
                if held:
                    step(held)
                failing = False
            except SQLAlchemyError as error:
                if not failing:
                    log.warning("cannot reach the database to keep leases", cause=type(error).__name__)
                failing = True

    def _watch(self, held: list[Lease]) -> None:
        valid = leases.still_held(self._database, [lease.job_id for lease in held]) - {None}
        for lease in held:
            if valid.isdisjoint((lease.token, lease.ticket)):
                lease.interrupt()

    def _renew(self, held: list[Lease]) -> None:
        """Renew ahead of all waiting writers, or a long queue of them could make a healthy worker lose its leases."""
        with self._database.writing(first=True) as session:
            job_ids, tokens = [lease.job_id for lease in held], [lease.token for lease in held]
            leases.renew(session, job_ids, tokens, until=time.time() + self._lease_seconds)
