from datetime import datetime

from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.queue.job_models import HoldView
from api.wire import moment, new_router
from lorewright.db.database import Tx
from lorewright.db.tables import Connection
from lorewright.library import profiles
from lorewright.queue import connections, dispatch, holds, meter

router = new_router("jobs")


class ProfileStatus(BaseModel):
    name: str
    waiting: HoldView | None
    slots: int = Field(description="How many calls it may have at once, right now.")
    context_tokens: int | None = Field(description="As the server told.")
    token_scale: float | None = Field(description="The model's own count of a prompt, over Lorewright's estimate.")
    rejected_fields: list[str]


class ConnectionStatus(BaseModel):
    base_url: str
    profiles: list[ProfileStatus]
    in_flight: int
    narrowed_to: int | None = Field(description="Calls at once, since the server turned one away.")
    down_since: datetime | None
    requests_per_minute: int | None
    tokens_per_minute: int | None
    requests_this_minute: int
    tokens_this_minute: int


class Queue(BaseModel):
    paused: bool
    replying: bool
    connections: list[ConnectionStatus]


class Replying(BaseModel, extra="forbid"):
    seconds: float = Field(90, gt=0, le=600, description="How long it holds, unless it is said again or ended.")


def _profile(tx: Tx, name: str) -> ProfileStatus:
    stored, hold = profiles.row(tx, name), holds.for_display(tx, name)
    assert stored
    return ProfileStatus(
        name=name,
        waiting=HoldView.model_validate(hold) if hold else None,
        slots=holds.slots(tx, name),
        context_tokens=stored.context_tokens,
        token_scale=stored.token_scale,
        rejected_fields=stored.rejected_fields,
    )


def _connection(tx: Tx, connection: Connection, names: list[str]) -> ConnectionStatus:
    recent = meter.recent(tx, connection)
    return ConnectionStatus(
        base_url=profiles.get(tx, names[0]).base_url,
        profiles=[_profile(tx, name) for name in names],
        in_flight=dispatch.in_use(tx, names[0]),
        narrowed_to=connections.narrowed_to(connection),
        down_since=moment(connection.down_since),
        requests_per_minute=connection.requests_per_minute,
        tokens_per_minute=connection.tokens_per_minute,
        requests_this_minute=len(recent),
        tokens_this_minute=sum(tokens for _, tokens in recent),
    )


def _queue(tx: Tx) -> Queue:
    return Queue(
        paused=tx.workspace.paused_at is not None,
        replying=(tx.workspace.replying_until or 0) > tx.now,
        connections=[_connection(tx, *each) for each in profiles.by_connection(tx).items()],
    )


@router.get("/queue")
def get_queue(workspace: CurrentWorkspace) -> Queue:
    """Whether the queue is paused, and the status of each connection.

    A job waits because the queue is `paused`, SillyTavern is `replying`, there is `no_tab`, `requests_per_minute` or
    `tokens_per_minute` is used up, or the server is `rate_limited` or has an `outage`.
    """
    with workspace.read() as tx:
        return _queue(tx)


@router.post("/queue/pause")
def pause_queue(workspace: CurrentWorkspace) -> Queue:
    """Pause the queue: no job and no call starts. Calls in flight finish and are saved."""
    with workspace.write() as tx:
        holds.pause(tx, True)
        return _queue(tx)


@router.post("/queue/resume")
def resume_queue(workspace: CurrentWorkspace) -> Queue:
    """Resume the queue, and try at once any server that was down."""
    with workspace.write() as tx:
        holds.pause(tx, False)
        holds.probe_now(tx)
        return _queue(tx)


@router.put("/queue/replying", status_code=204)
def begin_reply(workspace: CurrentWorkspace, replying: Replying = Replying()) -> None:  # noqa: B008
    """A chat reply is being generated, so profiles with `waits_for_replies` start no call.

    This ends 90 s after the tab was last heard from.
    """
    with workspace.write() as tx:
        tx.only_presence = True
        holds.set_replying_until(tx, tx.now + replying.seconds)


@router.delete("/queue/replying", status_code=204)
def end_reply(workspace: CurrentWorkspace) -> None:
    with workspace.write() as tx:
        tx.only_presence = True
        holds.set_replying_until(tx, None)
