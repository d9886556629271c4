"""The further processes of `lorewright worker`. Python runs one thread at a time, so one process uses one core.

Each is started afresh, because Windows cannot fork. It stops when its standard input closes, so it hands its jobs back
even if the first process is killed.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cli import process
from lorewright.config import Config
from lorewright.resources import ROOT

_MOST_BY_DEFAULT = 4


def count(config: Config, *, on_sqlite: bool) -> int:
    """How many processes to run. A core is left for the API and the database, and SQLite has one writer at a time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return config.worker_processes or (1 if on_sqlite else max(1, min(cores - 1, _MOST_BY_DEFAULT)))


@contextmanager
def running(number: int) -> Iterator[list[threading.Thread]]:
    """Start the processes and wait until they are ready. Yields a thread for each, which lives as long as it does."""
    command = [sys.executable, "-P", "-m", "cli", "worker", "--child"]
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    environment = os.environ | {"PYTHONPATH": search_path}
    with ExitStack() as stack:
        children = [
            stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            )
            for _ in range(number)
        ]
        watchers = []
        for child in children:
            assert child.stdin and child.stdout
            stack.callback(child.stdin.close)  # all are told to stop before any is waited for
            watchers.append(threading.Thread(target=child.wait, name=f"worker-{child.pid}", daemon=True))
            watchers[-1].start()
        for child in children:
            assert child.stdout
            child.stdout.readline()
        yield watchers


def stop_with_parent() -> None:
    """In a further process, stop once standard input has closed."""
    # On Windows, a thread that reads standard input itself blocks the loading of native libraries.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(pipe, 1)
        process.request_stop()

    threading.Thread(target=watch, name="parent", daemon=True).start()
