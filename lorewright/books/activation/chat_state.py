"""Collecting the messages, books and settings that SillyTavern would use when it scans a chat for one entry."""

from pydantic import Field
from sqlalchemy import func, select

from lorewright import limits
from lorewright.books import books, entries, entry_sources
from lorewright.books.activation.diagnosis import ScanInput
from lorewright.books.activation.world_info import DEEPEST_SCAN, ScannedEntry, ScanSettings
from lorewright.books.books import book_of
from lorewright.chats import chat_header, chats
from lorewright.chats.messages import Message
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, StoredMessage
from lorewright.jsontext import as_index, object_at
from lorewright.ranges import Span, requested_span
from lorewright.text.strings import Name, as_name


class ActivationQuery(ScanSettings, extra="forbid"):
    uid: int = Field(ge=0, le=limits.INTEGER)
    book: Name | None = None
    """The book that holds the entry. The default is the chat's book."""
    at: int | None = Field(None, ge=0, lt=limits.INTEGER)
    """Check the reply to the message at this position. The default is the next reply."""
    speaker: Name | None = None
    """The character who replies. The default is the one who spoke last."""
    active_books: list[Name] = Field([], max_length=100)
    """The global, character and persona books that are switched on."""


def scan_input(tx: Tx, chat: Chat, query: ActivationQuery) -> ScanInput:
    entry = entries.get(tx, book_of(tx, chat, query.book), query.uid)
    scanned = ScannedEntry(entry.book.name, entry.data)
    active_books = list(dict.fromkeys(filter(None, [_bound_book(chat), *query.active_books])))

    last = chat.message_count - 1
    if query.at is not None:
        last = requested_span(0, query.at, first_new=0, message_count=chat.message_count).end
    recent = chats.messages(tx, chat, Span(max(0, last - DEEPEST_SCAN + 1), last))
    # We hide messages only after they are in a memory, so at an earlier point they were most likely visible.
    looking_back = last < chat.message_count - 1
    shown = ~StoredMessage.hidden | (StoredMessage.hidden_by_us & looking_back)
    names = chat.names
    characters = (m.speaker for m in reversed(recent) if not m.is_user and m.note_type is None)
    return ScanInput(
        entry=scanned,
        retired=entry.retired,
        sources=_source_messages(tx, entry),
        active_books=active_books,
        active_entries=[item for name in active_books for item in _scanned_entries(tx, name, entry, scanned)],
        recent=recent,
        visible=[m for m in recent if not m.hidden or (m.hidden_by_us and looking_back)],
        visible_count=tx.first(select(func.count()).where(chats.within(chat, Span(0, last)), shown)) or 0,
        user=names["user"],
        speaker=query.speaker or next(characters, names["char"]),
        settings=query,
    )


def _bound_book(chat: Chat) -> str | None:
    """Return the lorebook bound to the chat. In Memory Books' manual mode, the Memory Book is not bound."""
    book = chat.book.name if chat.book else None
    header = chat_header.updated(chat.header, boundary=chat.boundary, book=book, length=chat.message_count)
    return as_name(object_at(header, "chat_metadata").get("world_info"))


def _scanned_entries(tx: Tx, name: str, asked: Entry, asked_scanned: ScannedEntry) -> list[ScannedEntry]:
    """Return a book's entries, highest order first. A book that SillyTavern never sent here has none."""
    book = books.find(tx, name)
    found = (
        [asked_scanned if e is asked else ScannedEntry(name, entries.exported(e)) for e in entries.of(tx, book)]
        if book
        else []
    )
    return sorted(found, key=lambda scanned: -(as_index(scanned.data.get("order")) or 0))


def _source_messages(tx: Tx, entry: Entry) -> list[Message]:
    """Return the messages that the entry was made from, directly or through other entries."""
    found: list[Message] = []
    pending, seen = [entry], {entry}
    while pending:
        part = pending.pop()
        if part.chat_id:
            read = [id_ for id_, hash_ in entry_sources.of(tx, part).messages.items() if hash_]
            found += chats.messages_by_id(tx, tx.session.get_one(Chat, part.chat_id), read)
        pending += (further := set(entry_sources.parts_of(tx, part)) - seen)
        seen |= further
    return found
