"""Model servers."""

from sqlalchemy.orm import Mapped, mapped_column

from lorewright.store.tables.base import Base, Time, owned_by


class Connection(Base):
    """What the workers have learnt about one model server."""

    __tablename__ = "connections"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    resting_until: Mapped[Time | None] = mapped_column(index=True)
