"""Fitting items into blocks, and blocks into a budget."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

from lorewright.context.blocks import BLOCKS, BlockName
from lorewright.context.settings import BlockChoices
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.strings import fill

# Smart Memory's templates name their tier instead.
_PLACEHOLDER = re.compile(r"\{\{(?:text|memories|session|summary|canon|scenes|arcs|profiles)\}\}")
_SHORTEST_CUT = 8
_HEADROOM = 1.15
_MOST_MISSES = 20


class RetoldEntry(NamedTuple):
    """The lorebook entry that an item retells."""

    id: int
    hash: str
    book: str
    uid: int
    is_whole: bool


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    tokens: int
    """The token count, including the bullet and the line break."""
    reason: str
    order: tuple[int, ...] = ()
    """The sort key within the block. It follows the story's order, not the priority."""
    fact: Fact | None = None
    position: int | None = None
    match: float | None = None
    detail: str = ""
    important: bool = False
    """Whether it may take spare tokens beyond its block's budget."""
    entry: RetoldEntry | None = None
    is_private: bool = False
    """Whether it comes from a private entry, and so is a spoiler."""


def cost_of(text: str) -> int:
    return estimate_tokens(f"- {text}\n")


@dataclass
class BlockDraft:
    """One block. Estimates are rounded up piece by piece, so the whole never costs more than its pieces."""

    name: BlockName
    choices: BlockChoices
    names: Mapping[str, str]
    candidates: Sequence[Candidate]
    """The candidates, most valuable first."""
    grows: bool
    """Whether the block's own budget gives way to everything in it."""
    is_capped: bool = False
    """Whether the user has set its budget, which then holds for important items too."""
    in_the_tail: bool = False
    """Whether it is a block of the head that stands in the tail, because the head was written without it."""
    chosen: list[Candidate] = field(default_factory=list)
    dropped: list[Candidate] = field(default_factory=list)

    @cached_property
    def frame(self) -> tuple[str, str]:
        template = self.choices.template or BLOCKS[self.name].template
        before, *after = _PLACEHOLDER.split(template)
        return fill(before if after else f"{before}\n", self.names), fill("".join(after), self.names)

    @cached_property
    def _overhead(self) -> int:
        return estimate_tokens("".join(self.frame)) + 1  # for the gap to the next part of a unified block

    @cached_property
    def _demand(self) -> int:
        return sum(candidate.tokens for candidate in self.candidates)

    @cached_property
    def budget(self) -> int:
        grown = ceil((self._overhead + self._demand) * _HEADROOM) if self.grows and self.choices.budget else 0
        return max(self.choices.budget, grown)

    @property
    def wanted(self) -> int:
        return min(self.budget, self._overhead + self._demand) if self.candidates else 0

    @property
    def spent(self) -> int:
        return self._overhead + sum(item.tokens for item in self.chosen) if self.chosen else 0

    @property
    def dropped_tokens(self) -> int:
        return self._demand - sum(item.tokens for item in self.chosen)

    @property
    def lines(self) -> list[tuple[Candidate, str]]:
        bullet = "" if BLOCKS[self.name].shorten else "- "
        return [(item, bullet + item.text) for item in sorted(self.chosen, key=lambda item: item.order)]

    @property
    def text(self) -> str:
        return "\n".join(line for _, line in self.lines).join(self.frame) if self.chosen else ""

    def pack(self, tokens: int) -> None:
        room = min(tokens, self.budget) - self._overhead
        self.chosen, self.dropped = [], []
        for at, candidate in enumerate(self.candidates):
            if len(self.dropped) == _MOST_MISSES:
                self.dropped += self.candidates[at:]
                break
            if fitting := candidate if candidate.tokens <= room else self._shortened(candidate, room):
                self.chosen.append(fitting)
                room -= fitting.tokens
            else:
                self.dropped.append(candidate)

    def take_spare(self, tokens: int) -> None:
        """Add the important items that were dropped or cut, as far as `tokens` more allow."""
        if self.is_capped:
            return
        room, limit = tokens - (0 if self.chosen else self._overhead), self.spent + tokens
        if BLOCKS[self.name].shorten:
            if any(candidate.important for candidate in self.candidates) and self.dropped_tokens:
                self.budget = max(self.budget, min(limit, self._overhead + self._demand))
                self.pack(limit)
            return
        left_out = []
        for candidate in self.dropped:
            if candidate.important and candidate.tokens <= room:
                self.chosen.append(candidate)
                room -= candidate.tokens
            else:
                left_out.append(candidate)
        self.dropped, self.budget = left_out, max(self.budget, self.spent)

    def _shortened(self, candidate: Candidate, room: int) -> Candidate | None:
        if (shorten := BLOCKS[self.name].shorten) is None or room < _SHORTEST_CUT:
            return None
        text, tokens = candidate.text, candidate.tokens
        while tokens > room:
            text = shorten(text, len(text) * room // (tokens + 1))
            tokens = cost_of(text)
        entry = candidate.entry and candidate.entry._replace(is_whole=False)
        return replace(candidate, text=text, tokens=tokens, reason="shortened", entry=entry) if text else None


def share_out(drafts: Sequence[BlockDraft], tokens: int) -> None:
    """Divide `tokens` in proportion to the blocks' budgets. Unused tokens go to earlier drafts first."""
    for draft in drafts:
        if BLOCKS[draft.name].comes_first:
            draft.pack(tokens // 2)
            tokens -= draft.spent
    drafts = [draft for draft in drafts if not BLOCKS[draft.name].comes_first]
    waiting = sorted((draft for draft in drafts if draft.wanted), key=lambda draft: draft.wanted / draft.choices.budget)
    left, weights = tokens, sum(draft.choices.budget for draft in waiting)
    for draft in waiting:
        draft.pack(left * draft.choices.budget // weights)
        left, weights = left - draft.spent, weights - draft.choices.budget
    for draft in drafts:
        if draft.dropped_tokens:
            left += draft.spent
            draft.pack(left)
            left -= draft.spent


def give_spare(drafts: Sequence[BlockDraft], tokens: int) -> None:
    """Let the drafts, in their order, use what they have left of `tokens` for their important items."""
    for draft in drafts:
        draft.take_spare(tokens - sum(each.spent for each in drafts))
