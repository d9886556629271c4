"""Reading the story's clock: the time now, and the day on which anything was learnt."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from lorewright.living.facts import Fact, Revision, Verb

_KEPT_WHEN_OVERDUE = 3


class StoryTime(NamedTuple):
    day: int = 1
    time: str = ""

    def __str__(self) -> str:
        return f"Day {self.day}, {self.time}" if self.time else f"Day {self.day}"


@dataclass(frozen=True)
class StoryClock:
    """A story that has never given a time has no clock, and is still in the order of its messages."""

    settings: list[Revision] = field(default_factory=list)
    """The revisions that set the clock, in story order."""
    times: list[StoryTime] = field(default_factory=list)

    @classmethod
    def of(cls, cards: Iterable[Fact]) -> "StoryClock":
        revisions = (each for card in cards for each in card.evidence if each.verb is not Verb.DELETE)
        settings, times = sorted(revisions, key=attrgetter("place")), [StoryTime()]
        for revision in settings:
            fields, (day, time) = revision.patch.get("fields") or {}, times[-1]
            times.append(StoryTime(int(fields.get("day") or day), fields.get("time", time) or ""))
        return cls(settings, times[1:])

    @property
    def now(self) -> StoryTime:
        return self.times[-1] if self.times else StoryTime()

    def at_message(self, chat_id: int, message_id: int) -> StoryTime:
        """The time at a message of the chat whose clock this is."""
        earlier = sum(each.chat_id != chat_id or each.last_source_id <= message_id for each in self.settings)
        return self.times[earlier - 1] if earlier else StoryTime()

    def steps_in(self, chat_id: int) -> set[int]:
        """The ids of the chat's messages at which extraction found that time moves on."""
        return {each.last_source_id for each in self.settings if each.chat_id == chat_id and each.job_id}

    def day_of(self, fact: Fact) -> int | None:
        """The day on which a fact was learnt. `None` if it comes from no message, or the story has no clock."""
        return self.day_at(fact.first) if self.settings and fact.first.read else None

    def day_at(self, revision: Revision) -> int:
        earlier = bisect_right(self.settings, revision.place, key=attrgetter("place"))
        return self.times[earlier - 1].day if earlier else 1

    @property
    def oldest_due_day(self) -> int:
        """A deadline before this day is long past."""
        return self.now.day - _KEPT_WHEN_OVERDUE

    def is_long_past(self, due_day: int) -> bool:
        return due_day < self.oldest_due_day


def when(due_day: int, today: int) -> str:
    days = due_day - today
    near = {-1: "that was yesterday", 0: "today", 1: "tomorrow"}
    return near.get(days) or (f"in {days} days" if days > 0 else f"that was {-days} days ago")
