"""Correcting, pinning, hiding and deleting a line of the bible, whatever it is stored as."""

import re
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from lorewright.bible import wording
from lorewright.bible.lines import ALL_SECRET, ENTRY, LineMaker
from lorewright.bible.present import PLACE, Present
from lorewright.books import book_sync, entries
from lorewright.books.cast import chat_cast
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import PINNED_FIELD, EntryKind, content_of
from lorewright.books.privacy import private_entries
from lorewright.db.tables import Action, Entry
from lorewright.documented import Documented
from lorewright.errors import Invalid, NotFound
from lorewright.living import loading
from lorewright.living.content import Long, Short
from lorewright.living.editing.editor import FactEditor
from lorewright.living.entities import EntityRegistry
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.scenes import SCENES
from lorewright.text.strings import Name
from lorewright.workflows.redacting import redact_trackers


class LineChange(Documented, extra="forbid"):
    parts: Annotated[dict[Short, Long], Field(max_length=200)] | None = None
    """The corrected parts by name. A line without parts has one, `text`."""
    pinned: bool | None = None
    secret_to: Annotated[list[Name], Field(max_length=200)] | None = None
    """The only people who know it. Empty makes it known to all."""
    ended: bool | None = None
    """Whether it is no longer true, or for a thread, settled."""
    deleted: bool | None = None
    """False brings a deleted line back."""


def change_line(lines: LineMaker, id_: str, change: LineChange) -> None:
    editor = lines.editor
    if id_ == PLACE:
        _change_place(lines, change)
    elif id_.startswith(ENTRY):
        _change_entry(lines, _entry(lines, id_.removeprefix(ENTRY), even_deleted=change.deleted is False), change)
    else:
        _change_fact(editor, id_, change)
    if change.secret_to:
        redact_trackers(editor.tx, editor.chat)


def _change_fact(editor: FactEditor, id_: str, change: LineChange) -> None:
    fact = loading.require(editor.known, id_)
    if not fact.tier.editable or (fact.status == "deleted" and change.deleted is None):
        raise _gone()
    patch = wording.patch_for(fact, change.parts, editor.known.clock.now.day) if change.parts is not None else {}
    if change.secret_to is not None:
        patch["secret_to"] = change.secret_to
    if change.ended is not None:
        patch["resolved" if fact.tier is ARCS else "ended"] = change.ended
    if change.deleted is False and fact.status == "deleted":
        editor.writer.amend(fact, {})
    if patch:
        fact = loading.require(editor.known, editor.edit(loading.require(editor.known, id_), patch))
    if change.pinned is not None:
        editor.pin(loading.require(editor.known, fact.id), change.pinned)
    if change.deleted:
        editor.writer.delete(fact)


def _change_place(lines: LineMaker, change: LineChange) -> None:
    """Move everyone who is there."""
    if not (cards := Present(lines, EntityRegistry(lines.known)).cards_at_the_place):
        raise _gone()
    place = wording.required(change.parts or {}, "text")
    for card in cards:
        lines.editor.edit(card, {"fields": {"location": place}})


def _change_entry(lines: LineMaker, entry: Entry, change: LineChange) -> None:
    writer = EntryWriter(lines.editor.tx)
    copies = _with_copies(lines, entry)
    for each in copies:
        if change.deleted is False and each.deleted:
            history = entries.revisions(writer.tx, each)
            writer.restore(each, next(r for r in reversed(history) if r.action != Action.DELETED))
        data = dict(each.data)
        if change.parts is not None:
            data["content"] = private_entries.reworded(each, wording.required(change.parts, "text"))
        if change.pinned is not None:
            data = {name: value for name, value in data.items() if name != PINNED_FIELD}
            data |= {PINNED_FIELD: True} if change.pinned else {}
        book_sync.edit(writer, each, data)
    if change.deleted:
        _delete(writer, copies)
    elif change.secret_to is not None:
        _change_knowers(lines, writer, copies, change.secret_to)


def _change_knowers(lines: LineMaker, writer: EntryWriter, copies: list[Entry], knowers: list[str]) -> None:
    """Move a text between a scene's shared memory and its private entries."""
    entry, settings = copies[0], lines.editor.settings
    is_private = entry.kind == EntryKind.PRIVATE
    memory = private_entries.memory_of(writer.tx, entry) if is_private else entry
    if memory is None or memory.kind != EntryKind.MEMORY or memory.chat_id != lines.editor.chat.id:
        raise Invalid("bad_fact", "Only a scene of this chat can be made secret.")
    text, shared = private_entries.secret_in(entry.data), content_of(memory.data)
    was_all_secret = shared == ALL_SECRET
    if is_private:
        _delete(writer, copies)
        shared = shared if knowers else f"{shared.removeprefix(ALL_SECRET)}\n\n{text}".strip()
    elif knowers:
        shared = ALL_SECRET
    for each in _with_copies(lines, memory):
        data = {name: value for name, value in each.data.items() if name != PINNED_FIELD or shared != ALL_SECRET}
        book_sync.edit(writer, each, data | {"content": shared})
    if (was_all_secret or shared == ALL_SECRET) and memory.span:
        for scene in lines.known.current(SCENES):  # the timeline shows the memory in their place
            if (source := lines.source_of(scene)) and source.middle in memory.span:
                lines.editor.edit(scene, {"secret_to": knowers})
    if knowers and text != ALL_SECRET:
        private_entries.add_for_the_user(writer, memory, text, knowers, settings)


def _delete(writer: EntryWriter, found: list[Entry]) -> None:
    for entry in found:
        if not entry.deleted:
            writer.delete(entry)


def _with_copies(lines: LineMaker, entry: Entry) -> list[Entry]:
    """The entry, then its copies in the books of the group's members."""
    if entry.chat_id != lines.editor.chat.id or entry.start is None:
        return [entry]
    tx = lines.editor.tx
    same = tx.all(select(Entry).filter_by(chat_id=entry.chat_id, kind=entry.kind, start=entry.start, hash=entry.hash))
    others = (each for each in same if each.book_id != entry.book_id and each.deleted == entry.deleted)
    return [entry, *{each.book_id: each for each in sorted(others, key=lambda each: each.id)}.values()]


def _entry(lines: LineMaker, number: str, *, even_deleted: bool) -> Entry:
    """Find an entry among the chat's own and those of its books, so never another workspace's."""
    tx, chat = lines.editor.tx, lines.editor.chat
    entry = tx.session.get(Entry, int(number)) if re.fullmatch(r"[0-9]{1,9}", number) else None
    if entry is None or entry.book.workspace_id != tx.workspace.id or (entry.deleted and not even_deleted):
        raise _gone()
    if entry.chat_id != chat.id and entry.book.name not in chat_cast.book_names(tx, chat, lines.editor.settings):
        raise _gone()
    return entry


def _gone() -> NotFound:
    return NotFound("fact_not_found", "This line is no longer there.", "It may have gone with its messages.")
