"""Keys inside a profile's `extra_body`, where some gateways want them. They are recognised by name or by shape."""

import re
from collections.abc import Iterator
from typing import Any

MASK = "[key]"
"""It is shown in place of a key. Sent back, it means the key that is stored there."""

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_SECRET_NAME = re.compile(
    r"(?<!cache )(?<![be]os )(?<!pad )(?<!stop )\b(\w*(api|access|auth|secret))?(keys?|token)\b"
    r"|\b(secrets?|pass(word|wd|phrase)?|pwd|auth(orization|entication)?|credentials?|cookies?|headers?|signature)\b"
)
_SECRET_SHAPE = re.compile(
    r"\b(sk-|Bearer )\S{8}"
    r"|://[^/\s]*:[^/\s]*@"  # a password in a URL
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{20}"
)


def masked(value: Any, *, under_secret_name: bool = False) -> Any:
    """A copy of the JSON value with `MASK` in place of each key."""
    if isinstance(value, dict):
        return {
            name: masked(inner, under_secret_name=under_secret_name or _is_secret_name(name))
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [masked(inner, under_secret_name=under_secret_name) for inner in value]
    is_key = isinstance(value, str) and value and (under_secret_name or _SECRET_SHAPE.search(value))
    return MASK if is_key else value


def unmasked(value: Any, stored: Any) -> Any:
    """A copy with each `MASK` replaced by the text at the same place in `stored`, or left out if there is none."""
    if isinstance(value, dict):
        old = stored if isinstance(stored, dict) else {}
        filled = {name: unmasked(inner, old.get(name)) for name, inner in value.items()}
        return {name: inner for name, inner in filled.items() if inner != MASK}
    if isinstance(value, list):
        places = dict(enumerate(stored)) if isinstance(stored, list) else {}
        return [inner for at, each in enumerate(value) if (inner := unmasked(each, places.get(at))) != MASK]
    return stored if value == MASK and isinstance(stored, str) else value


def keys_in(body: Any) -> list[str]:
    return [text for text, shown in zip(_texts(body), _texts(masked(body)), strict=True) if text != shown]


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_WORD_START.sub(" ", name).lower()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
