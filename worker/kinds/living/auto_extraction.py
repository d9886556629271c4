"""Automatic extraction: every few replies the new messages are read, and with them any window that has changed."""

from typing import Any

from lorewright.chats import chats
from lorewright.chats.messages import is_reply
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.library.profiles import no_profile
from lorewright.living import loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.tiers import EXTRACTED
from lorewright.queue import jobs, pauses
from lorewright.ranges import Span, spans_of
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.engine.registry import KINDS
from worker.kinds.automation_status import AutomationStatus, blocking_status, countdown, default_request
from worker.kinds.living import auto_narration
from worker.kinds.living.base import living_settings
from worker.kinds.living.extract_plan import ExtractParams, ExtractPlan, last_settled

_LONGEST_BACKLOG, _FIRST_LOOK_BACK = 200, 20
"""Of a longer backlog, only the end is read automatically. Memorize Chat reads the rest."""


def status(request: Request[Any]) -> AutomationStatus:
    if not _is_on(request):
        return AutomationStatus(state="off")
    backlog = _backlog(request, _known(request))
    return _blocking_status(request, backlog) or countdown(2 * _replies_to_go(request, backlog))


def start_due(request: Request[Any], *, ignoring_job: Job | None = None) -> None:
    if not _is_on(request):
        return
    known = _known(request)
    backlog = _backlog(request, known)
    if _replies_to_go(request, backlog) > 0 or _blocking_status(request, backlog, ignoring_job):
        return
    changed = [m.position for m in chats.messages_by_id(request.tx, request.chat, known.readings.to_read_again)]
    unread = {*changed, *range(backlog.start, backlog.end + 1)}
    for span in spans_of(position for position in unread if position <= backlog.end):
        params = ExtractParams(start=span.start, end=span.end)
        if ExtractPlan(intake.prepare(request.tx, KINDS["extract"], request.chat, params)).windows:
            _submit(request.tx, request.chat, params, automatic=True)


def read_now(tx: Tx, chat: Chat, window: Span) -> None:
    """Extract a read-only window that was just committed, except for its newest reply."""
    _submit(tx, chat, ExtractParams(start=window.start), automatic=False)


def after_extraction(commit: Commit[Any]) -> None:
    """After the last window is saved, start the work that syncs had to postpone meanwhile."""
    if not has_more_to_read(commit.request):
        commit.tx.session.flush()
        start_due(default_request(commit.tx, commit.request.chat), ignoring_job=commit.job)
        auto_narration.after_extraction(commit, memorized=is_memorizing(commit.request))


def has_more_to_read(request: Request[Any]) -> bool:
    """Whether the job is a window of a longer range, and not its last."""
    job = request.job
    return any(parent.done + 1 < parent.total for parent in jobs.ancestors(request.tx, job)) if job else False


def stopped(request: Request[Any]) -> list[Job]:
    """Return the jobs that pause automatic extraction."""
    return pauses.causes(
        request.tx, request.chat, EXTRACTION_LANE, _first_unread(request, _backlog(request, _known(request)))
    )


def is_memorizing(request: Request[Any]) -> bool:
    """Whether the job is Memorize Chat, or one of its windows: asked for with no range and no tiers."""
    assert request.job
    *_, root = request.job, *jobs.ancestors(request.tx, request.job)
    return all(root.params.get(name) is None for name in ("start", "end", "tiers"))


def _submit(tx: Tx, chat: Chat, params: ExtractParams, *, automatic: bool) -> None:
    intake.submit(tx, KINDS["extract"], chat, params, automatic=automatic)


def _is_on(request: Request[Any]) -> bool:
    living = living_settings(request).living
    return living.enabled and any(map(living.is_on, EXTRACTED))


def _known(request: Request[Any]) -> ChatMemory:
    return loading.memory_of(request.tx, request.chat, living_settings(request))


def _backlog(request: Request[Any], known: ChatMemory) -> Span:
    """Return the messages after the last one that extraction has read."""
    end, passed = last_settled(request.tx, request.chat), known.readings.passed
    recent = chats.ids_from(request.tx, request.chat, end - _LONGEST_BACKLOG)
    read = [position for position, id_ in recent.items() if id_ in passed]
    return Span(max(read) + 1 if read else max(0, end + 1 - _FIRST_LOOK_BACK), end)


def _replies_to_go(request: Request[Any], backlog: Span) -> int:
    """Count the replies until the next pass. Only recent messages are read, as a longer backlog is always due."""
    recent = chats.messages(request.tx, request.chat, Span(max(backlog.start, backlog.end - 40), backlog.end))
    return living_settings(request).living.replies_a_pass - sum(
        message.readable and is_reply(message) for message in recent
    )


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
