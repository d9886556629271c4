"""The question that automation asks about the work that was over its limit, and the user's answer."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy import func, select

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.errors import Conflict
from lorewright.jsontext import digest
from lorewright.library import profiles
from worker.engine.kind import Estimate, Request
from worker.engine.registry import KINDS
from worker.kinds import allowance
from worker.kinds.automation_status import Backlog, BacklogPart, default_request
from worker.kinds.books import auto_memories, auto_trackers
from worker.kinds.living import auto_extraction, auto_narration
from worker.kinds.spending_guard import CheckedWork, Due, check_all

_ESTIMATE_SECONDS = 300


def reading_due(request: Request[Any]) -> list[Due]:
    """The automation that reads new messages and waits for no other: memories, trackers and extraction."""
    return [auto_memories.due(request), *auto_trackers.due(request), auto_extraction.due(request)]


def question(tx: Tx, chat: Chat) -> Backlog | None:
    state, parts = allowance.of(chat), []
    if state.skipped:
        cached = _cached_parts(_cache_key(tx, chat))
        if not cached:
            cached.append(_parts(_skipped_work(tx, chat)))
        parts += cached[0]
    parts += _parts(_work_held_back(tx, chat))
    return Backlog(estimate=_total(parts), parts=parts, declined=state.declined) if parts else None


def run(tx: Tx, chat: Chat, approved_calls: int | None) -> list[Job]:
    """Submit the backlog as jobs of the user's own, which the limit does not apply to."""
    skipped = _skipped_work(tx, chat)
    work = skipped + _work_held_back(tx, chat)
    if not work:
        raise _no_backlog()
    calls = _total(_parts(work)).calls
    if approved_calls is not None and calls > approved_calls:
        _cached_parts(_cache_key(tx, chat))[:] = [_parts(skipped)]
        message = f"The backlog now takes {calls:,} calls, not {approved_calls:,}, so nothing was started."
        raise Conflict("estimate_changed", message, "Look at the new estimate and answer again.")
    allowance.update(tx, chat, skipped={}, declined=False, exceeded_at=None)
    return [each.submit(automatic=False) for each in work]


def decline(tx: Tx, chat: Chat) -> None:
    if question(tx, chat) is None:
        raise _no_backlog()
    allowance.update(tx, chat, declined=True)


def _no_backlog() -> Conflict:
    return Conflict("no_backlog", "The chat's automation has left no work waiting.")


def _skipped_work(tx: Tx, chat: Chat) -> list[CheckedWork]:
    request = default_request(tx, chat)
    books = [*auto_memories.skipped_work(request), *auto_trackers.skipped_work(request)]
    # An extraction starts the skipped summary itself, since the summary must know which facts are secret.
    living = _paid(check_all(tx, chat, auto_extraction.skipped_work(request)))
    return _paid(check_all(tx, chat, books)) + (
        living or _paid(check_all(tx, chat, auto_narration.skipped_work(request)))
    )


def _work_held_back(tx: Tx, chat: Chat) -> list[CheckedWork]:
    """The work that is still due because not even its smallest option fitted the allowance."""
    state = allowance.of(chat)
    if state.exceeded_at is None:
        return []
    request = default_request(tx, chat)
    dues = [*reading_due(request), *auto_narration.due(request)]
    work = [each for due in dues if (option := next(due, None)) for each in option.leads_to or option.work]
    if auto_narration.SUMMARY_JOB in state.skipped:  # that work reads up to the present anyway
        work = [each for each in work if each.kind != auto_narration.SUMMARY_JOB]
    return _paid(check_all(tx, chat, work))


def _paid(work: Iterable[CheckedWork]) -> list[CheckedWork]:
    return [each for each in work if each.report.estimate.calls]


def _parts(work: Iterable[CheckedWork]) -> list[BacklogPart]:
    return [
        BacklogPart(
            kind=each.work.kind,
            title=each.work.title or KINDS[each.work.kind].label,
            start=span.start if (span := each.request.pinned) else None,
            end=span.end if span else None,
            estimate=each.report.estimate,
        )
        for each in work
    ]


def _total(parts: Iterable[BacklogPart]) -> Estimate:
    total = Estimate()
    for part in parts:
        total.add(part.estimate)
    return total


@lru_cache(maxsize=256)
def _cached_parts(key: str) -> list[list[BacklogPart]]:
    """A cell for one estimate. Estimating reads every skipped message, and the chat's status is read on every turn."""
    return []


def _cache_key(tx: Tx, chat: Chat) -> str:
    """What changes the estimate by much. Smaller changes show within a few minutes, and `run` checks afresh."""
    by_hand = select(func.count(), func.max(Job.finished_at), func.max(Job.undone_at)).filter_by(chat_id=chat.id)
    history = tuple(tx.session.execute(by_hand.where(~Job.automatic)).one())
    is_busy = tx.first(select(Job.seq).filter_by(chat_id=chat.id).where(Job.held_lane.is_not(None))) is not None
    measured = filter(None, (profiles.measured(tx, name, None) for name in profiles.names(tx)))
    models = [(model.profile.model_dump(mode="json"), round(model.token_scale, 1)) for model in measured]
    settings = chat.settings, tx.workspace.settings, tx.workspace.default_profile
    ranges = [(lane, str(allowance.skipped(tx, chat, lane))) for lane in allowance.of(chat).skipped]
    return digest(chat.key, ranges, settings, models, history, is_busy, tx.now // _ESTIMATE_SECONDS)
