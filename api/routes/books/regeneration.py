from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, Uid, new_router
from lorewright.books import books, entries, regenerable
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry
from lorewright.errors import Problem

router = new_router("regeneration")


class Eligibility(BaseModel):
    uid: int
    chat: str | None = Field(description="The chat to submit the job in.")
    possible: bool
    reason: Problem | None


def _eligibility(tx: Tx, entry: Entry) -> Eligibility:
    error = regenerable.obstacle(tx, entry)
    return Eligibility(
        uid=entry.uid,
        chat=tx.session.get_one(Chat, entry.chat_id).name if entry.chat_id else None,
        possible=error is None,
        reason=error.problem if error else None,
    )


@router.get("/books/{book}/regeneration")
def list_eligibility(workspace: CurrentWorkspace, book: PathName, paging: Paged) -> Page[Eligibility]:
    """For each entry, whether it can be regenerated, or why not."""
    with workspace.read() as tx:
        return paging.of(entries.of(tx, books.get(tx, book)), lambda entry: _eligibility(tx, entry))


@router.get("/books/{book}/entries/{uid}/regeneration")
def get_eligibility(workspace: CurrentWorkspace, book: PathName, uid: Uid) -> Eligibility:
    """Whether the entry can be regenerated, or why not."""
    with workspace.read() as tx:
        return _eligibility(tx, entries.get(tx, books.get(tx, book), uid))
