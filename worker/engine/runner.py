"""One run of one job: claim it, run it, and record how it ended.

A job with a ticket is run up to its first model call before it is claimed. If anything else happens first, that run is
dropped without a trace, and the job runs in the usual way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog
from structlog.contextvars import bound_contextvars

from lorewright.db.database import Tx
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Job, JobState, Stage
from lorewright.errors import Failed, LorewrightError
from lorewright.jsontext import JsonObject
from lorewright.jsregex import RegexFailure
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Transport
from lorewright.queue import jobs, leases, lookahead
from lorewright.queue.jobs import Whereabouts
from lorewright.queue.leases import LeaseLost
from worker.engine import commit, intake, retry_policy
from worker.engine.attempt import Attempt
from worker.engine.batching import Batcher
from worker.engine.engine import Engine
from worker.engine.faults import Point, reach
from worker.engine.heartbeat import Heartbeat, Interrupted, Lease
from worker.engine.registry import KINDS
from worker.engine.waiting_room import Waiter
from worker.engine.work_limiter import WorkLimiter

log = structlog.get_logger()

Ending = Callable[[Tx, Job], None]


@dataclass(frozen=True)
class _Run:
    lease: Lease
    kind: str
    place: int
    changes: JsonObject | None = None
    """The change set that an earlier run stored to wait for its turn."""
    ran_before: bool = False
    waiter: Waiter | None = None

    @property
    def is_claimed(self) -> bool:
        return self.waiter is None or self.waiter.has_slot

    def keeps_a_slot_idle(self) -> bool:
        return self.waiter.woken.is_set() if self.waiter else KINDS[self.kind].calls_model


class Runner:
    def __init__(self, engine: Engine, name: str, on_timer_set: Callable[[], None], most_waiting: int) -> None:
        """`most_waiting` threads may wait with a prepared job. Others must be left for the jobs that they wait for."""
        self._engine, self._name, self._on_timer_set, self._most_waiting = engine, name, on_timer_set, most_waiting
        self._transport, self._limiter = Transport(), WorkLimiter()
        self._batcher = Batcher(engine, self._limiter)
        self._heartbeat = Heartbeat(engine.database, engine.config.lease_seconds)

    def run(self, job_id: str) -> None:
        """Run the job. If its outcome cannot be written, its timer expires and the reconciler requeues it."""
        reach(Point.RECEIVED)
        with bound_contextvars(job=job_id):
            try:
                self._look_at(job_id)
            except LeaseLost:
                log.info("job was canceled or taken over")
            except Exception as error:
                if is_outage(error):
                    log.warning("database unavailable; the job will resume", cause=type(error).__name__)
                else:
                    log.exception("job could not be settled")

    def stop(self) -> None:
        self._heartbeat.stop(timeout=10)
        self._transport.close()

    def _look_at(self, job_id: str) -> None:
        if self._heartbeat.stopping or (found := jobs.whereabouts(self._engine.database, job_id)) is None:
            return
        if found.stage == Stage.SLOT and found.lease:
            if job_id in self._engine.waiting_room or self._run_ahead(job_id, found) or self._heartbeat.stopping:
                return
        elif found.stage != Stage.SENT:  # the message is a duplicate, or out of date
            return
        if run := self._batcher.write(found.workspace_id, job_id, partial(self._claim, job_id)):
            with self._heartbeat.keeping(run.lease):
                reach(Point.CLAIMED)
                self._run_to_its_end(run)

    def _run_ahead(self, job_id: str, found: Whereabouts) -> bool:
        """Prepare the job, and go on when its slot comes. Returns False if the run was dropped before its claim."""
        lease = Lease(found.workspace_id, job_id, leases.new_token(), ticket=found.lease)
        waiter = Waiter(lease, self._name, self._engine.config.lease_seconds, KINDS[found.kind].version_of_sources)
        with self._engine.waiting_room.entered(waiter, self._most_waiting) as admitted:
            try:
                if admitted:
                    with self._heartbeat.keeping(lease):
                        self._run_to_its_end(_Run(lease, found.kind, found.seq, waiter=waiter))
            except LeaseLost:
                if waiter.has_slot:
                    raise
        return waiter.has_slot

    def _claim(self, job_id: str, tx: Tx) -> _Run | None:
        if (found := jobs.find(tx, job_id)) is None:
            return None
        lookahead.withdraw_ticket(found)
        ran_before = found.started_at is not None
        job = leases.claim(tx, job_id, self._name, self._engine.config.lease_seconds)
        if job is None or job.lease is None:
            return None
        return _Run(Lease(tx.workspace.id, job.id, job.lease), job.kind, job.seq, job.changes, ran_before)

    def _run_to_its_end(self, run: _Run) -> None:
        with bound_contextvars(kind=run.kind):
            try:
                outcome = self._work(run)
                if run.is_claimed:
                    reach(Point.RAN)
                    self._end(run, outcome)
            except Exception as error:
                if isinstance(error, LeaseLost) or is_outage(error):  # neither is the job's fault
                    raise
                if run.is_claimed:
                    log.exception("job crashed")
                    backoff = self._engine.config.backoff_seconds
                    self._end(run, partial(retry_policy.after_internal_error, error=error, first_backoff=backoff))

    def _work(self, run: _Run) -> Ending:
        kind, workspace_id = KINDS[run.kind], run.lease.workspace_id
        if run.changes is not None:
            return partial(commit.save_or_defer, changes=kind.changes.model_validate(run.changes))
        attempt: Attempt[Any] = Attempt(
            self._engine, self._batcher, self._transport, kind, run.lease, run.ran_before, run.waiter
        )
        try:
            attempt.hold_with_snapshot(self._limiter.admit(("prepare", workspace_id), run.keeps_a_slot_idle))
            with attempt.read() as request:
                problems = intake.preflight(kind, request).problems
            if problems:
                return partial(retry_policy.stop, state=JobState.BLOCKED, error=problems[0])
            reach(Point.CHECKED)
            changes = kind.run(attempt)
            changes.doubt = attempt.doubt
            return partial(commit.save_or_defer, changes=changes)
        except Interrupted:
            return leases.release
        except ModelFailure as failure:
            return partial(
                retry_policy.after_model_failure, failure=failure, first_backoff=self._engine.config.backoff_seconds
            )
        except LorewrightError as error:
            state = JobState.FAILED if isinstance(error, Failed | RegexFailure) else JobState.BLOCKED
            return partial(retry_policy.stop, state=state, error=error.problem)
        finally:
            attempt.close()

    def _end(self, run: _Run, outcome: Ending) -> None:
        lease = run.lease

        def end(tx: Tx) -> list[tuple[str, bool, JsonObject]]:
            job = leases.holder(tx, lease.job_id, lease.token)
            outcome(tx, job)
            ended = [job, *commit.save_those_waiting(tx)]
            return [(each.state, each.due_at is not None, _for_the_log(each)) for each in ended]

        for state, has_timer, details in self._batcher.write(lease.workspace_id, lease.job_id, end, run.place):
            if has_timer:
                self._on_timer_set()
            log.info(f"job {state}", **details)


def _for_the_log(job: Job) -> JsonObject:
    code = {"error": job.error["code"]} if job.error else {}
    return {"job": job.id, "kind": job.kind, "attempt": job.attempts, **code}
