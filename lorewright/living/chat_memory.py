"""Everything that one chat remembers now, with the statuses that follow from the links between its facts.

Retired, contradicted and archived are never stored. So removing a fact restores the facts that it displaced.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import islice

from lorewright.chats.sources import Support
from lorewright.lazy import cached_property
from lorewright.living.clock import StoryClock
from lorewright.living.derived import caps
from lorewright.living.derived.changes import story_order
from lorewright.living.derived.links import Links
from lorewright.living.derived.sources import RevisionsBySource
from lorewright.living.derived.statuses import Statuses
from lorewright.living.facts import Fact, Revision, Verb, replay, updated
from lorewright.living.read_log import Reading, ReadLog
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.versions import has_lost_a_source
from lorewright.text.terms import language_of

_BYTES_A_FACT, _BYTES_A_REVISION, _BYTES_A_MESSAGE_READ = 1700, 1400, 300


@dataclass(frozen=True, eq=False)
class ChatMemory:
    """A chat's facts. The object is immutable and is reused until something changes, so it can key a cache."""

    chat_id: int
    caps: Mapping[Tier, int] = field(default_factory=dict)
    histories: Mapping[str, Mapping[int, Revision]] = field(default_factory=dict)
    replayed: Mapping[str, Fact] = field(default_factory=dict)
    readings: ReadLog = field(default_factory=ReadLog)
    by_source: RevisionsBySource = field(default_factory=RevisionsBySource)
    links: Links = field(default_factory=Links)
    statuses: Statuses = field(default_factory=Statuses)
    origin: object = field(default_factory=object)
    """The same object for all the memories that `with_revisions` makes from one."""

    def with_revisions(
        self, revisions: Sequence[Revision], readings: Sequence[Reading] = (), *, sharing: "ChatMemory | None" = None
    ) -> "ChatMemory":
        """Return the memory with new or changed revisions applied. Only their facts are computed again.

        A fact that has the same history in `sharing` is taken from there, so that two chats hold it only once.
        """
        if not (revisions or readings):
            return self
        touched: dict[str, dict[int, Revision]] = defaultdict(dict)
        for revision in revisions:
            touched[revision.fact][revision.id] = revision
        histories, replayed = dict(self.histories), dict(self.replayed)
        for id_, changes in touched.items():
            histories[id_] = {**histories.get(id_, {}), **changes}
            if sharing and sharing.histories.get(id_) == histories[id_]:
                histories[id_], fact = sharing.histories[id_], sharing.replayed.get(id_)
            else:
                fact = updated(replayed.get(id_), changes.values()) or replay(histories[id_].values())
            if fact:
                replayed[id_] = fact
            else:
                replayed.pop(id_, None)
        log = self.readings.updated(readings, revisions)
        links, affected = self.links.updated(self.replayed, replayed, touched)
        linked = {id_: self._as_linked(replayed.get(id_), links) for id_ in affected}
        statuses = self.statuses.updated(linked, self.caps, log.ranks)
        by_source = self.by_source.updated(self.chat_id, (histories[each.fact][each.id] for each in revisions))
        return ChatMemory(self.chat_id, self.caps, histories, replayed, log, by_source, links, statuses, self.origin)

    def without(self, revisions: Iterable[Revision]) -> "ChatMemory":
        """Return the memory as if these revisions had never been written, such as at an earlier point."""
        return self.with_revisions([replace(each, support=Support.GONE) for each in revisions])

    def lapsed_from(self, message_ids: Set[int]) -> list[Fact]:
        """Return the facts of these messages that were lost by an edit, or with the user's changes by an undo."""
        lapsed = {
            each.fact: self.histories[each.fact].values()
            for each in self.by_source.reading(message_ids)
            if each.fact not in self.replayed
            and (
                each.support is Support.CHANGED
                or (
                    each.support is Support.UNDONE and any(e.job_id is None for e in self.histories[each.fact].values())
                )
            )
        }
        return [fact for history in lapsed.values() if (fact := replay(history, as_told=True))]

    def find(self, fact_id: str) -> Fact | None:
        """Like `facts.get`, for a caller that needs only a few."""
        fact = self.statuses.by_id.get(fact_id)
        return next(each for each in self._canons if each.id == fact_id) if fact and fact.tier is CANON else fact

    def of(self, tier: Tier) -> list[Fact]:
        """Return a tier's facts of any status in story order."""
        return self._canons if tier is CANON else self.statuses.by_tier.get(tier, [])

    def active(self, tier: Tier) -> list[Fact]:
        if tier is CANON:
            return [canon for canon in self._canons if canon.status == "active"]
        return list(self.statuses.active.get(tier, ()))

    def current(self, tier: Tier) -> list[Fact]:
        return [fact for fact in self.of(tier) if fact.is_current]

    @cached_property
    def bytes(self) -> int:
        """The estimated memory use. A card or a summary is one fact with many revisions."""
        revisions = sum(map(len, self.by_source.blocks.values()))
        facts, read = len(self.histories), len(self.readings.tiers)
        return _BYTES_A_FACT * facts + _BYTES_A_REVISION * revisions + _BYTES_A_MESSAGE_READ * read

    @cached_property
    def pinned(self) -> list[Fact]:
        """The facts that the user wants in every prompt."""
        return [fact for fact in self.flagged if fact.content.pinned and fact.is_current]

    @cached_property
    def clock(self) -> StoryClock:
        return StoryClock.of(self.active(CLOCK))

    @cached_property
    def language(self) -> str:
        return language_of(fact.content.text for fact in islice(self.replayed.values(), 100))

    @cached_property
    def facts(self) -> dict[str, Fact]:
        """Every fact by its id, tier by tier."""
        return {fact.id: fact for tier in self._tiers for fact in self.of(tier)}

    @cached_property
    def flagged(self) -> list[Fact]:
        """Those of `facts` that are secret, pinned, contradicting, replaced or deleted. They are few."""
        found = filter(None, map(self.find, self.statuses.flagged.union(self.ended_for)))
        return sorted(found, key=lambda fact: (self._tiers.index(fact.tier), story_order(fact)))

    @cached_property
    def replaced_by(self) -> dict[str, str]:
        """The replacing fact's id, by the old fact's id. A link survives deletion, but not the loss of its messages."""
        return {old: successors[-1].id for old, successors in self.links.successors.items()}

    @property
    def ended_for(self) -> Mapping[str, frozenset[str] | None]:
        return self.links.ended_for

    def successors_of(self, fact: Fact) -> list[Fact]:
        return self.links.successors.get(fact.id, [])

    @cached_property
    def contradictions(self) -> dict[str, list[str]]:
        """The ids that contradict each fact, in both directions, among active and archived facts."""
        pairs = defaultdict(list)
        for fact in self.flagged:
            for other in filter(None, map(self.find, fact.content.contradicts)):
                if fact.is_current and other.is_current:
                    pairs[fact.id].append(other.id)
                    pairs[other.id].append(fact.id)
        return dict(pairs)

    def confidence(self, fact: Fact) -> float:
        """Return the confidence, which rises with each confirmation and falls after many passes without one."""
        return caps.confidence(fact, self.readings.ranks)

    def is_stale(self, version: Fact) -> bool:
        """Whether a version is stale. A canon depends on other facts as well as on messages."""
        return version.stale or has_lost_a_source(version, self._valid_facts, self.histories)

    def worth(self, fact: Fact) -> float:
        """Return the fact's priority, which does not depend on the current turn."""
        return caps.worth(fact, self.confidence(fact))

    @cached_property
    def _tiers(self) -> list[Tier]:
        firsts = sorted((facts[0] for facts in self.statuses.by_tier.values() if facts), key=story_order)
        return [first.tier for first in firsts]

    @cached_property
    def _valid_facts(self) -> Mapping[str, Fact]:
        invalid = self.links.invalid
        return {id_: fact for id_, fact in self.replayed.items() if id_ not in invalid} if invalid else self.replayed

    @cached_property
    def _canons(self) -> list[Fact]:
        return [replace(canon, stale=self.is_stale(canon)) for canon in self.statuses.by_tier.get(CANON, ())]

    def _as_linked(self, fact: Fact | None, links: Links) -> Fact | None:
        """Return the fact, retired if all know of its successor, or `None` if it does not count in this chat."""
        if (
            not fact
            or fact.id in links.invalid
            or not (fact.first.chat_id == self.chat_id or self._reaches_this_chat(fact))
        ):
            return None
        is_retired = fact.status == "active" and links.ended_for.get(fact.id, ()) is None
        return replace(fact, status="retired") if is_retired else fact

    def _reaches_this_chat(self, fact: Fact) -> bool:
        """What stays in its chat, or expires with a scene or session, does not cross into a later one."""
        if fact.first.chat_id is None or (fact.owner and fact.content.expiry == "permanent"):
            return True
        return any(each.chat_id == self.chat_id and each.verb in (Verb.TELL, Verb.CONFIRM) for each in fact.evidence)
