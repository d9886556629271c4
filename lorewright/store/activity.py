"""Work as a user thinks of it: each job that nothing else started, with whatever is still open beneath it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import aliased

from lorewright.store.chats import batches
from lorewright.store.database import Tx
from lorewright.store.ledger import jobs
from lorewright.store.tables import Job, State

OPEN = (*jobs.UNFINISHED, State.FAILED)
"""Still moving, or waiting for the user."""
_MOST_OPEN = 500


@dataclass(frozen=True)
class Work:
    job: Job
    beneath: Counter[str]
    """How many of its descendants are in each open state."""


def current(tx: Tx, chat: str | None, recent: int) -> list[Work]:
    """The newest `recent` pieces of work and every open one, however old. Newest first."""
    beneath = _open_beneath(tx)
    above_open = [job for ids in batches(beneath) for job in tx.all(select(Job).where(Job.id.in_(ids)))]
    found = {
        *jobs.newest(tx, limit=recent, chat=chat, top_level=True),
        *jobs.newest(tx, limit=_MOST_OPEN, chat=chat, top_level=True, states=OPEN),
        *(job for job in above_open if chat in (None, job.chat.name)),
    }
    return [Work(job, beneath[job.id]) for job in sorted(found, key=lambda job: -job.seq)]


@cache
def _counting_open_beneath() -> Select[*tuple[Any, ...]]:
    """Climbs from the open jobs, which are few, rather than down through every finished one."""
    open_parts = jobs.among(bindparam("workspace"), OPEN) & Job.parent_id.is_not(None) & ~Job.dismissed
    line = select(Job.id, Job.parent_id, Job.state).where(open_parts).cte(recursive=True)
    parent = aliased(Job)
    line = line.union_all(select(parent.id, parent.parent_id, line.c.state).join(line, parent.id == line.c.parent_id))
    tops = select(line.c.id, line.c.state, func.count()).where(line.c.parent_id.is_(None))
    return tops.group_by(line.c.id, line.c.state)


def _open_beneath(tx: Tx) -> defaultdict[str, Counter[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for job_id, state, count in tx.session.execute(_counting_open_beneath(), {"workspace": tx.workspace.id}):
        counts[job_id][state] = count
    return counts
