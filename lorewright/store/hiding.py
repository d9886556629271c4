"""Hiding follows coverage: a message that we hid stays hidden only while a fresh, model-written memory covers it."""

from dataclasses import dataclass

from sqlalchemy import select, update

from lorewright.jsontext import JsonObject
from lorewright.store import chats, coverage
from lorewright.store.database import Tx
from lorewright.store.tables import Chat, StoredMessage
from lorewright.story.entries import disabled_by
from lorewright.story.ranges import Span, spans_of
from lorewright.story.settings import AutoHide


@dataclass(frozen=True)
class Hiding:
    """What SillyTavern has yet to do, going by the last sync."""

    hide: list[Span]
    unhide: list[Span]


def may_be_hidden(tx: Tx, chat: Chat, span: Span | None = None) -> set[int]:
    stale = coverage.stale_in_chat(tx, chat)
    return {
        position
        for entry, positions in coverage.covered(tx, chat, span).items()
        if not entry.excerpt and entry.id not in stale and not _switched_off_by_the_user(entry.data)
        for position in positions
    }


def _switched_off_by_the_user(entry: JsonObject) -> bool:
    return bool(entry.get("disable")) and disabled_by(entry) is None


def claim(tx: Tx, chat: Chat, rule: AutoHide, saved: Span) -> None:
    """After a memory of `saved`, mark the messages that the rule hides. The user's own hiding stays the user's."""
    if rule.mode == "none":
        return
    span = Span(saved.start, saved.end - rule.leave_visible)
    if rule.mode == "all":
        span = Span(0, max(saved.end, chat.boundary or 0) - rule.leave_visible)
    unclaimed = chats.within(chat, span) & StoredMessage.is_story & ~StoredMessage.hidden & ~StoredMessage.hidden_by_us
    tx.session.execute(update(StoredMessage).where(unclaimed).values(hidden_by_us=True))


def adopt(tx: Tx, chat: Chat, span: Span) -> None:
    """Hidden story inside an imported memory's range was hidden for that memory's sake."""
    hidden = chats.within(chat, span) & StoredMessage.is_story & StoredMessage.hidden
    tx.session.execute(update(StoredMessage).where(hidden).values(hidden_by_us=True))


def pending(tx: Tx, chat: Chat) -> Hiding:
    query = select(StoredMessage.position, StoredMessage.hidden).where(chats.within(chat), StoredMessage.hidden_by_us)
    ours = tx.session.execute(query).all()
    allowed = may_be_hidden(tx, chat) if ours else set()
    return Hiding(
        hide=spans_of(row.position for row in ours if not row.hidden and row.position in allowed),
        unhide=spans_of(row.position for row in ours if row.hidden and row.position not in allowed),
    )


def as_it_should_be(tx: Tx, chat: Chat) -> list[JsonObject]:
    """The chat's messages with the pending hiding done."""
    lines = [message.data for message in chats.messages(tx, chat)]
    hiding = pending(tx, chat)
    for spans, hidden in ((hiding.hide, True), (hiding.unhide, False)):
        for span in spans:
            for position in range(span.start, span.end + 1):
                lines[position]["is_system"] = hidden
    return lines
