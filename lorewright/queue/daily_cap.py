"""The most that a workspace may spend in a day."""

from pydantic import Field
from sqlalchemy import bindparam, case, func, select

from lorewright.db.database import Tx
from lorewright.db.tables import Spending
from lorewright.documented import Documented
from lorewright.errors import Conflict, Problem
from lorewright.library import profiles

REACHED = "daily_cap_reached"
UNPRICED = "prices_missing"

_DAY = 86_400
_SPENT = select(
    func.sum(Spending.prompt_tokens + case((Spending.answered, Spending.completion_tokens), else_=0)),
    func.sum(Spending.cost),
).where(Spending.workspace_id == bindparam("workspace"), Spending.at >= bindparam("since"))


class DailyCap(Documented, extra="forbid"):
    tokens: int | None = Field(None, ge=0, le=10**15)
    cost: float | None = Field(None, ge=0, le=10**12, allow_inf_nan=False)
    """In the currency of the profiles' prices. A profile without prices is blocked while this is set."""
    utc_offset: int = Field(0, ge=-1440, le=1440)
    """Minutes by which your clock leads UTC. The day ends at your midnight."""


def of(tx: Tx) -> DailyCap:
    return DailyCap.model_validate(tx.workspace.daily_cap or {})


def put(tx: Tx, cap: DailyCap) -> None:
    tx.workspace.daily_cap = None if cap.tokens is None and cap.cost is None else cap.model_dump()
    tx.jobs_changed = True


def next_day(tx: Tx) -> float:
    return tx.now + _DAY - (tx.now + of(tx).utc_offset * 60) % _DAY


def spent_today(tx: Tx) -> tuple[int, float]:
    """The tokens and money spent today, including the prompts of calls in progress."""
    tokens, cost = tx.session.execute(_SPENT, {"workspace": tx.workspace.id, "since": next_day(tx) - _DAY}).one()
    return int(tokens or 0), cost or 0.0


def exceeded_by(tx: Tx, tokens: int, cost: float | None) -> str | None:
    """Describe the cap that this extra spending would exceed. Returns `None` if there is room."""
    if not tx.workspace.daily_cap:
        return None
    cap, (tokens_so_far, cost_so_far) = of(tx), spent_today(tx)
    if cap.tokens is not None and tokens_so_far + tokens > cap.tokens:
        return f"the daily cap of {cap.tokens:,} tokens, of which {tokens_so_far:,} are used"
    if cap.cost is not None and cost is not None and cost_so_far + cost > cap.cost:
        return f"the daily cap of {cap.cost:g} in cost, of which {cost_so_far:.4g} is spent"
    return None


def unpriced(tx: Tx, profile: str) -> Problem | None:
    """The problem that blocks this profile if there is a cap on money and the profile has no prices."""
    if (
        not tx.workspace.daily_cap
        or of(tx).cost is None
        or (found := profiles.find(tx, profile)) is None
        or found.prices
    ):
        return None
    return Problem(
        code=UNPRICED,
        message=f"The daily cap on money cannot hold for the profile {profile!r}, because it has no prices.",
        hint="Enter its prices, or zero if it is free. Its jobs then go on by themselves.",
    )


def require_room(tx: Tx, profile: str, tokens: int, cost: float | None) -> None:
    if problem := unpriced(tx, profile):
        raise Conflict(**problem.model_dump())
    if cap := exceeded_by(tx, tokens, cost):
        hint = "It goes on by itself after midnight, or as soon as you raise the cap."
        raise Conflict(REACHED, f"The next call would exceed {cap}.", hint)


def warning(tx: Tx, tokens: int, cost: float | None) -> Problem | None:
    if cap := exceeded_by(tx, tokens, cost):
        return Problem(code="daily_cap", message=f"This would exceed {cap}.", hint="The rest waits for the next day.")
    return None
