from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from api.gate import Workspace
from api.job_models import JobView, job_view
from api.wire import new_router, not_modified
from lorewright.jsontext import digest
from lorewright.store import activity
from lorewright.store.tables import State
from lorewright.story.text import Name

router = new_router("jobs")


class WorkView(JobView):
    beneath: dict[State, int] = Field(description="Its descendants that are unfinished or failed, counted by state.")


class Activity(BaseModel):
    items: list[WorkView]
    paused: bool


@router.get("/activity", response_model=Activity)
def get_activity(
    workspace: Workspace,
    request: Request,
    response: Response,
    chat: Name | None = None,
    recent: Annotated[int, Query(ge=1, le=500)] = 20,
) -> Activity | Response:
    """What a Jobs drawer shows: the `recent` newest top-level jobs, and older ones with anything still open.

    A catch-up is one item however many chunks it has. With a current `If-None-Match` it answers 304.
    """
    with workspace.read() as tx:
        etag = f'"{digest(tx.workspace.id, tx.workspace.jobs_version, chat, recent)}"'
        return not_modified(request, response, etag) or Activity(
            paused=tx.workspace.paused_at is not None,
            items=[
                WorkView(**dict(job_view(work.job, tx)), beneath=work.beneath)
                for work in activity.current(tx, chat, recent)
            ],
        )
