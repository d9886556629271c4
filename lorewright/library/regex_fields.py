"""The fields of a regex script, under SillyTavern's names and under ours."""

from lorewright.jsontext import JsonObject, as_index, list_at
from lorewright.text.strings import well_formed

SUBSTITUTIONS = ("none", "raw", "escaped")
"""In the order of SillyTavern's numbers for them."""


def fields_from_sillytavern(theirs: JsonObject) -> JsonObject:
    """Translate the fields that say what one of SillyTavern's scripts does."""
    substitute = theirs.get("substituteRegex")
    mode = int(substitute) if isinstance(substitute, int) else as_index(substitute) or 0
    return {
        "find": well_formed(theirs.get("findRegex")),
        "replace": well_formed(theirs.get("replaceString")),
        "trim": [well_formed(text) for text in list_at(theirs, "trimStrings")],
        "substitute": SUBSTITUTIONS[max(0, min(mode, 2))],
    }
