"""Linking imported entries to their sources, so that what Memory Books summarised is not paid for again."""

from sqlalchemy import select

from lorewright.books import entries, entry_sources, hiding
from lorewright.books.cast.links import link_of
from lorewright.books.clips.clip_text import snapshot_of
from lorewright.books.clips.topical_clips import ClipSources
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, chat_named_by, disabled_by, source_uids, span_named_by
from lorewright.books.entry_sources import Origin
from lorewright.books.privacy import private_entries
from lorewright.chats import chat_header, chats
from lorewright.chats.scenes import Scene
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntryRevision

_OTHER_TEXT = "unknown"


def adopt_book(tx: Tx, book: Book) -> None:
    """Link a book's imported entries to their sources. This runs when the book or a chat arrives, in any order."""
    book_entries = entries.of(tx, book)
    # A character's book is bound to no chat, but its copies name the main book, which is bound.
    book_names = {book.name, *(link.book for entry in book_entries if (link := link_of(entry.data)))}
    bound = select(Chat).join(Chat.book).where(Book.workspace_id == book.workspace_id, Book.name.in_(book_names))
    for chat in tx.all(bound.order_by(Chat.id)):
        unclaimed = [entry for entry in book_entries if entry.chat_id is None and span_named_by(entry.data)]
        for entry in _belonging_to(tx, chat, unclaimed):
            adopt_range(tx, chat, entry)
    summaries = [entry for entry in book_entries if entry.kind == EntryKind.SUMMARY and entry.chat_id is None]
    for summary in sorted(summaries, key=lambda entry: entry.tier or 0):
        _adopt_summary(tx, summary, book_entries)
    for entry in book_entries:
        if entry.kind == EntryKind.CLIP and entry.chat_id is None and snapshot_of(entry.data):
            _adopt_topical_clip(tx, entry)
    for entry, memory in private_entries.unlinked(tx, book):
        _set_origin(tx, entry, private_entries.origin_of(tx, entry, memory))
        if entry.retired:
            entry_sources.touch(tx, entry)


def former_book(tx: Tx, chat: Chat) -> Book | None:
    """Return the book that holds this chat's memories from before it was deleted, if there is one.

    A name alone proves nothing, so a memory must also have read mostly the messages that are in its range now.
    """
    orphans = select(Entry).filter_by(chat_id=None, kind=EntryKind.MEMORY, deleted=False).join(Entry.book)
    for entry in tx.all(orphans.filter_by(workspace_id=chat.workspace_id).order_by(Entry.id.desc())):
        span = span_named_by(entry.data)
        if not span or chat_named_by(entry.data) != chat.name or link_of(entry.data):
            continue
        read = {*Sources.model_validate(_current_revision(tx, entry).sources).messages.values()} - {None}
        now = Scene.of(span, chats.messages(tx, chat, span), include_hidden=True).sources
        if 2 * len(read & {*now.messages.values()}) > len(read):
            return entry.book
    return None


def adopt_range(tx: Tx, chat: Chat, entry: Entry) -> None:
    span = span_named_by(entry.data)
    assert span
    on_a_branch = chat_header.parent_in(chat.header) is not None
    if span.end >= chat.message_count or (on_a_branch and _is_from_after_fork(tx, chat, entry)):
        _set_origin(tx, entry, Origin(chat, Sources()))
        if on_a_branch and entry.kind == EntryKind.MEMORY:
            _retire(tx, entry)  # Memory Books copies the whole book, even memories from after the fork
        return
    scene = Scene.of(span, chats.messages(tx, chat, span), include_hidden=True)
    _set_origin(tx, entry, Origin(chat, _with_changes_marked(tx, entry, scene.sources)))
    if entry.kind == EntryKind.MEMORY and not entry.excerpt:
        hiding.adopt(tx, chat, span)


