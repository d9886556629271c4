"""Automatic extraction: every few replies the new messages are read, and with them any window that has changed."""

from collections.abc import Iterable
from typing import Any

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.library.profiles import no_profile
from lorewright.living import loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.summary import SUMMARY
from lorewright.queue import jobs, pauses
from lorewright.ranges import Span, spans_of
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.engine.registry import KINDS
from worker.kinds import allowance, spending_guard
from worker.kinds.automation_status import AutomationStatus, blocking_status, countdown, default_request
from worker.kinds.living import auto_narration
from worker.kinds.living.base import living_settings
from worker.kinds.living.extract_plan import ExtractParams, ExtractPlan, last_settled
from worker.kinds.living.rolling_plan import RollingParams
from worker.kinds.spending_guard import Due, Option, Work, newest_part

_USUALLY_UNREAD = 200


def status(request: Request[Any]) -> AutomationStatus:
    if not _is_on(request):
        return AutomationStatus(state="off")
    backlog = _backlog(request, _known(request))
    return _blocking_status(request, backlog) or countdown(2 * _replies_to_go(request, backlog))


def due(request: Request[Any], ignoring_job: Job | None = None) -> Due:
    """Offer the new messages with the changed ones, then without them, and then only the newest."""
    if not _is_on(request):
        return
    tx, chat, known = request.tx, request.chat, _known(request)
    backlog = _backlog(request, known)
    if _replies_to_go(request, backlog) > 0 or _blocking_status(request, backlog, ignoring_job):
        return
    skipped = allowance.skipped(tx, chat, EXTRACTION_LANE) or ()
    lapsed = chats.positions(tx, chat, known.readings.to_read_again).values()
    changed = [position for position in lapsed if position < backlog.start and position not in skipped]
    yield Option(_readings(request, spans_of([*changed, *range(backlog.start, backlog.end + 1)])))
    if changed:
        yield Option(_readings(request, [backlog]), {EXTRACTION_LANE: Span(min(changed), max(changed))})
    if since := newest_part([window.span for window in _plan(request, backlog).windows]):
        skips = {EXTRACTION_LANE: Span(min([backlog.start, *changed]), since - 1)}
        yield Option(_readings(request, [Span(since, backlog.end)]), skips)


def skipped_work(request: Request[Any]) -> list[Work]:
    span = auto_narration.still_skipped(request, EXTRACTION_LANE)
    if not (span and _is_on(request) and _plan(request, span).windows):
        return []
    summary = auto_narration.skipped_since(request)
    params = ExtractParams(start=span.start, end=span.end, summary_since=summary)
    return [Work("extract", params, title="Living memory" if summary is None else "Living memory and the summary")]


def read_now(tx: Tx, chat: Chat, window: Span) -> None:
    """Extract a read-only window that was just committed, except for its newest reply."""
    intake.submit(tx, KINDS["extract"], chat, ExtractParams(start=window.start))


def after_extraction(commit: Commit[ExtractParams]) -> None:
    """After the last window is saved, start what follows it, and the work that syncs had to postpone meanwhile."""
    if has_more_to_read(commit.request):
        return
    tx, chat = commit.tx, commit.request.chat
    tx.session.flush()
    request = default_request(tx, chat)
    skipped = None if commit.job.automatic else allowance.skipped(tx, chat, EXTRACTION_LANE)
    if skipped and not _plan(request, skipped).windows:
        allowance.forget(tx, chat, EXTRACTION_LANE)
    spending_guard.start(tx, chat, [due(request, commit.job)], may_wait=True)
    auto_narration.after_extraction(commit, summary_to_follow(commit.request))


def summary_to_follow(request: Request[ExtractParams]) -> RollingParams | None:
    """The summary that this job ends with. Memorize Chat always has one, even if none is due."""
    since = request.params.summary_since
    if not (living_settings(request).living.is_on(SUMMARY) and (since is not None or is_memorizing(request))):
        return None
    return RollingParams(from_scenes=True, since=auto_narration.skipped_since(request) if since is None else since)


def has_more_to_read(request: Request[Any]) -> bool:
    """Whether the job is a window of a longer range, and not its last."""
    return any(parent.done + 1 < parent.total for parent in _extractions_above(request))


def stopped(request: Request[Any]) -> list[Job]:
    """Return the jobs that pause automatic extraction."""
    return pauses.causes(
        request.tx, request.chat, EXTRACTION_LANE, _first_unread(request, _backlog(request, _known(request)))
    )


def is_memorizing(request: Request[Any]) -> bool:
    """Whether the job is Memorize Chat, or one of its windows: asked for with no range and no tiers."""
    family = [request.job, *_extractions_above(request)] if request.job else []
    asked = family[-1].params if family else request.params.model_dump()
    return all(asked.get(name) is None for name in ("start", "end", "tiers"))


def _extractions_above(request: Request[Any]) -> list[Job]:
    job = request.job
    return [parent for parent in jobs.ancestors(request.tx, job) if parent.kind == job.kind] if job else []


def _plan(request: Request[Any], span: Span) -> ExtractPlan:
    params = ExtractParams(start=span.start, end=span.end)
    return ExtractPlan(intake.prepare(request.tx, KINDS["extract"], request.chat, params))


def _readings(request: Request[Any], spans: Iterable[Span]) -> list[Work]:
    plans = (_plan(request, span) for span in spans)
    return [Work("extract", plan.request.params) for plan in plans if plan.windows]


def _is_on(request: Request[Any]) -> bool:
    return living_settings(request).living.extracts


def _known(request: Request[Any]) -> ChatMemory:
    return loading.memory_of(request.tx, request.chat, living_settings(request))


def _backlog(request: Request[Any], known: ChatMemory) -> Span:
    """Return the messages after the last one that extraction has read."""
    end, passed = last_settled(request.tx, request.chat), known.readings.passed
    for start in (end - _USUALLY_UNREAD, 0) if passed else ():  # the first look spares reading every id
        ids = chats.ids_from(request.tx, request.chat, start)
        if read := [position for position, id_ in ids.items() if id_ in passed]:
            return Span(max(read) + 1, end)
    return Span(0, end)


def _replies_to_go(request: Request[Any], backlog: Span) -> int:
    """Count the replies until the next pass. Only recent messages are read, as a longer backlog is always due."""
    recent = chats.messages(request.tx, request.chat, Span(max(backlog.start, backlog.end - 40), backlog.end))
    living = living_settings(request).living
    if living.is_on(PROFILES) and any(each.is_reply for each in recent) and len(recent) >= living.profiles.every:
        return 0
    return living.replies_a_pass - sum(message.readable and message.is_reply for message in recent)


def _blocking_status(request: Request[Any], backlog: Span, ignoring_job: Job | None = None) -> AutomationStatus | None:
    def require_ready() -> None:
        if not (living_settings(request).living.profile or request.profile_name):
            raise no_profile()

    return blocking_status(
        request.tx,
        request.chat,
        EXTRACTION_LANE,
        _first_unread(request, backlog),
        require_ready,
        ignoring_job=ignoring_job,
    )


def _first_unread(request: Request[Any], backlog: Span) -> int:
    """Return the first unread position. Lapsed windows count, or each sync would repeat a failed rereading."""
    return min(
        [backlog.start, *chats.positions(request.tx, request.chat, _known(request).readings.to_read_again).values()]
    )
