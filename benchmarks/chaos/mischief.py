"""The faults. Each does its harm and puts right what an operator or a supervisor would."""

import signal
import time
from contextlib import contextmanager, suppress

from redis import Redis

from benchmarks.chaos.model import BABBLE, FAILURES
from tests.support.waiting import wait_until
from worker.engine.faults import Point

_WAIT_FOR_THE_MOMENT = 30


class Mischief:
    """A fault returns False if its moment never came, and is then not counted."""

    ANYWHERE = (
        "kill_worker",
        "crash_at_point",
        "stop_worker",
        "freeze_worker",
        "freeze_before_saving",
        "fill_disk",
        "deliver_twice",
        "model_fails",
        "model_stalls",
        "model_babbles",
    )
    ON_A_SERVER = ("kill_process", "kill_api", "restart_redis", "flush_redis", "restart_postgres")

    def __init__(self, rig, random, clients):
        self._rig, self._random, self._clients = rig, random, clients
        self.findings = []
        self.shutdowns = []
        """From when to when a worker was stopping."""

    def inject(self, name):
        for victim in {self._rig.api, *self._rig.workers}:
            if not victim.process.is_alive():
                self.findings.append(f"A process ended by itself, with code {victim.process.exitcode}.")
                victim.restart()
        # A further process starts cold, so its worker is struck less often.
        workers = self._rig.workers
        [self._worker] = self._random.choices(workers, [1 if len(worker.pids) > 1 else 3 for worker in workers])
        return getattr(self, name)() is not False

    def kill_worker(self):
        self._worker.restart()

    def kill_process(self):
        """One of a worker's several. The others must hand their jobs back and end, so that it can be restarted."""
        self._worker = max(self._rig.workers, key=lambda worker: len(worker.pids))
        with self._shutting_down():
            self._worker.send_signal(signal.SIGKILL, [self._random.choice(self._worker.pids)])
            if not self._worker.wait_until_ended():
                self.findings.append("A worker that lost a process ended with exit code 0.")

    def kill_api(self):
        self._rig.api.restart()

    def crash_at_point(self):
        struck = self._await_strike("die_at", self._random.choice(list(Point)))
        with self._shutting_down(
            struck and struck.at
        ):  # a further process begins to stop as soon as the first has died
            self._worker.end()
        return bool(struck)

    def stop_worker(self):
        with self._shutting_down():
            self._worker.send_signal(signal.SIGTERM, self._worker.pids[:1])
            if code := self._worker.wait_until_ended():
                self.findings.append(f"A worker answered SIGTERM with exit code {code}.")

    def freeze_worker(self):
        """All of it or one process, at any moment, so perhaps with a lock held."""
        pids = self._worker.pids
        self._worker.send_signal(signal.SIGSTOP, self._random.choice([pids, [self._random.choice(pids)]]))
        time.sleep(self._rig.lease * 1.5)
        self._worker.send_signal(signal.SIGCONT)

    def freeze_before_saving(self):
        struck = self._await_strike("freeze_before_saving")
        if struck and len(self._rig.workers) > 1:
            with suppress(AssertionError):  # the audit says so if it never completes
                wait_until(lambda: any(client.has_completed(struck.job_id) for client in self._clients), timeout=60)
        elif struck:
            time.sleep(self._rig.lease * 1.5)
        self._worker.send_signal(signal.SIGCONT)
        return bool(struck)

    def restart_redis(self):
        self._rig.redis.close()
        self._linger()
        self._rig.redis.start()

    def flush_redis(self):
        with Redis.from_url(self._rig.redis.url) as redis:
            for _ in range(20):  # a message is there only for a moment
                redis.flushall()
                time.sleep(0.02)

    def restart_postgres(self):
        postgres = self._rig.postgres
        postgres.process.send_signal(self._random.choice([signal.SIGINT, signal.SIGQUIT]))  # cleanly, or as a crash
        postgres.process.wait()
        self._linger()
        postgres.start()

    def fill_disk(self):
        rig, postgres = self._rig, self._rig.postgres
        with rig.disk.full((postgres or rig.api).process.pid):
            self._linger()
        if postgres:  # without room for its log it gives up, and it may be doing so at this moment
            wait_until(lambda: postgres.answers() or (postgres.process.poll() is not None and postgres.start()))

    def deliver_twice(self):
        for victim in {self._rig.api, *self._rig.workers}:
            victim.order("send_twice", self._rig.lease)

    def model_fails(self):
        self._rig.model.mishaps.extend([*FAILURES, *self._random.choices(FAILURES, k=6)])

    def model_stalls(self):
        """For longer than a lease, and for longer than the profile waits."""
        self._rig.model.mishaps.extend([self._rig.lease * 1.5, self._rig.lease * 1.5, 3600])

    def model_babbles(self):
        self._rig.model.mishaps.extend(self._random.choices(BABBLE, k=8))

    @contextmanager
    def _shutting_down(self, since=None):
        """Note when the worker's processes may have handed jobs back, and start it again afterwards."""
        began = since or time.time()
        yield
        self.shutdowns.append((began, time.time()))
        self._worker.restart()

    def _linger(self):
        time.sleep(self._rig.lease * self._random.uniform(0.2, 1.5))

    def _await_strike(self, *order):
        self._worker.order(*order)
        if not (struck := self._worker.report(_WAIT_FOR_THE_MOMENT)):
            self._worker.order("stand_down")
            struck = self._worker.report(1)
        return struck
