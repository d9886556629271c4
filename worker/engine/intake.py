"""Accepting a job: fixing its range, checking it and storing it."""

import secrets
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job, JobState
from lorewright.errors import LorewrightError
from lorewright.library import profiles
from lorewright.library.profiles import no_profile
from lorewright.library.regex_scripts import ScriptChain
from lorewright.queue import daily_cap, jobs, lifecycle
from worker.engine.kind import Kind, P, Preflight, Request
from worker.engine.registry import KINDS


def prepare(tx: Tx, kind: Kind[P], chat: Chat, params: P, profile: str | None = None) -> Request[P]:
    chosen = profile or _usual_profile(kind, Request(tx, chat, params, None))
    request = Request(tx, chat, params, chosen, profile_named=bool(profile))
    request.pinned = kind.pin(request)
    return request


def usual_profile(tx: Tx, job: Job) -> str | None:
    """The profile that a stored job would get if it were submitted now and named none."""
    kind = KINDS[job.kind]
    try:
        return _usual_profile(kind, replace(kind.request_for(tx, job), profile_name=None))
    except (LorewrightError, ValidationError):  # the job's target is gone or damaged, which its run will report
        return job.profile


def _usual_profile(kind: Kind[P], request: Request[P]) -> str | None:
    return kind.preferred_profile(request) or request.tx.workspace.default_profile


def preflight(kind: Kind[P], request: Request[P]) -> Preflight:
    """Run the checks that serve a dry run, a submission and the start of a job alike."""
    report = Preflight()
    with report.blocking():
        if request.profile_name:
            profiles.get(request.tx, request.profile_name)
            regex = request.settings.regex
            ScriptChain.of(request.tx, request.chat, [*regex.outgoing, *regex.incoming])
        elif kind.needs_profile and kind.asks_a_model(request):
            raise no_profile()
    kind.preflight(request, report)
    if request.job is None and report.estimate.calls and report.estimate.cost is None and request.profile_name:
        report.problems += filter(None, [daily_cap.unpriced(request.tx, request.profile_name)])
    return report


def dry_run(kind: Kind[P], request: Request[P], *, follow_ups: bool = True) -> Preflight:
    """Like `preflight`, for a job that is not stored yet. The estimate includes all that follows the job."""
    report = preflight(kind, request)
    if follow_ups:
        kind.count_follow_ups(request, report)
    estimate = report.estimate
    if estimate.calls and (over := daily_cap.warning(request.tx, estimate.prompt_tokens, estimate.cost)):
        report.warnings.append(over)
    return report


def submit(
    tx: Tx,
    kind: Kind[P],
    chat: Chat,
    params: P,
    *,
    profile: str | None = None,
    review: bool | None = None,
    **fields: Any,
) -> Job:
    """Store a new job: queued, or blocked if preflight finds a problem. `fields` sets further columns of the job."""
    request = prepare(tx, kind, chat, params, profile)
    review = kind.wants_review(request) if review is None else review
    return accept(kind, request, preflight(kind, request), review=review, **fields)


def accept(kind: Kind[P], request: Request[P], report: Preflight, *, review: bool, **fields: Any) -> Job:
    """Like `submit`, for a request that has been checked already."""
    tx, job = request.tx, new_job(kind, request, review=review, **fields)
    if report.problems:
        jobs.move(tx, job, JobState.BLOCKED, error=report.problems[0])
    else:
        lifecycle.enqueue(tx, [job])
    tx.session.flush()
    return job


def new_job(kind: Kind[P], request: Request[P], *, review: bool, **fields: Any) -> Job:
    """Build the job's row. It has no state yet, so the caller must move or enqueue it before the next query."""
    job = Job(
        id=secrets.token_hex(8),
        workspace_id=request.tx.workspace.id,
        chat=request.chat,
        chat_id=request.chat.id,
        kind=kind.name,
        params=request.params.model_dump(mode="json", exclude_unset=True),
        profile=request.profile_name,
        profile_named=request.profile_named,
        review=kind.review == "always" or (review and kind.review == "if_asked"),
        lane=kind.lane(request),
        runs_ahead=kind.runs_ahead(request),
        calls_model=kind.calls_model and kind.asks_a_model(request),
        attempts=0,
        created_at=request.tx.now,
        **fields,
    )
    job.move_to(request.pinned)
    return job
