"""What happens to a job whose run failed: a retry, a wait, a fallback profile, a split or a failure."""

import random
from dataclasses import dataclass

from lorewright.db.database import Tx
from lorewright.db.tables import Connection, Job, JobState
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.llm.failures import ModelFailure, Recovery
from lorewright.llm.profile import Profile
from lorewright.queue import calls, connections, daily_cap, dispatch, leases, lifecycle
from lorewright.queue.connections import HoldReason
from worker.engine import splitting

_LONGEST_BACKOFF = 300
_LONGEST_DEFAULT_PAUSE = 60
_MOST_UNUSABLE_REPLIES = 3
_ATTEMPTS_WITHOUT_A_PROFILE = 3
_JOBS_THAT_MAKE_AN_OUTAGE = 3
_BACKOFFS_IN_A_DOUBTFUL_OUTAGE = 15


def backoff(failures: int, first: float) -> float:
    """The delay before a retry. It doubles each time, with jitter so that jobs that failed together are spread out."""
    return min(first * 2.0 ** min(failures - 1, 30), _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def stop(tx: Tx, job: Job, state: JobState, error: Problem) -> None:
    """Fail or block a job.

    A prompt that is too long is split instead if possible, and a capped job resumes next day.
    """
    if error.code == "context_overflow":
        if splitting.split(tx, job):
            return
        error = splitting.unsplittable_problem(tx, job) or error
    lifecycle.stop(tx, job, state, error)
    if error.code == daily_cap.REACHED:
        job.due_at = daily_cap.next_day(tx)


def after_model_failure(tx: Tx, job: Job, failure: ModelFailure, first_backoff: float) -> None:
    profile = profiles.find(tx, job.caller)
    if job.caller is None or profile is None:
        lifecycle.stop(tx, job, JobState.FAILED, failure.problem)
        return
    connection = profiles.connection(tx, job.caller)
    if failure.context_is_shared and _shared_the_server(tx, job, job.caller):
        failure = ModelFailure(
            "model_busy", f"Calls at once filled the context that they share. {failure.problem.message}"
        )
    fallback = profile.fallback if job.fallback is None else None
    # If the fallback is another model on the same server, that may still work, so the server is not counted as failing.
    same_server = (
        fallback and failure.problem.code == "provider_error" and profiles.connection(tx, fallback) is connection
    )
    if not same_server and _FailedCall(tx, job, failure, job.caller, profile, connection, first_backoff).requeues():
        return
    if fallback:
        job.fallback, job.waiting_since, job.token_scale = fallback, None, None
        job.failures = job.unusable_replies = 0
        lifecycle.requeue(tx, job, error=failure.problem)
    elif failure.next is Recovery.SHORTEN and (obstacle := splitting.unsplittable_problem(tx, job)):
        lifecycle.stop(tx, job, JobState.BLOCKED, obstacle)
    else:
        lifecycle.stop(tx, job, JobState.FAILED, failure.problem)


def _shared_the_server(tx: Tx, job: Job, name: str) -> bool:
    """Whether another call shared the server with the job's.

    One that failed first is found only in the call history.
    """
    sharing = profiles.by_connection(tx)[profiles.connection(tx, name)]
    return dispatch.in_use(tx, name) > 1 or calls.overlapped_another(tx, job, sharing)


def after_internal_error(tx: Tx, job: Job, error: Exception, first_backoff: float) -> None:
    problem = Problem(
        code="internal_error",
        message=f"Lorewright itself failed ({type(error).__name__}).",
        hint="Nothing was half saved. The worker's log has the details; retry when the cause is gone.",
    )
    if not _try_again(tx, job, problem, _ATTEMPTS_WITHOUT_A_PROFILE, backoff(job.failures + 1, first_backoff)):
        lifecycle.stop(tx, job, JobState.FAILED, problem)


def _try_again(tx: Tx, job: Job, problem: Problem, max_attempts: int, delay: float) -> bool:
    job.failures += 1
    if job.failures < max_attempts:
        lifecycle.requeue(tx, job, delay=delay, error=problem)
    return job.failures < max_attempts


@dataclass(frozen=True)
class _FailedCall:
    """One failed call. If `requeues` returns True, the job is back in the queue."""

    tx: Tx
    job: Job
    failure: ModelFailure
    name: str
    profile: Profile
    connection: Connection
    first_backoff: float

    def requeues(self) -> bool:
        step, job = self.failure.next, self.job
        if step is Recovery.REQUEUE or self._narrows_after_timeout():
            leases.release(self.tx, job, error=self.failure.problem)
            return True
        if step in (Recovery.BACK_OFF, Recovery.WAIT_FOR_SERVER):
            told = min(self.failure.retry_after or 0, self.profile.rate_limit_wait_seconds)
            return self._waits_for_outage() or self._tries_again(
                max(backoff(job.failures + 1, self.first_backoff), told)
            )
        connections.mark_up(self.tx, self.connection)
        if step is Recovery.ASK_AGAIN:
            job.unusable_replies += 1
            return job.unusable_replies < _MOST_UNUSABLE_REPLIES and self._tries_again(0)
        if step is Recovery.SHORTEN:
            job.token_scale = None
            if self.failure.context_tokens:
                profiles.remember_context(self.tx, self.name, self.failure.context_tokens)
            return splitting.split(self.tx, job, self.failure.problem)
        return step is Recovery.SNOOZE and self._slows_down()

    def _narrows_after_timeout(self) -> bool:
        """Lower the concurrency if the call may have timed out behind our own calls, in a server with few slots."""
        if not (self.failure.may_have_queued and _shared_the_server(self.tx, self.job, self.name)):
            return False
        connections.narrow_after_timeout(self.connection, dispatch.in_use(self.tx, self.name))
        return True

    def _tries_again(self, delay: float) -> bool:
        return _try_again(self.tx, self.job, self.failure.problem, self.profile.max_attempts, delay)

    def _slows_down(self) -> bool:
        """Handle a rate limit.

        If the server accepted other calls and named no pause, only the concurrency is lowered.
        """
        tx, job = self.tx, self.job
        # On a busy machine, the calls that the server did take may have finished by now.
        others = max(dispatch.in_use(tx, self.name) - 1, calls.count_answered_concurrently(tx, job))
        connections.narrow(self.connection, others)
        job.waiting_since = job.waiting_since or tx.now
        waited = tx.now - job.waiting_since
        rest = self.failure.retry_after or (0 if others > 0 else self._growing_pause(waited))
        if waited + rest > self.profile.rate_limit_wait_seconds:
            return False
        if rest:
            connections.suspend(tx, self.connection, HoldReason.RATE_LIMITED, tx.now + rest)
        leases.release(tx, job, delay=rest, error=self.failure.problem)
        return True

    def _waits_for_outage(self) -> bool:
        """Wait out an outage, if there is one: several jobs failed in a row, or a known server is unreachable."""
        tx, job, connection = self.tx, self.job, self.connection
        connection.strikes += job.failures == 0
        is_gone = connection.has_answered and self.failure.problem.code == "model_unreachable"
        if not (connection.down_since or is_gone or connection.strikes >= _JOBS_THAT_MAKE_AN_OUTAGE):
            return False
        connection.down_since = connection.down_since or tx.now
        began = tx.now if job.retried or job.fallback else max(connection.down_since, job.created_at)
        job.waiting_since = job.waiting_since or began
        left = job.waiting_since + self._longest_outage_wait() - tx.now
        if left <= 0:
            return False
        rest = self.failure.retry_after or self._growing_pause(tx.now - connection.down_since)
        connections.suspend(tx, connection, HoldReason.OUTAGE, tx.now + min(rest, left))
        leases.release(tx, job, error=self.failure.problem)
        job.turn += 1  # another job makes the next probe, in case this prompt is the trouble
        return True

    def _longest_outage_wait(self) -> float:
        """The longest wait for an outage. It is shorter if the server never answered or our request may be at fault."""
        certain = self.connection.has_answered and self.failure.next is Recovery.WAIT_FOR_SERVER
        longest = self.profile.rate_limit_wait_seconds
        return longest if certain else min(longest, self.first_backoff * _BACKOFFS_IN_A_DOUBTFUL_OUTAGE)

    def _growing_pause(self, lasted: float) -> float:
        """A pause as long as the trouble has lasted so far, so that it doubles each time."""
        return min(max(lasted, self.first_backoff), _LONGEST_DEFAULT_PAUSE) * random.uniform(0.5, 1)
