"""`extension_settings.smart_memory`: the characters' stores, and the settings that have a counterpart here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lorewright.books.cast.members import without_extension
from lorewright.formats.items import name_in
from lorewright.formats.smart_memory import SmartMemoryState, read_character_state
from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.text.strings import as_name, well_formed

_TIERS = {
    "compaction": "summary",
    "longterm": "long_term",
    "session": "session",
    "scene": "scenes",
    "arcs": "arcs",
    "canon": "canon",
    "profiles": "profiles",
}
_POSITIONS = {0: "after_prompt", 1: "in_chat", 2: "before_prompt"}
_ROLES = {0: "system", 1: "user", 2: "assistant"}
_THEIR_TEXT = re.compile(r"\{\{(?:summary|memories|session|scenes|arcs|canon|profiles)\}\}")
_PLAIN = {
    "compaction_threshold": "narration.summary.threshold",
    "compaction_response_length": "narration.summary.length",
    "recap_enabled": "narration.recap.enabled",
    "recap_threshold_hours": "narration.recap.after_hours",
    "continuity_auto_repair": "narration.continuity.repair",
    "consolidation_enabled": "living.consolidation.enabled",
}


@dataclass(frozen=True)
class ImportedSetting:
    theirs: str
    ours: str
    """The setting's path, with dots."""
    value: Any


@dataclass(frozen=True)
class SmartMemory:
    stores: list[tuple[str, SmartMemoryState]]
    """Each character's state, with the key of the store that receives it."""
    choices: list[ImportedSetting]
    without_counterpart: list[str]


def read(document: Any) -> SmartMemory | None:
    """Read SillyTavern's whole settings, or any inner part of them. `avatars` may give each name's card."""
    theirs = object_at(document, "extension_settings", "smart_memory") or object_at(document, "smart_memory")
    if not theirs and object_at(document, "characters") and "schema_version" in document:
        theirs = document
    if not theirs:
        return None
    avatars = object_at(document, "avatars")
    named = {name: stored for key, stored in object_at(theirs, "characters").items() if (name := as_name(key))}
    stores = [
        (without_extension(name_in(avatars, name)) or name, read_character_state(name, stored))
        for name, stored in named.items()
    ]
    choices = list(_choices(theirs))
    others = theirs.keys() - {"characters", "schema_version", *(choice.theirs for choice in choices)}
    return SmartMemory(stores, choices, sorted(name[:60] for key in others if (name := as_name(key))))


def _choices(theirs: JsonObject) -> Iterator[ImportedSetting]:
    for key, value in theirs.items():
        prefix, _, option = key.partition("_")
        if value is None or isinstance(value, dict | list):
            continue
        if key in _PLAIN:
            yield ImportedSetting(key, _PLAIN[key], value)
        elif option == "enabled" and prefix in _TIERS:
            yield ImportedSetting(key, f"living.tiers.{_TIERS[prefix]}", value)
        elif prefix in _TIERS and (placed := _placement(option, value)):
            yield ImportedSetting(key, f"context.tiers.{_TIERS[prefix]}.{placed[0]}", placed[1])


def _placement(option: str, value: Any) -> tuple[str, Any] | None:
    number = as_index(value)
    match option:
        case "position" if number in _POSITIONS:
            return option, _POSITIONS[number]
        case "role" if number in _ROLES:
            return option, _ROLES[number]
        case "depth":
            return option, value
        case "inject_budget":
            return "budget", value
        case "template" if isinstance(value, str):
            return option, _THEIR_TEXT.sub("{{text}}", well_formed(value))
    return None
