"""Workspaces, and the tokens that open them. Only a token's hash is kept."""

import hashlib
import time

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from lorewright.config import new_token
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Token, Workspace
from lorewright.errors import NotFound

DEFAULT_ID = 1
DEFAULT_NAME = "default"
"""The first migration creates this workspace."""

_PREFIX_LENGTH = 9
_OPENED = select(Token.workspace_id).where(Token.hash == bindparam("hash"))
_JOBS_VERSION = select(Workspace.jobs_version).where(Workspace.id == bindparam("id"))
_VERSION = select(Workspace.revision, Workspace.jobs_version).where(Workspace.id == bindparam("id"))
_NEXT_JOBS_VERSION = (
    update(Workspace).where(Workspace.id == bindparam("workspace")).values(jobs_version=Workspace.jobs_version + 1)
)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def opened_by(database: Database, token: str) -> int | None:
    return database.look_up(_OPENED, hash=_hash(token))


def jobs_version(database: Database, workspace_id: int) -> int | None:
    return database.look_up(_JOBS_VERSION, id=workspace_id)


def version(database: Database, workspace_id: int) -> tuple[int, int]:
    """A value that changes with every write that a client could notice."""
    [(revision, jobs)] = database.look_up_rows(_VERSION, id=workspace_id)
    return revision, jobs


def note_write(tx: Tx, revision_before: int) -> None:
    """Change the workspace's version at the end of a write, so that no feature has to remember to."""
    if tx.jobs_changed or (tx.workspace.revision == revision_before and not tx.only_presence):
        tx.execute(_NEXT_JOBS_VERSION, {"workspace": tx.workspace.id})


def create_token(session: Session, workspace_name: str, label: str = "", token: str = "") -> str:
    """Create a token for the workspace, and create the workspace too if it is new."""
    workspace = session.scalar(select(Workspace).filter_by(name=workspace_name)) or Workspace(name=workspace_name)
    session.add(workspace)
    session.flush()
    token = token or new_token()
    prefix = token[:_PREFIX_LENGTH]
    session.add(Token(workspace_id=workspace.id, hash=_hash(token), prefix=prefix, label=label, created_at=time.time()))
    return token


def ensure_token(session: Session, workspace_name: str, label: str, token: str) -> None:
    """Make `token` the workspace's only token with this label."""
    labelled = [row for row, _ in tokens(session, workspace_name) if row.label == label]
    for row in labelled:
        if row.hash != _hash(token):
            session.delete(row)
    if all(row.hash != _hash(token) for row in labelled):
        create_token(session, workspace_name, label, token)


def tokens(session: Session, workspace_name: str | None = None) -> list[tuple[Token, str]]:
    query = select(Token, Workspace.name).join(Workspace).order_by(Token.id)
    return [(token, name) for token, name in session.execute(query) if workspace_name in (None, name)]


def revoke_tokens(session: Session, workspace_name: str | None, which: str | None) -> int:
    """Delete the token that `which` names by its text, prefix or id. `None` deletes all the workspace's tokens."""
    selected = [
        token
        for token, _ in tokens(session, workspace_name)
        if which is None or which in (str(token.id), token.prefix) or _hash(which) == token.hash
    ]
    if not selected:
        raise NotFound("token_not_found", "No such token.", "`lorewright token list` shows them.")
    for token in selected:
        session.delete(token)
    return len(selected)
