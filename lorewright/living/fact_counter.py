"""Counting the changes to a workspace's facts, so that a reader fetches only the new ones."""

import secrets

from lorewright.db.database import Tx

_UNCOMMITTED = "facts_changed"


def tick(tx: Tx, *, erasing: bool = False) -> int:
    workspace = tx.workspace
    workspace.fact_ticks += 1
    if erasing or workspace.fact_era is None:
        workspace.fact_era = secrets.token_hex(8)
    tx.session.info[_UNCOMMITTED] = True
    return workspace.fact_ticks


def has_ticked(tx: Tx) -> bool:
    """Whether this transaction has changed facts, in which case what it reads may still be rolled back."""
    return _UNCOMMITTED in tx.session.info
