"""Keeping a chat's memories numbered in story order, whatever order they are written in."""

from itertools import count

from sqlalchemy import select

from lorewright.store import entries
from lorewright.store.entries import Editor
from lorewright.store.tables import Action, Book, Chat, Entry
from lorewright.story.entries import EntrySettings, renumbered
from lorewright.story.ranges import Span
from lorewright.story.titles import TitleFormat


def make_room(editor: Editor, book: Book, chat: Chat, span: Span, titles: TitleFormat, settings: EntrySettings) -> int:
    """The number for a new memory of `span`. Later memories move up, as far as the first number that is free."""
    tx = editor.tx
    numbered = select(Entry).filter_by(book_id=book.id, tier=0, deleted=False, retired=False)
    numbered = numbered.where(Entry.number.is_not(None))
    own = numbered.filter_by(chat_id=chat.id)
    later = [entry for entry in tx.all(own.where(Entry.end > span.end)) if (entry.start or 0) > span.start]
    if not later:
        return entries.next_number(tx, book, 0)

    previous = tx.first(own.where(Entry.end < span.start).order_by(Entry.end.desc()))
    after = (previous.number or 0) if previous else 0
    taken = set(tx.all(numbered.with_only_columns(Entry.number)))
    free = next(number for number in count(after + 1) if number not in taken)
    movable = {n: entry for entry in later if after < (n := entry.number or 0) < free and not entry.locked}
    first, *rest = sorted([*movable, free])
    for old, new in zip(sorted(movable), rest, strict=True):
        entry = movable[old]
        data = renumbered(entry.data, titles, old, new)
        if entry.data.get("order") == settings.order(old):
            data["order"] = settings.order(new)
        editor.change(entry, data, action=Action.RENUMBERED, number=new)
    return first
