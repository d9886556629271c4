"""A catch-up at concurrency 10 against a server that takes 3 calls at once and answers the rest with 429.

python -m benchmarks.pacing
"""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from benchmarks.catchup import CALL_SECONDS, CHUNKS, CONCURRENCY, catchup
from benchmarks.stacks import MODES, running
from tests.support.models.crowded_model import allow_at_once
from tests.support.models.model_server import ModelServer

SEATS = 3
LIMIT = math.ceil(CHUNKS / SEATS) * CALL_SECONDS
REFUSALS = {"bare 429": None, "Retry-After: 1": {"retry-after": 1}}
USUAL_BACKOFF_SECONDS = 2


def bare_calls(model):
    """The baseline: a thread pool that knows the server's limit beforehand, with nothing saved."""
    with httpx.Client(trust_env=False) as http, ThreadPoolExecutor(SEATS) as pool:
        started = time.time()
        list(pool.map(lambda _: http.post(model.url, json={"messages": []}), range(CHUNKS)))
        return time.time() - started


def row(client, refusal, seconds, model, failed):
    refused = sum(not call.answered for call in model.calls)
    print(f"{client:<22}{refusal:<16}{seconds:>8.1f}{seconds / LIMIT:>9.2f}{refused:>6}{failed:>13}")


def main():
    print(f"{CHUNKS} calls of {CALL_SECONDS} s, {SEATS} at once: the limit is {LIMIT} s, and the target {2 * LIMIT} s.")
    print(f"{'client':<22}{'refusal':<16}{'seconds':>8}{'x limit':>9}{'429s':>6}{'failed jobs':>13}")
    with closing(ModelServer()) as model:
        allow_at_once(model, SEATS, seconds=CALL_SECONDS)
        row(f"bare calls, {SEATS} at once", "", bare_calls(model), model, "")
    for mode in MODES:
        with running(mode, backoff_seconds=USUAL_BACKOFF_SECONDS) as service:
            api = service.owner()
            for refusal, headers in REFUSALS.items():
                with closing(ModelServer()) as model:
                    api.use(model, max_concurrency=CONCURRENCY)
                    allow_at_once(model, SEATS, seconds=CALL_SECONDS, headers=headers)
                    seconds = catchup(api, refusal)
                    row(mode, refusal, seconds, model, len(api.items("/jobs", state="failed")))


if __name__ == "__main__":
    main()
