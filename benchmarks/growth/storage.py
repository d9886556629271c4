"""What long chats with swipes cost in disk and memory.

python -m benchmarks.growth.storage [MEASURE ...] [--against GIT_REF] [--mode MODE]

branches: a chat of 2,500 posts gets 50 branches, at evenly spread points in its last third. The size is that of
SQLite's file without its free pages, or of PostgreSQL's database.
remembered-branches: the same, after a catch-up with a memory for every 50 posts, which each branch inherits.
import: 18,000 posts are sent in one request and then caught up, with a memory for every 50. Memory is that of the
API's process, which in embedded mode holds the worker too.
parts: `lorewright import` sends 20,000 posts to the running service, and one sync then hides all but the last 20.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from sqlalchemy import text

from benchmarks.growth.posts import posts, write_chat
from benchmarks.idle import megabytes
from benchmarks.stacks import MODES, WORKING_TREE, running
from benchmarks.sync import peak_megabytes
from tests.support.models.inventor import Inventor
from tests.support.models.model_server import ModelServer
from tests.support.waiting import wait_until

BRANCHED, BRANCHES, IMPORTED, SENT_IN_PARTS, INTERVAL = 2500, 50, 18_000, 20_000, 50
_FOLDER = tempfile.TemporaryDirectory()
_SIZES = {
    "sqlite": "SELECT (page_count - freelist_count) * page_size"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}


@cache
def chat_of(count):
    return write_chat(Path(_FOLDER.name, f"{count}.jsonl"), count)


def put(api, count):
    with chat_of(count).open("rb") as file:
        api.http.put("/chats/tale", content=file, timeout=600).raise_for_status()


def catch_up(api):
    with closing(ModelServer()) as model:
        model.script = Inventor().answer
        api.use(model, context_tokens=128_000)
        api.configure(token_threshold=100_000)
        api.http.timeout = 600
        job = api.submit("catchup", interval=INTERVAL)
        wait_until(lambda: time.sleep(0.5) or api.job(job)["state"] not in ("queued", "running"), timeout=900)
        api.wait(job)


def stored_megabytes(service):
    with service.database() as database, database.reading() as session:
        return session.scalar(text(_SIZES[database.url.get_backend_name()])) / 1e6


def branches(service, *, remembered=False):
    api = service.owner()
    put(api, BRANCHED)
    if remembered:
        catch_up(api)
    before = stored_megabytes(service)
    for n in range(BRANCHES):
        api.post("/chats/tale/branches", {"id": f"branch {n}", "at": BRANCHED - 1 - n * BRANCHED // (3 * BRANCHES)})
    after = stored_megabytes(service)
    return f"{before:,.0f} MB becomes {after:,.0f} MB, {after / before:.2f} times"


def importing(service):
    api, process, size = service.owner(), service.processes[-1], chat_of(IMPORTED).stat().st_size
    started = time.perf_counter()
    put(api, IMPORTED)
    seconds, peak = time.perf_counter() - started, peak_megabytes(process)
    catch_up(api)
    held = megabytes(Path(f"/proc/{process.pid}/status").read_text())
    return f"{size / 1e6:.0f} MB in {seconds:.0f} s, peak {peak:,.0f} MB; {held:,.0f} MB held after the catch-up"


def parts(service):
    api, file = service.owner(), chat_of(SENT_IN_PARTS)
    started = time.perf_counter()
    if (done := service.run("import", str(file), "--name", "tale")).returncode:
        return f"{file.stat().st_size / 1e6:.0f} MB refused: {done.stderr.strip().splitlines()[0].rpartition(': ')[2]}"
    seconds, peak = time.perf_counter() - started, peak_megabytes(service.processes[-1])
    change = {"op": "flags", "start": 0, "end": SENT_IN_PARTS - 21, "hidden": True}
    delta = {"base_revision": api.chat()["revision"], "changes": [change]}
    started = time.perf_counter()
    api.post("/chats/tale/sync", delta)
    hiding = time.perf_counter() - started
    with api.http.stream("GET", "/chats/tale/export", timeout=600) as response:
        lines = map(json.loads, response.iter_lines())
        next(lines)
        for n, (line, post) in enumerate(zip(lines, posts(SENT_IN_PARTS), strict=True)):
            assert line == post | {"is_system": n <= change["end"]}, f"post {n} came back changed"
    return (
        f"{file.stat().st_size / 1e6:.0f} MB in {seconds:.0f} s, peak {peak:,.0f} MB; hiding sent "
        f"{len(json.dumps(delta))} bytes and took {hiding:.1f} s; the export is equal"
    )


MEASURES = {
    "branches": branches,
    "remembered-branches": lambda service: branches(service, remembered=True),
    "import": importing,
    "parts": parts,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)} (default: all)")
    parser.add_argument("--against", default="ff9d4a2", help="a Git revision, or '' for none (default: 0.1.0)")
    parser.add_argument("--mode", choices=MODES, default="embedded")
    options = parser.parse_args()
    with _FOLDER:
        for name in options.measures or MEASURES:
            for revision in [None, *filter(None, [options.against])]:
                with running(options.mode, revision, embeddings="local") as service:
                    print(f"{name}, {revision or WORKING_TREE}: {MEASURES[name](service)}", flush=True)


if __name__ == "__main__":
    main()
