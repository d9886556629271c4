"""The schema. Every row belongs to a workspace, directly or through the row that owns it."""

import json
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from sqlalchemy import BigInteger, Dialect, Double, ForeignKey, Index, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from lorewright import jsontext
from lorewright.jsontext import JsonObject
from lorewright.story.ranges import Span


class Json(TypeDecorator[Any]):
    """JSON kept as text: PostgreSQL's own type refuses NUL and lone surrogates, which real chats contain."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else jsontext.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


# SQLite only counts up a column that is called INTEGER, which there holds 64 bits anyway.
_BIG = BigInteger().with_variant(Integer, "sqlite")
Id = Annotated[int, mapped_column(primary_key=True)]
Time = float
"""Seconds since the epoch."""


def owned_by(column: str, *, primary_key: bool = False) -> Mapped[int]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), primary_key=primary_key)


def refers_to(column: str) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="SET NULL"), index=True)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {JsonObject: Json, list[str]: Json, str: Text, float: Double, int: _BIG}


def unique(*columns: str) -> Index:
    return Index(None, *columns, unique=True)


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


class Connection(Base):
    """What the workers have learnt about one model server."""

    __tablename__ = "connections"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    resting_until: Mapped[Time | None] = mapped_column(index=True)


class Document(Base):
    """Something the user keeps in a named collection, such as a prompt."""

    __tablename__ = "documents"

    workspace_id: Mapped[int] = owned_by("workspaces.id", primary_key=True)
    collection: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[JsonObject]


class Book(Base):
    __tablename__ = "books"
    __table_args__ = (unique("workspace_id", "name"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    name: Mapped[str]
    fields: Mapped[JsonObject] = mapped_column(default=dict)
    revision: Mapped[int]
    read_only: Mapped[bool] = mapped_column(default=False)
    awaited: Mapped[bool] = mapped_column(default=False)
    """It stands in for a book that exists in SillyTavern and has not been sent yet."""


class Chat(Base):
    __tablename__ = "chats"
    __table_args__ = (unique("workspace_id", "name"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    name: Mapped[str]
    former_names: Mapped[list[str]] = mapped_column(default=list)
    header: Mapped[JsonObject | None]
    settings: Mapped[JsonObject] = mapped_column(default=dict)
    book_id: Mapped[int | None] = refers_to("books.id")
    parent_id: Mapped[int | None] = refers_to("chats.id")
    fork: Mapped[int | None]
    """How many messages it began with, if it is a branch."""
    continues_id: Mapped[int | None] = refers_to("chats.id")
    boundary: Mapped[int | None]
    message_count: Mapped[int] = mapped_column(default=0)
    next_message_id: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    user_name: Mapped[str | None]
    character_name: Mapped[str | None]

    book: Mapped[Book | None] = relationship(lazy="joined")


class StoredMessage(Base):
    """A deleted message keeps its row, without text or position, so that it is recognised if it comes back."""

    __tablename__ = "messages"
    __table_args__ = (Index(None, "chat_id", "position"),)

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int | None]
    hash: Mapped[str]
    author: Mapped[str]
    sent: Mapped[str]
    version: Mapped[str]
    """A fingerprint of the whole line, so that a sync writes only what changed."""
    is_story: Mapped[bool]
    hidden: Mapped[bool]
    hidden_by_us: Mapped[bool] = mapped_column(default=False)
    """Ours to hide: it is kept hidden exactly while a fresh, model-written memory covers it."""
    deleted_after: Mapped[int | None]
    deleted_below_boundary: Mapped[bool] = mapped_column(default=False)
    data: Mapped[JsonObject | None]


class Ranged:
    """A range of a chat's positions. A sync moves it with its messages."""

    start: Mapped[int | None] = mapped_column("range_start")
    end: Mapped[int | None] = mapped_column("range_end")

    @property
    def span(self) -> Span | None:
        return None if self.start is None or self.end is None else Span(self.start, self.end)

    def move_to(self, span: Span | None) -> None:
        self.start, self.end = (None, None) if span is None else (span.start, span.end)


class Entry(Ranged, Base):
    __tablename__ = "entries"
    __table_args__ = (
        unique("book_id", "uid"),
        Index(None, "book_id", "changed"),
        Index(None, "book_id", "tier", "number"),
        Index(None, "chat_id", "range_end"),
    )

    id: Mapped[Id]
    book_id: Mapped[int] = owned_by("books.id")
    uid: Mapped[int]
    chat_id: Mapped[int | None] = mapped_column(ForeignKey("chats.id", ondelete="SET NULL"))
    kind: Mapped[str]
    tier: Mapped[int | None]
    number: Mapped[int | None]
    hash: Mapped[str]
    excerpt: Mapped[bool]
    locked: Mapped[bool] = mapped_column(default=False)
    deleted: Mapped[bool] = mapped_column(default=False)
    retired: Mapped[bool] = mapped_column(default=False)
    """The story that it tells is gone. It is exported as disabled until that story comes back."""
    revision: Mapped[int]
    changed: Mapped[int]
    """Like `revision`, but it also moves when only the range or `retired` does."""
    data: Mapped[JsonObject]

    book: Mapped[Book] = relationship()


class MessageSource(Base):
    __tablename__ = "message_sources"
    __table_args__ = (Index(None, "chat_id", "message_id"),)

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    message_id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str | None]


class EntrySource(Base):
    __tablename__ = "entry_sources"
    __table_args__ = (Index(None, "source_id"),)

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    source_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    hash: Mapped[str]


