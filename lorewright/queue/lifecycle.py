"""How a job gets from one state to the next, and what that means for its lane, its siblings and its parent."""

import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam, select

from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.queue import dispatch, jobs, lanes

EARLIER_JOB_STOPPED = Problem(
    code="earlier_job_stopped",
    message="An earlier part of the same work has not been saved.",
    hint="Retry or skip that part, and this one follows.",
)
_REQUEST_COLUMNS = (
    *("workspace_id", "chat_id", "parent_id", "kind", "params", "start", "end", "profile", "profile_named"),
    *("review", "automatic", "follow_ups", "lane", "runs_ahead", "calls_model"),
)
_RUNS_AGAIN = {"runs_again": True}
_ACTIVE_CHILD = (
    select(Job.id).where(Job.parent_id == bindparam("parent"), jobs.is_one_of(Job.state, jobs.ACTIVE)).limit(1)
)


def enqueue(tx: Tx, batch: Sequence[Job]) -> None:
    for job in batch:
        jobs.move(tx, job, JobState.QUEUED, Stage.TURN)
        tx.keep(job, id=job.id)
    dispatch.offer(tx, [job for job in batch if job.lane is None])
    lanes.advance(tx, batch)


def requeue(tx: Tx, job: Job, *, delay: float = 0, error: Problem | None = None) -> None:
    """Put the job back in the queue, to run again or to wait for its turn to save."""
    if lanes.earlier_sibling_stopped(tx, job):
        stop(tx, job, JobState.BLOCKED, EARLIER_JOB_STOPPED)
    elif delay > 0:
        jobs.move(tx, job, JobState.QUEUED, Stage.BACKOFF, due_at=tx.now + delay, error=error)
    else:
        jobs.move(tx, job, JobState.QUEUED, Stage.TURN, error=error)
        if lanes.may_run(tx, job):
            dispatch.offer(tx, [job])


def stop(tx: Tx, job: Job, state: JobState, error: Problem | None) -> None:
    """Fail, block or cancel one job. Later siblings that are mid-call finish it, so that its reply is not wasted."""
    jobs.move(tx, job, state, error=error)
    if job.parent_id and job.lane:
        later = select(Job).filter_by(parent_id=job.parent_id, state=JobState.QUEUED, lane=job.lane)
        for sibling in tx.all(later.where(lanes.place(job) < lanes.PLACE)):
            jobs.move(tx, sibling, JobState.BLOCKED, error=EARLIER_JOB_STOPPED)
    _update_lane_and_parent(tx, job)


def complete(tx: Tx, job: Job, result: JsonObject) -> None:
    job.result, job.changes, job.kept, job.done = result, None, None, job.total
    jobs.move(tx, job, JobState.COMPLETED)
    if parent := _awaiting(tx, job):
        parent.done += 1
        parent.result = {key: _added(total, result.get(key)) for key, total in (parent.result or {}).items()}
    _update_lane_and_parent(tx, job)


def await_children(tx: Tx, job: Job, result: JsonObject, count: int, *, then_run_again: bool = False) -> None:
    """Make the job wait for `count` children. Their results are added to the numbers and lists in `result`."""
    job.total = count + (job.done if runs_again(job) else 0)
    job.result, job.changes, job.awaits_children = result, None, True
    job.kept = _RUNS_AGAIN if then_run_again else None
    jobs.move(tx, job, JobState.RUNNING, Stage.CHILDREN)
    lanes.advance(tx, [job])
    finish_parent_if_idle(tx, job)


def runs_again(job: Job) -> bool:
    return job.kept == _RUNS_AGAIN


def finish_parent_if_idle(tx: Tx, parent: Job) -> None:
    """Once no child is active, complete the parent, or stop it with the error of its first stopped child."""
    moving = tx.scalar(_ACTIVE_CHILD, parent=parent.id)
    if moving or parent.stage != Stage.CHILDREN:
        return
    culprit = min(jobs.children(tx, parent, jobs.STOPPED), key=lanes.place, default=None)
    if culprit is None and runs_again(parent):
        parent.awaits_children = False
        requeue(tx, parent)
        return
    if culprit is None:
        complete(tx, parent, parent.result or {})
        return
    error = Problem.model_validate(culprit.error) if culprit.error else None
    if error and culprit.span and not culprit.awaits_children:
        error.message = f"Messages {culprit.span}: {error.message}"
    stop(tx, parent, JobState(culprit.state), error)


def replace_undone_parts(tx: Tx, parent: Job) -> list[Job]:
    """Dismiss the children that were undone, and return a new job for each, which the caller must enqueue.

    They are new jobs, so that each revision and each reply belongs to exactly one run.
    """
    replacements = []
    for child in jobs.children(tx, parent, [JobState.COMPLETED]):
        if child.undone_at:
            child.dismissed, parent.done = True, parent.done - 1
            totals, part = parent.result or {}, child.result or {}
            parent.result = {key: _without(total, part.get(key)) for key, total in totals.items()}
            request = {name: getattr(child, name) for name in _REQUEST_COLUMNS}
            replacements.append(Job(id=secrets.token_hex(8), attempts=0, created_at=tx.now, **request))
            jobs.move(tx, replacements[-1], JobState.QUEUED, Stage.TURN)
    tx.session.flush()
    return replacements


def _update_lane_and_parent(tx: Tx, ended: Job) -> None:
    with_an_active_child = lanes.advance(tx, [ended])
    if (parent := _awaiting(tx, ended)) and parent.id not in with_an_active_child:
        finish_parent_if_idle(tx, parent)


def _awaiting(tx: Tx, child: Job) -> Job | None:
    parent = next(jobs.ancestors(tx, child), None)
    return parent if parent and parent.awaits_children else None


def _added(total: object, part: object) -> object:
    if isinstance(total, list) and isinstance(part, list):
        return total + [item for item in part if item not in total]
    return total + part if type(total) is int and type(part) is int else total


def _without(total: object, part: object) -> object:
    if isinstance(total, list) and isinstance(part, list):
        return [item for item in total if item not in part]
    return total - part if type(total) is int and type(part) is int else total
