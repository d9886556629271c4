"""Splitting a child job whose prompt is too long for the model into several smaller jobs."""

from dataclasses import replace
from typing import Any

from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import LorewrightError, Problem
from lorewright.queue import jobs, lifecycle
from worker.engine import intake
from worker.engine.kind import Kind, Preflight, Request
from worker.engine.registry import KINDS


def split(tx: Tx, job: Job, cause: Problem | None = None) -> bool:
    """Keep the first piece in the job and give the rest to new siblings. Returns False if splitting cannot help."""
    parent = next(jobs.ancestors(tx, job), None)
    if parent is None or not parent.awaits_children:
        return False
    kind = KINDS[job.kind]
    request = kind.request_for(tx, job)
    pieces = kind.split(request)
    if len(pieces) < 2 or unsplittable_problem(tx, job):
        return False
    inherited = {name: getattr(job, name) for name in ("parent_id", "automatic", "follow_ups", "fallback", "review")}
    siblings = [intake.new_job(kind, replace(request, pinned=piece, job=None), **inherited) for piece in pieces[1:]]
    job.move_to(pieces[0])
    parent.total += len(siblings)
    for sibling in siblings:
        jobs.move(tx, sibling, JobState.QUEUED, Stage.TURN)
    lifecycle.requeue(tx, job, error=cause)
    for sibling in siblings:
        lifecycle.requeue(tx, sibling)
    return True


def unsplittable_problem(tx: Tx, job: Job) -> Problem | None:
    """The problem if even the smallest piece would not fit, or else `None`. It keeps splitting the shortest piece."""
    kind = KINDS[job.kind]
    request, overflow = kind.request_for(tx, job), None
    while len(pieces := kind.split(request)) > 1:
        parts = [replace(request, pinned=piece) for piece in pieces]
        checked = [(part, _preflight(kind, part)) for part in parts]
        if not all(_overflow_in(report) for _, report in checked):
            return None
        request, report = min(checked, key=lambda each: each[1].estimate.prompt_tokens)
        overflow = _overflow_in(report)
    return overflow and Problem(
        code=overflow.code,
        message=f"The instructions and the room for the reply leave no space for the story. {overflow.message}",
        hint="Lower the profile's “Longest reply in tokens”, add less to the prompt, or use a larger context.",
    )


def _preflight(kind: Kind[Any], part: Request[Any]) -> Preflight:
    try:
        return intake.preflight(kind, part)
    except LorewrightError as error:
        return Preflight(problems=[error.problem])


def _overflow_in(report: Preflight) -> Problem | None:
    return next((problem for problem in report.problems if problem.code == "context_overflow"), None)
