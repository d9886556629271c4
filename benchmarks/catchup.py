"""A catch-up: how close it comes to the model's own limit, its processor time, and how soon a cancel reaches the model.

python -m benchmarks.catchup [limit] [processor] [cancel] [embedded] [server] [--against GIT_REF] [--rounds N]
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx

from benchmarks.stacks import Result, processor_seconds, run_measures
from tests.support.models.model_server import remembers
from tests.support.waiting import wait_until

CHUNKS, CHUNK_SIZE, CALL_SECONDS, CONCURRENCY = 40, 20, 1, 10
LIMIT = CHUNKS * CALL_SECONDS / CONCURRENCY
RUNS, CANCELS = 5, 20
COSTED_CHUNKS = 300


def bare_calls(model):
    """The baseline: the same number of calls from a thread pool, with nothing saved."""
    with httpx.Client(trust_env=False) as http, ThreadPoolExecutor(CONCURRENCY) as pool:
        started = time.time()
        list(pool.map(lambda _: http.post(model.url, json={"messages": []}), range(CHUNKS)))
        return time.time() - started


def catchup(api, chat):
    api.put_chat(CHUNKS * CHUNK_SIZE, chat)
    seconds = _catch_up(api, chat)
    assert len(api.ranges(chat)) == CHUNKS
    return seconds


def _catch_up(api, chat):
    """From just before the request to the commit of the last memory."""
    started = time.time()
    job = api.submit("catchup", chat, interval=CHUNK_SIZE)
    while (job := api.job(job))["state"] in ("queued", "running"):
        time.sleep(0.25)  # as often as a busy client polls
    assert job["state"] == "completed"
    return datetime.fromisoformat(job["finished_at"]).timestamp() - started


def _warmed_up(service, model):
    api = service.new_workspace()
    api.use(model, max_concurrency=CONCURRENCY)
    api.put_chat(10, "warm-up")
    api.run("memory", "warm-up")
    return api


def limit(mode, service, model):
    api = _warmed_up(service, model)
    model.script = lambda call: remembers(call, after=CALL_SECONDS)
    baseline = bare_calls(model)
    seconds = sorted(catchup(api, f"run {n}") for n in range(RUNS))
    median = statistics.median(seconds)
    return Result(
        f"catch-up {median:.2f} s ({seconds[0]:.2f}-{seconds[-1]:.2f}), {median / LIMIT:.3f} x limit "
        f"(bare calls: {baseline:.2f} s)",
        {"% of the limit": 100 * median / LIMIT},
    )


def processor(mode, service, model):
    """All that the service spends from the request to the last memory, with a model that answers at once."""
    api = _warmed_up(service, model)
    catchup(api, "first")
    api.put_chat(COSTED_CHUNKS * CHUNK_SIZE)
    before = processor_seconds(service)
    _catch_up(api, "tale")
    each = (processor_seconds(service) - before) * 1000 / COSTED_CHUNKS
    assert len(api.ranges()) == COSTED_CHUNKS
    return Result(f"{each:.1f} ms of processor time a chunk", {"processor ms a chunk": each})


def cancel(mode, service, model):
    def delay():
        calls = len(model.calls)
        job = api.submit("memory")
        model.wait_for_calls(calls + 1)
        asked = time.time()
        api.act(job, "cancel")
        return wait_until(lambda: model.calls[-1].disconnected_at) - asked

    api = _warmed_up(service, model)
    api.put_chat(10)
    model.hold()
    delays = [delay() for _ in range(CANCELS)]
    median = statistics.median(delays)
    return Result(
        f"cancel to disconnect, median {median:.2f} s, worst {max(delays):.2f} s", {"ms to disconnect": 1000 * median}
    )


if __name__ == "__main__":
    run_measures(limit, processor, cancel)
