"""Routes for reviewing a draft: its related entries, and text comparison."""

from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.books import entries
from lorewright.books.comparison import Piece, compare_text
from lorewright.books.entry_fields import title_of
from lorewright.db.tables import Entry
from lorewright.jsontext import JsonObject
from lorewright.queue import controls, jobs
from worker.engine.commit import stored_changes
from worker.kinds.changes import StoryChanges

router = new_router("jobs")

_LONGEST_TEXT = 200_000


class EntryText(BaseModel):
    book: str
    uid: int
    title: str
    entry: JsonObject

    @classmethod
    def of(cls, entry: Entry) -> "EntryText":
        return cls(book=entry.book.name, uid=entry.uid, title=title_of(entry.data), entry=entries.exported(entry))


class DraftEntries(BaseModel):
    targets: list[EntryText] = Field(description="What approving the draft would overwrite.")
    sources: list[EntryText] = Field(description="What it was made from.")


class TextPair(BaseModel, extra="forbid"):
    before: str = Field(max_length=_LONGEST_TEXT)
    after: str = Field(max_length=_LONGEST_TEXT)


class Difference(BaseModel):
    pieces: list[Piece]


@router.get("/jobs/{job_id}/draft-entries")
def get_draft_entries(workspace: CurrentWorkspace, job_id: PathName) -> DraftEntries:
    """The entries that the job's draft would overwrite or was made from, as they are now."""
    with workspace.read() as tx:
        job = jobs.get(tx, job_id)
        controls.require_review(job)
        changes = stored_changes(job)
        assert isinstance(changes, StoryChanges)
        targets, sources = (
            [EntryText.of(entry) for entry_id in ids if (entry := entries.by_id(tx, entry_id))]
            for ids in (changes.targets, changes.sources.entries)
        )
        return DraftEntries(targets=targets, sources=sources)


@router.post("/compare")
def compare_texts(_: CurrentWorkspace, texts: TextPair) -> Difference:
    """What differs between two texts, word by word. Nothing is stored.

    Each text may have 200,000 characters.
    """
    return Difference(pieces=compare_text(texts.before, texts.after))
