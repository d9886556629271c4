"""Cutting text where a reader would: at the end of a paragraph, else of a sentence, else of a word."""

import re
from itertools import groupby, pairwise

PASSAGE_LENGTH = 600
_GAP = "… "

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*", r"[.!?…][\"”’*)]*\s+|[。！？][」』]?", r"\s+")]


def passages(text: str, length: int = PASSAGE_LENGTH) -> list[str]:
    """Split text into passages, because a small model reads little text and averages away a long post's details."""
    parts, start = [], 0
    while len(text) - start > length:
        end = _last_break(text, start + length // 2, start + length)
        parts.append(text[start:end].strip())
        start = end
    return [part for part in (*parts, text[start:].strip()) if part]


def sentences(text: str) -> list[str]:
    """Split text after each sentence and line. The parts keep their spaces, so that they join up to the text again."""
    ends = sorted({0, len(text), *(found.end() for pattern in _BREAKS[:2] for found in pattern.finditer(text))})
    return [text[start:end] for start, end in pairwise(ends)]


def with_gaps(kept: str, whole: str, *, at_the_ends: bool = False) -> str:
    """Mark where sentences of `whole` are missing from `kept`. Otherwise "he" or "that" points to the wrong thing."""
    parts, rest = [], kept
    for sentence in sentences(whole):
        parts.append(sentence if rest.startswith(sentence.strip()) else _GAP)
        rest = rest.removeprefix(sentence.strip()).lstrip()
    marked = "".join(part if part == _GAP else "".join(run) for part, run in groupby([*parts, rest]))
    return (marked if at_the_ends else marked.removeprefix(_GAP).removesuffix(_GAP)).strip()


def beginning(text: str, length: int) -> str:
    return text if len(text) <= length else text[: _last_break(text, length // 2, length)].rstrip()


def ending(text: str, length: int) -> str:
    if (start := len(text) - length) <= 0:
        return text
    matches = (pattern.search(text, start, start + length // 2) for pattern in _BREAKS)
    return text[next((found.end() for found in matches if found), start) :].lstrip()


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
