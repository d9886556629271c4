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
    select(Job.pool, func.count())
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
    held: dict[str, int] = dict(tx.session.execute(_HELD_BY_POOL, {"workspace": tx.workspace.id}).all())
    profile_of = {pool: profiles.find(tx, pool) for pool in {*waiting, *held}}
    connection_of = {pool: profile.connection if profile else _NO_MODEL for pool, profile in profile_of.items()}
    busy: Counter[str] = Counter()
    for pool, count in held.items():
        busy[connection_of[pool]] += count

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


def _waiting_pools(tx: Tx) -> Iterator[str]:
    """One index probe a pool, where DISTINCT would read every waiting job."""
    pool = tx.one(_FIRST_POOL, workspace=tx.workspace.id)
    while pool is not None:
        yield pool
        pool = tx.one(_POOL_AFTER, workspace=tx.workspace.id, pool=pool)
