"""How close a catch-up comes to the model's own limit, and how soon a cancel reaches the model.

python -m benchmarks.catchup
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import httpx

from benchmarks.stacks import MODES, running
from tests.support.model_server import ModelServer, remembers
from tests.support.waiting import wait_until

CHUNKS, CHUNK_SIZE, CALL_SECONDS, CONCURRENCY = 40, 20, 1, 10
LIMIT = CHUNKS * CALL_SECONDS / CONCURRENCY
RUNS, CANCELS = 5, 20


def bare_calls(model):
    """The baseline: the same number of calls from a thread pool, with nothing saved."""
    with httpx.Client(trust_env=False) as http, ThreadPoolExecutor(CONCURRENCY) as pool:
        started = time.time()
        list(pool.map(lambda _: http.post(model.url, json={"messages": []}), range(CHUNKS)))
        return time.time() - started


def catchup(api, chat):
    """From just before the request to the commit of the last memory."""
    api.put_chat(CHUNKS * CHUNK_SIZE, chat)
    started = time.time()
    job = api.submit("catchup", chat, interval=CHUNK_SIZE)
    while (job := api.job(job))["state"] in ("queued", "running"):
        time.sleep(0.25)  # as often as a busy client polls
    assert len(api.ranges(chat)) == CHUNKS
    return datetime.fromisoformat(job["finished_at"]).timestamp() - started


def cancel(api, model):
    calls = len(model.calls)
    job = api.submit("memory", "canceled")
    model.wait_for_calls(calls + 1)
    asked = time.time()
    api.act(job, "cancel")
    return wait_until(lambda: model.calls[-1].disconnected_at) - asked


def main():
    for mode in MODES:
        with running(mode) as service, closing(ModelServer()) as model:
            api = service.owner()
            api.use(model, max_concurrency=CONCURRENCY)
            api.put_chat(10, "warm-up")
            api.run("memory", "warm-up")

            model.script = lambda call: remembers(call, after=CALL_SECONDS)
            baseline = bare_calls(model)
            seconds = sorted(catchup(api, f"run {n}") for n in range(RUNS))
            median = statistics.median(seconds)
            print(f"{mode}: catch-up {median:.2f} s ({seconds[0]:.2f}-{seconds[-1]:.2f}), {median / LIMIT:.2f} x limit")
            print(f"{mode}: bare calls {baseline:.2f} s")

            model.hold()
            api.put_chat(10, "canceled")
            delays = [cancel(api, model) for _ in range(CANCELS)]
            print(f"{mode}: cancel to disconnect, median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s")


if __name__ == "__main__":
    main()
