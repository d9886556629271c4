"""The real command in a process of its own, which takes orders to misbehave. The product knows nothing of them."""

import os
import signal
import threading
import time
from contextlib import contextmanager, suppress

from structlog.contextvars import get_contextvars

from cli import process
from cli.main import main
from lorewright.db.database import Database
from lorewright.queue import jobs, leases
from tests.support.forking import become_command, fork_server
from tests.support.waiting import wait_until
from worker.engine import faults
from worker.engine.celery_app import Publisher


class Victim:
    def __init__(self, installation, args, lease_check=True):
        self._installation, self._args, self._lease_check = installation, [str(arg) for arg in args], lease_check
        self.start()

    def start(self):
        self._orders, theirs = fork_server().Pipe()
        setup = (self._args, self._installation.environment, self._installation.log_file, self._lease_check, theirs)
        self.process = fork_server().Process(target=_live, args=setup, daemon=True)
        self.process.start()
        theirs.close()

    def wait_until_up(self):
        assert self.report(timeout=120), f"{self._args[0]} did not start"

    def send_signal(self, number):
        if self.process.is_alive():
            os.kill(self.process.pid, number)

    def end(self, number=signal.SIGKILL):
        """Returns the exit code."""
        self.send_signal(number)
        self.process.join()
        return self.process.exitcode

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
        self._orders.send(get_contextvars().get("job", "no job"))
        signal.pthread_kill(threading.get_ident(), number)
