"""A message that we hid stays hidden only while a model-written memory has read its text."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import select, update

from lorewright.batches import batches
from lorewright.books import cached, coverage, entries
from lorewright.books.entry_fields import OUR_FIELD, disabled_by, stands_for_its_messages
from lorewright.chats import chats, texts
from lorewright.chats.incoming import UNHIDDEN_FIELD
from lorewright.chats.sync import Slot
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, StoredMessage
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import AutoHide
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span, spans_of

_HIDDEN_BY_US = StoredMessage.hidden_by_us
KeptVisible = Callable[[Tx, Chat, Span], Container[int]]
"""Returns the positions in a range that another feature still needs to be visible."""


@dataclass(frozen=True)
class PendingHiding:
    """The ranges that SillyTavern has yet to hide or unhide, as of the last sync."""

    hide: list[Span]
    unhide: list[Span]
    covered: list[tuple[int, Span]]
    """The ranges that we keep hidden while a memory is in use, each with that memory's uid."""

    def __len__(self) -> int:
        return len(self.hide) + len(self.unhide) + len(self.covered)


@dataclass(frozen=True)
class HidingStep:
    """How much must have gathered before more is hidden. Each hiding makes a provider read the whole prompt again."""

    messages: int
    tokens: int | None

    def is_reached(self, tx: Tx, chat: Chat, span: Span) -> bool:
        if span.end - span.start >= self.messages:
            return True
        return (
            self.tokens is not None
            and sum(estimate_tokens(m.text) for m in chats.messages(tx, chat, span)) >= self.tokens
        )


def may_be_hidden(tx: Tx, chat: Chat, span: Span | None = None) -> set[int]:
    """Return the positions that may be hidden."""
    return _allowed(tx, chat, span, _hideable(tx, chat, span))


def _allowed(tx: Tx, chat: Chat, span: Span | None, hideable: dict[Entry, list[int]]) -> set[int]:
    discarded = select(StoredMessage.position).where(chats.within(chat, span), StoredMessage.discarded)
    in_use = (positions for entry, positions in hideable.items() if _reaches_the_prompt(tx, entry))
    return {position for position in chain(tx.all(discarded), *in_use) if position is not None}


def _hideable(tx: Tx, chat: Chat, span: Span | None) -> dict[Entry, list[int]]:
    """Return each memory with the positions that may be hidden while it is in use.

    The last few covered messages stay visible, even after a branch or an undo has changed which ones are last.
    """
    rule = _rule(tx, chat)
    turned_off = rule.mode == "none" and "mode" in rule.model_fields_set
    last = chat.message_count if rule.mode == "none" else _last_to_hide(tx, chat, rule)
    return {
        entry: [position for position in positions if position <= last]
        for entry, positions in coverage.covered(tx, chat, span, as_they_read=True).items()
        if stands_for_its_messages(entry.data)
        if not (turned_off and OUR_FIELD in entry.data)  # the setting does not apply to imported memories
    }


def _rule(tx: Tx, chat: Chat) -> AutoHide:
    return settings_of(tx, chat).auto_hide


def _last_to_hide(tx: Tx, chat: Chat, rule: AutoHide) -> int:
    return (coverage.end_of_memories(tx, chat) or 0) - rule.leave_visible


def _reaches_the_prompt(tx: Tx, entry: Entry) -> bool:
    """Whether the entry is in use, directly or through the summary that it was disabled for."""
    if entries.in_use(entry):
        return True
    uid = None if entry.deleted else disabled_by(entry.data)
    summary = None if uid is None else entries.find(tx, entry.book, uid)
    return summary is not None and (summary.tier or 0) > (entry.tier or 0) and _reaches_the_prompt(tx, summary)


def claim(
    tx: Tx, chat: Chat, rule: AutoHide, saved: Span, kept_visible: KeptVisible, step: HidingStep | None = None
) -> None:
    """Mark the messages that the rule hides, after a memory of the range `saved` was written.

    Mode `all` continues from the last message that we hid, so an earlier one that the user has unhidden stays visible.
    """
    if rule.mode == "last":
        _claim(tx, chat, Span(saved.start, saved.end - rule.leave_visible), kept_visible)
    elif rule.mode == "all":
        ours = select(StoredMessage.position).where(chats.within(chat, Span(0, saved.start - 1)), _HIDDEN_BY_US)
        start = tx.first(ours.order_by(StoredMessage.position.desc())) or 0
        span = Span(start, min(saved.end, _last_to_hide(tx, chat, rule)))
        if not (step and start) or step.is_reached(tx, chat, span):
            _claim(tx, chat, span, kept_visible)


