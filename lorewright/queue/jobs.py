"""Finding jobs, and the one function that changes a job's state."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, insert, literal_column, select
from sqlalchemy.orm import InstrumentedAttribute, joinedload, lazyload, load_only

from lorewright.batches import batches
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Chat, Event, Job, JobState, Stage
from lorewright.errors import NotFound, Problem
from lorewright.queue import tallies

ACTIVE = (JobState.QUEUED, JobState.RUNNING, JobState.NEEDS_REVIEW)
STOPPED = (JobState.BLOCKED, JobState.FAILED, JobState.CANCELED)
"""Retry reopens these."""
FINISHED = (JobState.COMPLETED, JobState.FAILED, JobState.CANCELED)
UNFINISHED = (*ACTIVE, JobState.BLOCKED)
IN_A_SLOT = (Stage.SENT, Stage.WORKING)

_INNER_JOBS = Job.__table__.alias()
_ADD_EVENT = insert(Event).inline()
_WITH_IDS = select(Job).where(Job.id.in_(bindparam("ids", expanding=True))).execution_options(autoflush=False)
_WHEREABOUTS = select(Job.workspace_id, Job.seq, Job.kind, Job.stage, Job.lease).where(Job.id == bindparam("id"))


class Whereabouts(NamedTuple):
    """What a worker needs to know of a job before it opens a transaction."""

    workspace_id: int
    seq: int
    kind: str
    stage: str | None
    lease: str | None


def move(
    tx: Tx,
    job: Job,
    state: JobState,
    stage: Stage | None = None,
    *,
    due_at: float | None = None,
    error: Problem | None = None,
) -> None:
    """Change the job's state. This always ends its lease, which tells its worker that it was canceled or taken over."""
    if error or state in (JobState.COMPLETED, JobState.CANCELED, JobState.NEEDS_REVIEW):
        job.error = error.model_dump() if error else None
    if state != job.state or error:
        worker = job.worker if Stage.WORKING in (stage, job.stage) else None
        details = error.model_dump() if error else None
        _note(tx, job, at=tx.now, state=state, stage=stage, attempt=job.attempts, worker=worker, error=details)
        tallies.count_move(tx, job, state, error.code if error else None)
    holds_a_slot = job.stage in IN_A_SLOT and job.borrowed_slots >= 0
    if stage == Stage.SLOT or (holds_a_slot and stage not in IN_A_SLOT):
        tx.slots_changed = True
    job.state, job.stage, job.due_at, job.lease = state, stage, due_at, None
    job.borrowed_slots = 0
    job.held_lane = job.lane if state in ACTIVE and stage != Stage.CHILDREN else None
    job.finished_at = tx.now if state in FINISHED else None
    tx.jobs_changed = True


def _note(tx: Tx, job: Job, **event: object) -> None:
    if job.seq is None:  # a new job is stored with its first event
        tx.session.add(Event(job=job, **event))
    else:
        tx.execute(_ADD_EVENT, {"job_seq": job.seq, **event})


def find(tx: Tx, job_id: str) -> Job | None:
    """The job with this id in this workspace, or `None`.

    The workspace is checked in Python. With it in the query, PostgreSQL may keep a plan that scans all its jobs.
    """
    job = tx.row(Job, id=job_id)
    return job if job and job.workspace_id == tx.workspace.id else None


def load(tx: Tx, job_ids: Sequence[str]) -> None:
    """Load these jobs with one query, so that `find` needs none."""
    for job in tx.all(_WITH_IDS, ids=job_ids) if len(job_ids) > 1 else ():
        tx.keep(job, id=job.id)


def is_one_of(column: InstrumentedAttribute[Any], values: Iterable[str]) -> ColumnElement[bool]:
    """`IN`, for a statement that is built once. With plain values, SQLAlchemy would rewrite it for every run."""
    return column.in_([literal_column(f"'{value}'") for value in values])


