"""One run of one job: claim it, run it, and record how it ended."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog
from structlog.contextvars import bound_contextvars

from lorewright.db.database import Tx
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Job, JobState
from lorewright.errors import Failed, LorewrightError
from lorewright.fair_lock import FairLocks
from lorewright.jsontext import JsonObject
from lorewright.jsregex import RegexFailure
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Transport
from lorewright.queue import jobs, leases
from lorewright.queue.leases import LeaseLost
from worker.engine import commit, intake, retry_policy
from worker.engine.attempt import Attempt
from worker.engine.batching import Batcher
from worker.engine.engine import Engine
from worker.engine.faults import Point, reach
from worker.engine.heartbeat import Heartbeat, Interrupted, Lease
from worker.engine.registry import KINDS
from worker.engine.siblings import Siblings

log = structlog.get_logger()

Ending = Callable[[Tx, Job], None]


@dataclass(frozen=True)
class _Claim:
    lease: Lease
    kind: str
    place: int
    parent: str | None
    """The parent's id if the job runs ahead of its siblings, and otherwise `None`."""
    changes: JsonObject | None
    """The change set that an earlier run stored to wait for its turn."""
    ran_before: bool


class Runner:
    def __init__(self, engine: Engine, name: str, on_timer_set: Callable[[], None]) -> None:
        self._engine, self._name, self._on_timer_set = engine, name, on_timer_set
        self._transport, self._batcher = Transport(), Batcher(engine)
        self._starts, self._siblings = FairLocks(), Siblings()
        self._heartbeat = Heartbeat(engine.database, engine.config.lease_seconds)

    def run(self, job_id: str) -> None:
        """Run the job. If its outcome cannot be written, its timer expires and the reconciler requeues it."""
        reach(Point.RECEIVED)
        to_run = [job_id]
        while to_run and not self._heartbeat.stopping:
            with bound_contextvars(job=to_run[0]):
                try:
                    self._claim_and_run(to_run.pop(0), to_run)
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

    def _claim_and_run(self, job_id: str, to_run: list[str]) -> None:
        workspace_id = self._engine.workspace_of(job_id)
        if workspace_id and (claim := self._batcher.write(workspace_id, partial(self._claim, job_id))):
            with (
                self._heartbeat.keeping(claim.lease),
                self._siblings.running(claim.parent, claim.place),
                bound_contextvars(kind=claim.kind),
            ):
                reach(Point.CLAIMED)
                self._run_claimed(claim, to_run)

    def _claim(self, job_id: str, tx: Tx) -> _Claim | None:
        found = jobs.find(tx, job_id)
        ran_before = found is not None and found.started_at is not None
        job = leases.claim(tx, job_id, self._name, self._engine.config.lease_seconds)
        if job is None or job.lease is None:
            return None
        return _Claim(
            Lease(tx.workspace.id, job.id, job.lease),
            job.kind,
            job.seq,
            job.parent_id if job.runs_ahead else None,
            job.changes,
            ran_before,
        )

    def _run_claimed(self, claim: _Claim, to_run: list[str]) -> None:
        try:
            outcome = self._work(claim)
            reach(Point.RAN)
            self._end(claim, outcome, to_run)
        except Exception as error:
            if isinstance(error, LeaseLost) or is_outage(error):  # neither is the job's fault
                raise
            log.exception("job crashed")
            first_backoff = self._engine.config.backoff_seconds
            self._end(
                claim, partial(retry_policy.after_internal_error, error=error, first_backoff=first_backoff), to_run
            )

    def _work(self, claim: _Claim) -> Ending:
        kind = KINDS[claim.kind]
        if claim.changes is not None:
            return partial(commit.save_or_defer, changes=kind.changes.model_validate(claim.changes))
        attempt: Attempt[Any] = Attempt(
            self._engine, self._batcher, self._transport, kind, claim.lease, claim.ran_before
        )
        try:
            if claim.parent:
                # Siblings prepare one at a time, so the first calls start sooner and the replies arrive spread out.
                attempt.hold_with_snapshot(self._starts.take(claim.lease.workspace_id))
            with attempt.read() as request:
                problems = intake.preflight(kind, request).problems
            if problems:
                return partial(retry_policy.stop, state=JobState.BLOCKED, error=problems[0])
            reach(Point.CHECKED)
            changes = kind.run(attempt)
            changes.doubt = attempt.doubt
            attempt.close()
            self._siblings.wait_for_earlier(claim.parent, claim.place)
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

    def _end(self, claim: _Claim, outcome: Ending, to_run: list[str]) -> None:
        lease = claim.lease

        def end(tx: Tx) -> tuple[str, bool, JsonObject]:
            job = leases.holder(tx, lease.job_id, lease.token)
            outcome(tx, job)
            code = {"error": job.error["code"]} if job.error else {}
            return job.state, job.due_at is not None, {"attempt": job.attempts, **code}

        if KINDS[claim.kind].calls_model:
            state, has_timer, details = self._batcher.save(lease.workspace_id, end, claim.place, to_run)
        else:  # the job's children wait for this write, so it has normal priority
            state, has_timer, details = self._batcher.write(lease.workspace_id, end)
        if has_timer:
            self._on_timer_set()
        log.info(f"job {state}", **details)
