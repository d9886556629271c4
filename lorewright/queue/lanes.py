"""Lanes: of the jobs that share one, only the first in story order may save."""

from collections.abc import Iterable

from sqlalchemy import bindparam, func, select, tuple_

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job, Stage
from lorewright.queue import dispatch, jobs

PLACE = tuple_(func.coalesce(Job.start, 0), Job.seq)

_HOLDERS = select(Job).filter_by(chat_id=bindparam("chat"), held_lane=bindparam("lane")).order_by(Job.start, Job.seq)
_FIRST = _HOLDERS.limit(1)
_FIRST_IN_BRIEF = _FIRST.with_only_columns(Job.id, Job.stage, Job.parent_id)
_FIRST_ID = _FIRST.with_only_columns(Job.id)
_MAY_GO_AHEAD = _HOLDERS.filter_by(parent_id=bindparam("parent"), stage=Stage.TURN, runs_ahead=True, changes=None)
_STOPPED_EARLIER = (
    select(Job.id)
    .filter_by(parent_id=bindparam("parent"), lane=bindparam("lane"), dismissed=False)
    .where(jobs.is_one_of(Job.state, jobs.STOPPED), tuple_(bindparam("start"), bindparam("seq")) > PLACE)
    .limit(1)
)


def place(job: Job) -> tuple[int, int]:
    """The job's sort key in its lane. Story order comes before age, because a split chunk's second half is newest."""
    return job.start or 0, job.seq


def holders(tx: Tx, chat: Chat, lane: str) -> list[Job]:
    return tx.all(_HOLDERS, chat=chat.id, lane=lane)


def count_before(tx: Tx, job: Job, position: int) -> int:
    """Count the unsaved jobs in the job's lane, itself included, that start before `position`."""
    earlier = _HOLDERS.with_only_columns(func.count()).where(Job.start < position).order_by(None)
    return tx.one(earlier, chat=job.chat_id, lane=job.lane) or 0


def overlapping_job(tx: Tx, job: Job) -> Job | None:
    """Another job in the same lane that is running on, or has a result for, some of the same messages."""
    overlapping = _HOLDERS.where(Job.seq != job.seq, Job.start <= job.end, Job.end >= job.start)
    paying = overlapping.where(Job.stage.in_(jobs.IN_A_SLOT) | Job.changes.is_not(None))
    return tx.one(paying.limit(1), chat=job.chat_id, lane=job.lane)


def is_first(tx: Tx, job: Job) -> bool:
    return job.lane is None or tx.scalar(_FIRST_ID, chat=job.chat_id, lane=job.lane) == job.id


def may_run(tx: Tx, job: Job) -> bool:
    """Whether the job may run now: it is first in its lane, or it is that job's sibling and may run ahead."""
    first = tx.one(_FIRST, chat=job.chat_id, lane=job.lane) if job.lane else None
    if first is None or first is job:
        return True
    return job.runs_ahead and job.changes is None and job.parent_id is not None and first.parent_id == job.parent_id


def advance(tx: Tx, moved: Iterable[Job]) -> set[str | None]:
    """Queue for a slot the job that is now first in each lane that a job in `moved` has entered or left.

    Returns the ids of those jobs' parents.
    """
    parents = set()
    for chat_id, lane in {(job.chat_id, job.lane) for job in moved if job.lane}:
        for first_id, stage, parent_id in tx.rows(_FIRST_IN_BRIEF, chat=chat_id, lane=lane):
            parents.add(parent_id)
            if stage == Stage.TURN:
                _wake(tx, jobs.get(tx, first_id, even_dismissed=True))
    return parents


def _wake(tx: Tx, first: Job) -> None:
    woken = [first]
    if first.runs_ahead and first.parent_id and first.changes is None:
        woken = tx.all(_MAY_GO_AHEAD, chat=first.chat_id, lane=first.lane, parent=first.parent_id)
    dispatch.offer(tx, woken)


def earlier_sibling_stopped(tx: Tx, job: Job) -> bool:
    """Whether an earlier sibling in the job's lane has failed, is blocked or was canceled."""
    if job.parent_id is None or job.lane is None:
        return False
    return (
        tx.scalar(_STOPPED_EARLIER, parent=job.parent_id, lane=job.lane, start=job.start or 0, seq=job.seq) is not None
    )