def get(tx: Tx, job_id: str, *, even_dismissed: bool = False) -> Job:
    job = find(tx, job_id)
    if job is None or (job.dismissed and not even_dismissed):
        raise NotFound("job_not_found", f"There is no job {job_id!r}.")
    return job


def chat_of(tx: Tx, job: Job) -> Chat:
    """The job's chat. This is faster than the lazy load of `job.chat`, which needs no query afterwards."""
    return tx.row(Chat, id=job.chat_id) or job.chat


def in_states(workspace_id: object, states: Sequence[str]) -> ColumnElement[bool]:
    """A condition on states that few jobs are in. The subquery keeps SQLite from scanning the whole history."""
    return Job.seq.in_(
        select(_INNER_JOBS.c.seq).where(_INNER_JOBS.c.workspace_id == workspace_id, _INNER_JOBS.c.state.in_(states))
    )


def whereabouts(database: Database, job_id: str) -> Whereabouts | None:
    return next((Whereabouts(*row) for row in database.look_up_rows(_WHEREABOUTS, id=job_id)), None)


def with_idempotency_key(tx: Tx, key: str) -> Job | None:
    return tx.first(select(Job).filter_by(workspace_id=tx.workspace.id, idempotency_key=key))


def ancestors(tx: Tx, job: Job) -> Iterator[Job]:
    while job.parent_id and (parent := find(tx, job.parent_id)):
        yield parent
        job = parent


def children(tx: Tx, job: Job, states: Sequence[JobState] = tuple(JobState)) -> list[Job]:
    query = select(Job).filter_by(parent_id=job.id, dismissed=False).where(Job.state.in_(states))
    return tx.all(query.order_by(Job.seq))


def family(tx: Tx, job: Job) -> list[Job]:
    """The job and all its descendants, parents first."""
    members, generation = [job], [job]
    while generation:
        parents = batches(member.id for member in generation)
        generation = [c for ids in parents for c in tx.all(select(Job).where(Job.parent_id.in_(ids)).order_by(Job.seq))]
        members += generation
    return members


def unfinished(tx: Tx, chat: Chat | None = None) -> list[Job]:
    query = select(Job).filter_by(workspace_id=tx.workspace.id).where(Job.state.in_(UNFINISHED))
    return tx.all(query.filter_by(chat_id=chat.id) if chat else query)


def newest(
    tx: Tx,
    *,
    limit: int,
    before: int | None = None,
    chat: str | None = None,
    states: Sequence[str] = (),
    kinds: Sequence[str] = (),
    parent: str | None = None,
    top_level: bool = False,
    dismissed: bool = False,
) -> list[Job]:
    query = select(Job).filter_by(workspace_id=tx.workspace.id, dismissed=dismissed)
    named_chat = select(Chat.id).filter_by(workspace_id=tx.workspace.id, name=chat).scalar_subquery()
    conditions = [
        (before is not None, Job.seq < (before or 0)),
        (chat is not None, Job.chat_id == named_chat),
        (bool(states), Job.state.in_(states) if JobState.COMPLETED in states else in_states(tx.workspace.id, states)),
        (bool(kinds), Job.kind.in_(kinds)),
        (parent is not None or top_level, Job.parent_id == parent),
    ]
    query = query.where(*(condition for wanted, condition in conditions if wanted))
    return tx.all(
        query.options(joinedload(Job.chat).options(load_only(Chat.name), lazyload(Chat.book)))
        .order_by(Job.seq.desc())
        .limit(limit)
    )


def history(tx: Tx, job: Job) -> list[Event]:
    return tx.all(select(Event).filter_by(job_seq=job.seq).order_by(Event.id))


def last_completed(tx: Tx, chat: Chat, lane: str) -> Job | None:
    done = select(Job).filter_by(chat_id=chat.id, lane=lane, state=JobState.COMPLETED)
    return tx.first(done.order_by(Job.seq.desc()).limit(1))
