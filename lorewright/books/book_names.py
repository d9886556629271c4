"""Renaming a book, along with the settings, locks and linked entries that refer to it by name."""

from sqlalchemy import select

from lorewright.books import books, context_settings
from lorewright.books.books import LOCKS
from lorewright.books.cast.links import redirected
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind
from lorewright.books.trackers.side_prompt_library import SIDE_PROMPTS
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Entry
from lorewright.jsontext import JsonObject, merge_patch, object_at


def rename(tx: Tx, book: Book, name: str) -> None:
    old = book.name
    books.rename(tx, book, name)
    context_settings.update_references(tx, old, new_name=name)
    for key, template in SIDE_PROMPTS.stored(tx).items():
        if template.book == old:
            SIDE_PROMPTS.put(tx, key, template.model_copy(update={"book": name}))
    tx.workspace.settings = _with_book_renamed(tx.workspace.settings, old, name)
    for chat in chats.every(tx):
        chat.settings = _with_book_renamed(chat.settings, old, name)
        books.reassign(tx, chat, {old: name})
    for avatar, lock in LOCKS.stored(tx).items():
        if lock.book == old:
            LOCKS.put(tx, avatar, lock.model_copy(update={"book": name}))
    linked = select(Entry).where(Entry.kind.in_([EntryKind.MEMORY, EntryKind.PRIVATE]), ~Entry.deleted)
    for entry in tx.all(linked.join(Entry.book).filter_by(workspace_id=tx.workspace.id)):
        if (data := redirected(entry.data, {old: name})) != entry.data:
            EntryWriter(tx).change(entry, data, action=Action.RELINKED)


def _with_book_renamed(settings: JsonObject, old: str, new: str) -> JsonObject:
    moved = {key: new for key, book in object_at(settings, "side_prompts", "books").items() if book == old}
    return merge_patch(settings, {"side_prompts": {"books": moved}}) if moved else settings
