"""Living memory. Only revisions are stored; the facts are worked out from them."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lorewright.db.tables.base import Base, Id, Time, owned_by
from lorewright.jsontext import JsonObject


class Sourced:
    """A row that was made from messages of one chat, and counts only while they stay as they were."""

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    job_id: Mapped[str | None] = mapped_column(index=True)
    support: Mapped[str]
    rank: Mapped[int]
    last_source_id: Mapped[int] = mapped_column("moment")
    """The highest message id among the sources. Without sources, the id of the message where the row applies."""
    first_source_id: Mapped[int | None] = mapped_column("earliest")
    """The lowest message id among the sources."""
    changed: Mapped[int]
    created_at: Mapped[Time]
    read: Mapped[JsonObject]
    """The sources, in the form of `Sources.messages`."""


class FactRevision(Sourced, Base):
    __tablename__ = "fact_revisions"
    __table_args__ = (
        Index(None, "workspace_id", "changed"),
        Index(None, "workspace_id", "owner"),
        Index(None, "chat_id", "moment"),
    )

    fact: Mapped[str]
    tier: Mapped[str]
    owner: Mapped[str]
    chat_id: Mapped[int | None] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"))
    """`None` for what the user wrote for a card. It holds in all the card's stories and outlives them."""
    verb: Mapped[str]
    patch: Mapped[JsonObject]

    version: Mapped["TextVersion | None"] = relationship(cascade="all, delete-orphan", passive_deletes=True)


class TextVersion(Base):
    """What one version of a summary or a canon builds on. Its text is in its revision."""

    __tablename__ = "text_versions"

    revision_id: Mapped[int] = owned_by("fact_revisions.id", primary_key=True)
    link: Mapped[str]
    base: Mapped[str | None]
    through: Mapped[int | None]
    repairs: Mapped[list[str]]
    sources: Mapped[JsonObject]


class StoredReading(Sourced, Base):
    """The record that extraction has read some messages."""

    __tablename__ = "readings"
    __table_args__ = (Index(None, "chat_id", "changed"),)

    chat_id: Mapped[int] = owned_by("chats.id")
    tiers: Mapped[list[str]]
    reviewed: Mapped[list[str]]
    partial: Mapped[bool]
    fresh_start: Mapped[bool]
    memorized: Mapped[bool]
