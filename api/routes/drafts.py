"""What a reviewer needs besides the draft."""

from pydantic import BaseModel, Field

from api.gate import Workspace
from api.routes.entries import EntryView, entry_view
from api.wire import Page, Paged, PathName, new_router
from lorewright.store import entries
from lorewright.store.ledger import controls, jobs
from lorewright.story.comparison import Piece, compare_text
from worker.commit import stored_changes

router = new_router("jobs")

_LONGEST_TEXT = 200_000


class Texts(BaseModel, extra="forbid"):
    before: str = Field(max_length=_LONGEST_TEXT)
    after: str = Field(max_length=_LONGEST_TEXT)


class Difference(BaseModel):
    pieces: list[Piece]


@router.get("/jobs/{job_id}/targets")
def list_targets(workspace: Workspace, job_id: PathName, paging: Paged) -> Page[EntryView]:
    """The entries that approving the job's draft would overwrite, as they are now."""
    with workspace.read() as tx:
        job = jobs.get(tx, job_id)
        controls.require_review(job)
        found = [entry for entry_id in stored_changes(job).targets if (entry := entries.by_id(tx, entry_id))]
        return paging.of(found, lambda entry: entry_view(tx, entry))


@router.post("/compare")
def compare_texts(_: Workspace, texts: Texts) -> Difference:
    """What differs between two texts, word by word. Nothing is stored."""
    return Difference(pieces=compare_text(texts.before, texts.after))
