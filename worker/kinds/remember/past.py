"""The part of a chat's past that has not been read, and the work that would read it."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from sqlalchemy import select

from lorewright.books import coverage
from lorewright.chats import chats, latest
from lorewright.db.tables import StoredMessage
from lorewright.lazy import cached_property
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.settings import LivingSettings
from lorewright.living.tiers.summary import SUMMARY
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue import lanes
from lorewright.ranges import Span
from worker.engine.kind import Preflight, Request
from worker.kinds import allowance
from worker.kinds.books import auto_memories
from worker.kinds.books.catchup import TOKENS_IN_A_MEMORY
from worker.kinds.books.scene_plan import LANE as MEMORY_LANE
from worker.kinds.living import auto_narration, scene_memories
from worker.kinds.living.base import LivingJobContext, living_settings
from worker.kinds.living.extract_plan import ExtractParams, last_settled
from worker.kinds.living.rolling_plan import RollingParams, RollingPlan
from worker.kinds.spending_guard import CheckedWork, Work

LANES = (MEMORY_LANE, EXTRACTION_LANE, auto_narration.SUMMARY_JOB)


@dataclass
class Past:
    """With `remember` on, a part that a single setting has turned off is left out. Otherwise all parts are read."""

    request: Request[Any]

    @cached_property
    def reading(self) -> list[CheckedWork]:
        """The jobs that read the messages: catch-ups and an extraction. They run side by side."""
        work = auto_memories.unread_work(self.request) if self._makes_memories else []
        if self._extracts and (span := self._to_extract):
            work.append(Work("extract", ExtractParams(start=span.start, end=span.end), title="Living memory"))
        checked = (each.checked(self.request.tx, self.request.chat, self.named_profile) for each in work)
        return [each for each in checked if each and (each.report.estimate.calls or each.report.problems)]

    @property
    def summary(self) -> RollingParams | None:
        """The summary that is wanted now, if automation has skipped one or the memories do not fit."""
        if not self._summarises:
            return None
        since, plan = auto_narration.skipped_since(self.request), self._summary_plan
        if (end := plan.end_of_overflow) is None and since is None:
            return None
        end = plan.reach_of(plan.head) if end is None else end
        return RollingParams(from_memories=True, since=since, end=end) if end >= (since or 0) else None

    def count_summary(self, report: Preflight) -> None:
        """Add the summary to the estimate, allowing for the memories that are yet to be written."""
        catchups = [each for each in self.reading if each.work.kind == "catchup"]
        unwritten, plan = sum(each.report.estimate.calls for each in catchups), self._summary_plan
        sizes = [TOKENS_IN_A_MEMORY] * unwritten + plan.sizes_of_memories
        if not self._summarises or not (self.summary or scene_memories.overflow(sizes, plan.room_for_memories)):
            return
        params = RollingParams(from_memories=True, since=auto_narration.skipped_since(self.request))
        plan, spans = RollingPlan(replace(plan.request, params=params)), [each.request.span for each in catchups]
        tokens = unwritten * TOKENS_IN_A_MEMORY + sum(
            estimate_tokens(piece.text)
            for piece in plan.pieces(self.request.chat.boundary or 0)
            if len(piece.messages) > 1 or not any(piece.span.start in span for span in spans)
        )
        own, calls = Preflight(), ceil(tokens / plan.room_for_a_passage)
        for _ in range(calls):
            own.count_call(plan.request, tokens // calls + plan.tokens_beside_a_passage, "the summary")
        report.estimate.add(own.estimate)

    @property
    def unread_messages(self) -> int:
        """How many messages are unread, apart from the newest, which wait for their scene or their pass to fill."""
        tx, chat, settings = self.request.tx, self.request.chat, self._settings
        end = chat.message_count - 1 - settings.auto_memory.interval - settings.auto_memory.buffer
        shown = ~StoredMessage.hidden | StoredMessage.hidden_by_us
        story = select(StoredMessage.position, StoredMessage.id).where(StoredMessage.is_story, shown)
        ids = dict(tx.rows(story.where(chats.within(chat, Span(0, end)), ~StoredMessage.discarded)))
        unread: set[int | None] = set()
        if self._extracts:
            passed, start = self._context.known.readings.passed, self._after_fresh_start
            unread |= {at for at, id_ in ids.items() if (at or 0) >= start and id_ not in passed}
        if self._makes_memories:
            unread.update(range(chats.first_unprocessed(chat), end + 1))
            if skipped := allowance.skipped(tx, chat, MEMORY_LANE):
                covered = coverage.covered(tx, chat, skipped).values()
                unread.update({*range(skipped.start, skipped.end + 1)}.difference(*covered))
        return len(unread & ids.keys())

    @property
    def is_far_behind(self) -> bool:
        """A quick look, for every turn: whether a part that is idle has more than two scenes left to read."""
        tx, chat = self.request.tx, self.request.chat
        last = chat.message_count - 1 - 2 * self._settings.auto_memory.interval
        if self._makes_memories and chats.first_unprocessed(chat) < last and not lanes.holders(tx, chat, MEMORY_LANE):
            return True
        if not self._extracts or last < 0 or lanes.holders(tx, chat, EXTRACTION_LANE):
            return False
        return self._context.known.readings.passed.isdisjoint(chats.ids_from(tx, chat, last).values())

    @property
    def named_profile(self) -> str | None:
        return self.request.profile_name if self.request.profile_named else None

    @property
    def _to_extract(self) -> Span:
        """An extraction reads only what is unread in its range."""
        tx, chat = self.request.tx, self.request.chat
        return Span(self._after_fresh_start, last_settled(tx, chat))

    @property
    def _after_fresh_start(self) -> int:
        erased = self._context.known.readings.fresh_start
        return 0 if erased is None else latest.position_at(self.request.tx, self.request.chat, erased) + 1

    @cached_property
    def _context(self) -> LivingJobContext[Any]:
        return LivingJobContext(self.request)

    @cached_property
    def _summary_plan(self) -> RollingPlan:
        request = auto_narration.automatic_request(self.request.tx, self.request.chat, RollingParams())
        return RollingPlan(replace(request, profile_name=self.named_profile or request.profile_name))

    @cached_property
    def _settings(self) -> LivingSettings:
        return living_settings(self.request)

    @property
    def _makes_memories(self) -> bool:
        return self._settings.auto_memory.enabled or not self._settings.remember

    @property
    def _extracts(self) -> bool:
        return self._settings.living.extracts or not self._settings.remember

    @property
    def _summarises(self) -> bool:
        living = self._settings.living
        return living.is_on(SUMMARY) and (living.enabled or not self._settings.remember)