def _with_changes_marked(tx: Tx, entry: Entry, now: Sources) -> Sources:
    """Return `now`, with the messages marked that differ from what the entry read.

    An entry whose chat was deleted and imported again still has the hashes that it read, so it can be found stale.
    """
    read = {*Sources.model_validate(_current_revision(tx, entry).sources).messages.values()} - {None}
    if read <= {*now.messages.values()}:
        return now
    return Sources(
        messages={id_: hash_ if hash_ is None or hash_ in read else _OTHER_TEXT for id_, hash_ in now.messages.items()}
    )


def _current_revision(tx: Tx, entry: Entry) -> EntryRevision:
    return tx.session.get_one(EntryRevision, (entry.id, entry.revision))


def _belonging_to(tx: Tx, chat: Chat, unclaimed: list[Entry]) -> list[Entry]:
    names = {chat.name, chat_header.file_name_in(chat.header) or chat.name, *chat.former_names}
    boundary = chat_header.boundary_in(chat.header, chat.message_count)
    ends = {entry: span.end for entry in unclaimed if (span := span_named_by(entry.data))}
    if not any(chat_named_by(entry.data) in names for entry in unclaimed):
        # The file may have been renamed. If an unknown chat's memories end at this boundary, it is this chat.
        last = {
            chat_named_by(e.data): ends[e] for e in sorted(ends, key=ends.__getitem__) if e.kind == EntryKind.MEMORY
        }
        alike = [name for name, end in last.items() if name and min(end, chat.message_count - 1) == boundary]
        if len(alike) == 1 and not chats.find_by_any_name(tx, alike[0]):
            names.add(alike[0])

    def belongs(entry: Entry) -> bool:
        if named := chat_named_by(entry.data):
            return named in names
        return entry.kind == EntryKind.TRACKER or ends[entry] < chats.first_unprocessed(chat)

    return [entry for entry in unclaimed if belongs(entry)]


def _is_from_after_fork(tx: Tx, chat: Chat, entry: Entry) -> bool:
    span = span_named_by(entry.data)
    if chat.parent_id is None or chat.fork is None or not span or span.end < chat.fork:
        return False
    return tx.first(select(Entry.id).filter_by(chat_id=chat.parent_id, hash=entry.hash)) is not None


def _adopt_summary(tx: Tx, summary: Entry, book_entries: list[Entry]) -> None:
    listed = set(source_uids(summary.data))
    lower = [entry for entry in book_entries if entry.tier is not None and entry.tier < (summary.tier or 0)]
    parts = [e for e in lower if (e.uid in listed if listed else disabled_by(e.data) == summary.uid)]
    chat_id = next((part.chat_id for part in parts if part.chat_id), None)
    made_from = entry_sources.of(tx, summary)
    if parts and (chat_id or not made_from):
        chat = tx.session.get(Chat, chat_id) if chat_id else None
        _set_origin(tx, summary, Origin(chat, made_from or Sources(entries={part.id: part.hash for part in parts})))
        if any(part.retired for part in parts):
            _retire(tx, summary)
            EntryWriter(tx).release_sources_of(summary)


def _adopt_topical_clip(tx: Tx, clip: Entry) -> None:
    """Link a clip to its sources if at least one matches its snapshot. Otherwise the uids may be another book's."""
    hashes = ClipSources(tx, clip.book, clip).hashes
    parts = (tx.session.get_one(Entry, entry_id) for entry_id, hash_ in hashes.items() if hash_)
    if chat_id := next((part.chat_id for part in parts if part.chat_id), None):
        _set_origin(tx, clip, Origin(tx.session.get_one(Chat, chat_id), Sources(entries=hashes)))


def _set_origin(tx: Tx, entry: Entry, origin: Origin) -> None:
    """Record the sources on the entry's current revision. No revision is added, because the text is unchanged."""
    entry_sources.link(tx, entry, origin)
    revision = _current_revision(tx, entry)
    revision.chat_id, revision.sources = entry.chat_id, origin.sources.model_dump()
    entry.book.revision = tx.next_revision()


def _retire(tx: Tx, entry: Entry) -> None:
    entry.retired = True
    entry_sources.touch(tx, entry)
