"""What a chat remembers: its own revisions, those of its story's earlier chats, and those written for its cards."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select

from lorewright.books.cast import chat_cast
from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats import chats
from lorewright.chats.sources import MessageHashes, Support
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, StoredReading, TextVersion
from lorewright.errors import NotFound
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_as
from lorewright.library.settings import CommonSettings
from lorewright.living import fact_counter, stories
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact, Revision, Verb, VersionBasis
from lorewright.living.read_log import Reading
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import GROUP, Store, Stores
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Shape, Tier
from lorewright.ranges import Span

_ENOUGH_TO_TELL_A_GROUP = 12
_REVISIONS = select(
    *(getattr(FactRevision, name) for name in Revision.__slots__[:-2]),
    *(getattr(TextVersion, name) for name in VersionBasis.__slots__),
).outerjoin(TextVersion)
_READINGS = select(*(getattr(StoredReading, name) for name in Reading.__slots__))
_LINKING = [tier.name for tier in TIERS.values() if tier.shape is Shape.SENTENCES]
"""A sentence that stays in its own chat may have replaced one that does not, so later chats must load it too."""


@dataclass(frozen=True)
class _RevisionScope:
    """Which revisions a chat sees. While the scope is unchanged, only new revisions need to be loaded."""

    era: str
    line: tuple[int, ...]
    """The ids of the story's chats, ending with this one."""
    owners: frozenset[str]
    caps: tuple[tuple[Tier, int], ...]


class _LoadedMemory(NamedTuple):
    scope: _RevisionScope
    ticks: int
    memory: ChatMemory


_MEMORY = Derived[_LoadedMemory](lambda loaded: loaded.memory.bytes)


class ChatContext:
    """A mixin that gives the settings and stores to a class that has a transaction and a chat."""

    tx: Tx
    chat: Chat

    @cached_property
    def settings(self) -> LivingSettings:
        return settings_as(LivingSettings, self.tx, self.chat)

    @cached_property
    def stores(self) -> Stores:
        return stores_of(self.tx, self.chat, self.settings)


def stores_of(tx: Tx, chat: Chat, settings: CommonSettings) -> Stores:
    choices = settings.cast
    if card := choices.solo_card:
        members = [Store.of_card(card.avatar, card.name)]
    else:
        latest = Span(chat.message_count - _ENOUGH_TO_TELL_A_GROUP, chat.message_count - 1)
        cast = chat_cast.of(tx, chat, settings, () if choices.cards else chats.messages(tx, chat, latest))
        if cast.kind == "group":
            members = [Store.of_card(member.id, member.name) for member in cast.members]
            name = choices.group or ", ".join(sorted(member.key for member in members))
            return Stores(tuple(members), Store.of_group(name).key, is_group=True)
        members = [Store(chat.character_name, chat.character_name)] if chat.character_name else []
    return Stores(tuple(members), members[0].key if members else "")


def memory_of(tx: Tx, chat: Chat, settings: LivingSettings, stores: Stores | None = None) -> ChatMemory:
    """What the chat remembers. Its facts are read only if they have changed since they were cached."""
    era, ticks = tx.workspace.fact_era, tx.workspace.fact_ticks
    if era is None:
        return ChatMemory(chat.id)
    living, owners = settings.living, (stores or stores_of(tx, chat, settings)).keys
    earlier = stories.earlier_ids(tx, chat) if living.from_other_chats else []
    scope = _RevisionScope(era, (*earlier, chat.id), owners, tuple(living.caps_by_tier.items()))

    def load(old: _LoadedMemory | None) -> _LoadedMemory:
        if old is None or old.scope != scope:
            old = _LoadedMemory(scope, 0, ChatMemory(chat.id, living.caps_by_tier))
        if old.ticks >= ticks:
            return old
        changes = (FactRevision.workspace_id == tx.workspace.id) & (FactRevision.changed > old.ticks)
        revised = revisions(tx, changes & seen_by(chat.id, earlier, owners), scope.line)
        revised = _for_those_who_were_there(tx, chat, revised, owners) if earlier else revised
        read = readings(tx, (StoredReading.chat_id == chat.id) & (StoredReading.changed > old.ticks))
        previous = CHAT_CACHE.peek(tx.session.get_one(Chat, earlier[-1]).key, _MEMORY) if earlier and revised else None
        return _LoadedMemory(
            scope, ticks, old.memory.with_revisions(revised, read, sharing=previous.memory if previous else None)
        )

    loaded = CHAT_CACHE.get(chat.key, _MEMORY, (scope, ticks), load, keep=not fact_counter.has_ticked(tx))
    _keep_as_the_latest("loaded", chat, loaded)
    return loaded.memory


