"""Settings refer to books by name, so renaming a book has to reach them all."""

from lorewright.jsontext import JsonObject, merge_patch, object_at
from lorewright.store import books, chats, context_settings
from lorewright.store.database import Tx
from lorewright.store.side_prompts import SIDE_PROMPTS
from lorewright.store.tables import Book


def rename(tx: Tx, book: Book, name: str) -> None:
    old = book.name
    books.rename(tx, book, name)
    context_settings.follow_book(tx, old, name)
    for key, template in SIDE_PROMPTS.stored(tx).items():
        if template.book == old:
            SIDE_PROMPTS.put(tx, key, template.model_copy(update={"book": name}))
    tx.workspace.settings = _following(tx.workspace.settings, old, name)
    for chat in chats.every(tx):
        chat.settings = _following(chat.settings, old, name)


def _following(settings: JsonObject, old: str, new: str) -> JsonObject:
    moved = {key: new for key, book in object_at(settings, "side_prompts", "books").items() if book == old}
    return merge_patch(settings, {"side_prompts": {"books": moved}}) if moved else settings
