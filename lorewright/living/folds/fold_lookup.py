"""Looking up a chat's folds at their current positions."""

from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.errors import NotFound
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.folds.layout import Fold, MessagePosition, lay_out
from lorewright.living.settings import LivingSettings
from lorewright.living.tiers.folds import FOLDS

_BYTES_A_FOLD = 500
_POSITIONS = select(*(getattr(StoredMessage, name) for name in MessagePosition._fields)).where(chats.WITHIN)
_OF_CHAT = StoredMessage.chat_id == bindparam("chat")
_LATEST_CHANGE = select(func.max(StoredMessage.changed)).where(_OF_CHAT)
_CHANGES = select(StoredMessage.id, StoredMessage.position).where(_OF_CHAT, StoredMessage.changed > bindparam("seen"))


@dataclass(frozen=True)
class _Layout:
    facts: list[Fact]
    seen: int
    folds: list[Fold]


_LAYOUT = Derived[_Layout](lambda layout: _BYTES_A_FOLD * len(layout.folds))


def every(tx: Tx, chat: Chat) -> list[Fold]:
    """Return the chat's folds in story order, each before the folds inside it."""
    return _lay_out(tx, chat, _known(tx, chat).active(FOLDS))


def cached(tx: Tx, chat: Chat, known: ChatMemory | None = None) -> list[Fold]:
    """Like `every`, but cached, for a read-only transaction. It takes two lookups while no fold is affected."""
    if not (facts := (known or _known(tx, chat)).active(FOLDS)):
        return []
    now = tx.one(_LATEST_CHANGE, chat=chat.id) or 0

    def lay_out_again(old: _Layout | None) -> _Layout:
        if old and old.facts == facts and old.seen <= now and not _is_outdated(tx, chat, old):
            return _Layout(facts, now, old.folds)
        return _Layout(facts, now, _lay_out(tx, chat, facts))

    return CHAT_CACHE.get(chat.key, _LAYOUT, (facts, now), lay_out_again).folds


def in_use(tx: Tx, chat: Chat, known: ChatMemory) -> list[Fold]:
    """Return the folds that replace their messages in the prompt. They never overlap."""
    return [fold for fold in cached(tx, chat, known) if fold.in_use]


def require(folds: list[Fold], fold_id: str) -> Fold:
    if fold := next((fold for fold in folds if fold.id == fold_id), None):
        return fold
    hint = "It may have been restored, or have gone with its messages."
    raise NotFound("fold_not_found", f"This chat has no inline summary {fold_id!r}.", hint)


def _known(tx: Tx, chat: Chat) -> ChatMemory:
    return loading.memory_of(tx, chat, settings_as(LivingSettings, tx, chat))


def _lay_out(tx: Tx, chat: Chat, facts: list[Fact]) -> list[Fold]:
    return (
        lay_out(facts, map(MessagePosition._make, tx.session.execute(_POSITIONS, chats.bounds(chat)))) if facts else []
    )


def _is_outdated(tx: Tx, chat: Chat, layout: _Layout) -> bool:
    """Whether a change affects the layout. An insertion is noticed because it moves the messages after it."""
    newest_id = max(revision.last_source_id for fact in layout.facts for revision in fact.evidence)
    end = max((fold.span.end for fold in layout.folds), default=-1)
    changes = tx.session.execute(_CHANGES, {"chat": chat.id, "seen": layout.seen}).all()
    return any(id_ <= newest_id or (position is not None and position <= end) for id_, position in changes)
