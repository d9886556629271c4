"""The counter of changes to facts moves into the workspace's row, which every transaction reads anyway."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("fact_ticks", INTEGER, nullable=False, server_default="0"))
    op.add_column("workspaces", sa.Column("fact_era", sa.Text))
    op.execute(
        "UPDATE workspaces SET (fact_ticks, fact_era) = (SELECT ticks, era FROM fact_clocks WHERE workspace_id = id) "
        "WHERE id IN (SELECT workspace_id FROM fact_clocks)"
    )
    op.drop_table("fact_clocks")
