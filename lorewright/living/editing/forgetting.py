"""Erasing living memory. The messages then count as unread, so Memorize Chat can read them again.

What the user typed, corrected or imported is kept as deleted. Each function returns the erased revisions, whose traces
in contexts, jobs and other chats the caller must erase too.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, delete, select

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, LastContext, PromptHead, StoredReading
from lorewright.errors import Conflict
from lorewright.library.chat_settings import settings_as
from lorewright.living import fact_counter, loading, stories
from lorewright.living.content import Content
from lorewright.living.editing import recoverable
from lorewright.living.facts import Revision
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import GROUP, Store, Stores
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Owner, Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.folds import FOLDS
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.state import STATE
from lorewright.living.writer import FactWriter
from lorewright.queue import lanes
from lorewright.ranges import Span

_STORY = frozenset(TIERS.values()) - {FOLDS}
_CARRIED = frozenset(tier for tier in TIERS.values() if tier.owner is not Owner.CHAT)
_GO_WITH_LONG_TERM = {RELATIONSHIPS, CANON, CLOCK, DEADLINES}
ERASER = "eraser"
"""Stands for a job in the revisions that make a member forget, so that those do not count as the user's words."""


def clear(tx: Tx, chat: Chat, tier: Tier, stores: Stores, member: Store | None) -> list[Revision]:
    """Erase one tier from this chat, its story and its cards. In a group, `member` limits this to one character."""
    tiers = {tier} | (_GO_WITH_LONG_TERM if tier is LONG_TERM else set())
    which: ColumnElement[bool] = _chat_only(chat) | _carried(tx, chat, stores, None)
    if member and stores.is_group and tier is PROFILES:
        which = _chat_only(chat) & (FactRevision.fact == tier.id_for("", Content(subject=member.name)))
    elif member and stores.is_group and tier.owner not in (Owner.CHAT, Owner.SHARED):
        which = _carried(tx, chat, stores, member)
        if tier is LONG_TERM:
            which |= _make_forget(tx, chat, stores, member)
    return _erase(tx, chat, tiers & _STORY, which)


def forget_chat(tx: Tx, chat: Chat, *, long_term_too: bool) -> list[Revision]:
    """Erase the chat's own facts except state cards. `long_term_too` erases all that came from the chat."""
    if long_term_too:
        return _erase(tx, chat, _STORY, FactRevision.chat_id == chat.id)
    return _erase(tx, chat, _STORY - _CARRIED - {STATE}, _chat_only(chat))


def fresh_start(tx: Tx, chat: Chat, stores: Stores, member: Store | None) -> list[Revision]:
    which = _chat_only(chat) | _carried(tx, chat, stores, member if stores.is_group else None)
    if member and stores.is_group:
        which |= _make_forget(tx, chat, stores, member)
    erased = _erase(tx, chat, _STORY, which)
    last = chats.messages(tx, chat, Span(chat.message_count - 1, chat.message_count - 1))
    if last:  # automatic work goes on from here
        FactWriter(tx, chat).note_reading({last[0].id: None}, (), fresh_start=True)
    return erased


def _chat_only(chat: Chat) -> ColumnElement[bool]:
    return (FactRevision.chat_id == chat.id) & (FactRevision.owner == "")


def _carried(tx: Tx, chat: Chat, stores: Stores, member: Store | None) -> ColumnElement[bool]:
    """What the story carries and what was written for its cards, or one member's share. Other stories keep theirs."""
    owner = FactRevision.owner
    theirs = owner == member.key if member else owner.in_(stores.keys) | owner.startswith(GROUP)
    return theirs & (FactRevision.chat_id.in_(stories.whole_story(tx, chat)) | FactRevision.chat_id.is_(None))


def _make_forget(tx: Tx, chat: Chat, stores: Stores, member: Store) -> ColumnElement[bool]:
    """Take a member out of the audience of the group's facts. Returns the condition for those that nobody keeps."""
    known, writer = (
        loading.memory_of(tx, chat, settings_as(LivingSettings, tx, chat), stores),
        FactWriter(tx, chat, ERASER),
    )
    forgotten = []
    for fact in known.of(LONG_TERM):
        if fact.owner.startswith(GROUP) and stores.concerns(member.key, fact):
            if any(stores.concerns(other.key, fact) for other in stores.members if other != member):
                writer.amend(fact, {"forgotten_by": [*fact.content.forgotten_by, member.key]})
            else:
                forgotten.append(fact.id)
    return FactRevision.fact.in_(forgotten) & FactRevision.chat_id.in_(stories.whole_story(tx, chat))


def _erase(tx: Tx, chat: Chat, tiers: Collection[Tier], which: ColumnElement[bool]) -> list[Revision]:
    if lanes.holders(tx, chat, EXTRACTION_LANE):
        raise Conflict("job_active", "This chat is being read just now.", "Cancel that job or wait for it.")
    to_erase = (
        (FactRevision.workspace_id == tx.workspace.id) & FactRevision.tier.in_([tier.name for tier in tiers]) & which
    )
    erased = loading.revisions(tx, to_erase)
    source_chats = {revision.chat_id for revision in erased} - {None}
    tx.session.execute(delete(FactRevision).where(to_erase))
    recoverable.keep_as_deleted(tx, chat, erased)
    erase_last_context(tx, chat)
    for row in tx.all(select(StoredReading).where(StoredReading.chat_id.in_({chat.id, *source_chats}))):
        unread = tiers if row.chat_id == chat.id else _CARRIED.intersection(tiers)
        mark_unread(row, {tier.name for tier in unread})
    fact_counter.tick(tx, erasing=True)
    return erased


def mark_unread(reading: StoredReading, tiers: Collection[str]) -> None:
    reading.tiers = [name for name in reading.tiers if name not in tiers]


def erase_last_context(tx: Tx, chat: Chat) -> None:
    for table in (LastContext, PromptHead):
        tx.session.execute(delete(table).filter_by(chat_id=chat.id))
