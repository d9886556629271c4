"""Which stopped jobs pause a chat's automation. Nothing is stored: retrying or dismissing them ends the pause."""

from sqlalchemy import bindparam, select

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job, JobState
from lorewright.queue import jobs

_ACCEPTED = (Job.state != JobState.BLOCKED) | Job.automatic | Job.parent_id.is_not(None) | Job.awaits_children
_CAUSES = (
    select(Job)
    .filter_by(chat_id=bindparam("chat"), lane=bindparam("lane"), dismissed=False)
    .where(jobs.in_states(bindparam("workspace"), jobs.STOPPED), Job.end >= bindparam("first_undone"), _ACCEPTED)
    .order_by(Job.seq)
)
"""The stopped jobs, except those whose range is done by now and user requests that preflight blocked."""
_FIRST_CAUSE = _CAUSES.limit(1)


def cause(tx: Tx, chat: Chat, lane: str, first_undone: int) -> Job | None:
    return tx.one(_FIRST_CAUSE, workspace=chat.workspace_id, chat=chat.id, lane=lane, first_undone=first_undone)


def causes(tx: Tx, chat: Chat, lane: str, first_undone: int) -> list[Job]:
    """All the jobs that pause this lane's automation, parents before their children."""
    return tx.all(_CAUSES, workspace=chat.workspace_id, chat=chat.id, lane=lane, first_undone=first_undone)
