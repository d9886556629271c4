"""The largest request and the longest chat, just under and just over their limits, with memory capped. Needs Linux.

python -m benchmarks.limits [CAP_IN_MB]
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

from lorewright.limits import CHAT_MESSAGES, MB, REQUEST_BYTES
from tests.support.chats import chat_file, message, story
from tests.support.hosting.limits import capped_service


def of_size(size, count):
    """The emoji is the worst case: Python then spends four bytes on every character of the file."""
    room = size // count - len(json.dumps(message(0, mes=""))) - 20
    raw = chat_file([message(n, mes=f"{n} {'the ferry ' * (room // 10)}") for n in range(count)], note="*")
    return raw.replace(b"*", "🌊".encode(), 1).ljust(size)


def in_pieces(raw):
    """The client is slow to send it in one."""
    return (raw[start : start + MB] for start in range(0, len(raw), MB))


CASES = [
    ("10 messages (baseline)", lambda: chat_file(story(10)), "accepted"),
    ("200,000 messages", lambda: chat_file(story(CHAT_MESSAGES)), "accepted"),
    ("200,001 messages", lambda: chat_file(story(CHAT_MESSAGES + 1)), "too_many_messages"),
    ("200 MB in 250 messages", lambda: of_size(REQUEST_BYTES, 250), "accepted"),
    ("200 MB in 200,000 messages", lambda: of_size(REQUEST_BYTES, CHAT_MESSAGES), "accepted"),
    ("200 MB and a byte", lambda: b" " * (REQUEST_BYTES + 1), "request_too_large"),
    ("the same, of unstated size", lambda: in_pieces(b" " * (REQUEST_BYTES + 1)), "request_too_large"),
]


def attempt(body, cap):
    with tempfile.TemporaryDirectory() as folder, capped_service(folder, cap) as service:
        api, started = service.owner(), time.perf_counter()
        content, size = (in_pieces(body), {"content-length": str(len(body))}) if isinstance(body, bytes) else (body, {})
        response = api.http.put("/chats/tale", content=content, headers=size, timeout=600)
        seconds = time.perf_counter() - started
        assert api.put_chat(3, "afterwards")["message_count"] == 3
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.processes[0].pid}/status").read_text())
        return "accepted" if response.is_success else response.json()["error"]["code"], seconds, int(peak[1]) // 1024


def main(cap=2048):
    print(f"Memory is capped at {cap} MB.\n{'chat file':<28}{'answer':<20}{'seconds':>8}{'peak MB':>9}")
    wrong = 0
    for name, body, expected in CASES:
        answer, seconds, peak = attempt(body(), cap)
        wrong += answer != expected
        print(f"{name:<28}{answer:<20}{seconds:>8.1f}{peak:>9}", flush=True)
    sys.exit(f"{wrong} of them got the wrong answer." if wrong else 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
