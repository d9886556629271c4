"""Automatic memories: a job starts once the messages after the boundary fill an interval and the buffer."""

from dataclasses import replace
from typing import Any

from lorewright.chats import chats
from lorewright.db.tables import Job
from lorewright.queue import lanes
from lorewright.ranges import Span
from worker.engine.commit import Commit
from worker.engine.kind import Request
from worker.engine.registry import KINDS
from worker.kinds import allowance, spending_guard
from worker.kinds.automation_status import AutomationStatus, blocking_status, countdown, default_request
from worker.kinds.books import auto_trackers
from worker.kinds.books.scene_plan import LANE, chunks_of, require_book, require_writer
from worker.kinds.spending_guard import Due, Option, Work


def status(request: Request[Any]) -> AutomationStatus:
    if not request.settings.auto_memory.enabled:
        return AutomationStatus(state="off")
    unprocessed = _unprocessed_range(request)
    return _blocking_status(request) or countdown(
        unprocessed.start + request.settings.auto_memory.interval - 1 - unprocessed.end
    )


def due(request: Request[Any], ignoring_job: Job | None = None) -> Due:
    """Offer all the intervals that are due, and then only the newest. If none is due, this runs no query."""
    settings, unprocessed = request.settings, _unprocessed_range(request)
    rule = settings.auto_memory
    if not rule.enabled or len(unprocessed) < rule.interval or _blocking_status(request, ignoring_job):
        return
    chunks = chunks_of(request, unprocessed, rule.interval, whole_only=True)
    if len(chunks) == 1:
        yield Option([_memory(request, chunks[0])])
    else:
        everything = [_catchup(request, Span(unprocessed.start, chunks[-1].end))]
        # Reviewed memories come one after another, so that each can read the approved text of the last.
        yield (
            Option([_memory(request, chunks[0])], leads_to=everything)
            if settings.review_memories
            else Option(everything)
        )
    newest = chunks[-1]
    skips = {LANE: Span(unprocessed.start, newest.start - 1)} | auto_trackers.backlogs_before(request, newest)
    yield Option([_memory(request, newest, skip_tracker_backlog=True)], skips)


def skipped_work(request: Request[Any]) -> list[Work]:
    """The catch-up for what was skipped. It starts no tracker, as each has a skipped range of its own."""
    span = allowance.skipped(request.tx, request.chat, LANE)
    return [replace(_catchup(request, span), follow_ups=False)] if span and request.settings.auto_memory.enabled else []


def unread_work(request: Request[Any]) -> list[Work]:
    """The catch-ups for what was skipped, and for the whole scenes that follow the boundary and the queued jobs."""
    tx, chat, unprocessed = request.tx, request.chat, _unprocessed_range(request)
    queued = [job.end + 1 for job in lanes.holders(tx, chat, LANE) if job.end is not None]
    rest = Span(max([unprocessed.start, *queued]), unprocessed.end)
    chunks = chunks_of(request, rest, request.settings.auto_memory.interval, whole_only=True) if rest else []
    skipped = allowance.skipped(tx, chat, LANE)
    # What lies after the boundary is in `rest` already, if the boundary has moved back since it was skipped.
    earlier = skipped and Span(skipped.start, min(skipped.end, unprocessed.start - 1))
    work = [replace(_catchup(request, earlier), follow_ups=False)] if earlier else []
    return work + ([_catchup(request, Span(rest.start, chunks[-1].end))] if chunks else [])


def start_next(commit: Commit[Any]) -> None:
    """When an automatic memory is saved, start any work that became due while its job held the lane."""
    if commit.job.automatic:
        chat = commit.request.chat
        spending_guard.start(commit.tx, chat, [due(default_request(commit.tx, chat), commit.job)], may_wait=True)


def _memory(request: Request[Any], span: Span, **more: Any) -> Work:
    params = KINDS["memory"].params(start=span.start, end=span.end, skip_remembered=True, **more)
    return Work("memory", params, review=request.settings.review_memories)


def _catchup(request: Request[Any], span: Span) -> Work:
    settings = request.settings
    params = KINDS["catchup"].params(
        start=span.start,
        end=span.end,
        skip_remembered=True,
        interval=settings.auto_memory.interval,
        previous_memories=settings.previous_memories,
    )
    return Work("catchup", params, title="Memories", review=settings.review_memories)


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
