"""Memory Books' `stmb-side-prompts.json`. It resets a file that it cannot validate, so the shape written is exact."""

from typing import Any

from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemRef, ItemType, clamped, members, name_in, timestamps
from lorewright.formats.memory_books_context import NO_CONTEXT
from lorewright.formats.memory_books_entry import read_entry_settings, write_entry_settings
from lorewright.jsontext import JsonObject, digest, list_at, object_at
from lorewright.text.strings import as_name, well_formed

MEMORY_BOOK = "__memory__"

_MANUAL = "sideprompt"
_USUAL_INTERVAL = 50


def read(document: JsonObject) -> list[Item]:
    templates = [_read_template(key, theirs) for key, theirs in members(document, "prompts")]
    return templates + [_read_set(key, theirs) for key, theirs in members(document, "sets")]


def _read_template(key: str, theirs: Any) -> Item:
    if not isinstance(theirs, dict):
        return Item(ItemType.SIDE_PROMPT, key, refusal=NOT_AN_OBJECT)
    settings, lorebook = object_at(theirs, "settings"), object_at(theirs, "settings", "lorebook")
    book = as_name(lorebook.get("targetLorebookName"))
    keywords = map(str.strip, well_formed(lorebook.get("entryKeywords")).split(","))
    fields = {
        "name": name_in(theirs, "name", key),
        "prompt": well_formed(theirs.get("prompt")),
        "response_format": well_formed(theirs.get("responseFormat")),
        "enabled": theirs.get("enabled") or False,
        **_read_triggers(object_at(theirs, "triggers") if "triggers" in theirs else _version_1_triggers(theirs)),
        "previous_memories": clamped(settings.get("previousMemoriesCount"), 0, 7, 0),
        **_read_context(object_at(settings, "additionalContext")),
        "book": None if book == MEMORY_BOOK else book,
        "title": name_in(lorebook, "entryTitleOverride"),
        "keywords": [keyword for keyword in keywords if keyword],
        "entry": read_entry_settings(lorebook),
    }
    item = Item(ItemType.SIDE_PROMPT, key, fields)
    if theirs.get("specialKind"):
        item.refusal = "it belongs to Memory Assistance, which Lorewright does not have."
    if settings.get("overrideProfileEnabled"):
        item.losses.append(
            "the file gives only a position for its profile, so it uses the default until you choose one."
        )
    return item


def _version_1_triggers(template: JsonObject) -> JsonObject:
    kind, settings = template.get("type"), object_at(template, "settings")
    triggers: JsonObject = {"commands": [_MANUAL]}
    if kind == "tracker":
        triggers["onInterval"] = {"visibleMessages": settings.get("intervalVisibleMessages")}
    elif kind in ("plotpoints", "scoreboard"):
        triggers["onAfterMemory"] = {"enabled": settings.get("withMemories", kind == "plotpoints")}
    return triggers


def _read_triggers(triggers: JsonObject) -> JsonObject:
    interval = clamped(object_at(triggers, "onInterval").get("visibleMessages"), 1, 10_000, _USUAL_INTERVAL)
    return {
        "manual": _MANUAL in list_at(triggers, "commands"),
        "after_memory": object_at(triggers, "onAfterMemory").get("enabled") or False,
        "interval": interval if isinstance(triggers.get("onInterval"), dict) else None,
    }


def _read_context(context: JsonObject) -> JsonObject:
    key = as_name(context.get("contextSettingKey"))
    if context.get("enabled") and context.get("mode") != "fixed":
        return {"additional_context": "chat"}
    if context.get("enabled") and key and key != NO_CONTEXT:
        return {"additional_context": "fixed", "context_setting": ItemRef(ItemType.CONTEXT_SETTING, key)}
    return {"additional_context": "none"}


def _read_set(key: str, theirs: Any) -> Item:
    if not isinstance(theirs, dict):
        return Item(ItemType.SIDE_PROMPT_SET, key, refusal=NOT_AN_OBJECT)
    item = Item(ItemType.SIDE_PROMPT_SET, key, {"name": name_in(theirs, "name", key), "rows": []})
    for number, row in enumerate(map(object_at, list_at(theirs, "items")), 1):
        if prompt := as_name(row.get("promptKey")):
            label, macros = name_in(row, "label"), object_at(row, "runtimeMacros")
            item.fields["rows"].append(
                {"prompt": ItemRef(ItemType.SIDE_PROMPT, prompt), "label": label, "macros": macros}
            )
        else:
            item.losses.append(f"row {number} names no side prompt, and is left out.")
    return item


def write(items: list[Item]) -> JsonObject:
    return {
        "version": 2,
        "prompts": {item.key: _write_template(item) for item in items if item.type is ItemType.SIDE_PROMPT},
        "sets": {item.key: _write_set(item) for item in items if item.type is ItemType.SIDE_PROMPT_SET},
    }


def _write_template(item: Item) -> JsonObject:
    ours = item.fields
    if ours["profile"]:
        item.losses.append(f"choose its profile {ours['profile']!r} again in Memory Books.")
    settings = {
        "overrideProfileEnabled": False,
        "previousMemoriesCount": ours["previous_memories"],
        "lorebook": _write_lorebook(item),
    }
    if ours["additional_context"] == "chat":
        settings["additionalContext"] = {"enabled": True, "mode": "followChat"}
    elif ours["additional_context"] == "fixed":
        settings["additionalContext"] = {"enabled": True, "mode": "fixed", "contextSettingKey": ours["context_setting"]}
    triggers = {
        "onInterval": ours["interval"] and {"visibleMessages": ours["interval"]},
        "onAfterMemory": ours["after_memory"] and {"enabled": True},
        "commands": ours["manual"] and [_MANUAL],
    }
    return {
        "key": item.key,
        "name": name_in(ours, "name", item.key),
        "enabled": ours["enabled"],
        "prompt": ours["prompt"],
        "responseFormat": ours["response_format"],
        "settings": settings,
        "triggers": _given(triggers),
        **timestamps(),
    }


def _write_lorebook(item: Item) -> JsonObject:
    ours, lorebook = item.fields, write_entry_settings(item.fields["entry"])
    del lorebook["reverseStart"]
    if lorebook["orderMode"] == "reverse":
        lorebook["orderMode"] = "auto"
        item.losses.append("Memory Books has no reverse order for side prompts, so the order is automatic.")
    keywords = ", ".join(ours["keywords"])
    if any("," in keyword for keyword in ours["keywords"]):
        item.losses.append("Memory Books splits its keywords at every comma.")
    return lorebook | _given(
        {"entryTitleOverride": ours["title"], "entryKeywords": keywords, "targetLorebookName": ours["book"]}
    )


def _write_set(item: Item) -> JsonObject:
    rows = [
        {
            "id": f"item-{digest(item.key, number)}",
            "promptKey": row["prompt"],
            "label": row["label"],
            "runtimeMacros": {"{{" + name + "}}": value for name, value in row["macros"].items()},
        }
        for number, row in enumerate(item.fields["rows"])
    ]
    return {"key": item.key, "name": name_in(item.fields, "name", item.key), "items": rows, **timestamps()}


def _given(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value}
