"""Model servers, and what has been spent on them."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from lorewright.db.tables.base import Base, Id, Time, owned_by, refers_to, unique


class Connection(Base):
    """What the workers have learnt about one model server."""

    __tablename__ = "connections"
    __table_args__ = (unique("workspace_id", "key"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    key: Mapped[str]
    requests_per_minute: Mapped[int | None]
    tokens_per_minute: Mapped[int | None]
    """Each limit is the lowest that any of the connection's profiles sets."""

    resting_until: Mapped[Time | None] = mapped_column(index=True)
    resting_for: Mapped[str | None]
    found_limit: Mapped[int | None] = mapped_column("narrowed_to")
    """How many calls the server has been found to take at once."""
    replies_to_widen: Mapped[int] = mapped_column(default=0)
    """Above zero after the server has refused a call. Only then does `found_limit` bind a profile that sets a limit."""
    strikes: Mapped[int] = mapped_column(default=0)
    """How many jobs have failed for the first time since the server's last reply."""
    down_since: Mapped[Time | None]
    has_answered: Mapped[bool] = mapped_column(default=False)


class Spending(Base):
    """The tokens and cost of one call. The row holds no story text, so it outlives the job and the chat."""

    __tablename__ = "spending"
    __table_args__ = (Index(None, "workspace_id", "at"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    connection_id: Mapped[int] = owned_by("connections.id")
    chat_id: Mapped[int | None] = refers_to("chats.id")
    at: Mapped[Time]
    kind: Mapped[str]
    profile: Mapped[str]
    model: Mapped[str]
    answered: Mapped[bool] = mapped_column(default=False)
    """Until the call is answered, the counts are estimates that reserve its share of the limits."""
    prompt_tokens: Mapped[int]
    cached_tokens: Mapped[int] = mapped_column(default=0)
    completion_tokens: Mapped[int]
    cost: Mapped[float | None]
