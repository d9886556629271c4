"""The jobs that a chat starts automatically. A sync triggers them; there is no timer."""

from typing import Literal

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.errors import LorewrightError
from lorewright.queue import controls, jobs, lanes, pauses
from worker import backlog
from worker.engine import intake
from worker.engine.registry import KINDS
from worker.kinds import allowance, spending_guard
from worker.kinds.automation_status import Automation, default_request
from worker.kinds.books import auto_memories, auto_trackers
from worker.kinds.books.scene_plan import LANE
from worker.kinds.living import auto_extraction, auto_narration
from worker.kinds.remember import auto_repair

Remedy = Literal["retry", "dismiss", "skip"]


def start_due(tx: Tx, chat: Chat) -> None:
    """Start the work that a sync has made due."""
    allowance.renew(tx, chat)
    _start(tx, chat)


def _start(tx: Tx, chat: Chat) -> None:
    request = default_request(tx, chat)
    spending_guard.start(tx, chat, backlog.reading_due(request), later=auto_narration.due(request))
    spending_guard.start(tx, chat, auto_narration.due(request))  # the summary waits if an extraction has just started


def status(tx: Tx, chat: Chat) -> Automation:
    request = default_request(tx, chat)
    chosen, warnings = auto_trackers.automatic_trackers(request)
    return Automation(
        memory=auto_memories.status(request),
        living=auto_extraction.status(request),
        repair=auto_repair.status(request),
        trackers=[auto_trackers.status(request, progress) for progress in chosen],
        warnings=warnings + [warning for progress in chosen for warning in progress.warnings],
        backlog=backlog.question(tx, chat),
    )


def resume(tx: Tx, chat: Chat, remedy: Remedy) -> None:
    """Resume paused automation by retrying or dismissing the stopped jobs.

    `skip` gives up the first stopped memory, whose messages become a gap, and dismisses unrelated jobs.
    """
    stopped = pauses.causes(tx, chat, LANE, chats.first_unprocessed(chat))
    if remedy == "skip":
        _skip_first(tx, chat, stopped)
    for progress in auto_trackers.automatic_trackers(default_request(tx, chat))[0]:
        stopped += pauses.causes(tx, chat, progress.tracker.lane, progress.checkpoint + 1)
    stopped += auto_extraction.stopped(default_request(tx, chat)) + auto_narration.stopped(tx, chat)
    stopped += auto_repair.stopped(default_request(tx, chat))
    apply_remedy = controls.retry if remedy == "retry" else controls.skip
    for job in stopped:
        if job.state in jobs.STOPPED and not job.dismissed:  # handling an earlier job may have handled this one
            apply_remedy(tx, job, usual=intake.usual_profile)
    reopened = [job for job in stopped if job.automatic and job.state in jobs.ACTIVE and not job.awaits_children]
    allowance.update(tx, chat, spent=sum(_calls_left(tx, job) for job in reopened), exceeded_at=None)
    _start(tx, chat)


def _calls_left(tx: Tx, job: Job) -> int:
    kind = KINDS[job.kind]
    try:
        return intake.dry_run(kind, kind.request_for(tx, job), follow_ups=job.follow_ups).estimate.calls
    except LorewrightError:  # the job's run will report it, without a call
        return 0


def _skip_first(tx: Tx, chat: Chat, stopped: list[Job]) -> None:
    """Skip the first stopped memory. The rest of its catch-up is retried as the same jobs, to keep paid replies."""
    parts = [part for job in stopped if job.awaits_children for part in jobs.children(tx, job, jobs.STOPPED)]
    first = min((job for job in (*stopped, *parts) if not job.awaits_children), key=lanes.place, default=None)
    if first is None:
        return
    parent = next(jobs.ancestors(tx, first), None)
    if ((parent or first).start or 0) <= chats.first_unprocessed(chat) <= (first.end or 0):
        chats.set_boundary(chat, first.end)
    controls.skip(tx, first, usual=intake.usual_profile)
    for chunk in jobs.children(tx, parent, jobs.STOPPED) if parent else ():
        if chunk.state in jobs.STOPPED:  # retrying an earlier chunk may have retried this one
            controls.retry(tx, chunk, usual=intake.usual_profile)
