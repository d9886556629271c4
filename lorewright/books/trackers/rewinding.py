"""Taking a tracker back when the messages of its latest runs are deleted or swiped, and forward when they return."""

from collections.abc import Set
from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import delete, select

from lorewright.books import entry_sources, lineage
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import with_chat_name, with_run_of
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import NO_BASE, RevisionNotes, TrackerVersion
from lorewright.chats import chats, texts
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry, MessageSource
from lorewright.jsontext import list_at
from lorewright.ranges import Span
from lorewright.text.strings import replace_names


def after_sync(tx: Tx, chat: Chat, rewritten: Set[int], moved_from: int | None = None) -> None:
    """Update the chat's trackers after the messages `rewritten` were edited, deleted or restored.

    Call it before the entries' ranges are moved. A tracker that ends before every change is not read.
    """
    if not rewritten or not (trackers := lineage.written_in(tx, chat)):
        return
    moved = [] if moved_from is None else [moved_from]
    first_change = min([*chats.positions(tx, chat, rewritten).values(), *moved], default=0)
    for entry in trackers:
        ends_before = entry.chat_id == chat.id and entry.end is not None and entry.end < first_change
        if ends_before and lineage.newest_notes(tx, entry).next_message_id is None:
            continue
        if entry.locked or entry.book.read_only or not _Rewind(tx, chat, entry, rewritten).run():
            lineage.mark_outdated(tx, entry)


@dataclass
class _Rewind:
    tx: Tx
    chat: Chat
    entry: Entry
    rewritten: Set[int]

    def run(self) -> bool:
        """Move the tracker to its last version whose messages survive. Returns whether that changed it."""
        history = (v for v in reversed(lineage.versions(self.tx, self.entry)) if not v.changes_only_settings)
        newest = next(history)
        current: TrackerVersion | None = newest
        suspects = set(self.rewritten)
        if newest.revision.action == Action.REWOUND:
            current = newest.base
            suspects.update(newest.notes.lost)
            # The search starts at the text before any rewind, which is how returning messages bring it back.
            newest = next((version for version in history if version.revision.action != Action.REWOUND), newest)
        target, lost = self._before_deleted_scene(newest, suspects)
        while target and self._is_ours(target):
            gone, lost_its_end = self._losses(target)
            if not (gone & suspects or (lost and lost_its_end)):
                break
            lost |= gone
            target = target.base
        if target is current:
            return False
        self._move_to(target, sorted(lost))
        return True

    def _is_ours(self, version: TrackerVersion) -> bool:
        """Whether this chat's runs could write the version again."""
        return version.revision.chat_id == self.chat.id and not version.is_typed

    def _before_deleted_scene(
        self, newest: TrackerVersion, suspects: Set[int]
    ) -> tuple[TrackerVersion | None, set[int]]:
        """Return the version before the earliest run that lost half of its messages, and the messages lost.

        Every later run built on that scene. Fewer deletions far back only make the tracker stale, as an edit does.
        """
        target: TrackerVersion | None = newest
        lost: set[int] = set()
        for version in takewhile(self._is_ours, reversed(newest.lineage())):
            if not suspects.isdisjoint(version.sources.messages):
                gone, _ = self._losses(version)
                if gone & suspects and 2 * len(gone) >= version.sources.read_count:
                    target, lost = version.base, lost | gone
        return target, lost

    def _losses(self, version: TrackerVersion) -> tuple[set[int], bool]:
        """Return the messages of the version's run that were deleted or swiped, and whether its last is among them."""
        read = version.sources.messages
        now = chats.current_hashes(self.tx, self.chat, read)
        gone = {id_ for id_, hash_ in read.items() if id_ not in now and hash_ is not None}
        last = max((id_ for id_, hash_ in read.items() if hash_ is not None), default=None)
        if last is not None and last in now and now[last] != read[last] and self._is_swiped(last):
            gone.add(last)
        return gone, last in gone

    def _is_swiped(self, message_id: int) -> bool:
        """Whether a changed reply was replaced, not edited. Regenerating the newest reply leaves no other swipe."""
        [message] = chats.messages_by_id(self.tx, self.chat, [message_id])
        is_newest = message.position == self.chat.message_count - 1
        [whole] = texts.whole_lines(self.tx, self.chat, Span(message.position, message.position))
        return not message.is_user and (is_newest or len(list_at(whole, "swipes")) > 1)

    def _move_to(self, target: TrackerVersion | None, lost: list[int]) -> None:
        """Take the text and the checkpoint from `target`. The title, keywords and settings stay as they are now."""
        tx, entry = self.tx, self.entry
        base = target.revision.number if target else NO_BASE
        notes = RevisionNotes(base=base, lost=lost, next_message_id=self.chat.next_message_id)
        data = with_run_of(entry.data, target.revision.data or {} if target else {})
        data["content"] = target.text if target else ""
        for later in lineage.versions(tx, entry):  # a name that was changed since then stays changed
            if later.revision.number > base:
                data["content"] = replace_names(data["content"], later.notes.renamed)
        chat_id = target.revision.chat_id if target else self.chat.id
        chat = tx.session.get(Chat, chat_id) if chat_id else None
        sources = target.sources if target else Sources()
        linked = select(MessageSource.chat_id).filter_by(entry_id=entry.id)
        sharing = tx.all(select(Chat).where(Chat.id.in_(linked), Chat.id.not_in([self.chat.id, chat_id or 0])))
        tx.session.execute(delete(MessageSource).filter_by(entry_id=entry.id))
        data = with_chat_name(data, chat.name) if chat else data
        EntryWriter(tx).change(entry, data, Origin(chat, sources, notes), action=Action.REWOUND)
        for branch in sharing:  # a branch that shares the book goes on from the same text
            if sources.messages and entry_sources.unchanged(tx, branch, sources):
                entry_sources.link_messages(tx, entry, branch, sources)
