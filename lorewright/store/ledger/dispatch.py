"""Slots: which of the jobs that could run are sent to a worker now."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, func, select

from lorewright.llm.profile import Profile
from lorewright.store import profiles
from lorewright.store.database import Tx
from lorewright.store.ledger import jobs
from lorewright.store.tables import Connection, Job, Stage, State

_NO_MODEL = ""
_SLOTS_WITHOUT_A_MODEL = 8


_OFFERED = select(Job).filter_by(workspace_id=bindparam("workspace"), stage=Stage.SLOT)
_NEXT_IN_POOL = _OFFERED.filter_by(pool=bindparam("pool")).order_by(Job.turn, Job.seq).limit(bindparam("count"))
_FIRST_POOL = _OFFERED.with_only_columns(Job.pool).order_by(Job.pool).limit(1)
_POOL_AFTER = _FIRST_POOL.where(Job.pool > bindparam("pool"))
_HELD_BY_POOL = (
    select(Job.pool, func.count() + func.sum(Job.borrowed_slots))
    .where(Job.workspace_id == bindparam("workspace"), Job.stage.in_(jobs.IN_A_SLOT))
    .group_by(Job.pool)
)


def offer(tx: Tx, runnable: Sequence[Job]) -> None:
    """Fair queuing: a batch takes one turn in each round from the current one on, so nobody waits out a catch-up."""
    next_turn: dict[str, int] = {}
    for job in runnable:
        pool = job.profile if job.profile and job.calls_model and job.changes is None else _NO_MODEL
        if pool not in next_turn:
            current = tx.one(_NEXT_IN_POOL, workspace=tx.workspace.id, pool=pool, count=1)
            next_turn[pool] = current.turn if current else 0
        job.pool, job.turn = pool, next_turn[pool]
        next_turn[pool] += 1
        jobs.move(tx, job, State.QUEUED, Stage.SLOT)


def fill_slots(tx: Tx, resend_after: float) -> None:
    """Runs at the end of every transaction that freed or asked for a slot, so no job waits for the reconciler."""
    waiting = list(_waiting_pools(tx))
    if not waiting:
        return
    busy = _busy(tx)
    profile_of = {pool: profiles.find(tx, pool) for pool in waiting}
    connection_of = {pool: _connection(profile) for pool, profile in profile_of.items()}
    limit = {pool: slots(tx, profile_of[pool]) for pool in waiting}
    candidates = [
        job
        for pool in waiting
        if (free := limit[pool] - busy[connection_of[pool]]) > 0
        for job in tx.all(_NEXT_IN_POOL, workspace=tx.workspace.id, pool=pool, count=free)
    ]
    for job in sorted(candidates, key=lambda job: (job.turn, job.seq)):
        if busy[connection_of[job.pool]] < limit[job.pool]:
            busy[connection_of[job.pool]] += 1
            send(tx, job, resend_after)


def borrow_slots(tx: Tx, job: Job, wanted: int) -> int:
    """Up to `wanted` more slots for a running job, until it next moves. It gets only those that nobody is using."""
    profile = profiles.find(tx, job.pool)
    free = slots(tx, profile) - _busy(tx)[_connection(profile)] + job.borrowed_slots
    job.borrowed_slots = max(0, min(wanted, free))
    return job.borrowed_slots


def free_slot(tx: Tx, job: Job) -> None:
    job.pool, tx.slots_changed = _NO_MODEL, True


def send(tx: Tx, job: Job, resend_after: float) -> None:
    jobs.move(tx, job, State.QUEUED, Stage.SENT, due_at=tx.now + resend_after)
    tx.outbox.append(job)


def slots(tx: Tx, profile: Profile | None) -> int:
    if profile is None:
        return _SLOTS_WITHOUT_A_MODEL
    connection = tx.row(Connection, workspace_id=tx.workspace.id, key=profile.connection)
    return 0 if connection and (connection.resting_until or 0) > tx.now else profile.max_concurrency


def rest(tx: Tx, profile: Profile, until: float) -> None:
    connection = tx.session.merge(Connection(workspace_id=tx.workspace.id, key=profile.connection))
    connection.resting_until = max(until, connection.resting_until or 0)


def _connection(profile: Profile | None) -> str:
    return profile.connection if profile else _NO_MODEL


def _busy(tx: Tx) -> Counter[str]:
    """How many slots of each connection are held."""
    busy: Counter[str] = Counter()
    for pool, count in tx.session.execute(_HELD_BY_POOL, {"workspace": tx.workspace.id}).all():
        busy[_connection(profiles.find(tx, pool))] += int(count)  # PostgreSQL sums to a decimal
    return busy


def _waiting_pools(tx: Tx) -> Iterator[str]:
    """One index probe a pool, where DISTINCT would read every waiting job."""
    pool = tx.one(_FIRST_POOL, workspace=tx.workspace.id)
    while pool is not None:
        yield pool
        pool = tx.one(_POOL_AFTER, workspace=tx.workspace.id, pool=pool)
