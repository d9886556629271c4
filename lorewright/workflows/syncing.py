"""A sync: store the new messages, then update the jobs, entries and facts that refer to them."""

from sqlalchemy import select

from lorewright.books import entry_sources, hiding
from lorewright.books.trackers import rewinding
from lorewright.chats import sync
from lorewright.chats.alignment import Shift
from lorewright.chats.messages import user_and_character_names
from lorewright.chats.sync import Replacement
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.living import following
from lorewright.queue import lanes
from lorewright.ranges import Span
from lorewright.workflows import name_changes, redacting, story_changes


def apply(tx: Tx, chat: Chat, replacement: Replacement, *, force: bool) -> None:
    hiding.release_unhidden(tx, chat, replacement.slots)
    if (result := sync.store(tx, chat, replacement, force=force)) is None:
        return
    rewinding.after_sync(tx, chat, result.rewritten, result.moved_from)
    if result.moved_from is not None:
        _move_jobs(tx, chat, result.shift, result.moved_from)
        entry_sources.after_sync(tx, chat, result)
    following.after_sync(tx, chat, result.rewritten)
    name_changes.after_sync(tx, chat, result)
    if result.rewritten:
        redacting.redact_trackers(tx, chat)


def apply_delta(tx: Tx, chat: Chat, replacement: Replacement, *, force: bool) -> None:
    """Apply a few changes. A chat that has no user or character name yet takes them from the new messages."""
    apply(tx, chat, replacement, force=force)
    user, character = user_and_character_names({}, (slot.line for slot in replacement.slots if slot.line))
    chat.user_name, chat.character_name = chat.user_name or user, chat.character_name or character
    story_changes.follow_players(tx, chat)


def _move_jobs(tx: Tx, chat: Chat, shift: Shift, moved_from: int) -> None:
    moved = tx.all(select(Job).filter_by(chat_id=chat.id).where(Job.end >= moved_from))
    for job in moved:
        job.move_to(shift.span(job.span) if job.span is not None else None)
        if job.boundary_before is not None:
            job.boundary_before = shift.span(Span(job.boundary_before, job.boundary_before)).end
        tx.jobs_changed = True
    lanes.advance(tx, moved)  # a lane is in story order, so another job may be first now
