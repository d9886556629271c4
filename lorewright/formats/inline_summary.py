"""The Inline Summary extension's summaries, which carry their originals, and its presets."""

from typing import Any

from lorewright.formats.items import NOT_AN_OBJECT, Item, ItemType, clamped, members, name_in
from lorewright.jsontext import JsonObject, object_at
from lorewright.limits import CHAT_MESSAGES
from lorewright.text.strings import well_formed

_TEXTS = {
    "startPrompt": "opening",
    "historicalContextStartMarker": "history_start",
    "historicalContextEndMarker": "history_end",
    "midPrompt": "middle",
    "summariseStartMarker": "passage_start",
    "summariseEndMarker": "passage_end",
    "endPrompt": "closing",
}
_USUAL_MARKERS = {
    "history_start": "<Historical_Context>",
    "history_end": "</Historical_Context>",
    "passage_start": "<Content_To_Summarise>",
    "passage_end": "</Content_To_Summarise>",
}
_UNNAMED = "Inline Summary"


def settings_in(document: Any) -> JsonObject:
    """Find the settings in an exported preset, the extension's settings, or SillyTavern's whole settings file."""
    if isinstance(document, dict) and not document.keys().isdisjoint((*_TEXTS, "historicalContexDepth", "spData")):
        return document
    return object_at(document, "extension_settings", "InlineSummary")


def read_presets(settings: JsonObject, file_name: str | None) -> list[Item]:
    """Read the presets. An export is named after its file. In the settings, the default preset is at the root."""
    own_name = _UNNAMED if "spData" in settings else file_name or _UNNAMED
    return [_preset(name, theirs) for name, theirs in ((own_name, settings), *members(settings, "spData"))]


def _preset(name: str, theirs: Any) -> Item:
    item = Item(ItemType.FOLD_PRESET, "-".join(name.lower().split())[:60] or "imported")
    if not isinstance(theirs, dict):
        item.refusal = NOT_AN_OBJECT
        return item
    sender = theirs.get("summaryNameMode")
    item.fields = {
        "name": name,
        **_USUAL_MARKERS,
        **{ours: well_formed(theirs[key]) for key, ours in _TEXTS.items() if key in theirs},
        "history": clamped(theirs.get("historicalContexDepth"), -1, CHAT_MESSAGES, -1),
        "max_tokens": clamped(theirs.get("tokenLimit"), 0, 1_000_000, 0),
        "sender": sender if sender in ("user", "character") else "custom",
        "sender_name": name_in(theirs, "summaryName", "Summary"),
        "auto_scroll": theirs.get("autoScroll") is not False,
    }
    if theirs.get("useDifferentProfile") is True:
        connection = name_in(theirs, "profileName")
        item.losses.append(f"It used SillyTavern's connection {connection!r}. Make a profile for that, and choose it.")
    if theirs.get("useDifferentApiPreset") is True:
        item.losses.append("It used an API preset of its own. Name that in a profile, and choose the profile.")
    return item
