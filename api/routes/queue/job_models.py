"""Request and response models for jobs. The request's schema is built from the kinds."""

import operator
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from api.wire import moment
from lorewright.db.database import Tx
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.queue import holds
from lorewright.queue.connections import HoldReason
from lorewright.text.strings import Name
from worker.engine.kind import Kind, RangeParams
from worker.kinds import load_kinds


class JobRequestFields(BaseModel, extra="forbid"):
    kind: str
    chat: Name
    params: Any
    profile: Name | None = None
    review: bool | None = Field(None, description="Null follows the `review_memories` setting, for memories.")


def _request_model(kind: Kind[Any]) -> type[JobRequestFields]:
    fields: dict[str, Any] = {
        "kind": (Literal[kind.name], ...),
        "params": (kind.params, Field(default_factory=dict, validate_default=True)),
    }
    return create_model(f"{type(kind).__name__.removesuffix('Kind')}Request", __base__=JobRequestFields, **fields)


if TYPE_CHECKING:
    JobRequest = JobRequestFields
else:
    JobRequest = Annotated[
        reduce(operator.or_, map(_request_model, load_kinds().values())), Field(discriminator="kind")
    ]


class Progress(BaseModel):
    done: int
    total: int


class Usage(BaseModel):
    """A job's own calls and its children's. Tokens are estimated where the server reports none."""

    calls: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    cost: float | None = Field(description="At the prices of the time. Null if its profiles had none.")


class HoldView(BaseModel, from_attributes=True):
    """Why no call is starting."""

    reason: HoldReason
    message: str
    until: datetime | None


class JobView(BaseModel):
    id: str
    kind: str
    subject: str | None = Field(description="The name of the entry or Side Prompt that it works on. Only when read.")
    chat: str
    state: JobState
    stage: Stage | None
    waiting: HoldView | None
    params: JsonObject
    profile: str | None
    fallback: str | None = Field(description="The profile that took over its calls.")
    review: bool
    automatic: bool
    dismissed: bool
    idempotency_key: str | None = Field(description="As submitted, so that a client can recognise its own jobs.")
    parent_id: str | None
    progress: Progress
    attempts: int
    error: Problem | None
    draft: JsonObject | None
    result: JsonObject | None
    usage: Usage
    created_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    next_attempt_at: datetime | None
    undone_at: datetime | None


def job_view(job: Job, tx: Tx | None = None, chat: str | None = None) -> JobView:
    """Build a job's response. `tx` adds its subject and why it waits. `chat`, its name, avoids loading the chat."""
    hold = holds.on_job(tx, job) if tx else None
    shows_range = job.span is not None and issubclass(load_kinds()[job.kind].params, RangeParams)
    return JobView(
        id=job.id,
        kind=job.kind,
        subject=load_kinds()[job.kind].subject(tx, job) if tx else None,
        chat=chat or job.chat.name,
        state=JobState(job.state),
        stage=Stage(job.stage) if job.stage else None,
        waiting=HoldView.model_validate(hold) if hold else None,
        params=job.params | ({"start": job.start, "end": job.end} if shows_range else {}),
        profile=job.profile,
        fallback=job.fallback,
        review=job.review,
        automatic=job.automatic,
        dismissed=job.dismissed,
        idempotency_key=job.idempotency_key,
        parent_id=job.parent_id,
        progress=Progress(done=job.done, total=job.total),
        attempts=job.attempts,
        error=Problem.model_validate(job.error) if job.error else None,
        draft=job.changes.get("draft") if job.changes and job.state == JobState.NEEDS_REVIEW else None,
        result=job.result,
        usage=Usage.model_validate(job, from_attributes=True),
        created_at=moment(job.created_at),
        started_at=moment(job.started_at),
        finished_at=moment(job.finished_at),
        next_attempt_at=moment(job.due_at if job.stage in (Stage.BACKOFF, None) else None),
        undone_at=moment(job.undone_at),
    )
