"""Entries, and the one way to change them: every write is a revision that names its author and its sources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import bindparam, func, insert, select

from lorewright.batches import batches
from lorewright.books import entry_fields as fields
from lorewright.books import entry_sources, lineage
from lorewright.books.entry_fields import EntryKind
from lorewright.books.entry_sources import Origin
from lorewright.books.inert_text import inert_entry
from lorewright.books.lineage import RevisionNotes
from lorewright.books.titles import TitleFormat, summary_format
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry, EntryRevision, EntrySource, MessageSource
from lorewright.errors import Conflict, NeedsApproval, NotFound
from lorewright.jsontext import JsonObject
from lorewright.library import profiles
from lorewright.library.settings import CommonSettings

HOUSEKEEPING = (Action.RENUMBERED, Action.DISABLED, Action.ENABLED, Action.RELINKED)
"""The actions that do not change an entry's wording."""

_ADD_REVISION = insert(EntryRevision)
_HIGHEST_UID = select(func.max(Entry.uid)).where(Entry.book_id == bindparam("book"))
_HIGHEST_NUMBER = select(func.max(Entry.number)).where(
    Entry.book_id == bindparam("book"), Entry.tier == bindparam("tier"), ~Entry.deleted, ~Entry.retired
)


class DropsMostText(NeedsApproval):
    def __init__(self, entry: Entry) -> None:
        super().__init__(
            "drops_most_text",
            f"This would remove more than half of {fields.title_of(entry.data)!r}.",
            "Approve it if that is what you want.",
        )


def find(tx: Tx, book: Book, uid: int) -> Entry | None:
    """Find an entry by uid, even a deleted one: deleted entries keep their uid and their history."""
    return tx.row(Entry, book_id=book.id, uid=uid)


def get(tx: Tx, book: Book, uid: int, *, even_deleted: bool = False) -> Entry:
    entry = find(tx, book, uid)
    if entry is None or (entry.deleted and not even_deleted):
        raise NotFound("entry_not_found", f"The book {book.name!r} has no such entry.")
    return entry


def of(tx: Tx, book: Book, *, even_deleted: bool = False) -> list[Entry]:
    query = select(Entry).filter_by(book_id=book.id).order_by(Entry.uid)
    return tx.all(query if even_deleted else query.filter_by(deleted=False))


def made_from(tx: Tx, chat: Chat) -> list[Entry]:
    """Return the entries made from the chat in story order, then those without a range, such as summaries."""
    inherited = select(MessageSource.entry_id).filter_by(chat_id=chat.id)
    query = select(Entry).where((Entry.chat_id == chat.id) | Entry.id.in_(inherited), ~Entry.deleted)
    return tx.all(query.order_by(Entry.start.nulls_last(), Entry.id))


def by_ids(tx: Tx, entry_ids: Iterable[int]) -> list[Entry]:
    return [e for ids in batches(entry_ids) for e in tx.all(select(Entry).where(Entry.id.in_(ids), ~Entry.deleted))]


def by_id(tx: Tx, entry_id: int) -> Entry | None:
    entry = tx.session.get(Entry, entry_id)
    return entry if entry and not entry.deleted else None


def exported(entry: Entry) -> JsonObject:
    return entry.data | {"disable": True} if entry.retired else entry.data


def in_use(entry: Entry) -> bool:
    return not (entry.deleted or entry.retired or entry.data.get("disable"))


def next_uid(tx: Tx, book: Book) -> int:
    highest = tx.scalar(_HIGHEST_UID, book=book.id)
    return 0 if highest is None else highest + 1


def next_number(tx: Tx, book: Book, tier: int) -> int:
    return (tx.scalar(_HIGHEST_NUMBER, book=book.id, tier=tier) or 0) + 1


def revisions(tx: Tx, entry: Entry) -> list[EntryRevision]:
    return tx.all(select(EntryRevision).filter_by(entry_id=entry.id).order_by(EntryRevision.number))


def get_revision(tx: Tx, entry: Entry, number: int) -> EntryRevision:
    if revision := tx.session.get(EntryRevision, (entry.id, number)):
        return revision
    raise NotFound("revision_not_found", f"{fields.title_of(entry.data)!r} has no such version.")


def revision_at(tx: Tx, entry: Entry, number: int) -> EntryRevision | None:
    """Return the revision that was current when the workspace's revision counter was `number`."""
    earlier = select(EntryRevision).filter_by(entry_id=entry.id).where(EntryRevision.number <= number)
    return tx.first(earlier.order_by(EntryRevision.number.desc()))


