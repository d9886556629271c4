"""Model calls. They are also the checkpoints: each reply is saved before it is parsed."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, bindparam, func, insert, select, update
from sqlalchemy.orm import Session

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Job, JobState
from lorewright.errors import Conflict
from lorewright.queue import jobs, tallies

_LONGEST_USUAL_CALL = 600

_ADD = insert(Call).inline()
_REPLIES = (
    select(Call)
    .filter_by(job_seq=bindparam("job"), step=bindparam("step"), input_hash=bindparam("input"))
    .where(Call.reply.is_not(None))
    .order_by(Call.id.desc())
)


def of(tx: Tx, job: Job) -> list[Call]:
    return tx.all(select(Call).filter_by(job_seq=job.seq).order_by(Call.id))


def replies_to(tx: Tx, job: Job, step: str, input_hash: str) -> list[Call]:
    """The job's calls for this step and input that have a reply, newest first."""
    return tx.all(_REPLIES, job=job.seq, step=step, input=input_hash)


def count_answered_concurrently(tx: Tx, job: Job) -> int:
    """Count the answered calls of the same profile that were in progress when the job's last call ended."""
    if (last := _last(tx, job)) is None:
        return 0
    ended = last.started_at + last.seconds
    return _count_in_progress(tx, job, ended, ended, Call.profile == last.profile, Call.finish.is_not(None))


def overlapped_another(tx: Tx, job: Job, profiles: Collection[str]) -> bool:
    """Whether any other recorded call of these profiles overlapped the job's last call in time."""
    if (last := _last(tx, job)) is None:
        return False
    ended = last.started_at + last.seconds
    return _count_in_progress(tx, job, last.started_at, ended, Call.profile.in_(profiles), Call.id != last.id) > 0


def _last(tx: Tx, job: Job) -> Call | None:
    return tx.first(select(Call).filter_by(job_seq=job.seq).order_by(Call.id.desc()))


def _count_in_progress(tx: Tx, job: Job, since: float, until: float, *which: ColumnElement[bool]) -> int:
    counted = select(func.count()).select_from(Call).filter_by(pruned=False, reused_from=None).join(Job)
    overlaps = Call.started_at.between(since - _LONGEST_USUAL_CALL, until), Call.started_at + Call.seconds > since
    return tx.one(counted.where(Job.workspace_id == job.workspace_id, *which, *overlaps)) or 0


def record(tx: Tx, job: Job, call: Call) -> None:
    if job.failures and not tx.first(select(Call.id).filter_by(job_seq=job.seq, step=call.step)):
        job.failures = job.unusable_replies = 0  # each step of a long job has its own allowance
    call.job_seq, call.attempt = job.seq, job.attempts
    tx.execute(_ADD, call.column_values())
    tallies.count_call(tx, job, call)
    if call.reply is not None and call.profile is not None:
        job.waiting_since = None
    if call.prompt_tokens:  # even a failed call may have been paid for
        for payer in (job, *jobs.ancestors(tx, job)):
            payer.calls += 1
            payer.prompt_tokens += call.prompt_tokens
            payer.cached_tokens += call.cached_tokens
            payer.completion_tokens += call.completion_tokens
            if call.cost is not None:
                payer.cost = (payer.cost or 0) + call.cost
        tx.jobs_changed = True


def find_stored(tx: Tx, job: Job, call: Call) -> Call | None:
    """The stored row of `call`, or `None` if the commit that should have recorded it failed."""
    same = select(Call).filter_by(job_seq=job.seq, step=call.step, started_at=call.started_at)
    return tx.first(same.order_by(Call.id.desc()))


def correct(tx: Tx, job: Job, reply: str) -> None:
    """Store the user's text in place of the last reply. A retry then reads it like a model's reply."""
    last = _last(tx, job)
    if job.state != JobState.FAILED or last is None or last.error is None:
        raise Conflict("nothing_to_correct", "Only a job that failed on a model call can be given a reply.")
    correction = Call(
        step=last.step, input_hash=last.input_hash, started_at=tx.now, seconds=0, finish="complete", reply=reply
    )
    record(tx, job, correction)


def prune(session: Session, finished_before: float) -> None:
    """Drop the text of old prompts and replies. Their tokens and timing stay."""
    job_is_old = select(Job.seq).where(Job.seq == Call.job_seq, Job.finished_at < finished_before).exists()
    old = update(Call).where(~Call.pruned, Call.started_at < finished_before, job_is_old)
    emptied = old.values(prompt=None, reply=None, reuse_key=None, pruned=True)
    session.execute(emptied.execution_options(synchronize_session=False))
