"""Living memory. Only revisions are stored; the facts are worked out from them."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, Id, Time, owned_by
from lorewright.jsontext import JsonObject


class FactCounter(Base):
    """A counter that tells a process whether its cached facts are still current."""

    __tablename__ = "fact_clocks"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    ticks: Mapped[int]
    era: Mapped[str]
    """A random value that is replaced whenever revisions are deleted, since a deletion leaves no row to notice."""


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
    """`None` for a fact that the user wrote into a character's store. It holds in every chat and outlives them."""
    job_id: Mapped[str | None] = mapped_column(index=True)
    verb: Mapped[str]
    support: Mapped[str]
    rank: Mapped[int]
    last_source_id: Mapped[int] = mapped_column("moment")
    """The highest message id among the revision's sources. Without sources, the id of the message where it applies."""
    first_source_id: Mapped[int | None] = mapped_column("earliest")
    """The lowest message id among the revision's sources."""
    changed: Mapped[int]
    created_at: Mapped[Time]
    read: Mapped[JsonObject]
    patch: Mapped[JsonObject]
