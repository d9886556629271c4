"""Everything that one chat remembers at one moment, with what follows from how its facts bear on each other.

Retired, contradicted and archived are never stored. So when a fact goes, whatever it had pushed aside is back.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from lorewright.story.living.facts import Fact, Revision, Status, Support, Verb, replay
from lorewright.story.living.tiers import TYPES, Tier
from lorewright.story.living.versions import has_lost_a_source

_LASTING = {"scene": 1, "session": 2, "permanent": 3}
_HELD_ON_TO = {"relationship": 50, "fact": 25, "development": 25, "scene": 10}
_PASSES_BEFORE_FADING = 10


@dataclass(frozen=True, eq=False)
class Recollection:
    """Immutable, and the same object for as long as nothing changes, so it can key a cache."""

    chat_id: int
    caps: Mapping[Tier, int] = field(default_factory=dict)
    histories: Mapping[str, Mapping[int, Revision]] = field(default_factory=dict)
    replayed: Mapping[str, Fact] = field(default_factory=dict)

    def with_revisions(self, revisions: Iterable[Revision]) -> "Recollection":
        """These are new, or have gained or lost their support. Only their facts are worked out again."""
        touched: dict[str, dict[int, Revision]] = {}
        for revision in revisions:
            if revision.fact not in touched:
                touched[revision.fact] = dict(self.histories.get(revision.fact, {}))
            touched[revision.fact][revision.id] = revision
        if not touched:
            return self
        replayed = dict(self.replayed)
        for id_, history in touched.items():
            if fact := replay(history.values()):
                replayed[id_] = fact
            else:
                replayed.pop(id_, None)
        return Recollection(self.chat_id, self.caps, {**self.histories, **touched}, replayed)

    def of(self, tier: Tier, owner: str | None = None) -> list[Fact]:
        """In story order and with any status. An `owner` gets their own and those that are the whole chat's."""
        facts = self._by_tier.get(tier, [])
        return facts if owner is None else [fact for fact in facts if fact.owner in (owner, "")]

    def active(self, tier: Tier, owner: str | None = None) -> list[Fact]:
        return [fact for fact in self.of(tier, owner) if fact.status == "active"]

    @cached_property
    def facts(self) -> dict[str, Fact]:
        return {fact.id: fact for facts in self._by_tier.values() for fact in facts}

    @cached_property
    def replaced_by(self) -> dict[str, str]:
        """Deleting a fact does not bring back what it replaced; losing its messages does."""
        related = (fact for fact in self._standing.values() if fact.content.replaces or fact.content.merges)
        return {old: fact.id for fact in related for old in (*fact.content.replaces, *fact.content.merges)}

    @cached_property
    def contradictions(self) -> dict[str, list[str]]:
        """Both ways round, among the facts that are still held true."""
        held = {id_ for id_, fact in self.facts.items() if fact.status in ("active", "archived")}
        pairs = defaultdict(list)
        for fact in self.facts.values():
            for other in fact.content.contradicts:
                if fact.id in held and other in held:
                    pairs[fact.id].append(other)
                    pairs[other].append(fact.id)
        return dict(pairs)

    def confidence(self, fact: Fact) -> float:
        """It rises with each confirmation, and fades once many passes have gone by without one."""
        confirmed = sum(revision.verb is Verb.CONFIRM for revision in fact.evidence) if fact.evidence[1:] else 0
        start = min(1.0, fact.content.confidence + 0.05 * confirmed)
        silent = len(self._passes) - bisect_right(self._passes, fact.last.rank) - _PASSES_BEFORE_FADING
        return start if silent <= 0 or fact.by_user else max(min(start, 0.3), start - 0.02 * silent)

    def is_stale(self, version: Fact) -> bool:
        """A canon rests on other facts as well as on messages."""
        return version.stale or has_lost_a_source(version, self._standing, self.histories)

    def worth(self, fact: Fact) -> float:
        """What is lost by leaving it out, whatever the story is about just now."""
        content = fact.content
        lasting = 35 * _LASTING[content.expiry] + _HELD_ON_TO.get(content.type, 0)
        return 100 * content.importance + lasting + 25 * self.confidence(fact) + (60 if fact.by_user else 0)

    @cached_property
    def read_for(self) -> dict[int, frozenset[Tier]]:
        """By message id: the tiers that it has been read for, as it now stands."""
        read: dict[int, frozenset[Tier]] = {}
        for reading in self.active(Tier.READINGS):
            tiers = frozenset(map(Tier, reading.content.extra.get("tiers", ())))
            read |= {id_: read[id_] | tiers if id_ in read else tiers for id_ in reading.first.read}
        return read

    @cached_property
    def to_read_again(self) -> set[int]:
        """The messages of every window that has changed since it was read. Some may have been deleted."""
        broken = (
            revision
            for id_, history in self.histories.items()
            if id_ not in self.replayed
            for revision in history.values()
            if revision.tier is Tier.READINGS and revision.support is Support.CHANGED
        )
        return {id_ for revision in broken for id_ in revision.read} - self.read_for.keys()

    @cached_property
    def _passes(self) -> list[int]:
        return sorted(fact.first.rank for fact in self.replayed.values() if fact.tier is Tier.READINGS)

    @cached_property
    def _standing(self) -> dict[str, Fact]:
        """In story order. A consolidation falls with any of its parts, which are older than it is."""
        standing: dict[str, Fact] = {}
        for fact in sorted(self.replayed.values(), key=lambda fact: fact.first.order):
            parts = fact.content.merges
            if not parts or all(part in standing and standing[part].status != "deleted" for part in parts):
                standing[fact.id] = fact
        return standing

    @cached_property
    def _by_tier(self) -> dict[Tier, list[Fact]]:
        tiers: dict[Tier, list[Fact]] = defaultdict(list)
        for fact in self._standing.values():
            retired = fact.status == "active" and fact.id in self.replaced_by
            tiers[fact.tier].append(_marked(fact, "retired") if retired else fact)
        tiers[Tier.CANON] = [replace(canon, stale=self.is_stale(canon)) for canon in tiers[Tier.CANON]]
        for tier, cap in self.caps.items():
            over = self._over_the_cap(tier, tiers[tier], cap)
            tiers[tier] = [_marked(fact, "archived") if fact.id in over else fact for fact in tiers[tier]]
        return dict(tiers)

    def _over_the_cap(self, tier: Tier, facts: list[Fact], cap: int) -> set[str]:
        """In each store the least worth goes first, then the oldest; but every type keeps its share."""
        stores = defaultdict(list)
        for fact in facts:
            if fact.status == "active" and not (tier is Tier.ARCS and fact.owner):
                stores[fact.owner].append(fact)
        over: set[str] = set()
        share = cap // len(TYPES[tier]) if tier in TYPES else 0
        for store in stores.values():
            if len(store) > cap:
                best_first = sorted(store, key=self.worth if tier in TYPES else lambda _: 0)[::-1]
                kept_of_type: dict[str, int] = defaultdict(int)
                beyond_their_share = []
                for fact in best_first:
                    kept_of_type[fact.content.type] += 1
                    if kept_of_type[fact.content.type] > share:
                        beyond_their_share.append(fact.id)
                over.update(beyond_their_share[cap - len(store) :])
        return over


def _marked(fact: Fact, status: Status) -> Fact:
    return replace(fact, status=status)
