"""A chat's messages as passages in a corpus, updated after edits, moves and deletions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from lorewright.chats.message_feed import MessageState
from lorewright.chats.messages import Line, Message
from lorewright.chats.scene_breaks import is_break, sent_at
from lorewright.context.corpus import Corpus, Ints, column
from lorewright.lazy import cached_property
from lorewright.text.cutting import passages
from lorewright.text.vectors import Floats, Mask

_GONE = -1
_EMPTY_LINE = Line({})
_MINUTES_A_DAY = 24 * 60
_LONG_PAUSE_MINUTES = 60
_LONGEST_SILENCE_IN_THE_ROOM = 12
_HIDDEN, _READABLE, _BY_USER, _OPENS_SCENE, _CLOSES_SCENE, _ASKS = (1 << bit for bit in range(6))


@dataclass(frozen=True)
class MessageTable:
    """The story's messages in order, a row each."""

    ids: Ints
    positions: Ints
    speakers: Ints
    """Indices into `names`."""
    names: Sequence[str]
    minutes: Ints
    """When each was sent, counted from the year 1. Zero if that is not known."""
    flags: Ints
    passage_rows: NDArray[np.intp]
    """The row of each passage, in rising order."""
    passage_slots: Ints

    @property
    def hidden(self) -> Mask:
        return self._flagged(_HIDDEN)

    @property
    def readable(self) -> Mask:
        return self._flagged(_READABLE)

    @cached_property
    def asks(self) -> Mask:
        return self._flagged(_ASKS)

    @cached_property
    def days(self) -> tuple[Ints, NDArray[np.intp]]:
        """The distinct days on which messages were sent, and each message's index into them."""
        return np.unique(self.minutes // _MINUTES_A_DAY, return_inverse=True)

    @cached_property
    def scenes(self) -> Ints:
        """The number of each message's scene."""
        starts = self._flagged(_OPENS_SCENE)
        dated = self.minutes > 0
        paused = (np.abs(np.diff(self.minutes)) > _LONG_PAUSE_MINUTES) & dated[1:] & dated[:-1]
        starts[1:] |= self._flagged(_CLOSES_SCENE)[:-1] | paused
        return np.cumsum(starts, dtype=np.intc)

    @cached_property
    def same_scene(self) -> tuple[Floats, Floats]:
        """1 for each message that is in one scene with the next message, and with the one after that."""
        one, two = ((self.scenes[distance:] == self.scenes[:-distance]).astype(np.float32) for distance in (1, 2))
        return one, two

    def best_by_message(self, by_passage: Floats) -> Floats:
        """Return the score of each message's best passage, or 0 for a message without text."""
        best = self._least_scores.copy()
        np.maximum.at(best, self.passage_rows, by_passage.astype(np.float32, copy=False))
        return best

    def best_in_scene(self, by_message: Floats) -> Floats:
        """Return for each message the best score in its scene."""
        starts, sizes = self._scene_starts_and_sizes
        return np.repeat(np.maximum.reduceat(by_message, starts), sizes)

    def spoken_by(self, names: Collection[str]) -> Mask:
        """Mark the messages spoken by any of `names`, which must be case-folded."""
        theirs: Mask = np.array([name.casefold() in names for name in self.names], np.bool_)[self.speakers]
        return theirs

    def witnessed_by(self, names: Collection[str], time_skips: Collection[int], kept_from_them: Mask) -> Mask:
        """Mark their messages, the user's just before, and those between two of their messages in one scene.

        Presence is not recorded, so a doubtful message counts as not witnessed. A scene also begins at each id in
        `time_skips`, and someone who is silent while a secret is kept from them may have been away all that while.
        """
        spoke, rows = self.spoken_by(names), np.arange(len(self.ids))
        if not (own := np.flatnonzero(spoke)).size:
            return spoke
        scenes, secrets = self.scenes + np.cumsum(np.isin(self.ids, list(time_skips))), np.cumsum(kept_from_them)
        following = np.searchsorted(own, rows)
        before, after = own[(following - 1).clip(0)], own[following.clip(max=len(own) - 1)]
        between = (before < rows) & (rows < after) & (scenes[before] == scenes[after])
        between &= (after - before <= _LONGEST_SILENCE_IN_THE_ROOM) & (secrets[before] == secrets[after])
        answered = (after == rows + 1) & (scenes[after] == scenes) & self._flagged(_BY_USER)
        witnessed: Mask = spoke | between | answered
        return witnessed

    @cached_property
    def _least_scores(self) -> Floats:
        least = np.zeros(len(self.ids), np.float32)
        least[self.passage_rows] = -np.inf
        return least

    @cached_property
    def _scene_starts_and_sizes(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        starts = np.flatnonzero(np.diff(self.scenes, prepend=-1))
        return starts, np.diff(starts, append=len(self.ids))

    def _flagged(self, flag: int) -> Mask:
        flagged: Mask = self.flags & flag != 0
        return flagged


class Transcript:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.changed = 0
        """The chat's change counter, as far as every change has been applied."""
        self._names: dict[str, int] = {}
        self._story: MessageTable | None = None
        # By message id.
        self._text_ids: list[int | None] = []
        self._passages: list[range] = []
        self._positions, self._speakers, self._minutes, self._flags = column(), column(), column(), column()
        # By passage.
        self._owners, self._slots = column(), column()

    @property
    def next_id(self) -> int:
        return len(self._text_ids)

    def unread(self, changes: Iterable[MessageState]) -> list[int]:
        """Return the ids of the messages whose text `update` needs."""
        return [row.id for row in changes if row.id >= self.next_id or self._text_ids[row.id] != row.text_id]

    def update(self, changes: Iterable[MessageState], texts: Mapping[int, Message]) -> None:
        for row in changes:
            self._story = None
            self._make_room_for(row.id)
            if message := texts.get(row.id):
                self._read(message)
                self._text_ids[row.id] = row.text_id
            self._positions[row.id] = row.position if row.is_story and row.position is not None else _GONE
            visibility = _HIDDEN * row.hidden | _READABLE * (row.hidden_by_us or not row.hidden)
            self._flags[row.id] = self._flags[row.id] & ~(_HIDDEN | _READABLE) | visibility

    def story(self) -> MessageTable:
        self._story = self._story or self._table()
        return self._story

    def _table(self) -> MessageTable:
        positions, owners = np.array(self._positions), np.array(self._owners)
        living = np.flatnonzero(positions != _GONE).astype(np.intc)
        ids = living[np.argsort(positions[living], kind="stable")]
        row_of = np.full(len(positions) + 1, _GONE, np.intp)  # the extra last item serves the index `_GONE`
        row_of[ids] = np.arange(len(ids))
        rows = row_of.take(owners)
        told = rows != _GONE
        speakers, minutes, flags = (np.array(each).take(ids) for each in (self._speakers, self._minutes, self._flags))
        rows, slots = rows[told], np.array(self._slots)[told]
        order = np.argsort(rows, kind="stable")
        return MessageTable(ids, positions[ids], speakers, list(self._names), minutes, flags, rows[order], slots[order])

    def _make_room_for(self, message_id: int) -> None:
        while self.next_id <= message_id:
            self._text_ids.append(None)
            self._passages.append(range(0))
            for values in (self._positions, self._speakers, self._minutes, self._flags):
                values.append(_GONE)

    def _read(self, message: Message) -> None:
        for outdated in self._passages[message.id]:
            self._owners[outdated] = _GONE
        first, speaker = len(self._slots), message.speaker
        for passage in passages(message.text):
            self._slots.append(self._corpus.slot_of(f"{speaker}: {passage}"))
            self._owners.append(message.id)
        self._passages[message.id] = range(first, len(self._slots))
        self._speakers[message.id] = self._names.setdefault(speaker, len(self._names))
        sent = sent_at(message)
        dated = sent and sent.date() < date(4000, 1, 1)  # the minutes of later years overflow
        self._minutes[message.id] = (sent.toordinal() * 24 + sent.hour) * 60 + sent.minute if sent and dated else 0
        self._flags[message.id] = (
            _BY_USER * message.is_user
            | _OPENS_SCENE * is_break(_EMPTY_LINE, message)
            | _CLOSES_SCENE * is_break(message, _EMPTY_LINE)
            | _ASKS * any(mark in message.text[-200:] for mark in "?？")
        )
