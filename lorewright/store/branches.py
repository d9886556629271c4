"""A branch inherits what its own messages support, and nothing of its parent's future."""

import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from sqlalchemy import insert, literal, select

from lorewright.errors import Invalid
from lorewright.formats import chat_header
from lorewright.jsontext import JsonObject
from lorewright.store import books, casts, chats, coverage, entries, sources
from lorewright.store.database import Tx
from lorewright.store.entries import Editor
from lorewright.store.living import following
from lorewright.store.sources import Origin
from lorewright.store.tables import Action, Book, Chat, Entry, Revision, StoredMessage
from lorewright.story import entries as fields
from lorewright.story.links import redirected
from lorewright.story.ranges import require_position
from lorewright.story.routing import route
from lorewright.story.sources import Sources

_LINEAGE = re.compile(r" Branch \d+$")


def branch(
    tx: Tx, parent: Chat, name: str, at: int, named: Mapping[str, str] | None = None, *, inherit: bool = True
) -> Chat:
    """A new chat of messages 0 to `at`. `named` says what copies of its books are already called in SillyTavern.

    Without `inherit` it is left with no main book, because it brings its own.
    """
    require_position(at, parent.message_count)
    chat = _like(tx, parent, name, chat_header.for_new_chat(parent.header, branch_of=parent.name))
    chat.parent_id, chat.continues_id = parent.id, parent.continues_id
    chat.family = parent.family = parent.family or secrets.token_hex(8)
    chat.message_count = chat.fork = at + 1
    chat.next_message_id, chat.read_only_from = parent.next_message_id, parent.read_only_from
    _copy_messages(tx, parent, chat, at)

    heir = _Heir(tx, parent, chat, set(tx.all(select(StoredMessage.id).filter_by(chat_id=chat.id))))
    heir.take_books(named or {}, main_too=inherit)
    following.inherit(tx, parent, chat, heir.message_ids)
    reaches_the_fork = parent.boundary is not None and parent.boundary > at
    chat.boundary = coverage.end_of_memories(tx, chat) if reaches_the_fork else parent.boundary
    return chat


def continue_in(tx: Tx, old: Chat, name: str) -> Chat:
    """The story goes on in another chat, new or already here: same book, same settings, a fresh boundary."""
    chat = chats.find(tx, name) or _like(tx, old, name, chat_header.for_new_chat(old.header, branch_of=None))
    earlier: Chat | None = old
    while earlier:
        if earlier is chat:
            raise Invalid("continues_itself", f"{name!r} cannot continue {old.name!r}: it would continue itself.")
        earlier = tx.session.get(Chat, earlier.continues_id) if earlier.continues_id else None
    chat.continues_id, chat.settings = old.id, old.settings | chat.settings
    books.bind(tx, chat, books.for_saving(tx, old))
    chat.boundary = coverage.end_of_memories(tx, chat)
    return chat


def _like(tx: Tx, old: Chat, name: str, header: JsonObject) -> Chat:
    chat = chats.create(tx, name, header)
    chat.settings, chat.user_name, chat.character_name = old.settings, old.user_name, old.character_name
    return chat


def _copy_messages(tx: Tx, parent: Chat, chat: Chat, at: int) -> None:
    """Ids are kept, so sources carry over as they are. Deleted messages come along: they keep memories stale."""
    columns = [column for column in StoredMessage.__table__.columns if column.name != "chat_id"]
    deleted = (StoredMessage.id.in_(ids) for ids in chats.batches(_deleted_up_to(tx, parent, at)))
    for kept in (StoredMessage.position <= at, *deleted):
        rows = select(literal(chat.id), *columns).where(StoredMessage.chat_id == parent.id, kept)
        tx.session.execute(insert(StoredMessage).from_select(["chat_id", *(column.name for column in columns)], rows))


def _deleted_up_to(tx: Tx, chat: Chat, position: int) -> list[int]:
    """A deleted message knows only which one it followed, and that may have been deleted too."""
    followers = defaultdict(list)
    graves = select(StoredMessage.id, StoredMessage.deleted_after).filter_by(chat_id=chat.id, position=None)
    for id_, after in tx.session.execute(graves):
        followers[after].append(id_)
    living = chats.positions(tx, chat, [id_ for id_ in followers if id_ is not None])
    found = [
        id_
        for after in followers
        if after is None or living.get(after, position + 1) <= position
        for id_ in followers[after]
    ]
    for id_ in found:
        found += followers.pop(id_, [])
    return found


def _comparable(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))


