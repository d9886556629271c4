"""Saving the user's version of a book, whole or as changes, without losing what jobs wrote meanwhile."""

from collections.abc import Iterable, Mapping
from itertools import takewhile

from pydantic import BaseModel, Field
from sqlalchemy import select

from lorewright import limits
from lorewright.books import adoption, context_settings, entries, entry_sources, numbering
from lorewright.books import entry_fields as fields
from lorewright.books.cast import copies
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, LorebookFile
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import NO_BASE, RevisionNotes
from lorewright.books.privacy import private_entries
from lorewright.books.trackers import user_edits
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry
from lorewright.jsontext import JsonObject, object_at
from lorewright.llm.memory_style import EntrySettings


class Edit(BaseModel, extra="forbid"):
    uid: int = Field(ge=0, lt=limits.INTEGER)
    base_revision: int | None = Field(None, ge=0, description="The entry's revision when last pulled; null if new.")
    entry: JsonObject | None = Field(description="Null deletes it.")


def changed_since(tx: Tx, book: Book, revision: int, limit: int) -> list[Entry]:
    changed = select(Entry).filter_by(book_id=book.id).where(Entry.changed > revision)
    return tx.all(changed.order_by(Entry.changed).limit(limit))


def put(tx: Tx, book: Book, file: LorebookFile, *, delete_absent: bool, merge: bool = False) -> None:
    """Save a lorebook file as the book's new version.

    Use `delete_absent` if the sender has seen the current book, so that a missing entry means a deletion. Use `merge`
    if the file has never held what jobs wrote: their entries get new uids where they clash with the file's.
    """
    writer = EntryWriter(tx)
    stored = {entry.uid: entry for entry in entries.of(tx, book, even_deleted=True)}
    if book.awaited and not delete_absent:
        _move_clashing_entries(writer, book, stored, file.entries)
    elif merge:
        contested = {uid: data for uid, data in file.entries.items() if uid in stored and _our_id(stored[uid].data)}
        _move_clashing_entries(writer, book, stored, contested, reserved=file.entries)
    ours = [entry for entry in stored.values() if book.awaited and entry.uid not in file.entries]
    for uid, data in file.entries.items():
        if uid in stored and _was_made_from_other_messages(tx, stored[uid], data):
            _replace_entry(writer, stored[uid], data)
        elif delete_absent or uid not in stored or not _only_predates_renumbering(tx, stored[uid], data):
            _save_entry(writer, book, uid, stored.get(uid), data)
    if delete_absent:
        for uid, entry in stored.items():
            if uid not in file.entries and not entry.deleted:
                writer.delete(entry)
    if (merged := file.fields if delete_absent else book.fields | file.fields) != book.fields:
        book.fields, book.revision = merged, tx.next_revision()
    book.awaited = False
    adoption.adopt_book(tx, book)
    _renumber_clashes(writer, book, ours)


def push(tx: Tx, book: Book, edits: Iterable[Edit]) -> list[int]:
    """Apply the user's edits and return the uids that both sides had changed.

    In such a conflict the user's text wins, and ours stays in the history. A tracker's texts are merged if possible.
    """
    writer = EntryWriter(tx)
    edits = list(edits)
    stored = {entry.uid: entry for entry in entries.of(tx, book, even_deleted=True)}
    moved = _move_clashing_entries(
        writer, book, stored, {e.uid: e.entry for e in edits if e.entry and e.base_revision is None}
    )
    if moved:
        context_settings.update_references(tx, book.name, uids=moved)
    conflicts = []
    for edit in edits:
        entry, data = stored.get(edit.uid), edit.entry
        if entry and edit.base_revision is not None and entry.revision > edit.base_revision:
            base = entries.revision_at(tx, entry, edit.base_revision)
            if data is not None and base and base.data:
                is_retyped = fields.content_of(data) != fields.content_of(base.data)
                data = fields.merge_edits(base.data, entry.data, data)
                if is_retyped and not entry.deleted and entry.kind == fields.kind_of(data) == EntryKind.TRACKER:
                    if not user_edits.save_late_edit(tx, entry, base, _without_our_disable(entry, data)):
                        conflicts.append(edit.uid)
                    continue
            conflicts.append(edit.uid)
        if data is not None:
            stored[edit.uid] = _save_entry(writer, book, edit.uid, entry, data)
        elif entry and not entry.deleted:
            writer.delete(entry)
    adoption.adopt_book(tx, book)
    return conflicts


