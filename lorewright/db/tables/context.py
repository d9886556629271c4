"""Tables for search and for the context of a turn."""

from sqlalchemy import Index, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, Time, owned_by
from lorewright.jsontext import JsonObject


class StoredEmbeddingChoice(Base):
    __tablename__ = "embedding_choices"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    data: Mapped[JsonObject]
    api_key: Mapped[str | None]
    """It is encrypted."""


class Vector(Base):
    """The embedding of one text. It goes with the chat that first needed it, and other chats then make it again."""

    __tablename__ = "vectors"
    __table_args__ = (Index(None, "hash"),)

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    hash: Mapped[str] = mapped_column(primary_key=True)
    """The hash of the model's name and the text."""
    data: Mapped[bytes] = mapped_column(LargeBinary)


class LastContext(Base):
    """The context that was last added to one speaker's prompt."""

    __tablename__ = "last_contexts"

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    speaker: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[Time]
    data: Mapped[JsonObject]


class PromptHead(Base):
    """What memory last said above a chat's history."""

    __tablename__ = "prompt_heads"

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    data: Mapped[JsonObject]
