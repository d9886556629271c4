"""Everything in the ledger that waits for a moment in time."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from lorewright.store.database import Tx
from lorewright.store.ledger import dispatch, leases, lifecycle
from lorewright.store.tables import Connection, Job, Stage


def next_due(session: Session) -> float | None:
    moments = (
        select(func.min(column)).where(column.is_not(None)).scalar_subquery()
        for column in (Job.due_at, Connection.resting_until)
    )
    return min((moment for moment in session.execute(select(*moments)).one() if moment is not None), default=None)


def workspaces_due(session: Session, now: float) -> set[int]:
    return {
        *session.scalars(select(Job.workspace_id).where(Job.due_at <= now)),
        *session.scalars(select(Connection.workspace_id).where(Connection.resting_until <= now)),
    }


def fire(tx: Tx, resend_after: float) -> None:
    """Safe to run twice: whoever comes second finds nothing due."""
    rested = update(Connection).filter_by(workspace_id=tx.workspace.id).where(Connection.resting_until <= tx.now)
    tx.session.execute(rested.values(resting_until=None))
    tx.slots_changed = True
    due = select(Job).where(Job.due_at <= tx.now, Job.workspace_id == tx.workspace.id).with_for_update()
    for job in sorted(tx.all(due), key=lambda job: job.seq):
        match job.stage:
            case Stage.SENT:
                dispatch.send(tx, job, resend_after)
            case Stage.BACKOFF:
                lifecycle.requeue(tx, job)
            case Stage.WORKING:
                leases.recover(tx, job)


def expire_for(session: Session, worker: str) -> None:
    """When an embedded worker starts, its last life's leases and in-memory messages are certainly gone."""
    lost = (Job.stage == Stage.SENT) | ((Job.stage == Stage.WORKING) & (Job.worker == worker))
    session.execute(update(Job).where(Job.due_at.is_not(None), lost).values(due_at=0))