def private_entries_of(tx: Tx, memory: Entry, *, even_deleted: bool = False) -> list[Entry]:
    linked = select(EntrySource.entry_id).filter_by(source_id=memory.id)
    query = select(Entry).where(Entry.id.in_(linked), Entry.kind == EntryKind.PRIVATE).order_by(Entry.id)
    return tx.all(query if even_deleted else query.filter_by(deleted=False))


def before_redaction(tx: Tx, entry: Entry) -> list[JsonObject]:
    """Return the entry's data, and then each earlier version from which only secrets have been removed since."""
    found, revision = [entry.data], tx.session.get(EntryRevision, (entry.id, entry.revision))
    while revision and revision.action == Action.REDACTED:
        revision = revision_at(tx, entry, revision.number - 1)
        found += [revision.data] if revision and revision.data else []
    return found


def require_writable(book: Book, entry: Entry | None = None) -> None:
    """Raise if the book is read-only or the entry is locked. This applies to jobs, not to the user."""
    if book.read_only:
        raise Conflict("book_read_only", f"The book {book.name!r} is read-only.", "Make it writable, then retry.")
    if entry and entry.locked:
        raise Conflict("entry_locked", f"{fields.title_of(entry.data)!r} is locked.", "Unlock it, then retry.")


def title_format(tx: Tx, book: Book, tier: int) -> TitleFormat:
    """Return the format that the book's titles are most likely in, for reading their numbers."""
    if tier:
        return TitleFormat(summary_format(tier), tier)
    formats: dict[int, TitleFormat] = tx.session.info.setdefault("title_formats", {})
    if book.id not in formats:
        chat = tx.first(select(Chat).filter_by(book_id=book.id))
        profile = profiles.find(tx, tx.workspace.default_profile)
        layers = tx.workspace.settings, profile.settings_layer() if profile else {}, chat.settings if chat else {}
        formats[book.id] = TitleFormat(CommonSettings.layered(*layers).title_format)
    return formats[book.id]


