"""Memory Books' `stmemorybooks-profiles-<date>.json`. Its own exports hold API keys; ours never do."""

from typing import Any

from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemRef, ItemType, name_in, now
from lorewright.formats.memory_books_context import context_setting
from lorewright.formats.memory_books_entry import read_entry_settings, write_entry_settings
from lorewright.formats.memory_books_prompts import SUMMARY
from lorewright.jsontext import JsonObject, digest, list_at, object_at
from lorewright.text.strings import well_formed

USUAL_SILLYTAVERN_URL = "http://127.0.0.1:8000"

_MANUAL, _CURRENT = "full-manual", "current_st"
_COMPLETIONS = "/chat/completions"
_MEMORY_BOOKS_VERSION = "8.6.5"
_GROUP_PRESETS = {"group": ("groupPreset", "group"), "character": ("characterPreset", "char")}
_ONLY_OURS = (
    "context_tokens",
    "max_tokens",
    "language",
    "extra_body",
    "requests_per_minute",
    "tokens_per_minute",
    "waits_for_replies",
    "fallback",
    "prices",
)
# The path of each provider's OpenAI-compatible API, the only format that a Full Manual profile supports.
_COMPATIBLE_AT = {"anthropic": "/v1", "gemini": "/v1beta/openai", "ollama": "/v1", "koboldcpp": "/v1"}


def read(document: JsonObject, sillytavern_url: str) -> list[Item]:
    profiles = enumerate(list_at(document, "profiles"), 1)
    return [item for number, theirs in profiles for item in _read(theirs, f"Profile {number}", sillytavern_url)]


def _read(theirs: Any, unnamed: str, sillytavern_url: str) -> list[Item]:
    """The profile, and the items that Memory Books stores inside it but we store separately."""
    if not isinstance(theirs, dict):
        return [Item(ItemType.PROFILE, unnamed, refusal=NOT_AN_OBJECT)]
    name = name_in(theirs, "name", unnamed)
    profile = Item(ItemType.PROFILE, name)
    items = [profile]
    _read_connection(profile, theirs, sillytavern_url)
    profile.fields["structured_output"] = not theirs.get("skipStructuredOutput")
    if title_format := well_formed(theirs.get("titleFormat")):
        profile.fields["title_format"] = title_format
    if "constVectMode" in theirs or "position" in theirs or "orderMode" in theirs:
        profile.fields["entry"] = read_entry_settings(theirs)
    if text := well_formed(theirs.get("prompt")).strip():
        items.append(Item(ItemType.MEMORY_PROMPT, name, {"name": name, "text": text}))
        profile.fields["style"] = ItemRef(ItemType.MEMORY_PROMPT, name)
    elif preset := name_in(theirs, "preset"):
        profile.fields["style"] = ItemRef(ItemType.MEMORY_PROMPT, SUMMARY.our_key(preset))
    if references := list_at(theirs, "additionalContextEntries"):
        items.append(context_setting(name, name, references))
        profile.losses.append("its additional context is now a Context Setting of the same name. Choose it per chat.")
    if theirs.get("useGroupSpecificPrompts"):
        profile.fields["group_prompts"] = {"enabled": True} | {
            ours: ItemRef(ItemType.MEMORY_PROMPT, SUMMARY.our_key(preset))
            for ours, (field, usual) in _GROUP_PRESETS.items()
            if (preset := name_in(theirs, field, usual)) != usual
        }
    return items


def _read_connection(profile: Item, theirs: JsonObject, sillytavern_url: str) -> None:
    connection = object_at(theirs, "connection")
    api = _CURRENT if theirs.get("isBuiltinCurrentST") else name_in(connection, "api", _CURRENT)
    model, fields = name_in(connection, "model"), profile.fields
    if api == _MANUAL:
        address = well_formed(connection.get("endpoint")).strip().rstrip("/").removesuffix(_COMPLETIONS)
        fields |= {"provider": "openai", "base_url": address, "model": model}
        if key := well_formed(connection.get("apiKey")):
            fields["api_key"] = key
    else:
        fields |= {"provider": "sillytavern", "base_url": sillytavern_url}
        if saved_connection := name_in(connection, "connectionProfileId"):
            fields["connection_profile"] = saved_connection
        if api != _CURRENT:
            fields["model"] = model
        if theirs.get("useChatCompletionService") and (preset := name_in(theirs, "chatCompletionPreset")):
            fields["preset"] = preset
        if api != _CURRENT and not saved_connection:
            profile.losses.append(
                f"it used {api!r}, and now follows SillyTavern's current connection. Choose its “Connection profile”."
            )
    if api != _CURRENT and connection.get("temperature") is not None:
        fields["temperature"] = connection["temperature"]


def write(items: list[Item]) -> JsonObject:
    profiles = [_write(item) for item in items]
    return {"profiles": profiles, "exportDate": now(), "version": 1, "moduleVersion": _MEMORY_BOOKS_VERSION}


def _write(item: Item) -> JsonObject:
    ours = item.fields
    theirs = {
        "profileKey": f"profile-{digest(item.key)}",
        "name": item.key,
        "connection": _write_connection(item),
        "preset": SUMMARY.their_key(ours["style"] or "summary"),
        "skipStructuredOutput": not ours["structured_output"],
    }
    if ours.get("preset"):
        theirs |= {"useChatCompletionService": True, "chatCompletionPreset": ours["preset"]}
    if ours["title_format"]:
        theirs["titleFormat"] = ours["title_format"]
    if ours["entry"]:
        theirs |= write_entry_settings(ours["entry"])
    if prompts := ours["group_prompts"]:
        theirs["useGroupSpecificPrompts"] = prompts["enabled"]
        for role, (field, usual) in _GROUP_PRESETS.items():
            theirs[field] = usual if prompts[role] == role else SUMMARY.their_key(prompts[role])
    lost = [name for name in _ONLY_OURS if ours[name]] + (["ignore_budget"] if theirs.pop("ignoreBudget", 0) else [])
    if lost:
        item.losses.append(f"a Memory Books profile has no place for {', '.join(lost)}.")
    return theirs


def _write_connection(item: Item) -> JsonObject:
    ours = item.fields
    connection: JsonObject
    if ours["provider"] == "sillytavern":
        connection = {"api": _CURRENT}
        if ours["model"] or ours["connection_profile"]:
            item.losses.append("it will use SillyTavern's current connection. Choose its API and model again.")
    else:
        suffix = _COMPATIBLE_AT.get(ours["provider"], "")
        endpoint = ours["base_url"].removesuffix(suffix) + suffix + _COMPLETIONS
        connection = {"api": _MANUAL, "endpoint": endpoint, "model": ours["model"]}
    return connection | ({} if ours["temperature"] is None else {"temperature": ours["temperature"]})
