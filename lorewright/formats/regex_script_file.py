"""SillyTavern's regex scripts: one in a file, a list of them, or those of a character card."""

import uuid
from typing import Any

from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemType, name_in
from lorewright.jsontext import JsonObject, digest
from lorewright.library.regex_fields import SUBSTITUTIONS, fields_from_sillytavern

_TRANSLATED = ("id", "scriptName", "findRegex", "replaceString", "trimStrings", "substituteRegex")
# With no placement, a script written here changes nothing in SillyTavern until the user gives it one.
_DEFAULTS: JsonObject = {
    "placement": [],
    **dict.fromkeys(("disabled", "markdownOnly", "promptOnly", "runOnEdit"), False),
    **dict.fromkeys(("minDepth", "maxDepth"), None),
}


def is_script(value: Any) -> bool:
    return isinstance(value, dict) and "findRegex" in value


def read(scripts: list[Any]) -> list[Item]:
    return [_read(theirs, f"Script {number}") for number, theirs in enumerate(scripts, 1)]


def _read(theirs: Any, unnamed: str) -> Item:
    if not isinstance(theirs, dict):
        return Item(ItemType.REGEX_SCRIPT, unnamed, refusal=NOT_AN_OBJECT)
    name = name_in(theirs, "scriptName", unnamed)
    fields = {
        "name": name,
        **fields_from_sillytavern(theirs),
        "sillytavern": {k: v for k, v in theirs.items() if k not in _TRANSLATED and (k, v) not in _DEFAULTS.items()},
    }
    return Item(ItemType.REGEX_SCRIPT, "-".join(name.lower().split())[:60], fields)


def write(items: list[Item]) -> list[JsonObject]:
    return [
        _DEFAULTS
        | item.fields["sillytavern"]
        | {
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, digest(item.key, item.fields))),
            "scriptName": item.name,
            "findRegex": item.fields["find"],
            "replaceString": item.fields["replace"],
            "trimStrings": item.fields["trim"],
            "substituteRegex": SUBSTITUTIONS.index(item.fields["substitute"]),
        }
        for item in items
    ]
