"""Every change to a workspace's facts is numbered, so that a reader need fetch only what is new to it."""

import secrets

from lorewright.db.database import Tx
from lorewright.db.tables import FactCounter

_UNCOMMITTED = "facts_changed"


def find(tx: Tx) -> FactCounter | None:
    return tx.row(FactCounter, workspace_id=tx.workspace.id)


def tick(tx: Tx, *, erasing: bool = False) -> int:
    if (clock := find(tx)) is None:
        tx.session.add(clock := FactCounter(workspace_id=tx.workspace.id, ticks=0, era=new_era()))
    clock.ticks += 1
    if erasing:
        clock.era = new_era()
    tx.session.info[_UNCOMMITTED] = True
    return clock.ticks


def has_ticked(tx: Tx) -> bool:
    """If so, what this transaction reads may yet be rolled back."""
    return _UNCOMMITTED in tx.session.info


def new_era() -> str:
    return secrets.token_hex(8)
