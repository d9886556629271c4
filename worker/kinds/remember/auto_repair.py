"""Automatic repair: the sync that makes a memory stale starts the job that writes it again."""

from typing import Any

from lorewright.db.tables import Job
from lorewright.library.profiles import no_profile
from lorewright.queue import pauses
from lorewright.ranges import Span
from worker.engine.kind import Request
from worker.kinds import allowance
from worker.kinds.automation_status import AutomationStatus, paused_by, postponed, running
from worker.kinds.remember.repair import KIND, RepairParams, repairable
from worker.kinds.spending_guard import Due, Option, Work

LANE = KIND.name


def status(request: Request[Any]) -> AutomationStatus:
    """Only a stopped repair makes this look for stale memories, since the status is read on every turn."""
    if not _is_on(request):
        return AutomationStatus(state="off")
    return _blocking_status(request) or AutomationStatus(state="waiting")


def due(request: Request[Any]) -> Due:
    """Offer to repair every stale memory, and then only the newest."""
    if not _is_on(request) or not (scenes := _stale_scenes(request)) or _blocking_status(request):
        return
    skipped = allowance.skipped(request.tx, request.chat, LANE)
    before = [scene for scene in scenes if skipped and scene.end < skipped.start]
    after = [scene for scene in scenes if not skipped or scene.start > skipped.end]
    if scenes := before + after:
        yield Option([_work(Span(part[0].start, part[-1].end)) for part in (before, after) if part])
    if len(scenes) > 1:
        yield Option([_work(scenes[-1])], {LANE: Span(scenes[0].start, scenes[-2].end)})


def skipped_work(request: Request[Any]) -> list[Work]:
    span = allowance.skipped(request.tx, request.chat, LANE)
    return [_work(span)] if span and _is_on(request) else []


def stopped(request: Request[Any]) -> list[Job]:
    """The jobs that pause repairs. One whose memory is no longer stale pauses nothing."""
    causes = pauses.causes(request.tx, request.chat, LANE, -1)
    scenes = _stale_scenes(request) if causes else []
    return [job for job in causes if job.span and any(map(job.span.overlaps, scenes))]


def _is_on(request: Request[Any]) -> bool:
    settings = request.settings
    return settings.repair_memories and settings.auto_memory.enabled and not settings.review_memories


def _stale_scenes(request: Request[Any]) -> list[Span]:
    return sorted({entry.span for entry in repairable(request.tx, request.chat) if entry.span})


def _work(span: Span) -> Work:
    return Work(KIND.name, RepairParams(start=span.start, end=span.end), title="Memories of changed messages")


def _blocking_status(request: Request[Any]) -> AutomationStatus | None:
    def require_ready() -> None:
        if not request.profile_name:
            raise no_profile()

    return (
        running(request.tx, request.chat, LANE, None)
        or paused_by(next(iter(stopped(request)), None))
        or postponed(require_ready)
    )
