"""Trackers that run by themselves: after each memory, or once enough visible messages follow their checkpoint."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from lorewright.books.trackers import side_prompt_library
from lorewright.books.trackers.progress import TrackerProgress
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.library.profiles import no_profile
from lorewright.queue import lanes
from lorewright.ranges import Span
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds import allowance
from worker.kinds.automation_status import (
    AutomationStatus,
    TrackerStatus,
    blocking_status,
    countdown,
    paused_or_postponed,
)
from worker.kinds.books import side_prompt
from worker.kinds.books.tracker_plan import TrackerPlan, params_for
from worker.kinds.spending_guard import Due, Option, Work, newest_part


def automatic_trackers(request: Request[Any]) -> tuple[list[TrackerProgress], list[Problem]]:
    """Return the chat's automatic trackers, and a warning for each one that is skipped."""
    tx, chat, choices = request.tx, request.chat, request.settings.side_prompts
    if not choices.automatic:
        return [], []
    runnable = side_prompt_library.automatic(tx, chat, choices)
    return [TrackerProgress(tx, chat, choices, tracker) for tracker in runnable.trackers], runnable.warnings


def status(request: Request[Any], progress: TrackerProgress) -> TrackerStatus:
    now = _blocking_status(request, progress) or _countdown(progress)
    return TrackerStatus(**dict(now), prompt=progress.tracker.key, title=progress.title)


def due(request: Request[Any]) -> list[Due]:
    return [_due(request, progress) for progress in automatic_trackers(request)[0]]


def _due(request: Request[Any], progress: TrackerProgress) -> Due:
    """Offer all the tracker's unread messages, and then only the newest."""
    if _countdown(progress).state != "due" or _blocking_status(request, progress):
        return
    yield Option([_work(progress)])
    unread = Span(progress.first_unread, request.chat.message_count - 1)
    if since := newest_part(_plan(request, progress, unread).parts):
        yield Option([_work(progress, since=since)], {progress.tracker.lane: Span(unread.start, since - 1)})


def skipped_work(request: Request[Any]) -> Iterator[Work]:
    """Each tracker reads from its skipped messages up to its checkpoint, so that it ends with the present state."""
    for progress in automatic_trackers(request)[0]:
        if span := allowance.skipped(request.tx, request.chat, progress.tracker.lane):
            end = max(span.end, _first_unclaimed(request, progress) - 1)
            yield _work(progress, since=span.start, end=min(end, request.chat.message_count - 1))


def start_after_memory(commit: Commit[Any], skip_backlog: bool) -> list[Problem]:
    """Start the trackers that run after a memory, each from its own checkpoint. Returns warnings for skipped ones."""
    if not commit.job.follow_ups:
        return []
    request, span = commit.request, commit.request.span
    trackers, warnings = _after_memory(request, span.end)
    for progress in trackers:
        tracker, since = progress.tracker, _after_backlog(request, progress, span) if skip_backlog else None
        params = params_for(tracker, "after_memory", **({"since": since} if since else {}))
        unread = Span(since or max(span.start, progress.checkpoint + 1), span.end)
        commit.spawn(side_prompt.KIND, params, unread, profile=tracker.template.profile)
    return warnings


def count_after_memories(
    request: Request[Any], report: Preflight, memories: Sequence[Span], *, skip_backlog: bool = False
) -> None:
    """Add the trackers that these memories will start to the estimate."""
    if not memories:
        return
    trackers, warnings = _after_memory(request, memories[-1].end)
    report.warnings += warnings
    for progress in trackers:
        start = (skip_backlog and _after_backlog(request, progress, memories[0])) or _first_unclaimed(request, progress)
        for memory in memories:
            if memory.end >= start:
                own = Preflight()  # a tracker's problems do not block the memory
                with own.blocking():
                    _plan(request, progress, Span(start, memory.end)).check(own)
                report.estimate.add(own.estimate)
                start = memory.end + 1


def backlogs_before(request: Request[Any], memory: Span) -> dict[str, Span]:
    """By lane, what the after-memory trackers leave unread if they skip their backlog after this memory."""
    return {
        progress.tracker.lane: Span(_first_unclaimed(request, progress), since - 1)
        for progress in _after_memory(request, memory.end)[0]
        if (since := _after_backlog(request, progress, memory))
    }


def _after_memory(request: Request[Any], end: int) -> tuple[list[TrackerProgress], list[Problem]]:
    """Return the trackers that a memory ending here starts, and a warning for each one that cannot run."""
    trackers, warnings = automatic_trackers(request)
    runnable = []
    for progress in trackers:
        tracker = progress.tracker
        if not tracker.template.after_memory or progress.checkpoint >= end:
            continue
        ready = partial(_require_ready, request, progress)
        blocked = paused_or_postponed(request.tx, request.chat, tracker.lane, progress.checkpoint + 1, ready)
        if blocked and blocked.reason:
            message = f"{tracker.name!r} is {blocked.state}. {blocked.reason.message}"
            warnings.append(Problem(code=f"tracker_{blocked.state}", message=message, hint=blocked.reason.hint))
        else:
            runnable.append(progress)
    return runnable, warnings


def _after_backlog(request: Request[Any], progress: TrackerProgress, memory: Span) -> int | None:
    """Where a tracker that skips its backlog starts to read. `None` if it has no backlog."""
    start = _first_unclaimed(request, progress)
    newest = newest_part(_plan(request, progress, Span(start, memory.end)).parts)
    return since if newest and (since := min(newest, memory.start)) > start else None


def _first_unclaimed(request: Request[Any], progress: TrackerProgress) -> int:
    """The first message that the tracker has not read, and that none of its queued jobs will read."""
    queued = lanes.holders(request.tx, request.chat, progress.tracker.lane)
    return max([progress.first_unread, *(job.end + 1 for job in queued if job.end is not None)])


def _work(progress: TrackerProgress, **bounds: int) -> Work:
    return Work(side_prompt.KIND.name, params_for(progress.tracker, "interval", **bounds), title=progress.tracker.name)


def _plan(request: Request[Any], progress: TrackerProgress, span: Span) -> TrackerPlan:
    tracker = progress.tracker
    params, profile = params_for(tracker, "interval", since=span.start), tracker.template.profile
    plan = TrackerPlan(Request(request.tx, request.chat, params, profile or request.profile_name, span))
    plan.tracker, plan.progress = tracker, progress  # a catch-up plans many runs, which share these
    return plan


def _countdown(progress: TrackerProgress) -> AutomationStatus:
    if not (interval := progress.tracker.template.interval):
        return AutomationStatus(state="waiting")
    left = interval - progress.visible_since_checkpoint(interval)
    return countdown(1 if left <= 0 and progress.was_just_rewound else left)


def _blocking_status(request: Request[Any], progress: TrackerProgress) -> AutomationStatus | None:
    ready = partial(_require_ready, request, progress)
    return blocking_status(request.tx, request.chat, progress.tracker.lane, progress.checkpoint + 1, ready)


def _require_ready(request: Request[Any], progress: TrackerProgress) -> None:
    if not (profile := progress.tracker.template.profile or request.profile_name):
        raise no_profile()
    profiles.get(request.tx, profile)
    progress.require_writable()
