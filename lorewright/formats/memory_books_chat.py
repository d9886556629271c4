"""The choices that Memory Books keeps for one chat in its header."""

from collections.abc import Callable

from lorewright.formats.items import ItemRef, ItemType
from lorewright.formats.memory_books_context import NO_CONTEXT
from lorewright.formats.memory_books_side_prompts import MEMORY_BOOK
from lorewright.jsontext import JsonObject, object_at
from lorewright.text.strings import as_name


def settings_in(header: JsonObject | None, key_of: Callable[[ItemRef], str]) -> JsonObject:
    """A patch for the chat's settings. `key_of` gives our key for each item that the header refers to."""
    theirs = object_at(header, "chat_metadata", "STMemoryBooks")
    settings: JsonObject = {}
    side_prompts: JsonObject = {}
    if context := as_name(theirs.get("contextSettingKey")):
        settings["context_setting"] = (
            "" if context == NO_CONTEXT else key_of(ItemRef(ItemType.CONTEXT_SETTING, context))
        )
    if isinstance(chosen := theirs.get("sidePromptAfterMemorySetKey"), str):
        side_prompts["set"] = key_of(ItemRef(ItemType.SIDE_PROMPT_SET, key)) if (key := as_name(chosen)) else ""
    for prompt, name in object_at(theirs, "sidePromptLorebookOverrides").items():
        if (key := as_name(prompt)) and (book := as_name(name)):
            side_prompts.setdefault("books", {})[key] = "" if book == MEMORY_BOOK else book
    return settings | ({"side_prompts": side_prompts} if side_prompts else {})
