"""One run of one job: claim it, run it, and record how it ended."""

from collections.abc import Callable
from functools import partial
from typing import Any

import structlog
from structlog.contextvars import bound_contextvars

from lorewright.errors import Failed, LorewrightError
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Transport
from lorewright.store.database import Tx, is_outage
from lorewright.store.ledger import jobs, leases
from lorewright.store.ledger.leases import LeaseLost
from lorewright.store.tables import Job, State
from worker import commit, intake, setbacks
from worker.attempt import Attempt
from worker.engine import Engine
from worker.faults import Point, reach
from worker.heartbeat import Heartbeat, Interrupted, Lease
from worker.kinds import all_kinds

log = structlog.get_logger()

# When many replies land together, checkpoints and the next calls go first, so the model is not left idle.
_SAVING_CAN_WAIT = 0.5

Ending = Callable[[Tx, Job], None]


class Runner:
    def __init__(self, engine: Engine, name: str, on_timer_set: Callable[[], None]) -> None:
        self._engine, self._name, self._on_timer_set = engine, name, on_timer_set
        self._transport = Transport()
        self._heartbeat = Heartbeat(engine.database, engine.config.lease_seconds)

    def run(self, job_id: str) -> None:
        """Where nothing can be written, the job's timer runs out and the reconciler takes it from there."""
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
        with self._engine.database.reading() as session:
            workspace_id = jobs.workspace_of(session, job_id)
        if workspace_id is None:
            return
        with self._engine.write(workspace_id) as tx:
            job = leases.claim(tx, job_id, self._name, self._engine.config.lease_seconds)
        if job and job.lease:
            lease = Lease(workspace_id, job.id, job.lease)
            with self._heartbeat.keeping(lease), bound_contextvars(kind=job.kind):
                reach(Point.CLAIMED)
                self._run_claimed(job, lease, to_run)

    def _run_claimed(self, job: Job, lease: Lease, to_run: list[str]) -> None:
        try:
            ending = self._work(job, lease)
            reach(Point.RAN)
            self._end(lease, ending, to_run)
        except Exception as error:
            if isinstance(error, LeaseLost) or is_outage(error):  # neither is the job's fault
                raise
            log.exception("job crashed")
            first_backoff = self._engine.config.backoff_seconds
            self._end(lease, partial(setbacks.after_own_fault, error=error, first_backoff=first_backoff), to_run)

    def _work(self, job: Job, lease: Lease) -> Ending:
        if job.changes is not None:
            return partial(commit.settle, changes=commit.stored_changes(job))
        kind = all_kinds()[job.kind]
        attempt: Attempt[Any] = Attempt(self._engine, self._transport, kind, lease)
        try:
            with attempt.read() as request:
                problems = intake.preflight(kind, request).problems
            if problems:
                return partial(setbacks.stop, state=State.BLOCKED, error=problems[0])
            reach(Point.CHECKED)
            return partial(commit.settle, changes=kind.run(attempt))
        except Interrupted:
            return leases.hand_back
        except ModelFailure as failure:
            return partial(
                setbacks.after_model_failure, failure=failure, first_backoff=self._engine.config.backoff_seconds
            )
        except LorewrightError as error:
            state = State.FAILED if isinstance(error, Failed) else State.BLOCKED
            return partial(setbacks.stop, state=state, error=error.problem)
        finally:
            attempt.close()

    def _end(self, lease: Lease, ending: Ending, to_run: list[str]) -> None:
        with self._engine.write(lease.workspace_id, patience=_SAVING_CAN_WAIT, save_here=to_run) as tx:
            job = leases.holder(tx, lease.job_id, lease.token)
            ending(tx, job)
        if job.due_at:
            self._on_timer_set()
        code = {"error": job.error["code"]} if job.error else {}
        log.info(f"job {job.state}", attempt=job.attempts, **code)
