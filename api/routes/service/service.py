import secrets

from pydantic import BaseModel, Field

from api.gate import Access, CurrentWorkspace
from api.wire import new_router
from lorewright import __version__, tickets
from lorewright.db import workspaces
from lorewright.library.documents import Collection
from worker.kinds import load_kinds

router = new_router("service")

_TICKET_SECONDS = 60


class ServiceView(BaseModel):
    version: str
    workspace: str
    workspace_id: str = Field(description="Random and not secret. It outlasts tokens, and no other workspace has it.")
    kinds: list[str] = Field(description="The kinds of job that it runs.")
    flower_url: str | None = Field(description="Only for the default workspace, since Flower shows everyone's jobs.")
    flower_ticket: str | None = Field(description="For a minute, `?ticket=` with this opens Flower's pages.")


class Identity(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))


_IDENTITY = Collection("identity", Identity)
_KEY = "workspace"


def _identity(workspace: Access) -> Identity:
    """The workspace's identity, which is created on first use."""
    with workspace.read() as tx:
        if identity := _IDENTITY.find(tx, _KEY):
            return identity
    with workspace.write() as tx:
        identity = _IDENTITY.find(tx, _KEY) or Identity()  # another request may have come first
        _IDENTITY.put(tx, _KEY, identity)
        return identity


@router.get("/service")
def get_service(workspace: CurrentWorkspace) -> ServiceView:
    """The service's version and job kinds, and the workspace that this token opens.

    `workspace_id` is random, is not secret, and outlasts tokens.
    """
    is_owner = workspace.workspace_id == workspaces.DEFAULT_ID
    identity = _identity(workspace)
    with workspace.read() as tx:
        config = workspace.engine.config
        flower_url = config.flower_url if is_owner else None
        return ServiceView(
            version=__version__,
            workspace=tx.workspace.name,
            workspace_id=identity.id,
            kinds=sorted(load_kinds()),
            flower_url=flower_url,
            flower_ticket=tickets.issue(config.owner_token, "link", _TICKET_SECONDS) if flower_url else None,
        )
