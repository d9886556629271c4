"""The activity list: each top-level job, with a count of its open descendants."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import aliased

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job, JobState
from lorewright.queue import jobs

OPEN = (*jobs.UNFINISHED, JobState.FAILED)
"""The states of a job that is still in progress or waits for the user."""
_MOST_OPEN = 500

_NAMED = select(Job, Chat.name).join(Chat).where(Job.workspace_id == bindparam("workspace"))
_WITH_ID = _NAMED.where(Job.id == bindparam("id"))


@dataclass(frozen=True)
class TopLevelJob:
    job: Job
    chat: str
    beneath: Counter[str]
    """How many of the job's descendants are in each open state."""


def current(tx: Tx, chat: str | None, recent: int) -> list[TopLevelJob]:
    """The newest `recent` top-level jobs and every open one, however old. The newest comes first."""
    values = {"workspace": tx.workspace.id} | ({} if chat is None else {"chat": chat})
    found = {
        job.id: (job, name)
        for only_open, count in ((False, recent), (True, _MOST_OPEN))
        for job, name in tx.session.execute(_newest(only_open, of_a_chat=chat is not None), values | {"count": count})
    }
    beneath = _open_beneath(tx)
    for job_id in beneath.keys() - found.keys():
        job, name = tx.session.execute(_WITH_ID, {"workspace": tx.workspace.id, "id": job_id}).one()
        found[job_id] = job, name
    work = [TopLevelJob(job, name, beneath[job.id]) for job, name in found.values() if chat in (None, name)]
    return sorted(work, key=lambda each: -each.job.seq)


@cache
def _newest(only_open: bool, *, of_a_chat: bool) -> Select[Job, str]:
    query = _NAMED.where(Job.parent_id.is_(None), ~Job.dismissed).order_by(Job.seq.desc()).limit(bindparam("count"))
    if only_open:
        query = query.where(jobs.in_states(bindparam("workspace"), OPEN))
    if of_a_chat:
        named = select(Chat.id).filter_by(workspace_id=bindparam("workspace"), name=bindparam("chat"))
        query = query.where(Job.chat_id == named.correlate(None).scalar_subquery())
    return query


@cache
def _counting_open_beneath() -> Select[Any, Any, int]:
    """Count open descendants by top-level job. The query starts from the open jobs, because they are few."""
    open_parts = jobs.in_states(bindparam("workspace"), OPEN) & Job.parent_id.is_not(None) & ~Job.dismissed
    line = select(Job.id, Job.parent_id, Job.state).where(open_parts).cte(recursive=True)
    parent = aliased(Job)
    line = line.union_all(select(parent.id, parent.parent_id, line.c.state).join(line, parent.id == line.c.parent_id))
    tops = select(line.c.id, line.c.state, func.count()).where(line.c.parent_id.is_(None))
    return tops.group_by(line.c.id, line.c.state)


def _open_beneath(tx: Tx) -> defaultdict[str, Counter[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for job_id, state, count in tx.rows(_counting_open_beneath(), workspace=tx.workspace.id):
        counts[job_id][state] = count
    return counts
