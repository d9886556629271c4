"""The state of a connection to a model server: pauses, outages and a reduced limit on concurrent calls."""

from enum import StrEnum

from lorewright.db.database import Tx
from lorewright.db.tables import Connection

_ROUNDS_BEFORE_WIDENING = 4
_ROUNDS_AFTER_A_TIMEOUT = 50


class HoldReason(StrEnum):
    """Why a connection is not taking a call."""

    PAUSED = "paused"
    REPLYING = "replying"
    NO_TAB = "no_tab"
    OUTAGE = "outage"
    RATE_LIMITED = "rate_limited"
    REQUESTS = "requests_per_minute"
    TOKENS = "tokens_per_minute"


def suspend(tx: Tx, connection: Connection, reason: HoldReason, until: float) -> None:
    if until > (connection.resting_until or 0):
        connection.resting_until, connection.resting_for = until, reason
        tx.jobs_changed = True


def resume(tx: Tx, connection: Connection) -> None:
    connection.resting_until = connection.resting_for = None
    tx.jobs_changed = tx.slots_changed = True


def narrow(connection: Connection, accepted: int) -> None:
    """Lower the limit on concurrent calls, after the server refused one while it worked on `accepted` others."""
    connection.narrowed_to = max(1, min(accepted, connection.narrowed_to or accepted))
    connection.replies_to_widen = connection.narrowed_to * _ROUNDS_BEFORE_WIDENING


def narrow_after_timeout(connection: Connection, in_use: int) -> None:
    """Halve the limit on concurrent calls. It stays low for long, since finding it too high takes a whole timeout."""
    narrow(connection, in_use // 2)
    connection.replies_to_widen = (connection.narrowed_to or 1) * _ROUNDS_AFTER_A_TIMEOUT


def mark_up(tx: Tx, connection: Connection) -> None:
    connection.strikes = 0
    if connection.down_since:
        connection.down_since = None
        tx.jobs_changed = tx.slots_changed = True


def record_reply(tx: Tx, connection: Connection, max_concurrency: int) -> None:
    """Record a reply, which ends an outage and slowly raises a lowered limit. A healthy connection is unchanged."""
    connection.has_answered = True
    mark_up(tx, connection)
    if connection.resting_for in (HoldReason.OUTAGE, HoldReason.TOKENS):  # a reply often uses less than reserved
        resume(tx, connection)
    if connection.narrowed_to:
        connection.replies_to_widen -= 1
        if connection.replies_to_widen <= 0:
            wider = connection.replies_to_widen = connection.narrowed_to + 1
            connection.narrowed_to = wider if wider < max_concurrency else None
            tx.slots_changed = True
