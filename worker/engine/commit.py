"""Saving a change set: every check, every write and the job's completion in one transaction."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from lorewright import validation
from lorewright.db.database import Tx
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import LorewrightError, NeedsApproval
from lorewright.jsontext import JsonObject
from lorewright.queue import controls, jobs, lanes, lifecycle
from lorewright.ranges import Span
from worker.engine import intake
from worker.engine.faults import Point, reach
from worker.engine.kind import ChangeSet, Kind, Outdated, P, Params, Request
from worker.engine.registry import KINDS

ChildParams = TypeVar("ChildParams", bound=Params)

_MOST_SAVED_IN_PASSING = 16


@dataclass
class Commit(Generic[P]):
    """The argument of `ChangeSet.apply`: the job, its inputs, and a way to start child jobs."""

    request: Request[P]
    job: Job
    children: list[Job] = field(default_factory=list)
    awaited: bool = False
    runs_again: bool = False

    @property
    def tx(self) -> Tx:
        return self.request.tx

    def spawn(
        self,
        kind: Kind[ChildParams],
        params: ChildParams,
        span: Span | None = None,
        *,
        profile: str | None = None,
        review: bool = False,
        sibling: bool = False,
    ) -> None:
        """Start a child job with `profile`, or else with this job's profile. The child's preflight runs when it starts.

        With `sibling`, the new job becomes a child of this job's parent, which then waits for it too.
        """
        job = parent = self.job
        if sibling:
            parent = next(jobs.ancestors(self.tx, job))
            parent.total += 1
        named = job.profile_named and not profile
        request = Request(self.tx, job.chat, params, profile or job.profile, profile_named=named)
        request.pinned = kind.pin(request) if span is None else span
        inherited = {"automatic": job.automatic, "follow_ups": job.follow_ups, "parent_id": parent.id}
        self.children.append(intake.new_job(kind, request, review=review, **inherited))

    def await_children(self, *, then_run_again: bool = False) -> None:
        """Make the job wait for its children. It completes with the last child, and fails if a child fails.

        With `then_run_again` it runs once more instead of completing, to start what needs all their results.
        """
        self.awaited, self.runs_again = True, then_run_again

    @property
    def follows_its_children(self) -> bool:
        """Whether this is the run that `then_run_again` asked for."""
        return lifecycle.runs_again(self.job)


def stored_changes(job: Job) -> ChangeSet:
    return KINDS[job.kind].changes.model_validate(job.changes)


def save_or_defer(tx: Tx, job: Job, changes: ChangeSet) -> None:
    """Save the change set now, or store it to wait for review or its turn. A conflict requeues or blocks the job."""
    try:
        changes.require_current(tx, job)
        wanted = job.review or changes.doubt is not None
        needs_review = wanted and not job.approved and getattr(changes, "draft", None) is not None
        if needs_review or lanes.earlier_sibling_stopped(tx, job) or not lanes.is_first(tx, job):
            job.changes = changes.model_dump(mode="json")
            if needs_review:
                jobs.move(tx, job, JobState.NEEDS_REVIEW, error=changes.doubt)
            else:
                lifecycle.requeue(tx, job)
        else:
            _save(tx, job, changes)
    except LorewrightError as error:
        _handle_conflict(tx, job, changes, error)


def save_those_waiting(tx: Tx) -> list[Job]:
    """Save the jobs that had finished early and whose turn has come in this transaction, and return them.

    Any that is left over, or cannot be saved, stays queued for a run of its own.
    """
    handled: list[Job] = []
    while tx.ready_to_save and len(handled) < _MOST_SAVED_IN_PASSING:
        job = tx.ready_to_save.pop(0)
        if job.stage == Stage.SLOT and job.changes is not None and not job.crashes:
            try:
                save_or_defer(tx, job, stored_changes(job))
            except Exception as error:
                if is_outage(error):
                    raise
            else:
                handled.append(job)
    return handled


def approve(tx: Tx, job: Job, draft: JsonObject | None) -> None:
    """Save an approved draft without a model call. After a conflict, the job stays in review with an error."""
    changes = _edited(job, draft)
    job.approved, job.error = True, None
    save_or_defer(tx, job, changes)


def regenerate(tx: Tx, job: Job, draft: JsonObject | None, part: int | None) -> None:
    """Ask the model again: for the whole draft, or for one part while the rest stays as the user edited it."""
    kept = None if part is None else _edited(job, draft).keeping_all_but(part)
    controls.regenerate(tx, job, kept, usual=intake.usual_profile)


def _edited(job: Job, draft: JsonObject | None) -> ChangeSet:
    controls.require_review(job)
    stored = job.changes or {}
    if (merged := stored["draft"] | (draft or {})) != stored["draft"]:
        stored = stored | {"draft": merged, "edited": True}
    try:
        return KINDS[job.kind].changes.model_validate(stored, context={"reviewed": True})
    except ValidationError as error:
        raise validation.invalid("bad_draft", "This draft cannot be saved", error) from None


def _save(tx: Tx, job: Job, changes: ChangeSet) -> None:
    commit: Commit[Any] = Commit(KINDS[job.kind].request_for(tx, job), job)
    boundary = job.chat.boundary
    with tx.session.begin_nested():  # completing the job inside the savepoint saves a flush
        result = changes.apply(commit)
        reach(Point.APPLIED)
        if job.chat.boundary != boundary:
            job.boundary_before = -1 if boundary is None else boundary
        lifecycle.enqueue(tx, commit.children)
        if commit.awaited:
            lifecycle.await_children(tx, job, result, len(commit.children), then_run_again=commit.runs_again)
        else:
            lifecycle.complete(tx, job, result)


def _handle_conflict(tx: Tx, job: Job, changes: ChangeSet, error: LorewrightError) -> None:
    job.changes = changes.model_dump(mode="json")
    if job.approved or changes.edited or (isinstance(error, NeedsApproval) and "draft" in job.changes):
        job.approved = False
        jobs.move(tx, job, JobState.NEEDS_REVIEW, error=error.problem)
    elif isinstance(error, Outdated):
        job.changes = None
        lifecycle.requeue(tx, job)
    else:
        lifecycle.stop(tx, job, JobState.BLOCKED, error.problem)
