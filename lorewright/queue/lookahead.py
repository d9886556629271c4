"""Sending the jobs that are next in line to a worker early, so that their prompts are ready when a slot frees.

Such a job still waits for its slot, in the same place. It carries a ticket in `Job.lease`, which permits no write and
ends like any lease. A job gets a ticket only once. If the ticket is withdrawn, the job is prepared when its slot comes.
"""

from collections.abc import Iterable

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from lorewright.db.database import Tx
from lorewright.db.tables import Job, Stage
from lorewright.library import profiles
from lorewright.queue import holds, leases

_NEXT_IN_LINE = (
    select(Job.id, Job.kind, Job.lease, Job.runs_ahead & Job.worker.is_(None))
    .filter_by(workspace_id=bindparam("workspace"), stage=Stage.SLOT, pool=bindparam("pool"))
    .order_by(Job.turn, Job.seq)
    .limit(bindparam("count"))
)
_SET_TICKET = update(Job).where(Job.id == bindparam("job")).values(lease=bindparam("ticket"), worker="")
_WITHDRAW = (
    update(Job)
    .where(Job.stage == Stage.SLOT, Job.lease.is_not(None))
    .values(lease=None)
    .execution_options(synchronize_session=False)
)


def issue_tickets(tx: Tx, full_pools: Iterable[str]) -> list[tuple[str, str]]:
    """Let as many of each pool's waiting jobs have a ticket as it has slots. Returns the kinds and ids to publish.

    Only a job that may run ahead gets one, since its prompt depends on no other job. During a hold, none keeps one.
    """
    issued, changes = [], list[dict[str, object]]()
    for pool in full_pools:
        if (profile := profiles.find(tx, pool)) is None:
            continue
        wanted = 0 if holds.is_down(tx, pool) else holds.slots(tx, pool)
        # Twice as many are read, to find the jobs that newer ones have pushed back.
        line = tx.rows(_NEXT_IN_LINE, workspace=tx.workspace.id, pool=pool, count=2 * profile.highest_concurrency)
        for place, (job_id, kind, ticket, may_get_one) in enumerate(line):
            if place < wanted and may_get_one:
                issued.append((kind, job_id))
                changes.append({"job": job_id, "ticket": leases.new_token()})
            elif place >= wanted and ticket:
                changes.append({"job": job_id, "ticket": None})
    if changes:
        tx.execute(_SET_TICKET, *changes)
    return issued


def withdraw_ticket(job: Job) -> None:
    if job.stage == Stage.SLOT:
        job.lease = None


def withdraw_tickets(session: Session, workspace_id: int | None = None) -> None:
    """Withdraw the tickets of one workspace, or of all."""
    session.execute(_WITHDRAW if workspace_id is None else _WITHDRAW.where(Job.workspace_id == workspace_id))
