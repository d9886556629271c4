"""Lorewright itself, as the real commands in real processes."""

import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path

import httpx

from lorewright.db import workspaces
from lorewright.db.database import Database
from tests.support.api import Api
from tests.support.hosting.forking import Fork
from tests.support.hosting.programs import free_port
from tests.support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[3]
OWNER_TOKEN = "the-owners-token"


class Installation:
    """One data directory with its settings, and the processes started on it."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.settings = {
            "data_dir": self.data_dir,
            "token": OWNER_TOKEN,
            "backoff_seconds": 0.02,
            "embeddings": "off",
        } | settings
        self.port, self.flower_port = free_port(), free_port()
        self.url, self.flower_url = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.flower_port}"
        self.log_file = self.folder / "service.log"
        self.processes = []
        self.tokens = []
        """One for each workspace that `new_workspace` has made."""
        self._database = None
        self.folder.mkdir(parents=True, exist_ok=True)

    @property
    def environment(self):
        outside = {name: value for name, value in os.environ.items() if not name.startswith("LOREWRIGHT_")}
        ours = {f"LOREWRIGHT_{name.upper()}": str(value) for name, value in self.settings.items() if value is not None}
        return (
            outside
            | ours
            | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", "PYTHONDONTWRITEBYTECODE": "", "COLUMNS": "200"}
        )

    def run(self, *args):
        """A command that ends by itself. Whatever it does, it must not show a traceback."""
        with tempfile.TemporaryDirectory() as scratch:
            outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
            process = self._launch(args, *outputs)
            try:
                code = process.wait(120)
            finally:
                kill(process)
            done = subprocess.CompletedProcess(args, code, *(path.read_text("utf-8") for path in outputs))
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *args):
        process = self._launch(args, self.log_file, self.log_file)
        self.processes.append(process)
        return process

    def up(self, *, flower=False):
        monitor = ("--flower-port", self.flower_port) if flower else ("--no-flower",)
        return self.serving(self.start("up", "--port", self.port, *monitor))

    def start_api(self):
        return self.serving(self.start("api", "--port", self.port))

    def serving(self, process, health=None):
        def answers():
            assert process.poll() is None, self.log
            with suppress(httpx.TransportError):
                return httpx.get(health or f"{self.url}/healthz", verify=False, trust_env=False).is_success

        wait_until(answers, what=lambda: self.log)
        return process

    @property
    def _database_url(self):
        return self.settings.get("database_url") or f"sqlite:///{self.data_dir / 'lorewright.db'}"

    def database(self):
        return closing(Database(self._database_url))

    def owner(self):
        return Api(self.url, OWNER_TOKEN)

    def new_workspace(self):
        self._database = self._database or Database(self._database_url)  # a new one would compile its SQL again
        with self._database.writing() as session:
            self.tokens.append(workspaces.create_token(session, uuid.uuid4().hex))
        return Api(self.url, self.tokens[-1])

    @property
    def log(self):
        return self.log_file.read_text("utf-8") if self.log_file.exists() else ""

    def close(self):
        for process in self.processes:
            kill(process)
        if self._database:
            self._database.close()

    def _launch(self, args, stdout, stderr):
        command = [sys.executable, "-m", "cli", *map(str, args)]
        with stdout.open("a") as out, stderr.open("a") as err:
            return subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=out, stderr=err)


class ForkingInstallation(Installation):
    """On Linux its processes skip the imports. Benchmarks and tests of a cold start use the plain `Installation`."""

    def __init__(self, folder, **settings):
        super().__init__(folder, **{"worker_processes": 1} | settings)  # so that a signal reaches the whole worker

    def _launch(self, args, stdout, stderr):
        if sys.platform != "linux":
            return super()._launch(args, stdout, stderr)
        return Fork(args, self.environment, self.folder, stdout, stderr)


def kill(process):
    process.kill()
    process.wait()
