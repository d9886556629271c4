from typing import Annotated

from fastapi import Header, Query, Request, Response
from pydantic import BaseModel, Field

from api.errors import PreconditionFailed
from api.gate import CurrentWorkspace
from api.wire import (
    FILE_BODY,
    Counter,
    FileBytes,
    JsonResponse,
    Page,
    Paged,
    PathName,
    lists_etag,
    new_router,
    not_modified,
)
from lorewright.books import book_names, book_sync, books, entries
from lorewright.db.database import Tx
from lorewright.db.tables import Book
from lorewright.formats.lorebook_file import read_lorebook
from lorewright.jsontext import JsonObject
from lorewright.text.strings import Name

router = new_router("books")


class BookSummary(BaseModel):
    name: str
    revision: int
    read_only: bool
    awaited: bool = Field(description="A chat names this book, and its file has not been sent yet.")

    @classmethod
    def of(cls, book: Book) -> "BookSummary":
        return cls.model_validate(book, from_attributes=True)


class BookPatch(BaseModel, extra="forbid"):
    name: Name | None = Field(None, description="Renames the book.")
    read_only: bool | None = None


class EntryChange(BaseModel):
    uid: int
    revision: int
    entry: JsonObject | None = Field(description="Null if it was deleted.")


class Changes(Page[EntryChange]):
    revision: int = Field(description="Pass this as `since` next time.")
    fields: JsonObject = Field(description="The book's own fields, beside its entries.")

    @classmethod
    def of(cls, tx: Tx, book: Book, since: int, limit: int) -> "Changes":
        changed = book_sync.changed_since(tx, book, since, limit + 1)
        page, more = changed[:limit], len(changed) > limit
        return cls(
            items=[
                EntryChange(uid=e.uid, revision=e.changed, entry=None if e.deleted else entries.exported(e))
                for e in page
            ],
            next=str(page[-1].changed) if more else None,
            revision=page[-1].changed if more else book.revision,
            fields=book.fields,
        )


class Push(BaseModel, extra="forbid"):
    changes: list[book_sync.Edit]


class PushResult(BaseModel):
    conflicts: list[int] = Field(description="Uids that both sides changed. The other text is in the entry's history.")


def _etag(book: Book) -> str:
    return f'"{book.workspace_id}-{book.revision}"'


def _file(tx: Tx, book: Book) -> Response:
    return JsonResponse(books.export(tx, book), headers={"ETag": _etag(book), "Cache-Control": "private, no-cache"})


@router.get("/books")
def list_books(workspace: CurrentWorkspace, paging: Paged) -> Page[BookSummary]:
    with workspace.read() as tx:
        return paging.of(books.every(tx), BookSummary.of)


@router.get("/books/{book}")
def get_book(workspace: CurrentWorkspace, book: PathName, request: Request, response: Response) -> Response:
    """The book as a lorebook file that SillyTavern imports."""
    with workspace.read() as tx:
        found = books.get(tx, book)
        return not_modified(request, response, _etag(found)) or _file(tx, found)


@router.put("/books/{book}", openapi_extra=FILE_BODY)
def put_book(
    workspace: CurrentWorkspace,
    book: PathName,
    body: FileBytes,
    if_match: Annotated[str | None, Header()] = None,
    merge: Annotated[bool, Query(description="Move entries that jobs wrote off the uids of the file's own.")] = False,
) -> Response:
    """Add and update entries by uid. Absent entries are deleted only with a current `If-Match`.

    It takes a lorebook or a character card. With `merge`, entries that jobs wrote move to free uids instead of being
    replaced. Unknown entries and fields pass through, and Lorewright's own entries carry the field `lorewright`.
    """
    file = read_lorebook(body)
    with workspace.write() as tx:
        found = books.find(tx, book)
        current = found is not None and lists_etag(if_match, _etag(found))
        if if_match and not current and not (found and if_match == "*"):
            raise PreconditionFailed("book_changed", "The book has changed since you read it.", "Read it again.")
        found = found or books.create(tx, book)
        book_sync.put(tx, found, file, delete_absent=current, merge=merge)
        return _file(tx, found)


@router.patch("/books/{book}")
def change_book(workspace: CurrentWorkspace, book: PathName, patch: BookPatch) -> BookSummary:
    """Rename the book or make it read-only. No job changes a read-only book."""
    with workspace.write() as tx:
        found = books.get(tx, book)
        if patch.name:
            book_names.rename(tx, found, patch.name)
        if patch.read_only is not None:
            found.read_only = patch.read_only
        return BookSummary.of(found)


@router.delete("/books/{book}", status_code=204)
def delete_book(workspace: CurrentWorkspace, book: PathName) -> None:
    """Erase the book with its history. What it covered becomes gaps."""
    with workspace.write() as tx:
        books.erase(tx, books.get(tx, book))
    workspace.engine.database.scrub()


@router.get("/books/{book}/changes")
def pull_changes(
    workspace: CurrentWorkspace, book: PathName, paging: Paged, since: Annotated[Counter, Query()] = 0
) -> Changes:
    """Each entry that changed after `since`, as it is now. Applying them twice is harmless."""
    with workspace.read() as tx:
        return Changes.of(tx, books.get(tx, book), paging.cursor or since, paging.limit)


@router.post("/books/{book}/changes")
def push_changes(workspace: CurrentWorkspace, book: PathName, push: Push) -> PushResult:
    """Apply the user's edits. Where a job changed the same field meanwhile, the user's text wins.

    A null `entry` deletes, and a null `base_revision` adds; a job's entry that took its uid meanwhile moves. A
    tracker's two texts are merged by lines and sentences. If both changed one sentence, the user's wins and the
    checkpoint goes back, so the next run reads the later messages again.
    """
    with workspace.write() as tx:
        return PushResult(conflicts=book_sync.push(tx, books.get(tx, book), push.changes))
