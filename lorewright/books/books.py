"""Creating, finding and binding books, and the locks that tie a book to a character's card."""

from collections.abc import Mapping

from pydantic import BaseModel
from sqlalchemy import select

from lorewright.books import entries
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat
from lorewright.errors import Conflict, NotFound
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import patch_settings, settings_of
from lorewright.library.documents import Collection
from lorewright.text.strings import Name, new_book_name


class Lock(BaseModel, extra="forbid"):
    name: Name
    book: Name


LOCKS = Collection("character_lock", Lock)
"""The locks, by the card's avatar file."""


def find(tx: Tx, name: str) -> Book | None:
    return tx.row(Book, workspace_id=tx.workspace.id, name=name)


def get(tx: Tx, name: str) -> Book:
    if book := find(tx, name):
        return book
    raise NotFound("book_not_found", f"There is no book {name!r}.", "Import its file first, or choose another book.")


def every(tx: Tx) -> list[Book]:
    return tx.all(select(Book).filter_by(workspace_id=tx.workspace.id).order_by(Book.name))


def create(tx: Tx, name: str, *, awaited: bool = False) -> Book:
    book = Book(workspace_id=tx.workspace.id, name=name, awaited=awaited, revision=tx.next_revision())
    tx.session.add(book)
    tx.session.flush()
    return book


def rename(tx: Tx, book: Book, name: str) -> None:
    if find(tx, name) not in (None, book):
        raise Conflict("book_exists", f"There is already a book {name!r}.", "Choose another name.")
    book.name = name


def erase(tx: Tx, book: Book) -> None:
    tx.session.delete(book)
    tx.session.flush()


def reassign(tx: Tx, chat: Chat, new_names: Mapping[str, str]) -> None:
    """Point the chat's cast at other books."""
    cast = settings_of(tx, chat).cast
    if (moved := cast.with_books(new_names)) != cast:
        patch_settings(tx, chat, {"cast": moved.model_dump(exclude_defaults=True)})


def set_fields(tx: Tx, book: Book, fields: JsonObject) -> None:
    if fields != book.fields:
        book.fields, book.revision = fields, tx.next_revision()


def find_or_await(tx: Tx, name: str) -> Book:
    return find(tx, name) or create(tx, name, awaited=True)


def for_saving(tx: Tx, chat: Chat) -> Book:
    """Return the chat's book. If it has none, create and bind one, provided that its settings allow that."""
    if chat.book is None:
        settings = settings_of(tx, chat)
        if not settings.auto_create_book:
            raise no_book()
        taken = {book.name.casefold() for book in every(tx)}
        bind(tx, chat, create(tx, new_book_name(settings.book_name_template, chat.names, taken)))
    assert chat.book
    return chat.book


def bind(tx: Tx, chat: Chat, book: Book | None) -> None:
    chat.book = book
    tx.session.flush()


def no_book() -> NotFound:
    hint = "Choose a book, or turn on “Create a book when a chat has none”, which works outside Manual Mode."
    return NotFound("book_missing", "This chat has no Memory Book.", hint)


def export(tx: Tx, book: Book) -> JsonObject:
    return {"entries": {str(entry.uid): entries.exported(entry) for entry in entries.of(tx, book)}, **book.fields}


def book_of(tx: Tx, chat: Chat, name: str | None) -> Book:
    """Return the named book, or else the chat's own."""
    book = get(tx, name) if name else chat.book
    if book is None:
        raise no_book()
    return book
