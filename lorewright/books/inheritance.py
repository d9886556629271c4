"""The books and entries that a branch inherits: those whose source messages are in the branch."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from lorewright.books import books, entries, entry_sources, lineage
from lorewright.books import entry_fields as fields
from lorewright.books.cast import chat_cast
from lorewright.books.cast.links import redirected
from lorewright.books.cast.routing import route
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import RevisionNotes
from lorewright.books.trackers.side_prompt_library import SIDE_PROMPTS
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry, EntryRevision
from lorewright.jsontext import JsonObject, object_at
from lorewright.library.chat_settings import patch_settings, settings_of
from lorewright.text.strings import as_name

_LINEAGE = re.compile(r" Branch \d+$")


def _comparable(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))


def _lineage_names(tx: Tx, originals: list[Book]) -> dict[str, str]:
    """Name the copies "X Branch n", with the lowest n that is free for all. X is the root book's name."""
    taken = {_comparable(book.name) for book in books.every(tx)}
    roots = {book.name: _LINEAGE.sub("", book.name) for book in originals}
    if len(set(roots.values())) < len(roots):  # two branches of one book would get the same name
        roots = {name: name for name in roots}
    attempts = ({name: f"{root} Branch {n}" for name, root in roots.items()} for n in count(1))
    return next(names for names in attempts if taken.isdisjoint(map(_comparable, names.values())))


