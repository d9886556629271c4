"""The status of one piece of automation. It is not stored, but derived from the chat and its jobs."""

from collections.abc import Callable
from typing import Literal

from sqlalchemy import select

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.documented import Documented
from lorewright.errors import LorewrightError, Problem
from lorewright.queue import jobs, lanes, pauses
from worker.engine.kind import Estimate, Params, Request

REMEMBER_JOB, REPAIR_JOB = "remember", "memory_repair"

_CANCELED = Problem(code="canceled", message="Its last job was canceled.", hint="Retry or dismiss that job.")


class AutomationStatus(Documented):
    state: Literal["off", "waiting", "due", "running", "paused", "postponed"]
    reason: Problem | None = None
    job: str | None = None
    """The job that is running, or the one that caused the pause."""
    messages_to_go: int | None = None


class TrackerStatus(AutomationStatus):
    prompt: str
    title: str


class BacklogPart(Documented):
    kind: str
    title: str
    start: int | None
    end: int | None
    estimate: Estimate
    """It includes the jobs that follow this one."""


class Backlog(Documented):
    estimate: Estimate
    parts: list[BacklogPart]
    """One for each job that a yes would submit."""
    declined: bool
    """Whether the user has answered "not now". The backlog can still be run."""


class Automation(Documented):
    memory: AutomationStatus
    living: AutomationStatus
    repair: AutomationStatus
    trackers: list[TrackerStatus]
    warnings: list[Problem]
    backlog: Backlog | None
    """The work that was over `unasked_calls`, and waits for a yes."""


def default_request(tx: Tx, chat: Chat) -> Request[Params]:
    """Return a request with the chat's settings and the default profile, as for a job that names no profile."""
    return Request(tx, chat, Params(), tx.workspace.default_profile)


def reading_job(tx: Tx, chat: Chat) -> Job | None:
    """The job that is reading the chat's past, if one is."""
    active = select(Job).filter_by(chat_id=chat.id, kind=REMEMBER_JOB)
    return tx.first(active.where(jobs.in_states(chat.workspace_id, jobs.ACTIVE)))


def blocking_status(
    tx: Tx,
    chat: Chat,
    lane: str,
    first_undone: int,
    require_ready: Callable[[], None],
    *,
    ignoring_job: Job | None = None,
) -> AutomationStatus | None:
    """Return the status that keeps a new job out of this lane (running, paused or postponed), if any."""
    return running(tx, chat, lane, ignoring_job) or paused_or_postponed(tx, chat, lane, first_undone, require_ready)


def paused_or_postponed(
    tx: Tx, chat: Chat, lane: str, first_undone: int, require_ready: Callable[[], None]
) -> AutomationStatus | None:
    return paused_by(pauses.cause(tx, chat, lane, first_undone)) or postponed(require_ready)


def running(tx: Tx, chat: Chat, lane: str, ignoring_job: Job | None) -> AutomationStatus | None:
    holder = next((job for job in lanes.holders(tx, chat, lane) if job is not ignoring_job), None)
    return AutomationStatus(state="running", job=holder.id) if holder else None


def paused_by(cause: Job | None) -> AutomationStatus | None:
    """Return the paused status for a stopped job. A pause lasts until the user retries, skips or dismisses it."""
    if cause is None:
        return None
    return AutomationStatus(state="paused", job=cause.id, reason=Problem(**cause.error) if cause.error else _CANCELED)


def postponed(require_ready: Callable[[], None]) -> AutomationStatus | None:
    """Return the postponed status if `require_ready` raises. A postponement ends by itself with its cause."""
    try:
        require_ready()
    except LorewrightError as error:
        return AutomationStatus(state="postponed", reason=error.problem)
    return None


def countdown(messages_to_go: int) -> AutomationStatus:
    return AutomationStatus(state="waiting" if messages_to_go > 0 else "due", messages_to_go=max(messages_to_go, 0))
