"""Whether two sentences that a measure finds alike really say the same.

Similarity alone would merge a fact with its opposite. Keeping a near-duplicate costs a few tokens until it is
consolidated, while merging two different facts loses one, so both are kept when in doubt.
"""

import re
from typing import Literal

from lorewright.text.terms import terms, words

Likeness = Literal["different", "same", "fuller", "opposite"]

SAME_TOPIC = 0.7
_DUPLICATE = 0.85
_DUPLICATE_OF_ANOTHER_TYPE = 0.91
_DUPLICATE_BUT_FOR_A_WORD = 0.94

_NEGATIONS = frozenset(
    [
        "no",
        "not",
        "never",
        "nor",
        "cannot",
        "without",
        "nobody",
        "nothing",
        "none",
        "nicht",
        "kein",
        "keine",
        "nie",
        "pas",
        "jamais",
        "nunca",
        "não",
        "non",
        "не",
        "нет",
    ]
)
_CJK_NEGATIONS = re.compile("[不没未無]|ない|ません|않|없")
_NUMBERS = frozenset(
    [
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "twenty",
        "hundred",
        "thousand",
    ]
)
_NAME = re.compile(r"\b[^\W\d_a-z]\w+")


def likeness(new: str, old: str, score: float, *, same_type: bool = True) -> Likeness:
    if words(new) == words(old):
        return "same"
    if score < (_DUPLICATE if same_type else _DUPLICATE_OF_ANOTHER_TYPE) or not _same_names(new, old):
        return "different"
    ours, theirs = set(terms(new)), set(terms(old))
    if _is_negated(new) != _is_negated(old):
        return "opposite" if len(ours ^ theirs) <= 2 else "different"
    if _numbers(new) - _numbers(old) and _numbers(old) - _numbers(new):
        return "different"
    if ours <= theirs:
        return "same"
    if ours > theirs:
        return "fuller"
    one_word_swapped = len(ours & theirs) >= len(ours ^ theirs)
    return "different" if one_word_swapped and score < _DUPLICATE_BUT_FOR_A_WORD else "same"


def says_no_more(part: str, whole: str) -> bool:
    """Whether a sentence whose terms are all in another means no more. A question or a long list does not say it."""
    is_close = len(terms(whole)) <= 2 * len(terms(part)) + 2 and "?" not in whole
    return is_close and _is_negated(part) == _is_negated(whole) and _same_names(part, whole)


def _same_names(new: str, old: str) -> bool:
    """Whether the texts name the same people in the same order, since who trusts whom matters."""
    ours, theirs = ([name for name in _NAME.findall(text) if name[0].isupper() and terms(name)] for text in (new, old))
    ours, theirs = list(dict.fromkeys(ours)), list(dict.fromkeys(theirs))
    shared = [name for name in ours if name in theirs]
    return shared == [name for name in theirs if name in ours] and len(shared) == min(len(ours), len(theirs))


def _is_negated(text: str) -> bool:
    return not _NEGATIONS.isdisjoint(words(text)) or bool(_CJK_NEGATIONS.search(text))


def _numbers(text: str) -> set[str]:
    return {word for word in words(text) if word in _NUMBERS or any(char.isdigit() for char in word)}
