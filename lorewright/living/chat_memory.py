"""Everything that one chat remembers at one moment, with what follows from how its facts bear on each other.

Retired, contradicted and archived are never stored. So when a fact goes, whatever it had pushed aside is back.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from lorewright.lazy import cached_property
from lorewright.living.facts import Fact, FactStatus, Revision, Support, replay, updated
from lorewright.living.read_log import ReadLog
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.readings import READINGS
from lorewright.living.versions import has_lost_a_source

_LASTING = {"scene": 1, "session": 2, "permanent": 3}
_PASSES_BEFORE_FADING = 10


@dataclass(frozen=True, eq=False)
class ChatMemory:
    """Immutable, and the same object for as long as nothing changes, so it can key a cache."""

    chat_id: int
    caps: Mapping[Tier, int] = field(default_factory=dict)
    histories: Mapping[str, Mapping[int, Revision]] = field(default_factory=dict)
    replayed: Mapping[str, Fact] = field(default_factory=dict)
    readings: ReadLog = field(default_factory=ReadLog)
    _marked: dict[str, Fact] = field(default_factory=dict)
    """Copies with another status, handed on to the next recollection because most will be wanted again."""

    def with_revisions(self, revisions: Sequence[Revision]) -> "ChatMemory":
        """These are new, or have gained or lost their support. Only their facts are worked out again."""
        if not revisions:
            return self
        touched: dict[str, dict[int, Revision]] = defaultdict(dict)
        for revision in revisions:
            if revision.tier is not READINGS:
                touched[revision.fact][revision.id] = revision
        histories, replayed = dict(self.histories), dict(self.replayed)
        for id_, news in touched.items():
            histories[id_] = {**histories.get(id_, {}), **news}
            if fact := updated(replayed.get(id_), news.values()) or replay(histories[id_].values()):
                replayed[id_] = fact
            else:
                replayed.pop(id_, None)
        readings = self.readings.with_revisions(revisions)
        return ChatMemory(self.chat_id, self.caps, histories, replayed, readings, self._marked)

    def lapsed_from(self, message_ids: Set[int]) -> list[Fact]:
        """As they were told: the facts that went when one of these messages changed."""
        gone = (history.values() for id_, history in self.histories.items() if id_ not in self.replayed)
        return [
            fact
            for history in gone
            if any(
                each.support is Support.CHANGED
                and each.chat_id == self.chat_id
                and not message_ids.isdisjoint(each.read)
                for each in history
            )
            and (fact := replay(history, as_told=True))
        ]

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
        start, passes = min(1.0, fact.content.confidence + 0.05 * fact.confirmations), self.readings.ranks
        silent = len(passes) - bisect_right(passes, fact.evidence[-1].rank) - _PASSES_BEFORE_FADING
        return start if silent <= 0 or fact.by_user else max(min(start, 0.3), start - 0.02 * silent)

    def is_stale(self, version: Fact) -> bool:
        """A canon rests on other facts as well as on messages."""
        return version.stale or has_lost_a_source(version, self._standing, self.histories)

    def worth(self, fact: Fact) -> float:
        """What is lost by leaving it out, whatever the story is about just now."""
        content, type_ = fact.content, fact.tier.types.get(fact.content.type)
        lasting = 35 * _LASTING[content.expiry] + (type_.weight if type_ else 0)
        return 100 * content.importance + lasting + 25 * self.confidence(fact) + (60 if fact.by_user else 0)

    @cached_property
    def _standing(self) -> dict[str, Fact]:
        """In story order. A consolidation falls with any of its parts, which were written before it."""
        fallen: set[str] = set()
        for merged in sorted((f for f in self.replayed.values() if f.content.merges), key=lambda f: f.first.id):
            parts = (None if id_ in fallen else self.replayed.get(id_) for id_ in merged.content.merges)
            if not all(part and part.status != "deleted" for part in parts):
                fallen.add(merged.id)
        in_order = sorted(self.replayed.values(), key=lambda fact: fact.evidence[0].order)
        return {fact.id: fact for fact in in_order if fact.id not in fallen}

    @cached_property
    def _by_tier(self) -> dict[Tier, list[Fact]]:
        tiers: dict[Tier, list[Fact]] = defaultdict(list)
        for fact in self._standing.values():
            retired = fact.status == "active" and fact.id in self.replaced_by
            tiers[fact.tier].append(self._with_status(fact, "retired") if retired else fact)
        tiers[CANON] = [replace(canon, stale=self.is_stale(canon)) for canon in tiers[CANON]]
        for tier, cap in self.caps.items():
            over = self._over_the_cap(tier, tiers[tier], cap)
            tiers[tier] = [self._with_status(fact, "archived") if fact.id in over else fact for fact in tiers[tier]]
        return dict(tiers)

    def _over_the_cap(self, tier: Tier, facts: list[Fact], cap: int) -> set[str]:
        """In each store the least worth goes first, then the oldest; but every type keeps its share."""
        stores = defaultdict(list)
        for fact in facts:
            if fact.status == "active" and not (tier is ARCS and fact.owner):
                stores[fact.owner].append(fact)
        over: set[str] = set()
        share = cap // len(tier.types) if tier.types else 0
        for store in stores.values():
            if len(store) > cap:
                best_first = sorted(store, key=self.worth if tier.types else lambda _: 0)[::-1]
                kept_of_type: dict[str, int] = defaultdict(int)
                beyond_their_share = []
                for fact in best_first:
                    kept_of_type[fact.content.type] += 1
                    if kept_of_type[fact.content.type] > share:
                        beyond_their_share.append(fact.id)
                over.update(beyond_their_share[cap - len(store) :])
        return over

    def _with_status(self, fact: Fact, status: FactStatus) -> Fact:
        copy = self._marked.get(fact.id)
        if copy is None or copy.evidence is not fact.evidence or copy.status != status:
            copy = self._marked[fact.id] = replace(fact, status=status)
        return copy
