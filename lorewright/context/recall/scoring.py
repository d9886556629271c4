"""The chance that a passage is what the turn needs. docs/figures.md says how the weights were chosen.

Each cue divides a chance of 1 among all passages, and the cues are averaged by how much each has to go on. So a cue
with one clear answer gets that answer, however many other sentences the post has.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorewright.context import ranking
from lorewright.context.corpus import Ints
from lorewright.context.recall.cues import Cue
from lorewright.context.transcript import MessageTable
from lorewright.lazy import cached_property
from lorewright.text.terms import terms, words
from lorewright.text.vectors import Floats, Mask

# A passage's score for a cue that asks for it directly.
_MEANING, _KEYWORDS, _KEYWORDS_ALONE = 0.5, 1.9, 2.6
_FROM_BEFORE, _FROM_AFTER, _FROM_A_QUESTION, _FROM_THE_SCENE = (0.3, 0.2), (0.25, 0.1), 0.45, 1.0
_NAMED_SPEAKER, _DATE, _LENGTH = 2.2, 1.4, 1.5
_NOTE_GAIN, _NOTE_BONUS, _NOTE_OF_THE_NAMED = 2.2, 1.5, 1.5
"""Facts and entries have no neighbours and no speaker to gain from."""
# Keywords and neighbours hurt when the link is implicit, so a share of each cue goes by meaning alone.
_IMPLICIT_SHARE, _IMPLICIT_MEANING = 0.3, 1.6
# How much a cue counts.
_RESEMBLANCE, _NAMING, _BEST_FEW = 10.0, 1.2, 5
_BACKGROUND_SHARE, _BACKGROUND_KEYWORDS = 0.03, 0.4
"""The message before the post is one long cue, which shares a few words with many passages by chance."""

_LEAST_SPREAD = 0.05
_OF_AN_ANSWER = 0.7
"""The share of a question's match that the next message has, if it has less of its own."""
_VOCATIVE = re.compile(r"^\W*\w+\s*,|,\s*\w+\W*$|,\s*\w+\s*,")
_MAY_BE_A_DATE = re.compile(r"(?<=\s)[A-Z][a-z]+|\d+")


@dataclass
class Pool:
    """Passages of one sort from one chat, compared with the turn."""

    keywords: Floats
    """A row for each cue, and a last one for the message before the post."""
    eligible: Mask
    story: MessageTable | None = None
    """For messages, the table whose passages these are."""
    lengths: Ints | None = None
    meaning: Floats | None = None
    """A row for each cue."""

    @cached_property
    def length_bonus(self) -> Floats | float:
        """A long message says more than a short one that matches as well."""
        if self.lengths is None:
            return 0
        logs = np.log1p(self.lengths, dtype=np.float32)
        bonus: Floats = _LENGTH * (logs - logs.mean()).clip(-1, 1)
        return bonus


class Chances(NamedTuple):
    chance: Floats
    match: Floats
    """How well the passage fits its best cue, from 0 to 1. One shared rare word gives 0.5."""


def chances(cues: Sequence[Cue], pools: Sequence[Pool]) -> list[Chances]:
    """Return each pool's chances. They add up to 1 over all the pools."""
    eligible = np.concatenate([pool.eligible for pool in pools])
    ends = np.cumsum([len(pool.eligible) for pool in pools])[:-1]
    if not eligible.any():
        return [Chances(*2 * [np.zeros(len(pool.eligible), np.float32)]) for pool in pools]

    keywords = np.concatenate([pool.keywords for pool in pools], axis=1)
    meaning = np.zeros_like(keywords)
    for pool, part in zip(pools, np.split(meaning, ends, axis=1), strict=True):
        part[:-1] = 0 if pool.meaning is None else pool.meaning
    weight, barred = eligible.astype(np.float32), np.where(eligible, 0, -np.inf).astype(np.float32)
    keywords *= weight
    keywords[-1] *= _BACKGROUND_KEYWORDS
    meaning *= weight
    speakers = {name for pool in pools if pool.story for name in pool.story.names}
    named = [ranking.named_speaker(speakers, set(words(_VOCATIVE.sub(" ", cue.text)))) for cue in cues]
    chance = np.zeros(len(eligible), np.float32)
    for row, share in enumerate(_shares(cues, named, keywords, meaning)):
        own = _KEYWORDS_ALONE * keywords[row]
        if embedded := np.count_nonzero(meaning[row] != 0):
            spread = max(float(np.sqrt(np.square(meaning[row]).sum() / embedded)), _LEAST_SPREAD)
            own = _KEYWORDS * keywords[row] + _MEANING / spread * meaning[row]
            chance += share * _IMPLICIT_SHARE * _softmax(_IMPLICIT_MEANING / spread * meaning[row] + barred)
            share *= 1 - _IMPLICIT_SHARE
        text, speaker = (cues[row].text, named[row]) if row < len(cues) else ("", None)
        scores = [_scores(pool, part, text, speaker) for pool, part in zip(pools, np.split(own, ends), strict=True)]
        chance += share * _softmax(np.concatenate(scores) + barred)

    match = np.maximum(1 - np.exp2(-keywords.max(axis=0)), meaning.max(axis=0)).clip(0, 1)
    parts = zip(pools, np.split(chance, ends), np.split(match, ends), strict=True)
    return [Chances(chance, _with_answers(pool, match)) for pool, chance, match in parts]


def _shares(cues: Sequence[Cue], named: Sequence[str | None], keywords: Floats, meaning: Floats) -> list[float]:
    """A sentence that resembles nothing in the past, and names nobody, counts for little."""
    few = min(_BEST_FEW, meaning.shape[1])
    resemblance = np.array([np.partition(row, -few)[-few:].mean() for row in meaning[:-1]])
    names = np.array([cue.names_an_entity or name is not None for cue, name in zip(cues, named, strict=True)])
    by_keywords = np.log1p(keywords[:-1].max(axis=1)) * (1 if resemblance.any() else 3)
    shares = _softmax(_RESEMBLANCE * resemblance + by_keywords + _NAMING * names).tolist()
    return [(1 - _BACKGROUND_SHARE) * share for share in shares] + [_BACKGROUND_SHARE] * bool(keywords[-1].any())


def _scores(pool: Pool, own: Floats, text: str, speaker: str | None) -> Floats:
    if (story := pool.story) is None or not len(own):
        return np.float32(_NOTE_GAIN) * own + np.float32(_NOTE_BONUS + _NOTE_OF_THE_NAMED * bool(speaker))
    best = story.best_by_message(own)
    gain = ranking.from_neighbours(story, best, _FROM_BEFORE, _FROM_AFTER, _FROM_A_QUESTION)
    gain += _FROM_THE_SCENE * story.best_in_scene(best)
    if speaker:
        gain += np.float32(_NAMED_SPEAKER) * story.spoken_by([speaker])
    if maybe_a_date := set(terms(" ".join(_MAY_BE_A_DATE.findall(text)))):
        gain += _DATE * ranking.on_the_named_date(story, maybe_a_date)
    scores: Floats = own + gain.take(story.passage_rows) + pool.length_bonus
    return scores


def _with_answers(pool: Pool, match: Floats) -> Floats:
    if (story := pool.story) is None or not len(match):
        return match
    asked = np.zeros(len(story.ids), np.float32)
    asked[1:] = _OF_AN_ANSWER * story.best_by_message(match)[:-1] * story.asks[:-1]
    answered: Floats = np.maximum(match, asked[story.passage_rows]) * pool.eligible
    return answered


def _softmax(scores: Floats) -> Floats:
    weights: Floats = np.exp(scores - scores.max())
    weights /= weights.sum()
    return weights
