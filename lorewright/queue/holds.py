"""A hold is the reason why a profile may not start a call now. All code that starts a call checks here first."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.library import profiles
from lorewright.queue import connections, tab_calls
from lorewright.queue.connections import HoldReason

_SLOTS_WITHOUT_A_MODEL = 32

_AN_ACTIVE_JOB = (
    select(Job.seq)
    .where(Job.workspace_id == bindparam("workspace"), Job.state.in_([JobState.QUEUED, JobState.RUNNING]))
    .limit(1)
)

_MESSAGES = {
    HoldReason.PAUSED: "The queue is paused",
    HoldReason.REPLYING: "Waiting until your chat reply is written",
    HoldReason.NO_TAB: "Waiting until a SillyTavern tab is open",
    HoldReason.OUTAGE: "The model's server is down, so one call at a time checks whether it is back",
    HoldReason.RATE_LIMITED: "The provider asked to slow down",
    HoldReason.REQUESTS: "This minute's requests are used up",
    HoldReason.TOKENS: "This minute's tokens are used up",
}


@dataclass(frozen=True)
class Hold:
    reason: HoldReason
    until: float | None = None

    @property
    def message(self) -> str:
        return _MESSAGES[self.reason]


def hold(tx: Tx, name: str | None) -> Hold | None:
    """The hold on this profile's new calls, or `None`. It reads only the workspace's and the profile's rows."""
    if tx.workspace.paused_at:
        return Hold(HoldReason.PAUSED)
    profile = profiles.find(tx, name)
    if name is None or profile is None:
        return None
    connection = profiles.connection(tx, name)
    if connection.resting_for and (connection.resting_until or 0) > tx.now:
        return Hold(HoldReason(connection.resting_for), connection.resting_until)
    if profile.provider == "tab" and not tab_calls.is_tab_open(tx):
        return Hold(HoldReason.NO_TAB)
    if profile.waits_for_replies and (tx.workspace.replying_until or 0) > tx.now:
        return Hold(HoldReason.REPLYING)
    return None


def slots(tx: Tx, name: str | None) -> int:
    """How many calls the profile may make at once, right now."""
    return 0 if hold(tx, name) else concurrency_limit(tx, name)


def concurrency_limit(tx: Tx, name: str | None) -> int:
    """The profile's limit on concurrent calls, ignoring holds. It is lower while the connection is narrowed or down."""
    profile = profiles.find(tx, name)
    if name is None or profile is None:
        return _SLOTS_WITHOUT_A_MODEL
    connection = profiles.connection(tx, name)
    return 1 if connection.down_since else connections.limit(connection, profile)


def is_down(tx: Tx, name: str | None) -> bool:
    return bool(name and profiles.row(tx, name) and profiles.connection(tx, name).down_since)


def for_display(tx: Tx, name: str | None) -> Hold | None:
    """The hold to show to the user. An outage is shown even while a call is allowed through to test the server."""
    return hold(tx, name) or (Hold(HoldReason.OUTAGE) if is_down(tx, name) else None)


def on_job(tx: Tx, job: Job) -> Hold | None:
    """The hold that the job is waiting for, or `None`. A parent shows the hold on its children's profile."""
    if job.stage == Stage.SLOT:
        return for_display(tx, job.pool)
    return for_display(tx, job.caller) if job.stage in (Stage.CHILDREN, Stage.BACKOFF) else None


def pause(tx: Tx, paused: bool) -> None:
    tx.workspace.paused_at = tx.now if paused else None
    tx.jobs_changed = tx.slots_changed = True


def probe_now(tx: Tx) -> None:
    for connection in profiles.by_connection(tx):
        if connection.resting_for == HoldReason.OUTAGE:
            connections.resume(tx, connection)


def set_replying_until(tx: Tx, until: float | None) -> None:
    tx.workspace.replying_until = until
    if tx.scalar(_AN_ACTIVE_JOB, workspace=tx.workspace.id) is not None:
        tx.jobs_changed = tx.slots_changed = True
