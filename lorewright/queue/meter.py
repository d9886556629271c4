"""Limits on requests and tokens per minute, measured over a sliding window."""

from sqlalchemy import bindparam, select

from lorewright.db.database import Tx
from lorewright.db.tables import Connection, Spending
from lorewright.queue import connections, daily_cap
from lorewright.queue.connections import HoldReason

_WINDOW = 61
"""One second more than a minute, because the server counts a call from when it arrives."""

_RECENT = (
    select(Spending.at, Spending.prompt_tokens + Spending.completion_tokens)
    .filter_by(workspace_id=bindparam("workspace"), connection_id=bindparam("connection"))
    .where(Spending.at > bindparam("since"))
    .order_by(Spending.at.desc())
)


def applies(tx: Tx, connection: Connection) -> bool:
    """Whether a rate limit or daily cap is set. If none is, a call can start without `admit`."""
    return bool(connection.requests_per_minute or connection.tokens_per_minute or tx.workspace.daily_cap)


def admit(tx: Tx, expected: Spending) -> bool:
    """Reserve the call's share, or suspend the connection and return False. Raises `Conflict` at the daily cap."""
    daily_cap.require_room(tx, expected.profile, expected.prompt_tokens, expected.cost)
    connection = tx.session.get_one(Connection, expected.connection_id)
    tokens = expected.prompt_tokens + expected.completion_tokens
    # From newest to oldest, find the first call that leaves no room for this one, and wait until it leaves the window.
    for requests, (at, spent) in enumerate(recent(tx, connection), start=2):
        tokens += spent
        too_many = requests > (connection.requests_per_minute or requests)
        if too_many or (spent and tokens > (connection.tokens_per_minute or tokens)):
            connections.suspend(tx, connection, HoldReason.REQUESTS if too_many else HoldReason.TOKENS, at + _WINDOW)
            return False
    expected.at = tx.now
    tx.session.add(expected)
    return True


def recent(tx: Tx, connection: Connection) -> list[tuple[float, int]]:
    """The start time and tokens of each call in the last minute, newest first."""
    window = {"workspace": tx.workspace.id, "connection": connection.id, "since": tx.now - _WINDOW}
    return [(at, tokens) for at, tokens in tx.session.execute(_RECENT, window)]
