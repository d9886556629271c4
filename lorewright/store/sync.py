"""Applying a chat's new messages to the stored ones, and moving everything that hangs on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from sqlalchemy import insert, select, update

from lorewright.errors import Conflict
from lorewright.formats.chat_file import check_length
from lorewright.jsontext import JsonObject, digest
from lorewright.store import chats, coverage, hiding, sources
from lorewright.store.database import Tx
from lorewright.store.ledger import lanes
from lorewright.store.living import following
from lorewright.store.tables import Chat, Entry, Job, MessageSource, StoredMessage
from lorewright.story.alignment import Shift, align
from lorewright.story.messages import Line
from lorewright.story.ranges import Span

_TOO_SHORT_TO_JUDGE = 4


@dataclass(frozen=True, slots=True)
class Known:
    """What is stored about a message, without its text."""

    id: int
    position: int
    hash: str
    author: str
    sent: str
    version: str
    hidden: bool
    hidden_by_us: bool
    discarded: bool


@dataclass(frozen=True, slots=True)
class Slot:
    """One position of the chat after the sync: a known message, a new line, or a known message with a new line."""

    known: Known | None = None
    line: Line | None = None


def known_from(tx: Tx, chat: Chat, start: int) -> list[Known]:
    columns = [getattr(StoredMessage, name) for name in Known.__slots__]
    query = select(*columns).where(chats.within(chat, Span(start, chat.message_count - 1)))
    return [Known(*row) for row in tx.session.execute(query.order_by(StoredMessage.position))]


def sync_whole(tx: Tx, chat: Chat, lines: Sequence[Line], *, force: bool) -> None:
    old = known_from(tx, chat, 0)
    came_from = {new: old[index] for index, new in align(old, lines).items()}
    apply(tx, chat, 0, old, [Slot(came_from.get(index), line) for index, line in enumerate(lines)], force=force)


def apply(tx: Tx, chat: Chat, start: int, old: Sequence[Known], slots: Sequence[Slot], *, force: bool) -> None:
    """Replace `old`, the messages from `start` to the end, with `slots`. The work grows with them, not the chat."""
    check_length(start + len(slots))
    if not force:
        _refuse_to_lose_most(chat, old, slots)
    sync = _Sync(tx, chat, start)
    sync.note_unhidden(slots)
    sync.place(slots)
    sync.bury(old)
    if sync.write():
        chat.message_count = start + len(slots)
        chat.revision = tx.next_revision()
        sync.move_ranges(old)
        following.after_sync(tx, chat, sync.rewritten(old))


def _refuse_to_lose_most(chat: Chat, old: Sequence[Known], slots: Sequence[Slot]) -> None:
    total = chat.message_count
    kept = [(slot.known, slot.line) for slot in slots if slot.known]
    lost = len(old) - len(kept)
    if total > _TOO_SHORT_TO_JUDGE and len(old) == total and all(line and line.hash != k.hash for k, line in kept):
        lost = total  # not one message in common: this is another chat
    emptied = lost == total > 0 and not slots
    if emptied or (total > _TOO_SHORT_TO_JUDGE and lost * 2 > total):
        raise Conflict(
            "would_lose_messages",
            f"This would drop {lost:,} of the chat's {total:,} messages.",
            "SillyTavern sometimes saves a chat without its messages. If you mean it, repeat with force=true.",
        )


@dataclass
class _Sync:
    tx: Tx
    chat: Chat
    start: int
    moves: dict[int, int] = field(default_factory=dict)
    inserts: list[JsonObject] = field(default_factory=list)
    updates: dict[int, JsonObject] = field(default_factory=dict)
    revived: dict[int, StoredMessage] = field(default_factory=dict)
    """By new position."""

    def note_unhidden(self, slots: Sequence[Slot]) -> None:
        """A message shown although we want it hidden was unhidden by the user, who has the last word.

        One that was shown because its memory is gone is the user's again too. A stale memory keeps its claim.
        """
        shown = [s.known for s in slots if s.known and s.line and s.known.hidden > s.line.hidden]
        if ours := [known for known in shown if known.hidden_by_us]:
            covered = chain(*coverage.covered(self.tx, self.chat).values())
            on_hold = {*covered} - hiding.may_be_hidden(self.tx, self.chat)
            self.updates |= {known.id: {"hidden_by_us": False} for known in ours if known.position not in on_hold}

    def place(self, slots: Sequence[Slot]) -> None:
        graves = self._graves([slot.line for slot in slots if slot.line and not slot.known])
        alive = {slot.known.id for slot in slots if slot.known}
        new_ids = count(self.chat.next_message_id)
        since_last_survivor = {self._id_before_start()}
        for position, slot in enumerate(slots, self.start):
            if slot.known:
                self.moves[slot.known.position] = position
                since_last_survivor = {slot.known.id}
                self._keep(slot.known, slot.line, position)
                continue
            assert slot.line
            twins = graves.get((slot.line.hash, slot.line.sent), [])
            grave = next((g for g in twins if self._belongs_here(g, since_last_survivor, alive)), None)
            if grave:
                twins.remove(grave)
                self.revived[position] = grave
                self.updates[grave.id] = _columns(slot.line, position, grave.discarded)
                since_last_survivor.add(grave.id)
            else:
                self.inserts.append({"chat_id": self.chat.id, "id": next(new_ids), **_columns(slot.line, position)})
        self.chat.next_message_id = next(new_ids)

    def bury(self, old: Sequence[Known]) -> None:
        before = self._id_before_start()
        for known in old:
            if known.position not in self.moves:
                self.updates[known.id] = {
                    "position": None,
                    "data": None,
                    "deleted_after": before,
                    "deleted_below_boundary": known.position < chats.first_unprocessed(self.chat),
                }
            before = known.id

    def write(self) -> bool:
        session = self.tx.session
        for batch in chats.batches(self.inserts):
            session.execute(insert(StoredMessage), batch)
        for changes in chats.batches(self.updates.items()):
            session.execute(update(StoredMessage), [{"chat_id": self.chat.id, "id": id_, **c} for id_, c in changes])
        return bool(self.inserts or self.updates)

    def move_ranges(self, old: Sequence[Known]) -> None:
        first_moved = next((k.position for k in old if self.moves.get(k.position) != k.position), None)
        if first_moved is None and not self.revived:
            return
        tx, chat, shift = self.tx, self.chat, Shift(self.start, self.moves)
        processed = [position for position, grave in self.revived.items() if grave.deleted_below_boundary]
        boundary = max([shift.boundary(chats.first_unprocessed(chat) - 1), *processed])
        chat.boundary = boundary if boundary >= 0 else None

        since = min([chat.message_count if first_moved is None else first_moved, *self.revived])
        moved = tx.all(select(Job).filter_by(chat_id=chat.id).where(Job.end >= since))
        for job in moved:
            job.move_to(shift.span(job.span) if job.span is not None else None)
            if job.boundary_before is not None:
                job.boundary_before = shift.span(Span(job.boundary_before, job.boundary_before)).end
            tx.jobs_changed = True
        lanes.advance(tx, moved)  # a lane is in story order, so another job may be first now

        affected = set(tx.all(select(Entry).filter_by(chat_id=chat.id).where(Entry.end >= since)))
        for ids in chats.batches(grave.id for grave in self.revived.values()):
            made_from = (
                select(MessageSource.entry_id).filter_by(chat_id=chat.id).where(MessageSource.message_id.in_(ids))
            )
            affected.update(tx.all(select(Entry).filter_by(chat_id=chat.id).where(Entry.id.in_(made_from))))
        for entry in sorted(affected, key=lambda entry: entry.id):
            sources.follow(tx, entry, if_gone=shift.span(entry.span) if entry.span is not None else None)

    def rewritten(self, old: Sequence[Known]) -> set[int]:
        """The ids of the messages that were reworded, deleted or brought back."""
        reworded = {k.id for k in old if self.updates.get(k.id, {}).get("hash", k.hash) != k.hash}
        deleted = {known.id for known in old if known.position not in self.moves}
        return reworded | deleted | {grave.id for grave in self.revived.values()}

    def _keep(self, known: Known, line: Line | None, position: int) -> None:
        changes: JsonObject = {}
        if line and digest(line.data) != known.version:
            changes = _columns(line, position, known.discarded)
        elif position != known.position:
            changes = {"position": position}
        if changes:
            self.updates[known.id] = self.updates.get(known.id, {}) | changes

    def _graves(self, lines: Sequence[Line]) -> dict[tuple[str, str], list[StoredMessage]]:
        graves = defaultdict(list)
        if self.chat.next_message_id > self.chat.message_count:
            deleted = select(StoredMessage).filter_by(chat_id=self.chat.id, position=None).order_by(StoredMessage.id)
            for hashes in chats.batches({line.hash for line in lines}):
                for grave in self.tx.all(deleted.where(StoredMessage.hash.in_(hashes))):
                    self.tx.session.expunge(grave)
                    graves[grave.hash, grave.sent].append(grave)
        return graves

    def _belongs_here(self, grave: StoredMessage, neighbours: set[int | None], alive: set[int]) -> bool:
        """Another "Yes." further on is a new message, not a deleted one coming back."""
        if grave.deleted_after in neighbours:
            return True
        if grave.deleted_after is None or grave.deleted_after in alive:
            return False
        return not chats.positions(self.tx, self.chat, [grave.deleted_after])

    def _id_before_start(self) -> int | None:
        return self.tx.first(select(StoredMessage.id).filter_by(chat_id=self.chat.id, position=self.start - 1))


def _columns(line: Line, position: int, discarded: bool = False) -> JsonObject:
    return {
        "position": position,
        "hash": line.hash,
        "author": line.author,
        "sent": line.sent,
        "version": digest(line.data),
        "is_story": line.is_story and not discarded,
        "hidden": line.hidden,
        "data": line.data,
    }
