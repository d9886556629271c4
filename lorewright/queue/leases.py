"""Leases: a worker may write for a job only while it holds the token that its claim was given."""

import secrets
from collections.abc import Collection

from sqlalchemy import ARRAY, ColumnElement, Text, any_, bindparam, select, update
from sqlalchemy.orm import Session

from lorewright.db.database import Database, Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import Problem
from lorewright.queue import holds, jobs, lanes, lifecycle

_MOST_CRASHES = 8
_CRASHES_BEFORE_ISOLATION = 3
_ISOLATION_DELAY = 1.0
_LEASES_ON_SQLITE = select(Job.lease).where(Job.id.in_(bindparam("ids", expanding=True)))
_LEASES_ON_POSTGRES = select(Job.lease).where(Job.id == any_(bindparam("ids", type_=ARRAY(Text))))
"""With `IN`, each number of jobs would be another statement to parse and prepare."""


class LeaseLost(Exception):
    """The job was canceled, deleted or given to another worker. Nothing more may be written for it."""


def claim(tx: Tx, job_id: str, worker: str, seconds: float) -> Job | None:
    """Start the job under a new lease. Returns `None` if the broker's message is a duplicate or out of date."""
    job = jobs.find(tx, job_id)
    if job is None or job.stage != Stage.SENT:
        return None
    if not may_start(tx, job):
        lifecycle.requeue(tx, job)
        return None
    if job.crashes >= _CRASHES_BEFORE_ISOLATION and _runs_a_crashing_job(tx, worker):
        lifecycle.requeue(tx, job, delay=_ISOLATION_DELAY)
        return None
    start(tx, job, worker, seconds, new_token())
    return job


def may_start(tx: Tx, job: Job) -> bool:
    return not (lanes.earlier_sibling_stopped(tx, job) or (job.changes is None and holds.hold(tx, job.pool)))


def new_token() -> str:
    return secrets.token_hex(8)


def start(tx: Tx, job: Job, worker: str, seconds: float, token: str) -> None:
    job.worker, job.started_at = worker, job.started_at or tx.now
    if job.changes is None:
        job.attempts += 1
    jobs.move(tx, job, JobState.RUNNING, Stage.WORKING, due_at=tx.now + seconds)
    job.lease = token
    for parent in jobs.ancestors(tx, job) if job.retried else ():
        if parent.state == JobState.QUEUED and parent.stage == Stage.CHILDREN:
            jobs.move(tx, parent, JobState.RUNNING, Stage.CHILDREN)


def _runs_a_crashing_job(tx: Tx, worker: str) -> bool:
    """Whether the worker is running a job that has crashed often. Such jobs take turns, so only the culprit fails."""
    running = select(Job.seq).where(Job.due_at > tx.now, Job.stage == Stage.WORKING, Job.worker == worker)
    return tx.first(running.where(Job.crashes >= _CRASHES_BEFORE_ISOLATION)) is not None


def holder(tx: Tx, job_id: str, lease: str) -> Job:
    job = jobs.find(tx, job_id)
    if job is None or job.lease != lease:
        raise LeaseLost
    return job


def still_held(database: Database, job_ids: Collection[str]) -> set[str | None]:
    return set(database.look_up_all(_LEASES_ON_SQLITE if database.file else _LEASES_ON_POSTGRES, ids=list(job_ids)))


def renew(session: Session, job_ids: Collection[str], leases: Collection[str], until: float) -> None:
    """Extend these leases. This takes no workspace lock, and skips rows that another transaction has locked."""
    _extend(session, Job.id.in_(job_ids) & Job.lease.in_(leases), until)


def renew_all(session: Session, until: float) -> None:
    """Extend every lease, after a period in which no worker could renew and so an expired lease proves nothing."""
    _extend(session, (Job.due_at > 0) & (Job.due_at < until) & (Job.stage == Stage.WORKING), until)


def _extend(session: Session, which: ColumnElement[bool], until: float) -> None:
    held = select(Job.seq).where(which).with_for_update(skip_locked=True)
    session.execute(
        update(Job).where(Job.seq.in_(held)).values(due_at=until).execution_options(synchronize_session=False)
    )


def release(tx: Tx, job: Job, *, delay: float = 0, error: Problem | None = None) -> None:
    """Put the job back in the queue without counting the attempt, because the job was not at fault."""
    lifecycle.requeue(tx, job, delay=delay, error=error)
    if job.changes is None:
        job.attempts -= 1


def recover(tx: Tx, job: Job) -> None:
    """Requeue a job whose worker died or froze, or fail the job if that has happened too often."""
    job.crashes += 1
    if job.crashes < _MOST_CRASHES:
        lifecycle.requeue(tx, job, error=Problem(code="worker_lost", message="Its worker stopped; it will resume."))
    else:
        message = f"The worker died {job.crashes} times while running this job."
        hint = "See the worker's log; it may be short of memory. Then retry."
        lifecycle.stop(tx, job, JobState.FAILED, Problem(code="worker_lost", message=message, hint=hint))
