"""Celery, set up to do one thing: carry job ids to workers. Retries, delays and cancels all live in SQL."""

import secrets
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import structlog
from celery import Celery
from celery.worker.consumer import Consumer
from kombu.exceptions import OperationalError
from kombu.utils.url import parse_url

from lorewright.errors import Conflict, Invalid, Problem

log = structlog.get_logger()

QUEUE = "lorewright"
SLOTS_GIVEN = "slots_given"
"""The name of the broadcast that wakes prepared jobs."""

_LONGEST_WAIT = 0.05
_IN_PROCESS = {"polling_interval": None}
_published = threading.Event()
"""Set at each publish. The in-process transport can only poll, so its consumer waits for this event instead."""
# With ack emulation, a Celery 5.7 worker that holds a message dies when Redis drops. Leases redeliver instead.
_REDIS_WORKER = {"ack_emulation": False, "socket_timeout": 5, "socket_connect_timeout": 2}
# A request must not hang on a frozen Redis: what cannot be published now, the reconciler publishes later.
_REDIS_PUBLISHER = {"socket_timeout": 2, "socket_connect_timeout": 1, "max_retries": 0}


class LowLatencyConsumer(Consumer):
    hub: object

    def loop_args(self) -> Any:
        """Shorten the waits of the loop used on Windows and in-process. It acknowledges only between waits of 2 s."""
        if self.hub is None:
            connection: Any = self.connection
            drain = connection.drain_events
            in_process = connection.transport.driver_type == "memory"
            wait = partial(_drain_when_published, drain) if in_process else partial(drain, timeout=_LONGEST_WAIT)
            connection.drain_events = lambda timeout=None: wait()
        return super().loop_args()

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """Turn off kombu's restoring of messages. With the broker down, kombu would dump them into temporary files."""
        connection: Any = self.connection
        for channel in connection.transport.channels:
            channel.do_restore = False
        super().on_connection_error_after_connected(exc)


def _drain_when_published(drain: Callable[..., None]) -> None:
    _published.clear()
    try:
        drain(timeout=0)
    except TimeoutError:
        _published.wait(_LONGEST_WAIT)
        raise


def new_app(broker_url: str | None, *, publisher: bool = False) -> Celery:
    app = Celery("lorewright", broker=broker_url or "memory://localhost/", set_as_current=False)
    redis_options = _REDIS_PUBLISHER if publisher else _REDIS_WORKER
    app.conf.update(
        broker_transport_options=redis_options if broker_url else _IN_PROCESS,
        broker_use_ssl=_tls_options(broker_url or ""),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_default_queue=QUEUE,
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_consumer=f"{__name__}:LowLatencyConsumer",
    )
    return app


def _tls_options(broker_url: str) -> dict[str, Any] | None:
    """For `rediss://`, check the certificate and its name. kombu alone would accept any. The URL's options prevail."""
    if not broker_url.startswith("rediss:"):
        return None
    try:
        return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, **parse_url(broker_url).get("ssl", {})}
    except KeyError:
        raise Invalid("bad_config", "LOREWRIGHT_BROKER_URL: ssl_cert_reqs is required, optional or none.") from None


def _unreachable(error: Exception) -> Conflict:
    if "certificate verify failed" in str(error):
        hint = "Use the host name that is in the certificate, and add ?ssl_ca_certs=FILE to LOREWRIGHT_BROKER_URL."
        return Conflict("broker_unreachable", "Redis's certificate is not trusted.", hint)
    hint = "Start it, or correct LOREWRIGHT_BROKER_URL. Jobs are kept, and wait."
    return Conflict("broker_unreachable", "Redis does not answer.", hint)


def _broker_errors() -> tuple[type[Exception], ...]:
    from redis.exceptions import RedisError  # the library takes 8 MB, and embedded mode does without it

    return OperationalError, RedisError, OSError


@contextmanager
def _unless_unreachable() -> Iterator[None]:
    try:
        yield
    except _broker_errors() as error:
        log.warning("broker unreachable; jobs are saved and will be sent later", cause=str(_unreachable(error)))


def task_name(kind: str) -> str:
    return f"lorewright.{kind}"


def job_id_of(task_id: str) -> str:
    return task_id.partition(".")[0]


def a_worker_answers(broker_url: str | None, *, host: str = "*", seconds: float) -> bool:
    with new_app(broker_url, publisher=True) as app:
        control: Any = app.control
        try:
            return bool(control.inspect(pattern=f"*@{host}", matcher="glob", limit=1, timeout=seconds).ping())
        except _broker_errors() as error:
            raise _unreachable(error) from None


class Publisher:
    def __init__(self, broker_url: str | None) -> None:
        self._app, self._has_other_processes = new_app(broker_url, publisher=True), bool(broker_url)

    def publish(self, kinds_and_ids: Sequence[tuple[str, str]]) -> None:
        with _unless_unreachable():
            for kind, job_id in kinds_and_ids:
                # A fresh task id each time, because Celery bans a revoked one for hours.
                self._app.send_task(task_name(kind), args=[job_id], task_id=f"{job_id}.{secrets.token_hex(3)}")
                _published.set()

    def announce_slots(self, job_ids: Sequence[str]) -> None:
        """Tell every worker that these jobs have a slot, since only the one that prepared a job knows that it did."""
        if self._has_other_processes:
            with _unless_unreachable():
                self._app.control.broadcast(SLOTS_GIVEN, arguments={"job_ids": job_ids})

    def broker_problem(self) -> Problem | None:
        """Why the broker cannot be reached, or `None` if it can."""
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except _broker_errors() as error:
            return _unreachable(error).problem
        return None

    def close(self) -> None:
        self._app.close()
