"""`Engine` joins the ledger to the broker. It publishes jobs only after their transaction has committed."""

from collections.abc import Iterator
from contextlib import contextmanager

from lorewright.config import Config
from lorewright.db import workspaces
from lorewright.db.database import Database, Tx
from lorewright.queue import dispatch, jobs, tallies
from worker.engine.celery_app import Publisher
from worker.engine.faults import Point, reach

_MOST_SENT_REMEMBERED = 1000


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.database = Database.of(config)
        self.publisher = Publisher(config.broker_url)
        self.read = self.database.read
        self._sent: dict[str, int] = {}
        """The workspace of each job that this process has sent lately."""

    @property
    def resend_after(self) -> float:
        """How long a published job may go unclaimed before its message is presumed lost."""
        return self.config.lease_seconds / 3

    @contextmanager
    def write(self, workspace_id: int, *, save_here: list[str] | None = None) -> Iterator[Tx]:
        """A write transaction. After the commit, every job that got a slot is published.

        If `save_here` is given, the ids of jobs that only need saving are added to it instead, for the caller to run.
        """
        with self.database.write(workspace_id) as tx:
            yield tx
            if tx.slots_changed:
                dispatch.fill_slots(tx, self.resend_after)
            if tx.jobs_changed:
                workspaces.note_changed_jobs(tx)
            if tx.counted:
                tallies.save(tx)
            reach(Point.BEFORE_COMMIT)
        reach(Point.AFTER_COMMIT)
        if len(self._sent) > _MOST_SENT_REMEMBERED:  # other workers took them
            self._sent.clear()
        self._sent.update((job.id, workspace_id) for job in tx.outbox)
        kept = [job for job in tx.outbox if job.changes is not None and save_here is not None]
        if save_here is not None:
            save_here.extend(job.id for job in kept)
        self.publisher.publish([(job.kind, job.id) for job in tx.outbox if job not in kept])
        if len(kept) < len(tx.outbox):
            reach(Point.PUBLISHED)

    def workspace_of(self, job_id: str) -> int | None:
        """The job's workspace, or `None` if there is no such job. A job that this process sent needs no query."""
        return self._sent.pop(job_id, None) or jobs.workspace_of(self.database, job_id)

    def close(self) -> None:
        self.publisher.close()
        self.database.close()
