"""Requests and tokens per minute, over a window that slides, so that no minute holds more than its share."""

from sqlalchemy import bindparam, select

from lorewright.db.database import Tx
from lorewright.db.tables import Connection, Spending
from lorewright.queue import connections, daily_cap
from lorewright.queue.connections import HoldReason

_WINDOW = 61
"""A second over, because the server counts a call from when it arrives."""

_RECENT = (
    select(Spending.at, Spending.prompt_tokens + Spending.completion_tokens)
    .filter_by(workspace_id=bindparam("workspace"), connection_id=bindparam("connection"))
    .where(Spending.at > bindparam("since"))
    .order_by(Spending.at.desc())
)


def applies(tx: Tx, connection: Connection) -> bool:
    """Otherwise a call need not ask before it starts."""
    return bool(connection.requests_per_minute or connection.tokens_per_minute or tx.workspace.daily_cap)


def admit(tx: Tx, expected: Spending) -> bool:
    """Set the call's share aside, or else rest its connection until there is room. The daily cap raises."""
    daily_cap.require_room(tx, expected.prompt_tokens, expected.cost)
    connection = tx.session.get_one(Connection, expected.connection_id)
    tokens = expected.prompt_tokens + expected.completion_tokens
    # Going back in time, the first call that would not fit beside this one is the one that has to leave the window.
    for requests, (at, spent) in enumerate(recent(tx, connection), start=2):
        tokens += spent
        too_many = requests > (connection.requests_per_minute or requests)
        if too_many or (spent and tokens > (connection.tokens_per_minute or tokens)):
            connections.rest(tx, connection, HoldReason.REQUESTS if too_many else HoldReason.TOKENS, at + _WINDOW)
            return False
    expected.at = tx.now
    tx.session.add(expected)
    return True


def recent(tx: Tx, connection: Connection) -> list[tuple[float, int]]:
    """When each call of the last minute began, and its tokens. Newest first."""
    window = {"workspace": tx.workspace.id, "connection": connection.id, "since": tx.now - _WINDOW}
    return [(at, tokens) for at, tokens in tx.session.execute(_RECENT, window)]
