from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.chats import chats
from worker import backlog
from worker.kinds.automation_status import Backlog, default_request, reading_job
from worker.kinds.remember.cost import LikelyCost, likely_cost
from worker.kinds.remember.past import Past

router = new_router("chats")


class RememberView(BaseModel):
    on: bool
    workspace: bool | None = Field(description="The setting `remember` for all chats.")
    own: bool | None = Field(description="The chat's own setting, which overrides that.")
    has_profile: bool = Field(description="Without one, memories are only excerpts and living memory waits.")
    likely: LikelyCost = Field(description="What it costs while it is on.")
    unread: int = Field(description="How many messages before the present scene have not been read.")
    backlog: Backlog | None = Field(description="The offer to read them, as in the chat's `automation`.")
    job: str | None = Field(description="The job that is reading them.")


@router.get("/chats/{chat}/remember")
def get_remember(workspace: CurrentWorkspace, chat: PathName) -> RememberView:
    """Whether the chat is remembered, what that is likely to cost, and how much of its past is unread."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        request, job = default_request(tx, found), reading_job(tx, found)
        return RememberView(
            on=bool(request.settings.remember),
            workspace=tx.workspace.settings.get("remember"),
            own=found.settings.get("remember"),
            has_profile=request.profile is not None,
            likely=likely_cost(tx, found),
            unread=Past(request).unread_messages,
            backlog=backlog.question(tx, found),
            job=job.id if job else None,
        )
