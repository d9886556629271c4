"""Calls that wait for a SillyTavern tab, and more of what is measured about a profile's model."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("tab_open_until", sa.Double))
    op.add_column("profiles", sa.Column("thinking_tokens", INTEGER))
    op.add_column("profiles", sa.Column("verified_tokens", INTEGER))
    op.add_column("profiles", sa.Column("target", sa.Text))
    op.create_table(
        "tab_calls",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("job_seq", INTEGER),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("claim", sa.Text),
        sa.Column("claimed_until", sa.Double, nullable=False),
        sa.Column("answer", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_tab_calls"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], "fk_tab_calls_workspace_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job_seq"], ["jobs.seq"], "fk_tab_calls_job_seq", ondelete="CASCADE"),
    )
    op.create_index("ix_tab_calls_workspace_id_key", "tab_calls", ["workspace_id", "key"], unique=True)
    op.create_index("ix_tab_calls_job_seq", "tab_calls", ["job_seq"])
