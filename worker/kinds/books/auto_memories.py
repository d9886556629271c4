"""Automatic memories: a job starts once the messages after the boundary fill an interval and the buffer."""

from typing import Any

from lorewright.chats import chats
from lorewright.db.tables import Job
from lorewright.ranges import Span
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.engine.registry import KINDS
from worker.kinds.automation_status import AutomationStatus, blocking_status, countdown, default_request
from worker.kinds.books.scene_plan import LANE, chunks_of, require_book, require_writer


def status(request: Request[Any]) -> AutomationStatus:
    if not request.settings.auto_memory.enabled:
        return AutomationStatus(state="off")
    unprocessed = _unprocessed_range(request)
    return _blocking_status(request) or countdown(
        unprocessed.start + request.settings.auto_memory.interval - 1 - unprocessed.end
    )


def start_due(request: Request[Any], *, ignoring_job: Job | None = None) -> None:
    """Submit one job for all the intervals that are due. If none is due, this runs no query."""
    settings, unprocessed = request.settings, _unprocessed_range(request)
    rule = settings.auto_memory
    if not rule.enabled or len(unprocessed) < rule.interval or _blocking_status(request, ignoring_job):
        return
    if settings.review_memories:  # a catch-up is never reviewed, so the drafts come one after another
        unprocessed = Span(unprocessed.start, min(unprocessed.end, unprocessed.start + 2 * rule.interval - 1))
    chunks = chunks_of(request, unprocessed, rule.interval, whole_only=True)
    fields: dict[str, Any] = {"start": unprocessed.start, "end": chunks[0].end, "skip_remembered": True}
    kind = KINDS["memory"]
    if len(chunks) > 1 and not settings.review_memories:
        kind = KINDS["catchup"]
        fields |= {"end": chunks[-1].end, "interval": rule.interval, "previous_memories": settings.previous_memories}
    intake.submit(
        request.tx, kind, request.chat, kind.params(**fields), review=settings.review_memories, automatic=True
    )


def start_next(commit: Commit[Any]) -> None:
    """When an automatic memory is saved, start any work that became due while its job held the lane."""
    if commit.job.automatic:
        start_due(default_request(commit.tx, commit.request.chat), ignoring_job=commit.job)


def _unprocessed_range(request: Request[Any]) -> Span:
    chat = request.chat
    return Span(chats.first_unprocessed(chat), chat.message_count - 1 - request.settings.auto_memory.buffer)


def _blocking_status(request: Request[Any], ignoring_job: Job | None = None) -> AutomationStatus | None:
    def require_ready() -> None:
        require_book(request.chat, request.settings)
        require_writer(request)

    chat = request.chat
    return blocking_status(
        request.tx, chat, LANE, chats.first_unprocessed(chat), require_ready, ignoring_job=ignoring_job
    )
