"""The links from an entry to the messages and entries that it was made from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, select

from lorewright.batches import batches
from lorewright.books.entry_fields import EntryKind, with_span
from lorewright.books.lineage import RevisionNotes
from lorewright.chats import chats
from lorewright.chats.sources import Sources, changed_messages
from lorewright.chats.sync import SyncResult
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, EntrySource, MessageSource, StoredMessage
from lorewright.ranges import Span

SOURCE_MESSAGE = (StoredMessage.chat_id == MessageSource.chat_id) & (StoredMessage.id == MessageSource.message_id)
_EXTENT = (
    select(
        func.min(StoredMessage.position),
        func.max(StoredMessage.position),
        func.count(MessageSource.hash),
        func.count(MessageSource.hash).filter(StoredMessage.position >= 0),
    )
    .select_from(MessageSource)
    .join(StoredMessage, SOURCE_MESSAGE)
    .where(MessageSource.entry_id == bindparam("entry"), MessageSource.chat_id == bindparam("chat"))
)


class _Extent(NamedTuple):
    """Where an entry's source messages are now."""

    first: int | None
    last: int | None
    were_read: int
    """How many of the messages were sent to the model."""
    are_left: int
    """How many of those are still in the chat."""


@dataclass(frozen=True)
class Origin:
    """An entry's sources together with their chat, because message ids are unique only within a chat."""

    chat: Chat | None
    sources: Sources
    notes: RevisionNotes = field(default_factory=RevisionNotes)
    """For a tracker: how the new revision relates to the earlier ones."""


def of(tx: Tx, entry: Entry, chat: Chat | None = None) -> Sources:
    """Return the entry's sources. The messages are its own chat's, or those of `chat`, a branch sharing its book."""
    chat_id = chat.id if chat else entry.chat_id
    messages = select(MessageSource.message_id, MessageSource.hash).filter_by(entry_id=entry.id, chat_id=chat_id)
    entries = select(EntrySource.source_id, EntrySource.hash).filter_by(entry_id=entry.id)
    return Sources(messages=dict(tx.session.execute(messages).all()), entries=dict(tx.session.execute(entries).all()))


def parts_of(tx: Tx, entry: Entry) -> list[Entry]:
    """Return the entries that this entry was made from, including deleted ones."""
    return tx.all(select(Entry).where(Entry.id.in_(select(EntrySource.source_id).filter_by(entry_id=entry.id))))


def dependants(tx: Tx, entry: Entry) -> list[Entry]:
    built_on_it = select(EntrySource.entry_id).filter_by(source_id=entry.id)
    return tx.all(select(Entry).where(Entry.id.in_(built_on_it), ~Entry.deleted))


def with_current_hashes(tx: Tx, chat: Chat | None, sources: Sources) -> Sources:
    """Return the same sources with their current hashes, leaving out those that are gone."""
    messages = chats.current_hashes(tx, chat, sources.messages) if chat else {}
    parts = (tx.session.get(Entry, entry_id) for entry_id in sources.entries)
    return Sources(
        messages={id_: read and messages[id_] for id_, read in sources.messages.items() if id_ in messages},
        entries={part.id: part.hash for part in parts if part and not part.deleted},
    )


def unchanged(tx: Tx, chat: Chat, sources: Sources) -> bool:
    now = with_current_hashes(tx, chat, sources)
    return not changed_messages(sources.messages, now.messages) and now.entries == sources.entries


def touch(tx: Tx, entry: Entry) -> int:
    """Put the entry into its book's changes feed."""
    entry.changed = entry.book.revision = tx.next_revision()
    return entry.changed


