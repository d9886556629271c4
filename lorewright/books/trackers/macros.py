"""The `{{macros}}` in a Side Prompt. Names are kept without their braces and, as in SillyTavern, match in any case."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from lorewright.books.titles import TIER_NAMES

COUNTS = (*(f"memtier{tier}" for tier in range(len(TIER_NAMES))), "memclips", "memside")
_CLOCK = {"date": "%B %d, %Y", "time": "%H:%M", "weekday": "%A", "isodate": "%Y-%m-%d", "isotime": "%H:%M"}
STANDARD = frozenset(("user", "char", "group", "chat", "newline", *_CLOCK, *COUNTS))

MOST_VALUES = 100
LONGEST_VALUE = 10_000

_MACRO = re.compile(r"\{\{([^{}]+)\}\}")


def without_braces(values: Mapping[str, str]) -> dict[str, str]:
    return {name.strip().removeprefix("{{").removesuffix("}}").strip(): value for name, value in values.items()}


def braced(name: str) -> str:
    return f"{{{{{name}}}}}"


MacroValues = Annotated[
    dict[
        Annotated[str, StringConstraints(max_length=200)], Annotated[str, StringConstraints(max_length=LONGEST_VALUE)]
    ],
    Field(max_length=MOST_VALUES),
    AfterValidator(without_braces),
]
"""Macro values by name. Names may have braces, because Memory Books writes them that way."""


def clock(now: datetime) -> dict[str, str]:
    return {name: now.strftime(pattern) for name, pattern in _CLOCK.items()}


def names_in(*texts: str) -> list[str]:
    """Return the macro names in the texts: in lower case, each once, in order of appearance."""
    names = (name.strip().lower() for text in texts for name in _MACRO.findall(text))
    return list(dict.fromkeys(name for name in names if name and not _is_comment(name)))


def unresolved(texts: list[str], values: Mapping[str, str]) -> list[str]:
    given = {name.lower() for name, value in values.items() if value.strip()}
    return [name for name in names_in(*texts) if name not in given]


def expand(text: str, values: Mapping[str, str]) -> str:
    """Expand macros in one pass, so that a value is never itself expanded. A macro without a value is kept."""
    known = {name.lower(): value for name, value in values.items()}
    return _MACRO.sub(lambda m: "" if _is_comment(m[1]) else known.get(m[1].strip().lower(), m[0]), text)


def _is_comment(name: str) -> bool:
    return name.lstrip().startswith("//")
