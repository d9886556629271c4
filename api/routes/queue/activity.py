from functools import lru_cache
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from api.gate import Access, CurrentWorkspace
from api.routes.queue.job_models import JobView, job_view
from api.wire import new_router, not_modified
from lorewright import jsontext
from lorewright.db import workspaces
from lorewright.db.tables import JobState
from lorewright.fair_lock import FairLocks
from lorewright.jsontext import digest
from lorewright.queue import activity
from lorewright.text.strings import Name

router = new_router("jobs")
_rendering = FairLocks()


class WorkView(JobView):
    beneath: dict[JobState, int] = Field(description="Its descendants that are unfinished or failed, counted by state.")


class Activity(BaseModel):
    items: list[WorkView]
    paused: bool


@router.get("/activity", response_model=Activity)
def get_activity(
    workspace: CurrentWorkspace,
    request: Request,
    response: Response,
    chat: Name | None = None,
    recent: Annotated[int, Query(ge=1, le=500)] = 20,
) -> Response:
    """What a Jobs drawer shows: the `recent` newest top-level jobs, and older ones with anything still open.

    A catch-up is one item however many chunks it has. With a current `If-None-Match` it answers 304.
    """
    version = workspaces.jobs_version(workspace.engine.database, workspace.workspace_id)
    etag = f'"{digest(workspace.workspace_id, version, chat, recent)}"'
    if unchanged := not_modified(request, response, etag):
        return unchanged
    with _rendering.take((workspace, version, chat, recent)):  # the first request renders; the rest use its result
        body = _rendered(workspace, version, chat, recent)
    return Response(body, headers=response.headers, media_type="application/json")


@lru_cache(maxsize=128)
def _rendered(workspace: Access, version: int | None, chat: str | None, recent: int) -> bytes:
    """The body, cached because every open drawer asks for it. If it is newer than `version`, clients refetch."""
    with workspace.read() as tx:
        items = [
            WorkView(**dict(job_view(work.job, tx, work.chat)), beneath=work.beneath)
            for work in activity.current(tx, chat, recent)
        ]
        return jsontext.encode(Activity(paused=tx.workspace.paused_at is not None, items=items).model_dump(mode="json"))
