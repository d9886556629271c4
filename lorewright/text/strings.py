"""Making text from other software safe to send, store and use as a name."""

import re
from collections.abc import Container, Mapping
from itertools import count
from typing import Annotated, Any

from pydantic import StringConstraints

from lorewright import limits

Name = Annotated[str, StringConstraints(min_length=1, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00]*$")]

UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
"""A character class of the scripts in which no space sets a name apart: Thai, Lao, Japanese, Chinese and Korean."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNENCODABLE = re.compile(r"[\x00\ud800-\udfff]")
_RESERVED_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*]')
_PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_BOOK_NAME_LENGTH = 60


def well_formed(value: object) -> str:
    """Return `value` with NULs and lone surrogates (from a cut-off stream) replaced, or "" if it is not a string."""
    return _UNENCODABLE.sub("\ufffd", value) if isinstance(value, str) else ""


def without_controls(text: str) -> str:
    return _CONTROL.sub("", text)


def as_name(value: object) -> str | None:
    return well_formed(value)[: limits.NAME_LENGTH] or None


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace the `{{placeholders}}` that have values, in one pass, so that a value is never itself expanded."""
    known = {name.lower(): value for name, value in values.items()}  # as in SillyTavern, case does not matter
    return _PLACEHOLDER.sub(lambda match: known.get(match[1].lower(), match[0]), template)


def replace_names(text: str, new_names: Mapping[str, str]) -> str:
    """Replace each name where it is a whole word, also in capitals. All are replaced in one pass."""
    spellings = {old.upper(): new.upper() for old, new in new_names.items()} | dict(new_names)
    if not any(old in text for old in spellings):
        return text
    # A new name may contain the old one, as Pell Marrow does, and must then stay as it is.
    spellings = {new: new for new in spellings.values() if new} | spellings
    letter, names = rf"[^\W_{UNSPACED_SCRIPTS}]", "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?<!{letter})(?:{names})(?!{letter})", lambda name: spellings[name[0]], text)


def replace_names_in(value: Any, new_names: Mapping[str, str]) -> Any:
    """`replace_names` in every text of a JSON value. The keys of objects stay as they are."""
    if isinstance(value, dict):
        return {key: replace_names_in(inner, new_names) for key, inner in value.items()}
    if isinstance(value, list):
        return [replace_names_in(inner, new_names) for inner in value]
    return replace_names(value, new_names) if isinstance(value, str) else value


def new_book_name(template: str, values: Mapping[str, str], taken: Container[str]) -> str:
    """Return an unused name that is a valid file name on any system. `taken` holds case-folded names."""
    name = _RESERVED_IN_FILE_NAMES.sub("_", without_controls(fill(template, values)))
    name = name[:_BOOK_NAME_LENGTH].strip(" .") or "Memories"
    candidates = (name if n == 1 else f"{name} {n}" for n in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)


def counted(number: int, noun: str) -> str:
    """Return "1 source" or "1,200 sources"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