def _lineage_names(tx: Tx, originals: list[Book]) -> dict[str, str]:
    """All copies share the lowest number that is free for each, and a branch's branch keeps the root's name."""
    taken = {_comparable(book.name) for book in books.every(tx)}
    roots = {book.name: _LINEAGE.sub("", book.name) for book in originals}
    if len(set(roots.values())) < len(roots):  # two books of one lineage would be given one name
        roots = {name: name for name in roots}
    attempts = ({name: f"{root} Branch {n}" for name, root in roots.items()} for n in count(1))
    return next(names for names in attempts if taken.isdisjoint(map(_comparable, names.values())))


@dataclass
class _Heir:
    tx: Tx
    parent: Chat
    chat: Chat
    message_ids: set[int]
    histories: dict[int, list[Revision]] = field(default_factory=dict)
    copies: dict[int, Entry] = field(default_factory=dict)
    new_books: dict[int, Book] = field(default_factory=dict)
    new_names: dict[str, str] = field(default_factory=dict)

    def take_books(self, named: Mapping[str, str], *, main_too: bool) -> None:
        """Each book is copied or shared. A lock means "go on with this very book", so a locked one is shared."""
        tx, parent = self.tx, self.parent
        settings = chats.settings_of(tx, parent)
        self.new_names = {old: new for old, new in named.items() if books.find(tx, new)}  # these came with it
        to_copy = []
        for destination in route(casts.of(tx, parent, settings))[0 if main_too else 1 :]:
            book = books.find(tx, destination.book) if destination.book else None
            if book is None or book.name in self.new_names:
                continue
            if not destination.locked and (book.name in named or settings.copy_books_on_branch):
                to_copy.append(book)
            else:
                self._share(book)
        self._copy_books(to_copy, named)
        books.reassign(tx, self.chat, self.new_names)
        if settings.cast.book_before_lock:  # that one is the parent's alone
            chats.change_settings(tx, self.chat, {"cast": {"book_before_lock": ""}})
        if main_too and parent.book:
            books.bind(tx, self.chat, self.new_books.get(parent.book.id, parent.book))

    def _share(self, book: Book) -> None:
        for entry in entries.of(self.tx, book):
            made_from = sources.of(self.tx, entry, self.parent)
            if made_from.messages and made_from.messages.keys() <= self.message_ids:
                sources.link_messages(self.tx, entry, self.chat, made_from)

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
                    Editor(self.tx).change(copy, fields.re_enabled(copy.data), action=Action.ENABLED)

    def _history(self, entry: Entry) -> list[Revision]:
        """The entry's revisions up to the last one that the branch's messages support."""
        if entry.id not in self.histories:
            self.histories[entry.id] = []
            revisions = entries.revisions(self.tx, entry)
            # A memory or a summary is one telling of fixed sources; only what builds up over time is rolled back.
            candidates = revisions[-1:] if entry.tier is not None else revisions
            if last := next((r for r in reversed(candidates) if self._supports(entry, r)), None):
                self.histories[entry.id] = [
                    r for r in revisions if r.number <= last.number and self._supports(entry, r)
                ]
        return self.histories[entry.id]

    def _supports(self, entry: Entry, revision: Revision) -> bool:
        origin = self._origin(entry, revision)
        if origin.chat is self.parent:
            if entry.retired or not origin.sources.messages.keys() <= self.message_ids:
                return False
            if not origin.sources and fields.span_named_by(revision.data or {}):
                return False  # its range was never in the chat
        elif origin.chat and origin.chat.family == self.parent.family:
            return False  # written in another timeline that shares this book
        parts = (self.tx.session.get(Entry, part_id) for part_id in origin.sources.entries)
        return all(self._history(part) for part in parts if part)

    def _origin(self, entry: Entry, revision: Revision) -> Origin:
        made_from = Sources.model_validate(revision.sources)
        if revision.chat_id not in (None, self.parent.id) and sources.of(self.tx, entry, self.parent).messages:
            return Origin(self.parent, made_from)  # the parent inherited it through a shared book
        return Origin(self.tx.session.get(Chat, revision.chat_id) if revision.chat_id else None, made_from)

    def _copy(self, entry: Entry) -> Entry | None:
        """Replays the entry's history into the new book, so that the branch can itself be branched further back."""
        if entry.id in self.copies or entry.book_id not in self.new_books:
            return self.copies.get(entry.id, entry)
        editor, copy = Editor(self.tx), None
        history = self._history(entry)
        for revision in history:
            if revision.data is None:
                if copy and not copy.deleted:
                    editor.delete(copy)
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
                editor.change(copy, data, origin, action=Action(revision.action), number=entry.number)
            else:
                copy = editor.add(self.new_books[entry.book_id], data, origin, uid=entry.uid, number=entry.number)
                copy.locked = entry.locked
                self.copies[entry.id] = copy
        return copy

    def _redirected(self, data: JsonObject, ours: bool) -> JsonObject:
        if ours or fields.chat_named_by(data) == self.parent.name:
            data = fields.naming_chat(data, self.chat.name)
        return redirected(data, self.new_names)
