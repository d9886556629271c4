"""The engine under load, and how soon it starts when idle.

python -m benchmarks.throughput [crowd] [workspaces] [start] [rate] [length] [embedded] [server] [--against GIT_REF]
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx

from benchmarks.bare import THREADS, bare_queue
from benchmarks.stacks import Result, p95, run_measures
from lorewright.text.strings import counted
from tests.support.chats import message, story
from tests.support.models.model_server import remembers
from tests.support.waiting import wait_until

CHUNK = 20
CROWD_CHATS, CROWD_CHUNKS, CROWD_SLOTS, CROWD_CALL_SECONDS = 200, 5, 64, 2
CROWD_WORKSPACES = 8
STARTS = 60
RATE_CHATS, RATE_JOBS_A_CHAT = 30, 10
LENGTHS, LENGTH_CHUNKS = (2_500, 25_000), 50
PROMPT = "\n\n".join(message(n)["mes"] for n in range(CHUNK)) + " " * 1500


def release(*apis):
    """Resume the paused queues, and return when it did so and when the last job finished."""
    started = time.time()
    for api in apis:
        api.post("/queue/resume")
    for api in apis:
        while api.items("/jobs", state=["queued", "running"], limit=1):
            time.sleep(0.5)
        assert not api.items("/jobs", state=["failed", "blocked"])
    jobs = [job for api in apis for job in api.items("/jobs")]
    return started, max(datetime.fromisoformat(job["finished_at"]).timestamp() for job in jobs)


def busy_share(calls):
    """Of the slots, from the first call's start to the last one's end."""
    seconds = calls[-1].at + CROWD_CALL_SECONDS - calls[0].at
    return len(calls) * CROWD_CALL_SECONDS / (CROWD_SLOTS * seconds)


def crowd(mode, service, model):
    return _crowd([service.new_workspace()], model)


def workspaces(mode, service, model):
    """The same chats and slots, shared evenly between several workspaces."""
    return _crowd([service.new_workspace() for _ in range(CROWD_WORKSPACES)], model)


def _crowd(apis, model):
    """Chat n's messages are numbered from 1000 n, so that a call shows whose it is."""
    model.script = lambda call: remembers(call, after=CROWD_CALL_SECONDS)
    with httpx.Client(trust_env=False, limits=httpx.Limits()) as http, ThreadPoolExecutor(CROWD_SLOTS) as pool:
        list(pool.map(lambda _: http.post(model.url, json={"messages": []}), range(4 * CROWD_SLOTS)))
    baseline = busy_share(model.calls)
    model.calls.clear()

    for api in apis:
        api.use(model, max_concurrency=CROWD_SLOTS // len(apis))
        api.post("/queue/pause")
    for n in range(CROWD_CHATS):
        api = apis[n % len(apis)]
        api.put_chat(story(CROWD_CHUNKS * CHUNK, 1000 * n), str(n))
        api.submit("catchup", str(n), interval=CHUNK)
    started, finished = release(*apis)
    first_calls = {call.first // 1000: call.at for call in reversed(model.calls)}
    assert len(model.calls) == CROWD_CHATS * CROWD_CHUNKS
    busy, seconds = busy_share(model.calls), finished - started
    return Result(
        f"{counted(len(apis), 'workspace')}: slots {busy:.1%} busy (a thread pool: {baseline:.1%}), "
        f"all done in {seconds:.1f} s, every chat's first call within {max(first_calls.values()) - started:.1f} s",
        {"% of slots busy": 100 * busy, "seconds for the crowd": seconds},
    )


def start(mode, service, model):
    def delays(send):
        for n in range(STARTS):
            model.calls.clear()
            sent = time.time()
            send(n)
            yield (wait_until(lambda: model.calls)[0].at - sent) * 1000
            time.sleep(0.1)

    api = service.new_workspace()
    api.use(model)
    api.put_chat(STARTS * CHUNK)
    ours = list(delays(lambda n: api.submit("memory", start=n * CHUNK, end=(n + 1) * CHUNK - 1)))
    with bare_queue(mode, model) as bare:
        bare.start_worker()
        bare.send(PROMPT)
        bare.wait_for_rows(1)
        theirs = list(delays(lambda _: bare.send(PROMPT)))
    median = statistics.median(ours)
    return Result(
        f"submit to call p95 {p95(ours):.0f} ms, median {median:.0f} (bare Celery: p95 {p95(theirs):.0f})",
        {"p95 ms to the call": p95(ours), "median ms to the call": median},
    )


def rate(mode, service, model):
    """Both queues are filled beforehand, so this is the workers' pace."""
    count = RATE_CHATS * RATE_JOBS_A_CHAT
    with bare_queue(mode, model) as bare:
        for _ in range(count):
            bare.send(PROMPT)
        bare.start_worker()
        first, last = bare.wait_for_rows(count)
    api = service.new_workspace()
    api.use(model, max_concurrency=THREADS)
    api.post("/queue/pause")
    for chat in map(str, range(RATE_CHATS)):
        api.put_chat(RATE_JOBS_A_CHAT * CHUNK, chat)
        for n in range(RATE_JOBS_A_CHAT):
            api.submit("memory", chat, start=n * CHUNK, end=(n + 1) * CHUNK - 1)
    started, finished = release(api)
    ours, theirs = count / (finished - started), count / (last - first)
    return Result(
        f"{ours:.1f} Memory jobs a second, {ours / theirs:.2f} of bare Celery's {theirs:.0f}",
        {"Memory jobs a second": ours, "% of bare Celery's jobs a second": 100 * ours / theirs},
    )


def length(mode, service, model):
    """The last chunks of a chat that is remembered up to them, in memories of 100 messages."""
    each = []
    for messages in LENGTHS:
        api, last = service.new_workspace(), messages - LENGTH_CHUNKS * CHUNK
        api.use(model, max_concurrency=THREADS)
        api.put_chat(messages)
        for params in ({"end": last - 1, "interval": 5 * CHUNK}, {"interval": CHUNK}):
            api.post("/queue/pause")
            api.submit("catchup", **params)
            started, finished = release(api)
        each.append((finished - started) * 1000 / LENGTH_CHUNKS)
    short, long = each
    return Result(
        f"a chunk {long:.1f} ms at {LENGTHS[1]:,} messages, {long / short:.2f} x the {short:.1f} at {LENGTHS[0]:,}",
        {"ms a chunk in a short chat": short, "ms a chunk in a long chat": long},
    )


if __name__ == "__main__":
    run_measures(crowd, workspaces, start, rate, length)
