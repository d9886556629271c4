"""Slots: which of the jobs that could run are sent to a worker now."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import bindparam, func, select

from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.library import profiles
from lorewright.queue import holds, jobs

_NO_MODEL = ""

_OFFERED = select(Job).filter_by(workspace_id=bindparam("workspace"), stage=Stage.SLOT)
_IN_POOL = _OFFERED.filter_by(pool=bindparam("pool")).order_by(Job.turn, Job.seq)
_NEXT_IN_POOL = _IN_POOL.limit(bindparam("count"))
_CURRENT_TURN = _IN_POOL.with_only_columns(Job.turn).limit(1)
_NEXT_TO_SAVE = _IN_POOL.where(Job.changes.is_not(None))
_POOLS = _OFFERED.with_only_columns(Job.pool).order_by(Job.pool).limit(1)
_FIRST_POOL, _POOL_AFTER = _POOLS, _POOLS.where(Job.pool > bindparam("pool"))
_HELD_BY_POOL = (
    select(Job.pool, func.count() + func.sum(Job.borrowed_slots))
    .where(Job.workspace_id == bindparam("workspace"), Job.stage.in_(jobs.IN_A_SLOT))
    .group_by(Job.pool)
)


def offer(tx: Tx, runnable: Sequence[Job]) -> None:
    """Fair queuing: a batch takes one turn in each round from the current one on, so nobody waits out a catch-up."""
    next_turn: dict[str, int] = {}
    for job in runnable:
        pool = job.caller if job.caller and job.calls_model and job.changes is None else _NO_MODEL
        if pool not in next_turn:
            next_turn[pool] = tx.scalar(_CURRENT_TURN, workspace=tx.workspace.id, pool=pool) or 0
        job.pool, job.turn = pool, next_turn[pool]
        next_turn[pool] += 1
        jobs.move(tx, job, JobState.QUEUED, Stage.SLOT)


def fill_slots(tx: Tx, resend_after: float) -> None:
    """Runs at the end of every transaction that freed or asked for a slot, so no job waits for the reconciler."""
    waiting = list(_waiting_pools(tx))
    if not waiting:
        return
    if tx.workspace.paused_at:  # what is already paid for is still saved
        for job in tx.all(_NEXT_TO_SAVE, workspace=tx.workspace.id, pool=_NO_MODEL):
            send(tx, job, resend_after)
        return
    held = _held(tx)
    for job, _ in _next_up(tx, held, {pool: pool for pool in waiting}):
        send(tx, job, resend_after)
    for job, via in _next_up(tx, held, _detours(tx, waiting)):
        job.fallback = job.pool = via
        send(tx, job, resend_after)


def _next_up(tx: Tx, held: Counter[str], routes: dict[str, str]) -> Iterator[tuple[Job, str]]:
    """The jobs that get a slot, each with the profile whose slot it is. `routes` names that profile for each pool."""
    connection_of = {via: _connection(tx, via) for via in routes.values()}
    own = {via: holds.slots(tx, via) - held[via] for via in connection_of}
    shared = _free_by_connection(tx, held, connection_of)
    # Turns are counted within a pool, so between pools the one that holds fewer slots goes first.
    candidates = [
        ((place, job.turn, job.seq), job, via)
        for pool, via in routes.items()
        if (free := min(own[via], shared[connection_of[via]])) > 0
        for place, job in enumerate(tx.all(_NEXT_IN_POOL, workspace=tx.workspace.id, pool=pool, count=free), held[via])
        if via == pool or job.fallback is None
    ]
    for _, job, via in sorted(candidates, key=lambda each: each[0]):
        if own[via] > 0 and shared[connection_of[via]] > 0:
            own[via] -= 1
            shared[connection_of[via]] -= 1
            held[via] += 1
            yield job, via


def _free_by_connection(tx: Tx, held: Counter[str], waiting: Iterable[str]) -> Counter[str]:
    """A connection takes as many calls as the widest of the pools that use it or wait for it."""
    widest: Counter[str] = Counter()
    for pool in {*held, *waiting}:
        connection = _connection(tx, pool)
        widest[connection] = max(widest[connection], holds.width(tx, pool))
    widest.subtract(_by_connection(tx, held))
    return widest


def _detours(tx: Tx, pools: Sequence[str]) -> dict[str, str]:
    """While a server is down, jobs that would wait for it go to the fallback, if the user named one."""
    down = [pool for pool in pools if holds.is_down(tx, pool)]
    return {pool: via for pool in down if (via := profiles.get(tx, pool).fallback) and not holds.is_down(tx, via)}


def borrow_slots(tx: Tx, job: Job, wanted: int) -> int:
    """Up to `wanted` more slots for a running job, until it next moves. It gets only those that nobody is using."""
    held = _held(tx)
    shared = _free_by_connection(tx, held, [job.pool])[_connection(tx, job.pool)]
    free = min(holds.slots(tx, job.pool) - held[job.pool], shared) + job.borrowed_slots
    job.borrowed_slots = max(0, min(wanted, free))
    return job.borrowed_slots


def in_use(tx: Tx, name: str) -> int:
    """How many slots of this profile's connection are held."""
    return _by_connection(tx, _held(tx))[_connection(tx, name)]


def free_slot(tx: Tx, job: Job) -> None:
    """It then holds none at all. Counted among those without a model, jobs waiting to save would starve the rest."""
    job.pool, job.borrowed_slots, tx.slots_changed = _NO_MODEL, -1, True


def send(tx: Tx, job: Job, resend_after: float) -> None:
    jobs.move(tx, job, JobState.QUEUED, Stage.SENT, due_at=tx.now + resend_after)
    tx.outbox.append(job)


def _connection(tx: Tx, name: str) -> str:
    stored = profiles.row(tx, name) if name else None
    return stored.connection.key if stored else _NO_MODEL


def _held(tx: Tx) -> Counter[str]:
    """How many slots each pool holds."""
    counts = tx.rows(_HELD_BY_POOL, workspace=tx.workspace.id)
    return Counter({pool: int(count) for pool, count in counts})  # PostgreSQL sums to a decimal


def _by_connection(tx: Tx, held: Counter[str]) -> Counter[str]:
    busy: Counter[str] = Counter()
    for pool, count in held.items():
        busy[_connection(tx, pool)] += count
    return busy


def _waiting_pools(tx: Tx) -> Iterator[str]:
    """One index probe a pool, where DISTINCT would read every waiting job."""
    pool = tx.scalar(_FIRST_POOL, workspace=tx.workspace.id)
    while pool is not None:
        yield pool
        pool = tx.scalar(_POOL_AFTER, workspace=tx.workspace.id, pool=pool)
