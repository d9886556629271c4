"""Automatic jobs: the summary when the context fills, the canon when a thread closes, the check after each reply."""

from collections.abc import Iterator
from typing import Any

from lorewright.books import coverage
from lorewright.chats import latest
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.errors import Conflict, Invalid
from lorewright.library import profiles
from lorewright.library.chat_settings import settings_as
from lorewright.library.profiles import no_profile
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.settings import LivingSettings
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.summary import SUMMARY
from lorewright.queue import lanes, pauses
from lorewright.queue.jobs import last_completed
from lorewright.ranges import Span
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import Estimate, P, Request
from worker.engine.registry import KINDS
from worker.kinds import allowance, spending_guard
from worker.kinds.automation_status import (
    REPAIR_JOB,
    AutomationStatus,
    countdown,
    paused_by,
    postponed,
    reading_job,
    running,
)
from worker.kinds.books.scene_plan import LANE as MEMORY_LANE
from worker.kinds.living.base import LivingJobContext, living_settings
from worker.kinds.living.canon_plan import CanonParams, CanonPlan, CharacterCanon
from worker.kinds.living.continuity_plan import ContinuityParams, ContinuityPlan, mark_of
from worker.kinds.living.extract_plan import last_settled
from worker.kinds.living.rolling_plan import RollingParams, RollingPlan
from worker.kinds.spending_guard import Due, Option, Work, newest_part

SUMMARY_JOB, CANON_JOB, CONTINUITY_JOB = "rolling_summary", "canon", "continuity"

_LEFT_UNSUMMARISED = 4
"""The newest messages are the likeliest to be edited or deleted, which would cost the whole call again."""
_LONG_BACKLOG_TOKENS = 40_000
"""A backlog of this size is read from the scene summaries, where there are any."""


def automatic_request(tx: Tx, chat: Chat, params: P) -> Request[P]:
    """Build the request that a job would have if it named no profile."""
    return Request(
        tx, chat, params, settings_as(LivingSettings, tx, chat).living.profile or tx.workspace.default_profile
    )


def due(request: Request[Any]) -> Iterator[Due]:
    """Offer the jobs that are due. This makes no query while living memory is off."""
    tx, chat = request.tx, request.chat
    if not living_settings(request).living.enabled:
        return
    if not lanes.holders(tx, chat, EXTRACTION_LANE):  # else both wait for the facts, and start after the extraction
        yield from (_summary_due(tx, chat), _canon_due(tx, chat))
    yield _check_due(ContinuityPlan(automatic_request(tx, chat, ContinuityParams())))


def still_skipped(request: Request[Any], lane: str) -> Span | None:
    """The lane's skipped range, without the part that a Fresh Start has erased since."""
    tx, chat = request.tx, request.chat
    span = allowance.skipped(tx, chat, lane)
    if span and (erased := LivingJobContext(request).known.readings.fresh_start) is not None:
        return Span(max(span.start, latest.position_at(tx, chat, erased) + 1), span.end) or None
    return span


def skipped_since(request: Request[Any]) -> int | None:
    """The message from which the summary must read again to take in what was skipped, if anything was."""
    if not (span := still_skipped(request, SUMMARY_JOB)) or not living_settings(request).living.is_on(SUMMARY):
        return None
    plan = RollingPlan(automatic_request(request.tx, request.chat, RollingParams()))
    return min(span.start, plan.reach_of(plan.head) + 1)


def skipped_work(request: Request[Any]) -> list[Work]:
    since = skipped_since(request) if living_settings(request).living.enabled else None
    return [] if since is None else [Work(SUMMARY_JOB, RollingParams(from_scenes=True, since=since))]


def estimate_summary(extraction: Request[Any], params: RollingParams) -> Estimate:
    """Estimate the summary that follows an extraction. The scenes that it is yet to find can only make it cheaper."""
    request = _summary_request(extraction, params)
    return intake.preflight(KINDS[SUMMARY_JOB], request).estimate if request else Estimate()


def after_extraction(commit: Commit[Any], summary: RollingParams | None) -> None:
    """Start the summary that the user's job ends with, as its child, and then whatever is due."""
    tx, chat, job, kind = commit.tx, commit.request.chat, commit.job, KINDS[SUMMARY_JOB]
    if not job.follow_ups:
        return
    if summary and (request := _summary_request(commit.request, summary)):
        intake.accept(kind, request, intake.preflight(kind, request), review=False, automatic=True, parent_id=job.id)
        allowance.forget(tx, chat, SUMMARY_JOB)
    is_last = all(holder is job for holder in lanes.holders(tx, chat, EXTRACTION_LANE))
    if living_settings(commit.request).living.enabled and is_last:
        spending_guard.start(tx, chat, [_summary_due(tx, chat), _canon_due(tx, chat)])


