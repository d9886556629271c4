"""How importing and syncing grow with a chat's length. Memory is read from /proc, so it needs Linux.

python -m benchmarks.sync
"""

import json
import re
import statistics
import time
from pathlib import Path

from benchmarks.stacks import MODES, running
from tests.support.chats import chat_file, message

SIZES = (2_500, 25_000)
APPENDS = 100
PADDING = " The tide turned under the hull, and the lamp on the far bank went out." * 4  # about 340 characters in all


def line(n):
    return message(n, mes=message(n)["mes"] + PADDING)


def timed(action):
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def measure(service, size):
    api, process = service.owner(), service.processes[-1]
    api.put_chat(10, "warm-up")
    raw = chat_file([line(n) for n in range(size)])
    parsing, _ = timed(lambda: [json.loads(record) for record in raw.splitlines()])
    before = peak_megabytes(process)
    importing, chat = timed(lambda: api.put_chat(raw))
    memory = peak_megabytes(process) - before
    resending, chat = timed(lambda: api.put_chat(raw))

    appends = []
    for n in range(size, size + APPENDS):
        delta = {"base_revision": chat["revision"], "changes": [{"op": "append", "messages": [line(n)]}]}
        seconds, chat = timed(lambda delta=delta: api.post("/chats/tale/sync", delta))
        appends.append(seconds)
    return (
        f"import {importing:.2f} s and {memory:.0f} MB (bare parsing {parsing:.2f} s), "
        f"whole file again {resending:.2f} s, append by delta {statistics.median(appends) * 1000:.1f} ms"
    )


def main():
    for mode in MODES:
        for size in SIZES:
            with running(mode) as service:
                print(f"{mode}, {size:,} messages: {measure(service, size)}")


if __name__ == "__main__":
    main()
