from datetime import timedelta
from typing import Annotated

from fastapi import Query

from api.gate import Workspace
from api.wire import new_router
from lorewright.store import chats, usage
from lorewright.story.text import Name

router = new_router("jobs")


@router.get("/usage")
def get_usage(
    workspace: Workspace,
    days: Annotated[int, Query(ge=1, le=3660)] = 30,
    utc_offset: Annotated[int, Query(ge=-1440, le=1440, description="Minutes by which your clock leads UTC.")] = 0,
    chat: Name | None = None,
) -> usage.UsageReport:
    """Answered model calls and their tokens, by day, chat, kind of job and model."""
    with workspace.read() as tx:
        return usage.report(tx, days, timedelta(minutes=utc_offset), chats.get(tx, chat) if chat else None)
