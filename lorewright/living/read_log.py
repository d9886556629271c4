"""Which messages have been read for which tiers. A reading lapses (expires) when one of its messages changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lorewright.chats.sources import MessageHashes, Support
from lorewright.lazy import cached_property
from lorewright.living.facts import Revision
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.scenes import SCENES

EXTRACTION_LANE = "living"
"""The lane of extraction jobs. They run in order, because each must see the previous job's facts."""


@dataclass(frozen=True, slots=True)
class Reading:
    id: int
    job_id: str | None
    support: Support
    rank: int
    last_source_id: int
    created_at: float
    read: MessageHashes
    tiers: list[str]
    reviewed: list[str]
    """The types of facts that were consolidated with it, and the entities whose notes were reconciled."""
    partial: bool
    """Whether it was asked for only some tiers, so that automatic extraction must still read these messages."""
    fresh_start: bool
    memorized: bool
    """Whether it is part of Memorize Chat."""

    @property
    def counts(self) -> bool:
        return self.support is Support.WHOLE


@dataclass(frozen=True, eq=False)
class ReadLog:
    every: Mapping[int, Reading] = field(default_factory=dict)
    broken_scenes: Mapping[int, str | None] = field(default_factory=dict)
    """The job of each lapsed scene revision. A scene also depends on earlier windows, and lapses with them."""
    tiers: Mapping[int, frozenset[Tier]] = field(default_factory=dict)
    """The tiers that each message's current text has been read for, by message id."""
    passed: frozenset[int] = frozenset()
    """The messages that automatic extraction need not read again."""
    lapsed: frozenset[int] = frozenset()
    ranks: Sequence[int] = ()
    """The ranks of the readings that still count, in rising order."""
    last_reviewed: Mapping[str, float] = field(default_factory=dict)
    """The time of the last such reading, for each name in their `reviewed`."""

    def updated(self, readings: Sequence[Reading], revisions: Sequence[Revision]) -> "ReadLog":
        """Return the updated log. Adding a reading is cheap; after an edit everything is counted again."""
        new = {each.id: each for each in readings}
        scenes = [each for each in revisions if each.tier is SCENES]
        broken = {id_: job for id_, job in self.broken_scenes.items() if all(id_ != each.id for each in scenes)}
        broken |= {each.id: each.job_id for each in scenes if each.support is Support.CHANGED}
        only_more = broken == self.broken_scenes and new.keys().isdisjoint(self.every)
        if only_more and not new:
            return self
        every, before = {**self.every, **new}, self if only_more else ReadLog()
        tiers, passed, lapsed, jobs = dict(before.tiers), set[int](), set(before.lapsed), set(broken.values()) - {None}
        for reading in (new if only_more else every).values():
            lost_its_scene = reading.job_id in jobs
            if reading.support is Support.CHANGED or (reading.counts and lost_its_scene):
                lapsed.update(reading.read)
            if reading.counts:
                read = frozenset(TIERS[name] for name in reading.tiers) - ({SCENES} if lost_its_scene else set())
                tiers |= {id_: tiers[id_] | read if id_ in tiers else read for id_ in reading.read}
                passed.update(() if reading.partial else reading.read)
        counting = [each for _, each in sorted((new if only_more else every).items()) if each.counts]
        ranks = sorted([*before.ranks, *(each.rank for each in counting)])
        reviewed = {**before.last_reviewed, **{name: each.created_at for each in counting for name in each.reviewed}}
        return ReadLog(every, broken, tiers, before.passed | passed, frozenset(lapsed), ranks, reviewed)

    @cached_property
    def valid_readings(self) -> list[Reading]:
        """The readings that still count, oldest first."""
        return [reading for _, reading in sorted(self.every.items()) if reading.counts]

    @cached_property
    def to_read_again(self) -> set[int]:
        """The messages of every window that has lapsed and not been read since. Some may have been deleted."""
        if not self.lapsed:
            return set()
        jobs = set(self.broken_scenes.values()) - {None}
        valid = (each for each in self.valid_readings if each.job_id not in jobs and not each.partial)
        return set(self.lapsed).difference(*(each.read for each in valid if not self.lapsed.isdisjoint(each.read)))

    @cached_property
    def fresh_start(self) -> int | None:
        """The id of the last message before a Fresh Start, until the user has had the whole chat read anew."""
        marker = None
        for reading in self.valid_readings:
            if reading.fresh_start:
                marker = reading.last_source_id
            elif marker is not None and reading.memorized:
                marker = None
        return marker
