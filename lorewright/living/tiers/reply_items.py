"""The building blocks with which a tier describes its list in an extraction's reply, and parses that list's items."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from lorewright.jsontext import JsonObject, as_index
from lorewright.living.content import Content
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import field, is_placeholder, real_text
from lorewright.text.strings import well_formed
from lorewright.text.terms import words

SENTENCE_LENGTH, PARAGRAPH_LENGTH, _NAME_LENGTH = 280, 700, 60
_NOT_KNOWN = re.compile(
    r"unknown|unclear|unspecified|unchanged|undefined|no change|not (?:known|stated|specified|mentioned|applicable)"
    r"|(?:a |the )?(?:name|subject|target|value|word|field|adjective)|N\d+|\d+",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\W*(?:N(\d{1,4})\b|(\d{1,4})\W*$)", re.IGNORECASE)


def string(longest: int) -> JsonObject:
    return {"type": "string", "maxLength": longest}


def list_of(item: JsonObject, most: int) -> JsonObject:
    return {"type": "array", "items": item, "maxItems": most}


def one_of(values: Collection[str]) -> JsonObject:
    return {"type": "string", "enum": list(values)}


NAME, SENTENCE, PARAGRAPH, LABEL = string(_NAME_LENGTH), string(SENTENCE_LENGTH), string(PARAGRAPH_LENGTH), string(6)
NAMES, LABELS, MESSAGES = list_of(NAME, 6), list_of(LABEL, 4), list_of({"type": "integer"}, 6)
INTEGER: JsonObject = {"type": "integer"}
SECRECY: JsonObject = {"secret": {"type": "boolean"}, "only_known_to": NAMES}
"""Asked for only in a group. A small model fills in names for every item unless it can first answer no."""


class Unusable(Exception):
    """The reason why one item is dropped. The rest of the reply is kept."""


def is_padding(text: str) -> bool:
    """Whether a model wrote the text only to fill a field."""
    return is_placeholder(text) or bool(_NOT_KNOWN.fullmatch(text))


@dataclass(frozen=True)
class ExtractedItem:
    """One parsed item. Links still hold labels, `due_day` counts from its message, and an empty field value removes."""

    part: str
    content: Content
    cited: tuple[int, ...] = ()
    note: str = ""
    """The label of the note that the item confirms or resolves."""
    continues: bool = False


@dataclass(frozen=True)
class RawItem:
    """One item as the model wrote it. Its getters accept any spelling, and reject values that say nothing."""

    part: str
    fields: JsonObject
    instructions: str
    """The words of the prompt, which a small model may copy out as if they were story."""

    def parsed(self, *, note: str = "", continues: bool = False, **content: Any) -> ExtractedItem:
        numbers = (str(n).strip("[]# ") for n in self.values("messages", "first_message", "sources", "message"))
        cited = tuple(position for number in numbers if (position := as_index(number)) is not None)
        return ExtractedItem(self.part, Content(**content), cited, note, continues)

    def value(self, key: str) -> Any:
        return field(self.fields, key)

    def values(self, *keys: str) -> list[Any]:
        value = field(self.fields, *keys)
        return value[:50] if isinstance(value, list) else [] if value is None else [value]

    def text(self, *keys: str, longest: int = SENTENCE_LENGTH) -> str:
        try:
            text = " ".join(real_text(field(self.fields, *keys, "text", "content"), "text").split())
        except ModelFailure:
            raise Unusable("It has no text, or only a placeholder.") from None
        is_copied = " ".join(words(text)) in self.instructions
        if len(text.encode()) < 8 or _NOT_KNOWN.fullmatch(text.rstrip(".")) or is_copied:
            raise Unusable("It says nothing of the story.")
        if len(text) > 2 * longest or (len(text) == longest and text[-1] not in '.!?。！？"”'):
            raise Unusable("It is too long, or was cut off.")
        return text

    def names(self, *keys: str) -> list[str]:
        spelt = (" ".join(well_formed(value).split()) for value in self.values(*keys))
        return list(dict.fromkeys(name for name in spelt if not is_padding(name) and len(name) < _NAME_LENGTH))

    def name(self, *keys: str) -> str:
        if not (names := self.names(*keys)):
            raise Unusable(f"It has no {keys[0]}.")
        return names[0]

    def labels(self, *keys: str) -> list[str]:
        return [f"N{label[1] or label[2]}" for value in self.values(*keys) if (label := _LABEL.match(str(value)))]

    def label(self) -> str:
        if not (labels := self.labels("note", "id", "text")):
            raise Unusable("It names no note.")
        return labels[0]

    def choice(self, key: str, options: Collection[str], *, required: bool = False) -> str:
        value = well_formed(field(self.fields, key, "type")).strip().lower()
        if value not in options and required:
            raise Unusable(f"Its {key} is not one of {', '.join(options)}.")
        return value if value in options else next(iter(options))

    def knowers(self) -> list[str]:
        as_a_macro = ["the player"] if "{{user}}" in self.values("only_known_to") else []  # no placeholder here
        return [] if self.value("secret") is False else [*self.names("only_known_to"), *as_a_macro]

    def importance(self) -> int:
        importance = as_index(self.value("importance"))
        return 2 if importance is None else min(max(importance, 1), 3)

    def statement(self, types: Collection[str], expiries: Sequence[str]) -> ExtractedItem:
        """The item as a sentence with a type, an importance and links to known notes."""
        return self.parsed(
            text=self.text(),
            type=self.choice("type", types),
            importance=self.importance(),
            expiry=self.choice("expiry", expiries),
            entities=self.names("entities"),
            replaces=self.labels("replaces"),
            contradicts=self.labels("contradicts"),
            secret_to=self.knowers(),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplyPart:
    """One list in an extraction's reply."""

    name: str
    order: int
    """The lists are asked for in this order."""
    instruction: str
    """The list's line in the prompt. `{{characters}}` stands for the members who are present."""
    fields: JsonObject
    """The schema of each field of an item."""
    parse: Callable[[RawItem], ExtractedItem]
