from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.books.entries import EntryView, entry_view
from api.wire import Page, Paged, PathName, new_router
from lorewright.books import books, entries
from lorewright.books.clips import clips
from lorewright.books.clips.clip_text import Activation, Clip, activation_of, topic_of
from lorewright.books.clips.clips import Clipping
from lorewright.books.clips.topical_clips import ClipSources
from lorewright.books.entry_fields import EntryKind, content_of, keywords_of, title_of
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Entry
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.strings import Name

router = new_router("clips")


class ClipPreview(BaseModel):
    book: str | None = Field(description="Null if saving will create it.")
    uid: int | None
    revision: int | None = Field(description="Pass this as `base_revision` to save exactly what was previewed.")
    title: str
    before: str
    content: str
    keywords: list[str]
    activation: Activation
    tokens: int
    duplicate: bool = Field(description="The clip already holds this text, so it is not added again.")


class ListedEntry(BaseModel):
    book: str
    uid: int
    title: str


class TopicalClipView(ListedEntry):
    topic: str
    keywords: list[str]
    sources: int = Field(description="How many memories and summaries it has read.")
    unread: list[int] = Field(description="The uids that an update would read.")


class Compactable(ListedEntry):
    kind: EntryKind
    tokens: int
    constant: bool
    locked: bool


def _entries(tx: Tx, chat: str, book: str | None) -> list[Entry]:
    own = chats.get(tx, chat).book
    found = books.get(tx, book) if book else own
    return entries.of(tx, found) if found else []


@router.post("/chats/{chat}/clips/preview")
def preview_clip(workspace: CurrentWorkspace, chat: PathName, clipping: Clipping) -> ClipPreview:
    """The entry as it is and as it would be. Nothing is saved."""
    with workspace.read() as tx:
        plan = clips.plan(tx, chats.get(tx, chat), clipping)
        old, content = plan.target.data if plan.target else {}, content_of(plan.data)
        return ClipPreview(
            book=plan.book.name if plan.book else None,
            uid=clipping.uid,
            revision=plan.target.revision if plan.target else None,
            title=title_of(plan.data),
            before=content_of(old),
            content=content,
            keywords=keywords_of(plan.data),
            activation=activation_of(plan.data),
            tokens=estimate_tokens(content),
            duplicate=bool(clipping.text and Clip.of(old).has(clipping.text)),
        )


@router.post("/chats/{chat}/clips")
def save_clip(workspace: CurrentWorkspace, chat: PathName, clipping: Clipping) -> EntryView:
    """Save text word for word, in a new clip or at the end of one. No model is called.

    A clip is any entry whose title ends in `[STMB Clip]`. Its bullets stand between `=== Title ===` and `=== END Title
    ===`, and text outside these markers stays. It is the user's own edit, so locks do not stop it.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        return entry_view(tx, clips.save(tx, found, clips.plan(tx, found, clipping)))


@router.get("/chats/{chat}/topical-clips")
def list_topical_clips(
    workspace: CurrentWorkspace, chat: PathName, paging: Paged, book: Name | None = None
) -> Page[TopicalClipView]:
    """The Topical Clips, each with the sources that are new or changed since it was written."""

    def view(entry: Entry) -> TopicalClipView:
        reading = ClipSources(tx, entry.book, entry)
        return TopicalClipView(
            book=entry.book.name,
            uid=entry.uid,
            title=title_of(entry.data),
            topic=topic_of(entry.data) or "",
            keywords=keywords_of(entry.data),
            sources=len(reading.hashes),
            unread=[source.uid for source in reading.unread()],
        )

    with workspace.read() as tx:
        return paging.of([e for e in _entries(tx, chat, book) if e.kind == EntryKind.CLIP and topic_of(e.data)], view)


@router.get("/chats/{chat}/compactable")
def list_compactable(
    workspace: CurrentWorkspace, chat: PathName, paging: Paged, book: Name | None = None
) -> Page[Compactable]:
    """The memories, summaries, trackers and clips that are in use, longest first."""
    with workspace.read() as tx:
        found = [
            Compactable(
                book=entry.book.name,
                uid=entry.uid,
                title=title_of(entry.data),
                kind=EntryKind(entry.kind),
                tokens=estimate_tokens(content_of(entry.data)),
                constant=activation_of(entry.data) == "constant",
                locked=entry.locked,
            )
            for entry in _entries(tx, chat, book)
            if entry.kind not in (EntryKind.LORE, EntryKind.PRIVATE)
            and entries.in_use(entry)
            and content_of(entry.data).strip()
        ]
        return paging.of(sorted(found, key=lambda item: -item.tokens))
