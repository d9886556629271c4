"""The first three promises, with real processes killed, frozen and restarted."""

import os
import signal
import socket
import sys
import threading
from collections import Counter
from contextlib import ExitStack, closing

import httpx
import pytest

from lorewright.config import Config
from lorewright.db import workspaces
from lorewright.queue import jobs, leases
from tests.support.hosting.service import OWNER_TOKEN, ForkingInstallation, kill
from tests.support.hosting.stepping import stepping
from tests.support.models.model_server import fails, remembers
from tests.support.waiting import wait_until
from worker.engine.heartbeat import Heartbeat, Lease

pytestmark = pytest.mark.slow

CHUNKS = [(start, start + 9) for start in range(0, 100, 10)]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def cluster(tmp_path, redis, postgres):
    """The API on Redis and PostgreSQL, with no worker yet."""
    urls = {"broker_url": redis.url, "database_url": postgres.new_database()}
    with closing(ForkingInstallation(tmp_path, lease_seconds=3, **urls)) as service:
        service.start_api()
        yield service


def stall_midway(api, model):
    """Chunks 1-3 are saved, 4 and 7 are mid-call, and the rest are answered and waiting for their turn."""
    api.use(model, max_concurrency=4)
    api.put_chat(100)
    release = model.hold(lambda call: call.first in (30, 60))
    job = api.submit("catchup", interval=10)
    wait_until(lambda: api.job(job)["usage"]["calls"] == 8 and len(api.ranges()) == 3)
    model.script = lambda call: None
    return job, release


def assert_finishes_repeating_only_the_calls_in_flight(api, model, job):
    api.wait(job)
    assert [(entry["STMB_start"], entry["STMB_end"]) for entry in api.entries()] == CHUNKS
    assert Counter(call.first for call in model.calls) == {start: 1 + (start in (30, 60)) for start, _ in CHUNKS}


def test_kill_9_and_a_restart_give_one_memory_per_chunk(installation, model):
    installation.settings["lease_seconds"] = 3600  # an embedded service need not wait for its own old leases
    process, api = installation.up(), installation.owner()
    job, _ = stall_midway(api, model)
    kill(process)
    installation.up()
    assert_finishes_repeating_only_the_calls_in_flight(api, model, job)


def test_another_worker_takes_over_from_one_that_was_killed(cluster, model):
    worker, api = cluster.start("worker"), cluster.owner()
    job, _ = stall_midway(api, model)
    kill(worker)
    cluster.start("worker")
    assert_finishes_repeating_only_the_calls_in_flight(api, model, job)


@posix_only
def test_sigterm_hands_running_jobs_back_at_once_without_counting_the_attempt(cluster, model):
    cluster.settings["lease_seconds"] = 3600  # so no timer can be what passes them on
    worker, api = cluster.start("worker"), cluster.owner()
    job, _ = stall_midway(api, model)
    worker.terminate()
    assert worker.wait(60) == 0
    assert "running" not in {child["state"] for child in api.children(job)}
    cluster.start("worker")
    assert_finishes_repeating_only_the_calls_in_flight(api, model, job)
    assert {child["attempts"] for child in api.children(job)} == {1}


@posix_only
def test_a_worker_runs_several_processes_that_pass_slots_on_and_stop_with_it(cluster, model):
    cluster.settings |= {"worker_processes": 2, "worker_threads": 2, "lease_seconds": 3600}  # no timer can help
    worker, api = cluster.start("worker"), cluster.owner()
    api.use(model, max_concurrency=4)
    api.put_chat(40)
    release = model.hold()
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(4)
    release.set()
    history = [event for child in api.children(api.wait(job)) for event in api.items(f"/jobs/{child['id']}/history")]
    assert len({event["worker"] for event in history} - {None}) == 2

    api.use(model, max_concurrency=1)
    api.put_chat(100, "one at a time")
    api.run("catchup", "one at a time", interval=10)
    assert len(model.calls) == 14

    api.use(model, max_concurrency=4)
    api.put_chat(40, "cut short")
    model.hold()
    job = api.submit("catchup", "cut short", interval=10)
    model.wait_for_calls(18)
    worker.terminate()
    assert worker.wait(60) == 0
    assert {child["state"] for child in api.children(job)} == {"queued"}


@posix_only
def test_a_request_that_a_shutdown_cuts_off_is_told_so_even_during_start_up(installation):
    installation.data_dir.mkdir()
    announcement = Config(data_dir=installation.data_dir).service_file
    os.mkfifo(announcement)  # start-up stands still until it is read, though the API already answers
    process = installation.up()
    head = f"PUT /v1/chats/tale HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {OWNER_TOKEN}\r\n"
    with socket.create_connection(("127.0.0.1", installation.port)) as upload, upload.makefile() as answer:
        upload.sendall(f"{head}Content-Length: 9\r\nExpect: 100-continue\r\n\r\n".encode())
        assert "100 Continue" in answer.readline()
        process.terminate()
        assert installation.url in announcement.read_text()
        assert "shutting_down" in answer.read()
    assert (process.wait(60), "Traceback" in installation.log) == (0, False)


