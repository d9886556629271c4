"""Erasing living memory for good. What was erased counts as unread, so Memorize Chat can build it anew."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, delete, select

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, LastContext
from lorewright.errors import Conflict
from lorewright.living import fact_counter
from lorewright.living.content import Content, id_for
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import CARRIED, LANE, Tier
from lorewright.living.writer import FactWriter
from lorewright.queue import lanes
from lorewright.ranges import Span

_STORY = frozenset(Tier) - {Tier.FOLDS, Tier.READINGS}
_GO_WITH_LONG_TERM = {Tier.RELATIONSHIPS, Tier.CANON}


def clear(tx: Tx, chat: Chat, tier: Tier, stores: Stores, member: Store | None) -> None:
    """One tier: what this chat and its stores hold of it, or in a group only what is one `member`'s."""
    tiers = {tier} | (_GO_WITH_LONG_TERM if tier is Tier.LONG_TERM else set())
    which: ColumnElement[bool] = _chat_only(chat) | FactRevision.owner.in_(stores.keys)
    if member and stores.is_group and tier is Tier.PROFILES:
        which = _chat_only(chat) & (FactRevision.fact == id_for(tier, "", Content(subject=member.name)))
    elif member and stores.is_group and tier in CARRIED - {Tier.ENTITIES}:
        which = FactRevision.owner == member.key
    _erase(tx, chat, tiers & _STORY, which)


def forget_chat(tx: Tx, chat: Chat, *, long_term_too: bool) -> None:
    """What stays in this chat, less its state cards; or else all that it has taught its characters as well."""
    if long_term_too:
        _erase(tx, chat, _STORY, FactRevision.chat_id == chat.id)
    else:
        _erase(tx, chat, _STORY - CARRIED - {Tier.STATE}, _chat_only(chat))


def fresh_start(tx: Tx, chat: Chat, owners: Collection[str]) -> None:
    _erase(tx, chat, _STORY, _chat_only(chat) | FactRevision.owner.in_(owners))
    last = chats.messages(tx, chat, Span(chat.message_count - 1, chat.message_count - 1))
    if last:  # automatic work goes on from here
        FactWriter(tx, chat).note_reading({last[0].id: None}, (), fresh_start=True)


def _chat_only(chat: Chat) -> ColumnElement[bool]:
    return (FactRevision.chat_id == chat.id) & (FactRevision.owner == "")


def _erase(tx: Tx, chat: Chat, tiers: Collection[Tier], which: ColumnElement[bool]) -> None:
    if lanes.holders(tx, chat, LANE):
        raise Conflict("job_active", "This chat is being read just now.", "Cancel that job or wait for it.")
    doomed = (FactRevision.workspace_id == tx.workspace.id) & FactRevision.tier.in_(tiers) & which
    taught_by = set(tx.all(select(FactRevision.chat_id).where(doomed).distinct())) - {None}
    tx.session.execute(delete(FactRevision).where(doomed))
    erase_last_context(tx, chat)
    readings = select(FactRevision).filter_by(tier=Tier.READINGS).where(FactRevision.chat_id.in_({chat.id, *taught_by}))
    for row in tx.all(readings):
        unread = tiers if row.chat_id == chat.id else CARRIED.intersection(tiers)
        extra = row.patch["extra"]
        row.patch = {"extra": extra | {"tiers": [tier for tier in extra["tiers"] if tier not in unread]}}
    fact_counter.tick(tx, erasing=True)


def erase_last_context(tx: Tx, chat: Chat) -> None:
    tx.session.execute(delete(LastContext).where(LastContext.chat_id == chat.id))
