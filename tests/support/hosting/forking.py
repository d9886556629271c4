"""Real commands in real processes, which start quickly because they are forked from one that has already imported."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[3]
_ROUTES = [".".join(path.relative_to(_ROOT).with_suffix("").parts) for path in _ROOT.glob("api/routes/*/[!_]*.py")]
# `cli` is left out: it looks at the terminal and the environment as it is imported.
_PRELOADED = [
    *(__name__, "api.app", *_ROUTES, "worker.engine.node", "worker.engine.monitor", "lorewright.db.backup"),
    *("alembic.command", "kombu.transport.redis", "psycopg", "rich.progress", "rich.table", "typer", "uvicorn"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "celery.worker.worker", "pytest"),
]


@cache
def fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    return context


def become_command(args, environment, stdout, stderr):
    """Sets a forked process up as `lorewright ARGS`, with its output appended to the two files."""
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
        stream.reconfigure(encoding="utf-8")
    sys.argv[1:] = map(str, args)


def _run(folder, *command):
    os.chdir(folder)
    become_command(*command)
    pkgutil.resolve_name("cli.main:main")()


class Fork:
    """A running command, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, args, environment, folder, stdout, stderr):
        self.args = [str(arg) for arg in args]
        self._process = fork_server().Process(
            target=_run, args=(folder, self.args, environment, stdout, stderr), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()