def link(tx: Tx, entry: Entry, origin: Origin) -> None:
    """Replace the entry's sources, and insert the entry if it is new. A branch that shares the book keeps its links."""
    session, chat, sources = tx.session, origin.chat, origin.sources
    if entry.id is not None:
        replaced = [chat_id for chat_id in (entry.chat_id, chat and chat.id) if chat_id]
        session.execute(delete(MessageSource).filter_by(entry_id=entry.id).where(MessageSource.chat_id.in_(replaced)))
        session.execute(delete(EntrySource).filter_by(entry_id=entry.id))
    # The range is worked out before the links exist, so that a new entry needs one INSERT and no UPDATE.
    extent = _extent_of(tx, origin)
    entry.chat_id, entry.retired = chat.id if chat else None, False
    _set_range(entry, extent, if_gone=None)
    if entry.id is None:
        entry.revision = touch(tx, entry)
        session.add(entry)
        session.flush()
    if chat and sources.messages:
        link_messages(tx, entry, chat, sources)
    for source_id, hash_ in sources.entries.items():
        if session.get(Entry, source_id):
            session.add(EntrySource(entry_id=entry.id, source_id=source_id, hash=hash_))
    _retire_with_parts(tx, entry)


def link_messages(tx: Tx, entry: Entry, chat: Chat, sources: Sources) -> None:
    rows = [{"entry_id": entry.id, "chat_id": chat.id, "message_id": m, "hash": h} for m, h in sources.messages.items()]
    tx.insert(MessageSource, rows)


def after_sync(tx: Tx, chat: Chat, result: SyncResult) -> None:
    """Update the range of every entry whose messages were moved, deleted or restored."""
    of_chat = select(Entry).filter_by(chat_id=chat.id)
    affected = set(tx.all(of_chat.where(Entry.end >= result.moved_from)))
    for ids in batches(result.revived):
        made_from = select(MessageSource.entry_id).filter_by(chat_id=chat.id).where(MessageSource.message_id.in_(ids))
        affected.update(tx.all(of_chat.where(Entry.id.in_(made_from))))
    for entry in sorted(affected, key=lambda entry: entry.id):
        update_range(tx, entry, if_gone=result.shift.span(entry.span) if entry.span is not None else None)


def update_range(tx: Tx, entry: Entry, *, if_gone: Span | None = None) -> None:
    """Update the entry's range after its sources were moved, deleted or restored. No revision is added."""
    span, retired = entry.span, entry.retired
    _locate(tx, entry, if_gone)
    if (entry.span, entry.retired) != (span, retired):
        touch(tx, entry)
    if entry.retired != retired:
        for dependant in dependants(tx, entry):
            update_range(tx, dependant)


def _locate(tx: Tx, entry: Entry, if_gone: Span | None) -> None:
    [extent] = tx.rows(_EXTENT, entry=entry.id, chat=entry.chat_id)
    _set_range(entry, _Extent(*extent), if_gone)
    _retire_with_parts(tx, entry)


def _extent_of(tx: Tx, origin: Origin) -> _Extent:
    """What `_EXTENT` will return once these sources are linked."""
    hashes = origin.sources.messages
    states = list(chats.message_states(tx, origin.chat, hashes)) if origin.chat else []
    positions = [position for _, _, position, _ in states if position is not None]
    read = [position for id_, _, position, _ in states if hashes[id_] is not None]
    return _Extent(min(positions, default=None), max(positions, default=None), len(read), len(read) - read.count(None))


def _set_range(entry: Entry, extent: _Extent, if_gone: Span | None) -> None:
    entry.move_to(if_gone if extent.first is None or extent.last is None else Span(extent.first, extent.last))
    if entry.span is not None:
        entry.data = with_span(entry.data, entry.span)
    # A tracker or a clip also carries what came before its last sources, so losing those does not retire it.
    if entry.kind in (EntryKind.MEMORY, EntryKind.PRIVATE):
        entry.retired = bool(extent.were_read) and not extent.are_left


def _retire_with_parts(tx: Tx, entry: Entry) -> None:
    if entry.kind == EntryKind.SUMMARY:
        parts = parts_of(tx, entry)
        entry.retired = bool(parts) and all(part.retired for part in parts)
    elif entry.kind == EntryKind.PRIVATE:
        entry.retired = entry.retired or any(memory.retired for memory in parts_of(tx, entry))
