"""Starting the parts of the service inside this process. Importing this is slow, so commands do it when they run."""

import errno
import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn
from filelock import Timeout

from cli.storage import migrated
from lorewright import private_files
from lorewright.config import Config
from lorewright.errors import Conflict, Invalid
from worker.engine.engine import Engine
from worker.kinds import load_kinds


class AlreadyRunning(Conflict):
    pass


@contextmanager
def open_engine(config: Config) -> Iterator[Engine]:
    """Open the engine, after migrating its database."""
    load_kinds()
    with closing(Engine(config)) as engine, migrated(engine.database):
        yield engine


@contextmanager
def instance_lock(config: Config) -> Iterator[None]:
    """Lock the data directory, which an embedded worker must have to itself. The lock ends with the process."""
    lock = config.lock("service")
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
    """Run the API. With `announce`, other commands on this data directory can find and use it."""
    from api.app import create_app  # a worker and Flower do without it

    app = create_app(engine)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))
    thread = threading.Thread(target=server.run, args=([listener],), name="api", daemon=True)
    url = address_of(listener)
    thread.start()
    while not server.started and thread.is_alive():
        time.sleep(0.005)
    if announce:
        announcement = json.dumps({"url": url, "instance": app.state.instance})
        private_files.write(engine.config.service_file, announcement, durable=False)
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
