"""What a chat remembers: its own revisions, and those that its characters bring from other chats."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select

from lorewright.books.cast import chat_cast
from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.errors import NotFound
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_as
from lorewright.library.settings import CommonSettings
from lorewright.living import fact_counter
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact, Revision, Support, Verb
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.ranges import Span

_BYTES_A_FACT = 3000
_ENOUGH_TO_TELL_A_GROUP = 12
_COLUMNS = [getattr(FactRevision, name) for name in Revision.__slots__]


@dataclass(frozen=True)
class _Scope:
    """Which revisions a chat sees. While the scope is unchanged, only new revisions need to be loaded."""

    era: str
    chat_id: int
    owners: frozenset[str]
    other_timelines: frozenset[int] | None
    """Chats whose facts are excluded. `None` excludes every other chat."""
    caps: tuple[tuple[Tier, int], ...]

    @property
    def condition(self) -> ColumnElement[bool]:
        from_elsewhere: ColumnElement[bool] = FactRevision.chat_id.is_(None)
        if self.other_timelines is not None:
            from_elsewhere = or_(from_elsewhere, FactRevision.chat_id.not_in(self.other_timelines))
        return or_(FactRevision.chat_id == self.chat_id, FactRevision.owner.in_(self.owners) & from_elsewhere)


class _Loaded(NamedTuple):
    scope: _Scope
    ticks: int
    memory: ChatMemory


_MEMORY = Derived[_Loaded](lambda loaded: _BYTES_A_FACT * len(loaded.memory.histories))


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
    """What the chat remembers. It takes two small queries unless facts have changed since it was cached."""
    if (now := fact_counter.find(tx)) is None:
        return ChatMemory(chat.id)
    living, owners = settings.living, (stores or stores_of(tx, chat, settings)).keys
    excluded = _other_timelines(tx, chat) if living.from_other_chats else None
    scope = _Scope(now.era, chat.id, owners, excluded, tuple(living.caps_by_tier.items()))

    def load(old: _Loaded | None) -> _Loaded:
        if old is None or old.scope != scope:
            old = _Loaded(scope, 0, ChatMemory(chat.id, living.caps_by_tier))
        if old.ticks >= now.ticks:
            return old
        changes = (FactRevision.workspace_id == tx.workspace.id) & (FactRevision.changed > old.ticks)
        return _Loaded(scope, now.ticks, old.memory.with_revisions(list(revisions(tx, changes & scope.condition))))

    return CHAT_CACHE.get(chat.key, _MEMORY, (scope, now.ticks), load, keep=not fact_counter.has_ticked(tx)).memory


def revisions(tx: Tx, condition: ColumnElement[bool]) -> Iterable[Revision]:
    for row in tx.session.execute(select(*_COLUMNS).where(condition)):
        id_, fact, tier, owner, chat_id, job_id, verb, support, rank, last_source_id, at, read, patch = row
        sources = {int(message): hash_ for message, hash_ in read.items()}
        yield Revision(
            id_,
            fact,
            TIERS[tier],
            owner,
            chat_id,
            job_id,
            Verb(verb),
            Support(support),
            rank,
            last_source_id,
            at,
            sources,
            patch,
        )


def require(known: ChatMemory, fact_id: str) -> Fact:
    fact = known.facts.get(fact_id)
    if fact is None:
        hint = "It may have gone with the messages that it came from."
        raise NotFound("fact_not_found", f"This chat remembers no item {fact_id!r}.", hint)
    return fact


def _other_timelines(tx: Tx, chat: Chat) -> frozenset[int]:
    """Return the chats to exclude: this chat's relatives, and all but the last played of other families."""
    related = select(Chat.id, Chat.family).filter_by(workspace_id=tx.workspace.id).where(Chat.family.is_not(None))
    rows = tx.session.execute(related.order_by(Chat.remembered_at, Chat.id.desc())).all()
    last_played = {row.family: row.id for row in rows} | {chat.family: chat.id}
    return frozenset({row.id for row in rows} - set(last_played.values()))
