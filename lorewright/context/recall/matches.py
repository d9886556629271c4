"""Comparing a turn with everything in its story that has left the prompt, and ranking what matches."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorewright.context import ranking
from lorewright.context.corpus import Corpus, Ints
from lorewright.context.index import Index
from lorewright.context.notes import EntryNote
from lorewright.context.recall.cues import Cue
from lorewright.context.recall.scoring import Pool, chances
from lorewright.context.transcript import MessageTable
from lorewright.text.vectors import Floats, Mask

_MOST_CONSIDERED = 200
"""Of each sort in each chat."""
_CHARACTERS_OF_FRAMING = 12


class MessagePassage(NamedTuple):
    id: int
    position: int
    speaker: str
    number: int
    """The passage's place in the chat."""
    is_first: bool
    is_last: bool


class Match(NamedTuple):
    chapter: int
    """The place of its chat in the story, from 1."""
    source: MessagePassage | EntryNote | str
    """A string is a fact's id."""
    passage: str
    chance: float
    match: float


@dataclass(frozen=True)
class ChatComparison:
    """One chat's passages beside the cues. It needs no lock, because an index only ever adds to these lists."""

    chapter: int
    corpus: Corpus
    story: MessageTable
    pools: list[Pool]
    """The messages, the facts and the entries."""
    slots: list[Ints]
    note_numbers: list[Ints]
    note_keys: list[Sequence[EntryNote | str]]

    @classmethod
    def by_keywords(
        cls, chapter: int, index: Index, cues: Sequence[Cue], background: Cue, eligible: Mask
    ) -> "ChatComparison":
        """`eligible` marks the messages that may be recalled."""
        story, corpus, notes = index.transcript.story(), index.corpus, (index.facts, index.entries)
        numbers, note_slots = zip(*(each.recallable() for each in notes), strict=True)
        slots = [story.passage_slots, *note_slots]
        keywords = corpus.keyword_scores([cue.terms for cue in cues], background.terms)
        pools = [Pool(keywords.take(slots[0], axis=1), eligible[story.passage_rows], story, corpus.lengths(slots[0]))]
        pools += [Pool(keywords.take(each, axis=1), np.ones(len(each), np.bool_)) for each in note_slots]
        return cls(chapter, corpus, story, pools, slots, list(numbers), [each.keys for each in notes])

    def add_meaning(self, vectors: Floats) -> None:
        """Compare the passages with the cues' vectors too. The caller holds the index's lock."""
        if (cosines := self.corpus.centred_cosines(vectors)) is not None:
            for pool, slots in zip(self.pools, self.slots, strict=True):
                pool.meaning = cosines.take(slots, axis=1, mode="clip")

    def passages_of(self, messages: Mask) -> set[str]:
        return {self.corpus.texts[slot] for slot in self.slots[0][messages[self.story.passage_rows]].tolist()}

    def source_of(self, sort: int, at: int) -> MessagePassage | EntryNote | str:
        if sort:
            return self.note_keys[sort - 1][int(self.note_numbers[sort - 1][at])]
        story, rows = self.story, self.story.passage_rows
        row = rows[at]
        is_first, is_last = at == 0 or rows[at - 1] != row, at + 1 == len(rows) or rows[at + 1] != row
        speaker = story.names[story.speakers[row]]
        return MessagePassage(int(story.ids[row]), int(story.positions[row]), speaker, at, is_first, is_last)


class Ranking:
    def __init__(self, cues: Sequence[Cue], chats: Sequence[ChatComparison]) -> None:
        self._chats = chats
        self._places = [(chat, sort) for chat in chats for sort in range(len(chat.pools))]
        self._chances = chances(cues, [chat.pools[sort] for chat, sort in self._places])

    def best_first(self, least_match: float) -> Iterator[Match]:
        """Yield the matches in the order of their chance for each character, which makes the most of a budget."""
        found: list[tuple[float, int, int]] = []
        for number, ((chat, sort), (chance, match)) in enumerate(zip(self._places, self._chances, strict=True)):
            value = (chance / (chat.corpus.sizes(chat.slots[sort]) + _CHARACTERS_OF_FRAMING)).astype(np.float32)
            best = ranking.best_first(value, match >= max(least_match, 1e-6), _MOST_CONSIDERED)
            found += [(float(value[at]), number, at) for at in best]
        for _, number, at in sorted(found, reverse=True):
            (chat, sort), (chance, match) = self._places[number], self._chances[number]
            passage = chat.corpus.texts[chat.slots[sort][at]]
            yield Match(chat.chapter, chat.source_of(sort, at), passage, float(chance[at]), float(match[at]))

    def chances_of_facts(self, numbers: Set[int]) -> dict[int, float]:
        """Return the chance of each of these passages of the last chat's facts, by its number."""
        held, chance = self._chats[-1].note_numbers[0], self._chances[-2].chance
        places = np.flatnonzero(np.isin(held, list(numbers)))
        return dict(zip(held[places].tolist(), chance[places].tolist(), strict=True))
