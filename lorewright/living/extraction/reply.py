"""The schema of an extraction's reply, and its parser. A bad item is dropped with its reason; the rest are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from lorewright.jsontext import JsonObject
from lorewright.living.tiers.reply_items import (
    LABEL,
    LABELS,
    MESSAGES,
    PARAGRAPH,
    PARAGRAPH_LENGTH,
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

# These two lists serve every tier of sentences.
CONFIRMS = ReplyPart(
    name="confirms",
    order=30,
    instruction="known notes that the passage shows to be true again. {note, messages}",
    fields={"note": LABEL, "messages": MESSAGES},
    parse=lambda item: item.parsed(note=item.label()),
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
    in_group: bool = False
    instructions: str = ""

    @property
    def most_items(self) -> int:
        return min(4 + self.messages // 3, 16)

    @property
    def schema(self) -> JsonObject:
        """The reply's schema. Lists and strings are limited, or a small model writes until it is cut off."""
        return object_schema(**{part.name: list_of(self._item_schema(part), self.most_items) for part in self.parts})

    def read(self, reply: Reply) -> ExtractedItems:
        return read_json(reply, self._parse)

    def _item_schema(self, part: ReplyPart) -> JsonObject:
        return object_schema(
            **{name: each for name, each in part.fields.items() if self.in_group or name != "only_known_to"}
        )

    def _parse(self, answer: JsonObject) -> ExtractedItems:
        lists = {part: field(answer, part.name) for part in self.parts}
        if not any(isinstance(items, list | dict) for items in lists.values()):
            names = ", ".join(part.name for part in self.parts)
            raise ModelFailure("reply_malformed", f"The reply has none of the lists {names}.")
        parsed, instructions = ExtractedItems([], []), " ".join(words(self.instructions))
        for part, items in lists.items():
            for item in items if isinstance(items, list) else [items] if items else []:
                fields = item if isinstance(item, dict) else {"text": item}
                try:
                    parsed.found.append(part.parse(RawItem(part.name, fields, instructions)))
                except Unusable as why:
                    shown = next((value for value in fields.values() if isinstance(value, str)), "")
                    parsed.dropped.append(DroppedItem(tier=part.name, text=well_formed(shown)[:100], reason=str(why)))
        return parsed
