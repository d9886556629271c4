"""Users' regular expressions, with JavaScript's semantics and a time limit.

A match cannot be interrupted and holds the interpreter's lock, so each use runs in a short-lived process of its own.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from lorewright import limits
from lorewright.errors import Invalid

_HELPER = Path(__file__).with_name("helper.py")
_LITERAL = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_STARTUP_SECONDS = 60


class RegexFailure(Invalid):
    """The pattern is invalid, or it exceeded a limit."""


class Group(TypedDict):
    """A reference, in a replacement, to the text that a numbered or named group matched."""

    group: int | str


@dataclass(frozen=True)
class Pattern:
    source: str
    flags: str = ""

    @classmethod
    def parse(cls, literal: str) -> "Pattern | None":
        """Parse `/source/flags`. Any other text gives `None`."""
        match = _LITERAL.fullmatch(literal.strip())
        return cls(match[1], match[2]) if match and len(set(match[2])) == len(match[2]) else None


def escape(text: str) -> str:
    """Escape text for a pattern. Python's `re.escape` writes escapes that the `u` flag forbids."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def matches(pattern: Pattern, texts: Sequence[str]) -> list[bool]:
    """Whether the pattern occurs in each text. The time limit is for all of the texts together."""
    return list(_run(pattern, "matches", texts=list(texts)))


def replace(pattern: Pattern, text: str, replacement: Sequence[str | Group], trim: Sequence[str] = ()) -> str:
    """Replace the matches. Each string in `trim` is removed from a group's text before it is inserted."""
    most = len(text) + limits.REPLY_BYTES
    return str(_run(pattern, "replace", text=text, replacement=list(replacement), trim=list(trim), most=most))


def _run(pattern: Pattern, task: str, **arguments: Any) -> Any:
    request = {"source": pattern.source, "flags": pattern.flags, "task": task, "arguments": arguments}
    helper = subprocess.run(
        [sys.executable, "-P", _HELPER, str(limits.REGEX_SECONDS)],
        input=json.dumps(request).encode(),
        capture_output=True,
        timeout=limits.REGEX_SECONDS + _STARTUP_SECONDS,
    )
    if b"Timeout (" in helper.stderr:
        raise RegexFailure(
            "regex_timeout",
            f"The pattern was stopped after {limits.REGEX_SECONDS:g} seconds.",
            "Simplify it. A repetition inside another, as in (a+)+, is the usual cause.",
        )
    if helper.returncode:
        raise RegexFailure("regex_crashed", "The pattern's process ended without an answer.", "Retry, or simplify it.")
    answer = json.loads(helper.stdout)
    if "error" in answer:
        raise RegexFailure(**answer["error"])
    return answer["result"]
