"""Collecting the messages, books and settings that SillyTavern would use when it scans a chat for one entry."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from lorewright import limits
from lorewright.books import books, entries, entry_sources
from lorewright.books.activation.diagnosis import ScanInput
from lorewright.books.activation.world_info import DEEPEST_SCAN, ScannedEntry, ScanSettings, Trigger
from lorewright.books.books import book_of
from lorewright.books.cast.members import without_extension
from lorewright.chats import chat_header, chats
from lorewright.chats.messages import Message
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, StoredMessage
from lorewright.jsontext import object_at
from lorewright.library.settings import WorldInfoSettings
from lorewright.ranges import Span, requested_span
from lorewright.text.strings import Name, as_name, well_formed


class ActivationQuery(BaseModel, extra="forbid", use_attribute_docstrings=True):  # `Documented` cannot do queries
    """A World Info setting that is not given is taken from the chat's `world_info` setting."""

    uid: int = Field(ge=0, le=limits.INTEGER)
    book: Name | None = None
    """The book that holds the entry. The default is the chat's book."""
    at: int | None = Field(None, ge=0, lt=limits.INTEGER)
    """Check the reply to the message at this position. The default is the next reply."""
    speaker: Name | None = None
    """Who replies: an avatar file, a store's key or a name. The default is the character who spoke last."""
    active_books: list[Name] = Field([], max_length=100)
    """The global, character and persona books that are switched on."""
    trigger: Trigger = "normal"
    scan_depth: int | None = Field(None, ge=0, le=DEEPEST_SCAN)
    include_names: bool | None = None
    case_sensitive: bool | None = None
    match_whole_words: bool | None = None
    recursive: bool | None = None
    max_recursion_steps: int | None = Field(None, ge=0)
    """The most rounds that a scan may take. 0 means no limit."""
    budget: int | None = Field(None, ge=1)
    """The token budget for all entries together."""

    def settings_over(self, stored: WorldInfoSettings, context_tokens: int | None) -> ScanSettings:
        given = self.model_dump(include=set(ScanSettings.model_fields), exclude_none=True)
        return ScanSettings.model_validate(stored.model_dump() | {"budget": stored.budget_for(context_tokens)} | given)


CardFinder = Callable[[str], tuple[str, str] | None]
"""Takes a speaker in any form. Returns their name and their card's file name without its extension, if known."""


def scan_input(tx: Tx, chat: Chat, query: ActivationQuery, settings: ScanSettings, card_of: CardFinder) -> ScanInput:
    entry = entries.get(tx, book_of(tx, chat, query.book), query.uid)
    scanned = ScannedEntry(entry.book.name, entry.data)
    bound = _bound_book(chat)
    active_books = list(dict.fromkeys(filter(None, [bound, *query.active_books])))

    last = chat.message_count - 1
    if query.at is not None:
        last = requested_span(0, query.at, first_new=0, message_count=chat.message_count).end
    recent = chats.messages(tx, chat, Span(max(0, last - DEEPEST_SCAN + 1), last))
    # We hide messages only after they are in a memory, so at an earlier point they were most likely visible.
    looking_back = last < chat.message_count - 1
    shown = ~StoredMessage.hidden | (StoredMessage.hidden_by_us & looking_back)
    names = chat.names
    speaker, speaker_file = _speaker(query.speaker, recent, card_of, names["char"])
    # SillyTavern puts the chat's book first, and sorts the entries of its global books together.
    loaded = [item for name in active_books for item in _scanned_entries(tx, name, entry, scanned)]
    return ScanInput(
        entry=scanned,
        retired=entry.retired,
        sources=_source_messages(tx, entry),
        active_books=active_books,
        active_entries=sorted(loaded, key=lambda item: (item.book != bound, -item.order)),
        recent=recent,
        visible=[m for m in recent if not m.hidden or (m.hidden_by_us and looking_back)],
        visible_count=tx.first(select(func.count()).where(chats.within(chat, Span(0, last)), shown)) or 0,
        user=names["user"],
        speaker=speaker,
        speaker_file=speaker_file,
        settings=settings,
    )


def _speaker(asked: str | None, recent: Sequence[Message], card_of: CardFinder, usual: str) -> tuple[str, str]:
    """Return the speaker's name and card file. A group's messages also record the files of members who have left."""
    replies = (m for m in reversed(recent) if m.is_reply)
    spoken = [(m.speaker, without_extension(well_formed(m.data.get("original_avatar")))) for m in replies]
    if asked is None:
        name, file = spoken[0] if spoken else (usual, "")
        return (name, file) if file else card_of(name) or (name, name)
    is_meant = (
        (name, file)
        for name, file in spoken
        if file and (file in (asked, without_extension(asked)) or name.casefold() == asked.casefold())
    )
    return card_of(asked) or next(is_meant, (asked, without_extension(asked)))


def _bound_book(chat: Chat) -> str | None:
    """Return the lorebook bound to the chat. In Memory Books' manual mode, the Memory Book is not bound."""
    book = chat.book.name if chat.book else None
    header = chat_header.updated(chat.header, boundary=chat.boundary, book=book, length=chat.message_count)
    return as_name(object_at(header, "chat_metadata").get("world_info"))


def _scanned_entries(tx: Tx, name: str, asked: Entry, asked_scanned: ScannedEntry) -> list[ScannedEntry]:
    """Return a book's entries. A book that SillyTavern never sent here has none."""
    book = books.find(tx, name)
    found = entries.of(tx, book) if book else []
    return [asked_scanned if e is asked else ScannedEntry(name, entries.exported(e)) for e in found]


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
