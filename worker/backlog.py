"""The question that automation asks about the work that was over its limit, and the user's answer."""

from collections.abc import Container, Iterable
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
from worker.kinds.automation_status import REMEMBER_JOB, Backlog, BacklogPart, default_request, reading_job
from worker.kinds.books import auto_memories, auto_trackers
from worker.kinds.living import auto_extraction, auto_narration
from worker.kinds.remember import auto_repair, past
from worker.kinds.remember.reading import RememberParams
from worker.kinds.spending_guard import CheckedWork, Due, Work, check_all

_ESTIMATE_SECONDS = 300
_PARTS_OF_REMEMBER = ("memory", "catchup", "extract", auto_narration.SUMMARY_JOB)


def reading_due(request: Request[Any]) -> list[Due]:
    """The automation that reads new messages and waits for no other: memories, trackers, extraction and repairs."""
    living, repairs = auto_extraction.due(request), auto_repair.due(request)
    return [auto_memories.due(request), *auto_trackers.due(request), living, repairs]


def question(tx: Tx, chat: Chat) -> Backlog | None:
    state, parts = allowance.of(chat), []
    if state.skipped or _has_an_unread_past(default_request(tx, chat)):
        cached = _cached_parts(_cache_key(tx, chat))
        if not cached:
            cached.append(_parts(_skipped_work(tx, chat)))
        parts += cached[0]
    parts += _parts(_work_held_back(tx, chat, [part.kind for part in parts]))
    return Backlog(estimate=_total(parts), parts=parts, declined=state.declined) if parts else None


def run(tx: Tx, chat: Chat, approved_calls: int | None) -> list[Job]:
    """Submit the backlog as jobs of the user's own, which the limit does not apply to."""
    skipped = _skipped_work(tx, chat)
    work = skipped + _work_held_back(tx, chat, [each.work.kind for each in skipped])
    if not work:
        raise _no_backlog()
    calls = _total(_parts(work)).calls
    if approved_calls is not None and calls > approved_calls:
        _cached_parts(_cache_key(tx, chat))[:] = [_parts(skipped)]
        message = f"The backlog now takes {calls:,} calls, not {approved_calls:,}, so nothing was started."
        raise Conflict("estimate_changed", message, "Look at the new estimate and answer again.")
    # A `remember` job works out its parts when it runs, from the ranges that were skipped.
    is_remembering = any(each.work.kind == REMEMBER_JOB for each in work)
    kept = {lane: ids for lane, ids in allowance.of(chat).skipped.items() if is_remembering and lane in past.LANES}
    answered_before = chat.next_message_id if is_remembering else 0  # so that canceling it does not ask again
    allowance.update(tx, chat, skipped=kept, declined=is_remembering, declined_before=answered_before, exceeded_at=None)
    return [each.submit(automatic=False) for each in work]


def decline(tx: Tx, chat: Chat) -> None:
    if question(tx, chat) is None:
        raise _no_backlog()
    is_remembering = default_request(tx, chat).settings.remember
    allowance.update(tx, chat, declined=True, declined_before=chat.next_message_id if is_remembering else 0)


def _no_backlog() -> Conflict:
    return Conflict("no_backlog", "The chat's automation has left no work waiting.")


def _has_an_unread_past(request: Request[Any]) -> bool:
    """Whether `remember` is on in a chat that has been left unread, or that is old and has only just been opened."""
    if not (request.settings.remember and request.profile_name):
        return False
    return _was_cut_short(request.chat) or past.Past(request).is_far_behind


def _was_cut_short(chat: Chat) -> bool:
    state = allowance.of(chat)
    return state.exceeded_at is not None or any(lane in state.skipped for lane in past.LANES)


def _remember_job(request: Request[Any]) -> list[CheckedWork]:
    """The one job that reads the past. It is not offered if the next message will start all of it anyway."""
    tx, chat = request.tx, request.chat
    if not _has_an_unread_past(request) or reading_job(tx, chat):
        return []
    work = _paid(check_all(tx, chat, [Work(REMEMBER_JOB, RememberParams(), title="The story before now")]))
    skipped = allowance.of(chat).skipped.keys() & past.LANES
    is_skipped = auto_narration.SUMMARY_JOB in skipped or (skipped and past.Past(request).unread_messages)
    return work if is_skipped or _total(_parts(work)).calls > request.settings.unasked_calls else []


def _skipped_work(tx: Tx, chat: Chat) -> list[CheckedWork]:
    request = default_request(tx, chat)
    others = [*auto_trackers.skipped_work(request), *auto_repair.skipped_work(request)]
    if request.settings.remember:
        return _remember_job(request) + _paid(check_all(tx, chat, others))
    books = [*auto_memories.skipped_work(request), *others]
    # An extraction starts the skipped summary itself, since the summary must know which facts are secret.
    living = _paid(check_all(tx, chat, auto_extraction.skipped_work(request)))
    return _paid(check_all(tx, chat, books)) + (
        living or _paid(check_all(tx, chat, auto_narration.skipped_work(request)))
    )


def _work_held_back(tx: Tx, chat: Chat, kinds_offered: Container[str]) -> list[CheckedWork]:
    """The work that is still due because not even its smallest option fitted the allowance."""
    state = allowance.of(chat)
    if state.exceeded_at is None:
        return []
    request = default_request(tx, chat)
    dues = [*reading_due(request), *auto_narration.due(request)]
    work = [each for due in dues if (option := next(due, None)) for each in option.leads_to or option.work]
    if auto_narration.SUMMARY_JOB in state.skipped:  # that work reads up to the present anyway
        work = [each for each in work if each.kind != auto_narration.SUMMARY_JOB]
    if REMEMBER_JOB in kinds_offered or reading_job(tx, chat):
        work = [each for each in work if each.kind not in _PARTS_OF_REMEMBER]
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
    unskipped = None if ranges else (chat.revision, chat.boundary)
    return digest(chat.key, ranges, unskipped, settings, models, history, is_busy, tx.now // _ESTIMATE_SECONDS)