@contextmanager
def applying_rule_changes(tx: Tx, affected: Sequence[Chat], kept_visible: KeptVisible) -> Iterator[None]:
    """Wrap a change of settings. Afterwards, each chat whose rule changed applies it to its existing memories."""
    before = [_rule(tx, chat) for chat in affected]
    yield
    for chat, old in zip(affected, before, strict=True):
        if (rule := _rule(tx, chat)) == old:
            continue
        if rule.mode == "none":
            not_hidden_yet = chats.within(chat) & _HIDDEN_BY_US & ~StoredMessage.hidden
            tx.session.execute(update(StoredMessage).where(not_hidden_yet).values(hidden_by_us=False))
        for latest in coverage.memories_before(tx, chat, chat.message_count, 1) if rule.mode != "none" else ():
            start = 0 if rule.mode == "all" else latest.start or 0
            _claim(tx, chat, Span(start, _last_to_hide(tx, chat, rule)), kept_visible)


def _claim(tx: Tx, chat: Chat, span: Span, kept_visible: KeptVisible) -> None:
    """Mark the visible, covered messages as hidden by us. No other is marked, so the user's hiding stays theirs."""
    by_entry = coverage.covered(tx, chat, span).items()
    covered = (p for entry, positions in by_entry if stands_for_its_messages(entry.data) for p in positions)
    waiting = kept_visible(tx, chat, span) if by_entry else ()
    for positions in batches(position for position in covered if position not in waiting):
        unclaimed = (
            chats.within(chat, span) & StoredMessage.position.in_(positions) & ~StoredMessage.hidden & ~_HIDDEN_BY_US
        )
        tx.session.execute(update(StoredMessage).where(unclaimed).values(hidden_by_us=True))


def release_unhidden(tx: Tx, chat: Chat, slots: Sequence[Slot]) -> None:
    """Before a sync, clear our mark on the messages that the user has unhidden, or has hidden after we unhid them.

    The extension's own unhiding keeps the mark, whenever it arrives. From other clients it is recognised only while
    the message's memory exists and is stale or switched off.
    """
    toggled = [
        (slot.known, slot.flags.unhidden_by_us)
        for slot in slots
        if slot.known and slot.known.hidden_by_us and slot.known.hidden != slot.flags.hidden
    ]
    released = [known.id for known, unhidden_by_us in toggled if unhidden_by_us and not known.hidden]
    if shown := [known for known, unhidden_by_us in toggled if known.hidden and not unhidden_by_us]:
        on_hold = {*chain(*coverage.covered(tx, chat).values())} - may_be_hidden(tx, chat)
        released += [known.id for known in shown if known.position not in on_hold]
    for ids in batches(released):
        messages = update(StoredMessage).filter_by(chat_id=chat.id).where(StoredMessage.id.in_(ids))
        tx.session.execute(messages.values(hidden_by_us=False))


def adopt(tx: Tx, chat: Chat, span: Span) -> None:
    """Mark the hidden story messages in an imported memory's range as ours: they were hidden for that memory."""
    hidden = chats.within(chat, span) & StoredMessage.is_story & StoredMessage.hidden
    tx.session.execute(update(StoredMessage).where(hidden).values(hidden_by_us=True))


def pending(tx: Tx, chat: Chat) -> PendingHiding:
    rule = _rule(tx, chat)
    key = "hiding", rule.model_dump_json(), frozenset(rule.model_fields_set)
    return cached.value(tx, chat, key, lambda: _pending(tx, chat))


def _pending(tx: Tx, chat: Chat) -> PendingHiding:
    query = select(StoredMessage.position, StoredMessage.hidden).where(chats.within(chat), _HIDDEN_BY_US)
    ours = tx.session.execute(query).all()
    hideable = _hideable(tx, chat, None) if ours else {}
    allowed = _allowed(tx, chat, None, hideable) if ours else set()
    marked = {row.position for row in ours}
    return PendingHiding(
        hide=spans_of(row.position for row in ours if not row.hidden and row.position in allowed),
        unhide=spans_of(row.position for row in ours if row.hidden and row.position not in allowed),
        covered=[(e.uid, span) for e, at in hideable.items() for span in spans_of(p for p in at if p in marked)],
    )


def lines_with_hiding_applied(tx: Tx, chat: Chat) -> Iterator[JsonObject]:
    """Yield the chat's messages with the pending hiding and unhiding applied."""
    hiding = pending(tx, chat)
    changes = ((hiding.hide, True), (hiding.unhide, False))
    wanted = {at: hidden for spans, hidden in changes for span in spans for at in range(span.start, span.end + 1)}
    for position, line in enumerate(texts.whole_lines(tx, chat, Span(0, chat.message_count - 1))):
        if position in wanted:
            line["is_system"] = wanted[position]
            line.pop(UNHIDDEN_FIELD, None)
        yield line
