"""What a chat's automation has spent since its last trigger, and which messages it has skipped."""

from pydantic import BaseModel

from lorewright.chats import chats, latest
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.ranges import Span


class Allowance(BaseModel):
    spent: int = 0
    """The estimated calls of the jobs that have been started since the last trigger."""
    exceeded_at: int | None = None
    """The chat's revision when more was due than was allowed. Repeating that sync does not renew the allowance."""
    skipped: dict[str, tuple[int, int]] = {}
    """By lane: the id of the message before the skipped range, or -1, and the id of the range's last message."""
    declined: bool = False
    """Whether the user has answered "not now" since anything was last skipped."""
    declined_before: int = 0
    """With `remember` on, "not now" holds for every message whose id is below this, whenever it is skipped."""


def of(chat: Chat) -> Allowance:
    return Allowance.model_validate(chat.allowance or {})


def update(tx: Tx, chat: Chat, **changes: object) -> None:
    """Store the changes. Nothing is written if they change nothing, which is so for most syncs."""
    stored = of(chat).model_copy(update=changes).model_dump(mode="json", exclude_defaults=True) or None
    if stored != chat.allowance:
        chat.allowance, tx.jobs_changed = stored, True


def renew(tx: Tx, chat: Chat) -> None:
    """Begin a sync's allowance, unless the sync only repeats one that was over the limit."""
    if of(chat).exceeded_at != chat.revision:
        update(tx, chat, spent=0, exceeded_at=None)


def skipped(tx: Tx, chat: Chat, lane: str) -> Span | None:
    """The range that this lane's automation has skipped. Parts of it may have been done since."""
    if (ids := of(chat).skipped.get(lane)) is None:
        return None
    before, last = (latest.position_at(tx, chat, id_) for id_ in ids)
    return Span(before + 1, last) or None


def skip(tx: Tx, chat: Chat, lane: str, span: Span) -> None:
    """Widen the lane's skipped range to include `span`."""
    if earlier := skipped(tx, chat, lane):
        span = Span(min(span.start, earlier.start), max(span.end, earlier.end))
    if span != earlier:
        ids = chats.ids_from(tx, chat, max(0, span.start - 1))
        ranges = of(chat).skipped | {lane: (ids.get(span.start - 1, -1), ids[span.end])}
        is_answered = of(chat).declined and ids[span.end] < of(chat).declined_before
        update(tx, chat, skipped=ranges, declined=is_answered)


def forget(tx: Tx, chat: Chat, lane: str) -> None:
    update(tx, chat, skipped={other: ids for other, ids in of(chat).skipped.items() if other != lane})
