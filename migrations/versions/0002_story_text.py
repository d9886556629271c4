"""Columns for story text, cosmetic edits and renames.

Every chat's `panel_labels` is left null, which makes Lorewright fill the new columns of its messages when it starts.
No hash changes, so nothing turns stale.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("chats", sa.Column("panel_labels", sa.Text))
    op.add_column("chats", sa.Column("renames", sa.Text))
    op.add_column("messages", sa.Column("text_hash", sa.Text, nullable=False, server_default=""))
    op.add_column("messages", sa.Column("earlier_hashes", sa.Text))
    op.add_column("messages", sa.Column("has_unread_file", sa.Boolean, nullable=False, server_default=sa.false()))
    # A summary now outlasts an edit. A version that an edit has already put out of use stays so.
    op.execute(
        "UPDATE fact_revisions SET support = 'gone' WHERE tier = 'summary' AND support = 'changed' AND job_id > ''"
    )
