"""Why a profile's connection is not taking a call now, and until when. Everything that starts a call asks here."""

from dataclasses import dataclass

from lorewright.db.database import Tx
from lorewright.db.tables import Job, Stage
from lorewright.library import profiles
from lorewright.queue import connections
from lorewright.queue.connections import HoldReason

_SLOTS_WITHOUT_A_MODEL = 32

_WORDS = {
    HoldReason.PAUSED: "The queue is paused",
    HoldReason.REPLYING: "Waiting until your chat reply is written",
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
        return _WORDS[self.reason]


def hold(tx: Tx, name: str | None) -> Hold | None:
    """What keeps every new call of this profile back. It reads only rows that the caller has loaded anyway."""
    if tx.workspace.paused_at:
        return Hold(HoldReason.PAUSED)
    profile = profiles.find(tx, name)
    if name is None or profile is None:
        return None
    connection = profiles.connection(tx, name)
    if connection.resting_for and (connection.resting_until or 0) > tx.now:
        return Hold(HoldReason(connection.resting_for), connection.resting_until)
    if profile.waits_for_replies and (tx.workspace.replying_until or 0) > tx.now:
        return Hold(HoldReason.REPLYING)
    return None


def slots(tx: Tx, name: str | None) -> int:
    """How many calls the profile may make at once, right now."""
    return 0 if hold(tx, name) else width(tx, name)


def width(tx: Tx, name: str | None) -> int:
    """The same when nothing holds it back: its own limit, or less if its connection is narrowed or down."""
    profile = profiles.find(tx, name)
    if name is None or profile is None:
        return _SLOTS_WITHOUT_A_MODEL
    connection = profiles.connection(tx, name)
    return (
        1 if connection.down_since else min(profile.max_concurrency, connection.narrowed_to or profile.max_concurrency)
    )


def is_down(tx: Tx, name: str | None) -> bool:
    return bool(name and profiles.row(tx, name) and profiles.connection(tx, name).down_since)


def shown(tx: Tx, name: str | None) -> Hold | None:
    """For the user, an outage lasts through its probes."""
    return hold(tx, name) or (Hold(HoldReason.OUTAGE) if is_down(tx, name) else None)


def on_job(tx: Tx, job: Job) -> Hold | None:
    """A parent waits for what its parts wait for."""
    if job.stage == Stage.SLOT:
        return shown(tx, job.pool)
    return shown(tx, job.caller) if job.stage in (Stage.CHILDREN, Stage.BACKOFF) else None


def pause(tx: Tx, paused: bool) -> None:
    tx.workspace.paused_at = tx.now if paused else None
    tx.jobs_changed = tx.slots_changed = True


def probe_now(tx: Tx) -> None:
    for connection in profiles.by_connection(tx):
        if connection.resting_for == HoldReason.OUTAGE:
            connections.wake(tx, connection)


def replying(tx: Tx, until: float | None) -> None:
    tx.workspace.replying_until = until
    tx.jobs_changed = tx.slots_changed = True
