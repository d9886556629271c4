"""Memory Books' `stmb-summary-prompts.json` and `stmb-arc-prompts.json`."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from lorewright import resources
from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemType, inverted, members, name_in, now
from lorewright.jsontext import JsonObject, object_at
from lorewright.text.strings import fill, well_formed

_DEFAULT = "defaultPresetKey"
_RESERVED = {"arc_regenerate": "Lorewright has no separate prompt for regenerating a summary."}


@dataclass(frozen=True)
class PromptFile:
    type: ItemType
    our_keys: Mapping[str, str]
    """Our key for each built-in prompt whose key differs in Memory Books."""
    our_placeholders: Mapping[str, str] = field(default_factory=dict)

    def our_key(self, key: str) -> str:
        return self.our_keys.get(key, key)

    def their_key(self, key: str, taken: Container[str] = ()) -> str:
        theirs = inverted(self.our_keys).get(key, key)
        return key if theirs in taken else theirs

    @property
    def _reply_format(self) -> str:
        """We add the reply's format to every prompt. Memory Books expects each prompt to state it."""
        return "\n\n" + resources.prompt(f"export/{self.type}")

    def read(self, document: JsonObject) -> list[Item]:
        items = []
        for key, theirs in members(document, "overrides"):
            text = well_formed(object_at(theirs).get("prompt")).removesuffix(self._reply_format)
            item = Item(self.type, self.our_key(key), {"name": name_in(object_at(theirs), "displayName", key)})
            item.fields["text"] = _respelt(text, self.our_placeholders)
            item.refusal = _RESERVED.get(key) if isinstance(theirs, dict) else NOT_AN_OBJECT
            if key == document.get(_DEFAULT) and self.our_key(key) != "default":
                item.losses.append("it was the default there. Choose it under Consolidation.")
            items.append(item)
        return items

    def write(self, items: list[Item], default: str | None = None) -> JsonObject:
        taken = {item.key for item in items}
        overrides = {
            self.their_key(item.key, taken): {
                "displayName": item.name,
                "prompt": self._their_text(item.fields["text"]),
                "createdAt": now(),
            }
            for item in items
        }
        return {"version": 1, "overrides": overrides} | ({_DEFAULT: self.their_key(default, taken)} if default else {})

    def _their_text(self, text: str) -> str:
        return _respelt(text, inverted(self.our_placeholders)) + ("" if '"keywords"' in text else self._reply_format)


def _respelt(text: str, placeholders: Mapping[str, str]) -> str:
    return fill(text, {old: "{{" + new + "}}" for old, new in placeholders.items()})


SUMMARY = PromptFile(ItemType.MEMORY_PROMPT, {"northgate": "literary", "aelemar": "characters"})
CONSOLIDATION = PromptFile(
    ItemType.CONSOLIDATION_PROMPT,
    {"arc_default": "default", "arc_alternate": "single", "arc_tiny": "brief", "arc_group_chat": "ensemble"},
    {"stmbtier": "tier", "stmbchildtier": "source_tier"},
)


def is_for_consolidation(document: JsonObject) -> bool:
    return _DEFAULT in document or any(key.startswith("arc_") for key in object_at(document, "overrides"))
