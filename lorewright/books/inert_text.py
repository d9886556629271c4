"""Keeping story text and a model's text from running as macros, which SillyTavern expands in an entry and its keywords.

SillyTavern's own escape lasts for only one of its passes, so an invisible character breaks up each macro instead. The
extension removes that character from the finished prompt.
"""

import re

from lorewright.jsontext import JsonObject, list_at

_BREAK = "\u2063"
_NAMES = ("{{char}}", "{{user}}")
_ACTIVE = re.compile(
    r"""(?=( \{\{ (?> [^{}] | \{\{ (?> [^{}] | \{\{ [^{}]*+ \}\} )*+ \}\} )*+ \}\}  # a macro may hold others
           | <(?:user|bot|char|group|charifnotgroup)>
           | \A@@.* ))  # a decorator, such as @@activate
      | (?= \{\{ | \\[{}] )  # one pass turns \{\{ into the start of a macro""",
    re.VERBOSE | re.IGNORECASE,
)


def inert(text: str, earlier: str = "") -> str:
    """Break up the macros in `text`, except for the two names and those that were active in the `earlier` text."""
    if text == earlier:
        return text
    allowed = set(filter(None, _ACTIVE.findall(earlier)))
    pieces, done, allowed_until = [], 0, 0
    for found in _ACTIVE.finditer(text):
        if (active := found[1] or "") in allowed or active.lower() in _NAMES:
            allowed_until = max(allowed_until, found.end(1))
        elif found.start() >= allowed_until:
            pieces.append(text[done : (done := found.start() + 1)])
    return _BREAK.join([*pieces, text[done:]])


def inert_entry(entry: JsonObject, earlier: JsonObject) -> JsonObject:
    """The entry with the new text in its content and keywords made inert."""
    changes: JsonObject = {}
    if isinstance(content := entry.get("content"), str):
        changes["content"] = inert(content, old if isinstance(old := earlier.get("content"), str) else "")
    for field in ("key", "keysecondary"):
        if keywords := list_at(entry, field):
            known = list_at(earlier, field)
            changes[field] = [inert(key) if isinstance(key, str) and key not in known else key for key in keywords]
    return entry | changes
