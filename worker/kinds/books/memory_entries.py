"""Writing one scene's entries: the canonical memory, and a linked copy in each participant's book."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lorewright.books import authorship, books, entries, numbering
from lorewright.books.cast import copies, links
from lorewright.books.cast.chat_cast import update_lorebook_ordering
from lorewright.books.cast.routing import Destination
from lorewright.books.entry_fields import OUR_FIELD, MemoryDraft, SceneDraft, new_entry
from lorewright.books.entry_sources import Origin
from lorewright.books.privacy import private_entries
from lorewright.books.titles import TitleFormat
from lorewright.chats.sources import Sources
from lorewright.db.tables import Book, Entry
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.queue import jobs
from lorewright.ranges import Span
from lorewright.workflows import redacting
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.kinds.automation_status import REMEMBER_JOB
from worker.kinds.books.base import entry_writer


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


def save_private_parts(commit: Commit[Any], memory: Entry, draft: SceneDraft) -> JsonObject:
    """Save a new memory's secrets, and remove them from the trackers. Returns the fields for the job's result."""
    saved = private_entries.save(entry_writer(commit), memory, draft, commit.request.settings)
    if not saved:
        return {}
    redacting.redact_trackers(commit.tx, commit.request.chat)
    return {"private": [{"book": entry.book.name, "uid": entry.uid} for entry in saved]}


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
    marks: JsonObject
    """For our own field of each entry."""

    def save(self, canonical: EntryVariant, *others: EntryVariant) -> list[Entry]:
        """Save the entries and return them, the canonical one first."""
        request = self.commit.request
        tx, chat = request.tx, request.chat
        main = books.for_saving(tx, chat)
        number = self._make_room(main)
        if any(member.book for member in canonical.destination.members):
            update_lorebook_ordering(tx, chat)  # again, since a book that arrived meanwhile brought its own settings
        if request.settings.book_mode == "manual" and canonical.destination.marks:
            copies.renumber_copies(entry_writer(self.commit), main, chat, number, self._titles)
        if not others:
            return [self._add(main, canonical, number, {})]

        member_books = [books.get(tx, variant.destination.book or "") for variant in others]
        link = links.Link(main.name, entries.next_uid(tx, main))
        taken = copies.inclusion_groups(tx, [main, *member_books])
        group = links.inclusion_group(request.settings.cast.group or chat.name, number, taken)
        saved = [self._add(main, canonical, number, link.fields(number, group, canonical=True))]
        for book, variant in zip(member_books, others, strict=True):
            its_number = self._make_room(book) if variant.own or copies.has_own_numbering(tx, book, chat) else number
            # In a group, a speaker's own version overrides the canonical one. A Narrator needs the full version.
            preferred = variant.own and "characterFilter" in variant.destination.marks
            linked = link.fields(number, group, canonical=False) | {"groupOverride": preferred}
            saved.append(self._add(book, variant, its_number, linked))
        return saved

    @property
    def _titles(self) -> TitleFormat:
        return TitleFormat(self.commit.request.settings.title_format)

    @cached_property
    def _is_automatic(self) -> bool:
        """Whether the user neither chose this scene nor reviewed its text."""
        job = self.commit.job
        above = jobs.ancestors(self.commit.tx, job)
        return not job.approved and (job.automatic or any(parent.kind == REMEMBER_JOB for parent in above))

    def _make_room(self, book: Book) -> int:
        request = self.commit.request
        return numbering.make_room(
            entry_writer(self.commit), book, request.chat, self.span, self._titles, request.settings.entry
        )

    def _add(self, book: Book, variant: EntryVariant, number: int, linked: JsonObject) -> Entry:
        request, draft, span = self.commit.request, variant.draft, self.span
        title = self._titles.render(number, title_values(request, draft.title, span, self.sources.read_count))
        data = new_entry(title, draft.content, draft.keywords, request.settings.entry, number) | {
            "stmemorybooks": True,
            "STMB_start": span.start,
            "STMB_end": span.end,
            "STMB_chatId": request.chat.name,
            OUR_FIELD: {"id": secrets.token_hex(6), **self.marks},
            **variant.destination.marks,
            **linked,
        }
        data = authorship.marked_automatic(data) if self._is_automatic else data
        return entry_writer(self.commit).add(book, data, Origin(request.chat, self.sources), number=number)
