"""Importing any file. Settings and cards' books are only added; a chat or a lorebook is synced as by its PUT."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import select

from lorewright.books import book_sync, books, entries
from lorewright.books.entry_fields import LorebookFile, content_of, wording_of
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntryRevision
from lorewright.errors import FieldProblem, Invalid, Problem
from lorewright.formats import memory_books_chat, smart_memory
from lorewright.formats.any_file import FileContents, FileType
from lorewright.formats.chat_file import ChatFile
from lorewright.formats.items import Item, ItemRef, ItemType
from lorewright.formats.smart_memory import SmartMemoryState
from lorewright.formats.smart_memory_settings import SmartMemory
from lorewright.jsontext import JsonObject
from lorewright.jsregex import RegexFailure
from lorewright.library.chat_settings import patch_settings
from lorewright.library.documents import free_key, is_variant_of
from lorewright.library.regex_scripts import RegexScript
from lorewright.text.strings import new_book_name
from lorewright.validation import describe
from lorewright.workflows import chat_files
from lorewright.workflows import smart_memory_import as living
from lorewright.workflows.item_collections import COLLECTIONS

Whole = Literal["chat", "book", "memories", "settings"]
Outcome = Literal["added", "renamed", "updated", "unchanged", "skipped"]

_LONGEST_NAME_PART = 40
_ENTRY_SETTINGS = ("disable", "constant", "vectorized", "keysecondary", "order", "position", "depth", "probability")
"""The fields that decide whether and where an entry is sent."""


class Imported(BaseModel):
    type: ItemType | Whole
    key: str = Field(description="Its key or id here.")
    name: str
    outcome: Outcome
    records: int | None = Field(None, description="How many memories were written.", exclude_if=lambda n: n is None)


class ImportReport(BaseModel):
    type: FileType
    items: list[Imported] = []
    warnings: list[Problem] = []


def refuse_broken_scripts(contents: FileContents) -> None:
    """Mark invalid regex scripts as refused. Each check starts a process, so call this before the transaction."""
    for item in contents.items:
        if item.type is ItemType.REGEX_SCRIPT and not item.refusal:
            try:
                RegexScript.model_validate(item.fields).check()
            except ValidationError as error:
                item.refusal = f"{describe(error)}."
            except RegexFailure as failure:
                item.refusal = failure.problem.message


def import_file(
    tx: Tx, contents: FileContents, name: str | None, *, force: bool = False, is_chosen: bool = False
) -> ImportReport:
    """Import a file's contents. `name` is the name for its chat or book, and `is_chosen` if the user gave it."""
    run = _Import(tx, ImportReport(type=contents.type), contents.items)
    if contents.book and contents.type is FileType.CHARACTER_CARD and not is_chosen:
        run.import_cards_book(_required(name), contents.character, contents.book)
    elif contents.book:
        run.import_book(_required(name), contents.book)
    if contents.smart_memory:
        run.import_smart_memory(contents.smart_memory)
    if contents.chat:
        run.import_chat(_required(name), contents.chat, force)
    for item in sorted(contents.items, key=lambda item: list(ItemType).index(item.type)):
        run.import_item(item)
    return run.report


def import_chat_state(tx: Tx, chat: Chat) -> ImportReport:
    """Import the data that Smart Memory left in the header of a stored chat."""
    run = _Import(tx, ImportReport(type=FileType.SMART_MEMORY), [])
    run.report_memories(chat.name, *living.import_chat(tx, chat))
    return run.report


def _required(name: str | None) -> str:
    if not name:
        fields = [FieldProblem(path="name", message="is needed")]
        raise Invalid("name_missing", "A chat or a lorebook goes by its file's name.", "Give it a name.", fields)
    return name


