"""Read-only windows: play on without adding to the characters' stores, then keep what happened or throw it away."""

from sqlalchemy import ColumnElement, delete, func, select, update

from lorewright.books import coverage
from lorewright.books.entries import EntryWriter
from lorewright.books.trackers import rewinding
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, StoredMessage, StoredReading
from lorewright.errors import Conflict
from lorewright.living import fact_counter
from lorewright.living.editing.forgetting import erase_last_context
from lorewright.ranges import Span


def begin(chat: Chat) -> None:
    if chat.read_only_from is None:
        chat.read_only_from = chat.next_message_id


def window(tx: Tx, chat: Chat) -> Span | None:
    """The open window, which is empty until its first message arrives."""
    if chat.read_only_from is None:
        return None
    first = tx.one(select(func.min(StoredMessage.position)).where(_played_in_window(chat)))
    return Span(chat.message_count if first is None else first, chat.message_count - 1)


def keep(tx: Tx, chat: Chat) -> Span:
    """Close the window and return its messages, which must now be read for the skipped tiers."""
    span = _require_open(tx, chat)
    chat.read_only_from = None
    return span


def discard(tx: Tx, chat: Chat) -> Span:
    """Hide the window's messages and take them out of the story. Their memories are deleted, recoverably."""
    span = _require_open(tx, chat)
    for entry in coverage.covered(tx, chat, span) if span else ():
        if not entry.locked and not entry.book.read_only:
            EntryWriter(tx).delete(entry)
    thrown_away = update(StoredMessage).where(_played_in_window(chat))
    tx.session.execute(thrown_away.values(discarded=True, is_story=False, hidden_by_us=True))
    rewinding.after_sync(tx, chat, set(chats.ids_from(tx, chat, span.start).values()))
    from_window = (FactRevision.chat_id == chat.id) & (FactRevision.last_source_id >= chat.read_only_from)
    from_window &= FactRevision.job_id.is_not(None) | FactRevision.first_source_id.is_not(
        None
    )  # not what was typed without sources
    tx.session.execute(delete(FactRevision).where(from_window))
    read_in_window = StoredReading.last_source_id >= chat.read_only_from
    tx.session.execute(delete(StoredReading).filter_by(chat_id=chat.id).where(read_in_window))
    erase_last_context(tx, chat)
    fact_counter.tick(tx, erasing=True)
    chat.read_only_from, chat.revision = None, tx.next_revision()
    return span


def _played_in_window(chat: Chat) -> ColumnElement[bool]:
    return chats.within(chat) & (StoredMessage.id >= chat.read_only_from)


def _require_open(tx: Tx, chat: Chat) -> Span:
    if (span := window(tx, chat)) is None:
        raise Conflict("not_read_only", "This chat is not in read-only mode.")
    return span
