"""The schema of an extraction's reply, and its parser. A bad item is dropped with its reason; the rest are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field

from pydantic import BaseModel

from lorewright.jsontext import JsonObject
from lorewright.living.tiers.reply_items import (
    INTEGER,
    LABEL,
    LABELS,
    MESSAGES,
    NAMES,
    PARAGRAPH,
    PARAGRAPH_LENGTH,
    SECRECY,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
    list_of,
)
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import field, object_schema, read_json
from lorewright.text.strings import well_formed
from lorewright.text.terms import words

# These lists serve every tier of sentences.
CONFIRMS = ReplyPart(
    name="confirms",
    order=30,
    instruction="notes that the passage shows again. {note, messages}",
    fields={"note": LABEL, "messages": MESSAGES},
    parse=lambda item: item.parsed(note=item.label()),
)
ENDED = ReplyPart(
    name="ended",
    order=32,
    instruction="notes that are no longer true and that no item replaces. {note, message}",
    fields={"note": LABEL, "message": INTEGER},
    parse=lambda item: item.parsed(note=item.label()),
)
TOLD = ReplyPart(
    name="told",
    order=34,
    instruction="secret or hidden notes that someone learns in full. {note, to: their names, message}",
    fields={"note": LABEL, "to": NAMES, "message": INTEGER},
    parse=lambda item: item.parsed(note=item.label(), secret_to=[item.name("to"), *item.names("to")[1:]]),
)
MERGES = ReplyPart(
    name="merges",
    order=40,
    instruction=(
        "overlapping notes that say much the same, rewritten as one that loses nothing. Leave the others alone."
        " {notes, text}"
    ),
    fields={"notes": LABELS, "text": PARAGRAPH},
    parse=lambda item: item.parsed(text=item.text(longest=PARAGRAPH_LENGTH), merges=item.labels("notes")),
)


class DroppedItem(BaseModel):
    tier: str
    text: str
    reason: str


@dataclass
class ExtractedItems:
    found: list[ExtractedItem]
    dropped: list[DroppedItem]
    full: list[str] = dataclass_field(default_factory=list)
    """The lists that reached their limit, so that the passage may hold more."""

    def of(self, part: str) -> list[ExtractedItem]:
        return [item for item in self.found if item.part == part]

    def __add__(self, other: "ExtractedItems") -> "ExtractedItems":
        return ExtractedItems(self.found + other.found, self.dropped + other.dropped)


@dataclass(frozen=True)
class ReplyFormat:
    """The lists that one reply is asked for."""

    parts: Sequence[ReplyPart]
    messages: int
    """How many messages were sent, which bounds how much can have happened."""
    with_secrets: bool = False
    instructions: str = ""

    @property
    def most_items(self) -> int:
        return min(6 + self.messages // 2, 16)

    @property
    def schema(self) -> JsonObject:
        """The reply's schema. Lists and strings are limited, or a small model writes until it is cut off."""
        return object_schema(**{part.name: list_of(self._item_schema(part), self.most_items) for part in self.parts})

    def read(self, reply: Reply) -> ExtractedItems:
        return read_json(reply, self._parse)

    def _item_schema(self, part: ReplyPart) -> JsonObject:
        return object_schema(
            **{name: each for name, each in part.fields.items() if self.with_secrets or name not in SECRECY}
        )

    def _parse(self, answer: JsonObject) -> ExtractedItems:
        lists = {part: field(answer, part.name) for part in self.parts}
        if not any(isinstance(items, list | dict) for items in lists.values()):
            names = ", ".join(part.name for part in self.parts)
            raise ModelFailure("reply_malformed", f"The reply has none of the lists {names}.")
        parsed, instructions = ExtractedItems([], []), " ".join(words(self.instructions))
        for part, items in lists.items():
            if isinstance(items, list) and len(items) == self.most_items:
                parsed.full.append(part.name)
            for item in items if isinstance(items, list) else [items] if items else []:
                fields = item if isinstance(item, dict) else {"text": item}
                try:
                    parsed.found.append(part.parse(RawItem(part.name, fields, instructions)))
                except Unusable as why:
                    shown = next((value for value in fields.values() if isinstance(value, str)), "")
                    parsed.dropped.append(DroppedItem(tier=part.name, text=well_formed(shown)[:100], reason=str(why)))
        return parsed
