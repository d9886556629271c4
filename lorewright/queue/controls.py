"""What a user can do to a job: cancel, retry, skip, dismiss, reject, regenerate, amend."""

from collections.abc import Callable, Sequence
from typing import Literal

from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import Conflict, Problem
from lorewright.jsontext import JsonObject
from lorewright.library import profiles
from lorewright.queue import jobs, lanes, lifecycle, reuse

RetryScope = Literal["all", "memory"]
UsualProfile = Callable[[Tx, Job], str | None]
"""Returns the profile that the settings would give a job now. The engine supplies it, since it depends on the kind."""

_REJECTED = Problem(code="rejected", message="The draft was rejected.", hint="Retry asks the model for a new one.")


def cancel(tx: Tx, job: Job) -> None:
    _, *descendants = jobs.family(tx, job)
    selected = cancel_all(tx, descendants)
    if job.state in jobs.UNFINISHED:
        lifecycle.stop(tx, job, JobState.CANCELED, None)
    lanes.advance(tx, selected)


def cancel_all(tx: Tx, batch: Sequence[Job]) -> list[Job]:
    """Cancel the unfinished jobs in `batch` and return them. The caller must update any other lanes and parents."""
    selected = [job for job in batch if job.state in jobs.UNFINISHED]
    for job in selected:
        jobs.move(tx, job, JobState.CANCELED)
    return selected


def retry(
    tx: Tx, job: Job, scope: RetryScope = "all", profile: str | None = None, *, usual: UsualProfile | None = None
) -> None:
    """Reopen the job and its stopped descendants, and the siblings that it blocks. Saved work and replies are kept.

    Parts that were undone are done again. Without `profile` or `usual`, each job keeps the profile that it had.
    """
    wanted = {job.id: job}
    for member in jobs.family(tx, job)[1:]:
        parent = wanted.get(member.parent_id or "")
        if parent and not member.dismissed and (scope == "all" or parent.awaits_children):
            wanted[member.id] = member
    stopped = [member for member in [*wanted.values(), *_siblings_blocked_by(tx, job)] if _can_reopen(tx, member)]
    stopped += _replace_undone_parts(tx, stopped)
    for member in stopped:
        member.follow_ups = scope == "all"
    _reopen(tx, stopped, usual, profile)


def skip(tx: Tx, job: Job, profile: str | None = None, *, usual: UsualProfile) -> None:
    """Give up one child job and let its parent go on. The messages that the child would have covered become a gap."""
    if job.state not in jobs.STOPPED:
        raise Conflict("job_not_stopped", "Only a job that has stopped can be skipped.")
    cancel(tx, job)
    dismiss(tx, job)
    parent = next(jobs.ancestors(tx, job), None)
    if parent and parent.awaits_children:
        parent.total -= 1
        stopped = [member for member in (parent, *_siblings_blocked_by(tx, job)) if member.state in jobs.STOPPED]
        _reopen(tx, stopped + _replace_undone_parts(tx, stopped), usual, profile)


def dismiss(tx: Tx, job: Job) -> None:
    """Hide the job and its descendants from the job list. The revisions that they wrote are kept."""
    family = jobs.family(tx, job)
    if job.state not in jobs.FINISHED or any(member.state in jobs.ACTIVE for member in family):
        raise Conflict("job_not_finished", "The job, or one that it started, has not finished.", "Cancel it first.")
    cancel_all(tx, family)
    for member in family:
        member.dismissed = True
    tx.jobs_changed = True


def reject(tx: Tx, job: Job) -> None:
    _drop_draft(tx, job)
    lifecycle.stop(tx, job, JobState.CANCELED, _REJECTED)


def regenerate(tx: Tx, job: Job, kept: JsonObject | None = None, *, usual: UsualProfile) -> None:
    _drop_draft(tx, job)
    job.kept = kept
    _reset_for_retry(tx, job, usual)
    lifecycle.requeue(tx, job)


def amend(job: Job, params: JsonObject) -> None:
    """Change the job's parameters and drop its draft and approval. The user's edits go to `kept` for the next run."""
    if job.changes and job.changes.get("edited"):
        job.kept = job.changes
    job.params, job.changes, job.approved = job.params | params, None, False


def require_review(job: Job) -> None:
    if job.state != JobState.NEEDS_REVIEW:
        raise Conflict("not_in_review", "This job has no draft to review.", "It may have been reviewed already.")


def _drop_draft(tx: Tx, job: Job) -> None:
    require_review(job)
    reuse.withdraw(tx, [job])
    job.changes, job.kept, job.approved = None, None, False
    job.generation += 1


def _siblings_blocked_by(tx: Tx, job: Job) -> list[Job]:
    parent = next(jobs.ancestors(tx, job), None)
    blocked = jobs.children(tx, parent, [JobState.BLOCKED]) if parent else []
    return [other for other in blocked if lanes.place(other) > lanes.place(job) and other.lane == job.lane is not None]


def _can_reopen(tx: Tx, job: Job) -> bool:
    """Whether the job has stopped, or is the topmost of a completed piece of work of which parts were undone."""
    if job.state != JobState.COMPLETED or not job.awaits_children:
        return job.state in jobs.STOPPED
    is_undone_part = job.undone_at and job.parent_id
    return not is_undone_part and any(part.undone_at for part in jobs.children(tx, job, [JobState.COMPLETED]))


def _parents(tx: Tx, reopened: Sequence[Job]) -> list[Job]:
    """The jobs that must wait for their children again."""
    above = [parent for job in reopened[:1] for parent in jobs.ancestors(tx, job) if parent.state in jobs.STOPPED]
    return [job for job in dict.fromkeys([*reopened, *above]) if job.awaits_children]


def _replace_undone_parts(tx: Tx, reopened: Sequence[Job]) -> list[Job]:
    return [part for parent in _parents(tx, reopened) for part in lifecycle.replace_undone_parts(tx, parent)]


def _reopen(tx: Tx, stopped: Sequence[Job], usual: UsualProfile | None, profile: str | None) -> None:
    for job in stopped:
        if profile:
            job.profile, job.profile_named = profile, True
        job.retried = True
        _reset_for_retry(tx, job, usual)
    lifecycle.enqueue(tx, [job for job in stopped if not job.awaits_children])
    parents = _parents(tx, stopped)
    for parent in parents:
        parent.error = parent.undone_at = None
        jobs.move(tx, parent, JobState.QUEUED, Stage.CHILDREN)
    for parent in parents:
        lifecycle.finish_parent_if_idle(tx, parent)


def _reset_for_retry(tx: Tx, job: Job, usual: UsualProfile | None) -> None:
    job.failures = job.unusable_replies = job.crashes = 0
    if job.state == JobState.BLOCKED and job.caller and job.error and job.error["code"] == "context_overflow":
        profiles.forget_context(tx, job.caller)  # the server may have been restarted with more
    job.waiting_since = job.fallback = job.error = job.undone_at = None
    if usual and not job.profile_named:
        job.profile = usual(tx, job) or job.profile  # a job that had a model keeps one
