"""An earlier chat of the story, as a later one recalls from it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from sqlalchemy import select

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.context.view import SearchableChat
from lorewright.db.tables import Chat, FactRevision, StoredReading
from lorewright.lazy import cached_property
from lorewright.living import loading, stories
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.summary import SUMMARY

_RETELLINGS = (SCENES, SUMMARY)


class _EarlierMemory(NamedTuple):
    era: str
    ticks: int
    memory: ChatMemory
    forgotten: frozenset[int] = frozenset()
    has_secrets: bool = False


_OWN_MEMORY = Derived[_EarlierMemory](lambda loaded: loaded.memory.bytes, for_later_chats=True)


@dataclass
class EarlierChat(SearchableChat):
    is_earlier: ClassVar[bool] = True

    @cached_property
    def known(self) -> ChatMemory:
        """Only what was written in this chat: its scenes, its summary, and its secrets whether they cross or not.

        The other facts are loaded only if there are secrets, whose meaning depends on them.
        """
        return self._loaded.memory

    @property
    def forgotten_ids(self) -> frozenset[int]:
        """The messages whose long-term facts the user has erased. Recalling them would bring those facts back."""
        return self._loaded.forgotten if self.settings.living.is_on(LONG_TERM) else frozenset()

    @property
    def is_forgotten(self) -> bool:
        readings = self.known.readings.every.values()
        return bool(self.forgotten_ids) and not any(LONG_TERM.name in reading.tiers for reading in readings)

    def is_indexed(self, tier: Tier) -> bool:
        """The facts that cross into a later chat are in that chat's own index."""
        return tier in _RETELLINGS

    @cached_property
    def _loaded(self) -> _EarlierMemory:
        tx, chat_id = self.tx, self.chat.id
        era, ticks = tx.workspace.fact_era, tx.workspace.fact_ticks
        if era is None:
            return _EarlierMemory("", 0, ChatMemory(chat_id))

        def load(old: _EarlierMemory | None) -> _EarlierMemory:
            if old is None or old.era != era:
                old = _EarlierMemory(era, 0, ChatMemory(chat_id))
            # The clock is left out, because its days count on from the chats before.
            own = (FactRevision.chat_id == chat_id) & (FactRevision.tier != CLOCK.name)
            revised = loading.revisions(tx, own & (FactRevision.changed > old.ticks))
            has_secrets = old.has_secrets or any(each.makes_a_secret for each in revised)
            if not has_secrets:
                revised = [each for each in revised if each.tier in _RETELLINGS]
            elif old.ticks and not old.has_secrets:
                return load(None)
            read = loading.readings(tx, (StoredReading.chat_id == chat_id) & (StoredReading.changed > old.ticks))
            memory = old.memory.with_revisions(revised, read)
            forgotten = _forgotten_in(memory) if read else old.forgotten
            return _EarlierMemory(era, max(ticks, old.ticks), memory, forgotten, has_secrets)

        return CHAT_CACHE.get(self.chat.key, _OWN_MEMORY, (era, ticks), load)


def story_of(view: SearchableChat) -> list[SearchableChat | None]:
    """Return the story's chats, ending with this one. `None` stands for one that the user has made it forget."""
    ids = stories.earlier_ids(view.tx, view.chat) if view.settings.living.from_other_chats else []
    found: list[SearchableChat | None] = [view]
    began_afresh = bool(ids) and _began_afresh(view.known)
    chats = {chat.id: chat for chat in view.tx.all(select(Chat).where(Chat.id.in_(ids)))} if ids else {}
    CHAT_CACHE.note_turn(view.chat.key, (chat.key for chat in chats.values()))
    for id_ in reversed(ids):
        earlier = EarlierChat(view.config, view.database, view.tx, chats[id_])
        found.append(None if began_afresh or earlier.is_forgotten else earlier)
        began_afresh = began_afresh or _began_afresh(earlier.known)
    return found[::-1]


def _began_afresh(known: ChatMemory) -> bool:
    return any(reading.fresh_start for reading in known.readings.every.values())


def _forgotten_in(known: ChatMemory) -> frozenset[int]:
    """Erasing a tier takes its name out of the readings, until the messages are read again."""
    erased: set[int] = set()
    kept: set[int] = set()
    for reading in known.readings.every.values():
        if LONG_TERM.name in reading.tiers:
            kept.update(reading.read)
        elif reading.fresh_start:
            erased.update(range(reading.last_source_id + 1))
        elif not reading.partial:
            erased.update(reading.read)
    return frozenset(erased - kept)