def after_check(commit: Commit[Any], checked: str | None) -> None:
    """After a check is saved, start one for a reply that arrived meanwhile."""
    plan = ContinuityPlan(automatic_request(commit.tx, commit.request.chat, ContinuityParams()))
    if plan.reply and mark_of(plan.reply) != checked:
        spending_guard.start(commit.tx, commit.request.chat, [_check_due(plan, commit.job)])


def summary_status(plan: RollingPlan) -> AutomationStatus:
    return _summary_held(plan) or AutomationStatus(state="due" if _mending(plan) or _extension(plan) else "waiting")


def canon_status(canon: CharacterCanon) -> AutomationStatus:
    request = canon.plan.request
    living, rule, chat = living_settings(request).living, living_settings(request).narration.canon, request.chat
    hosted = living.preset_for(request.profile.provider if request.profile else None) == "hosted"
    if not (living.enabled and living.is_on(CANON) and (hosted if rule.automatic is None else rule.automatic)):
        return AutomationStatus(state="off")
    if held := _blocking_status(request, CANON_JOB):
        return held
    if canon.needs_rewrite:
        return AutomationStatus(state="due")
    if not (canon.new_arcs or canon.outdated):
        return AutomationStatus(state="waiting")
    record = canon.plan.record_of(CANON, canon.store.key)
    written = [each.last_source_id for each in record.evidence if each.chat_id == chat.id] if record else []
    return countdown(rule.every - (chat.next_message_id - 1 - max(written)) if written else 0)


def check_status(plan: ContinuityPlan, ignoring_job: Job | None = None) -> AutomationStatus:
    settings = living_settings(plan.request)
    if not (settings.living.enabled and settings.narration.continuity.automatic):
        return AutomationStatus(state="off")
    if held := _blocking_status(plan.request, CONTINUITY_JOB, ignoring_job):
        return held
    return AutomationStatus(state="due" if plan.last_check is None and plan.facts else "waiting")


def stopped(tx: Tx, chat: Chat) -> list[Job]:
    """Return the jobs that pause the automatic summary, canon or check."""
    return [job for lane in (SUMMARY_JOB, CANON_JOB, CONTINUITY_JOB) for job in _causes(tx, chat, lane)]


def _summary_held(plan: RollingPlan) -> AutomationStatus | None:
    living = living_settings(plan.request).living
    if not (living.enabled and living.is_on(SUMMARY)):
        return AutomationStatus(state="off")
    return _blocking_status(plan.request, SUMMARY_JOB)


def _summary_due(tx: Tx, chat: Chat) -> Due:
    """Offer to mend a stale summary, then to extend it as it is, and then to add only the newest messages."""
    plan = RollingPlan(automatic_request(tx, chat, RollingParams()))
    if _summary_held(plan):
        return
    mending, extension = _mending(plan), _extension(plan)
    if not (mending or extension) or _waits_for_memories(plan):
        return
    reach, skips = plan.reach_of(plan.head), {}
    if mending:
        yield Option([Work(SUMMARY_JOB, mending)])
        if plan.repair:  # one call, which nothing smaller can replace
            return
        skips = {SUMMARY_JOB: Span(plan.reach_of(plan.base) + 1, reach)}
    unread = allowance.skipped(tx, chat, MEMORY_LANE) if _follows_memories(plan) else None
    if extension and unread and reach < unread.end and _lacks_memories(plan, unread):
        # The summary goes on from the present too, instead of reading the messages that still wait for a yes.
        first, rest = skips[SUMMARY_JOB].start if skips else reach + 1, Span(unread.end + 1, extension.end or 0)
        extension = extension.model_copy(update={"since": rest.start}) if rest else None
        skips = {SUMMARY_JOB: Span(first, unread.end)} if rest else skips
    yield Option([Work(SUMMARY_JOB, extension)] if extension else [], skips)
    if extension and extension.end is not None:
        passages = RollingPlan(automatic_request(tx, chat, extension)).passages(extension.end)
        if since := newest_part([passage.span for passage in passages]):
            first = skips[SUMMARY_JOB].start if skips else reach + 1
            newest = extension.model_copy(update={"since": since})
            yield Option([Work(SUMMARY_JOB, newest)], {SUMMARY_JOB: Span(first, since - 1)})


