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
    writer: EntryWriter, book: Book, chat: Chat, span: Span, titles: TitleFormat, settings: EntrySettings
) -> int:
    """Return the number for a new memory of `span`, moving later memories up as far as the first free number."""
    tx = writer.tx
    ending_later = tx.all(_ENDING_LATER, book=book.id, chat=chat.id, end=span.end)
    if not (later := [entry for entry in ending_later if (entry.start or 0) > span.start]):
        return entries.next_number(tx, book, 0)

    earlier = _OWN.where(Entry.end < span.start).order_by(Entry.end.desc()).limit(1)
    previous = tx.one(earlier, book=book.id, chat=chat.id)
    after = (previous.number or 0) if previous else 0
    taken = set(tx.all(_NUMBERED.with_only_columns(Entry.number), book=book.id))
    free = (number for number in count(after + 1) if number not in taken)
    free_numbers = [next(free)]
    if any(after < (entry.number or 0) < free_numbers[0] for entry in later):
        free_numbers += islice(free, _other_queued_memories(writer, before=min(entry.start or 0 for entry in later)))
    movable = {n: entry for entry in later if after < (n := entry.number or 0) < free_numbers[-1] and not entry.locked}
    first, *_ = numbers = sorted([*movable, *free_numbers])
    for old, new in zip(sorted(movable), numbers[len(free_numbers) :], strict=True):
        entry = movable[old]
        data = renumbered(entry.data, titles, old, new)
        if entry.data.get("order") == settings.order(old):
            data["order"] = settings.order(new)
        writer.change(entry, data, action=Action.RENUMBERED, number=new)
    return first


def _other_queued_memories(writer: EntryWriter, before: int) -> int:
    """Count the other memories queued before `before`. Making room for all at once saves repeated renumbering."""
    job = jobs.find(writer.tx, writer.job_id) if writer.job_id else None
    return max(0, lanes.count_before(writer.tx, job, before) - 1) if job else 0
