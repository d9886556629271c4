"""Erasing living memory. The messages then count as unread, so Memorize Chat can read them again.

What the user typed, corrected or imported is kept as deleted. Each function returns the erased revisions, whose traces
in contexts, jobs and other chats the caller must erase too.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, delete, select

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, LastContext
from lorewright.errors import Conflict
from lorewright.living import fact_counter, loading, recoverable
from lorewright.living.content import Content
from lorewright.living.facts import Revision
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Owner, Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.folds import FOLDS
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.readings import READINGS
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.state import STATE
from lorewright.living.writer import FactWriter
from lorewright.queue import lanes
from lorewright.ranges import Span

_STORY = frozenset(TIERS.values()) - {FOLDS, READINGS}
_CARRIED = frozenset(tier for tier in TIERS.values() if tier.owner is not Owner.CHAT)
_GO_WITH_LONG_TERM = {RELATIONSHIPS, CANON}


def clear(tx: Tx, chat: Chat, tier: Tier, stores: Stores, member: Store | None) -> list[Revision]:
    """Erase one tier from this chat and its stores. In a group, `member` limits this to one character."""
    tiers = {tier} | (_GO_WITH_LONG_TERM if tier is LONG_TERM else set())
    which: ColumnElement[bool] = _chat_only(chat) | FactRevision.owner.in_(stores.keys)
    if member and stores.is_group and tier is PROFILES:
        which = _chat_only(chat) & (FactRevision.fact == tier.id_for("", Content(subject=member.name)))
    elif member and stores.is_group and tier in _CARRIED - {ENTITIES}:
        which = FactRevision.owner == member.key
    return _erase(tx, chat, tiers & _STORY, which)


def forget_chat(tx: Tx, chat: Chat, *, long_term_too: bool) -> list[Revision]:
    """Erase the chat's own facts except state cards. `long_term_too` erases all that came from the chat."""
    if long_term_too:
        return _erase(tx, chat, _STORY, FactRevision.chat_id == chat.id)
    return _erase(tx, chat, _STORY - _CARRIED - {STATE}, _chat_only(chat))


def fresh_start(tx: Tx, chat: Chat, owners: Collection[str]) -> list[Revision]:
    erased = _erase(tx, chat, _STORY, _chat_only(chat) | FactRevision.owner.in_(owners))
    last = chats.messages(tx, chat, Span(chat.message_count - 1, chat.message_count - 1))
    if last:  # automatic work goes on from here
        FactWriter(tx, chat).note_reading({last[0].id: None}, (), fresh_start=True)
    return erased


def _chat_only(chat: Chat) -> ColumnElement[bool]:
    return (FactRevision.chat_id == chat.id) & (FactRevision.owner == "")


def _erase(tx: Tx, chat: Chat, tiers: Collection[Tier], which: ColumnElement[bool]) -> list[Revision]:
    if lanes.holders(tx, chat, EXTRACTION_LANE):
        raise Conflict("job_active", "This chat is being read just now.", "Cancel that job or wait for it.")
    to_erase = (
        (FactRevision.workspace_id == tx.workspace.id) & FactRevision.tier.in_([tier.name for tier in tiers]) & which
    )
    erased = list(loading.revisions(tx, to_erase))
    source_chats = {revision.chat_id for revision in erased} - {None}
    tx.session.execute(delete(FactRevision).where(to_erase))
    recoverable.keep_as_deleted(tx, chat, erased)
    erase_last_context(tx, chat)
    readings = (
        select(FactRevision).filter_by(tier=READINGS.name).where(FactRevision.chat_id.in_({chat.id, *source_chats}))
    )
    for row in tx.all(readings):
        unread = tiers if row.chat_id == chat.id else _CARRIED.intersection(tiers)
        mark_unread(row, {tier.name for tier in unread})
    fact_counter.tick(tx, erasing=True)
    return erased


def mark_unread(reading: FactRevision, tiers: Collection[str]) -> None:
    extra = reading.patch["extra"]
    reading.patch = {"extra": extra | {"tiers": [name for name in extra["tiers"] if name not in tiers]}}


def erase_last_context(tx: Tx, chat: Chat) -> None:
    tx.session.execute(delete(LastContext).where(LastContext.chat_id == chat.id))
