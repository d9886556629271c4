"""Which stopped jobs pause a chat's automation. Nothing is stored: retrying or dismissing them ends the pause."""

from sqlalchemy import Select, select

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job, JobState
from lorewright.queue import jobs


def _stopped(chat: Chat, lane: str, first_undone: int) -> Select[Job]:
    """Select the stopped jobs, except those whose range is done by now and user requests that preflight blocked."""
    query = select(Job).filter_by(chat_id=chat.id, lane=lane, dismissed=False).order_by(Job.seq)
    accepted = (Job.state != JobState.BLOCKED) | Job.automatic | Job.parent_id.is_not(None) | Job.awaits_children
    return query.where(jobs.in_states(chat.workspace_id, jobs.STOPPED), Job.end >= first_undone, accepted)


def cause(tx: Tx, chat: Chat, lane: str, first_undone: int) -> Job | None:
    return tx.first(_stopped(chat, lane, first_undone))


def causes(tx: Tx, chat: Chat, lane: str, first_undone: int) -> list[Job]:
    """All the jobs that pause this lane's automation, parents before their children."""
    return tx.all(_stopped(chat, lane, first_undone))
