"""How hard a model server may be pushed, as its answers teach it."""

from enum import StrEnum

from lorewright.db.database import Tx
from lorewright.db.tables import Connection

_ROUNDS_BEFORE_WIDENING = 4


class HoldReason(StrEnum):
    """Why a connection is not taking a call."""

    PAUSED = "paused"
    REPLYING = "replying"
    OUTAGE = "outage"
    RATE_LIMITED = "rate_limited"
    REQUESTS = "requests_per_minute"
    TOKENS = "tokens_per_minute"


def rest(tx: Tx, connection: Connection, reason: HoldReason, until: float) -> None:
    if until > (connection.resting_until or 0):
        connection.resting_until, connection.resting_for = until, reason
        tx.jobs_changed = True


def wake(tx: Tx, connection: Connection) -> None:
    connection.resting_until = connection.resting_for = None
    tx.jobs_changed = tx.slots_changed = True


def narrow(connection: Connection, accepted: int) -> None:
    """The server turned a call away while it was working on `accepted` others."""
    connection.narrowed_to = max(1, min(accepted, connection.narrowed_to or accepted))
    connection.replies_to_widen = connection.narrowed_to * _ROUNDS_BEFORE_WIDENING


def is_up(tx: Tx, connection: Connection) -> None:
    connection.strikes = 0
    if connection.down_since:
        connection.down_since = None
        tx.jobs_changed = tx.slots_changed = True


def answered(tx: Tx, connection: Connection, max_concurrency: int) -> None:
    """On a healthy connection this changes nothing, and so costs no statement."""
    connection.has_answered = True
    is_up(tx, connection)
    if connection.resting_for in (HoldReason.OUTAGE, HoldReason.TOKENS):  # a reply mostly takes less than was set aside
        wake(tx, connection)
    if connection.narrowed_to:
        connection.replies_to_widen -= 1
        if connection.replies_to_widen <= 0:
            wider = connection.replies_to_widen = connection.narrowed_to + 1
            connection.narrowed_to = wider if wider < max_concurrency else None
            tx.slots_changed = True
