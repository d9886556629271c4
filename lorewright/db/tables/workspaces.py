"""A workspace and what its user has set up."""

from sqlalchemy import LargeBinary
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lorewright.db.tables.base import Base, Id, Time, owned_by, unique
from lorewright.db.tables.connections import Connection
from lorewright.jsontext import JsonObject


class Workspace(Base):
    __tablename__ = "workspaces"
    __table_args__ = (unique("name"),)

    id: Mapped[Id]
    name: Mapped[str]
    settings: Mapped[JsonObject] = mapped_column(default=dict)
    default_profile: Mapped[str | None]
    revision: Mapped[int] = mapped_column(default=0)
    """A counter that numbers every change to the workspace's chats and books, in commit order."""
    jobs_version: Mapped[int] = mapped_column(default=0)
    """It rises when jobs change, and with any write that leaves `revision` as it is. So the two show all changes."""
    fact_ticks: Mapped[int] = mapped_column(default=0, server_default="0")
    """It rises with every change to facts, which tells a process whether its cached facts are still current."""
    fact_era: Mapped[str | None]
    """A random value that is replaced whenever revisions are deleted, since a deletion leaves no row to notice."""
    paused_at: Mapped[Time | None]
    replying_until: Mapped[Time | None]
    """Set while a chat reply is being written. It expires, because the browser tab that set it may be closed."""
    tab_open_until: Mapped[Time | None]
    """Until when a SillyTavern tab counts as open to make model calls."""
    daily_cap: Mapped[JsonObject | None]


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
    secrets: Mapped[str | None]
    """The write-only fields, as encrypted JSON."""
    connection_id: Mapped[int] = owned_by("connections.id")
    rejected_fields: Mapped[list[str]] = mapped_column(default=list)
    context_tokens: Mapped[int | None]
    """The context size that the server last reported."""
    context_asked_at: Mapped[Time | None]
    token_scale: Mapped[float | None]
    """The model's own token count for a prompt, divided by our estimate."""
    thinking_tokens: Mapped[int | None]
    """The most tokens that the model has spent on thinking in one call."""
    verified_tokens: Mapped[int | None]
    """The longest prompt, by our estimate, that the server was seen to read whole."""
    target: Mapped[str | None]
    """Which model was measured, if SillyTavern's settings choose it."""

    connection: Mapped[Connection] = relationship(lazy="joined", innerjoin=True)

    def forget_measurements(self) -> None:
        self.context_tokens = self.context_asked_at = self.token_scale = None
        self.thinking_tokens = self.verified_tokens = self.target = None


class Document(Base):
    """Something the user keeps in a named collection, such as a prompt."""

    __tablename__ = "documents"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    collection: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[JsonObject]


class UploadPart(Base):
    """One part of a file that has not been read yet."""

    __tablename__ = "upload_parts"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    upload: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    sent_at: Mapped[Time]
    data: Mapped[bytes] = mapped_column(LargeBinary)
