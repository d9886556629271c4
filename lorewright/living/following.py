"""Keeping living memory in step with the story: after a sync, in a branch, and when a job is undone."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import insert, select, update

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.chats.sources import MessageHashes, Support
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, StoredReading, TextVersion
from lorewright.living import fact_counter, loading
from lorewright.living.facts import EVENT, Verb
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Shape

_TABLES: tuple[Any, ...] = (FactRevision, StoredReading)


def after_sync(tx: Tx, chat: Chat, message_ids: set[int]) -> None:
    """Update the support of the revisions and readings whose messages were edited, deleted or restored."""
    for table in _TABLES if message_ids else ():
        near = (table.last_source_id >= min(message_ids)) & (table.first_source_id <= max(message_ids))
        mine = near & (table.chat_id == chat.id) & (table.support != Support.UNDONE)
        loaded = loading.revisions(tx, mine) if table is FactRevision else loading.readings(tx, mine)
        affected = [each for each in loaded if not message_ids.isdisjoint(each.read)]
        hashes = chats.current_hashes(tx, chat, {id_ for each in affected for id_ in each.read})
        now = {each.id: (each.support, _support(each.read, _through(each), hashes)) for each in affected}
        if moved := {id_: support for id_, (before, support) in now.items() if support is not before}:
            changed = fact_counter.tick(tx)
            rows = [{"id": id_, "support": support, "changed": changed} for id_, support in moved.items()]
            tx.session.execute(update(table), rows)


def _through(row: object) -> int | None:
    version = getattr(row, "version", None)
    return version.through if version else None


def _support(read: MessageHashes, through: int | None, hashes: Mapping[int, str]) -> Support:
    """A version of the summary outlasts edits, but not a rewind to before its end: it would tell of a lost future."""
    return Support.GONE if through in read and through not in hashes else Support.of(read, hashes)


def inherit(tx: Tx, parent: Chat, branch: Chat, message_ids: set[int]) -> None:
    """Copy what was learnt from the branch's own messages, and what the user wrote without naming any."""
    newest = max(message_ids, default=-1)  # compared with `moment`, the column of `last_source_id`
    of_parent = select(TextVersion.__table__).join(FactRevision.__table__).where(FactRevision.chat_id == parent.id)
    versions = {row["revision_id"]: row for row in tx.session.execute(of_parent).mappings()}
    connection = tx.session.connection()
    for table in _TABLES:
        rows = tx.session.execute(select(table.__table__).filter_by(chat_id=parent.id).order_by(table.id)).mappings()
        kept = [
            dict(row)
            for row in rows
            if message_ids.issuperset(map(int, row["read"])) and (row["moment"] <= newest or _is_timeless(row))
        ]
        ours = {"chat_id": branch.id, "changed": fact_counter.tick(tx)} if kept else {}
        for batch in batches(kept):
            old_ids = [row.pop("id") for row in batch]
            added = insert(table).returning(table.id, sort_by_parameter_order=True)
            new_ids = connection.execute(added, [row | ours for row in batch]).scalars()
            for old, new in zip(old_ids, new_ids, strict=True):
                if table is FactRevision and old in versions:
                    connection.execute(insert(TextVersion), dict(versions[old]) | {"revision_id": new})


def _is_timeless(row: Mapping[Any, Any]) -> bool:
    """Whether the user typed an item or corrected a sentence. A snapshot describes one point in time, so it is not."""
    if row["job_id"] is not None or "tier" not in row:
        return False
    tier = TIERS[row["tier"]]
    return (tier.shape is Shape.SENTENCES and EVENT not in row["patch"].get("extra", {})) or (
        row["verb"] == Verb.TELL and not tier.is_snapshot
    )


def undo(tx: Tx, chat: Chat, job_ids: Collection[str]) -> int:
    """Undo the jobs' revisions and readings, and return their number. Their messages count as unread again."""
    written = [
        row
        for table in _TABLES
        for ids in batches(job_ids)
        for row in tx.all(select(table).filter_by(chat_id=chat.id).where(table.job_id.in_(ids)))
        if row.support != Support.UNDONE
    ]
    changed = fact_counter.tick(tx) if written else 0
    for row in written:
        row.support, row.changed = Support.UNDONE, changed
    return len(written)