@posix_only
def test_a_frozen_worker_that_wakes_up_writes_nothing(cluster, model):
    frozen, api = cluster.start("worker"), cluster.owner()
    api.use(model)
    api.put_chat(10)
    release = model.hold()
    job = api.submit("memory")
    model.wait_for_calls(1)
    frozen.send_signal(signal.SIGSTOP)
    release.set()
    cluster.start("worker")
    wait_until(lambda: api.job(job)["state"] == "completed", timeout=100)

    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: "canceled or taken over" in cluster.log)
    assert (len(api.entries()), api.job(job)["usage"]["calls"]) == (1, 1)


def test_a_call_longer_than_the_lease_is_made_once(installation, model):
    installation.settings["lease_seconds"] = 2
    installation.up()
    api = installation.owner()
    api.use(model)
    api.put_chat(10)
    model.script = lambda call: remembers(call, after=5)
    assert (api.run("memory")["attempts"], len(model.calls)) == (1, 1)


def test_a_lease_is_renewed_ahead_of_the_writers_that_were_waiting(tmp_path):
    with stepping(tmp_path) as api:
        api.put_chat(10)
        job_id, database, seen = api.submit("memory")["id"], api.engine.database, []
        with api.write() as tx:
            job = leases.claim(tx, job_id, "busy", seconds=0)

        def write():
            with api.write() as tx:
                seen.append(jobs.get(tx, job_id).due_at)

        writer, waiting = threading.Thread(target=write), database._write_locks._waiting
        with ExitStack() as running:
            with api.write():
                writer.start()
                wait_until(lambda: len(waiting[None]) == 1)
                running.enter_context(Heartbeat(database, 0.5).keeping(Lease(job.workspace_id, job_id, job.lease)))
                wait_until(lambda: len(waiting[None]) == 2)
            writer.join()
        assert seen[0] > job.due_at


def test_a_workspace_whose_lock_is_stuck_holds_up_no_other(server, model):
    stuck, other = server.new_workspace(), server.new_workspace()
    for api in (stuck, other):
        api.use(model)
        api.put_chat(10)
    model.answers(*[fails(429, headers={"retry-after": "1"})] * 2)
    waiting = stuck.submit("memory")
    wait_until(lambda: stuck.job(waiting)["stage"] not in ("waiting_for_worker", "working"))
    with server.database() as database, database.write(workspaces.opened_by(database, stuck.token)):
        other.run("memory")
    stuck.wait(waiting)


def test_jobs_survive_redis_going_down_and_coming_back_empty(cluster, redis, model):
    worker, api = cluster.start("worker"), cluster.owner()
    job, release = stall_midway(api, model)
    redis.close()
    api.put_chat(5, "meanwhile")
    accepted = api.submit("memory", "meanwhile")
    release.set()
    redis.start()

    api.wait(accepted)
    api.wait(job)
    assert (api.ranges(), len(model.calls), worker.poll()) == (CHUNKS, 11, None)


@pytest.mark.parametrize("mode", ["embedded_process", "cluster"])
def test_flower_lists_jobs_by_kind_and_id_and_revoking_there_cancels(request, mode, model):
    service = request.getfixturevalue(mode)
    flower = httpx.Client(base_url=service.flower_url, auth=("anyone", OWNER_TOKEN))
    if mode == "cluster":
        service.serving(service.start("flower", "--port", service.flower_port), f"{service.flower_url}/healthcheck")
        service.start("worker")
        wait_until(lambda: flower.get("/api/workers", params={"status": True}).json())
    api = service.new_workspace()
    api.use(model)
    api.put_chat(10)
    model.hold()
    job = api.submit("memory")
    model.wait_for_calls(1)

    [task] = wait_until(lambda: [t for t in flower.get("/api/tasks").json().values() if job["id"] in t["uuid"]])
    assert task["name"] == "lorewright.memory"
    revoke = f"/api/task/revoke/{task['uuid']}"
    assert flower.post(revoke, auth=("anyone", "guess")).status_code == 401
    assert flower.post(revoke, headers={"origin": "http://elsewhere.example"}).status_code == 401
    assert flower.post(revoke).is_success
    api.wait(job, "canceled")
    wait_until(lambda: model.calls[0].disconnected_at)

    model.script = lambda call: None
    api.wait(api.act(job, "retry"))
