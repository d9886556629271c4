"""Storing a chat's new messages in place of the old ones, so that each message keeps its id."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from sqlalchemy import insert, select, update

from lorewright.batches import batches
from lorewright.chats import chats, panels
from lorewright.chats.alignment import Shift, align
from lorewright.chats.edits import Edits, SpeakerRename
from lorewright.chats.messages import Line, check_length, is_reply
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.errors import Conflict, FieldProblem
from lorewright.jsontext import JsonObject, digest
from lorewright.ranges import Span

_TOO_SHORT_TO_JUDGE = 4
_REFRESHED_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class KnownMessage:
    """What is stored about a message, without its text."""

    id: int
    position: int
    text_hash: str
    author: str
    sent: str
    version: str
    hidden: bool
    hidden_by_us: bool
    discarded: bool


@dataclass(frozen=True, slots=True)
class Slot:
    """One position of the chat after the sync: a known message, a new line, or a known message with a new line."""

    known: KnownMessage | None = None
    line: Line | None = None


def known_from(tx: Tx, chat: Chat, start: int) -> list[KnownMessage]:
    columns = [getattr(StoredMessage, name) for name in KnownMessage.__slots__]
    query = select(*columns).where(chats.within(chat, Span(start, chat.message_count - 1)))
    return [KnownMessage(*row) for row in tx.session.execute(query.order_by(StoredMessage.position))]


@dataclass(frozen=True)
class Replacement:
    """A change in which `slots` replace `old`, the messages from `start` to the end of the chat."""

    start: int
    old: Sequence[KnownMessage]
    slots: Sequence[Slot]


@dataclass(frozen=True)
class SyncResult:
    """What a sync changed, for updating data that refers to messages by position or by id."""

    shift: Shift
    moved_from: int | None
    """The first position whose message was moved, deleted or restored. `None` if no position changed."""
    revived: list[int]
    """The ids of the deleted messages that were restored."""
    rewritten: set[int]
    """The ids of the messages that were deleted, restored or given another meaning."""
    renames: dict[str, str]
    """The names that were replaced throughout the chat, each with its replacement."""
    renamed_speakers: list[SpeakerRename]


def replacing_all(tx: Tx, chat: Chat, lines: Sequence[Line]) -> Replacement:
    old = known_from(tx, chat, 0)
    matched = {new: old[index] for index, new in align(old, lines).items()}
    return Replacement(0, old, [Slot(matched.get(index), line) for index, line in enumerate(lines)])


def store(tx: Tx, chat: Chat, replacement: Replacement, *, force: bool) -> SyncResult | None:
    """Write the messages and move the boundary. Returns `None` if nothing changed.

    The work grows with the replacement, not with the chat.
    """
    start, old, slots = replacement.start, replacement.old, replacement.slots
    check_length(start + len(slots))
    if not force:
        _refuse_to_lose_most(chat, old, slots)
    sync = _Sync(tx, chat, start)
    sync.place(slots)
    sync.mark_deleted(old)
    if not (sync.inserts or sync.updates):
        return None
    _learn_panels(tx, chat, min(sync.arrived, default=0), list(sync.arrived.values()))
    edits = Edits(tx, chat, sync.edited, {known.id for known in old if known.position not in sync.moves})
    for id_, columns in edits.new_hashes().items():
        sync.updates[id_] |= columns
    sync.write()
    chat.message_count, chat.revision = start + len(slots), tx.next_revision()
    return sync.finish(old, edits)


def refresh(tx: Tx, chat: Chat) -> None:
    """Work out again what is stored about each message's text. No hash changes, so nothing turns stale."""
    chat.panel_labels = []
    for start in range(0, chat.message_count, _REFRESHED_AT_ONCE):
        messages = chats.messages(tx, chat, Span(start, start + _REFRESHED_AT_ONCE - 1))
        _learn_panels(tx, chat, start, messages)
        rows = [{"chat_id": chat.id, "id": m.id, **_text_columns(m, m.discarded)} for m in messages]
        tx.session.execute(update(StoredMessage), rows)


def _learn_panels(tx: Tx, chat: Chat, start: int, arrived: Sequence[Line]) -> None:
    """Add the labels that recur in the replies that arrived and in those just before them."""
    known = frozenset(chat.panel_labels or ())
    if any(panels.may_hold_panel(line.text_with_panel, known) for line in arrived if is_reply(line)):
        lines = [*chats.messages(tx, chat, Span(start - 2 * panels.REPLIES_COMPARED, start - 1)), *arrived]
        replies = (line.text_with_panel for line in lines if is_reply(line) and line.is_story)
        found = panels.recurring_labels(replies, {line.speaker for line in lines})
        chat.panel_labels = [*sorted(known), *sorted(found - known)][: panels.MOST_LABELS]