class Action(StrEnum):
    CREATED = "created"
    EDITED = "edited"
    DELETED = "deleted"
    RESTORED = "restored"
    CONFIRMED = "confirmed"
    RENUMBERED = "renumbered"
    DISABLED = "disabled"
    ENABLED = "enabled"
    RELINKED = "relinked"


class Revision(Base):
    __tablename__ = "revisions"

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    action: Mapped[str]
    job_id: Mapped[str | None] = mapped_column(index=True)
    """Nothing if the user wrote it. Not a foreign key: history outlives its jobs."""
    created_at: Mapped[Time]
    chat_id: Mapped[int | None] = refers_to("chats.id")
    sources: Mapped[JsonObject]
    data: Mapped[JsonObject | None]
    """Nothing if this revision deleted the entry."""


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    NEEDS_REVIEW = "needs_review"
    BLOCKED = "blocked"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"


class Stage(StrEnum):
    """What a queued or running job is waiting for."""

    TURN = "waiting_for_turn"
    SLOT = "waiting_for_slot"
    BACKOFF = "backing_off"
    SENT = "waiting_for_worker"
    WORKING = "working"
    CHILDREN = "waiting_for_children"


class Job(Ranged, Base):
    __tablename__ = "jobs"
    __table_args__ = (
        unique("id"),
        unique("workspace_id", "idempotency_key"),
        Index(None, "workspace_id", "seq"),
        Index(None, "workspace_id", "stage", "pool", "turn"),
        Index(None, "chat_id", "seq"),
        Index(None, "chat_id", "held_lane", "range_start", "seq"),
        Index(None, "parent_id", "state", "seq"),
    )

    seq: Mapped[Id]
    id: Mapped[str]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    chat_id: Mapped[int] = owned_by("chats.id")
    parent_id: Mapped[str | None]
    kind: Mapped[str]
    params: Mapped[JsonObject]
    profile: Mapped[str | None]
    profile_named: Mapped[bool]
    """The request chose the profile; otherwise a retry takes whichever is the default by then."""
    review: Mapped[bool]
    automatic: Mapped[bool] = mapped_column(default=False)
    follow_ups: Mapped[bool] = mapped_column(default=True)
    """Whether it starts the work that usually comes after it. Retry Memory turns this off."""
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str | None]

    state: Mapped[str]
    stage: Mapped[str | None]
    due_at: Mapped[Time | None] = mapped_column(index=True)
    """When the reconciler steps in: the backoff is over, the message is presumed lost, or the lease has run out."""
    lease: Mapped[str | None]
    worker: Mapped[str | None]
    lane: Mapped[str | None]
    held_lane: Mapped[str | None]
    """`lane` for as long as the job keeps later ones waiting."""
    runs_ahead: Mapped[bool]
    calls_model: Mapped[bool]
    pool: Mapped[str] = mapped_column(default="")
    """The profile whose slot its next run takes; empty if that run calls no model."""
    turn: Mapped[int] = mapped_column(default=0)

    attempts: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    unusable_replies: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    borrowed_slots: Mapped[int] = mapped_column(default=0)
    """Slots that this run holds beside its own, for calls that it makes side by side."""
    rate_limited_since: Mapped[Time | None]
    retried: Mapped[bool] = mapped_column(default=False)
    generation: Mapped[int] = mapped_column(default=0)
    """Part of every checkpoint's key, so that Regenerate really asks again."""

    changes: Mapped[JsonObject | None]
    """The change set, while it waits for its turn or its review."""
    kept: Mapped[JsonObject | None]
    """What the last review kept of it when it asked for only one part again."""
    approved: Mapped[bool] = mapped_column(default=False)
    result: Mapped[JsonObject | None]
    error: Mapped[JsonObject | None]
    boundary_before: Mapped[int | None]
    """For undo, if it moved the boundary; -1 stands for none."""
    awaits_children: Mapped[bool] = mapped_column(default=False)
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    calls: Mapped[int] = mapped_column(default=0)
    prompt_tokens: Mapped[int] = mapped_column(default=0)
    completion_tokens: Mapped[int] = mapped_column(default=0)

    created_at: Mapped[Time]
    started_at: Mapped[Time | None]
    finished_at: Mapped[Time | None]
    undone_at: Mapped[Time | None]
    dismissed: Mapped[bool] = mapped_column(default=False)

    chat: Mapped[Chat] = relationship()


class Event(Base):
    __tablename__ = "job_events"
    __table_args__ = (Index(None, "job_seq", "id"),)

    id: Mapped[Id]
    job_seq: Mapped[int] = owned_by("jobs.seq")
    at: Mapped[Time]
    state: Mapped[str]
    stage: Mapped[str | None]
    attempt: Mapped[int]
    worker: Mapped[str | None]
    error: Mapped[JsonObject | None]

    job: Mapped[Job] = relationship()


class Call(Base):
    """One request to a model. One that has a reply and no error is a checkpoint."""

    __tablename__ = "job_calls"
    __table_args__ = (Index(None, "job_seq", "step"), Index(None, "pruned", "started_at"))

    id: Mapped[Id]
    job_seq: Mapped[int] = owned_by("jobs.seq")
    step: Mapped[str]
    input_hash: Mapped[str]
    attempt: Mapped[int]
    profile: Mapped[str | None]
    """Nothing if the user wrote the reply."""
    model: Mapped[str | None]
    started_at: Mapped[Time]
    seconds: Mapped[float]
    prompt_tokens: Mapped[int] = mapped_column(default=0)
    completion_tokens: Mapped[int] = mapped_column(default=0)
    finish: Mapped[str | None]
    pruned: Mapped[bool] = mapped_column(default=False)
    error: Mapped[JsonObject | None]
    reply: Mapped[str | None]
    prompt: Mapped[str | None]
