"""Users' regular expressions, with JavaScript's semantics and a time limit.

A match cannot be interrupted and holds the interpreter's lock, so patterns run in a short-lived helper process.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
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


class Searcher:
    """Runs any number of searches in one helper process, which starts with the first search and ends with `close`."""

    def __init__(self) -> None:
        self._helper: subprocess.Popen[bytes] | None = None
        self._texts: list[str] = []
        """The texts of the last search, which the helper still has."""

    def matches(self, pattern: Pattern, texts: Sequence[str]) -> list[bool]:
        """Whether the pattern occurs in each text. The time limit is for all of the texts together."""
        if self._helper is None:
            pipe = subprocess.PIPE
            self._helper, self._texts = subprocess.Popen(_command(), stdin=pipe, stdout=pipe, stderr=pipe), []
        helper, new_texts = self._helper, None if list(texts) == self._texts else list(texts)
        assert helper.stdin and helper.stdout and helper.stderr
        self._texts = list(texts)
        with suppress(OSError):  # a helper that has died gives no answer, which is reported below
            helper.stdin.write(_request("matches", source=pattern.source, flags=pattern.flags, texts=new_texts))
            helper.stdin.flush()
        if (answer := helper.stdout.readline()).endswith(b"\n"):
            return list(_result(answer, b""))
        errors = helper.stderr.read()
        self.close()
        return list(_result(b"", errors))

    def close(self) -> None:
        if helper := self._helper:
            self._helper = None
            with suppress(OSError), helper:
                helper.kill()


def replace(steps: Sequence[ReplaceStep], texts: Sequence[str]) -> list[str]:
    """Make the replacements in order. Each has the time limit for all of its texts together."""
    plain = [asdict(step) for step in steps]
    helper = subprocess.run(
        _command(),
        input=_request("replace", steps=plain, texts=list(texts), most_added=limits.REPLY_BYTES),
        capture_output=True,
        timeout=len(steps) * limits.REGEX_SECONDS + _STARTUP_SECONDS,
    )
    return list(_result(b"" if helper.returncode else helper.stdout, helper.stderr))


def _command() -> list[str]:
    return [sys.executable, "-P", str(_HELPER), str(limits.REGEX_SECONDS)]


def _request(task: str, **arguments: Any) -> bytes:
    return json.dumps({"task": task, "arguments": arguments}).encode() + b"\n"


def _result(output: bytes, errors: bytes) -> Any:
    if b"Timeout (" in errors:
        failure = RegexFailure(
            "regex_timeout",
            f"The pattern was stopped after {limits.REGEX_SECONDS:g} seconds.",
            "Simplify it. A repetition inside another, as in (a+)+, is the usual cause.",
        )
    elif not output:
        failure = RegexFailure("regex_crashed", "The pattern's process gave no answer.", "Retry, or simplify it.")
    elif "error" in (answer := json.loads(output)):
        failure = RegexFailure(**answer["error"])
    else:
        return answer["result"]
    failure.step = max(map(int, re.findall(rb"^step (\d+)", errors, re.MULTILINE)), default=0)
    raise failure
