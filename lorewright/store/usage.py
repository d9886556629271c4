"""Tokens spent over time. Calls keep their counts after their text is pruned and their job is dismissed."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import func, select

from lorewright.store.database import Tx
from lorewright.store.tables import Call, Chat, Job

_DAY = 86_400
_EPOCH = date(1970, 1, 1)


@dataclass
class Spent:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass
class UsageReport:
    total: Spent
    days: dict[date, Spent]
    """Every day of the period, oldest first."""
    chats: dict[str, Spent]
    kinds: dict[str, Spent]
    models: dict[str, Spent]


def report(tx: Tx, days: int, utc_offset: timedelta, chat: Chat | None = None) -> UsageReport:
    """The last `days` days up to today, on a clock that is `utc_offset` ahead of UTC."""
    shift = utc_offset.total_seconds()
    first = int((tx.now + shift) // _DAY) - days + 1
    start = first * _DAY - shift
    day = func.floor((Call.started_at - start) / _DAY).label("day")
    groups = (day, Chat.name, Job.kind, Call.model, Call.profile)
    query = (
        select(*groups, func.count(), func.sum(Call.prompt_tokens), func.sum(Call.completion_tokens))
        .join(Job, Job.seq == Call.job_seq)
        .join(Chat, Chat.id == Job.chat_id)
        .where(Job.workspace_id == tx.workspace.id, Call.started_at >= start, Call.started_at < start + days * _DAY)
        .where(Call.profile.is_not(None), Call.finish.is_not(None))  # a model's, and answered
        .group_by(*groups)
    )
    calendar = [Spent() for _ in range(days)]
    dated = {_EPOCH + timedelta(first + index): spent for index, spent in enumerate(calendar)}
    usage = UsageReport(Spent(), dated, defaultdict(Spent), defaultdict(Spent), defaultdict(Spent))
    rows = tx.session.execute(query.where(Job.chat_id == chat.id) if chat else query)
    for index, name, kind, model, profile, calls, prompt_tokens, completion_tokens in rows:
        by_model = usage.models[model or f"Profile {profile}"]
        for spent in (usage.total, calendar[int(index)], usage.chats[name], usage.kinds[kind], by_model):
            spent.calls += calls
            spent.prompt_tokens += int(prompt_tokens)
            spent.completion_tokens += int(completion_tokens)
    return usage
