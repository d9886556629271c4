"""Context Settings: named, ordered lists of lorebook entries that a model is shown as reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from lorewright import limits
from lorewright.books import books, entries
from lorewright.books.entry_fields import quoted_entries
from lorewright.db.database import Tx
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.library.documents import Collection
from lorewright.text.sections import section
from lorewright.text.strings import Name


class Reference(BaseModel, extra="forbid", frozen=True):
    book: Name
    uid: int = Field(ge=0, le=limits.INTEGER)


class ContextSetting(BaseModel, extra="forbid"):
    """An ordered list of lorebook entries that a job's model sees as reference.

    Each is sent once with its present text, even if it is disabled. One that is missing is left out with a warning.
    """

    name: Name
    entries: list[Reference] = Field([], max_length=1000)


CONTEXT_SETTINGS = Collection("context_setting", ContextSetting)


@dataclass
class AdditionalContext:
    entries: list[JsonObject] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def section(self) -> str:
        """The entries as a section of a prompt."""
        return section("additional_context", quoted_entries(self.entries))


def additional_context(tx: Tx, key: str | None) -> AdditionalContext:
    """Load the entries that a Context Setting refers to. A missing one gives a warning and never stops a job."""
    context = AdditionalContext()
    if not key:
        return context
    if (setting := CONTEXT_SETTINGS.find(tx, key)) is None:
        message = f"There is no Context Setting {key!r}, so no additional context is sent."
        return AdditionalContext(
            warnings=[Problem(code="context_setting_missing", message=message, hint="Choose another.")]
        )
    for reference in dict.fromkeys(setting.entries):
        found = resolve(tx, reference)
        if isinstance(found, Problem):
            context.warnings.append(found)
        else:
            context.entries.append(found)
    return context


def resolve(tx: Tx, reference: Reference) -> JsonObject | Problem:
    """Return the entry's data, or why it is missing. Disabled entries count: people keep some only for this use."""
    book = books.find(tx, reference.book)
    entry = entries.find(tx, book, reference.uid) if book else None
    if book is None or (entry is None and book.awaited):
        return _missing_entry(reference, "Lorewright does not have that book", "Import the book")
    if entry is None or entry.deleted:
        return _missing_entry(reference, "the book has no such entry", "Restore the entry")
    if entry.retired:
        return _missing_entry(reference, "the messages that it was made from are gone", "Choose another entry")
    return entry.data


def _missing_entry(reference: Reference, reason: str, remedy: str) -> Problem:
    return Problem(
        code="context_entry_missing",
        message=f"An entry of {reference.book!r} is left out of the additional context: {reason}.",
        hint=f"{remedy}, or remove this one from the Context Setting.",
    )


def update_references(tx: Tx, book: str, *, new_name: str | None = None, uids: Mapping[int, int] | None = None) -> None:
    """Update the references, which use names and uids, after a book is renamed or its entries get new uids."""
    for key, setting in CONTEXT_SETTINGS.stored(tx).items():
        moved = [
            Reference(book=new_name or book, uid=(uids or {}).get(ref.uid, ref.uid)) if ref.book == book else ref
            for ref in setting.entries
        ]
        if moved != setting.entries:
            CONTEXT_SETTINGS.put(tx, key, ContextSetting(name=setting.name, entries=moved))
