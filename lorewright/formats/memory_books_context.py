"""Memory Books' `stmb-context-settings.json`."""

from typing import Any

from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemType, members, name_in, timestamps
from lorewright.jsontext import JsonObject, as_index, list_at, object_at
from lorewright.text.strings import as_name

NO_CONTEXT = "__none__"


def read(document: JsonObject) -> list[Item]:
    return [
        context_setting(key, name_in(theirs, "name", key), list_at(theirs, "entries"))
        if isinstance(theirs, dict)
        else Item(ItemType.CONTEXT_SETTING, key, refusal=NOT_AN_OBJECT)
        for key, theirs in members(document, "settings")
    ]


def context_setting(key: str, name: str, references: list[Any]) -> Item:
    item = Item(ItemType.CONTEXT_SETTING, key, {"name": name, "entries": []})
    for number, reference in enumerate(map(object_at, references), 1):
        book, uid = as_name(reference.get("lorebookName")), as_index(reference.get("uid"))
        if book is None or uid is None:
            item.losses.append(f"reference {number} does not say which book and entry it means, and is left out.")
        else:
            item.fields["entries"].append({"book": book, "uid": uid})
    return item


def write(items: list[Item]) -> JsonObject:
    settings = {
        item.key: {
            "key": item.key,
            "name": name_in(item.fields, "name", item.key),
            "entries": [{"lorebookName": entry["book"], "uid": str(entry["uid"])} for entry in item.fields["entries"]],
            **timestamps(),
        }
        for item in items
    }
    return {"version": 1, "settings": settings, "migration": {"additionalContextByProfileKey": {}}}
