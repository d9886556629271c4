"""Slots decide which runnable jobs are sent to a worker now. A pool is the jobs that use one profile's slots."""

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
    .where(Job.workspace_id == bindparam("workspace"), jobs.is_one_of(Job.stage, jobs.IN_A_SLOT))
    .group_by(Job.pool)
)


def offer(tx: Tx, runnable: Sequence[Job]) -> None:
    """Queue the jobs for a slot. Each gets a later turn than the one before, so a large batch cannot starve others."""
    next_turn: dict[str, int] = {}
    for job in runnable:
        pool = job.caller if job.caller and job.calls_model and job.changes is None else _NO_MODEL
        if pool not in next_turn:
            next_turn[pool] = tx.scalar(_CURRENT_TURN, workspace=tx.workspace.id, pool=pool) or 0
        job.pool, job.turn = pool, next_turn[pool]
        next_turn[pool] += 1
        jobs.move(tx, job, JobState.QUEUED, Stage.SLOT)
        if job.changes is not None:
            tx.ready_to_save.append(job)


def fill_slots(tx: Tx, resend_after: float) -> list[str]:
    """Send waiting jobs to the free slots, and return the pools that had waiting jobs and have no slot left.

    This runs at the end of every transaction that freed or requested a slot.
    """
    waiting = list(_waiting_pools(tx))
    if not waiting:
        return []
    if tx.workspace.paused_at:  # results that are already paid for are still saved
        for job in tx.all(_NEXT_TO_SAVE, workspace=tx.workspace.id, pool=_NO_MODEL):
            send(tx, job, resend_after)
        return waiting
    held = _held(tx)
    for job, _ in _assign_slots(tx, held, {pool: pool for pool in waiting}):
        send(tx, job, resend_after)
    for job, via in _assign_slots(tx, held, _fallback_routes(tx, waiting)):
        job.fallback = job.pool = via
        send(tx, job, resend_after)
    return [pool for pool in waiting if held[pool] >= holds.slots(tx, pool)]


def _assign_slots(tx: Tx, held: Counter[str], routes: dict[str, str]) -> Iterator[tuple[Job, str]]:
    """Yield each job that gets a slot, with the profile that provides it. `routes` names that profile for each pool."""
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
    """The free slots of each connection. Its limit is the highest limit of the pools that use it or wait for it."""
    widest: Counter[str] = Counter()
    for pool in {*held, *waiting}:
        connection = _connection(tx, pool)
        widest[connection] = max(widest[connection], holds.concurrency_limit(tx, pool))
    widest.subtract(_by_connection(tx, held))
    return widest


def _fallback_routes(tx: Tx, pools: Sequence[str]) -> dict[str, str]:
    """Map each pool whose server is down to its fallback profile, if it has one that is up."""
    down = [pool for pool in pools if holds.is_down(tx, pool)]
    return {pool: via for pool in down if (via := profiles.get(tx, pool).fallback) and not holds.is_down(tx, via)}


def borrow_slots(tx: Tx, job: Job, wanted: int) -> int:
    """Give a running job up to `wanted` idle slots until its state next changes. Returns how many it got."""
    held = _held(tx)
    shared = _free_by_connection(tx, held, [job.pool])[_connection(tx, job.pool)]
    free = min(holds.slots(tx, job.pool) - held[job.pool], shared) + job.borrowed_slots
    job.borrowed_slots = max(0, min(wanted, free))
    return job.borrowed_slots


def lacks_slots(tx: Tx, name: str) -> bool:
    """Whether a job is waiting only because all the profile's slots are taken."""
    return not holds.hold(tx, name) and tx.scalar(_CURRENT_TURN, workspace=tx.workspace.id, pool=name) is not None


def in_use(tx: Tx, name: str) -> int:
    """How many slots of this profile's connection are held."""
    return _by_connection(tx, _held(tx))[_connection(tx, name)]


def free_slot(tx: Tx, job: Job) -> None:
    """Free a running job's slot.

    It is counted in no pool, or jobs that wait to save would starve those without a model.
    """
    job.pool, job.borrowed_slots, tx.slots_changed = _NO_MODEL, -1, True


def send(tx: Tx, job: Job, resend_after: float) -> None:
    """Give the job its slot. It keeps its ticket, unless it is sent again because nobody has claimed it."""
    ticket = job.lease if job.stage == Stage.SLOT else None
    jobs.move(tx, job, JobState.QUEUED, Stage.SENT, due_at=tx.now + resend_after)
    job.lease = ticket
    tx.keep(job, id=job.id)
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
    """Yield the pools that have waiting jobs.

    This probes the index once a pool, where DISTINCT would read every job.
    """
    pool = tx.scalar(_FIRST_POOL, workspace=tx.workspace.id)
    while pool is not None:
        yield pool
        pool = tx.scalar(_POOL_AFTER, workspace=tx.workspace.id, pool=pool)
