"""Undoing everything that a job and its children wrote. Undo adds revisions, so it can itself be reversed."""

from sqlalchemy import select

from lorewright.batches import batches
from lorewright.books import coverage, entries, entry_sources
from lorewright.books.entries import HOUSEKEEPING, EntryWriter
from lorewright.books.entry_fields import EntryKind, title_of, wording_of
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Entry, EntryRevision, Job, JobState
from lorewright.errors import Conflict, FieldProblem
from lorewright.living import following
from lorewright.queue import jobs, reuse
from lorewright.workflows import redacting

_ONLY_SWITCHES = (Action.DISABLED, Action.ENABLED)


def undo(tx: Tx, job: Job, *, force: bool = False) -> list[Entry]:
    """Undo a job and return the affected entries. Without `force`, an entry edited since stops the whole undo."""
    family = [member for member in jobs.family(tx, job) if member.undone_at is None]
    if any(member.state in jobs.ACTIVE for member in family):
        raise Conflict("job_active", "The job, or one that it started, has not finished.", "Cancel it or wait.")
    job_ids = {member.id for member in family}
    first_writes = {revision.entry_id: revision for revision in sorted(_written(tx, job_ids), key=lambda r: -r.number)}
    moved_boundary = [member for member in family if member.boundary_before is not None]
    facts = following.undo(tx, job.chat, job_ids)
    if not (first_writes or moved_boundary or facts):
        raise Conflict("nothing_to_undo", "The job has saved nothing, or it is already undone.")

    undone = [_revert(tx, first, job_ids, force) for first in first_writes.values()]
    _move_boundary_back(tx, moved_boundary)
    redacting.redact_trackers(tx, job.chat)
    reuse.withdraw(tx, (member for member in family if member.state == JobState.COMPLETED))
    for member in family:
        member.undone_at = tx.now
    tx.jobs_changed = True
    return undone


def summaries_built_on(tx: Tx, job: Job) -> list[Entry]:
    """Return the summaries that other jobs made from this job's entries, directly or not, the highest first."""
    job_ids = {member.id for member in jobs.family(tx, job) if member.undone_at is None}
    own = {revision.entry_id for revision in _written(tx, job_ids) if revision.action not in _ONLY_SWITCHES}
    found: dict[int, Entry] = {}
    sources = [tx.session.get_one(Entry, entry_id) for entry_id in own]
    while sources:
        for entry in entry_sources.dependants(tx, sources.pop()):
            if entry.kind == EntryKind.SUMMARY and entry.id not in own and entry.id not in found:
                found[entry.id] = entry
                sources.append(entry)
    return sorted(found.values(), key=lambda entry: (-(entry.tier or 0), entry.id))


def _written(tx: Tx, job_ids: set[str]) -> list[EntryRevision]:
    query = select(EntryRevision).where(EntryRevision.action.not_in(HOUSEKEEPING))
    return [revision for batch in batches(job_ids) for revision in tx.all(query.where(EntryRevision.job_id.in_(batch)))]


def _revert(tx: Tx, first: EntryRevision, job_ids: set[str], force: bool) -> Entry:
    entry = tx.session.get_one(Entry, first.entry_id)
    history = entries.revisions(tx, entry)
    ours = max((r for r in history if r.job_id in job_ids and r.action not in HOUSEKEEPING), key=lambda r: r.number)
    before = entries.revision_at(tx, entry, first.number - 1)
    if entry.deleted:
        edited_since = ours.data is not None and before is not None
    else:
        edited_since = wording_of(ours.data or {}) not in map(wording_of, entries.before_redaction(tx, entry))
    if not force and (entry.locked or entry.book.read_only or edited_since):
        why = "has been changed or deleted since" if edited_since else "is locked or in a read-only book"
        raise Conflict(
            "undo_conflict",
            f"{title_of(entry.data)!r} {why}, so nothing was undone.",
            "You can undo it anyway. The later text then stays in the entry's history.",
            [FieldProblem(path="force", message="undoes it anyway")],
        )
    if before:
        EntryWriter(tx).restore(entry, before)
    elif not entry.deleted:
        EntryWriter(tx).delete(entry)
    return entry


def _move_boundary_back(tx: Tx, moved: list[Job]) -> None:
    """Move the boundary back. If a later job has moved it further, it stays and the undone range becomes a gap."""
    if not moved:
        return
    chat = moved[0].chat
    if chat.boundary is not None and chat.boundary <= max(job.end or 0 for job in moved):
        remembered = coverage.end_of_memories(tx, chat)
        before = min(job.boundary_before for job in moved if job.boundary_before is not None)
        boundary = min(chat.boundary, max(before, -1 if remembered is None else remembered))
        chat.boundary = boundary if boundary >= 0 else None
