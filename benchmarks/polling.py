"""What the Jobs drawer's poll takes with a long history and many clients. The baseline is a history of 100 jobs.

python -m benchmarks.polling

Each client polls once a second with its ETag, as a drawer does while work is active. A job is submitted at a random
moment of every second.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sqlalchemy import insert, select, text

from benchmarks.stacks import MODES, p95, running
from lorewright.db.tables import Job
from tests.support.api import Api
from tests.support.models.model_server import ModelServer

HISTORIES, CLIENTS, SECONDS = (100, 100_000), 50, 20
CHILDREN_A_PARENT = 9


def lengthen_history(service, job, count):
    """Copies of one real, finished job, a tenth of them at the top level."""
    with service.database() as database:
        with database.writing() as session:
            row = dict(session.execute(select(Job.__table__).filter_by(id=job["id"])).mappings().one())
            del row["seq"]
            ids = [f"{job['id']}-{n}" for n in range(count)]
            parents = [
                None if n % (CHILDREN_A_PARENT + 1) == 0 else ids[n - n % (CHILDREN_A_PARENT + 1)] for n in range(count)
            ]
            copies = [row | {"id": id_, "parent_id": parent} for id_, parent in zip(ids, parents, strict=True)]
            session.connection().execute(insert(Job.__table__), copies)
        if not database.file:  # as autovacuum would have, had the history grown by itself
            with database.writing() as session:
                session.execute(text("ANALYZE jobs"))


def poll(client, first_at):
    etag, taken = "", []
    for second in range(-1, SECONDS):
        time.sleep(max(0, first_at + second + 1 - time.time()))
        started = time.perf_counter()
        response = client.request("GET", "/activity", headers={"if-none-match": etag})
        taken.append((time.perf_counter() - started, response.status_code))
        etag = response.headers["etag"]
    return taken[1:]  # the first opened the connection


def measure(service, model, history):
    api = service.new_workspace()
    api.use(model)
    api.put_chat(SECONDS + 2)
    lengthen_history(service, api.run("memory", start=0, end=0), history)
    clients, moments = [Api(api.url, api.token) for _ in range(CLIENTS)], random.Random(1)
    begin = time.time() + 0.5
    with ThreadPoolExecutor(CLIENTS) as pool:
        polls = pool.map(poll, clients, [begin + moments.random() for _ in clients])
        for second in range(1, SECONDS + 1):
            time.sleep(max(0, begin + second + moments.random() - time.time()))
            api.submit("memory", start=second, end=second)
        taken = [each for one_client in polls for each in one_client]
    seconds = sorted(seconds for seconds, _ in taken)
    changed = sum(status == 200 for _, status in taken) / len(taken)
    return (
        f"p95 {p95(seconds) * 1000:.1f} ms, median {seconds[len(seconds) // 2] * 1000:.1f} ms, {changed:.0%} with news"
    )


def main():
    for mode in MODES:
        with running(mode) as service, closing(ModelServer()) as model:
            for history in HISTORIES:
                print(f"{mode}: {history:,} jobs, {CLIENTS} clients: {measure(service, model, history)}", flush=True)


if __name__ == "__main__":
    main()
