"""From keywords and meaning to one score, in standard deviations. Adding the two beats fusing their ranks."""

from collections.abc import Collection, Iterator
from datetime import date

import numpy as np

from lorewright.context.corpus import Evidence, Mask, rarity
from lorewright.context.embeddings.embedder import Floats
from lorewright.context.transcript import MessageTable
from lorewright.text.terms import terms, words

NOTE_GAIN = 2.0
"""A fact or entry has no neighbours to lend it their scores, and is compared with messages that do."""

_MONTHS = terms("january february march april may june july august september october november december")
# How these were chosen is in docs/recall.md.
_FROM_BEFORE, _FROM_AFTER = (0.3, 0.3), (0.4, 0.2)
_FROM_A_QUESTION, _FROM_THE_SCENE = 0.2, 0.25
_NAMED_SPEAKER, _DATE, _LENGTH = 5.0, 1.5, 2.0


def combined(evidence: Evidence) -> Floats:
    """Twice the one, if the other has nothing to say."""
    both = [_standard(values) for values in (evidence.keywords, evidence.meaning) if values.any()]
    return 2 * np.mean(both, axis=0) if both else np.zeros_like(evidence.keywords)


def best_by_message(story: MessageTable, by_passage: Floats) -> Floats:
    best = np.full(len(story.ids), -np.inf, np.float32)
    np.maximum.at(best, story.passage_rows, by_passage)
    return best


def with_neighbours(story: MessageTable, scores: Floats) -> Floats:
    """A reply seldom repeats what it is about, so each message takes a share of the scores around it."""
    scenes, spread = story.scenes, scores.copy()
    for distance, (before, after) in enumerate(zip(_FROM_BEFORE, _FROM_AFTER, strict=True), 1):
        together = scenes[distance:] == scenes[:-distance]
        share = before + _FROM_A_QUESTION * story.asks[:-1] if distance == 1 else before
        spread[distance:] += share * scores[:-distance] * together
        spread[:-distance] += after * scores[distance:] * together
    return spread


def for_a_question(story: MessageTable, scores: Floats, question: str, lengths: Floats) -> Floats:
    """Someone who searches may name a speaker or a date, and wants a message that has something to say."""
    scenes = story.scenes
    best_in_scene = np.zeros(scenes[-1] + 1, np.float32)
    np.maximum.at(best_in_scene, scenes, scores)
    ranked: Floats = (
        with_neighbours(story, scores)
        + _FROM_THE_SCENE * best_in_scene[scenes]
        + _NAMED_SPEAKER * _by_the_named(story, set(words(question)))
        + _DATE * _on_the_named_date(story, set(terms(question)))
        + _LENGTH * (np.log1p(lengths) - np.log1p(lengths).mean()).clip(-1, 1)
    )
    return ranked


def best_first(scores: Floats, eligible: Mask, most: int | None = None) -> Iterator[int]:
    """Among equals, the later."""
    candidates = np.flatnonzero(eligible)[::-1]
    if most is not None and len(candidates) > most:
        candidates = candidates[scores[candidates] >= np.partition(scores[candidates], -most)[-most]]
    return map(int, candidates[np.argsort(-scores[candidates], kind="stable")][:most])


def _by_the_named(story: MessageTable, asked: Collection[str]) -> Mask:
    named = [name.casefold() for name in story.names if any(word in asked for word in words(name) if terms(word))]
    return story.spoken_by(named if len(named) == 1 else ())


def _on_the_named_date(story: MessageTable, asked: Collection[str]) -> Floats:
    """A month or a year, and with a month its day, each worth as much as it is rare."""
    scores = np.zeros(len(story.ids), np.float32)
    days, day_of = np.unique(story.days, return_inverse=True)
    dates = [date.fromordinal(day) if day else None for day in days.tolist()]
    in_the_year = np.array([bool(day and str(day.year) in asked) for day in dates])
    in_the_month = np.array([bool(day and _MONTHS[day.month - 1] in asked) for day in dates])
    on_the_day = in_the_month & [bool(day and str(day.day) in asked) for day in dates]
    for named in (in_the_year, in_the_month, on_the_day):
        scores += named[day_of] * rarity(int(named[day_of].sum()), len(scores))
    return scores


def _standard(values: Floats) -> Floats:
    standard: Floats = (values - values.mean()) / (values.std() or 1)
    return standard
