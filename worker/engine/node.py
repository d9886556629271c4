"""A running worker: Celery's consumer, a thread pool and the reconciler. It is the same in embedded and server mode."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import Celery
from celery.worker import state
from celery.worker.control import control_command
from sqlalchemy.exc import SQLAlchemyError

from lorewright.jsontext import digest
from lorewright.queue import controls, jobs, timers
from worker.engine import celery_app
from worker.engine.engine import Engine
from worker.engine.pruner import Pruner
from worker.engine.reconciler import Reconciler
from worker.engine.registry import KINDS
from worker.engine.runner import Runner


@contextmanager
def running_worker(engine: Engine, *, events: bool = True) -> Iterator[threading.Thread]:
    """Run a worker and yield its consumer's thread. On exit, the running jobs go back to the queue at once."""
    config = engine.config
    if config.broker_url:
        name = f"worker-{os.getpid()}@{socket.gethostname()}"
    else:
        name = f"embedded-{digest(str(config.data_dir))[:6]}@{socket.gethostname()}"
        _give_up_claims(engine, name)

    reconciler, pruner = Reconciler(engine), Pruner(engine)
    runner = Runner(engine, name, on_timer_set=reconciler.wake, most_waiting=config.worker_threads // 2)
    app = celery_app.new_app(config.broker_url)
    app.conf.worker_send_task_events = events
    app.set_default()  # where the pool's threads look their tasks up
    _register_tasks(app, runner)
    _cancel_on_revoke(engine)
    _wake_on_broadcast(engine)
    controller: Any = app.WorkController(
        hostname=name, pool_cls="threads", concurrency=config.worker_threads, without_mingle=True, without_gossip=True
    )
    consumer = threading.Thread(target=controller.start, name="celery", daemon=True)
    consumer.start()
    reconciler.start()
    pruner.start()
    try:
        yield consumer
    finally:
        state.should_stop = 0  # type: ignore[assignment]  # the exit code
        runner.stop()
        reconciler.stop()
        pruner.stop()
        consumer.join(timeout=5)
        with suppress(SQLAlchemyError):  # then the timers run out by themselves
            _give_up_claims(engine, name)


def _give_up_claims(engine: Engine, name: str) -> None:
    """Expire this worker's leases and the messages that it may have taken, so that their jobs resume at once."""
    with engine.database.writing() as session:
        timers.expire_for(session, name)


def _register_tasks(app: Celery, runner: Runner) -> None:
    """Register one task name for each kind, so that Flower can tell the kinds apart."""

    def run(job_id: str) -> None:
        runner.run(job_id)

    for kind in KINDS:
        app.task(name=celery_app.task_name(kind), shared=False)(run)


def _wake_on_broadcast(engine: Engine) -> None:
    def wake(_: object, job_ids: list[str]) -> Any:
        engine.waiting_room.wake(engine.waiting_room.among(job_ids))

    control_command(name=celery_app.SLOTS_GIVEN)(wake)


def _cancel_on_revoke(engine: Engine) -> None:
    """Replace Celery's revoke with a cancel, because revoke can neither stop a thread nor update the ledger."""

    def revoke(_: object, task_id: str | list[str], **__: object) -> Any:
        for job_id in map(celery_app.job_id_of, [task_id] if isinstance(task_id, str) else task_id):
            if found := jobs.whereabouts(engine.database, job_id):
                with engine.write(found.workspace_id) as tx:
                    controls.cancel(tx, jobs.get(tx, job_id))
        return {"ok": "canceled"}

    control_command(name="revoke", variadic="task_id")(revoke)
