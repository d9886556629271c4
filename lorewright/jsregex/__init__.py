"""Users' regular expressions, with JavaScript's semantics and a time limit.

A match cannot be interrupted and holds the interpreter's lock, so each use runs in a short-lived process of its own.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from lorewright import limits
from lorewright.errors import Invalid

_HELPER = Path(__file__).with_name("helper.py")
_LITERAL = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_STARTUP_SECONDS = 60


class RegexFailure(Invalid):
    """The pattern is invalid, or it exceeded a limit."""

    step = 0
    """Which of several replacements failed."""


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


@dataclass(frozen=True)
class ReplaceStep:
    pattern: Pattern
    parts: list[str | Group]
    trim: list[str]
    """Each string is removed from a group's text before that is inserted."""
    targets: list[int]
    """The indexes of the texts that it applies to."""
    skip_if_invalid: bool = False


def escape(text: str) -> str:
    """Escape text for a pattern. Python's `re.escape` writes escapes that the `u` flag forbids."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def matches(pattern: Pattern, texts: Sequence[str]) -> list[bool]:
    """Whether the pattern occurs in each text. The time limit is for all of the texts together."""
    return list(_run("matches", 1, pattern=asdict(pattern), texts=list(texts)))


def replace(steps: Sequence[ReplaceStep], texts: Sequence[str]) -> list[str]:
    """Make the replacements in order. Each has the time limit for all of its texts together."""
    plain = [asdict(step) for step in steps]
    return list(_run("replace", len(steps), steps=plain, texts=list(texts), most_added=limits.REPLY_BYTES))


def _run(task: str, step_count: int, **arguments: Any) -> Any:
    helper = subprocess.run(
        [sys.executable, "-P", _HELPER, str(limits.REGEX_SECONDS)],
        input=json.dumps({"task": task, "arguments": arguments}).encode(),
        capture_output=True,
        timeout=step_count * limits.REGEX_SECONDS + _STARTUP_SECONDS,
    )
    if b"Timeout (" in helper.stderr:
        failure = RegexFailure(
            "regex_timeout",
            f"The pattern was stopped after {limits.REGEX_SECONDS:g} seconds.",
            "Simplify it. A repetition inside another, as in (a+)+, is the usual cause.",
        )
    elif helper.returncode:
        failure = RegexFailure("regex_crashed", "The pattern's process gave no answer.", "Retry, or simplify it.")
    elif "error" in (answer := json.loads(helper.stdout)):
        failure = RegexFailure(**answer["error"])
    else:
        return answer["result"]
    failure.step = max(map(int, re.findall(rb"^step (\d+)", helper.stderr, re.MULTILINE)), default=0)
    raise failure
