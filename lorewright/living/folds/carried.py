"""Summaries made by the Inline Summary extension: one message that carries its originals."""

from sqlalchemy import Text, select, type_coerce

from lorewright.chats import chats, sync
from lorewright.chats.incoming import Spool
from lorewright.chats.messages import Message, checked_line
from lorewright.chats.sync import Slot
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, MessageText, StoredMessage
from lorewright.errors import NotFound
from lorewright.living.folds import fold_lookup, writing
from lorewright.living.folds.originals import FIELD, originals_of
from lorewright.living.writer import FactWriter
from lorewright.ranges import Span


def every(tx: Tx, chat: Chat) -> list[Message]:
    likely = type_coerce(MessageText.body, Text).contains(f'"{FIELD}"', autoescape=True)
    ids = tx.all(select(StoredMessage.id).join(MessageText).where(chats.within(chat), likely))
    return [message for message in chats.messages_by_id(tx, chat, ids) if originals_of(message)]


def get(tx: Tx, chat: Chat, position: int) -> Message:
    for message in chats.messages(tx, chat, Span(position, position)):
        if originals_of(message):
            return message
    raise NotFound("fold_not_found", f"Message {position} is not a summary made by Inline Summary.")


def unfold(tx: Tx, chat: Chat, position: int) -> sync.Replacement:
    """Delete the summary's own fold, and return the sync that puts its originals in its place."""
    here, spool = Span(position, position), Spool()
    lines = [
        spool.add(checked_line(original.data, f"Original {number} of message {position}"))
        for number, original in enumerate(originals_of(get(tx, chat, position)))
    ]
    over_it = [fold for fold in fold_lookup.every(tx, chat) if position in fold.span]
    writing.require_uncovered([fold for fold in over_it if fold.span != here], here)
    for own_fold in (fold for fold in over_it if fold.span == here):
        FactWriter(tx, chat).delete(own_fold.fact)
    old = sync.known_from(tx, chat, position)
    slots = [*(Slot(line=line) for line in lines), *map(Slot, old[1:])]
    return sync.Replacement(position, old, slots)
