"""Writing one scene's entries: the canonical memory, and a linked copy in each participant's book."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lorewright.books import books, entries, numbering
from lorewright.books.cast import copies, links
from lorewright.books.cast.chat_cast import order_books
from lorewright.books.cast.routing import Destination
from lorewright.books.entry_fields import OUR_FIELD, MemoryDraft, new_entry
from lorewright.books.entry_sources import Origin
from lorewright.books.titles import TitleFormat
from lorewright.chats.sources import Sources
from lorewright.db.tables import Book, Entry
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.kinds.books.base import editor_of


def title_values(request: Request[Any], title: str, span: Span, message_count: int) -> dict[str, str]:
    now = datetime.fromtimestamp(request.tx.now)
    return request.chat.names | {
        "title": title,
        "scene": f"Scene {span}",
        "messages": str(message_count),
        "profile": request.profile_name or "Excerpts",
        "date": f"{now:%Y-%m-%d}",
        "time": f"{now:%H:%M:%S}",
    }


@dataclass(frozen=True)
class EntryVariant:
    """The text that one book gets."""

    destination: Destination
    draft: MemoryDraft
    own: bool = False
    """Whether the text was written for this book, rather than copied from the canonical entry."""


@dataclass
class MemoryEntries:
    commit: Commit[Any]
    span: Span
    sources: Sources
    excerpt: bool

    def save(self, canonical: EntryVariant, *others: EntryVariant) -> list[Entry]:
        """Save the entries and return them, the canonical one first."""
        request = self.commit.request
        tx, chat = request.tx, request.chat
        main = books.for_saving(tx, chat)
        number = self._make_room(main)
        if any(member.book for member in canonical.destination.members):
            order_books(tx, chat)  # again, since a book that arrived meanwhile brought its own settings
        if request.settings.book_mode == "manual" and canonical.destination.marks:
            copies.follow_numbers(editor_of(self.commit), main, chat, number, self._titles)
        if not others:
            return [self._add(main, canonical, number, {})]

        theirs = [books.get(tx, telling.destination.book or "") for telling in others]
        link = links.Link(main.name, entries.next_uid(tx, main))
        taken = copies.inclusion_groups(tx, [main, *theirs])
        group = links.inclusion_group(request.settings.cast.group or chat.name, number, taken)
        saved = [self._add(main, canonical, number, link.fields(number, group, canonical=True))]
        for book, telling in zip(theirs, others, strict=True):
            its_number = self._make_room(book) if telling.own or copies.counts_alone(tx, book, chat) else number
            # In a group, a speaker's own version overrides the canonical one. A Narrator needs the full version.
            preferred = telling.own and "characterFilter" in telling.destination.marks
            linked = link.fields(number, group, canonical=False) | {"groupOverride": preferred}
            saved.append(self._add(book, telling, its_number, linked))
        return saved

    @property
    def _titles(self) -> TitleFormat:
        return TitleFormat(self.commit.request.settings.title_format)

    def _make_room(self, book: Book) -> int:
        request = self.commit.request
        return numbering.make_room(
            editor_of(self.commit), book, request.chat, self.span, self._titles, request.settings.entry
        )

    def _add(self, book: Book, telling: EntryVariant, number: int, linked: JsonObject) -> Entry:
        request, draft, span = self.commit.request, telling.draft, self.span
        title = self._titles.render(number, title_values(request, draft.title, span, self.sources.read_count))
        data = new_entry(title, draft.content, draft.keywords, request.settings.entry, number) | {
            "stmemorybooks": True,
            "STMB_start": span.start,
            "STMB_end": span.end,
            "STMB_chatId": request.chat.name,
            OUR_FIELD: {"id": secrets.token_hex(6), **({"excerpt": True} if self.excerpt else {})},
            **telling.destination.marks,
            **linked,
        }
        return editor_of(self.commit).add(book, data, Origin(request.chat, self.sources), number=number)
