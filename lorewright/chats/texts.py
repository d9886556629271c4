"""The texts of messages. A workspace stores each once, however many of its chats hold that message."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Text, bindparam, delete, exists, insert, select

from lorewright import limits
from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.chats.incoming import IncomingLine, with_flags
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, MessageText, StoredMessage
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 500, 4 * limits.MB

_IDS = select(MessageText.version, MessageText.id).where(
    MessageText.workspace_id == bindparam("workspace"), MessageText.version.in_(bindparam("versions", expanding=True))
)
_ADD = insert(MessageText).values(body=bindparam("body", type_=Text), swipes=bindparam("swipes", type_=Text))
_DELETE_UNUSED = delete(MessageText).where(
    MessageText.id.in_(bindparam("ids", expanding=True)), ~exists().where(StoredMessage.text_id == MessageText.id)
)
_WHOLE = (
    select(MessageText.body, MessageText.swipes, StoredMessage.hidden, StoredMessage.unhidden_by_us)
    .join_from(StoredMessage, MessageText)
    .where(chats.WITHIN)
    .order_by(StoredMessage.position)
)


def in_batches(lines: Iterable[IncomingLine]) -> Iterator[list[IncomingLine]]:
    """Split lines into lists that are small enough to be in memory at once."""
    batch: list[IncomingLine] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += line.size
        if len(batch) == _ROWS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def store(tx: Tx, lines: Iterable[IncomingLine]) -> dict[str, int]:
    """Store the texts that are new. Return the id of each line's text, by its version."""
    ids: dict[str, int] = {}
    for number, batch in enumerate(in_batches(lines)):
        if number == 1:
            tx.expect_growth()
        ids |= _ids_of(tx, (line.version for line in batch))
        if new := {line.version: line for line in batch if line.version not in ids}:
            tx.execute(_ADD, *(_row(tx, line) for line in new.values()))
            ids |= _ids_of(tx, new)
    return ids


def release(tx: Tx, ids: Iterable[int]) -> None:
    """Erase those of the texts that no message holds any more."""
    for batch in batches(ids):
        tx.execute(_DELETE_UNUSED, {"ids": batch})


def ids_in(tx: Tx, chat: Chat) -> list[int]:
    return [id_ for id_ in tx.all(select(StoredMessage.text_id).filter_by(chat_id=chat.id)) if id_ is not None]


def whole_lines(tx: Tx, chat: Chat, span: Span) -> Iterator[JsonObject]:
    """Yield the messages as SillyTavern wrote them, with their swipes."""
    for start in range(span.start, span.end + 1, _ROWS_AT_ONCE):
        part = Span(start, min(start + _ROWS_AT_ONCE - 1, span.end))
        for body, swipes, hidden, unhidden_by_us in tx.rows(_WHOLE, **chats.bounds(chat, part)):
            yield with_flags(body | swipes, hidden, unhidden_by_us)


def _ids_of(tx: Tx, versions: Iterable[str]) -> dict[str, int]:
    return dict(tx.rows(_IDS, workspace=tx.workspace.id, versions=list(versions)))


def _row(tx: Tx, line: IncomingLine) -> JsonObject:
    body, swipes = line.stored_texts()
    identity = {"version": line.version, "text_hash": line.text_hash, "sent": line.sent}
    return {"workspace_id": tx.workspace.id, **identity, "body": body, "swipes": swipes}
