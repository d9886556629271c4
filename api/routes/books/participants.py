from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.queue.job_models import JobView, job_view
from api.wire import PathName, new_router
from lorewright import limits
from lorewright.books.cast.members import CastKind
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Job
from lorewright.errors import Conflict
from lorewright.queue import controls, jobs
from worker.engine import intake
from worker.engine.kind import Request
from worker.kinds.books import memory
from worker.kinds.books.scene_plan import Participants, ScenePlan

router = new_router("cast")

OptionalPosition = Annotated[int | None, Query(ge=0, lt=limits.INTEGER)]


class MemberOption(BaseModel):
    id: str
    name: str


class ParticipantsView(BaseModel):
    kind: CastKind
    participants: list[str] = Field(description="Those to preselect.")
    needs_confirmation: bool
    members: list[MemberOption]


class Confirmation(BaseModel, extra="forbid"):
    participants: Participants


def _participants(request: Request[memory.MemoryParams]) -> ParticipantsView:
    plan = ScenePlan(request)
    present = plan.participants_in(plan.scene())
    return ParticipantsView(
        kind=plan.cast.kind,
        participants=present.ids,
        needs_confirmation=present.needs_confirmation,
        members=[MemberOption(id=member.id, name=member.name) for member in plan.cast.members],
    )


def _memory_job(tx: Tx, job_id: str) -> Job:
    job = jobs.get(tx, job_id)
    if job.kind != memory.KIND.name:
        raise Conflict(
            "no_participants", "Only a memory has participants.", "Open one of the memories that it started."
        )
    return job


@router.get("/chats/{chat}/participants")
def get_participants(
    workspace: CurrentWorkspace, chat: PathName, start: OptionalPosition = None, end: OptionalPosition = None
) -> ParticipantsView:
    """Who took part in a scene, and whether a memory of it would ask.

    In a group they are the authors of the replies, by avatar or else by a unique name, and are confirmed only with
    character books. In Narrator Mode they are the replies' noted cast, and are confirmed if a reply has no note.
    """
    with workspace.read() as tx:
        params = memory.MemoryParams(start=start, end=end)
        return _participants(intake.prepare(tx, memory.KIND, chats.get(tx, chat), params))


@router.get("/jobs/{job_id}/participants")
def get_job_participants(workspace: CurrentWorkspace, job_id: PathName) -> ParticipantsView:
    with workspace.read() as tx:
        return _participants(memory.KIND.request_for(tx, _memory_job(tx, job_id)))


@router.post("/jobs/{job_id}/participants")
def confirm_participants(workspace: CurrentWorkspace, job_id: PathName, confirmation: Confirmation) -> JobView:
    """Say who took part in a stopped memory's scene, and resume it."""
    with workspace.write() as tx:
        job = _memory_job(tx, job_id)
        if job.state not in jobs.STOPPED:
            raise Conflict("job_not_stopped", "The job has not stopped, so its participants are settled.")
        controls.amend(job, confirmation.model_dump())
        ScenePlan(memory.KIND.request_for(tx, job)).require_known_participants()
        controls.retry(tx, job, usual=intake.usual_profile)
        return job_view(job)
