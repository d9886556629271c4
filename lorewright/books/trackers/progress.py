"""A tracker's entry, and how far it has read. The checkpoint is derived from the sources, not stored."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from lorewright.books import books, cached, entries, entry_sources, lineage
from lorewright.books.entry_fields import EntryKind, chat_named_by, span_named_by, title_of
from lorewright.books.trackers import macros
from lorewright.books.trackers.tracker import Tracker
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, StoredMessage
from lorewright.errors import Problem
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import SidePromptChoices
from lorewright.ranges import Span

_RECENT_SPEAKERS = 100
_COUNTED_BY_KIND: dict[str, str] = {EntryKind.CLIP: "memclips", EntryKind.TRACKER: "memside"}


def standard_macros(tx: Tx, chat: Chat, now: float, wanted: Container[str] = macros.STANDARD) -> dict[str, str]:
    """Return the values of the standard macros. Those that need a query are included only if `wanted`."""
    values = chat.names | macros.clock(datetime.fromtimestamp(now)) | {"newline": "\n"}
    if "group" in wanted:
        recent = chats.messages(tx, chat, Span(chat.message_count - _RECENT_SPEAKERS, chat.message_count - 1))
        speakers = {message.speaker for message in recent if not message.is_user and message.note_type is None}
        values["group"] = ", ".join(sorted(speakers)) or values["char"]
    if any(name in wanted for name in macros.COUNTS):
        values |= entry_counts(tx, chat)
    return values


def entry_counts(tx: Tx, chat: Chat) -> dict[str, str]:
    """Return the values of the macros that count the entries in the chat's Memory Book."""

    def count_entries() -> dict[str, str]:
        query = select(Entry.kind, Entry.tier, func.count()).filter_by(book_id=chat.book_id, deleted=False)
        rows = tx.session.execute(query.group_by(Entry.kind, Entry.tier))
        counts = {_COUNTED_BY_KIND.get(kind, f"memtier{tier}"): count for kind, tier, count in rows}
        return {name: str(counts.get(name, 0)) for name in macros.COUNTS}

    return cached.value(tx, chat, "entry counts", count_entries)


@dataclass
class TrackerProgress:
    """A tracker's state in one chat."""

    tx: Tx
    chat: Chat
    choices: SidePromptChoices
    tracker: Tracker

    @cached_property
    def _target(self) -> tuple[Book | None, list[Problem]]:
        warnings: list[Problem] = []
        for name in (self.choices.books.get(self.tracker.key), self.tracker.template.book):
            if name == "":
                break
            if name and (book := books.find(self.tx, name)):
                return book, warnings
            if name:
                message = f"There is no book {name!r}, so {self.tracker.name!r} is kept in the next book in line."
                warnings.append(
                    Problem(code="target_book_missing", message=message, hint="Import it, or pick another.")
                )
        return self.chat.book, warnings

    @property
    def book(self) -> Book | None:
        """The tracker's book, or `None` if that is the chat's own book and the chat has none yet."""
        return self._target[0]

    @property
    def warnings(self) -> list[Problem]:
        return self._target[1]

    @cached_property
    def title(self) -> str:
        wanted = macros.names_in(self.tracker.heading)
        return self.tracker.title(standard_macros(self.tx, self.chat, self.tx.now, wanted))

    @cached_property
    def entry(self) -> Entry | None:
        if self.book is None:
            return None
        query = select(Entry).filter_by(book_id=self.book.id, tier=None, kind=EntryKind.TRACKER, deleted=False)
        found = self.tx.all(query.order_by(Entry.uid))
        heading = _without_suffix(self.title)
        titled = (entry for entry in found if _without_suffix(title_of(entry.data)) == heading)
        return next(titled, None) or next((entry for entry in found if self.tracker.wrote(entry.data)), None)

    @cached_property
    def last_read(self) -> Sources:
        """The sources of the latest run in this chat. Another chat that shares the book may have written since."""
        if self.entry is None:
            return Sources()
        linked = entry_sources.of(self.tx, self.entry, self.chat)
        if chats.positions(self.tx, self.chat, linked.messages):
            return linked
        return lineage.last_read(self.tx, self.entry, self.chat)

    @cached_property
    def checkpoint(self) -> int:
        """The position of the last message that the tracker has processed, or -1 before its first run."""
        entry, chat = self.entry, self.chat
        if entry is None:
            return -1
        if entry.chat_id == chat.id and entry.end is not None:
            return entry.end
        if read := chats.messages_by_id(self.tx, chat, self.last_read.messages):
            return read[-1].position
        named = span_named_by(entry.data) if chat_named_by(entry.data) in (None, chat.name) else None
        return named.end if named and named.end < chat.message_count else -1

    @cached_property
    def first_unread(self) -> int:
        """The position to read from. A message of the last run that was edited or swiped since is read again."""
        read = self.last_read.messages
        changed = (
            m.position for m in chats.messages_by_id(self.tx, self.chat, read) if read[m.id] not in (None, m.hash)
        )
        return next(changed, self.checkpoint + 1)

    @property
    def is_rewound(self) -> bool:
        """Whether the tracker has gone back since its last run."""
        return self.entry is not None and lineage.newest_notes(self.tx, self.entry).next_message_id is not None

    @property
    def was_just_rewound(self) -> bool:
        """Whether no message has arrived since a rewind. Otherwise each swipe would pay for a run."""
        if self.entry is None:
            return False
        return lineage.newest_notes(self.tx, self.entry).next_message_id == self.chat.next_message_id

    def visible_since_checkpoint(self, enough: int) -> int:
        """Count the visible messages after the checkpoint, up to `enough`.

        Messages that we hid count too, because otherwise auto-hide could keep a tracker from ever running.
        """
        since = chats.within(self.chat, Span(self.checkpoint + 1, self.chat.message_count - 1))
        visible = StoredMessage.is_story & (StoredMessage.hidden_by_us | ~StoredMessage.hidden)
        return len(self.tx.all(select(StoredMessage.id).where(since, visible).limit(enough)))

    def require_writable(self) -> None:
        if self.book:
            entries.require_writable(self.book, self.entry)
        elif not settings_of(self.tx, self.chat).auto_create_book:
            raise books.no_book()


def _without_suffix(title: str) -> str:
    """Remove a tracker title's suffix, including those that older versions of Memory Books used."""
    return title.rpartition(" (STMB ")[0]