def edit(writer: EntryWriter, entry: Entry, data: JsonObject) -> None:
    """Save the user's version of an entry, correcting the fields that we set on export."""
    data = _without_our_disable(entry, data)
    if entry.kind == EntryKind.PRIVATE:
        data = private_entries.closed_if_unfiltered(entry.data, data)
    if entry.span is not None:
        data = fields.with_span(data, entry.span)
    if fields.is_excerpt(data) and fields.content_hash(data) != entry.hash:
        data = data | {fields.OUR_FIELD: {"id": _our_id(data)}}  # edited text is no longer an excerpt
    if data != entry.data or entry.deleted:
        writer.change(entry, data)


def _without_our_disable(entry: Entry, data: JsonObject) -> JsonObject:
    if not (entry.retired and data.get("disable")):
        return data
    data = {key: value for key, value in data.items() if key != "disable"}
    return data | {key: entry.data[key] for key in ("disable",) if key in entry.data}


def _save_entry(writer: EntryWriter, book: Book, uid: int, entry: Entry | None, data: JsonObject) -> Entry:
    if entry is None:
        return writer.add(book, data, uid=uid)
    if (entry.deleted or fields.kind_of(data) != entry.kind) and not _same_entry(entry, data):
        _replace_entry(writer, entry, data)  # SillyTavern gives a deleted entry's uid to the next new one
    else:
        edit(writer, entry, data)
    return entry


def _replace_entry(writer: EntryWriter, entry: Entry, data: JsonObject) -> None:
    entry.locked = False
    writer.delete_private_entries_of(entry)
    goes_on = not entry.deleted and entry.kind == EntryKind.TRACKER
    writer.change(entry, data, Origin(None, Sources(), RevisionNotes(base=None if goes_on else NO_BASE)))


def _was_made_from_other_messages(tx: Tx, entry: Entry, data: JsonObject) -> bool:
    """Whether `data` has new text and a range that the entry never had, so that Memory Books must have written it."""
    span = fields.span_named_by(data)
    is_our_memory = entry.kind == EntryKind.MEMORY and _our_id(entry.data) and _same_entry(entry, data)
    if is_our_memory or fields.content_hash(data) == entry.hash or span in (None, fields.span_named_by(entry.data)):
        return False
    return all(span != fields.span_named_by(revision.data or {}) for revision in entries.revisions(tx, entry))


def _only_predates_renumbering(tx: Tx, entry: Entry, data: JsonObject) -> bool:
    if data == entry.data:
        return False
    history = entries.revisions(tx, entry)[::-1]
    renumberings = len(list(takewhile(lambda revision: revision.action == Action.RENUMBERED, history)))
    return any(revision.data == data for revision in history[1 : renumberings + 1])


def _same_entry(entry: Entry, data: JsonObject) -> bool:
    if our_id := _our_id(entry.data):
        return our_id == _our_id(data)
    return fields.content_hash(data) == entry.hash or fields.title_of(data) == fields.title_of(entry.data) != ""


def _our_id(data: JsonObject) -> object:
    return object_at(data, fields.OUR_FIELD).get("id")


