"""Lorewright itself, as the real commands in real processes."""

import os
import subprocess
import sys
import uuid
from contextlib import closing, suppress
from pathlib import Path

import httpx

from lorewright.db import workspaces
from lorewright.db.database import Database
from tests.support.api import Api
from tests.support.programs import free_port
from tests.support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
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
        done = subprocess.run(
            self._command(args),
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *args):
        with self.log_file.open("a") as log:
            process = subprocess.Popen(
                self._command(args), env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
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

    def database(self):
        return closing(Database(self.settings.get("database_url") or f"sqlite:///{self.data_dir / 'lorewright.db'}"))

    def owner(self):
        return Api(self.url, OWNER_TOKEN)

    def new_workspace(self):
        with self.database() as database, database.writing() as session:
            return Api(self.url, workspaces.create_token(session, uuid.uuid4().hex))

    @property
    def log(self):
        return self.log_file.read_text("utf-8") if self.log_file.exists() else ""

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    @staticmethod
    def _command(args):
        return [sys.executable, "-m", "cli", *map(str, args)]


def kill(process):
    process.kill()
    process.wait()
