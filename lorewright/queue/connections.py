"""The state of a connection to a model server: pauses, outages and the limit on concurrent calls."""

from enum import StrEnum

from lorewright.db.database import Tx
from lorewright.db.tables import Connection
from lorewright.llm.profile import USUAL_CONCURRENCY, Profile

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


def narrowed_to(connection: Connection) -> int | None:
    """The limit that binds every profile, because the server has refused a call."""
    return connection.found_limit if connection.replies_to_widen else None


def limit(connection: Connection, profile: Profile) -> int:
    """How many calls the profile may make at once on a server that is up."""
    if profile.finds_its_concurrency:
        return min(profile.highest_concurrency, connection.found_limit or USUAL_CONCURRENCY)
    return min(profile.highest_concurrency, narrowed_to(connection) or profile.highest_concurrency)


def narrow(connection: Connection, accepted: int) -> None:
    """Lower the limit on concurrent calls, after the server refused one while it worked on `accepted` others."""
    connection.found_limit = max(1, min(accepted, narrowed_to(connection) or accepted))
    connection.replies_to_widen = connection.found_limit * _ROUNDS_BEFORE_WIDENING


def narrow_after_timeout(connection: Connection, in_use: int) -> None:
    """Halve the limit on concurrent calls. It stays low for long, since finding it too high takes a whole timeout."""
    narrow(connection, in_use // 2)
    connection.replies_to_widen = (connection.found_limit or 1) * _ROUNDS_AFTER_A_TIMEOUT


def mark_up(tx: Tx, connection: Connection) -> None:
    connection.strikes = 0
    if connection.down_since:
        connection.down_since = None
        tx.jobs_changed = tx.slots_changed = True


def record_reply(tx: Tx, connection: Connection) -> None:
    """Record a reply, which ends an outage. A healthy connection is unchanged."""
    connection.has_answered = True
    mark_up(tx, connection)
    if connection.resting_for in (HoldReason.OUTAGE, HoldReason.TOKENS):  # a reply often uses less than reserved
        resume(tx, connection)


def widen(tx: Tx, connection: Connection, profile: Profile) -> None:
    """Raise the limit after a reply: slowly if the server has refused a call, and otherwise by one."""
    if narrowed := narrowed_to(connection):
        connection.replies_to_widen -= 1
        if connection.replies_to_widen <= 0:
            wider = connection.found_limit = narrowed + 1
            connection.replies_to_widen = wider if wider < profile.highest_concurrency else 0
            tx.slots_changed = True
    elif profile.finds_its_concurrency and (now := limit(connection, profile)) < profile.highest_concurrency:
        connection.found_limit, connection.replies_to_widen, tx.slots_changed = now + 1, 0, True
