"""What becomes of a job whose run failed."""

import random

from lorewright.errors import Problem
from lorewright.llm.failures import ModelFailure, Next
from lorewright.llm.profile import Profile
from lorewright.store import profiles
from lorewright.store.database import Tx
from lorewright.store.ledger import dispatch, leases, lifecycle
from lorewright.store.tables import Job, State

_LONGEST_BACKOFF = 300
_LONGEST_UNTOLD_REST = 60
_MOST_UNUSABLE_REPLIES = 3
_ATTEMPTS_WITHOUT_A_PROFILE = 3


def backoff(failures: int, first: float) -> float:
    """Doubling, with jitter so that jobs which failed together do not return together."""
    return min(first * 2.0 ** min(failures - 1, 30), _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def after_model_failure(tx: Tx, job: Job, failure: ModelFailure, first_backoff: float) -> None:
    profile = profiles.find(tx, job.profile)
    if failure.next is Next.ASK_AGAIN:
        job.unusable_replies += 1
    if profile is None or failure.next is Next.GIVE_UP or job.unusable_replies >= _MOST_UNUSABLE_REPLIES:
        lifecycle.stop(tx, job, State.FAILED, failure.problem)
    elif failure.next is Next.SNOOZE:
        _snooze(tx, job, failure, profile, first_backoff)
    else:
        pause = 0 if failure.next is Next.ASK_AGAIN else backoff(job.failures + 1, first_backoff)
        told = min(failure.retry_after or 0, profile.rate_limit_wait_seconds)
        _try_again(tx, job, failure.problem, profile.max_attempts, max(pause, told))


def after_own_fault(tx: Tx, job: Job, error: Exception, first_backoff: float) -> None:
    problem = Problem(
        code="internal_error",
        message=f"Lorewright itself failed ({type(error).__name__}).",
        hint="Nothing was half saved. The worker's log has the details; retry when the cause is gone.",
    )
    _try_again(tx, job, problem, _ATTEMPTS_WITHOUT_A_PROFILE, backoff(job.failures + 1, first_backoff))


def _try_again(tx: Tx, job: Job, problem: Problem, max_attempts: int, delay: float) -> None:
    job.failures += 1
    if job.failures >= max_attempts:
        lifecycle.stop(tx, job, State.FAILED, problem)
    else:
        lifecycle.requeue(tx, job, delay=delay, error=problem)


def _snooze(tx: Tx, job: Job, failure: ModelFailure, profile: Profile, first_backoff: float) -> None:
    job.rate_limited_since = job.rate_limited_since or tx.now
    waited = tx.now - job.rate_limited_since
    # Without a Retry-After, resting for as long as the limit has already lasted doubles the pause each time.
    rest = failure.retry_after or min(max(waited, first_backoff), _LONGEST_UNTOLD_REST) * random.uniform(0.5, 1)
    if waited + rest > profile.rate_limit_wait_seconds:
        lifecycle.stop(tx, job, State.FAILED, failure.problem)
    else:
        dispatch.rest(tx, profile, tx.now + rest)
        leases.hand_back(tx, job, delay=rest, error=failure.problem)
