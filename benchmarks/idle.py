"""How soon `lorewright up` answers, and what it takes while it has nothing to do. It reads /proc, so it needs Linux.

python -m benchmarks.idle
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from tests.support.hosting.service import Installation, kill

STARTS, IDLE_SECONDS = 5, 20
LIBRARIES = "celery.apps.worker, fastapi, flower.app, httpx, sqlalchemy.orm, uvicorn"


def cpu_seconds(process):
    """Of the process and all its descendants, those that have ended included."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just ended
            pid, fields = int(stat.parent.name), stat.read_text().rpartition(")")[2].split()
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [process.pid]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return sum(ticks[pid] for pid in family) / os.sysconf("SC_CLK_TCK")


def megabytes(status):
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def libraries_alone():
    """The baseline: a Python that only imports what the service is built on."""
    started = time.perf_counter()
    status = subprocess.check_output(
        [sys.executable, "-c", f"import {LIBRARIES}; print(open('/proc/self/status').read())"]
    )
    return time.perf_counter() - started, megabytes(status.decode())


def main():
    with tempfile.TemporaryDirectory() as folder, closing(Installation(folder, embeddings=None)) as service:
        process, seconds = service.up(flower=True), []
        for _ in range(STARTS):
            kill(process)
            started = time.perf_counter()
            process = service.up(flower=True)
            seconds.append(time.perf_counter() - started)
        time.sleep(5)
        before = cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(process) - before) / IDLE_SECONDS
        size = megabytes(Path(f"/proc/{process.pid}/status").read_text())
    print(f"ready in {statistics.median(seconds):.2f} s ({min(seconds):.2f}-{max(seconds):.2f}), with Flower")
    print(f"idle: {share:.1%} of a core, {size:.0f} MB")
    print("importing its libraries alone: {:.2f} s, {:.0f} MB".format(*libraries_alone()))


if __name__ == "__main__":
    main()
