"""JSON as JavaScript writes it: big integers and lone surrogates survive, and NaN does not exist."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

from lorewright import limits

JsonObject = dict[str, Any]


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {limits.JSON_DEPTH} levels deep")


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal[:20]} is not a number that JSON can hold")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def loads(text: str) -> Any:
    """Parse JSON from outside. Raises `ValueError`."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise TooDeep from None
    if text.count("{") + text.count("[") > limits.JSON_DEPTH:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise TooDeep


def encode(value: Any, *, indent: int | None = None) -> bytes:
    text = _ENCODER.encode(value) if indent is None else json.dumps(value, ensure_ascii=False, indent=indent)
    # Python's escape for a lone surrogate happens to be JSON's too.
    return text.encode("utf-8", "backslashreplace")


def dumps(value: Any) -> str:
    return encode(value).decode()


def digest(*values: Any) -> str:
    """A short hash of the values. It is stored, so the algorithm must never change."""
    return hashlib.blake2b(encode(values), digest_size=10).hexdigest()


def merge_patch(target: Mapping[str, Any], patch: Mapping[str, Any]) -> JsonObject:
    """RFC 7386: objects merge, null removes, anything else replaces."""
    merged = dict(target)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            merged[key] = merge_patch(object_at(merged, key), value)
        else:
            merged[key] = value
    return merged


def patch_between(old: Mapping[str, Any], new: Mapping[str, Any]) -> JsonObject:
    """The merge patch that turns `old` into `new`."""
    patch: JsonObject = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            patch[key] = patch_between(object_at(old, key), value) if isinstance(value, Mapping) else value
    return patch


def object_at(value: Any, *path: str) -> JsonObject:
    """The object at `path`, or an empty one if other software left something else there."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def list_at(source: JsonObject, key: str) -> list[Any]:
    """The list at `key`, or an empty one if other software left something else there."""
    return found if isinstance(found := source.get(key), list) else []


def objects_in(value: Any) -> list[JsonObject]:
    """The objects in a list, or none if other software left something else there."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_index(value: Any) -> int | None:
    """A position or uid, which other software writes as a number or as a string of digits."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= 10:
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < limits.INTEGER else None
