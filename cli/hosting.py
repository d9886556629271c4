"""Starting the parts of the service inside this process. Importing this is slow, so commands do it when they run."""

import errno
import gc
import json
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue

import uvicorn
from filelock import FileLock, Timeout
from sqlalchemy.exc import DatabaseError

from api.app import create_app
from cli.client import SERVICE_FILE
from cli.output import err, say
from lorewright.config import Config
from lorewright.errors import Conflict, Invalid, LorewrightError
from lorewright.store import schema
from worker.engine import Engine

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_stops: SimpleQueue[int] = SimpleQueue()  # unlike an Event, safe to use from a signal handler


class AlreadyRunning(Conflict):
    pass


@contextmanager
def open_engine(config: Config) -> Iterator[Engine]:
    """An engine on a database that is up to date."""
    with closing(Engine(config)) as engine:
        try:
            if copy := schema.migrate(engine.database):
                say(f"Upgraded the database. The old one is kept as {copy}.", console=err)
            yield engine
        except DatabaseError as error:
            cause = str(error.orig).strip().splitlines()[0]
            where = engine.database.url.render_as_string(hide_password=True)
            hint = "Check LOREWRIGHT_DATABASE_URL, that the database is running, and that its disk has room."
            raise Invalid("database_unavailable", f"Cannot use the database {where}: {cause}", hint) from None


@contextmanager
def only_instance(config: Config) -> Iterator[None]:
    """An embedded worker assumes that it is alone in its data directory. The lock dies with its process."""
    lock = FileLock(config.data_file("service.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        message = f"Lorewright is already running on the data in {config.data_dir}."
        raise AlreadyRunning("already_running", message, "Use that one, or stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def listen(host: str, port: int, option: str) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            hint = f"Lorewright may be running already. If not, choose another with {option}."
            raise Conflict("port_taken", f"Port {port} is already in use.", hint) from None
        raise Invalid("cannot_listen", f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    # Inherited by each connection. Without it, every small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def running_api(engine: Engine, listener: socket.socket, *, announce: bool = True) -> Iterator[threading.Thread]:
    """With `announce`, other commands on this data directory find it and use it."""
    app = create_app(engine)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))
    thread = threading.Thread(target=server.run, args=([listener],), name="api", daemon=True)
    url = address_of(listener)
    thread.start()
    while not server.started and thread.is_alive():
        time.sleep(0.005)
    if announce:
        engine.config.data_file(SERVICE_FILE).write_text(json.dumps({"url": url, "instance": app.state.instance}))
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()


def defer_stop_signals() -> None:
    """Ctrl-C and SIGTERM wait for `serve_until_stopped`, since a part interrupted while it starts is never cleaned up.

    A second one does not wait.
    """

    def note(number: int, _: object) -> None:
        treat_sigterm_as_ctrl_c()
        _stops.put(number)

    for number in _STOP_SIGNALS:
        signal.signal(number, note)


def serve_until_stopped(*parts: threading.Thread) -> None:
    """Returns on a deferred signal. If one part dies, the whole process should, so that it can be restarted."""
    gc.freeze()  # or every full collection would walk all that the imports built, in the middle of a job
    while all(part.is_alive() for part in parts):
        with suppress(Empty):
            _stops.get(timeout=0.5)
            return
    dead = next(part.name for part in parts if not part.is_alive())
    raise LorewrightError("part_stopped", f"The {dead} thread stopped.", "The log above says why.")


def treat_sigterm_as_ctrl_c() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
