from pydantic import BaseModel, Field

from api.gate import Workspace
from api.wire import new_router
from lorewright import __version__
from lorewright.store import workspaces
from worker.kinds import all_kinds

router = new_router("service")


class ServiceView(BaseModel):
    version: str
    workspace: str
    kinds: list[str] = Field(description="The kinds of job that it runs.")
    flower_url: str | None = Field(description="Only for the default workspace, since Flower shows everyone's jobs.")


@router.get("/service")
def get_service(workspace: Workspace) -> ServiceView:
    """What this token opens."""
    is_owner = workspace.workspace_id == workspaces.DEFAULT_ID
    with workspace.read() as tx:
        flower_url = workspace.engine.config.flower_url if is_owner else None
        return ServiceView(
            version=__version__, workspace=tx.workspace.name, kinds=sorted(all_kinds()), flower_url=flower_url
        )
