"""Finding the names, macros and markup that a rewrite of an entry has lost, to warn its reviewer."""

import re
from collections.abc import Iterable, Iterator

from lorewright.errors import Problem

_MACRO = re.compile(r"\{\{[^{}]+\}\}")
_WRAPPER = re.compile(r"^={2,}[^=\n]+={2,}(?=\s*$)|^#{1,6} .*\S|^@@\w+|</?[^\W\d][\w-]*(?: [^<>\n]*)?>", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]{2,}")
_IN_MID_SENTENCE = re.compile(r"(?<=[\w,;]) [*_(]*([^\W\d_]{2,})")
_MOST_LISTED = 12


def losses(before: str, after: str, known_names: Iterable[str]) -> list[Problem]:
    """List what `after` has lost. `known_names` are found even at a sentence's start or in a caseless script."""
    kept = after.casefold()
    lost = {
        "name": [name for name in _names(before, known_names) if not _mentions(after, name)],
        "macro": [macro for macro in _MACRO.findall(before) if macro.casefold() not in kept],
        "wrapper": [wrapper for wrapper in _WRAPPER.findall(before) if wrapper not in after],
    }
    hint = "Put back what matters before you approve, or regenerate the draft."
    return [
        Problem(code=f"{what}_lost", message=f"The draft has lost {_listed(what, items)}.", hint=hint)
        for what, items in lost.items()
        if items
    ]


def _names(text: str, known: Iterable[str]) -> Iterator[str]:
    """Yield the known names in `text`, and the words that are capitalised mid-sentence and never in lower case."""
    prose = _WRAPPER.sub("\n", _MACRO.sub("_", text))
    yield from (name for name in known if name and not name.islower() and _mentions(prose, name))
    words = set(_WORD.findall(prose))
    yield from (
        word
        for word in dict.fromkeys(_IN_MID_SENTENCE.findall(prose))
        if word[0].isupper() and word.lower() not in words
    )


def _mentions(text: str, name: str) -> bool:
    """Whether `text` contains `name`. Word boundaries are ASCII, since Chinese and Japanese use no spaces."""
    return re.search(rf"(?<![a-z]){re.escape(name.casefold())}(?![a-z])", text.casefold()) is not None


def _listed(what: str, items: list[str]) -> str:
    unique = list(dict.fromkeys(items))
    more = f" and {len(unique) - _MOST_LISTED} more" if len(unique) > _MOST_LISTED else ""
    return f"the {what}{'s' if len(unique) > 1 else ''} {', '.join(unique[:_MOST_LISTED])}{more}"
