"""What search and the context of a turn keep."""

from sqlalchemy import Index, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, owned_by
from lorewright.jsontext import JsonObject


class StoredEmbeddingChoice(Base):
    __tablename__ = "embedding_choices"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    data: Mapped[JsonObject]
    api_key: Mapped[str | None]


class Vector(Base):
    """The embedding of one text. It belongs to a chat so that it goes with it, and other chats copy it."""

    __tablename__ = "vectors"
    __table_args__ = (Index(None, "hash"),)

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    hash: Mapped[str] = mapped_column(primary_key=True)
    """Of the model's name and the text."""
    data: Mapped[bytes] = mapped_column(LargeBinary)


class LastContext(Base):
    """What a chat's prompt was last given."""

    __tablename__ = "last_contexts"

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    data: Mapped[JsonObject]
