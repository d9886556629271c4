"""The schema of an extraction's reply, and its reader. A bad item is dropped with its reason; the rest are kept."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from lorewright.jsontext import JsonObject, as_index
from lorewright.living.content import Content
from lorewright.living.extraction.items import DroppedItem, ExtractedItem, ExtractedItems, Part
from lorewright.living.tiers import MAGNITUDES, PROFILE_FIELDS, STATE_FIELDS, TYPES, Tier
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import field, is_placeholder, object_schema, read_json, real_text
from lorewright.text.strings import well_formed
from lorewright.text.terms import words

_SENTENCE, _PARAGRAPH, _NAME = 280, 700, 60
_EXPIRIES = ("permanent", "session", "scene")
_STATE_FIELDS = list(dict.fromkeys(name for names in STATE_FIELDS.values() for name in names))
_HEDGED = re.compile(
    r"^(?:maybe|perhaps|possibly|it seems|it is (?:possible|unclear))\b|\b(?:may|might) (?:be|have)\b", re.I
)
_NOT_KNOWN = re.compile(
    r"unknown|unclear|unspecified|unchanged|undefined|no change|not (?:known|stated|specified|mentioned|applicable)"
    r"|(?:a |the )?(?:name|subject|target|value|word|field|adjective)|N\d+|\d+",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\W*(?:N(\d{1,4})\b|(\d{1,4})\W*$)", re.IGNORECASE)
_NOTHING = ("", "none", "nothing", "nobody")


class _Unusable(Exception):
    """Why one item is dropped."""


@dataclass(frozen=True)
class ReplyFormat:
    """The shape of one reply."""

    parts: Sequence[Part]
    messages: int
    """How many messages were sent, which bounds how much can have happened."""
    in_group: bool = False
    model_divides_scenes: bool = False
    instructions: str = ""
    """What the model was told. A small one may copy it out as if it were story."""

    @property
    def schema(self) -> JsonObject:
        """Bounded throughout, since a small model otherwise goes on until its reply is cut off."""
        most = min(4 + self.messages // 3, 16)
        return object_schema(**{part.value: _list(object_schema(**self._fields(part)), most) for part in self.parts})

    def read(self, reply: Reply) -> ExtractedItems:
        return read_json(reply, self._findings)

    def _fields(self, part: Part) -> dict[str, JsonObject]:
        name, sentence, paragraph = _string(_NAME), _string(_SENTENCE), _string(_PARAGRAPH)
        names, labels, cited = _list(name, 6), _list(_string(6), 4), {"messages": _list({"type": "integer"}, 6)}
        secrecy = {"only_known_to": names} if self.in_group else {}
        weighed = {"importance": {"type": "integer", "minimum": 1, "maximum": 3}}
        linked = {"entities": names, "replaces": labels, "contradicts": labels} | secrecy | cited
        feeling = object_schema(word=_string(30), magnitude=_choice([*MAGNITUDES, "gone"]))
        continues = {"continues": {"type": "boolean"}} if self.model_divides_scenes else {}
        return {
            Part.LONG_TERM: {"text": sentence, "type": _choice(TYPES[Tier.LONG_TERM])}
            | weighed
            | {"expiry": _choice(_EXPIRIES)}
            | linked,
            Part.SESSION: {"text": sentence, "type": _choice(TYPES[Tier.SESSION])} | weighed | linked,
            Part.CONFIRMS: {"note": _string(6)} | cited,
            Part.MERGES: {"notes": labels, "text": paragraph},
            Part.SCENES: {"first_message": {"type": "integer"}} | continues | {"summary": paragraph},
            Part.ARCS: {"text": sentence, "entities": names} | secrecy | cited,
            Part.RESOLVED_ARCS: {"note": _string(6), "outcome": paragraph} | cited,
            Part.RELATIONSHIPS: {"subject": name, "target": name, "descriptors": _list(feeling, 6)} | cited,
            Part.KNOWLEDGE: {
                "subject": name,
                "tag": _choice(TYPES[Tier.KNOWLEDGE]),
                "text": sentence,
                "hidden_from": name,
                "replaces": labels,
            }
            | cited,
            Part.ENTITIES: {"name": name, "type": _choice(TYPES[Tier.ENTITIES][1:]), "aliases": names},
            Part.STATE: {"name": name, "field": _choice(_STATE_FIELDS), "value": sentence} | cited,
            Part.PROFILES: {"name": name} | dict.fromkeys(PROFILE_FIELDS, sentence),
        }[part]

    def _findings(self, answer: JsonObject) -> ExtractedItems:
        lists = {part: field(answer, part.value) for part in self.parts}
        if not any(isinstance(items, list | dict) for items in lists.values()):
            raise ModelFailure("reply_malformed", f"The reply has none of the lists {', '.join(self.parts)}.")
        findings, told = ExtractedItems(), " ".join(words(self.instructions))
        for part, items in lists.items():
            for item in items if isinstance(items, list) else [items] if items else []:
                fields = item if isinstance(item, dict) else {"text": item}
                try:
                    findings.found.append(_READERS[part](_Item(part, fields, told)))
                except _Unusable as why:
                    shown = next((value for value in fields.values() if isinstance(value, str)), "")
                    findings.dropped.append(DroppedItem(tier=part, text=well_formed(shown)[:100], reason=str(why)))
        return findings


def _string(longest: int) -> JsonObject:
    return {"type": "string", "maxLength": longest}


def _list(item: JsonObject, most: int) -> JsonObject:
    return {"type": "array", "items": item, "maxItems": most}


def _choice(values: Collection[str]) -> JsonObject:
    return {"type": "string", "enum": list(values)}


@dataclass(frozen=True)
class _Item:
    """Lenient about how a value is spelt, strict about whether it says anything."""

    part: Part
    fields: JsonObject
    instructions: str

    def finding(self, *, note: str = "", continues: bool = False, **content: Any) -> ExtractedItem:
        numbers = (str(n).strip("[]# ") for n in self.values("messages", "first_message", "sources", "message"))
        cited = tuple(position for number in numbers if (position := as_index(number)) is not None)
        return ExtractedItem(self.part, Content(**content), cited, note, continues)

    def values(self, *keys: str) -> list[Any]:
        value = field(self.fields, *keys)
        return value[:50] if isinstance(value, list) else [] if value is None else [value]

    def text(self, *keys: str, longest: int = _SENTENCE) -> str:
        try:
            text = " ".join(real_text(field(self.fields, *keys, "text", "content"), "text").split())
        except ModelFailure:
            raise _Unusable("It has no text, or only a placeholder.") from None
        if (
            len(text.encode()) < 8
            or _NOT_KNOWN.fullmatch(text.rstrip("."))
            or " ".join(words(text)) in self.instructions
        ):
            raise _Unusable("It says nothing of the story.")
        if len(text) > 2 * longest or (len(text) == longest and text[-1] not in '.!?。！？"”'):
            raise _Unusable("It is too long, or was cut off.")
        return text

    def names(self, *keys: str) -> list[str]:
        spelt = (" ".join(well_formed(value).split()) for value in self.values(*keys))
        real = (name for name in spelt if not is_placeholder(name) and not _NOT_KNOWN.fullmatch(name))
        return list(dict.fromkeys(name for name in real if len(name) < _NAME))

    def name(self, *keys: str) -> str:
        if not (names := self.names(*keys)):
            raise _Unusable(f"It has no {keys[0]}.")
        return names[0]

    def labels(self, *keys: str) -> list[str]:
        return [f"N{label[1] or label[2]}" for value in self.values(*keys) if (label := _LABEL.match(str(value)))]

    def label(self) -> str:
        if not (labels := self.labels("note", "id", "text")):
            raise _Unusable("It names no note.")
        return labels[0]

    def choice(self, key: str, options: Sequence[str], *, required: bool = False) -> str:
        value = well_formed(field(self.fields, key, "type")).strip().lower()
        if value not in options and required:
            raise _Unusable(f"Its {key} is not one of {', '.join(options)}.")
        return value if value in options else options[0]


def _statement(item: _Item) -> ExtractedItem:
    tier, text = Tier(item.part.value), item.text()
    if tier is Tier.LONG_TERM and _HEDGED.search(text):
        raise _Unusable("It is a guess.")
    importance = as_index(field(item.fields, "importance"))
    return item.finding(
        text=text,
        type=item.choice("type", TYPES[tier]),
        importance=2 if importance is None else min(max(importance, 1), 3),
        expiry=item.choice("expiry", _EXPIRIES if tier is Tier.LONG_TERM else _EXPIRIES[1:]),
        entities=item.names("entities"),
        replaces=item.labels("replaces"),
        contradicts=item.labels("contradicts"),
        secret_to=item.names("only_known_to"),
    )


def _relationship(item: _Item) -> ExtractedItem:
    subject, target, felt = item.name("subject"), item.name("target"), {}
    for value in item.values("descriptors"):
        feeling = _Item(item.part, value if isinstance(value, dict) else {"word": value}, "")
        for word in feeling.names("word"):
            felt[word.lower()] = feeling.choice("magnitude", ("medium", *MAGNITUDES, "gone")).replace("gone", "")
    if not felt or subject.casefold() == target.casefold():
        raise _Unusable("It names no feeling of one person for another.")
    return item.finding(subject=subject, target=target, fields=felt)


def _knowledge(item: _Item) -> ExtractedItem:
    tag = item.choice("tag", TYPES[Tier.KNOWLEDGE], required=True)
    target = "".join(item.names("hidden_from", "target")[:1]) if tag == "hiding" else ""
    subject = item.name("subject")
    return item.finding(subject=subject, type=tag, text=item.text(), target=target, replaces=item.labels("replaces"))


def _state(item: _Item) -> ExtractedItem:
    name, which = item.name("name"), item.choice("field", _STATE_FIELDS, required=True)
    value = ", ".join(" ".join(well_formed(each).split()) for each in item.values("value"))
    if value.lower().rstrip(".") in _NOTHING:
        value = ""
    elif is_placeholder(value) or _NOT_KNOWN.fullmatch(value.rstrip(".")) or value == which or len(value) >= _SENTENCE:
        raise _Unusable("Its value is only padding.")
    return item.finding(subject=name, fields={which: value})


def _profile(item: _Item) -> ExtractedItem:
    parts, why = {}, _Unusable()
    for name in PROFILE_FIELDS:
        try:
            parts[name] = item.text(name)
        except _Unusable as unusable:
            why = unusable
    if not parts:
        raise why
    return item.finding(subject="".join(item.names("name")[:1]), fields=parts)


_READERS: dict[Part, Callable[[_Item], ExtractedItem]] = {
    Part.LONG_TERM: _statement,
    Part.SESSION: _statement,
    Part.CONFIRMS: lambda item: item.finding(note=item.label()),
    Part.MERGES: lambda item: item.finding(text=item.text(longest=_PARAGRAPH), merges=item.labels("notes")),
    Part.SCENES: lambda item: item.finding(
        text=item.text("summary", longest=_PARAGRAPH), continues=field(item.fields, "continues") is True
    ),
    Part.ARCS: lambda item: item.finding(
        text=item.text(), entities=item.names("entities"), secret_to=item.names("only_known_to")
    ),
    Part.RESOLVED_ARCS: lambda item: item.finding(note=item.label(), text=item.text("outcome", longest=_PARAGRAPH)),
    Part.RELATIONSHIPS: _relationship,
    Part.KNOWLEDGE: _knowledge,
    Part.ENTITIES: lambda item: item.finding(
        subject=item.name("name", "text"), type=item.choice("type", TYPES[Tier.ENTITIES]), aliases=item.names("aliases")
    ),
    Part.STATE: _state,
    Part.PROFILES: _profile,
}
