"""A fact's priority, and which facts of a store stay active under their tier's cap.

`passes` holds the rank of every reading, in rising order.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lorewright.living.derived.changes import resorted, story_order
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Shape

_LASTING = {"scene": 1, "session": 2, "permanent": 3}
_PASSES_BEFORE_FADING = 10
_FADING_A_PASS, _LEAST_CONFIDENCE = 0.02, 0.3
_PASSES_UNTIL_FADED = _PASSES_BEFORE_FADING + int((1 - _LEAST_CONFIDENCE) / _FADING_A_PASS) + 2


def confidence(fact: Fact, passes: Sequence[int]) -> float:
    return _faded(fact, len(passes) - bisect_right(passes, fact.evidence[-1].rank))


def worth(fact: Fact, confidence: float) -> float:
    content, type_ = fact.content, fact.tier.types.get(fact.content.type)
    lasting = 35 * _LASTING[content.expiry] + (type_.weight if type_ else 0)
    return 100 * content.importance + lasting + 25 * confidence + (60 if fact.by_user else 0)


def _faded(fact: Fact, passes_since: int) -> float:
    start, silent = min(1.0, fact.content.confidence + 0.05 * fact.confirmations), passes_since - _PASSES_BEFORE_FADING
    if silent <= 0 or fact.by_user:
        return start
    return max(min(start, _LEAST_CONFIDENCE), start - _FADING_A_PASS * silent)


@dataclass(frozen=True)
class CappedStore:
    """One owner's current facts of one tier. A fact that has faded keeps its place, so only the others are ranked."""

    by_faded_worth: Sequence[Fact] = ()
    by_fading: Sequence[Fact] = ()
    """The facts that fade alike stand together, and the latest come last."""
    active: Mapping[str, Fact] = field(default_factory=dict)
    passes: Sequence[int] = ()

    def updated(
        self, removed: Collection[Fact], added: Collection[Fact], cap: int, passes: Sequence[int]
    ) -> "CappedStore":
        """The facts of the lowest priority are archived first, and then the oldest."""
        is_as_ranked = passes is self.passes and not any(fact.id in self.active for fact in removed)
        if is_as_ranked and not (removed or added):
            return self
        by_worth = resorted(self.by_faded_worth, removed, added, _by_faded_worth)
        by_fading, best = resorted(self.by_fading, removed, added, _by_fading), by_worth[-cap:]
        if len(by_worth) > cap and best[0].tier.shape is Shape.SENTENCES:
            others = (*self.active.values(), *added) if is_as_ranked else _still_fading(by_fading, cap, passes)
            rivals = {fact.id: fact for fact in (*others, *best)}.values()
            best = sorted(rivals, key=lambda fact: (worth(fact, confidence(fact, passes)), story_order(fact)))[-cap:]
        return CappedStore(by_worth, by_fading, {fact.id: fact for fact in best}, passes)


def _still_fading(facts: Sequence[Fact], cap: int, passes: Sequence[int]) -> Iterator[Fact]:
    """Yield the facts that have not finished fading. Of those that fade alike, only the best `cap` can matter."""
    since, at = passes[-_PASSES_UNTIL_FADED] if len(passes) >= _PASSES_UNTIL_FADED else -1, len(facts) - 1
    while at >= 0 and facts[at].evidence[-1].rank >= since:
        if at >= cap and _fading(facts[at - cap]) == (alike := _fading(facts[at])):
            yield from facts[at - cap + 1 : at + 1]
            at = bisect_left(facts, alike, key=_fading)
        else:
            yield facts[at]
        at -= 1


def _fading(fact: Fact) -> tuple[int, float, bool]:
    return fact.evidence[-1].rank, _faded(fact, 0), fact.by_user


def _by_faded_worth(fact: Fact) -> tuple[object, ...]:
    is_ranked = fact.tier.shape is Shape.SENTENCES
    return worth(fact, _faded(fact, _PASSES_UNTIL_FADED)) if is_ranked else 0, story_order(fact)


def _by_fading(fact: Fact) -> tuple[object, ...]:
    return _fading(fact), _by_faded_worth(fact)
