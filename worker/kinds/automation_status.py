"""Where one piece of automation stands. It is derived each time, from the story and the ledger."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.documented import Documented
from lorewright.errors import LorewrightError, Problem
from lorewright.queue import lanes, pauses
from worker.engine.kind import Params, Request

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


class Automation(BaseModel):
    memory: AutomationStatus
    living: AutomationStatus
    trackers: list[TrackerStatus]
    warnings: list[Problem]


def about(tx: Tx, chat: Chat) -> Request[Params]:
    """The chat's settings and profile, as a job that named no profile would see them."""
    return Request(tx, chat, Params(), tx.workspace.default_profile)


def held_back(
    tx: Tx, chat: Chat, lane: str, first_undone: int, require_ready: Callable[[], None], *, but_for: Job | None = None
) -> AutomationStatus | None:
    """What keeps a new job out of this lane, if anything does."""
    return running(tx, chat, lane, but_for) or unable(tx, chat, lane, first_undone, require_ready)


def unable(
    tx: Tx, chat: Chat, lane: str, first_undone: int, require_ready: Callable[[], None]
) -> AutomationStatus | None:
    return paused_by(pauses.cause(tx, chat, lane, first_undone)) or postponed(require_ready)


def running(tx: Tx, chat: Chat, lane: str, but_for: Job | None) -> AutomationStatus | None:
    holder = next((job for job in lanes.holders(tx, chat, lane) if job is not but_for), None)
    return AutomationStatus(state="running", job=holder.id) if holder else None


def paused_by(cause: Job | None) -> AutomationStatus | None:
    """A pause waits for the user's word on a job."""
    if cause is None:
        return None
    return AutomationStatus(state="paused", job=cause.id, reason=Problem(**cause.error) if cause.error else _CANCELED)


def postponed(require_ready: Callable[[], None]) -> AutomationStatus | None:
    """A postponement ends by itself once its cause has gone."""
    try:
        require_ready()
    except LorewrightError as error:
        return AutomationStatus(state="postponed", reason=error.problem)
    return None


def countdown(messages_to_go: int) -> AutomationStatus:
    return AutomationStatus(state="waiting" if messages_to_go > 0 else "due", messages_to_go=max(messages_to_go, 0))
