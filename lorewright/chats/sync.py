"""Storing a chat's new messages in place of the old ones, so that each message keeps its id."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from itertools import count

from sqlalchemy import bindparam, insert, select, update

from lorewright.batches import batches
from lorewright.chats import chats, panels, texts
from lorewright.chats.alignment import Shift, align
from lorewright.chats.edits import Edits, SpeakerRename
from lorewright.chats.incoming import Flags, IncomingLine
from lorewright.chats.messages import Line, check_length
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, MessageText, StoredMessage
from lorewright.errors import Conflict, FieldProblem
from lorewright.jsontext import JsonObject
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span

_TOO_SHORT_TO_JUDGE = 4
_REFRESHED_AT_ONCE = 1000
_LINES_COMPARED = 2 * panels.REPLIES_COMPARED


@dataclass(frozen=True, slots=True)
class KnownMessage:
    """What is stored about a message, without its text."""

    id: int
    position: int
    text_id: int
    text_hash: str
    author: str
    sent: str
    version: str
    hidden: bool
    unhidden_by_us: bool
    hidden_by_us: bool
    discarded: bool

    @property
    def flags(self) -> Flags:
        return Flags(self.hidden, self.unhidden_by_us)


@dataclass(frozen=True, slots=True)
class Slot:
    """One position of the chat after the sync: a known message, a new line, or a known message with a new line."""

    known: KnownMessage | None = None
    line: IncomingLine | None = None
    new_flags: Flags | None = None
    """Flags that were sent without the message."""

    @property
    def flags(self) -> Flags:
        message = self.line or self.known
        assert message
        return self.new_flags or message.flags


_KNOWN = (
    select(
        *(
            getattr(StoredMessage if hasattr(StoredMessage, name) else MessageText, name)
            for name in KnownMessage.__slots__
        )
    )
    .join_from(StoredMessage, MessageText)
    .where(chats.WITHIN)
    .order_by(StoredMessage.position)
)
_ADD = insert(StoredMessage)
_ID_AT = select(StoredMessage.id).filter_by(chat_id=bindparam("chat"), position=bindparam("position"))


def known_from(tx: Tx, chat: Chat, start: int) -> list[KnownMessage]:
    if start >= chat.message_count:
        return []
    return [KnownMessage(*row) for row in tx.rows(_KNOWN, **chats.bounds(chat, Span(start, chat.message_count - 1)))]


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


def replacing_all(tx: Tx, chat: Chat, lines: Sequence[IncomingLine]) -> Replacement:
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
    sync.read_arrived()
    edited = {id_: line.load() for id_, line in sync.edited.items()}
    edits = Edits(tx, chat, edited, {known.id for known in old if known.position not in sync.moves})
    for id_, columns in edits.new_hashes().items():
        sync.updates[id_] |= columns
    sync.write()
    texts.release(tx, (known.text_id for known in old if "text_id" in sync.updates.get(known.id, ())))
    chat.message_count, chat.revision = start + len(slots), tx.next_revision()
    return sync.finish(old, edits)


def refresh(tx: Tx, chat: Chat) -> None:
    """Work out again what is stored about each message's text. No hash changes, so nothing turns stale."""
    chat.panel_labels = []
    for start in range(0, chat.message_count, _REFRESHED_AT_ONCE):
        span = Span(start, start + _REFRESHED_AT_ONCE - 1)
        messages = chats.messages(tx, chat, span)
        _learn_panels(chat, _lines_before(tx, chat, start), messages, set())
        rows = [{"chat_id": chat.id, "id": m.id, **_text_columns(chat, m, m.discarded)} for m in messages]
        tx.session.execute(update(StoredMessage), rows)
        unhashed = select(StoredMessage.id, MessageText.id).join(MessageText).where(MessageText.text_hash == "")
        text_ids = dict(tx.session.execute(unhashed.where(chats.within(chat, span))).all())
        if hashes := [{"id": text_ids[m.id], "text_hash": m.text_hash} for m in messages if m.id in text_ids]:
            tx.session.execute(update(MessageText), hashes)


def _lines_before(tx: Tx, chat: Chat, start: int) -> Iterable[Line]:
    """The lines that new replies are compared with. They are read only if they are asked for."""
    yield from chats.messages(tx, chat, Span(start - _LINES_COMPARED, start - 1))