@dataclass(frozen=True)
class EntryWriter:
    """Writes entries and records their author: the job `job_id`, or the user if there is none."""

    tx: Tx
    job_id: str | None = None
    approved: bool = False
    copying: bool = False
    """A whole history is being written, so the caller marks a tracker stale once, at the end."""

    def add(
        self,
        book: Book,
        data: JsonObject,
        origin: Origin | None = None,
        *,
        uid: int | None = None,
        number: int | None = None,
    ) -> Entry:
        """Add an entry. Without a `uid`, it gets one that the book has never used."""
        if self.job_id:
            require_writable(book)
        if uid is None:
            uid = next_uid(self.tx, book)
            data = {"uid": uid} | data | {"uid": uid}
        entry = Entry(book=book, uid=uid, data={}, retired=False, deleted=False, locked=False)
        self._write(entry, data, Action.CREATED, origin or Origin(None, Sources()), number)
        return entry

    def change(
        self,
        entry: Entry,
        data: JsonObject,
        origin: Origin | None = None,
        *,
        action: Action = Action.EDITED,
        number: int | None = None,
    ) -> None:
        """Save new data as a revision. Without an `origin`, the entry keeps its sources."""
        if self.job_id:
            require_writable(entry.book, entry)
            if not self.approved and fields.drops_most_of(entry.data, data):
                raise DropsMostText(entry)
        self._write(entry, data, action, origin, number)

    def rename(self, entry: Entry, data: JsonObject, new_names: Mapping[str, str]) -> None:
        """Save data in which names were replaced. A tracker notes them, so that a rewind does not undo the change."""
        self._write(entry, data, Action.RENAMED, None, entry.number, dict(new_names))

    def delete(self, entry: Entry) -> None:
        if self.job_id:
            require_writable(entry.book, entry)
        entry.deleted, entry.revision = True, entry_sources.touch(self.tx, entry)
        self._record(entry, Action.DELETED, entry_sources.of(self.tx, entry))
        self.release_sources_of(entry)
        self.delete_private_entries_of(entry)

    def delete_private_entries_of(self, memory: Entry) -> None:
        for entry in private_entries_of(self.tx, memory) if memory.kind == EntryKind.MEMORY else ():
            if not (self.job_id and entry.locked):
                self.delete(entry)

    def restore(self, entry: Entry, revision: EntryRevision) -> None:
        """Restore a revision's text and sources. The entry keeps its current number, uid and summary link."""
        if revision.data is None:
            if not entry.deleted:
                self.delete(entry)
            return
        was_deleted = entry.deleted
        chat = self.tx.session.get(Chat, revision.chat_id) if revision.chat_id else None
        data = fields.with_current_placement(
            revision.data, entry.data, title_format(self.tx, entry.book, entry.tier or 0)
        )
        origin = Origin(chat, Sources.model_validate(revision.sources), RevisionNotes(base=revision.number))
        self.change(entry, data, origin, action=Action.RESTORED)
        if was_deleted:
            self._disable_sources_again(entry)
        if entry.kind == EntryKind.MEMORY:
            self._restore_private_entries(entry, revision)

    def disable_for_summary(self, source: Entry, summary: Entry) -> None:
        """Disable an entry in favour of its summary, unless the entry is locked or already disabled."""
        if in_use(source) and not source.locked:
            self.change(
                source, source.data | {"disable": True, "disabledBySummaryId": summary.uid}, action=Action.DISABLED
            )

    def release_sources_of(self, summary: Entry) -> None:
        if summary.kind == EntryKind.SUMMARY:
            for entry in of(self.tx, summary.book):
                if fields.disabled_by(entry.data) == summary.uid and not (self.job_id and entry.locked):
                    self.change(entry, fields.re_enabled(entry.data), action=Action.ENABLED)

    def _disable_sources_again(self, summary: Entry) -> None:
        for source_id in entry_sources.of(self.tx, summary).entries:
            source = by_id(self.tx, source_id)
            if source and any(fields.disabled_by(r.data or {}) == summary.uid for r in revisions(self.tx, source)):
                self.disable_for_summary(source, summary)

    def _restore_private_entries(self, memory: Entry, restored: EntryRevision) -> None:
        """Reverse what was done to the private entries in the same transactions as the memory's later revisions."""
        tx = self.tx
        if not (private := private_entries_of(tx, memory, even_deleted=True)):
            return
        later = {
            r.created_at for r in revisions(tx, memory) if r.number > restored.number and r.action not in HOUSEKEEPING
        }
        for entry in private:
            together = (r for r in revisions(tx, entry) if r.created_at in later - {restored.created_at, tx.now})
            if first := next(together, None):
                before = revision_at(tx, entry, first.number - 1)
                if before and not self._was_just_written(entry):
                    self.restore(entry, before)
                elif before is None and not entry.deleted:
                    self.delete(entry)

    def _was_just_written(self, entry: Entry) -> bool:
        return self.tx.session.get_one(EntryRevision, (entry.id, entry.revision)).created_at == self.tx.now

    def _write(
        self,
        entry: Entry,
        data: JsonObject,
        action: Action,
        origin: Origin | None,
        number: int | None,
        renamed: dict[str, str] | None = None,
    ) -> None:
        tx = self.tx
        if self.job_id and action != Action.RESTORED:  # a job's text comes from the story or from a model
            data = inert_entry(data, entry.data)
        tier = fields.tier_of(data)
        notes = origin.notes if origin else None
        if not origin and entry.kind == EntryKind.TRACKER:  # an edit neither mends the text nor ends a rewind
            next_message_id = lineage.newest_notes(tx, entry).next_message_id
            notes = RevisionNotes(incremental=True, next_message_id=next_message_id, renamed=renamed or {})
        if number is None and tier is not None and fields.title_of(data) != fields.title_of(entry.data):
            number = title_format(tx, entry.book, tier).number_in(fields.title_of(data))
        entry.number = None if tier is None else entry.number if number is None else number
        entry.kind, entry.tier, entry.hash = fields.kind_of(data), tier, fields.content_hash(data)
        entry.data, entry.excerpt, entry.deleted = data, fields.is_excerpt(data), False
        if entry.id is not None:  # `link` gives a new entry its revision as it inserts it
            entry.revision = entry_sources.touch(tx, entry)
        if origin:
            entry_sources.link(tx, entry, origin)
        elif entry.span is not None:
            entry.data = fields.with_span(data, entry.span)  # a client's positions may be out of date
        made_from = origin.sources if origin else entry_sources.of(tx, entry)
        if entry.kind != EntryKind.TRACKER:
            self._record(entry, action, made_from)
            return
        entry.retired = entry.chat_id is not None and not made_from and not fields.content_of(data)  # fully rewound
        self._record(entry, action, made_from, notes)
        if not self.copying:
            lineage.mark_outdated(tx, entry)

    def _record(self, entry: Entry, action: Action, made_from: Sources, notes: RevisionNotes | None = None) -> None:
        revision = {
            "entry_id": entry.id,
            "number": entry.revision,
            "action": action,
            "job_id": self.job_id,
            "created_at": self.tx.now,
            "chat_id": entry.chat_id,
            "sources": notes.beside(made_from.model_dump()) if notes else made_from.model_dump(),
            "data": None if entry.deleted else entry.data,
        }
        self.tx.execute(_ADD_REVISION, revision)
