"""The books and entries that a branch inherits: those whose source messages are in the branch."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from lorewright.books import books, entries, entry_sources
from lorewright.books import entry_fields as fields
from lorewright.books.cast import chat_cast
from lorewright.books.cast.links import redirected
from lorewright.books.cast.routing import route
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_sources import Origin
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry, EntryRevision
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import patch_settings, settings_of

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
    new_books: dict[int, Book] = field(default_factory=dict)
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

    def _share(self, book: Book) -> None:
        for entry in entries.of(self.tx, book):
            made_from = entry_sources.of(self.tx, entry, self.parent)
            if made_from.messages and made_from.messages.keys() <= self.message_ids:
                entry_sources.link_messages(self.tx, entry, self.chat, made_from)

    def _copy_books(self, originals: list[Book], names: Mapping[str, str]) -> None:
        lineage = _lineage_names(self.tx, originals)
        for book in originals:
            name = self.new_names[book.name] = names.get(book.name) or lineage[book.name]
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
            revisions = entries.revisions(self.tx, entry)
            # A memory or a summary has fixed sources. Only entries that build up over time are rolled back.
            candidates = revisions[-1:] if entry.tier is not None else revisions
            if last := next((r for r in reversed(candidates) if self._supports(entry, r)), None):
                self.histories[entry.id] = [
                    r for r in revisions if r.number <= last.number and self._supports(entry, r)
                ]
        return self.histories[entry.id]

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

    def _copy(self, entry: Entry) -> Entry | None:
        """Copy the entry by replaying its history, so that the branch can itself be branched at an earlier point."""
        if entry.id in self.copies or entry.book_id not in self.new_books:
            return self.copies.get(entry.id, entry)
        writer, copy = EntryWriter(self.tx), None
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
            origin = Origin(self.chat if ours else old.chat, Sources(messages=old.sources.messages, entries=parts))
            data = self._redirected(revision.data, ours)
            if copy:
                writer.change(copy, data, origin, action=Action(revision.action), number=entry.number)
            else:
                copy = writer.add(self.new_books[entry.book_id], data, origin, uid=entry.uid, number=entry.number)
                copy.locked = entry.locked
                self.copies[entry.id] = copy
        return copy

    def _redirected(self, data: JsonObject, ours: bool) -> JsonObject:
        if ours or fields.chat_named_by(data) == self.parent.name:
            data = fields.with_chat_name(data, self.chat.name)
        return redirected(data, self.new_names)
