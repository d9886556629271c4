"""A chat's folds, where they now lie."""

from sqlalchemy import select

from lorewright.errors import NotFound
from lorewright.store import chats
from lorewright.store.database import Tx
from lorewright.store.living import reading
from lorewright.store.tables import Chat, StoredMessage
from lorewright.story.folds.layout import Fold, Seat, lay_out
from lorewright.story.living.recollection import Recollection
from lorewright.story.living.tiers import Tier

_SEATS = select(*(getattr(StoredMessage, name) for name in Seat._fields)).where(chats.WITHIN)


def every(tx: Tx, chat: Chat, known: Recollection | None = None) -> list[Fold]:
    """In story order, each before those within it."""
    known = known or reading.recollection(tx, chat, chats.settings_of(tx, chat))
    if not (facts := known.active(Tier.FOLDS)):
        return []
    return lay_out(facts, (Seat(*row) for row in tx.session.execute(_SEATS, chats.bounds(chat))))


def in_use(tx: Tx, chat: Chat, known: Recollection) -> list[Fold]:
    """Those that the prompt gets in place of their messages. They never overlap."""
    return [fold for fold in every(tx, chat, known) if fold.in_use]


def require(folds: list[Fold], fold_id: str) -> Fold:
    if fold := next((fold for fold in folds if fold.id == fold_id), None):
        return fold
    hint = "It may have been restored, or have gone with its messages."
    raise NotFound("fold_not_found", f"This chat has no inline summary {fold_id!r}.", hint)