@dataclass
class BookInheritance:
    tx: Tx
    parent: Chat
    chat: Chat
    message_ids: set[int]
    histories: dict[int, list[EntryRevision]] = field(default_factory=dict)
    copies: dict[int, Entry] = field(default_factory=dict)
    notes: dict[int, RevisionNotes] = field(default_factory=dict)
    """What the copy of a tracker's revision records, by revision number."""
    new_books: dict[int, Book] = field(default_factory=dict)
    tracker_books: dict[int, Book] = field(default_factory=dict)
    new_names: dict[str, str] = field(default_factory=dict)

    def inherit_books(self, named: Mapping[str, str], *, include_main: bool) -> None:
        """Copy or share each of the parent's books. A locked book is shared, because a lock names that exact book."""
        tx, parent = self.tx, self.parent
        settings = settings_of(tx, parent)
        self.new_names = {old: new for old, new in named.items() if books.find(tx, new)}  # the branch's own books
        to_copy = []
        for destination in route(chat_cast.of(tx, parent, settings))[0 if include_main else 1 :]:
            book = books.find(tx, destination.book) if destination.book else None
            if book is None or book.name in self.new_names:
                continue
            if not destination.locked and (book.name in named or settings.copy_books_on_branch):
                to_copy.append(book)
            else:
                self._share(book)
        self._copy_books(to_copy, named)
        books.reassign(tx, self.chat, self.new_names)
        if settings.cast.book_before_lock:  # this setting applies only to the parent
            patch_settings(tx, self.chat, {"cast": {"book_before_lock": ""}})
        if include_main and parent.book:
            books.bind(tx, self.chat, self.new_books.get(parent.book.id, parent.book))
        self._inherit_trackers_elsewhere(include_main=include_main)

    def _inherit_trackers_elsewhere(self, *, include_main: bool) -> None:
        """Give the branch its own copy of each tracker that is kept in a named book, and point its setting there."""
        tx, settings = self.tx, settings_of(self.tx, self.parent)
        targets: dict[str, str] = {}
        for entry in lineage.written_in(tx, self.parent):
            book, key = entry.book, as_name(object_at(entry.data, fields.TRACKER_SNAPSHOT).get("templateKey"))
            template = SIDE_PROMPTS.find(tx, key) if key else None
            if not (key and template) or book.name not in (settings.side_prompts.books.get(key), template.book):
                continue
            if book is self.parent.book and not include_main:
                targets[key] = ""
            elif book.name in self.new_names:
                targets[key] = "" if book is self.parent.book else self.new_names[book.name]
            elif settings.copy_books_on_branch and book is not self.parent.book:
                home = self._home_for_trackers(book, may_create=include_main and settings.auto_create_book)
                self._copy(entry, into=home)
                targets[key] = "" if home is self.chat.book else home.name
            elif not entry_sources.of(tx, entry, self.chat).messages:
                self._share_entry(entry)
        if targets:
            patch_settings(tx, self.chat, {"side_prompts": {"books": targets}})

    def _home_for_trackers(self, original: Book, *, may_create: bool) -> Book:
        """Return the branch's Memory Book, which reaches its prompts, or a new book if the parent shares that one."""
        has_its_own = self.chat.book is not self.parent.book if self.chat.book else may_create
        if has_its_own:
            return books.for_saving(self.tx, self.chat)
        if original.id not in self.tracker_books:
            name = _lineage_names(self.tx, [original])[original.name]
            self.tracker_books[original.id] = books.create(self.tx, name)
        return self.tracker_books[original.id]

    def _share(self, book: Book) -> None:
        for entry in entries.of(self.tx, book):
            self._share_entry(entry)

    def _share_entry(self, entry: Entry) -> None:
        made_from = entry_sources.of(self.tx, entry, self.parent)
        if made_from.messages and made_from.messages.keys() <= self.message_ids:
            entry_sources.link_messages(self.tx, entry, self.chat, made_from)
            entry.book.revision = self.tx.next_revision()

    def _copy_books(self, originals: list[Book], names: Mapping[str, str]) -> None:
        numbered = _lineage_names(self.tx, originals)
        for book in originals:
            name = self.new_names[book.name] = names.get(book.name) or numbered[book.name]
            self.new_books[book.id] = books.create(self.tx, name, awaited=book.name in names)
            self.new_books[book.id].fields = book.fields
        for book in originals:
            everything = entries.of(self.tx, book)
            for entry in everything:
                self._copy(entry)
            for entry in everything:
                copy = self.copies.get(entry.id)
                summary = fields.disabled_by(copy.data) if copy else None
                if copy and summary is not None and not entries.find(self.tx, copy.book, summary):
                    EntryWriter(self.tx).change(copy, fields.re_enabled(copy.data), action=Action.ENABLED)

    def _history(self, entry: Entry) -> list[EntryRevision]:
        """Return the entry's revisions up to the last one whose sources are in the branch."""
        if entry.id not in self.histories:
            self.histories[entry.id] = []
            is_tracker = entry.kind == fields.EntryKind.TRACKER
            revisions = self._tracker_revisions(entry) if is_tracker else entries.revisions(self.tx, entry)
            # A memory or a summary has fixed sources. Only entries that build up over time are rolled back.
            is_fixed = entry.tier is not None or entry.kind == fields.EntryKind.PRIVATE
            candidates = revisions[-1:] if is_fixed else revisions
            if last := next((r for r in reversed(candidates) if self._supports(entry, r)), None):
                self.histories[entry.id] = [
                    r for r in revisions if r.number <= last.number and self._supports(entry, r)
                ]
        return self.histories[entry.id]

    def _tracker_revisions(self, entry: Entry) -> list[EntryRevision]:
        """Return the revisions behind a tracker's text, except what other chats built on the parent's later runs."""
        revisions, past_the_fork = [], False
        for version in lineage.of(self.tx, entry):
            revision, notes = version.revision, version.notes
            is_parents = revision.chat_id == self.parent.id
            past_the_fork |= is_parents and not self._supports(entry, revision)
            if is_parents or not past_the_fork:
                revisions.append(revision)
                # The copy has no job, so it must record what the original's job tells.
                reread = version.sources.messages.items() if revision.job_id and not notes.incremental else ()
                accepted = [*notes.accepted, *(state for state in reread if state[1])]
                self.notes[revision.number] = RevisionNotes(typed=version.is_typed, accepted=accepted)
        return revisions

    def _supports(self, entry: Entry, revision: EntryRevision) -> bool:
        origin = self._origin(entry, revision)
        if origin.chat is self.parent:
            if entry.retired or not origin.sources.messages.keys() <= self.message_ids:
                return False
            if not origin.sources and fields.span_named_by(revision.data or {}):
                return False  # its range was never in the chat
        elif origin.chat and origin.chat.family == self.parent.family:
            return False  # written in another branch that shares this book
        parts = (self.tx.session.get(Entry, part_id) for part_id in origin.sources.entries)
        return all(self._history(part) for part in parts if part)

    def _origin(self, entry: Entry, revision: EntryRevision) -> Origin:
        made_from = Sources.model_validate(revision.sources)
        if revision.chat_id not in (None, self.parent.id) and entry_sources.of(self.tx, entry, self.parent).messages:
            return Origin(self.parent, made_from)  # the parent inherited it through a shared book
        return Origin(self.tx.session.get(Chat, revision.chat_id) if revision.chat_id else None, made_from)

    def _copy(self, entry: Entry, into: Book | None = None) -> Entry | None:
        """Copy the entry by replaying its history, so that the branch can itself be branched at an earlier point."""
        if entry.id in self.copies or not (book := into or self.new_books.get(entry.book_id)):
            return self.copies.get(entry.id, entry)
        writer, copy = EntryWriter(self.tx, copying=True), None
        history = self._history(entry)
        for revision in history:
            if revision.data is None:
                if copy and not copy.deleted:
                    writer.delete(copy)
                continue
            old = self._origin(entry, revision)
            parts = {
                part_copy.id: hash_
                for part_id, hash_ in old.sources.entries.items()
                if (part := self.tx.session.get(Entry, part_id)) and (part_copy := self._copy(part))
            }
            ours = old.chat is self.parent
            sources = Sources(messages=old.sources.messages, entries=parts)
            origin = Origin(self.chat if ours else old.chat, sources, self.notes.get(revision.number, RevisionNotes()))
            data = self._redirected(revision.data, ours)
            if copy:
                action = Action.RESTORED if revision.action == Action.REWOUND else Action(revision.action)
                data |= {"uid": copy.uid} if into else {}
                writer.change(copy, data, origin, action=action, number=entry.number)
            else:
                copy = writer.add(book, data, origin, uid=None if into else entry.uid, number=entry.number)
                copy.locked = entry.locked
                self.copies[entry.id] = copy
        if copy and copy.kind == fields.EntryKind.TRACKER:
            lineage.mark_outdated(self.tx, copy)
        return copy

    def _redirected(self, data: JsonObject, ours: bool) -> JsonObject:
        if ours or fields.chat_named_by(data) == self.parent.name:
            data = fields.with_chat_name(data, self.chat.name)
        return redirected(data, self.new_names)
