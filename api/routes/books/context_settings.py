from pydantic import Field

from api.collection_routes import add_collection_routes
from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright.books.context_settings import CONTEXT_SETTINGS, Reference, resolve
from lorewright.books.entry_fields import quoted_entries, title_of
from lorewright.db.database import Tx
from lorewright.errors import Problem
from lorewright.llm.tokens import estimate_tokens

router = new_router("context settings")

add_collection_routes(router, "/context-settings", CONTEXT_SETTINGS)


class ResolvedReference(Reference, frozen=True):
    title: str | None = None
    tokens: int = 0
    problem: Problem | None = Field(None, description="Why jobs skip it.")


def _view(tx: Tx, reference: Reference) -> ResolvedReference:
    found = resolve(tx, reference)
    if isinstance(found, Problem):
        return ResolvedReference(**dict(reference), problem=found)
    return ResolvedReference(**dict(reference), title=title_of(found), tokens=estimate_tokens(quoted_entries([found])))


@router.get("/context-settings/{key}/entries")
def list_context_entries(workspace: CurrentWorkspace, key: PathName, paging: Paged) -> Page[ResolvedReference]:
    """The entry that each reference points to now, and the text that it adds to a prompt."""
    with workspace.read() as tx:
        return paging.of(CONTEXT_SETTINGS.get(tx, key).entries, lambda reference: _view(tx, reference))