def _learn_panels(chat: Chat, before: Iterable[Line], arrived: Sequence[Line], speakers: Set[str]) -> None:
    """Add the labels that recur in the replies that arrived and in those just before them."""
    known = frozenset(chat.panel_labels or ())
    if any(panels.may_hold_panel(line.text_with_panel, known) for line in arrived if line.is_reply):
        lines = [*before, *arrived]
        replies = (line.text_with_panel for line in lines if line.is_reply and line.is_story)
        found = panels.recurring_labels(replies, {*speakers, *(line.speaker for line in lines)})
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
    edited: dict[int, IncomingLine] = field(default_factory=dict)
    """The new versions of stored messages, by id."""
    arrived: list[tuple[IncomingLine, JsonObject, bool]] = field(default_factory=list)
    """Each new or changed line, with the row that it is written to and whether its message was discarded."""

    def place(self, slots: Sequence[Slot]) -> None:
        tombstones = self._tombstones([slot.line for slot in slots if slot.line and not slot.known])
        kept_ids = {slot.known.id for slot in slots if slot.known}
        new_ids = count(self.chat.next_message_id)
        preceding_ids = {self._id_before_start()}
        for position, slot in enumerate(slots, self.start):
            if slot.known:
                self.moves[slot.known.position] = position
                preceding_ids = {slot.known.id}
                self._keep(slot.known, slot, position)
                continue
            assert slot.line
            duplicates = tombstones.get(slot.line.sent, [])
            same = (each for each in duplicates if _has_same_text(each, slot.line))
            tombstone = next((each for each in same if self._belongs_here(each, preceding_ids, kept_ids)), None)
            if tombstone:
                duplicates.remove(tombstone)
                self.revived[position] = tombstone
                self.updates[tombstone.id] = self._row_for(
                    slot, position, tombstone.discarded, deleted_text_hash=None, deleted_sent=None
                )
                preceding_ids.add(tombstone.id)
            else:
                self.inserts.append(self._row_for(slot, position, chat_id=self.chat.id, id=next(new_ids), hash=""))
        self.chat.next_message_id = next(new_ids)

    def mark_deleted(self, old: Sequence[KnownMessage]) -> None:
        before = self._id_before_start() if old else None
        for known in old:
            if known.position not in self.moves:
                self.updates[known.id] = {
                    "position": None,
                    "text_id": None,
                    "deleted_text_hash": known.text_hash,
                    "deleted_sent": known.sent,
                    "deleted_after": before,
                    "deleted_below_boundary": known.position < chats.first_unprocessed(self.chat),
                }
            before = known.id

    def read_arrived(self) -> None:
        """Learn the panels of the new lines, and fill in what their rows say about their texts."""
        speakers, rows = {line.speaker for line, _, _ in self.arrived}, iter(self.arrived)
        before = _lines_before(self.tx, self.chat, self.arrived[0][1]["position"] if self.arrived else 0)
        for batch in texts.in_batches(line for line, _, _ in self.arrived):
            lines = [line.load() for line in batch]
            _learn_panels(self.chat, before, lines, speakers)
            before = lines[-_LINES_COMPARED:]
            for line, (_, row, discarded) in zip(lines, rows, strict=False):
                row |= _text_columns(self.chat, line, discarded) | ({"hash": line.fingerprint} if "hash" in row else {})

    def write(self) -> None:
        session = self.tx.session
        text_ids = texts.store(self.tx, (line for line, _, _ in self.arrived))
        for line, row, _ in self.arrived:
            row["text_id"] = text_ids[line.version]
        for batch in batches(self.inserts):
            self.tx.execute(_ADD, *batch)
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

    def _keep(self, known: KnownMessage, slot: Slot, position: int) -> None:
        if slot.line and slot.line.version != known.version:
            self.updates[known.id], self.edited[known.id] = self._row_for(slot, position, known.discarded), slot.line
        elif (position, slot.flags) != (known.position, known.flags):
            self.updates[known.id] = {"position": position, **slot.flags._asdict()}

    def _row_for(self, slot: Slot, position: int, discarded: bool = False, **columns: object) -> JsonObject:
        """The columns for the slot's line. `read_arrived` and `write` add the rest."""
        assert slot.line
        row = {"position": position, "author": slot.line.author, **slot.flags._asdict(), **columns}
        self.arrived.append((slot.line, row, discarded))
        return row

    def _tombstones(self, lines: Sequence[IncomingLine]) -> dict[str, list[StoredMessage]]:
        """The deleted messages that were sent at the same time as one of `lines`, by that time."""
        tombstones = defaultdict(list)
        if self.chat.next_message_id > self.chat.message_count:
            deleted = select(StoredMessage).filter_by(chat_id=self.chat.id, position=None).order_by(StoredMessage.id)
            for dates in batches({line.sent for line in lines}):
                for tombstone in self.tx.all(deleted.where(StoredMessage.deleted_sent.in_(dates))):
                    self.tx.session.expunge(tombstone)
                    tombstones[tombstone.deleted_sent or ""].append(tombstone)
        return tombstones

    def _belongs_here(self, tombstone: StoredMessage, neighbours: set[int | None], kept_ids: set[int]) -> bool:
        """Whether a deleted message can be restored at this place. The same "Yes." elsewhere is a new message."""
        if tombstone.deleted_after in neighbours:
            return True
        if tombstone.deleted_after is None or tombstone.deleted_after in kept_ids:
            return False
        return not chats.positions(self.tx, self.chat, [tombstone.deleted_after])

    def _id_before_start(self) -> int | None:
        return self.tx.scalar(_ID_AT, chat=self.chat.id, position=self.start - 1)


def _text_columns(chat: Chat, line: Line, discarded: bool) -> JsonObject:
    story, _ = panels.split_panels(line.text_with_panel, set(chat.panel_labels or ()) if line.is_reply else set())
    is_story = line.is_story and not discarded
    return {"is_story": is_story, "has_unread_file": line.has_unread_file, "tokens": estimate_tokens(story)}


def _has_same_text(tombstone: StoredMessage, line: IncomingLine) -> bool:
    """A message that was deleted before text hashes were stored has only the hash of its speaker and text."""
    if tombstone.deleted_text_hash:
        return tombstone.deleted_text_hash == line.text_hash
    return tombstone.hash == line.load().fingerprint
