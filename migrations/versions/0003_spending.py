"""Columns for the limit on unasked calls, and for sharing a reply between jobs.

Older replies get no key, so they serve only the job that paid for them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("chats", sa.Column("allowance", sa.Text))
    op.add_column("job_calls", sa.Column("reuse_key", sa.Text))
    op.add_column("job_calls", sa.Column("reused_from", sa.Text))
    op.create_index("ix_job_calls_reuse_key", "job_calls", ["reuse_key"])
