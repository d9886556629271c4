"""Combining keyword and embedding scores, in standard deviations. Their sum ranks better than rank fusion."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date

import numpy as np

from lorewright.context.corpus import QueryScores, rarity
from lorewright.context.transcript import MessageTable
from lorewright.text.terms import terms, words
from lorewright.text.vectors import Floats, Mask

NOTE_GAIN = 2.0
"""The factor for facts and entries, which compete with messages that gain from their neighbours' scores."""

_MONTHS = terms("january february march april may june july august september october november december")
# How these were chosen is in docs/figures.md.
_FROM_BEFORE, _FROM_AFTER = (0.3, 0.3), (0.4, 0.2)
_FROM_A_QUESTION, _FROM_THE_SCENE = 0.2, 0.25
_NAMED_SPEAKER, _DATE, _LENGTH = 5.0, 1.5, 2.0


def combined(evidence: QueryScores) -> Floats:
    """Return the sum of the two standardised scores. If one is all zeros, the other counts twice."""
    both = [_standard(values) for values in (evidence.keywords, evidence.meaning) if values.any()]
    return 2 * np.mean(both, axis=0) if both else np.zeros_like(evidence.keywords)


def with_neighbours(story: MessageTable, scores: Floats) -> Floats:
    return scores + from_neighbours(story, scores, _FROM_BEFORE, _FROM_AFTER, _FROM_A_QUESTION)


def from_neighbours(
    story: MessageTable, scores: Floats, before: Sequence[float], after: Sequence[float], from_a_question: float
) -> Floats:
    """Return each message's share of its neighbours' scores, because a reply seldom repeats its topic."""
    gain = np.zeros_like(scores)
    for distance, together in enumerate(story.same_scene, 1):
        gain[distance:] += before[distance - 1] * scores[:-distance] * together
        gain[:-distance] += after[distance - 1] * scores[distance:] * together
    gain[1:] += from_a_question * scores[:-1] * story.asks[:-1] * story.same_scene[0]
    return gain


def for_a_question(story: MessageTable, scores: Floats, question: str, lengths: Floats) -> Floats:
    """Adjust scores for a search: favour a named speaker, a named date and longer messages."""
    speaker = named_speaker(story.names, set(words(question)))
    ranked: Floats = (
        with_neighbours(story, scores)
        + _FROM_THE_SCENE * story.best_in_scene(scores).clip(0)
        + _NAMED_SPEAKER * story.spoken_by([speaker] if speaker else [])
        + _DATE * on_the_named_date(story, set(terms(question)))
        + _LENGTH * (np.log1p(lengths) - np.log1p(lengths).mean()).clip(-1, 1)
    )
    return ranked


def best_first(scores: Floats, eligible: Mask, most: int | None = None) -> Iterator[int]:
    """Return the eligible indices, best score first. The later index wins a tie."""
    candidates = np.flatnonzero(eligible)[::-1]
    if most is not None and len(candidates) > most:
        candidates = candidates[scores[candidates] >= np.partition(scores[candidates], -most)[-most]]
    return map(int, candidates[np.argsort(-scores[candidates], kind="stable")][:most])


def named_speaker(names: Iterable[str], query_words: Collection[str]) -> str | None:
    """Return the case-folded name of the one speaker whom the query names."""
    named = {name.casefold() for name in names if any(word in query_words for word in words(name) if terms(word))}
    return named.pop() if len(named) == 1 else None


def on_the_named_date(story: MessageTable, query_words: Collection[str]) -> Floats:
    """Score messages sent in the named year, month or day of that month. Rarer matches score higher."""
    scores = np.zeros(len(story.ids), np.float32)
    if not any(word in _MONTHS or word.isdecimal() for word in query_words):
        return scores
    days, day_of = story.days
    dates = [date.fromordinal(day) if day else None for day in days.tolist()]
    in_the_year = np.array([bool(day and str(day.year) in query_words) for day in dates])
    in_the_month = np.array([bool(day and _MONTHS[day.month - 1] in query_words) for day in dates])
    on_the_day = in_the_month & [bool(day and str(day.day) in query_words) for day in dates]
    for named in (in_the_year, in_the_month, on_the_day):
        scores += named[day_of] * rarity(int(named[day_of].sum()), len(scores))
    return scores


def _standard(values: Floats) -> Floats:
    standard: Floats = (values - values.mean()) / (values.std() or 1)
    return standard
