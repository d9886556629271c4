from datetime import datetime
from typing import Annotated

from fastapi import Header, Query, Request, Response
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.queue.job_models import JobRequest, JobView, job_view
from api.wire import Page, Paged, PathName, new_router, not_modified
from lorewright.chats import chats
from lorewright.db.tables import JobState, Stage
from lorewright.errors import Conflict, Invalid, NotFound, Problem
from lorewright.jsontext import digest
from lorewright.queue import calls, jobs
from lorewright.text.strings import Name
from worker.engine import intake
from worker.engine.kind import Preflight
from worker.kinds import load_kinds
from worker.kinds.books import catchup

router = new_router("jobs")


class PreflightView(Preflight):
    ok: bool


class FillGaps(BaseModel, extra="forbid"):
    interval: int = Field(50, ge=1, le=10_000, description="A gap longer than this becomes several memories.")
    include_hidden: bool = False
    profile: Name | None = None


class EventView(BaseModel, from_attributes=True):
    at: datetime
    state: JobState
    stage: Stage | None
    attempt: int
    worker: str | None
    error: Problem | None


class CallView(BaseModel, from_attributes=True):
    step: str
    attempt: int
    profile: str | None = Field(description="Null if the user wrote the reply.")
    fallback_for: str | None = Field(description="The job's own profile, if `profile` stood in for it.")
    reused_from: str | None = Field(description="The job whose stored reply was used, in place of a paid call.")
    model: str | None
    started_at: datetime
    seconds: float
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    cost: float | None
    error: Problem | None
    pruned: bool
    prompt: str | None
    reply: str | None


@router.post("/preflight")
def preflight(workspace: CurrentWorkspace, job: JobRequest) -> PreflightView:
    """Check a job and estimate its cost. Nothing is stored and no model is called."""
    kind = load_kinds()[job.kind]
    with workspace.read() as tx:
        chat = chats.get(tx, job.chat)
        try:
            report = intake.dry_run(kind, intake.prepare(tx, kind, chat, job.params, job.profile))
        except (Invalid, NotFound, Conflict) as error:
            report = Preflight(problems=[error.problem])
    return PreflightView(**dict(report), ok=not report.problems)


@router.post("/jobs", status_code=202)
def submit_job(
    workspace: CurrentWorkspace, job: JobRequest, idempotency_key: Annotated[Name | None, Header()] = None
) -> JobView:
    """Submit a job. It is stored as `blocked` if a setting can fix it, and refused if it can never work.

    With an `Idempotency-Key`, sending the request again answers the first job. `review` holds the result as a draft.
    Without it, memories and catch-ups follow the setting `review_memories`.
    """
    request_hash = digest(job.model_dump(mode="json"))
    with workspace.write() as tx:
        if idempotency_key and (earlier := jobs.with_idempotency_key(tx, idempotency_key)):
            if earlier.request_hash != request_hash:
                raise Conflict("idempotency_key_reused", "This key was used for another request.", "Use a new key.")
            return job_view(earlier)
        stored = intake.submit(
            tx,
            load_kinds()[job.kind],
            chats.get(tx, job.chat),
            job.params,
            profile=job.profile,
            review=job.review,
            idempotency_key=idempotency_key,
            request_hash=request_hash,
        )
        return job_view(stored)


@router.post("/chats/{chat}/gaps/fill", status_code=202)
def fill_gaps(workspace: CurrentWorkspace, chat: PathName, fill: FillGaps = FillGaps()) -> JobView:  # noqa: B008
    """Submit one catch-up for all messages up to the boundary that have no memory."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        if found.boundary is None:
            raise Invalid("no_gaps", "The chat has no boundary yet, so it has no gaps.", "Run a catch-up.")
        params = catchup.CatchupParams(
            start=0,
            end=found.boundary,
            interval=fill.interval,
            include_hidden=fill.include_hidden,
            skip_remembered=True,
        )
        return job_view(intake.submit(tx, catchup.KIND, found, params, profile=fill.profile))


@router.get("/jobs", response_model=Page[JobView])
def list_jobs(
    workspace: CurrentWorkspace,
    paging: Paged,
    request: Request,
    response: Response,
    chat: Name | None = None,
    state: Annotated[list[JobState], Query()] = [],  # noqa: B006
    kind: Annotated[list[Name], Query()] = [],  # noqa: B006
    parent: Name | None = None,
    top_level: Annotated[bool, Query(description="Leave children out.")] = False,
    dismissed: Annotated[bool, Query(description="List the dismissed jobs instead.")] = False,
) -> Page[JobView] | Response:
    """List jobs, newest first. With a current `If-None-Match` it answers 304 without reading any job."""
    with workspace.read() as tx:
        etag = f'"{digest(tx.workspace.id, tx.workspace.jobs_version, request.url.query)}"'
        if unchanged := not_modified(request, response, etag):
            return unchanged
        found = jobs.newest(
            tx,
            limit=paging.limit + 1,
            before=paging.cursor,
            chat=chat,
            states=state,
            kinds=kind,
            parent=parent,
            top_level=top_level,
            dismissed=dismissed,
        )
        page = found[: paging.limit]
        return Page(
            items=[job_view(job, tx) for job in page], next=str(page[-1].seq) if len(found) > len(page) else None
        )


@router.get("/jobs/{job_id}")
def get_job(workspace: CurrentWorkspace, job_id: PathName) -> JobView:
    with workspace.read() as tx:
        return job_view(jobs.get(tx, job_id), tx)


@router.get("/jobs/{job_id}/history")
def get_history(workspace: CurrentWorkspace, job_id: PathName, paging: Paged) -> Page[EventView]:
    """Every attempt and change of state, oldest first."""
    with workspace.read() as tx:
        return paging.of(jobs.history(tx, jobs.get(tx, job_id)), EventView.model_validate)


@router.get("/jobs/{job_id}/calls")
def get_calls(workspace: CurrentWorkspace, job_id: PathName, paging: Paged) -> Page[CallView]:
    """Every model call with its prompt and raw reply, oldest first.

    A stored reply serves any job of the chat with the same prompt and profile, and `reused_from` names the job that
    paid. The model is asked anew for a regeneration, `again`, `rebuild`, `fresh` or a model test, for a repeat by hand
    of what is saved or in review, and if the reply was rejected, undone, unusable or pruned. So it is if the profile's
    provider, address, model, temperature, `extra_body`, connection profile or preset has changed.
    """
    with workspace.read() as tx:
        return paging.of(calls.of(tx, jobs.get(tx, job_id)), CallView.model_validate)
