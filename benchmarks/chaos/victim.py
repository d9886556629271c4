"""The real command in a process of its own, which takes orders to misbehave. The product knows nothing of them."""

import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from structlog.contextvars import get_contextvars

from cli import process
from cli.main import main
from lorewright.db.database import Database
from lorewright.queue import jobs, leases
from tests.support.hosting.forking import become_command, fork_server
from tests.support.waiting import wait_until
from worker.engine import faults
from worker.engine.celery_app import Publisher


class Strike(NamedTuple):
    job_id: str | None
    at: float


class Victim:
    """Only its first process takes orders. A worker's further processes are started by the command itself."""

    def __init__(self, installation, args, lease_check=True, processes=1):
        self._installation, self._args, self._lease_check = installation, [str(arg) for arg in args], lease_check
        self._settings = {"LOREWRIGHT_WORKER_PROCESSES": str(processes)}
        self.start()

    def start(self):
        self._orders, theirs = fork_server().Pipe()
        environment = self._installation.environment | self._settings
        setup = (self._args, environment, self._installation.log_file, self._lease_check, theirs)
        self.process = fork_server().Process(target=_live, args=setup, daemon=True)
        self.process.start()
        theirs.close()
        self.pids = [self.process.pid]

    def wait_until_up(self):
        assert self.report(timeout=120), f"{self._args[0]} did not start"
        first = self.process.pid
        self.pids = [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]

    def send_signal(self, number, pids=None):
        """Signal these processes, or else all of them."""
        for pid in filter(_is_running, pids or self.pids):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def wait_until_ended(self):
        """Returns the first process's exit code."""
        wait_until(lambda: not any(map(_is_running, self.pids)), what=f"a process of `{self._args[0]}` did not end")
        self.process.join()
        self.pids = []  # other processes may be given these ids
        return self.process.exitcode

    def end(self):
        self.send_signal(signal.SIGKILL)
        self.wait_until_ended()

    def restart(self):
        self.end()
        self.start()
        self.wait_until_up()

    def close(self):
        self.end()

    def order(self, *order):
        self._orders.send(order)

    def report(self, timeout):
        """What it says as it carries an order out. Nothing, if the moment for that did not come in time."""
        return self._orders.recv() if self._orders.poll(timeout) else None


def _is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def _live(args, environment, log_file, lease_check, orders):
    become_command(args, environment, log_file, log_file)
    if not lease_check:
        leases.holder = lambda tx, job_id, lease: jobs.get(tx, job_id)
    threading.Thread(target=_Saboteur(orders).obey, daemon=True).start()
    serve = process.serve_until_stopped
    process.serve_until_stopped = lambda *parts: orders.send("up") or serve(*parts)
    main()


class _Saboteur:
    def __init__(self, orders):
        self._orders = orders
        self._writers = set()
        self._twice_until = 0
        self._once, self._gate = threading.Lock(), threading.Lock()
        writing, publish = Database.writing, Publisher.publish

        @contextmanager
        def watched_writing(*args, **kwargs):
            with self._gate:
                self._writers.add(threading.get_ident())
            try:
                with writing(*args, **kwargs) as session:
                    yield session
            finally:
                self._writers.discard(threading.get_ident())

        def doubling_publish(publisher, messages):
            publish(publisher, [*messages, *messages] if time.time() < self._twice_until else messages)

        Database.writing, Publisher.publish = watched_writing, doubling_publish

    def obey(self):
        with suppress(EOFError):
            while True:
                name, *args = self._orders.recv()
                getattr(self, name)(*args)
        os._exit(1)  # the run itself has gone

    def send_twice(self, seconds):
        self._twice_until = time.time() + seconds

    def die_at(self, wanted):
        self._set_trap(lambda point: point == wanted, lambda: self._strike(signal.SIGKILL))

    def freeze_before_saving(self):
        """With a memory in hand and no lock held, so that another worker is certain to take it over."""

        def freeze():
            with self._gate:
                wait_until(lambda: not self._writers)
                self._strike(signal.SIGSTOP)

        self._set_trap(lambda point: point == faults.Point.RAN and get_contextvars().get("kind") == "memory", freeze)

    def stand_down(self):
        faults.trap = None

    def _set_trap(self, moment, action):
        def trap(point):
            with self._once:
                if sprung := faults.trap is trap and moment(point):
                    faults.trap = None
            if sprung:
                action()

        faults.trap = trap

    def _strike(self, number):
        self._orders.send(Strike(get_contextvars().get("job"), time.time()))
        signal.pthread_kill(threading.get_ident(), number)
