"""Automatic jobs: the summary when the context fills, the canon when a thread closes, the check after each reply."""

from typing import Any

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.errors import Conflict, Invalid, Problem
from lorewright.library import profiles
from lorewright.library.chat_settings import settings_as
from lorewright.library.profiles import no_profile
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.settings import LivingSettings
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.summary import SUMMARY
from lorewright.queue import lanes, pauses
from lorewright.queue.jobs import last_completed
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import P, Request
from worker.engine.registry import KINDS
from worker.kinds.automation_status import AutomationStatus, countdown, paused_by, postponed, running
from worker.kinds.living.base import living_settings
from worker.kinds.living.canon_plan import CanonParams, CanonPlan, CharacterCanon
from worker.kinds.living.continuity_plan import ContinuityParams, ContinuityPlan, mark_of
from worker.kinds.living.extract_plan import last_settled
from worker.kinds.living.rolling_plan import RollingParams, RollingPlan

SUMMARY_JOB, CANON_JOB, CONTINUITY_JOB = "rolling_summary", "canon", "continuity"

_LEFT_UNSUMMARISED = 4
"""The newest messages are the likeliest to be edited or deleted, which would cost the whole call again."""
_LONG_BACKLOG_TOKENS = 40_000
_MOST_MESSAGES_UNASKED = 1000
_PAST_TOO_LONG = Problem(
    code="long_backlog",
    message=f"More than {_MOST_MESSAGES_UNASKED:,} messages are waiting, which is too many to pay for unasked.",
    hint="Run Memorize Chat or Summarize Now once.",
)


def automatic_request(tx: Tx, chat: Chat, params: P) -> Request[P]:
    """Build the request that a job would have if it named no profile."""
    return Request(
        tx, chat, params, settings_as(LivingSettings, tx, chat).living.profile or tx.workspace.default_profile
    )


def start_due(request: Request[Any]) -> None:
    """Start the jobs that are due. This makes no query while living memory is off."""
    tx, chat, settings = request.tx, request.chat, living_settings(request)
    if not settings.living.enabled:
        return
    if not lanes.holders(tx, chat, EXTRACTION_LANE):  # else both wait for the facts, and start after the extraction
        _start_writing(tx, chat)
    _start_check(ContinuityPlan(automatic_request(tx, chat, ContinuityParams())))


def after_extraction(commit: Commit[Any], memorized: bool = False) -> None:
    """Start the follow-up jobs. Memorize Chat always ends with a summary, even if none is due."""
    tx, chat, settings = commit.tx, commit.request.chat, living_settings(commit.request)
    if not commit.job.follow_ups:
        return
    if memorized and settings.living.is_on(SUMMARY) and not lanes.holders(tx, chat, SUMMARY_JOB):
        profile = commit.job.profile if commit.job.profile_named else None
        _submit(tx, chat, SUMMARY_JOB, RollingParams(from_scenes=True), profile)
    if settings.living.enabled and all(job is commit.job for job in lanes.holders(tx, chat, EXTRACTION_LANE)):
        _start_writing(tx, chat)


def after_check(commit: Commit[Any], checked: str | None) -> None:
    """After a check is saved, start one for a reply that arrived meanwhile."""
    plan = ContinuityPlan(automatic_request(commit.tx, commit.request.chat, ContinuityParams()))
    if plan.reply and mark_of(plan.reply) != checked:
        _start_check(plan, ignoring_job=commit.job)


def summary_status(plan: RollingPlan) -> AutomationStatus:
    living = living_settings(plan.request).living
    if not (living.enabled and living.is_on(SUMMARY)):
        return AutomationStatus(state="off")
    if held := _blocking_status(plan.request, SUMMARY_JOB):
        return held
    reach, overdue = plan.reach_of(plan.head), 2 * plan.tokens_due
    if (
        plan.request.chat.message_count - reach > _MOST_MESSAGES_UNASKED
        and plan.tokens_after(reach, overdue) >= overdue
    ):
        return AutomationStatus(state="postponed", reason=_PAST_TOO_LONG)
    return AutomationStatus(state="due" if _summary_due(plan) else "waiting")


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
    if not canon.new_arcs:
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


def _start_writing(tx: Tx, chat: Chat) -> None:
    summary = RollingPlan(automatic_request(tx, chat, RollingParams()))
    if summary_status(summary).state == "due" and (params := _summary_due(summary)):
        _submit(tx, chat, SUMMARY_JOB, params)
    canons = CanonPlan(automatic_request(tx, chat, CanonParams())).canons
    if due := [canon for canon in canons if canon_status(canon).state == "due"]:
        _submit(tx, chat, CANON_JOB, CanonParams(character=due[0].store.key if len(due) == 1 else None))


def _start_check(plan: ContinuityPlan, ignoring_job: Job | None = None) -> None:
    if check_status(plan, ignoring_job).state == "due":
        _submit(plan.request.tx, plan.request.chat, CONTINUITY_JOB, ContinuityParams())


def _summary_due(plan: RollingPlan) -> RollingParams | None:
    """Return the due job's params. A stale summary is rewritten if that is cheap, and otherwise extended, marked."""
    due, reach, resumed = plan.tokens_due, plan.reach_of(plan.head), plan.reach_of(plan.base)
    too_much = max(_LONG_BACKLOG_TOKENS, 2 * due)
    end = max(0, reach, plan.request.chat.message_count - 1 - _LEFT_UNSUMMARISED)
    if plan.repair:
        return RollingParams(end=reach)
    if plan.base is not plan.head and plan.tokens_after(resumed, too_much) < too_much:
        return RollingParams(end=end)
    if (waiting := plan.tokens_after(reach, too_much)) < due:
        return None
    end = end if end > reach else last_settled(plan.request.tx, plan.request.chat)
    return RollingParams(end=end, mend=False, from_scenes=waiting >= too_much) if end > reach else None


def _submit(tx: Tx, chat: Chat, kind: str, params: Any, profile: str | None = None) -> None:
    try:
        intake.submit(tx, KINDS[kind], chat, params, profile=profile, automatic=True)
    except Invalid as error:
        if error.problem.code not in ("nothing_new", "chat_empty"):  # such as a stretch of hidden messages
            raise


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
