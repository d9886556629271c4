"""A file that arrives in parts. They wait in the database, because each part may reach another API process."""

from collections.abc import Iterator

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from lorewright import limits
from lorewright.db.database import Tx
from lorewright.db.tables import UploadPart
from lorewright.errors import NotFound, TooLarge

_KEPT_FOR = 3600
"""Seconds after an upload's last part."""


def add(tx: Tx, upload: str, number: int, data: bytes) -> None:
    prune(tx.session, tx.now, workspace_id=tx.workspace.id)
    tx.session.execute(delete(UploadPart).filter_by(workspace_id=tx.workspace.id, upload=upload, number=number))
    waiting = select(func.sum(func.length(UploadPart.data))).where(UploadPart.workspace_id == tx.workspace.id)
    if (tx.scalar(waiting) or 0) + len(data) > limits.FILE_BYTES:
        hint = "Split the chat. Parts of uploads that were not finished count too, for an hour."
        raise TooLarge("file_too_large", "The uploaded parts are over the limit of 2 GB.", hint)
    tx.session.add(UploadPart(workspace_id=tx.workspace.id, upload=upload, number=number, sent_at=tx.now, data=data))


def read(tx: Tx, upload: str, parts: int) -> Iterator[bytes]:
    """Yield the first `parts` parts, one at a time."""
    for number in range(parts):
        part = select(UploadPart.data).filter_by(workspace_id=tx.workspace.id, upload=upload, number=number)
        if (data := tx.scalar(part)) is None:
            raise NotFound("upload_incomplete", f"Part {number} of the file has not arrived.", "Send the file again.")
        yield data


def remove(tx: Tx, upload: str) -> None:
    tx.session.execute(delete(UploadPart).filter_by(workspace_id=tx.workspace.id, upload=upload))


def prune(session: Session, now: float, workspace_id: int | None = None) -> None:
    """Delete the uploads that were abandoned, in one workspace or in all."""
    key = UploadPart.workspace_id, UploadPart.upload
    abandoned = select(*key).group_by(*key).having(func.max(UploadPart.sent_at) < now - _KEPT_FOR)
    if workspace_id is not None:
        abandoned = abandoned.where(UploadPart.workspace_id == workspace_id)
    for owner, upload in session.execute(abandoned).all():
        session.execute(delete(UploadPart).filter_by(workspace_id=owner, upload=upload))
