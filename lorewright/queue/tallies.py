"""The counters behind the metrics. They are stored with the change that they count, so any process can report them."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum, auto

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Job, JobState, Stage, Tally, Workspace

CALL_SECONDS = ("0.5", "1.0", "2.5", "5.0", "10.0", "20.0", "40.0", "80.0", "160.0", "320.0", "+Inf")
"""The upper bounds of the buckets in the histogram of call durations."""

# SQLite and PostgreSQL spell this alike, though SQLAlchemy has a construct for each.
_ADD = text(
    "INSERT INTO tallies (workspace_id, measure, kind, label, total) "
    "VALUES (:workspace, :measure, :kind, :label, :amount) "
    "ON CONFLICT (workspace_id, measure, kind, label) DO UPDATE SET total = tallies.total + excluded.total"
)


class Measure(StrEnum):
    OUTCOMES = auto()
    ERRORS = auto()
    CALLS = auto()
    CALL_SECONDS = auto()
    TOKENS = auto()


@dataclass(frozen=True)
class QueuedJobs:
    kind: str
    stage: str | None
    jobs: int
    oldest: float
    """When the oldest of these jobs was accepted."""


def count_move(tx: Tx, job: Job, state: JobState, error_code: str | None) -> None:
    if state not in (JobState.QUEUED, JobState.RUNNING, job.state):
        tx.counted[Measure.OUTCOMES, job.kind, state] += 1
    if error_code:
        tx.counted[Measure.ERRORS, job.kind, error_code] += 1


def count_call(tx: Tx, job: Job, call: Call) -> None:
    if call.profile is None or call.reused_from:  # no model was called
        return
    tx.counted[Measure.CALLS, job.kind, next(bound for bound in CALL_SECONDS if call.seconds <= float(bound))] += 1
    tx.counted[Measure.CALL_SECONDS, job.kind, ""] += call.seconds
    tx.counted[Measure.TOKENS, job.kind, "prompt"] += call.prompt_tokens or 0
    tx.counted[Measure.TOKENS, job.kind, "completion"] += call.completion_tokens or 0


def save(tx: Tx) -> None:
    rows = [
        {"workspace": tx.workspace.id, "measure": str(measure), "kind": kind, "label": str(label), "amount": amount}
        for (measure, kind, label), amount in tx.counted.items()
    ]
    tx.execute(_ADD, *rows)


def totals(session: Session) -> defaultdict[str, dict[tuple[str, str], float]]:
    """The counters summed over all workspaces: by measure, then by kind and label."""
    found: defaultdict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    groups = (Tally.measure, Tally.kind, Tally.label)
    for measure, kind, label, total in session.execute(select(*groups, func.sum(Tally.total)).group_by(*groups)):
        found[measure][kind, label] = total
    return found


def backlog(session: Session) -> list[QueuedJobs]:
    """Count the queued and running jobs. The query names every workspace so that it can use the index on stages."""
    groups = (Job.kind, Job.stage)
    query = select(*groups, func.count(), func.min(Job.created_at)).group_by(*groups)
    moving = query.where(Job.workspace_id.in_(select(Workspace.id)), Job.stage.in_(Stage))
    return [QueuedJobs(*row) for row in session.execute(moving)]
