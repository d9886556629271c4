"""A part of a parent's work that is too large for the model becomes several smaller parts."""

from dataclasses import replace

from lorewright.errors import Problem
from lorewright.store.database import Tx
from lorewright.store.ledger import jobs, lifecycle
from lorewright.store.tables import Job, Stage, State
from worker import intake
from worker.kinds import all_kinds


def split(tx: Tx, job: Job, cause: Problem | None = None) -> bool:
    """The job keeps the first piece and new siblings take the rest. False if it cannot be split."""
    parent = next(jobs.ancestors(tx, job), None)
    if parent is None or not parent.awaits_children:
        return False
    kind = all_kinds()[job.kind]
    request = kind.request_for(tx, job)
    pieces = kind.split(request)
    if len(pieces) < 2:
        return False
    inherited = {name: getattr(job, name) for name in ("parent_id", "automatic", "follow_ups", "fallback", "review")}
    siblings = [intake.new_job(kind, replace(request, pinned=piece, job=None), **inherited) for piece in pieces[1:]]
    job.move_to(pieces[0])
    parent.total += len(siblings)
    for sibling in siblings:
        jobs.move(tx, sibling, State.QUEUED, Stage.TURN)
    lifecycle.requeue(tx, job, error=cause)
    for sibling in siblings:
        lifecycle.requeue(tx, sibling)
    return True
