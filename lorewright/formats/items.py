"""Shared types for settings files. Each format's reader and writer converts between a file and `Item`s."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject, as_index
from lorewright.text.strings import as_name, well_formed


class ItemType(StrEnum):
    """The item types in import order: an item refers only to types listed before its own."""

    CONTEXT_SETTING = "context_setting"
    MEMORY_PROMPT = "memory_prompt"
    CONSOLIDATION_PROMPT = "consolidation_prompt"
    PROFILE = "profile"
    SIDE_PROMPT = "side_prompt"
    SIDE_PROMPT_SET = "side_prompt_set"
    REGEX_SCRIPT = "regex_script"
    FOLD_PRESET = "fold_preset"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True)
class ItemRef:
    """A field value that refers to another item by key, which an import may have to rename."""

    type: ItemType
    key: str


@dataclass
class Item:
    """One prompt, profile or other setting, with its fields under our names. Readers do not validate them."""

    type: ItemType
    key: str
    fields: JsonObject = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    """Sentences that say what could not be carried over."""
    refusal: str | None = None
    """The reason why the item cannot be imported at all."""

    @property
    def name(self) -> str:
        return as_name(self.fields.get("name")) or self.key

    @property
    def subject(self) -> str:
        return f"The {self.type.label} {self.name!r}"

    @property
    def warnings(self) -> list[Problem]:
        if self.refusal:
            return [Problem(code="item_skipped", message=f"{self.subject} is skipped: {self.refusal}")]
        return [Problem(code="not_carried_over", message=f"{self.subject}: {loss}") for loss in self.losses]


NOT_AN_OBJECT = "it is not an object."


def members(document: JsonObject, name: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of one of a file's maps, which may be absent."""
    found = document.get(name) or {}
    if not isinstance(found, dict):
        raise Invalid("bad_file", f'"{name}" is not an object.', "Export the file again. Nothing was imported.")
    return ((as_name(key) or "imported", value) for key, value in found.items())


def name_in(source: JsonObject, name: str, fallback: str = "") -> str:
    return as_name(well_formed(source.get(name)).strip()) or fallback


def clamped(value: Any, lowest: int, highest: int, default: int) -> int:
    number = value if type(value) is int else as_index(value)
    return default if number is None else max(lowest, min(number, highest))


def choice(options: Mapping[str, str], value: Any, default: str) -> str:
    return options.get(well_formed(value), default)


def inverted(options: Mapping[str, str]) -> dict[str, str]:
    return {ours: theirs for theirs, ours in options.items()}


def now() -> str:
    """The current time, in JavaScript's ISO format."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def timestamps() -> JsonObject:
    return dict.fromkeys(("createdAt", "updatedAt"), now())
