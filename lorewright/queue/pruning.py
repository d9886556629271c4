"""Deleting old jobs and events that nothing visible or undoable depends on."""

from sqlalchemy import ColumnElement, delete, exists, or_, select
from sqlalchemy.orm import Session, aliased

from lorewright.batches import batches
from lorewright.db.database import Tx
from lorewright.db.tables import Base, Event, Job, JobState, Workspace
from lorewright.queue import jobs

_EVENTS_AT_ONCE = 5000
_FAMILIES_AT_ONCE = 200


def workspace_ids(session: Session) -> list[int]:
    return list(session.scalars(select(Workspace.id)))


def prune_some(tx: Tx, finished_before: float) -> bool:
    """Delete as much as fits in one short transaction. Returns whether there may be more."""
    return _drop_events(tx, finished_before) or _drop_families(tx, finished_before)


def _drop_events(tx: Tx, finished_before: float) -> bool:
    old = select(Event.id).join(Job).where(Job.workspace_id == tx.workspace.id, Job.finished_at < finished_before)
    selected = tx.all(old.limit(_EVENTS_AT_ONCE))
    for ids in batches(selected):
        tx.session.execute(delete(Event).where(Event.id.in_(ids)))
    return len(selected) == _EVENTS_AT_ONCE


def _drop_families(tx: Tx, finished_before: float) -> bool:
    """Delete old jobs, each with all its descendants or not at all, because retry and undo work on the whole family."""
    ours = select(Job).filter_by(workspace_id=tx.workspace.id)
    kept = ours.with_only_columns(Job.id, Job.parent_id).where(_is_needed(finished_before)).cte(recursive=True)
    parent = aliased(Job)
    kept = kept.union(select(parent.id, parent.parent_id).join(kept, parent.id == kept.c.parent_id))
    tops = ours.with_only_columns(Job.id).where(Job.parent_id.is_(None))
    spare = tx.session.scalars(tops.except_(select(kept.c.id)).limit(_FAMILIES_AT_ONCE)).all()
    for top in tx.all(ours.where(Job.id.in_(spare))):
        for seqs in batches(member.seq for member in jobs.family(tx, top)):
            tx.session.execute(delete(Job).where(Job.seq.in_(seqs)))
        tx.jobs_changed = True
    return len(spare) == _FAMILIES_AT_ONCE


def _is_needed(finished_before: float) -> ColumnElement[bool]:
    recent = Job.finished_at.is_(None) | (Job.finished_at >= finished_before)
    # Every row that a job writes names the job in a `job_id` column, which is how undo finds the row.
    wrote = (exists().where(t.c.job_id == Job.id) for t in Base.metadata.sorted_tables if "job_id" in t.c)
    undoable = (~Job.dismissed | Job.undone_at.is_(None)) & or_(Job.boundary_before.is_not(None), *wrote)
    later = aliased(Job)
    done_since = exists().where(
        (later.chat_id == Job.chat_id) & (later.seq > Job.seq) & (later.lane == Job.lane),
        (later.state == JobState.COMPLETED) & (later.end >= Job.end) & later.undone_at.is_(None),
    )
    pauses = ~Job.dismissed & Job.state.in_(jobs.STOPPED) & Job.lane.is_not(None) & ~done_since
    return or_(recent, undoable, pauses)
