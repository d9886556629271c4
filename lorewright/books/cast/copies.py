"""Linked entries: a scene's canonical memory in the main book, and its copies in the characters' books."""

from sqlalchemy import select

from lorewright.books.cast import links
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, renumbered, wording_of
from lorewright.books.titles import TitleFormat
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry
from lorewright.jsontext import as_index


def linked_to(tx: Tx, entry: Entry) -> list[Entry]:
    """Return the other entries for the same scene of the same chat, the canonical one first."""
    if (link := links.link_of(entry.data)) is None:
        return []
    alike = select(Entry).filter_by(chat_id=entry.chat_id, start=entry.start, kind=EntryKind.MEMORY, deleted=False)
    found = tx.all(alike.join(Entry.book).where(Book.workspace_id == tx.workspace.id, Entry.id != entry.id))
    linked = [other for other in found if links.link_of(other.data) == link]
    return sorted(linked, key=lambda other: (links.is_copy(other.data), other.book.name))


def relink_to_uid(writer: EntryWriter, canonical: Entry, uid: int) -> None:
    """Before a canonical entry gets a new uid, point its own link and those of its copies at that uid."""
    if links.link_of(canonical.data) and not links.is_copy(canonical.data):
        for entry in (*linked_to(writer.tx, canonical), canonical):
            writer.change(entry, links.pointing_at(entry.data, uid), action=Action.RELINKED)


def are_identical(one: Entry, other: Entry) -> bool:
    """Whether two entries are linked and have the same wording, so that one new text can replace both."""
    link = links.link_of(one.data)
    return link is not None and link == links.link_of(other.data) and wording_of(one.data) == wording_of(other.data)


def inclusion_groups(tx: Tx, books: list[Book]) -> set[str]:
    found = tx.all(select(Entry.data).where(Entry.book_id.in_([book.id for book in books]), ~Entry.deleted))
    return {name for data in found if isinstance(name := data.get(links.INCLUSION_GROUP), str)}


def has_own_numbering(tx: Tx, book: Book, chat: Chat) -> bool:
    """Whether the book is numbered separately: it holds another chat's memories, or ones written for it alone."""
    memories = tx.all(select(Entry).filter_by(book_id=book.id, tier=0, deleted=False))
    return any(entry.chat_id != chat.id or entry.number != entry.data.get(links.NUMBER) for entry in memories)


def renumber_copies(writer: EntryWriter, main: Book, chat: Chat, after: int, titles: TitleFormat) -> None:
    """Renumber the copies of the memories that were moved up when a new memory filled a gap."""
    tx = writer.tx
    later = select(Entry).filter_by(book_id=main.id, chat_id=chat.id, tier=0, deleted=False).where(Entry.number > after)
    moved = {
        entry: (old, entry.number)
        for entry in tx.all(later)
        if entry.number and (old := as_index(entry.data.get(links.NUMBER))) is not None and old != entry.number
    }
    family = {canonical: linked_to(tx, canonical) for canonical in moved}
    in_step = {
        book for book in {c.book for each in family.values() for c in each} if not has_own_numbering(tx, book, chat)
    }
    for canonical, (old, new) in moved.items():
        for entry in (canonical, *family[canonical]):
            if not (entry.locked or entry.book.read_only):
                follows = entry.book in in_step
                data = (renumbered(entry.data, titles, old, new) if follows else entry.data) | {links.NUMBER: new}
                writer.change(entry, data, action=Action.RENUMBERED, number=new if follows else entry.number)