def keep_for_play(chat: Chat) -> None:
    """Keep a chat cached while other chats of its story are merely looked at, because its index is costly."""
    if loaded := CHAT_CACHE.peek(chat.key, _MEMORY):
        _keep_as_the_latest("played", chat, loaded)


def _keep_as_the_latest(use: str, chat: Chat, loaded: _LoadedMemory) -> None:
    """Of a story's chats that hold more facts than messages, only the last loaded and the last played stay cached."""
    group = use, chat.workspace_id, loaded.scope.line[0]
    if len(loaded.scope.line) > 1 and len(loaded.memory.histories) > chat.message_count:
        CHAT_CACHE.join(chat.key, group, 1)
    else:
        CHAT_CACHE.leave(chat.key, group)


def _for_those_who_were_there(tx: Tx, chat: Chat, loaded: list[Revision], owners: frozenset[str]) -> list[Revision]:
    """A group's chat outside the story's line shared its facts with its own members, and with nobody else."""
    beside = stories.Lines(tx).beside(chat.id) if any(each.chat_id not in (chat.id, None) for each in loaded) else set()
    absent = {
        id_: sorted(
            {key for key in owners if not key.startswith(GROUP)}
            - set(stories.Players.of(tx.session.get_one(Chat, id_)).cards)
        )
        for id_ in beside
    }
    return [
        replace(each, patch=each.patch | {"forgotten_by": absent[each.chat_id]})
        if each.chat_id in absent and each.owner.startswith(GROUP) and each.verb is Verb.TELL
        else each
        for each in loaded
    ]


def seen_by(chat_id: int, earlier: Sequence[int], owners: Collection[str]) -> ColumnElement[bool]:
    """Return the condition for the revisions that a chat sees. A card that is not in it keeps its facts to itself."""
    owner = FactRevision.owner
    carried = owner.in_(owners) | owner.startswith(GROUP) | ((owner == "") & FactRevision.tier.in_(_LINKING))
    for_its_cards = FactRevision.chat_id.is_(None) & owner.in_(owners)
    return or_(FactRevision.chat_id == chat_id, FactRevision.chat_id.in_(earlier) & carried, for_its_cards)


def revisions(tx: Tx, condition: ColumnElement[bool], line: Sequence[int] = ()) -> list[Revision]:
    """Load revisions. With the ids of a story's chats in `line`, they sort in that story's order."""
    chapters, found = {chat_id: at for at, chat_id in enumerate(line, 1)}, []
    for row in tx.session.execute(_REVISIONS.where(condition)):
        id_, fact, tier, owner, chat_id, job_id, verb, support, rank, last_source_id, at, read, patch = row[:13]
        what = id_, fact, TIERS[tier], owner, chat_id, job_id, Verb(verb), Support(support)
        patch = {sys.intern(name): value for name, value in patch.items()}  # each row has copies of the field names
        version = VersionBasis(*row[13:]) if row[13] else None
        found.append(
            Revision(*what, rank, last_source_id, at, _hashes(read), patch, version, chapters.get(chat_id, len(line)))
        )
    return found


def readings(tx: Tx, condition: ColumnElement[bool]) -> list[Reading]:
    return [
        Reading(id_, job_id, Support(support), rank, last_source_id, at, _hashes(read), *notes)
        for id_, job_id, support, rank, last_source_id, at, read, *notes in tx.session.execute(
            _READINGS.where(condition)
        )
    ]


def _hashes(stored: JsonObject) -> MessageHashes:
    return {int(message): hash_ for message, hash_ in stored.items()}


def require(known: ChatMemory, fact_id: str) -> Fact:
    fact = known.facts.get(fact_id)
    if fact is None:
        hint = "It may have gone with the messages that it came from."
        raise NotFound("fact_not_found", f"This chat remembers no item {fact_id!r}.", hint)
    return fact
