"""The head of each chat's prompt, and a last context for each speaker."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "prompt_heads",
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_prompt_heads_chat_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("chat_id", name="pk_prompt_heads"),
    )
    old = op.get_bind().execute(sa.text("SELECT chat_id, data FROM last_contexts")).mappings().all()
    op.drop_table("last_contexts")
    contexts = op.create_table(
        "last_contexts",
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("speaker", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_last_contexts_chat_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("chat_id", "speaker", name="pk_last_contexts"),
    )
    op.bulk_insert(contexts, [dict(row, speaker="", created_at=0) for row in old])
