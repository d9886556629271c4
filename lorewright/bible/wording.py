"""A fact in a reader's words, and a reader's corrections as a patch to the fact."""

import re
from collections.abc import Mapping

from lorewright.bible.models import Part
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.living.clock import when
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS

_LABELS = {
    "location": "Where",
    "outfit": "Wearing",
    "goal": "Wants",
    "character_state": "Mood and aims",
    "world_state": "Situation",
    "relationship_matrix": "View of the others",
}
_STRENGTHS = {"low": "slightly ", "medium": "", "high": "very "}
_LONGEST_PART = 300


def text_of(fact: Fact, fields: Mapping[str, str]) -> str:
    """`fields` are those of a card that may be shown."""
    content = fact.content
    if fact.tier is RELATIONSHIPS:
        return f"How {content.subject} feels about {content.target}: {_feelings(fields)}"
    if fact.tier is CLOCK or fact.tier.shape is not Shape.CARDS:
        return fact.text
    return "\n".join(value if fact.tier is PROFILES else f"{_label(name)}: {value}" for name, value in fields.items())


def parts_of(fact: Fact, fields: Mapping[str, str], today: int) -> list[Part]:
    content = fact.content
    if fact.tier is RELATIONSHIPS:
        return [Part(name="feelings", label="Feelings, with commas between them", value=_feelings(fields))]
    if fact.tier is CLOCK:
        fields = {"day": str(today), "time": fields.get("time", "")}
    if fact.tier.shape is Shape.CARDS:
        return [Part(name=name, label=_label(name), value=value) for name, value in fields.items()]
    text = Part(name="text", label="Text", value=content.text)
    if content.due_day is not None:
        return [text, Part(name="days", label="Days from now", value=str(content.due_day - today))]
    if content.resolved:
        return [text, Part(name="resolution", label="How it ended", value=content.resolution)]
    return [] if fact.text == content.text else [text]


def due_note(due_day: int, today: int) -> str:
    return when(due_day, today).capitalize()


def patch_for(fact: Fact, parts: Mapping[str, str], today: int) -> JsonObject:
    """The merge patch for corrected `parts`. A part of a card that is left empty is cleared."""
    parts = {name: value.strip() for name, value in parts.items()}
    if fact.tier is RELATIONSHIPS:
        felt = _read_feelings(required(parts, "feelings"))
        return {"fields": dict.fromkeys(fact.content.fields) | felt}
    if fact.tier.shape is Shape.CARDS:
        return {"fields": {name: value or None for name, value in parts.items()}}
    patch: JsonObject = {"text": required(parts, "text")} if "text" in parts else {}
    if "resolution" in parts:
        patch["resolution"] = parts["resolution"]
    if "days" in parts and fact.tier is DEADLINES:
        if not re.fullmatch(r"-?[0-9]{1,5}", parts["days"]):
            raise Invalid("bad_fact", "The days are a whole number.", "Today is 0, and tomorrow is 1.")
        patch["due_day"] = today + int(parts["days"])
    return patch


def required(parts: Mapping[str, str], name: str) -> str:
    if value := parts.get(name, "").strip():
        return value
    raise Invalid("bad_fact", "A line cannot be empty.", "Write something, or delete the line.")


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _label(field: str) -> str:
    return _LABELS.get(field) or field.replace("_", " ").capitalize()


def _feelings(fields: Mapping[str, str]) -> str:
    return ", ".join(_STRENGTHS.get(strength, "") + word for word, strength in fields.items())


def _read_feelings(text: str) -> dict[str, str]:
    felt = {}
    for phrase in filter(None, (part.strip().lower()[:_LONGEST_PART] for part in text.split(","))):
        strength = next((name for name, word in _STRENGTHS.items() if word and phrase.startswith(word)), "medium")
        felt[phrase.removeprefix(_STRENGTHS[strength])] = strength
    return felt
