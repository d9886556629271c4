"""Keeping a chat's memories numbered in story order, whatever order they are written in."""

from itertools import count, islice

from sqlalchemy import bindparam, select

from lorewright.books import entries
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import renumbered
from lorewright.books.titles import TitleFormat
from lorewright.db.tables import Action, Book, Chat, Entry
from lorewright.llm.memory_style import EntrySettings
from lorewright.queue import jobs, lanes
from lorewright.ranges import Span

_NUMBERED = select(Entry).where(
    Entry.book_id == bindparam("book"), Entry.tier == 0, Entry.number.is_not(None), ~Entry.deleted, ~Entry.retired
)
_OWN = _NUMBERED.where(Entry.chat_id == bindparam("chat"))
_ENDING_LATER = _OWN.where(Entry.end > bindparam("end"))


def make_room(
    editor: EntryWriter, book: Book, chat: Chat, span: Span, titles: TitleFormat, settings: EntrySettings
) -> int:
    """The number for a new memory of `span`. Later memories move up, as far as the first number that is free."""
    tx = editor.tx
    ending_later = tx.all(_ENDING_LATER, book=book.id, chat=chat.id, end=span.end)
    if not (later := [entry for entry in ending_later if (entry.start or 0) > span.start]):
        return entries.next_number(tx, book, 0)

    earlier = _OWN.where(Entry.end < span.start).order_by(Entry.end.desc()).limit(1)
    previous = tx.one(earlier, book=book.id, chat=chat.id)
    after = (previous.number or 0) if previous else 0
    taken = set(tx.all(_NUMBERED.with_only_columns(Entry.number), book=book.id))
    free = (number for number in count(after + 1) if number not in taken)
    openings = [next(free)]
    if any(after < (entry.number or 0) < openings[0] for entry in later):
        openings += islice(free, _others_on_their_way(editor, before=min(entry.start or 0 for entry in later)))
    movable = {n: entry for entry in later if after < (n := entry.number or 0) < openings[-1] and not entry.locked}
    first, *_ = numbers = sorted([*movable, *openings])
    for old, new in zip(sorted(movable), numbers[len(openings) :], strict=True):
        entry = movable[old]
        data = renumbered(entry.data, titles, old, new)
        if entry.data.get("order") == settings.order(old):
            data["order"] = settings.order(new)
        editor.change(entry, data, action=Action.RENUMBERED, number=new)
    return first


def _others_on_their_way(editor: EntryWriter, before: int) -> int:
    """Making room for a whole catch-up at once spares each later memory a revision for every chunk."""
    job = jobs.find(editor.tx, editor.job_id) if editor.job_id else None
    return max(0, lanes.count_before(editor.tx, job, before) - 1) if job else 0
