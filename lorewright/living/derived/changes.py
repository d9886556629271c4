"""Finding and applying the differences between two versions of an immutable collection."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from operator import is_not
from typing import Any, TypeVar

from lorewright.living.facts import Fact

K = TypeVar("K")

_FEW_OF = 8


def changed_keys(old: Mapping[K, object], new: Mapping[K, object]) -> list[K]:
    """Return the keys that were added, removed or given another object. No Python code runs for the others."""
    if old is new:
        return []
    changed = list(compress(new, map(is_not, new.values(), map(old.get, new))))
    has_lost_some = len(old) + sum(key not in old for key in changed) > len(new)
    return [*changed, *(old.keys() - new.keys() if has_lost_some else ())]


def story_order(fact: Fact) -> tuple[int, int, int, int]:
    return fact.evidence[0].order


def resorted(
    facts: Sequence[Fact], removed: Collection[Fact], added: Collection[Fact], key: Callable[[Fact], Any] = story_order
) -> list[Fact]:
    """Return a changed copy of a sorted list. No two facts may have the same key."""
    if (len(removed) + len(added)) * _FEW_OF > len(facts):
        gone = {fact.id for fact in removed}
        return sorted([*(fact for fact in facts if fact.id not in gone), *added], key=key)
    changed = list(facts)
    for fact in removed:
        del changed[bisect_left(changed, key(fact), key=key)]
    for fact in added:
        insort(changed, fact, key=key)
    return changed
