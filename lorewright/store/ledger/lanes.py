"""Lanes: of the jobs that share one, only the first in story order may save."""

from collections.abc import Iterable

from sqlalchemy import Select, select

from lorewright.store.database import Tx
from lorewright.store.ledger import dispatch, jobs
from lorewright.store.tables import Chat, Job, Stage


def _holders(chat_id: int, lane: str) -> Select[Job]:
    return select(Job).filter_by(chat_id=chat_id, held_lane=lane).order_by(Job.start, Job.seq)


def holders(tx: Tx, chat: Chat, lane: str) -> list[Job]:
    return tx.all(_holders(chat.id, lane))


def is_first(tx: Tx, job: Job) -> bool:
    return job.lane is None or tx.first(_holders(job.chat_id, job.lane)) is job


def may_run(tx: Tx, job: Job) -> bool:
    """Beside its lane's first job, only that job's siblings may go ahead and call the model."""
    first = tx.first(_holders(job.chat_id, job.lane)) if job.lane else None
    if first is None or first is job:
        return True
    return job.runs_ahead and job.changes is None and job.parent_id is not None and first.parent_id == job.parent_id


def advance(tx: Tx, moved: Iterable[Job]) -> None:
    """Wake whatever is now first in the lanes of jobs that just entered or left them."""
    for chat_id, lane in {(job.chat_id, job.lane) for job in moved if job.lane}:
        first = tx.first(_holders(chat_id, lane))
        if first is None or first.stage != Stage.TURN:
            continue
        woken = [first]
        if first.runs_ahead and first.parent_id and first.changes is None:
            siblings = _holders(chat_id, lane).filter_by(parent_id=first.parent_id, stage=Stage.TURN, runs_ahead=True)
            woken = tx.all(siblings.where(Job.changes.is_(None)))
        dispatch.offer(tx, woken)


def stopped_predecessor(tx: Tx, job: Job) -> Job | None:
    if job.parent_id is None or job.lane is None:
        return None
    earlier = select(Job).filter_by(parent_id=job.parent_id, lane=job.lane, dismissed=False)
    return tx.first(earlier.where(Job.state.in_(jobs.STOPPED), Job.seq < job.seq))
