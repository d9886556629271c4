"""Stored embeddings, each under the hash of its model and text."""

from collections.abc import Iterable, Mapping

from sqlalchemy import bindparam, delete, insert, select

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Vector

_LENGTHS = (4, 32, 256)
_WANTED = Vector.hash.in_(bindparam("hashes", expanding=True))
_WORKSPACE = select(Chat.workspace_id).where(Chat.id == Vector.chat_id).scalar_subquery()
_HELD = select(Vector.hash, Vector.data).where(_WANTED, bindparam("workspace") == _WORKSPACE)


def held(tx: Tx, hashes: Iterable[str]) -> dict[str, bytes]:
    """Return the vectors that any chat of the workspace holds, so that a branch needs no copies."""
    rows = (tx.rows(_HELD, workspace=tx.workspace.id, hashes=_padded(batch)) for batch in batches(hashes, _LENGTHS[-1]))
    return {hash_: data for found in rows for hash_, data in found}


def _padded(hashes: list[str]) -> list[str]:
    """Each length of list is another statement, of which every connection would keep a large prepared copy."""
    length = next(each for each in _LENGTHS if each >= len(hashes))
    return hashes + hashes[-1:] * (length - len(hashes))


def add(tx: Tx, chat_id: int, vectors: Mapping[str, bytes]) -> None:
    """Store the vectors, unless another process has meanwhile stored them or deleted the chat."""
    new = vectors.keys() - held(tx, vectors)
    if new and chats.exists(tx, chat_id):
        tx.session.execute(insert(Vector), [{"chat_id": chat_id, "hash": h, "data": vectors[h]} for h in new])


def hashes_of(tx: Tx, chat_id: int) -> set[str]:
    return set(tx.all(select(Vector.hash).filter_by(chat_id=chat_id)))


def remove(tx: Tx, chat_id: int, hashes: Iterable[str]) -> None:
    for batch in batches(hashes):
        tx.session.execute(delete(Vector).where(Vector.chat_id == chat_id, Vector.hash.in_(batch)))