def _move_clashing_entries(
    writer: EntryWriter,
    book: Book,
    stored: dict[int, Entry],
    arriving: Mapping[int, JsonObject],
    reserved: Iterable[int] = (),
) -> dict[int, int]:
    """Give new uids to our entries that clash with the user's arriving ones. Returns the new uids by old uid."""
    tx = writer.tx
    clashes = [
        e for uid, e in stored.items() if uid in arriving and not e.deleted and not _same_entry(e, arriving[uid])
    ]
    first_free = max([entries.next_uid(tx, book), *(uid + 1 for uid in (*arriving, *reserved))])
    moved = {entry.uid: uid for uid, entry in enumerate(clashes, first_free)}
    for entry in clashes:
        copies.relink_to_uid(writer, entry, moved[entry.uid])
        del stored[entry.uid]
        entry.uid = moved[entry.uid]
        stored[entry.uid] = entry
    for entry in stored.values():
        if not entry.deleted and (data := _relinked(entry, moved)) != entry.data:
            writer.change(entry, data, action=Action.RELINKED)
    tx.session.flush()
    return moved


def _relinked(entry: Entry, moved: Mapping[int, int]) -> JsonObject:
    data = dict(entry.data)
    if entry.uid in moved.values():
        data["uid"] = entry.uid
    if (summary := fields.disabled_by(data)) is not None and summary in moved:
        data["disabledBySummaryId"] = moved[summary]
    if not moved.keys().isdisjoint(uids := fields.source_uids(data)):
        data["stmbSourceEntryUids"] = [str(moved.get(uid, uid)) for uid in uids]
    return data


def _renumber_clashes(writer: EntryWriter, book: Book, ours: list[Entry]) -> None:
    """Renumber the memories written before the user's book arrived, because both were numbered from 1."""
    tx = writer.tx
    memories = [e for e in ours if e.kind == EntryKind.MEMORY and not e.deleted and e.chat_id and e.span]
    theirs = {entry.number for entry in entries.of(tx, book) if entry.tier == 0 and entry not in ours}
    if theirs.isdisjoint(entry.number for entry in memories):
        return
    titles = entries.title_format(tx, book, 0)
    old_numbers = {entry: entry.number or 0 for entry in sorted(memories, key=lambda entry: entry.start or 0)}
    for entry in memories:
        entry.number = None
    for entry, old in old_numbers.items():
        assert entry.span
        chat = tx.session.get_one(Chat, entry.chat_id)
        new = numbering.make_room(writer, book, chat, entry.span, titles, EntrySettings())
        writer.change(entry, fields.renumbered(entry.data, titles, old, new), action=Action.RENUMBERED, number=new)


def confirm(tx: Tx, entry: Entry) -> None:
    """Accept a stale entry as it is. A memory and its private entries are accepted together."""
    is_private = entry.kind == EntryKind.PRIVATE
    memory = (
        next((part for part in entry_sources.parts_of(tx, entry) if not part.deleted), None) if is_private else entry
    )
    if memory is None:
        _confirm(tx, entry)
        return
    # A secret whose own messages are gone stays switched off, unless it is the entry that the user asked about.
    private = [e for e in entries.private_entries_of(tx, memory) if e is entry or memory.retired or not e.retired]
    _confirm(tx, memory)
    for each in private:
        EntryWriter(tx).change(each, each.data, private_entries.origin_of(tx, each, memory), action=Action.CONFIRMED)


def _confirm(tx: Tx, entry: Entry) -> None:
    """An entry whose source messages are all gone is detached from its chat."""
    chat = tx.session.get(Chat, entry.chat_id) if entry.chat_id else None
    made_from = entry_sources.with_current_hashes(tx, chat, entry_sources.of(tx, entry))
    span = fields.span_named_by(entry.data)
    if chat and entry.kind == EntryKind.TRACKER and entry_sources.of(tx, entry):
        user_edits.confirm(tx, entry, chat)
    elif chat and not entry.retired and not made_from and span and span.end < chat.message_count:
        adoption.adopt_range(tx, chat, entry)
    elif made_from and not entry.retired:
        EntryWriter(tx).change(entry, entry.data, Origin(chat, made_from), action=Action.CONFIRMED)
    else:
        rangeless = {key: value for key, value in entry.data.items() if key not in ("STMB_start", "STMB_end")}
        EntryWriter(tx).change(entry, rangeless, Origin(None, Sources()), action=Action.CONFIRMED)
