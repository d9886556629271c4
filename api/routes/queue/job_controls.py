from typing import Literal

from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.queue.job_models import JobView, job_view
from api.wire import PathName, new_router
from lorewright import limits
from lorewright.books.entry_fields import title_of
from lorewright.chats import chats
from lorewright.db.tables import JobState
from lorewright.errors import Conflict
from lorewright.jsontext import JsonObject
from lorewright.library import profiles
from lorewright.queue import calls, controls, jobs
from lorewright.text.strings import Name, well_formed
from lorewright.workflows import undo
from worker.engine import commit, intake

router = new_router("jobs")


class Retry(BaseModel, extra="forbid"):
    scope: controls.RetryScope = Field("all", description="`memory` leaves out the work that follows a memory.")
    profile: Name | None = Field(None, description="Go on with another profile.")


class Review(BaseModel, extra="forbid"):
    decision: Literal["approve", "reject", "regenerate"]
    draft: JsonObject | None = Field(None, description="The edited draft, or just the fields that were edited.")
    part: int | None = Field(None, ge=0, strict=True, description="With `regenerate`: only this one, counted from 0.")


class Correction(BaseModel, extra="forbid"):
    reply: str = Field(max_length=limits.REPLY_BYTES)


class Skip(BaseModel, extra="forbid"):
    profile: Name | None = Field(None, description="Go on with another profile.")


class NamedEntry(BaseModel):
    book: str
    uid: int
    title: str


class UndoPreview(BaseModel):
    summaries: list[NamedEntry] = Field(description="Made from the job's entries by other jobs. They would turn stale.")


class Stopped(BaseModel):
    canceled: int


@router.post("/jobs/{job_id}/cancel")
def cancel_job(workspace: CurrentWorkspace, job_id: PathName) -> JobView:
    """Cancel the job and its unfinished children. A call in flight is cut off."""
    with workspace.write() as tx:
        job = jobs.get(tx, job_id)
        controls.cancel(tx, job)
        return job_view(job)


@router.post("/jobs/{job_id}/retry")
def retry_job(workspace: CurrentWorkspace, job_id: PathName, retry: Retry | None = None) -> JobView:
    """Resume the same job. Nothing that was saved or answered is done again.

    It reopens whatever is stopped in the job, under it or held up by it, with fresh attempts, and redoes parts that
    were undone. The scope `memory` leaves out the trackers that follow a memory, which keep their checkpoints. Unless a
    profile was named, it takes the one that the settings give now.
    """
    retry = retry or Retry()
    with workspace.write() as tx:
        job = jobs.get(tx, job_id)
        if retry.profile:
            profiles.get(tx, retry.profile)
        controls.retry(tx, job, retry.scope, retry.profile, usual=intake.usual_profile)
        return job_view(job)


@router.post("/jobs/{job_id}/skip")
def skip_job(workspace: CurrentWorkspace, job_id: PathName, skip: Skip | None = None) -> JobView:
    """Give up a stopped chunk, leaving a gap, and let the chunks after it go on."""
    with workspace.write() as tx:
        job = jobs.get(tx, job_id)
        if profile := skip and skip.profile:
            profiles.get(tx, profile)
        controls.skip(tx, job, profile or None, usual=intake.usual_profile)
        return job_view(job)


@router.post("/jobs/{job_id}/review")
def review_job(workspace: CurrentWorkspace, job_id: PathName, review: Review) -> JobView:
    """Approve a draft as edited, with no model call, or regenerate or reject it.

    An approval that meets a conflict answers 409; the job stays in review and keeps the edited draft. For a
    consolidation, `part` regenerates one summary, counting from 0.
    """
    with workspace.write() as tx:
        job = jobs.get(tx, job_id)
        match review.decision:
            case "approve":
                commit.approve(tx, job, review.draft)
            case "reject":
                controls.reject(tx, job)
            case "regenerate":
                commit.regenerate(tx, job, review.draft, review.part)
        view = job_view(job)
    if view.state == JobState.NEEDS_REVIEW and view.error:
        raise Conflict(**view.error.model_dump())
    return view


@router.post("/jobs/{job_id}/correct")
def correct_reply(workspace: CurrentWorkspace, job_id: PathName, correction: Correction) -> JobView:
    """Resume a failed job with your own text in place of the model's last reply. No call is made for it."""
    with workspace.write() as tx:
        job = jobs.get(tx, job_id)
        calls.correct(tx, job, well_formed(correction.reply))
        controls.retry(tx, job, usual=intake.usual_profile)
        return job_view(job)


@router.get("/jobs/{job_id}/undo")
def preview_undo(workspace: CurrentWorkspace, job_id: PathName) -> UndoPreview:
    """What an undo would leave behind. A dismissed job can be undone too."""
    with workspace.read() as tx:
        summaries = undo.summaries_built_on(tx, jobs.get(tx, job_id, even_dismissed=True))
        return UndoPreview(
            summaries=[NamedEntry(book=e.book.name, uid=e.uid, title=title_of(e.data)) for e in summaries]
        )


@router.post("/jobs/{job_id}/undo")
def undo_job(workspace: CurrentWorkspace, job_id: PathName, force: bool = False) -> JobView:
    """Take back what the job and its children saved. With `force`, even from entries that were edited since.

    The boundary goes back too, unless later work has carried it further; then the range becomes a gap. Renumbering is
    not undone.
    """
    with workspace.write() as tx:
        job = jobs.get(tx, job_id, even_dismissed=True)
        undo.undo(tx, job, force=force)
        return job_view(job)


@router.delete("/jobs/{job_id}", status_code=204)
def dismiss_job(workspace: CurrentWorkspace, job_id: PathName) -> None:
    """Take a finished job off the list. It is still listed with `dismissed`, and can still be undone."""
    with workspace.write() as tx:
        controls.dismiss(tx, jobs.get(tx, job_id))


@router.post("/stop")
def stop(workspace: CurrentWorkspace, chat: Name | None = None) -> Stopped:
    """Cancel everything unfinished, or everything in one chat."""
    with workspace.write() as tx:
        unfinished = jobs.unfinished(tx, chats.get(tx, chat) if chat else None)
        return Stopped(canceled=len(controls.cancel_all(tx, unfinished)))
