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
from worker.kinds.automation_status import AutomationStatus, TrackerStatus, countdown, held_back, unable
from worker.kinds.books import side_prompt
from worker.kinds.books.tracker_plan import params_for


def chosen(request: Request[Any]) -> tuple[list[TrackerProgress], list[Problem]]:
    """Return the chat's automatic trackers, and a warning for each one that is skipped."""
    tx, chat, choices = request.tx, request.chat, request.settings.side_prompts
    lineup = side_prompt_library.automatic(tx, chat, choices)
    return [TrackerProgress(tx, chat, choices, tracker) for tracker in lineup.trackers], lineup.warnings


def status(request: Request[Any], tracked: TrackerProgress) -> TrackerStatus:
    now = _held_back(request, tracked) or _countdown(tracked)
    return TrackerStatus(**dict(now), prompt=tracked.tracker.key, title=tracked.title)


def start_due(request: Request[Any]) -> None:
    for tracked in chosen(request)[0]:
        if _countdown(tracked).state == "due" and not _held_back(request, tracked):
            params = params_for(tracked.tracker, "interval")
            intake.submit(request.tx, side_prompt.KIND, request.chat, params, automatic=True)


def start_after_memory(commit: Commit[Any]) -> list[Problem]:
    """Start the trackers that run after a memory, each from its own checkpoint. Returns warnings for skipped ones."""
    if not commit.job.follow_ups:
        return []
    request = commit.request
    everyone, warnings = chosen(request)
    for tracked in everyone:
        tracker, span = tracked.tracker, request.span
        if not tracker.template.after_memory or tracked.checkpoint >= span.end:
            continue
        ready = partial(_require_ready, request, tracked)
        if (
            trouble := unable(request.tx, request.chat, tracker.lane, tracked.checkpoint + 1, ready)
        ) and trouble.reason:
            message = f"{tracker.name!r} is {trouble.state}. {trouble.reason.message}"
            warnings.append(Problem(code=f"tracker_{trouble.state}", message=message, hint=trouble.reason.hint))
        else:
            unread = Span(max(span.start, tracked.checkpoint + 1), span.end)
            commit.spawn(
                side_prompt.KIND, params_for(tracker, "after_memory"), unread, profile=tracker.template.profile
            )
    return warnings


def announce(request: Request[Any], report: Preflight) -> None:
    """Add a warning to a memory's preflight that names the trackers that the memory will also start."""
    if request.job is not None:
        return
    everyone, warnings = chosen(request)
    report.warnings += warnings
    if names := [tracked.tracker.name for tracked in everyone if tracked.tracker.template.after_memory]:
        report.warn("trackers_follow", f"Each memory also starts these, which are not estimated: {', '.join(names)}.")


def _countdown(tracked: TrackerProgress) -> AutomationStatus:
    interval = tracked.tracker.template.interval
    return (
        countdown(interval - tracked.visible_since_checkpoint(interval))
        if interval
        else AutomationStatus(state="waiting")
    )


def _held_back(request: Request[Any], tracked: TrackerProgress) -> AutomationStatus | None:
    ready = partial(_require_ready, request, tracked)
    return held_back(request.tx, request.chat, tracked.tracker.lane, tracked.checkpoint + 1, ready)


def _require_ready(request: Request[Any], tracked: TrackerProgress) -> None:
    if not (profile := tracked.tracker.template.profile or request.profile_name):
        raise no_profile()
    profiles.get(request.tx, profile)
    tracked.require_writable()
