"""Reducing a JSON schema to the subset that one provider takes."""

from collections.abc import Set

from lorewright.jsontext import JsonObject, digest, object_at

SHAPE = frozenset({"type", "description", "enum", "properties", "required", "additionalProperties", "items", "anyOf"})
"""The schema keywords that every provider accepts, besides references."""
COUNTS = frozenset({"minItems", "maxItems", "minimum", "maximum"})
LENGTHS = frozenset({"minLength", "maxLength"})

_MOST_REPETITIONS = 1999  # llama.cpp, and every server built on it, refuses a grammar that spells out more
_IN_WORDS = {
    "minItems": "At least {} items.",
    "maxItems": "At most {} items.",
    "minLength": "At least {} characters.",
    "maxLength": "At most {} characters.",
    "minimum": "At least {}.",
    "maximum": "At most {}.",
}


def reduced(schema: JsonObject, keywords: Set[str]) -> JsonObject:
    """`schema` with only `keywords`, and its objects strict. A bound that has to go is said in words instead."""
    schema = _with_plain_alternatives(schema)
    kept = {
        keyword: value
        for keyword, value in schema.items()
        if keyword in {*keywords, "$ref", "$defs"}
        and not (keyword in ("maxLength", "maxItems") and value > _MOST_REPETITIONS)
    }
    if lost := [words.format(schema[bound]) for bound, words in _IN_WORDS.items() if bound in schema.keys() - kept]:
        kept["description"] = " ".join([schema.get("description", ""), *lost]).strip()
    for group in kept.keys() & {"properties", "$defs"}:
        kept[group] = {name: reduced(inner, keywords) for name, inner in kept[group].items()}
    if "items" in kept:
        kept["items"] = reduced(kept["items"], keywords)
    if "anyOf" in kept:
        kept["anyOf"] = [reduced(alternative, keywords) for alternative in kept["anyOf"]]
    return _strict(kept) if "properties" in kept else kept


def fingerprint(schema: JsonObject) -> str:
    """A short name that is the same for schemas that differ only in their bounds and descriptions."""
    return digest(_field_names(schema))[:6]


def _field_names(schema: JsonObject) -> JsonObject:
    fields = object_at(schema, "properties") or object_at(schema, "items", "properties")
    return {name: _field_names(inner) for name, inner in fields.items()}


def _with_plain_alternatives(schema: JsonObject) -> JsonObject:
    one_value = {"enum": [schema["const"]]} if "const" in schema else {}
    return schema | one_value | ({"anyOf": schema["oneOf"]} if "oneOf" in schema else {})


def _strict(schema: JsonObject) -> JsonObject:
    """Forbid extra fields and require all the others. A field that was optional may be null."""
    properties = {
        name: inner if name in schema.get("required", ()) else {"anyOf": [inner, {"type": "null"}]}
        for name, inner in schema["properties"].items()
    }
    return schema | {"properties": properties, "required": list(properties), "additionalProperties": False}
