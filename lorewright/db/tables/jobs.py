"""The ledger: jobs, their history and their model calls."""

from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lorewright.db.tables.base import Base, Id, Ranged, Time, owned_by, unique
from lorewright.db.tables.story import Chat
from lorewright.jsontext import JsonObject


class JobState(StrEnum):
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
        Index(None, "workspace_id", "parent_id", "seq"),
        Index(None, "workspace_id", "state"),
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
    """Whether the request named the profile. If it did not, a retry uses the default profile of that time."""
    fallback: Mapped[str | None]
    """The profile that makes the job's calls after `profile` failed. `profile` still decides the result's style."""
    token_scale: Mapped[float | None]
    """The token scale at the job's first reply. A replay uses it to split the work alike and find its checkpoints."""
    review: Mapped[bool]
    automatic: Mapped[bool] = mapped_column(default=False)
    follow_ups: Mapped[bool] = mapped_column(default=True)
    """Whether the job starts the jobs that usually follow it. Retry Memory turns this off."""
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str | None]

    state: Mapped[str]
    stage: Mapped[str | None]
    due_at: Mapped[Time | None] = mapped_column(index=True)
    """When the reconciler must act: a backoff or capped day ends, the message counts as lost, or the lease expires."""
    lease: Mapped[str | None]
    """The token of the run that may write. Before the claim, it is a ticket to prepare the job ahead of its slot."""
    worker: Mapped[str | None]
    """The worker of its last run. It is empty if the job has only had a ticket."""
    lane: Mapped[str | None]
    held_lane: Mapped[str | None]
    """Equal to `lane` while the job keeps later jobs waiting, and otherwise `None`."""
    runs_ahead: Mapped[bool]
    calls_model: Mapped[bool]
    pool: Mapped[str] = mapped_column(default="")
    """The profile whose slot the job's next run takes. It is empty if that run calls no model."""
    turn: Mapped[int] = mapped_column(default=0)

    attempts: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    unusable_replies: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    borrowed_slots: Mapped[int] = mapped_column(default=0)
    """The extra slots that this run holds for parallel calls, or -1 once the run has freed its own slot."""
    waiting_since: Mapped[Time | None]
    """When the job began to wait for a rate limit or an outage to end."""
    retried: Mapped[bool] = mapped_column(default=False)
    generation: Mapped[int] = mapped_column(default=0)
    """Part of every checkpoint's key, so that Regenerate really asks again."""

    changes: Mapped[JsonObject | None]
    """The change set, while the job waits for its turn to save or for review."""
    kept: Mapped[JsonObject | None]
    """The parts of the draft that the user kept when they asked to regenerate only one part."""
    approved: Mapped[bool] = mapped_column(default=False)
    result: Mapped[JsonObject | None]
    error: Mapped[JsonObject | None]
    boundary_before: Mapped[int | None]
    """The chat's boundary before the job moved it, for undo. -1 means that the chat had no boundary."""
    awaits_children: Mapped[bool] = mapped_column(default=False)
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    calls: Mapped[int] = mapped_column(default=0)
    prompt_tokens: Mapped[int] = mapped_column(default=0)
    cached_tokens: Mapped[int] = mapped_column(default=0)
    completion_tokens: Mapped[int] = mapped_column(default=0)
    cost: Mapped[float | None]

    created_at: Mapped[Time]
    started_at: Mapped[Time | None]
    finished_at: Mapped[Time | None]
    undone_at: Mapped[Time | None]
    dismissed: Mapped[bool] = mapped_column(default=False)

    chat: Mapped[Chat] = relationship()

    @property
    def caller(self) -> str | None:
        """The profile that the job's next call would use."""
        return self.fallback or self.profile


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
    """One request to a model. A call that has a reply and no error is a checkpoint."""

    __tablename__ = "job_calls"
    __table_args__ = (Index(None, "job_seq", "step"), Index(None, "pruned", "started_at"))

    id: Mapped[Id]
    job_seq: Mapped[int] = owned_by("jobs.seq")
    step: Mapped[str]
    input_hash: Mapped[str]
    reuse_key: Mapped[str | None] = mapped_column(index=True)
    """The key by which other jobs find the reply, or `None` if they may not use it."""
    reused_from: Mapped[str | None]
    """The job that the reply was copied from. Such a call was never sent and costs nothing."""
    attempt: Mapped[int]
    profile: Mapped[str | None]
    """`None` if the user wrote the reply."""
    fallback_for: Mapped[str | None]
    model: Mapped[str | None]
    started_at: Mapped[Time]
    seconds: Mapped[float]
    prompt_tokens: Mapped[int] = mapped_column(default=0)
    cached_tokens: Mapped[int] = mapped_column(default=0)
    completion_tokens: Mapped[int] = mapped_column(default=0)
    cost: Mapped[float | None]
    finish: Mapped[str | None]
    pruned: Mapped[bool] = mapped_column(default=False)
    error: Mapped[JsonObject | None]
    reply: Mapped[str | None]
    prompt: Mapped[str | None]


class TabCall(Base):
    """A model call that a SillyTavern tab is to make. The row lasts until its worker has the answer."""

    __tablename__ = "tab_calls"
    __table_args__ = (unique("workspace_id", "key"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    job_seq: Mapped[int | None] = mapped_column(ForeignKey("jobs.seq", ondelete="CASCADE"), index=True)
    """`None` for the call that tests a profile."""
    key: Mapped[str]
    owner: Mapped[str]
    """The token of the attempt that waits for the answer. No other attempt may withdraw the call."""
    request: Mapped[JsonObject]
    created_at: Mapped[Time]
    claim: Mapped[str | None]
    """The token of the one tab that may answer."""
    claimed_until: Mapped[Time] = mapped_column(default=0)
    answer: Mapped[JsonObject | None]
