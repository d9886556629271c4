"""Living memory. Only revisions are stored; the facts are worked out from them."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, Id, Time, owned_by
from lorewright.jsontext import JsonObject


class FactCounter(Base):
    """Tells a process whether the facts that it has worked out are still current."""

    __tablename__ = "fact_clocks"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    ticks: Mapped[int]
    era: Mapped[str]
    """A new random one whenever revisions are erased, which no later row can tell of."""


class FactRevision(Base):
    __tablename__ = "fact_revisions"
    __table_args__ = (
        Index(None, "workspace_id", "changed"),
        Index(None, "workspace_id", "owner"),
        Index(None, "chat_id", "moment"),
    )

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    fact: Mapped[str]
    tier: Mapped[str]
    owner: Mapped[str]
    chat_id: Mapped[int | None] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"))
    """Nothing, for what the user wrote into a character's store: that holds in every chat and outlives them."""
    job_id: Mapped[str | None] = mapped_column(index=True)
    verb: Mapped[str]
    support: Mapped[str]
    rank: Mapped[int]
    last_source_id: Mapped[int] = mapped_column("moment")
    """The highest message id among its sources, or failing that of the point where it belongs."""
    first_source_id: Mapped[int | None] = mapped_column("earliest")
    """The lowest message id among its sources."""
    changed: Mapped[int]
    created_at: Mapped[Time]
    read: Mapped[JsonObject]
    patch: Mapped[JsonObject]
