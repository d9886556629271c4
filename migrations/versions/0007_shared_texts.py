"""A table in which chats share their messages' texts, and one for files that arrive in parts.

Every chat's `panel_labels` is set to null, which makes Lorewright count its messages' tokens when it starts. No hash
changes, so nothing turns stale.
"""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
ROWS_AT_ONCE = 500
UNHIDDEN = "lorewright_unhidden"


def upgrade() -> None:
    _create_tables()
    if op.get_bind().dialect.name == "sqlite":  # Alembic cannot add a foreign key there
        op.execute(
            "ALTER TABLE messages ADD COLUMN text_id INTEGER"
            " CONSTRAINT fk_messages_text_id REFERENCES message_texts (id)"
        )
    else:
        op.add_column("messages", sa.Column("text_id", INTEGER))
        op.create_foreign_key("fk_messages_text_id", "messages", "message_texts", ["text_id"], ["id"])
    op.add_column("messages", sa.Column("tokens", INTEGER, nullable=False, server_default="0"))
    op.add_column("messages", sa.Column("unhidden_by_us", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("messages", sa.Column("deleted_text_hash", sa.Text))
    op.add_column("messages", sa.Column("deleted_sent", sa.Text))
    op.execute("UPDATE messages SET deleted_text_hash = text_hash, deleted_sent = sent WHERE position IS NULL")
    for chat_id, workspace_id in op.get_bind().execute(sa.text("SELECT id, workspace_id FROM chats")).all():
        _move_texts(chat_id, workspace_id)
    for column in ("data", "version", "text_hash", "sent"):
        op.drop_column("messages", column)
    op.create_index("ix_messages_text_id", "messages", ["text_id"])
    op.execute("UPDATE chats SET panel_labels = NULL")


def _create_tables() -> None:
    op.create_table(
        "message_texts",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("text_hash", sa.Text, nullable=False),
        sa.Column("sent", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("swipes", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_message_texts"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_message_texts_workspace_id", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_message_texts_workspace_id_version", "message_texts", ["workspace_id", "version"], unique=True)
    op.create_table(
        "upload_parts",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("upload", sa.Text, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("sent_at", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "upload", "number", name="pk_upload_parts"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_upload_parts_workspace_id", ondelete="CASCADE"
        ),
    )


def _move_texts(chat_id: int, workspace_id: int) -> None:
    connection, last = op.get_bind(), -1
    following = sa.text(
        "SELECT id, text_hash, sent, data FROM messages WHERE chat_id = :chat AND id > :last AND data IS NOT NULL"
        f" ORDER BY id LIMIT {ROWS_AT_ONCE}"
    )
    add = sa.text(
        "INSERT INTO message_texts (workspace_id, version, text_hash, sent, body, swipes)"
        " VALUES (:workspace, :version, :text_hash, :sent, :body, :swipes) ON CONFLICT DO NOTHING"
    )
    link = sa.text(
        "UPDATE messages SET data = NULL, unhidden_by_us = :unhidden_by_us,"
        " text_id = (SELECT id FROM message_texts WHERE workspace_id = :workspace AND version = :version)"
        " WHERE chat_id = :chat AND id = :id"
    )
    while rows := connection.execute(following, {"chat": chat_id, "last": last}).mappings().all():
        values = [{**row, "chat": chat_id, "workspace": workspace_id, **_parts(row["data"])} for row in rows]
        connection.execute(add, values)
        connection.execute(link, values)
        last = rows[-1]["id"]


def _parts(stored: str) -> dict[str, Any]:
    """Take a line apart as a sync does, so that the same line sent again has the same version."""
    data = json.loads(stored)
    swipes = {name: data[name] for name in ("swipes", "swipe_info") if name in data}
    data |= dict.fromkeys(swipes)
    if data.get("is_system") is True:
        data["is_system"] = False
    if unhidden_by_us := data.get(UNHIDDEN) is True:
        del data[UNHIDDEN]
    body, rest = (
        json.dumps(each, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")
        for each in (data, swipes)
    )
    version = hashlib.blake2b(body + rest, digest_size=16).hexdigest()
    return {"version": version, "body": body.decode(), "swipes": rest.decode(), "unhidden_by_us": unhidden_by_us}
