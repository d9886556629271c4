"""Other programs' lorebook entries, converted field by field as SillyTavern converts them."""

from typing import Any

from lorewright.jsontext import JsonObject, object_at
from lorewright.text.strings import well_formed

_BEFORE_CHARACTER, _AFTER_CHARACTER = 0, 1
_MATCHED_TEXTS = (
    *("PersonaDescription", "CharacterDescription", "CharacterPersonality"),
    *("CharacterDepthPrompt", "Scenario", "CreatorNotes"),
)
_DEFAULTS: JsonObject = {
    **dict.fromkeys(("comment", "content", "outletName", "group", "automationId"), ""),
    **dict.fromkeys(("order", "probability", "groupWeight"), 100),
    **dict.fromkeys(("selectiveLogic", "position", "role"), 0),
    "depth": 4,
    "useProbability": True,
    **dict.fromkeys(("constant", "vectorized", "selective", "addMemo", "disable", "ignoreBudget"), False),
    **dict.fromkeys(("excludeRecursion", "preventRecursion", "delayUntilRecursion", "groupOverride"), False),
    **dict.fromkeys((f"match{text}" for text in _MATCHED_TEXTS), False),
    **dict.fromkeys(("scanDepth", "caseSensitive", "matchWholeWords", "useGroupScoring"), None),
    **dict.fromkeys(("sticky", "cooldown", "delay"), None),
}

# A card keeps these in its entry's `extensions`. SillyTavern's own name for each is the same in camel case.
_CARD_EXTENSIONS = (
    *("position", "depth", "role", "display_index", "probability", "useProbability", "selectiveLogic", "vectorized"),
    *("exclude_recursion", "prevent_recursion", "delay_until_recursion", "outlet_name", "automation_id", "triggers"),
    *("group", "group_override", "group_weight", "use_group_scoring", "sticky", "cooldown", "delay", "ignore_budget"),
    *("scan_depth", "case_sensitive", "match_whole_words", "match_scenario", "match_creator_notes"),
    *("match_persona_description", "match_character_description", "match_character_personality"),
    "match_character_depth_prompt",
)
_CARD_FIELDS = ("id", "keys", "secondary_keys", "enabled", "insertion_order")
"""A card's fields that are converted to fields of other names."""


def from_card(theirs: JsonObject, index: int) -> JsonObject:
    """Fields that SillyTavern does not know, such as `name` and `priority`, are kept beside its own."""
    extensions = object_at(theirs, "extensions")
    entry = _entry(
        index,
        uid=theirs.get("id"),
        key=theirs.get("keys"),
        keysecondary=theirs.get("secondary_keys"),
        comment=theirs.get("comment"),
        content=theirs.get("content"),
        constant=theirs.get("constant"),
        selective=theirs.get("selective"),
        order=theirs.get("insertion_order"),
        position=_BEFORE_CHARACTER if theirs.get("position") == "before_char" else _AFTER_CHARACTER,
        disable=not theirs.get("enabled"),
        addMemo=bool(theirs.get("comment")),
        extensions=extensions,
    )
    entry |= {_camel_case(name): extensions[name] for name in _CARD_EXTENSIONS if extensions.get(name) is not None}
    return entry | {name: value for name, value in theirs.items() if name not in entry and name not in _CARD_FIELDS}


def from_novelai(theirs: JsonObject, index: int) -> JsonObject:
    return _entry(
        index,
        key=theirs.get("keys"),
        comment=theirs.get("displayName"),
        content=theirs.get("text"),
        order=object_at(theirs, "contextConfig").get("budgetPriority") or 0,
        disable=not theirs.get("enabled"),
        addMemo=bool(well_formed(theirs.get("displayName")).strip()),
    )


def from_agnai(theirs: JsonObject, index: int) -> JsonObject:
    return _entry(
        index,
        key=theirs.get("keywords"),
        comment=theirs.get("name"),
        content=theirs.get("entry"),
        order=theirs.get("weight"),
        disable=not theirs.get("enabled"),
        addMemo=bool(theirs.get("name")),
    )


def from_risu(theirs: JsonObject, index: int) -> JsonObject:
    return _entry(
        index,
        key=_split(theirs.get("key")),
        keysecondary=_split(theirs["secondkey"]) if theirs.get("secondkey") else None,
        comment=theirs.get("comment"),
        content=theirs.get("content"),
        constant=theirs.get("alwaysActive"),
        selective=theirs.get("selective"),
        order=theirs.get("insertorder"),
        addMemo=True,
        probability=theirs.get("activationPercent"),
        useProbability=theirs.get("activationPercent"),  # SillyTavern stores the number here too
    )


def _entry(index: int, **given: Any) -> JsonObject:
    own = {"uid": index, "key": [], "keysecondary": [], "triggers": [], "displayIndex": index}
    return own | _DEFAULTS | {name: value for name, value in given.items() if value is not None}


def _split(keywords: object) -> list[str]:
    return [keyword.strip() for keyword in well_formed(keywords).split(",")]


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
