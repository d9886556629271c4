"""Running totals for the metrics. They only ever rise, whatever is pruned or deleted."""

from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, owned_by


class Tally(Base):
    """One counter. Each workspace has its own counters, so that counting never makes one wait for another."""

    __tablename__ = "tallies"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    measure: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    total: Mapped[float]
