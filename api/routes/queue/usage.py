from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Query

from api.gate import CurrentWorkspace
from api.wire import moment, new_router
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.queue import daily_cap, timers, usage
from lorewright.text.strings import Name

router = new_router("jobs")


class CapView(daily_cap.DailyCap):
    tokens_today: int
    cost_today: float
    next_day: datetime | None
    warnings: list[Problem]
    """One for each profile that a cap on money blocks, because it has no prices."""


def _cap_view(tx: Tx) -> CapView:
    tokens, cost = daily_cap.spent_today(tx)
    return CapView(
        **dict(daily_cap.of(tx)),
        tokens_today=tokens,
        cost_today=cost,
        next_day=moment(daily_cap.next_day(tx)),
        warnings=[problem for name in profiles.names(tx) if (problem := daily_cap.unpriced(tx, name))],
    )


@router.get("/usage")
def get_usage(
    workspace: CurrentWorkspace,
    days: Annotated[int, Query(ge=1, le=3660)] = 30,
    utc_offset: Annotated[int, Query(ge=-1440, le=1440, description="Minutes by which your clock leads UTC.")] = 0,
    chat: Name | None = None,
) -> usage.UsageReport:
    """Model calls with their tokens and cost, by day, chat, kind of job, profile and model.

    Every answered call counts, usable or not, and so does the prompt of one that timed out or was canceled. Tokens that
    a server does not report are estimated. `cached_tokens` are a part of `prompt_tokens`, and `unpriced_calls` are left
    out of `cost`. Deleted chats are summed under the empty name, and tests of profiles under `profile_tests`.
    """
    with workspace.read() as tx:
        return usage.report(tx, days, timedelta(minutes=utc_offset), chats.get(tx, chat) if chat else None)


@router.get("/usage/cap")
def get_cap(workspace: CurrentWorkspace) -> CapView:
    with workspace.read() as tx:
        return _cap_view(tx)


@router.put("/usage/cap")
def put_cap(workspace: CurrentWorkspace, cap: daily_cap.DailyCap) -> CapView:
    """Set the daily cap; omit `tokens` and `cost` to remove it. Jobs that the old cap blocked try again at once.

    A call starts only if its prompt fits beside what is spent and the prompts in flight. Otherwise its job is blocked
    with `daily_cap_reached` until midnight.
    """
    with workspace.write() as tx:
        daily_cap.put(tx, cap)
        timers.retry_capped_jobs(tx)
        return _cap_view(tx)
