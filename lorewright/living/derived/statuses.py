"""A chat's facts by tier, each with the status that follows from the links and the caps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lorewright.living.derived.caps import CappedStore
from lorewright.living.derived.changes import resorted
from lorewright.living.facts import Fact
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier

ChangedFacts = Mapping[str, Fact | None]
"""Facts by id. `None` is for one that is gone."""
_StoreKey = tuple[Tier, str]


@dataclass(frozen=True)
class Statuses:
    by_id: Mapping[str, Fact] = field(default_factory=dict)
    by_tier: Mapping[Tier, list[Fact]] = field(default_factory=dict)
    active: Mapping[Tier, list[Fact]] = field(default_factory=dict)
    stores: Mapping[_StoreKey, CappedStore] = field(default_factory=dict)
    flagged: frozenset[str] = frozenset()
    """The ids of the facts that are secret, pinned, contradicting, retired or deleted."""

    def updated(self, changes: ChangedFacts, caps: Mapping[Tier, int], passes: Sequence[int]) -> "Statuses":
        """Apply the changes, in which no fact is archived yet."""
        removed, added = _by_store(map(self.by_id.get, changes), caps), _by_store(changes.values(), caps)
        stores, marked = {}, dict(changes)
        for key in {*self.stores, *added}:
            before = self.stores.get(key, CappedStore())
            store = stores[key] = before.updated(removed[key], added[key], caps[key[0]], passes)
            marked |= {id_: fact for id_, fact in store.active.items() if id_ not in before.active}
            rivals = (*added[key], *(fact for id_, fact in before.active.items() if id_ not in changes))
            marked |= {fact.id: replace(fact, status="archived") for fact in rivals if fact.id not in store.active}
        by_id, old, new = dict(self.by_id), defaultdict(list), defaultdict(list)
        for id_, fact in marked.items():
            if was := by_id.get(id_):
                old[was.tier].append(was)
            if fact:
                new[fact.tier].append(fact)
                by_id[id_] = fact
            elif was:
                del by_id[id_]
        by_tier, active = dict(self.by_tier), dict(self.active)
        for tier in {*old, *new}:
            by_tier[tier] = resorted(by_tier.get(tier, ()), old[tier], new[tier])
            active[tier] = resorted(active.get(tier, ()), _active(old[tier]), _active(new[tier]))
        flagged = self.flagged.difference(marked).union(id_ for id_, fact in marked.items() if _is_flagged(fact))
        return Statuses(by_id, by_tier, active, stores, flagged)


def _is_flagged(fact: Fact | None) -> bool:
    return bool(
        fact and (fact.content.knowers or fact.content.pinned or fact.content.contradicts or not fact.is_current)
    )


def _by_store(facts: Iterable[Fact | None], caps: Mapping[Tier, int]) -> defaultdict[_StoreKey, list[Fact]]:
    """Group the facts that count towards a cap. A pinned thread does not."""
    stores = defaultdict(list)
    for fact in facts:
        if fact and fact.is_current and fact.tier in caps and not (fact.tier is ARCS and fact.owner):
            stores[fact.tier, fact.owner].append(fact)
    return stores


def _active(facts: Iterable[Fact]) -> list[Fact]:
    return [fact for fact in facts if fact.status == "active"]
