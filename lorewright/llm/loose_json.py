"""Finding the JSON objects in a model's text, and knowing whether each one really ended.

json-repair would happily close a reply that was cut off, so it only sees objects that this scanner saw close.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import json_repair

from lorewright import limits

_CLOSERS = {'"': '"”', "'": "'", "“": '”"“', "”": '”"', "‘": "’'"}
_PUNCTUATION = {"：": ":", "，": ",", "｛": "{", "｝": "}", "［": "[", "］": "]"}
# Bounded, since it is tried at every brace and quote, including those inside the comments that it skips.
_GAP = r"\s*+(?>(?://[^\n]{0,500}+|/\*.{0,500}?\*/)\s*+){0,8}+"
_KEY = r"""(?:["'“”‘][^\n"“”]{1,60}?["'“”’]|[A-Za-z_]\w{0,60})\s*+[:：]"""
_QUOTED_KEY = r"""["'“”‘][\w -]{1,60}["'“”’]\s*+[:：]"""
_BARE_KEY = r"""[A-Za-z_]\w{0,60}\s*+[:：]\s*+["'“‘\[{]"""
_OPENING = re.compile(rf"[{{｛]{_GAP}(?:{_KEY}|[\"'“]\w*\Z|\Z)", re.DOTALL)
# A quote ends its string only if JSON could carry on with what follows. Any other is dialogue left unescaped.
_AFTER_KEY = re.compile(r"\s*+[:：]")
_AFTER_VALUE = re.compile(rf"{_GAP}[,，]?{_GAP}(?:[}}｝]|{_QUOTED_KEY}|{_BARE_KEY}|\Z)", re.DOTALL)
_AFTER_ITEM = re.compile(rf"{_GAP}(?:[,，、\]］]|\Z)|[^\S\n]*+\n\s*+[\"“]", re.DOTALL)
_COMMENT = re.compile(r"//[^\n]*|/\*.{0,500}?\*/", re.DOTALL)
_STRING_PART = re.compile(r"""\\u[0-9a-fA-F]{4}|\\.|["'“”’]""", re.DOTALL)
_STRICT = json.JSONDecoder(strict=False)
_LONGEST_REPAIRED = 200_000
_MOST_REPAIR_STEPS = 100_000_000

MAX_OBJECTS = 1000
"""The most top-level objects read from one reply. More mean that the model is stuck in a loop."""


@dataclass(frozen=True)
class FoundObject:
    start: int
    end: int
    value: Any
    """The parsed object, or `None` if the text ended before the object closed."""


def find_objects(text: str, start: int = 0) -> Iterator[FoundObject]:
    while opening := _OPENING.search(text, start):
        found = read_object(text, opening.start())
        yield found
        start = found.end


def read_object(text: str, start: int) -> FoundObject:
    try:
        value, end = _STRICT.raw_decode(text, start)
        return FoundObject(start, end, value)
    except (ValueError, RecursionError):
        # Repair is slow, and the answer comes last, so only the end of a huge reply gets it.
        return (
            _read_loosely(text, start)
            if len(text) - start <= _LONGEST_REPAIRED
            else FoundObject(start, len(text), None)
        )


def _read_loosely(text: str, start: int) -> FoundObject:
    """Rewrite quotes, comments and wide punctuation as plain JSON; leave commas and bare words to json-repair."""
    tidy: list[str] = []
    open_brackets: list[str] = []
    expects_key = False
    at = start
    while at < len(text) and len(open_brackets) <= limits.JSON_DEPTH:
        char = _PUNCTUATION.get(text[at], text[at])
        if comment := _COMMENT.match(text, at):
            at = comment.end()
            continue
        if char in _CLOSERS:
            ending = _AFTER_ITEM if open_brackets[-1] == "[" else _AFTER_KEY if expects_key else _AFTER_VALUE
            string, at = _read_string(text, at, ending)
            tidy.append(json.dumps(string, ensure_ascii=False))
            expects_key = True
            continue
        at += 1
        tidy.append("," if char == "、" else char)
        if char in "{[":
            open_brackets.append(char)
        elif char in "}]":
            open_brackets.pop()
            if not open_brackets:
                return FoundObject(start, at, _repaired(tidy))
        if char in "{,:]}":
            expects_key = char != ":"
    return FoundObject(start, len(text), None)


def _read_string(text: str, start: int, ending: re.Pattern[str]) -> tuple[str, int]:
    closers = _CLOSERS[text[start]]
    parts = []
    at = start + 1
    for special in _STRING_PART.finditer(text, at):
        parts.append(text[at : special.start()])
        at = special.end()
        if special[0] in closers and ending.match(text, at):
            return "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace"), at
        parts.append(_unescaped(special[0]))
    return "", len(text)


def _unescaped(token: str) -> str:
    if len(token) == 1:
        return token
    try:
        return str(json.loads(f'"{token}"'))
    except ValueError:
        return token[-1] if not token[-1].isalnum() else token


def _repaired(pieces: list[str]) -> Any:
    """Repair the JSON unless that is too slow: json-repair may scan the whole text for each stray character."""
    text, bare = "".join(pieces), sum(len(piece) == 1 and piece not in "{}[]:, \t\r\n" for piece in pieces)
    if bare * len(text) > _MOST_REPAIR_STEPS:
        return {}
    try:
        return json_repair.loads(text)
    except (ValueError, RecursionError):
        return {}
