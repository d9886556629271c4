"""Routes for monitoring: the readiness probe and Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError

from api.errors import error_response, response_to
from api.gate import CurrentWorkspace
from api.wire import ErrorBody
from lorewright.db import workspaces
from lorewright.db.database import Database
from lorewright.db.tables import Stage
from lorewright.errors import Problem
from lorewright.queue import tallies, timers
from lorewright.queue.tallies import Measure
from worker.engine.engine import Engine
from worker.kinds import load_kinds

_OWNER_ONLY = Problem(
    code="owner_only", message="The metrics count every workspace.", hint="Use a token of the default workspace."
)
_COUNTERS = (
    (Measure.OUTCOMES, "job_outcomes", "state", "Times that a job came to rest in this state."),
    (Measure.ERRORS, "job_errors", "code", "Errors that stopped a job or set it back."),
    (Measure.TOKENS, "tokens", "direction", "Tokens paid for."),
)
_WAITING = (Stage.TURN, Stage.SLOT, Stage.BACKOFF, Stage.SENT)

Totals = Mapping[tuple[str, str], float]


class Readiness(BaseModel):
    status: Literal["ready", "degraded"] = Field(description="Degraded: jobs are accepted, and wait.")
    broker: Literal["ok", "unreachable"]
    workers: Literal["ok", "stalled"] = Field(description="Stalled: a job has been due for longer than a lease.")


def install(app: FastAPI, engine: Engine) -> None:
    @app.get("/readyz", tags=["service"], response_model=Readiness, responses={503: {"model": ErrorBody}})
    def readiness() -> Readiness | Response:
        """Answer 503 only if the database is down, since jobs can be accepted without a broker or a worker."""
        try:
            with engine.database.reading() as session:
                stalled = _overdue(timers.next_due(session)) > engine.config.lease_seconds
        except SQLAlchemyError as error:
            return response_to(error)
        connected = engine.publisher.broker_problem() is None
        return Readiness(
            status="ready" if connected and not stalled else "degraded",
            broker="ok" if connected else "unreachable",
            workers="stalled" if stalled else "ok",
        )

    @app.get("/metrics", tags=["service"], response_class=Response, responses={"4XX": {"model": ErrorBody}})
    def metrics(workspace: CurrentWorkspace) -> Response:
        """Metrics in Prometheus's text format. They come from the database, so one API answers for every process."""
        if workspace.workspace_id != workspaces.DEFAULT_ID:
            return error_response(403, _OWNER_ONLY)
        return Response(generate_latest(_LedgerCollector(engine.database)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _LedgerCollector:
    database: Database

    def collect(self) -> Iterator[Metric]:
        with self.database.reading() as session:
            backlog, totals, due_at = tallies.backlog(session), tallies.totals(session), timers.next_due(session)
        yield from _queue(backlog)
        yield GaugeMetricFamily("lorewright_overdue_seconds", "How long a timer has gone unheeded.", _overdue(due_at))
        for measure, name, label_name, meaning in _COUNTERS:
            counter = CounterMetricFamily(f"lorewright_{name}", meaning, labels=["kind", label_name])
            for labels, total in sorted(totals[measure].items()):
                counter.add_metric(labels, total)
            yield counter
        yield _call_times(totals[Measure.CALLS], totals[Measure.CALL_SECONDS])


def _overdue(due_at: float | None) -> float:
    """A timer that was set to 0 to make it fire at once is not decades late."""
    return max(0, time.time() - due_at) if due_at else 0


def _queue(backlog: list[tallies.QueuedJobs]) -> Iterator[Metric]:
    """An empty queue is reported as zeros, so that it cannot be mistaken for a failed scrape."""
    counts = Counter({(group.kind, group.stage): group.jobs for group in backlog})
    depth = GaugeMetricFamily("lorewright_queue_depth", "Queued and running jobs.", labels=["kind", "stage"])
    for kind in load_kinds():
        for stage in Stage:
            depth.add_metric([kind, stage], counts[kind, stage])
    yield depth
    now = time.time()
    oldest = GaugeMetricFamily("lorewright_oldest_wait_seconds", "The age of the oldest queued job.", labels=["stage"])
    for stage in _WAITING:
        oldest.add_metric([stage], max((now - group.oldest for group in backlog if group.stage == stage), default=0))
    yield oldest


def _call_times(calls: Totals, seconds: Totals) -> Metric:
    times = HistogramMetricFamily("lorewright_call_seconds", "How long model calls took.", labels=["kind"])
    for (kind, _), total in sorted(seconds.items()):
        within = accumulate(calls.get((kind, bound), 0) for bound in tallies.CALL_SECONDS)
        times.add_metric([kind], list(zip(tallies.CALL_SECONDS, within, strict=True)), total)
    return times
