"""Trackers that run by themselves: after each memory, or once enough visible messages follow their checkpoint."""

from functools import partial
from typing import Any

from lorewright.books.trackers import side_prompt_library
from lorewright.books.trackers.progress import TrackerProgress
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.library.profiles import no_profile
from lorewright.ranges import Span
from worker.engine import intake
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds.automation_status import (
    AutomationStatus,
    TrackerStatus,
    blocking_status,
    countdown,
    paused_or_postponed,
)
from worker.kinds.books import side_prompt
from worker.kinds.books.tracker_plan import params_for


def automatic_trackers(request: Request[Any]) -> tuple[list[TrackerProgress], list[Problem]]:
    """Return the chat's automatic trackers, and a warning for each one that is skipped."""
    tx, chat, choices = request.tx, request.chat, request.settings.side_prompts
    runnable = side_prompt_library.automatic(tx, chat, choices)
    return [TrackerProgress(tx, chat, choices, tracker) for tracker in runnable.trackers], runnable.warnings


def status(request: Request[Any], progress: TrackerProgress) -> TrackerStatus:
    now = _blocking_status(request, progress) or _countdown(progress)
    return TrackerStatus(**dict(now), prompt=progress.tracker.key, title=progress.title)


def start_due(request: Request[Any]) -> None:
    for progress in automatic_trackers(request)[0]:
        if _countdown(progress).state == "due" and not _blocking_status(request, progress):
            params = params_for(progress.tracker, "interval")
            intake.submit(request.tx, side_prompt.KIND, request.chat, params, automatic=True)


def start_after_memory(commit: Commit[Any]) -> list[Problem]:
    """Start the trackers that run after a memory, each from its own checkpoint. Returns warnings for skipped ones."""
    if not commit.job.follow_ups:
        return []
    request = commit.request
    trackers, warnings = automatic_trackers(request)
    for progress in trackers:
        tracker, span = progress.tracker, request.span
        if not tracker.template.after_memory or progress.checkpoint >= span.end:
            continue
        ready = partial(_require_ready, request, progress)
        if (
            blocked := paused_or_postponed(request.tx, request.chat, tracker.lane, progress.checkpoint + 1, ready)
        ) and blocked.reason:
            message = f"{tracker.name!r} is {blocked.state}. {blocked.reason.message}"
            warnings.append(Problem(code=f"tracker_{blocked.state}", message=message, hint=blocked.reason.hint))
        else:
            unread = Span(max(span.start, progress.checkpoint + 1), span.end)
            commit.spawn(
                side_prompt.KIND, params_for(tracker, "after_memory"), unread, profile=tracker.template.profile
            )
    return warnings


def warn_of_trackers(request: Request[Any], report: Preflight) -> None:
    """Add a warning to a memory's preflight that names the trackers that the memory will also start."""
    if request.job is not None:
        return
    trackers, warnings = automatic_trackers(request)
    report.warnings += warnings
    if names := [progress.tracker.name for progress in trackers if progress.tracker.template.after_memory]:
        report.warn("trackers_follow", f"Each memory also starts these, which are not estimated: {', '.join(names)}.")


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
