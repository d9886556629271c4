from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import Counter, Page, Paged, PathName, Uid, moment, new_router
from lorewright.books import book_sync, books, entries, staleness
from lorewright.books.comparison import Comparison, compare
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, content_of, title_of
from lorewright.chats import chats
from lorewright.chats.sources import Staleness
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry
from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject

router = new_router("entries")

_ENTRY = "/books/{book}/entries/{uid}"


class EntryView(BaseModel):
    book: str
    uid: int
    revision: int
    kind: EntryKind
    tier: int | None
    number: int | None
    title: str
    chat: str | None
    start: int | None
    end: int | None
    excerpt: bool
    locked: bool
    deleted: bool
    in_use: bool
    stale: Staleness | None
    entry: JsonObject


class EntryPatch(BaseModel, extra="forbid"):
    entry: JsonObject = Field({}, description="The lorebook fields to replace, such as `content`, `comment` or `key`.")
    locked: bool | None = None
    base_revision: Counter | None = Field(None, description="Refuse the edit if the entry has changed since.")


class EntryRevisionView(BaseModel):
    revision: int
    action: Action
    job_id: str | None = Field(description="Null if the user wrote it.")
    created_at: datetime | None
    entry: JsonObject | None


class EntryRestore(BaseModel, extra="forbid"):
    revision: Counter


def entry_view(tx: Tx, entry: Entry, stale: dict[int, Staleness] | None = None) -> EntryView:
    if stale is None:
        stale = staleness.in_book(tx, entry.book)
    span = entry.span or None
    return EntryView(
        book=entry.book.name,
        uid=entry.uid,
        revision=entry.revision,
        kind=EntryKind(entry.kind),
        tier=entry.tier,
        number=entry.number,
        title=title_of(entry.data),
        chat=tx.session.get_one(Chat, entry.chat_id).name if entry.chat_id else None,
        start=span.start if span else None,
        end=span.end if span else None,
        excerpt=entry.excerpt,
        locked=entry.locked,
        deleted=entry.deleted,
        in_use=entries.in_use(entry),
        stale=stale.get(entry.id),
        entry=entries.exported(entry),
    )


def _entry(tx: Tx, book: str, uid: int, *, even_deleted: bool = False) -> Entry:
    return entries.get(tx, books.get(tx, book), uid, even_deleted=even_deleted)


@router.get("/books/{book}/entries")
def list_entries(
    workspace: CurrentWorkspace, book: PathName, paging: Paged, kind: EntryKind | None = None, deleted: bool = False
) -> Page[EntryView]:
    with workspace.read() as tx:
        found = books.get(tx, book)
        wanted = [
            e for e in entries.of(tx, found, even_deleted=True) if e.deleted == deleted and kind in (None, e.kind)
        ]
        stale = staleness.in_book(tx, found)
        return paging.of(wanted, lambda entry: entry_view(tx, entry, stale))


@router.get("/chats/{chat}/entries")
def list_chat_entries(workspace: CurrentWorkspace, chat: PathName, paging: Paged) -> Page[EntryView]:
    """Everything made from this chat, in any book, in story order, with the reason if it is stale.

    An entry with `message_changed`, `message_deleted`, `entry_changed`, `entry_deleted`, `entry_stale` or
    `range_missing` stays in use. One with `sources_gone` is exported as disabled.
    """
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        stale = staleness.in_chat(tx, found)
        return paging.of(entries.made_from(tx, found), lambda entry: entry_view(tx, entry, stale))


@router.get(_ENTRY)
def get_entry(workspace: CurrentWorkspace, book: PathName, uid: Uid) -> EntryView:
    with workspace.read() as tx:
        return entry_view(tx, _entry(tx, book, uid))


@router.patch(_ENTRY)
def change_entry(workspace: CurrentWorkspace, book: PathName, uid: Uid, patch: EntryPatch) -> EntryView:
    """Edit or lock an entry. No job changes a locked one."""
    with workspace.write() as tx:
        entry = _entry(tx, book, uid)
        if patch.base_revision is not None and entry.revision > patch.base_revision:
            raise Conflict("entry_changed", "The entry has changed since you read it.", "Read it again.")
        if "content" in patch.entry and entry.kind != EntryKind.LORE and not content_of(patch.entry).strip():
            raise Invalid("entry_empty", "An entry cannot be saved without any text.", "Write something, or delete it.")
        book_sync.edit(EntryWriter(tx), entry, entry.data | {key: v for key, v in patch.entry.items() if key != "uid"})
        if patch.locked is not None:
            entry.locked = patch.locked
        return entry_view(tx, entry)


@router.delete(_ENTRY, status_code=204)
def delete_entry(workspace: CurrentWorkspace, book: PathName, uid: Uid) -> None:
    """Delete an entry. Its history stays, so it can be restored. Deleting a summary re-enables its sources."""
    with workspace.write() as tx:
        EntryWriter(tx).delete(_entry(tx, book, uid))


@router.get(f"{_ENTRY}/revisions")
def list_revisions(workspace: CurrentWorkspace, book: PathName, uid: Uid, paging: Paged) -> Page[EntryRevisionView]:
    """The entry's revisions, newest first."""
    with workspace.read() as tx:
        return paging.of(
            entries.revisions(tx, _entry(tx, book, uid, even_deleted=True))[::-1],
            lambda r: EntryRevisionView(
                revision=r.number, action=r.action, job_id=r.job_id, created_at=moment(r.created_at), entry=r.data
            ),
        )


@router.get(f"{_ENTRY}/diff")
def compare_revisions(
    workspace: CurrentWorkspace,
    book: PathName,
    uid: Uid,
    old: Annotated[Counter, Query(alias="from")],
    new: Annotated[Counter | None, Query(alias="to", description="Left out: the latest.")] = None,
) -> Comparison:
    """Compare two revisions word by word."""
    with workspace.read() as tx:
        entry = _entry(tx, book, uid, even_deleted=True)
        return compare(
            entries.get_revision(tx, entry, old).data or {},
            entries.get_revision(tx, entry, new or entry.revision).data or {},
        )


@router.post(f"{_ENTRY}/restore")
def restore_entry(workspace: CurrentWorkspace, book: PathName, uid: Uid, restore: EntryRestore) -> EntryView:
    """Bring a revision back, as a new revision."""
    with workspace.write() as tx:
        entry = _entry(tx, book, uid, even_deleted=True)
        EntryWriter(tx).restore(entry, entries.get_revision(tx, entry, restore.revision))
        return entry_view(tx, entry)


@router.post(f"{_ENTRY}/confirm")
def confirm_entry(workspace: CurrentWorkspace, book: PathName, uid: Uid) -> EntryView:
    """Keep a stale entry as it is: it counts as fresh until its sources change again."""
    with workspace.write() as tx:
        entry = _entry(tx, book, uid)
        book_sync.confirm(tx, entry)
        return entry_view(tx, entry)