@dataclass
class _Import:
    tx: Tx
    report: ImportReport
    items: list[Item]
    _new_keys: dict[ItemRef, str] = field(default_factory=dict)
    _stored: dict[ItemType, dict[str, Any]] = field(default_factory=dict)

    def import_book(self, name: str, file: LorebookFile) -> None:
        book = books.find_or_await(self.tx, name)
        is_new, revision = book.awaited, book.revision
        before = {} if is_new else {entry: entry.data for entry in entries.of(self.tx, book)}
        book_sync.put(self.tx, book, file, delete_absent=False, merge=True)
        self._report("book", name, name, _outcome(is_new, book.revision != revision))
        if replaced := sum(wording_of(entry.data) != wording_of(data) for entry, data in before.items()):
            message = f"The file replaced the text of {replaced:,} of the entries in {name!r}."
            self._warn("entries_replaced", message, "Each entry's history has the earlier text.")
        if reset := sum(_settings_differ(entry.data, data) for entry, data in before.items()):
            message = f"The file changed the settings of {reset:,} of the entries in {name!r}."
            self._warn("entries_replaced", message, "Each entry's history has the earlier settings.")

    def import_cards_book(self, name: str, character: str, file: LorebookFile) -> None:
        """A card never changes a known book, which may be its own with the user's edits, or another's of that name."""
        known = {book.name.casefold(): book for book in books.every(self.tx) if not book.awaited}
        texts, tried, key = {content_of(data) for data in file.entries.values()}, {name.casefold()}, name
        while book := known.get(key.casefold()):
            if texts <= _texts_ever_in(self.tx, book):
                self._report("book", book.name, name, "unchanged")
                return
            values = {"book": name[:_LONGEST_NAME_PART], "char": character or "card"}
            key = new_book_name("{{book}} ({{char}})", values, tried)
            tried.add(key.casefold())
        self.import_book(key, file)
        if key != name:
            self.report.items[-1] = Imported(type="book", key=key, name=name, outcome="renamed")
            message = f"There is a different book named {name!r}, so the card's book is stored as {key!r}."
            self._warn(
                "book_kept_apart", message, "To update that book from the card, import it under that book's name."
            )

    def import_chat(self, name: str, file: ChatFile, force: bool) -> None:
        known = chats.find(self.tx, name)
        revision = known and known.revision
        chat = chat_files.put(self.tx, name, file, force=force)
        self._report("chat", name, name, _outcome(known is None, chat.revision != revision))
        if known is None:
            choices = memory_books_chat.settings_in(file.header, lambda ref: self._resolved(ref, f"The chat {name!r}"))
            patch_settings(self.tx, chat, choices)
            if stored := smart_memory.stored_in(file.header):
                taken = Counter(added=living.count_imported(self.tx, chat))
                self.report_memories(name, smart_memory.read_chat_state(name, stored), taken)
        if chat.book and chat.book.awaited:
            message = f"The chat {name!r} uses the book {chat.book.name!r}, which is not here yet."
            self._warn("book_awaited", message, "Import it under that name, so that nothing is summarised twice.")

    def import_smart_memory(self, theirs: SmartMemory) -> None:
        for key, state in theirs.stores:
            self.report_memories(key, state, living.import_store(self.tx, key, state))
        taken, warnings = living.import_settings(self.tx, theirs.choices)
        if theirs.choices:
            self._report("settings", "smart_memory", "Smart Memory's settings", _outcome(False, bool(taken)))
        self.report.warnings += warnings
        if others := theirs.without_counterpart:
            message = f"These settings of Smart Memory's are not carried over: {', '.join(others[:100])}."
            self._warn("not_carried_over", message, "Set up a profile, and turn living memory on.")

    def report_memories(self, key: str, state: SmartMemoryState, counts: Counter[str]) -> None:
        self._report("memories", key, state.name, _outcome(bool(counts["added"]), bool(counts["updated"])))
        self.report.items[-1].records = counts["added"] + counts["updated"]
        self.report.warnings += state.warnings
        if kept := counts["kept"]:
            message = f"{kept:,} of the records for {state.name!r} differ from what has been written here, which stays."
            self._warn("not_carried_over", message, "")

    def import_item(self, item: Item) -> None:
        key, outcome = item.key, None
        if not item.refusal:
            try:
                fields = self._resolved(item.fields, item.subject)
                key, outcome = self._store(item, COLLECTIONS[item.type].model.model_validate(fields))
                self._new_keys.setdefault(ItemRef(item.type, item.key), key)
            except ValidationError as error:
                item.refusal = f"{describe(error)}."
            except Invalid as error:
                item.refusal = error.problem.message
        self._report(item.type, key, item.name, outcome or "skipped")
        self.report.warnings += item.warnings

    def _store(self, item: Item, new: BaseModel) -> tuple[str, Outcome]:
        stored = self._stored_items(item.type)
        of_others = {other.key for other in self.items if other.type is item.type} - {item.key}
        for key, old in stored.items():
            if key not in of_others and is_variant_of(key, item.key) and _says_the_same(old, new):
                return key, "unchanged"
        key = free_key(item.key, stored.keys() | of_others)
        COLLECTIONS[item.type].put(self.tx, key, new)
        stored[key] = new
        return key, "added" if key == item.key else "renamed"

    def _stored_items(self, item_type: ItemType) -> dict[str, Any]:
        if item_type not in self._stored:
            self._stored[item_type] = COLLECTIONS[item_type].all(self.tx)
        return self._stored[item_type]

    def _resolved(self, value: Any, subject: str) -> Any:
        """Return `value` with each reference replaced by the key that its target has in this workspace."""
        match value:
            case dict():
                return {name: self._resolved(member, subject) for name, member in value.items()}
            case list():
                return [self._resolved(member, subject) for member in value]
            case ItemRef():
                key = self._new_keys.get(value, value.key)
                if key not in self._stored_items(value.type):
                    message = f"{subject} refers to the {value.type.label} {key!r}, which is not here."
                    self._warn("reference_missing", message, "Import it too, or choose another.")
                return key
        return value

    def _report(self, what: ItemType | Whole, key: str, name: str, outcome: Outcome) -> None:
        self.report.items.append(Imported(type=what, key=key, name=name, outcome=outcome))

    def _warn(self, code: str, message: str, hint: str) -> None:
        self.report.warnings.append(Problem(code=code, message=message, hint=hint))


def _outcome(is_new: bool, changed: bool) -> Outcome:
    return "added" if is_new else "updated" if changed else "unchanged"


def _texts_ever_in(tx: Tx, book: Book) -> set[str]:
    versions = tx.all(
        select(EntryRevision.data).join(Entry, Entry.id == EntryRevision.entry_id).where(Entry.book_id == book.id)
    )
    return {content_of(data) for data in versions if data}


def _settings_differ(new: JsonObject, old: JsonObject) -> bool:
    return any(name in old and new.get(name) != old[name] for name in _ENTRY_SETTINGS)


def _says_the_same(old: BaseModel, new: BaseModel) -> bool:
    """Compare only the fields that the file gives, so that a local change to another does not cause a second copy."""
    return all(getattr(old, name) == getattr(new, name) for name in new.model_fields_set)
