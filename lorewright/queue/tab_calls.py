"""Model calls that wait for a SillyTavern tab. A worker posts one, and one tab claims and answers it.

The row outlives both sides. If the tab goes, its claim lapses and another tab takes the call. If the worker dies, the
job's next attempt finds the same row, so the answer is paid for once.
"""

import secrets

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lorewright.db.database import Tx
from lorewright.db.tables import Job, Stage, TabCall
from lorewright.jsontext import JsonObject
from lorewright.library import profiles

_TRUSTED_FOR = 30
"""Seconds for which a tab counts as open, and keeps its claim, after it was last heard from."""
_RENEWED_BELOW = 20
_AFTER_A_DISCONNECT = 3
_KEPT_FOR = 86_400


def is_needed(tx: Tx) -> bool:
    return any(profiles.get(tx, name).provider == "tab" for name in profiles.names(tx))


def is_tab_open(tx: Tx) -> bool:
    return (tx.workspace.tab_open_until or 0) > tx.now


def needs_renewal(tx: Tx, *, call: TabCall | None = None) -> bool:
    """Whether hearing from a tab is worth a write. Tabs report far more often than their time runs out."""
    times = [tx.workspace.tab_open_until, *([call.claimed_until] if call else [])]
    return any((until or 0) < tx.now + _RENEWED_BELOW for until in times)


def renew(tx: Tx, call: TabCall | None = None) -> None:
    """Note that a tab is open, which starts the jobs that waited for one, and extend its claim on `call`."""
    if not is_tab_open(tx):
        tx.jobs_changed = tx.slots_changed = True
    tx.workspace.tab_open_until = tx.now + _TRUSTED_FOR
    if call:
        call.claimed_until = tx.now + _TRUSTED_FOR


def post(tx: Tx, key: str, job_seq: int | None, request: JsonObject, owner: str) -> None:
    """Offer a call to the tabs, or take over the one that an earlier attempt left."""
    call = find(tx, key) or TabCall(
        workspace_id=tx.workspace.id, key=key, job_seq=job_seq, request=request, created_at=tx.now
    )
    call.owner = owner
    tx.session.add(call)


def find(tx: Tx, key: str) -> TabCall | None:
    return tx.row(TabCall, workspace_id=tx.workspace.id, key=key)


def withdraw(tx: Tx, key: str, owner: str) -> None:
    if (call := find(tx, key)) and call.owner == owner:
        tx.session.delete(call)


def next_unclaimed(tx: Tx) -> TabCall | None:
    """The oldest call that no tab holds and that a worker waits for."""
    unanswered = select(TabCall).filter_by(workspace_id=tx.workspace.id).where(TabCall.answer.is_(None))
    awaited = unanswered.outerjoin(Job).where(TabCall.job_seq.is_(None) | (Job.stage == Stage.WORKING))
    return tx.first(awaited.where(TabCall.claimed_until <= tx.now).order_by(TabCall.id))


def claim(tx: Tx) -> TabCall | None:
    """Give the next call a new claim. The token of any earlier claim stops working."""
    if call := next_unclaimed(tx):
        call.claim = secrets.token_hex(16)
    renew(tx, call)
    return call


def held_by(tx: Tx, claim: str) -> TabCall | None:
    """The call that still wants an answer under this claim. A lapsed claim works until another tab takes the call."""
    held = select(TabCall).filter_by(workspace_id=tx.workspace.id, claim=claim)
    return tx.first(held.where(TabCall.answer.is_(None)))


def note_disconnect(tx: Tx, claim: str) -> None:
    """Let the claim lapse soon. Its tab was probably closed or reloaded, but the network may only have hiccuped."""
    if call := held_by(tx, claim):
        call.claimed_until = tx.now + _AFTER_A_DISCONNECT


def prune(session: Session, now: float) -> None:
    """Delete the calls that a dead worker left and no attempt came back for."""
    left = delete(TabCall).where(TabCall.created_at < now - _KEPT_FOR, TabCall.claimed_until < now)
    session.execute(left.execution_options(synchronize_session=False))
