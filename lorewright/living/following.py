"""Keeping living memory in step with the story: after a sync, in a branch, and when a job is undone."""

from collections.abc import Collection, Mapping

from sqlalchemy import RowMapping, insert, select, update

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.jsontext import object_at
from lorewright.living import fact_counter, loading
from lorewright.living.facts import Revision, Support, Verb
from lorewright.living.tiers import TIERS


def after_sync(tx: Tx, chat: Chat, message_ids: set[int]) -> None:
    """Update the support of revisions whose messages were edited, deleted or restored."""
    if not message_ids:
        return
    near = (FactRevision.last_source_id >= min(message_ids)) & (FactRevision.first_source_id <= max(message_ids))
    mine = (FactRevision.chat_id == chat.id) & (FactRevision.support != Support.UNDONE)
    affected = [each for each in loading.revisions(tx, mine & near) if not message_ids.isdisjoint(each.read)]
    hashes = chats.current_hashes(tx, chat, {id_ for revision in affected for id_ in revision.read})
    moved = {each.id: now for each in affected if (now := _support(each, hashes)) is not each.support}
    if moved:
        changed = fact_counter.tick(tx)
        rows = [{"id": id_, "support": support, "changed": changed} for id_, support in moved.items()]
        tx.session.execute(update(FactRevision), rows)


def _support(revision: Revision, hashes: Mapping[int, str]) -> Support:
    """A version of the summary outlasts edits, but not a rewind to before its end: it would tell of a lost future."""
    through = object_at(revision.patch, "extra").get("through")
    if revision.job_id and through in revision.read and through not in hashes:
        return Support.GONE
    return Support.of(revision.read, hashes)


def inherit(tx: Tx, parent: Chat, branch: Chat, message_ids: set[int]) -> None:
    """Copy what was learnt from the branch's own messages, and what the user added without naming any."""
    columns = [column for column in FactRevision.__table__.columns if column.name != "id"]
    rows = tx.session.execute(select(*columns).filter_by(chat_id=parent.id).order_by(FactRevision.id)).mappings()
    newest = max(message_ids, default=-1)  # compared with `moment`, the column of `last_source_id`
    kept = [
        row
        for row in rows
        if message_ids.issuperset(map(int, row["read"])) and (row["moment"] <= newest or _is_seeded(row))
    ]
    if kept:
        ours = {"chat_id": branch.id, "changed": fact_counter.tick(tx)}
        for batch in batches(kept):
            tx.session.connection().execute(insert(FactRevision), [dict(row) | ours for row in batch])


def _is_seeded(row: RowMapping) -> bool:
    """Whether the user added the fact by hand. Snapshots are excluded, since they describe one point in time."""
    return row["job_id"] is None and row["verb"] == Verb.TELL and not TIERS[row["tier"]].is_snapshot


def undo(tx: Tx, chat: Chat, job_ids: Collection[str]) -> int:
    """Undo the jobs' revisions and return their number. Their messages count as unread again."""
    not_undone = select(FactRevision).filter_by(chat_id=chat.id).where(FactRevision.support != Support.UNDONE)
    written = [row for ids in batches(job_ids) for row in tx.all(not_undone.where(FactRevision.job_id.in_(ids)))]
    changed = fact_counter.tick(tx) if written else 0
    for revision in written:
        revision.support, revision.changed = Support.UNDONE, changed
    return len(written)
