"""The user's changes to a tracker that also affect which messages it counts as read."""

from lorewright.books import entry_sources, lineage
from lorewright.books.comparison import merge_text
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import content_of, with_run_of
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import RevisionNotes
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry, EntryRevision
from lorewright.jsontext import JsonObject


def save_late_edit(tx: Tx, entry: Entry, base: EntryRevision, data: JsonObject) -> bool:
    """Save a text that was typed over `base` after the tracker had moved on. Returns whether nothing was lost.

    If the two texts cannot be merged, the user's wins and the checkpoint goes back to that of `base`.
    """
    old, typed, writer = content_of(base.data or {}), content_of(data), EntryWriter(tx)
    # An open editor sends its text again and again, and each one clashes with the one before, not with the job's.
    by_job = (v.text for v in reversed(lineage.of(tx, entry)) if not v.is_typed or v.revision.number <= base.number)
    for ours in dict.fromkeys([content_of(entry.data), next(by_job, old)]):
        if (merged := merge_text(old, ours, typed)) is not None:
            lost_nothing = ours == content_of(entry.data)
            writer.change(entry, with_run_of(data, entry.data) | {"content": merged})
            return lost_nothing
    chat = tx.session.get(Chat, base.chat_id) if base.chat_id else None
    origin = Origin(chat, Sources.model_validate(base.sources), RevisionNotes(base=base.number))
    writer.change(entry, with_run_of(data, base.data or {}), origin)
    return False


def confirm(tx: Tx, entry: Entry, chat: Chat) -> None:
    """Accept every change to the messages of the tracker's runs."""
    notes = RevisionNotes(accepted=list({each.state for each in lineage.differences(tx, lineage.of(tx, entry))}))
    sources = entry_sources.with_current_hashes(tx, chat, entry_sources.of(tx, entry))
    if not sources:  # the last run is gone, so only the checkpoint is kept
        left = chats.positions(tx, chat, lineage.last_read(tx, entry, chat).messages)
        sources = Sources(messages={max(left, key=left.__getitem__): None} if left else {})
    data = entry.data if sources else with_run_of(entry.data, {})
    EntryWriter(tx).change(entry, data, Origin(chat, sources, notes), action=Action.CONFIRMED)
