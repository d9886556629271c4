"""A counter of the changes to a workspace's facts, so that a reader fetches only the new ones."""

import secrets

from lorewright.db.database import Tx
from lorewright.db.tables import FactCounter

_UNCOMMITTED = "facts_changed"


def find(tx: Tx) -> FactCounter | None:
    return tx.row(FactCounter, workspace_id=tx.workspace.id)


def tick(tx: Tx, *, erasing: bool = False) -> int:
    if (counter := find(tx)) is None:
        tx.session.add(counter := FactCounter(workspace_id=tx.workspace.id, ticks=0, era=new_era()))
    counter.ticks += 1
    if erasing:
        counter.era = new_era()
    tx.session.info[_UNCOMMITTED] = True
    return counter.ticks


def era(tx: Tx) -> str | None:
    """A value that changes whenever facts are erased."""
    return counter.era if (counter := find(tx)) else None


def has_ticked(tx: Tx) -> bool:
    """Whether this transaction has changed facts, in which case what it reads may still be rolled back."""
    return _UNCOMMITTED in tx.session.info


def new_era() -> str:
    return secrets.token_hex(8)
