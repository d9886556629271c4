"""Tokens and money spent over time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import func, insert, select

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Chat, Spending
from lorewright.llm.profile import Prices

_DAY = 86_400
_EPOCH = date(1970, 1, 1)
_TOKENS_PER_PRICE = 1_000_000
_DELETED_CHATS = ""
PROFILE_TEST = "doctor"
"""The kind under which a test of a profile is recorded."""
_ADD = insert(Spending).inline()


@dataclass
class Spent:
    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that the provider had cached."""
    completion_tokens: int = 0
    cost: float | None = None
    """The cost of the calls whose profile had prices, or `None` if none had."""
    unpriced_calls: int = 0
    """The calls that `cost` leaves out, because their profile had no prices."""


@dataclass
class UsageReport:
    total: Spent
    days: dict[date, Spent]
    """Every day of the period, oldest first."""
    chats: dict[str, Spent]
    """Spending by chat name. All deleted chats share the empty name."""
    kinds: dict[str, Spent]
    profiles: dict[str, Spent]
    models: dict[str, Spent]
    profile_tests: Spent
    """These belong to no chat."""


def cost_of(
    prices: Prices | None, prompt_tokens: int, cached_tokens: int = 0, completion_tokens: int = 0
) -> float | None:
    if prices is None:
        return None
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    prompt = (prompt_tokens - cached_tokens) * prices.input + cached_tokens * cached_price
    return (prompt + completion_tokens * prices.output) / _TOKENS_PER_PRICE


def record(tx: Tx, spending: Spending, call: Call) -> None:
    """Store the call's real usage in place of the estimate. A call that used no tokens still counts as a request."""
    spending.at, spending.answered, spending.cost = call.started_at, bool(call.prompt_tokens), call.cost
    for count in ("prompt_tokens", "cached_tokens", "completion_tokens"):
        setattr(spending, count, getattr(call, count) or 0)
    if spending.id is None:  # `meter.admit` reserved nothing for this call
        tx.execute(_ADD, spending.column_values())
    else:
        tx.session.merge(spending)


def report(tx: Tx, days: int, utc_offset: timedelta, chat: Chat | None = None) -> UsageReport:
    """Report the last `days` days including today, in the time zone that is `utc_offset` ahead of UTC."""
    shift = utc_offset.total_seconds()
    first = int((tx.now + shift) // _DAY) - days + 1
    start = first * _DAY - shift
    day = func.floor((Spending.at - start) / _DAY).label("day")
    groups = (day, Chat.name, Spending.kind, Spending.model, Spending.profile)
    sums = map(func.sum, (Spending.prompt_tokens, Spending.cached_tokens, Spending.completion_tokens, Spending.cost))
    query = (
        select(*groups, func.count(), func.count(Spending.cost), *sums)
        .select_from(Spending)
        .outerjoin(Chat, Chat.id == Spending.chat_id)
        .where(Spending.workspace_id == tx.workspace.id, Spending.answered)
        .where(Spending.at >= start, Spending.at < start + days * _DAY)
        .group_by(*groups)
    )
    calendar = [Spent() for _ in range(days)]
    dated = {_EPOCH + timedelta(first + index): spent for index, spent in enumerate(calendar)}
    usage = UsageReport(
        Spent(), dated, defaultdict(Spent), defaultdict(Spent), defaultdict(Spent), defaultdict(Spent), Spent()
    )
    rows = tx.session.execute(query.where(Spending.chat_id == chat.id) if chat else query)
    for index, name, kind, model, profile, calls, priced, prompt_tokens, cached_tokens, completion_tokens, cost in rows:
        for spent in (
            usage.total,
            calendar[int(index)],
            usage.profile_tests if kind == PROFILE_TEST else usage.chats[name or _DELETED_CHATS],
            usage.kinds[kind],
            usage.profiles[profile],
            usage.models[model or f"Profile {profile}"],
        ):
            spent.calls += calls
            spent.unpriced_calls += calls - priced
            spent.prompt_tokens += int(prompt_tokens)
            spent.cached_tokens += int(cached_tokens)
            spent.completion_tokens += int(completion_tokens)
            if cost is not None:
                spent.cost = (spent.cost or 0) + cost
    return usage