def _mending(plan: RollingPlan) -> RollingParams | None:
    """The job that corrects a stale summary, unless the messages that it must read again already wait for a yes."""
    if plan.repair:
        return RollingParams(end=plan.reach_of(plan.head))
    if plan.base is plan.head:
        return None
    skipped = allowance.skipped(plan.request.tx, plan.request.chat, SUMMARY_JOB)
    return None if skipped and plan.reach_of(plan.base) + 1 in skipped else RollingParams(end=_usual_end(plan))


def _extension(plan: RollingPlan) -> RollingParams | None:
    """The job that adds the new messages, once they fill their share of the context or their memories overflow."""
    if _follows_memories(plan):
        return None if (last := plan.end_of_overflow) is None else RollingParams(end=last, mend=False)
    reach, long = plan.reach_of(plan.head), max(_LONG_BACKLOG_TOKENS, 2 * plan.tokens_due)
    if (waiting := plan.tokens_after(reach, long)) < plan.tokens_due:
        return None
    end = end if (end := _usual_end(plan)) > reach else last_settled(plan.request.tx, plan.request.chat)
    return RollingParams(end=end, mend=False, from_scenes=waiting >= long) if end > reach else None


def _follows_memories(plan: RollingPlan) -> bool:
    settings = living_settings(plan.request)
    return bool(settings.remember) and settings.auto_memory.enabled


def _waits_for_memories(plan: RollingPlan) -> bool:
    """Whether memories that the summary would read are being written. A `remember` job starts the summary itself."""
    tx, chat = plan.request.tx, plan.request.chat
    writing = _follows_memories(plan) and any(lanes.holders(tx, chat, lane) for lane in (MEMORY_LANE, REPAIR_JOB))
    return writing or reading_job(tx, chat) is not None


def _lacks_memories(plan: RollingPlan, span: Span) -> bool:
    return any(map(span.overlaps, coverage.gaps(plan.request.tx, plan.request.chat)))


def _usual_end(plan: RollingPlan) -> int:
    if _follows_memories(plan):
        return max(0, plan.reach_of(plan.head))
    return max(0, plan.reach_of(plan.head), plan.request.chat.message_count - 1 - _LEFT_UNSUMMARISED)


def _summary_request(extraction: Request[Any], params: RollingParams) -> Request[RollingParams] | None:
    """The request for the summary that follows an extraction, or `None` if it would have nothing to read."""
    profile = extraction.profile_name if extraction.profile_named else None
    try:
        return intake.prepare(extraction.tx, KINDS[SUMMARY_JOB], extraction.chat, params, profile)
    except Invalid as error:
        if error.problem.code not in spending_guard.NOTHING_TO_DO:
            raise
        return None


def _canon_due(tx: Tx, chat: Chat) -> Due:
    canons = CanonPlan(automatic_request(tx, chat, CanonParams())).canons
    if ready := [canon for canon in canons if canon_status(canon).state == "due"]:
        yield Option([Work(CANON_JOB, CanonParams(character=ready[0].store.key if len(ready) == 1 else None))])


def _check_due(plan: ContinuityPlan, ignoring_job: Job | None = None) -> Due:
    if check_status(plan, ignoring_job).state == "due":
        yield Option([Work(CONTINUITY_JOB, ContinuityParams())])


def _causes(tx: Tx, chat: Chat, lane: str) -> list[Job]:
    """Return the jobs that pause the lane. A completed job does all open work, so it clears earlier failures."""
    causes = pauses.causes(tx, chat, lane, -1)
    done = last_completed(tx, chat, lane) if causes else None
    since = [job for job in causes if done is None or job.seq > done.seq]
    return [job for job in causes if job in since or any(part.parent_id == job.id for part in since)]


def _blocking_status(request: Request[Any], lane: str, ignoring_job: Job | None = None) -> AutomationStatus | None:
    tx, chat = request.tx, request.chat

    def require_ready() -> None:
        if not request.profile_name:
            raise no_profile()
        profiles.get(tx, request.profile_name)
        if lane == CANON_JOB and chat.read_only_from is not None:
            raise Conflict("read_only", "The chat is read-only.", "Commit or discard the read-only window.")

    return (
        running(tx, chat, lane, ignoring_job)
        or paused_by(next(iter(_causes(tx, chat, lane)), None))
        or postponed(require_ready)
    )
