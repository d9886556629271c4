"""The ledger's timers: backoffs, leases, unclaimed messages, suspended connections and capped days."""

from sqlalchemy import func, select, union, update
from sqlalchemy.orm import Session

from lorewright.db.database import Tx
from lorewright.db.tables import Connection, Job, JobState, Stage, Workspace
from lorewright.queue import connections, controls, daily_cap, dispatch, holds, leases, lifecycle, lookahead

_TIMERS = (
    (Job.due_at, Job.workspace_id),
    (Connection.resting_until, Connection.workspace_id),
    (Workspace.replying_until, Workspace.id),
)
_NEXT_OF_EACH = select(*(select(func.min(at)).where(at.is_not(None)).scalar_subquery() for at, _ in _TIMERS))


def next_due(session: Session) -> float | None:
    return min((moment for moment in session.execute(_NEXT_OF_EACH).one() if moment is not None), default=None)


def workspaces_due(session: Session, now: float) -> set[int]:
    return set(session.scalars(union(*(select(workspace).where(at <= now) for at, workspace in _TIMERS))))


def fire(tx: Tx, resend_after: float) -> None:
    """Act on the workspace's timers that are due. This is safe to run twice, since the second run finds none."""
    rested = select(Connection).filter_by(workspace_id=tx.workspace.id).where(Connection.resting_until <= tx.now)
    for connection in tx.all(rested):
        connections.resume(tx, connection)
    if (until := tx.workspace.replying_until) and until <= tx.now:
        holds.set_replying_until(tx, None)
    tx.slots_changed = True
    # The `+ 0` makes SQLite use the index on `due_at`, instead of scanning all the workspace's jobs.
    due = select(Job).where(Job.due_at <= tx.now, Job.workspace_id + 0 == tx.workspace.id).with_for_update()
    for job in sorted(tx.all(due), key=lambda job: job.seq):
        match job.stage:
            case Stage.SENT:
                dispatch.send(tx, job, resend_after)
            case Stage.BACKOFF:
                lifecycle.requeue(tx, job)
            case Stage.WORKING:
                leases.recover(tx, job)
            case None:
                _retry_capped(tx, job)


def retry_capped_jobs(tx: Tx) -> None:
    """Retry the jobs that wait for the next day or for prices. Call this when the cap or a profile has changed."""
    blocked = select(Job).filter_by(workspace_id=tx.workspace.id, state=JobState.BLOCKED, awaits_children=False)
    for job in tx.all(blocked.order_by(Job.seq)):
        lacked_prices = job.error and job.error["code"] == daily_cap.UNPRICED
        if job.due_at is not None or (lacked_prices and not daily_cap.unpriced(tx, job.caller or "")):
            _retry_capped(tx, job)


def _retry_capped(tx: Tx, capped: Job) -> None:
    if capped.state == JobState.BLOCKED:  # an earlier sibling's retry may have reopened it already
        controls.retry(tx, capped, "all" if capped.follow_ups else "memory")


def expire_for(session: Session, worker: str) -> None:
    """Expire the worker's leases, and all tickets and unclaimed messages, as the worker is starting or stopping."""
    lookahead.withdraw_tickets(session)
    lost = (Job.stage == Stage.SENT) | ((Job.stage == Stage.WORKING) & (Job.worker == worker))
    session.execute(update(Job).where(Job.due_at.is_not(None), lost).values(due_at=0))
