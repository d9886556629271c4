"""`Engine` joins the ledger to the broker. It publishes jobs only after their transaction has committed."""

from collections.abc import Iterator
from contextlib import contextmanager

from lorewright.config import Config
from lorewright.db import workspaces
from lorewright.db.database import Database, Tx
from lorewright.queue import dispatch, lookahead, tallies
from worker.engine.celery_app import Publisher
from worker.engine.faults import Point, reach
from worker.engine.waiting_room import Waiter, WaitingRoom


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.database = Database.of(config)
        self.publisher = Publisher(config.broker_url)
        self.waiting_room = WaitingRoom()
        self.read = self.database.read

    @property
    def resend_after(self) -> float:
        """How long a published job may go unclaimed before its message is presumed lost."""
        return self.config.lease_seconds / 3

    @contextmanager
    def write(self, workspace_id: int) -> Iterator[Tx]:
        """A write transaction. After the commit, every job that got a slot is published, or woken if it is prepared."""
        waiters: list[Waiter] = []
        try:
            with self.database.write(workspace_id) as tx:
                revision = tx.workspace.revision
                yield tx
                if tx.library_changed:
                    lookahead.withdraw_tickets(tx.session, workspace_id)
                full_pools = dispatch.fill_slots(tx, self.resend_after) if tx.slots_changed else []
                messages = [(job.kind, job.id) for job in tx.outbox if job.lease is None]
                prepared = [job.id for job in tx.outbox if job.lease]
                waiters = self.waiting_room.among(prepared)
                with tx.session.no_autoflush:  # `fill_slots` has flushed all but the slots that it gave
                    started = [waiter for waiter in waiters if waiter.is_ready and waiter.claim(tx)]
                messages += lookahead.issue_tickets(tx, full_pools)
                workspaces.note_write(tx, revision)
                if tx.counted:
                    tallies.save(tx)
                reach(Point.BEFORE_COMMIT)
            reach(Point.AFTER_COMMIT)
            for waiter in started:
                waiter.has_slot = True
        finally:  # even a commit that seemed to fail may have gone through, so each waiter must look for itself
            self.waiting_room.wake(waiters)
        if elsewhere := {*prepared} - {waiter.lease.job_id for waiter in waiters}:
            self.waiting_room.wake(self.waiting_room.among(elsewhere))  # they may have arrived meanwhile
            self.publisher.announce_slots([*elsewhere])
        if messages:
            self.publisher.publish(messages)
            reach(Point.PUBLISHED)

    def close(self) -> None:
        self.publisher.close()
        self.database.close()