def _refuse_to_lose_most(chat: Chat, old: Sequence[KnownMessage], slots: Sequence[Slot]) -> None:
    total = chat.message_count
    kept = [(slot.known, slot.line) for slot in slots if slot.known]
    lost = len(old) - len(kept)
    if (
        total > _TOO_SHORT_TO_JUDGE
        and len(old) == total
        and all(line and line.text_hash != k.text_hash for k, line in kept)
    ):
        lost = total  # not one message in common: this is another chat
    emptied = lost == total > 0 and not slots
    if emptied or (total > _TOO_SHORT_TO_JUDGE and lost * 2 > total):
        raise Conflict(
            "would_lose_messages",
            f"This would drop {lost:,} of the chat's {total:,} messages.",
            "SillyTavern sometimes saves a chat without its messages. If you meant to delete them, confirm it.",
            [FieldProblem(path="force", message="accepts the loss")],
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
    """The deleted messages that were restored, by new position."""
    edited: dict[int, Line] = field(default_factory=dict)
    """The new versions of stored messages, by id."""
    arrived: dict[int, Line] = field(default_factory=dict)
    """Every line that is new or changed, by position."""

    def place(self, slots: Sequence[Slot]) -> None:
        tombstones = self._tombstones([slot.line for slot in slots if slot.line and not slot.known])
        kept_ids = {slot.known.id for slot in slots if slot.known}
        new_ids = count(self.chat.next_message_id)
        preceding_ids = {self._id_before_start()}
        for position, slot in enumerate(slots, self.start):
            if slot.known:
                self.moves[slot.known.position] = position
                preceding_ids = {slot.known.id}
                self._keep(slot.known, slot.line, position)
                continue
            assert slot.line
            self.arrived[position] = slot.line
            duplicates = tombstones.get(slot.line.sent, [])
            same = (each for each in duplicates if _has_same_text(each, slot.line))
            tombstone = next((each for each in same if self._belongs_here(each, preceding_ids, kept_ids)), None)
            if tombstone:
                duplicates.remove(tombstone)
                self.revived[position] = tombstone
                self.updates[tombstone.id] = _columns(slot.line, position, tombstone.discarded)
                preceding_ids.add(tombstone.id)
            else:
                self.inserts.append(
                    {
                        "chat_id": self.chat.id,
                        "id": next(new_ids),
                        "hash": slot.line.fingerprint,
                        **_columns(slot.line, position),
                    }
                )
        self.chat.next_message_id = next(new_ids)

    def mark_deleted(self, old: Sequence[KnownMessage]) -> None:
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

    def write(self) -> None:
        session = self.tx.session
        for batch in batches(self.inserts):
            session.execute(insert(StoredMessage), batch)
        for changes in batches(self.updates.items()):
            session.execute(update(StoredMessage), [{"chat_id": self.chat.id, "id": id_, **c} for id_, c in changes])

    def finish(self, old: Sequence[KnownMessage], edits: Edits) -> SyncResult:
        chat, shift = self.chat, Shift(self.start, self.moves)
        moved = (known.position for known in old if self.moves.get(known.position) != known.position)
        moved_from = min([*moved, *self.revived], default=None)
        if moved_from is not None:
            processed = [position for position, tombstone in self.revived.items() if tombstone.deleted_below_boundary]
            boundary = max([shift.boundary(chats.first_unprocessed(chat) - 1), *processed])
            chat.boundary = boundary if boundary >= 0 else None
        revived = [tombstone.id for tombstone in self.revived.values()]
        reworded = {id_ for id_, columns in self.updates.items() if "hash" in columns}
        deleted = {known.id for known in old if known.position not in self.moves}
        return SyncResult(shift, moved_from, revived, {*reworded, *deleted, *revived}, edits.renames, edits.speakers)

    def _keep(self, known: KnownMessage, line: Line | None, position: int) -> None:
        changes: JsonObject = {}
        if line and digest(line.data) != known.version:
            changes, self.edited[known.id] = _columns(line, position, known.discarded), line
            self.arrived[position] = line
        elif position != known.position:
            changes = {"position": position}
        if changes:
            self.updates[known.id] = changes

    def _tombstones(self, lines: Sequence[Line]) -> dict[str, list[StoredMessage]]:
        """The deleted messages that were sent at the same time as one of `lines`, by that time."""
        tombstones = defaultdict(list)
        if self.chat.next_message_id > self.chat.message_count:
            deleted = select(StoredMessage).filter_by(chat_id=self.chat.id, position=None).order_by(StoredMessage.id)
            for dates in batches({line.sent for line in lines}):
                for tombstone in self.tx.all(deleted.where(StoredMessage.sent.in_(dates))):
                    self.tx.session.expunge(tombstone)
                    tombstones[tombstone.sent].append(tombstone)
        return tombstones

    def _belongs_here(self, tombstone: StoredMessage, neighbours: set[int | None], kept_ids: set[int]) -> bool:
        """Whether a deleted message can be restored at this place. The same "Yes." elsewhere is a new message."""
        if tombstone.deleted_after in neighbours:
            return True
        if tombstone.deleted_after is None or tombstone.deleted_after in kept_ids:
            return False
        return not chats.positions(self.tx, self.chat, [tombstone.deleted_after])

    def _id_before_start(self) -> int | None:
        return self.tx.first(select(StoredMessage.id).filter_by(chat_id=self.chat.id, position=self.start - 1))


def _columns(line: Line, position: int, discarded: bool = False) -> JsonObject:
    return {
        "position": position,
        "author": line.author,
        "sent": line.sent,
        "version": digest(line.data),
        "hidden": line.hidden,
        "data": line.data,
        **_text_columns(line, discarded),
    }


def _text_columns(line: Line, discarded: bool) -> JsonObject:
    is_story = line.is_story and not discarded
    return {"text_hash": line.text_hash, "is_story": is_story, "has_unread_file": line.has_unread_file}


def _has_same_text(tombstone: StoredMessage, line: Line) -> bool:
    """A message that was deleted before text hashes were stored has only the hash of its speaker and text."""
    return tombstone.text_hash == line.text_hash if tombstone.text_hash else tombstone.hash == line.fingerprint
