"""A workspace and what its user has set up."""

from sqlalchemy.orm import Mapped, mapped_column

from lorewright.jsontext import JsonObject
from lorewright.store.tables.base import Base, Id, Time, owned_by, unique


class Workspace(Base):
    __tablename__ = "workspaces"
    __table_args__ = (unique("name"),)

    id: Mapped[Id]
    name: Mapped[str]
    settings: Mapped[JsonObject] = mapped_column(default=dict)
    default_profile: Mapped[str | None]
    revision: Mapped[int] = mapped_column(default=0)
    """Numbers every change to its chats and books, in the order they were committed."""
    jobs_version: Mapped[int] = mapped_column(default=0)


class Token(Base):
    __tablename__ = "tokens"
    __table_args__ = (unique("hash"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    hash: Mapped[str]
    prefix: Mapped[str]
    label: Mapped[str]
    created_at: Mapped[Time]


class StoredProfile(Base):
    __tablename__ = "profiles"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[JsonObject]
    secrets: Mapped[JsonObject | None]
    rejected_fields: Mapped[list[str]] = mapped_column(default=list)


class Document(Base):
    """Something the user keeps in a named collection, such as a prompt."""

    __tablename__ = "documents"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    collection: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[JsonObject]
