"""Everything that one chat remembers now, with the statuses that follow from the links between its facts.

Retired, contradicted and archived are never stored. So removing a fact restores the facts that it displaced.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import islice

from lorewright.chats.sources import Support
from lorewright.lazy import cached_property
from lorewright.living.clock import StoryClock
from lorewright.living.facts import Fact, FactStatus, Revision, Verb, replay, updated
from lorewright.living.read_log import Reading, ReadLog
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.versions import has_lost_a_source
from lorewright.text.terms import language_of

_LASTING = {"scene": 1, "session": 2, "permanent": 3}
_PASSES_BEFORE_FADING = 10


@dataclass(frozen=True, eq=False)
class ChatMemory:
    """A chat's facts. The object is immutable and is reused until something changes, so it can key a cache."""

    chat_id: int
    caps: Mapping[Tier, int] = field(default_factory=dict)
    histories: Mapping[str, Mapping[int, Revision]] = field(default_factory=dict)
    replayed: Mapping[str, Fact] = field(default_factory=dict)
    readings: ReadLog = field(default_factory=ReadLog)
    _status_copies: dict[str, Fact] = field(default_factory=dict)
    """Copies of facts with a derived status. The next `ChatMemory` inherits them, since it needs most again."""

    def with_revisions(self, revisions: Sequence[Revision], readings: Sequence[Reading] = ()) -> "ChatMemory":
        """Return the memory with new or changed revisions applied. Only their facts are computed again."""
        if not (revisions or readings):
            return self
        touched: dict[str, dict[int, Revision]] = defaultdict(dict)
        for revision in revisions:
            touched[revision.fact][revision.id] = revision
        histories, replayed = dict(self.histories), dict(self.replayed)
        for id_, changes in touched.items():
            histories[id_] = {**histories.get(id_, {}), **changes}
            if fact := updated(replayed.get(id_), changes.values()) or replay(histories[id_].values()):
                replayed[id_] = fact
            else:
                replayed.pop(id_, None)
        log = self.readings.updated(readings, revisions)
        return ChatMemory(self.chat_id, self.caps, histories, replayed, log, self._status_copies)

    def without(self, is_left_out: Callable[[Revision], bool]) -> "ChatMemory":
        """Return the memory as if these revisions of this chat had never been written, such as at an earlier point."""
        own = (each for history in self.histories.values() for each in history.values() if each.chat_id == self.chat_id)
        return self.with_revisions([replace(each, support=Support.GONE) for each in own if is_left_out(each)])

    def lapsed_from(self, message_ids: Set[int]) -> list[Fact]:
        """Return the facts of these messages that were lost by an edit, or with the user's changes by an undo."""
        gone = (history.values() for id_, history in self.histories.items() if id_ not in self.replayed)
        return [
            fact
            for history in gone
            if any(
                (
                    each.support is Support.CHANGED
                    or (each.support is Support.UNDONE and any(e.job_id is None for e in history))
                )
                and each.chat_id == self.chat_id
                and not message_ids.isdisjoint(each.read)
                for each in history
            )
            and (fact := replay(history, as_told=True))
        ]

    def of(self, tier: Tier) -> list[Fact]:
        """Return a tier's facts of any status in story order."""
        return self._by_tier.get(tier, [])

    def active(self, tier: Tier) -> list[Fact]:
        return [fact for fact in self.of(tier) if fact.status == "active"]

    def current(self, tier: Tier) -> list[Fact]:
        return [fact for fact in self.of(tier) if fact.is_current]

    @cached_property
    def pinned(self) -> list[Fact]:
        """The facts that the user wants in every prompt."""
        return [fact for fact in self.facts.values() if fact.content.pinned and fact.is_current]

    @cached_property
    def clock(self) -> StoryClock:
        return StoryClock.of(self.active(CLOCK))

    @cached_property
    def language(self) -> str:
        return language_of(fact.content.text for fact in islice(self.replayed.values(), 100))

    @cached_property
    def facts(self) -> dict[str, Fact]:
        return {fact.id: fact for facts in self._by_tier.values() for fact in facts}

    @cached_property
    def replaced_by(self) -> dict[str, str]:
        """The replacing fact's id, by the old fact's id. A link survives deletion, but not the loss of its messages."""
        return {old: successors[-1].id for old, successors in self._successors.items()}

    @cached_property
    def ended_for(self) -> dict[str, frozenset[str] | None]:
        """Who knows that a fact was replaced, by its id: their case-folded names, or `None` for all who knew it.

        When a secret replaces an open fact, the others go on believing the open one.
        """
        ended: dict[str, frozenset[str] | None] = {}
        for old in reversed(self._valid_facts.values()) if self._successors else ():
            if successors := self._successors.get(old.id):
                each = [names for new in successors for names in (_told_of(new), ended.get(new.id, frozenset()))]
                known_to = None if None in each else frozenset[str]().union(*filter(None, each))
                knew = _folded([old.content.subject] if old.tier is KNOWLEDGE else old.content.secret_to)
                ended[old.id] = None if known_to and knew and knew <= known_to else known_to
        return ended

    def successors_of(self, fact: Fact) -> list[Fact]:
        return self._successors.get(fact.id, [])

    @cached_property
    def _successors(self) -> dict[str, list[Fact]]:
        successors = defaultdict(list)
        for fact in self._valid_facts.values():
            if fact.content.replaces or fact.content.merges:
                for old in (*fact.content.replaces, *fact.content.merges):
                    successors[old].append(fact)
        return dict(successors)

    @cached_property
    def contradictions(self) -> dict[str, list[str]]:
        """The ids that contradict each fact, in both directions, among active and archived facts."""
        held = {id_ for id_, fact in self.facts.items() if fact.is_current}
        pairs = defaultdict(list)
        for fact in self.facts.values():
            for other in fact.content.contradicts:
                if fact.id in held and other in held:
                    pairs[fact.id].append(other)
                    pairs[other].append(fact.id)
        return dict(pairs)

    def confidence(self, fact: Fact) -> float:
        """Return the confidence, which rises with each confirmation and falls after many passes without one."""
        start, passes = min(1.0, fact.content.confidence + 0.05 * fact.confirmations), self.readings.ranks
        silent = len(passes) - bisect_right(passes, fact.evidence[-1].rank) - _PASSES_BEFORE_FADING
        return start if silent <= 0 or fact.by_user else max(min(start, 0.3), start - 0.02 * silent)

    def is_stale(self, version: Fact) -> bool:
        """Whether a version is stale. A canon depends on other facts as well as on messages."""
        return version.stale or has_lost_a_source(version, self._valid_facts, self.histories)

    def worth(self, fact: Fact) -> float:
        """Return the fact's priority, which does not depend on the current turn."""
        content, type_ = fact.content, fact.tier.types.get(fact.content.type)
        lasting = 35 * _LASTING[content.expiry] + (type_.weight if type_ else 0)
        return 100 * content.importance + lasting + 25 * self.confidence(fact) + (60 if fact.by_user else 0)

    @cached_property
    def _valid_facts(self) -> dict[str, Fact]:
        """The facts in story order, without any merged fact that has lost one of its (older) parts."""
        invalid: set[str] = set()
        for merged in sorted((f for f in self.replayed.values() if f.content.merges), key=lambda f: f.first.id):
            parts = (None if id_ in invalid else self.replayed.get(id_) for id_ in merged.content.merges)
            if not all(part and part.status != "deleted" for part in parts):
                invalid.add(merged.id)
        in_order = sorted(self.replayed.values(), key=lambda fact: fact.evidence[0].order)
        return {fact.id: fact for fact in in_order if fact.id not in invalid}

    @cached_property
    def _by_tier(self) -> dict[Tier, list[Fact]]:
        tiers: dict[Tier, list[Fact]] = defaultdict(list)
        for fact in self._valid_facts.values():
            if fact.first.chat_id == self.chat_id or self._reaches_this_chat(fact):
                retired = fact.status == "active" and self.ended_for.get(fact.id, ()) is None
                tiers[fact.tier].append(self._with_status(fact, "retired") if retired else fact)
        tiers[CANON] = [replace(canon, stale=self.is_stale(canon)) for canon in tiers[CANON]]
        for tier, cap in self.caps.items():
            over = self._over_the_cap(tier, tiers[tier], cap)
            tiers[tier] = [self._with_status(fact, "archived") if fact.id in over else fact for fact in tiers[tier]]
        return dict(tiers)

    def _reaches_this_chat(self, fact: Fact) -> bool:
        """What stays in its chat, or expires with a scene or session, does not cross into a later one."""
        if fact.first.chat_id is None or (fact.owner and fact.content.expiry == "permanent"):
            return True
        return any(each.chat_id == self.chat_id and each.verb in (Verb.TELL, Verb.CONFIRM) for each in fact.evidence)

    def _over_the_cap(self, tier: Tier, facts: list[Fact], cap: int) -> set[str]:
        """Return the ids to archive in each store: lowest priority first, then oldest."""
        stores = defaultdict(list)
        for fact in facts:
            if fact.status == "active" and not (tier is ARCS and fact.owner):
                stores[fact.owner].append(fact)
        worth = self.worth if tier.shape is Shape.SENTENCES else lambda _: 0
        return {fact.id for store in stores.values() if len(store) > cap for fact in sorted(store, key=worth)[:-cap]}

    def _with_status(self, fact: Fact, status: FactStatus) -> Fact:
        copy = self._status_copies.get(fact.id)
        if copy is None or copy.evidence is not fact.evidence or copy.status != status:
            copy = self._status_copies[fact.id] = replace(fact, status=status)
        return copy


def _told_of(successor: Fact) -> frozenset[str] | None:
    """Who knows of the change that this fact records. `None` is everyone."""
    return None if successor.content.ended else _folded(successor.content.secret_to) or None


def _folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in names)
