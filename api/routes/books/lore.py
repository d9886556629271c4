from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, Uid, new_router
from lorewright.books import books, entries
from lorewright.books.cast import chat_cast, copies
from lorewright.books.cast.links import is_copy
from lorewright.books.cast.members import Member
from lorewright.books.cast.routing import Destination, filter_allows, route
from lorewright.books.entry_fields import title_of
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.errors import NotFound
from lorewright.library.chat_settings import settings_of

router = new_router("cast")


class SuppliedBook(BaseModel):
    name: str
    role: Literal["main", "character"]
    members: list[str]
    uids: list[int] = Field(description="The entries in use that the speaker's character filter lets through.")


class SuppliedLore(BaseModel):
    books: list[SuppliedBook]
    withheld: list[str] = Field(description="The other members' books, which must stay out of this request.")


class LinkView(BaseModel):
    book: str
    uid: int
    title: str
    canonical: bool


def _supplied(tx: Tx, destination: Destination, speaker: Member | None) -> SuppliedBook | None:
    if not (destination.book and (book := books.find(tx, destination.book))):
        return None
    in_use = filter(entries.in_use, entries.of(tx, book))
    return SuppliedBook(
        name=book.name,
        role="main" if destination.canonical else "character",
        members=[member.id for member in destination.members],
        uids=[entry.uid for entry in in_use if speaker is None or filter_allows(entry.data, speaker)],
    )


@router.get("/chats/{chat}/lore")
def get_lore(
    workspace: CurrentWorkspace,
    chat: PathName,
    speaker: Annotated[str | None, Query(description="In a group: the card's avatar file, or its name.")] = None,
    cast: Annotated[list[str] | None, Query(description="In Narrator Mode, instead of the active cast.")] = None,
) -> SuppliedLore:
    """The books and entries that one request gets. Without a speaker, a group gets only its main book."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        whole = chat_cast.of(tx, found, settings_of(tx, found))
        member = whole.named(speaker) if speaker and whole.kind == "group" else None
        if speaker and whole.kind == "group" and member is None:
            raise NotFound("member_not_found", f"No one member of the group is {speaker!r}.", "Give the avatar file.")
        if whole.kind == "narrator":
            wanted = (m for m in whole.members if (m.active if cast is None else m.id in cast and not m.retired))
            destinations = route(whole, [present.id for present in wanted])
        else:
            destinations = route(whole, [member.id]) if member else route(whole)[:1]
        given = {destination.book for destination in destinations}
        return SuppliedLore(
            books=[book for destination in destinations if (book := _supplied(tx, destination, member))],
            withheld=[other.book for other in route(whole) if other.book and other.book not in given],
        )


@router.get("/books/{book}/entries/{uid}/links")
def list_links(workspace: CurrentWorkspace, book: PathName, uid: Uid, paging: Paged) -> Page[LinkView]:
    """The entries in other books that tell the same scene."""
    with workspace.read() as tx:
        return paging.of(
            copies.linked_to(tx, entries.get(tx, books.get(tx, book), uid)),
            lambda e: LinkView(book=e.book.name, uid=e.uid, title=title_of(e.data), canonical=not is_copy(e.data)),
        )
