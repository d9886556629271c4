"""Logs, metrics and readiness."""

import json
import subprocess
import sys
from collections import Counter

import httpx
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from lorewright.db.tables import Job
from tests.support.chats import edit, story
from tests.support.hosting.service import OWNER_TOKEN, ROOT
from tests.support.models.model_server import fails, says
from tests.support.waiting import wait_until

SECRET = "Maren poisoned Ivo"

CARELESS_LIBRARIES = """
import asyncio, logging, sys, threading, warnings
from lorewright import logs

logs.configure("debug")
secret = sys.argv[1]

def fail():
    try:
        int(secret)
    except ValueError as error:
        error.add_note(secret)
        raise ExceptionGroup(secret, [KeyError(secret)]) from error

async def forget_a_task():
    async def task():
        raise OSError(28, secret)
    asyncio.ensure_future(task())
    await asyncio.sleep(0)

try:
    fail()
except Exception as error:
    logging.getLogger("celery").error("Task %(id)s raised %(exc)s", {"id": 1, "exc": repr(error)}, exc_info=True)
    logging.getLogger("uvicorn").error("It said %r", error)
warnings.warn(secret)
asyncio.run(forget_a_task())
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def get(service, path, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.get(service.url + path, headers=headers, verify=False, trust_env=False)


def metrics(service):
    families = text_string_to_metric_families(get(service, "/metrics", OWNER_TOKEN).text)
    samples = (sample for family in families for sample in family.samples)
    return Counter({(s.name.removeprefix("lorewright_"), *sorted(s.labels.values())): s.value for s in samples})


def test_logs_name_the_job_and_hold_no_story_even_in_a_traceback(installation, model):
    installation.settings |= {"log_level": "debug", "log_format": "json"}
    installation.up()
    api = installation.owner()
    api.use(model, api_key=f"key-{SECRET.replace(' ', '-')}")
    api.put_chat(edit(story(10), 3, SECRET), SECRET)
    model.answers(says(SECRET, "length"), fails(401, SECRET))
    job = api.wait(api.submit("memory", SECRET), "failed")

    def damage(**columns):  # pydantic quotes what it refuses
        with installation.database() as database, database.writing() as session:
            session.execute(update(Job).filter_by(id=job["id"]).values(**columns))

    damage(params={"start": SECRET})
    assert api.wait(api.act(job, "retry"), "failed")["error"]["code"] == "internal_error"
    damage(error={"code": [SECRET]})
    assert api.request("GET", f"/jobs/{job['id']}").status_code == 500

    assert "poisoned" not in installation.log
    lines = [json.loads(line) for line in installation.log.splitlines() if line.startswith("{")]
    crashes = {line["event"]: line for line in lines if "exception" in line}
    assert set(crashes) == {"job crashed", "request crashed"}
    assert all(line["exception"].endswith("ValidationError") for line in crashes.values())
    assert "in request_for" in crashes["job crashed"]["exception"]
    ours = [line for line in lines if line.get("job") == job["id"]]
    assert {(line["event"], line["kind"], line.get("error")) for line in ours} >= {
        ("job crashed", "memory", None),
        ("job failed", "memory", "auth_failed"),
    }


def test_what_libraries_log_and_what_nobody_catches_is_not_quoted_either():
    command = [sys.executable, "-c", CARELESS_LIBRARIES, SECRET]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120).stderr
    assert SECRET not in log
    assert log.count("uncaught exception") == 2
    for told in ("ValueError", "KeyError", "It said 'ExceptionGroup'", "UserWarning", "OSError [28]", "in fail"):
        assert told in log


def test_metrics_add_up_every_process_and_workspace_and_never_fall(server, model):
    one, other = server.new_workspace(), server.new_workspace()
    before = metrics(server)
    release = model.hold()
    for api in (one, other):
        api.use(model, max_concurrency=2)
        api.put_chat(50)
    jobs = [api.submit("catchup", interval=10) for api in (one, other)]
    model.wait_for_calls(4)
    busy = metrics(server)
    assert (busy["queue_depth", "memory", "working"], busy["queue_depth", "memory", "waiting_for_slot"]) == (4, 6)
    assert busy["oldest_wait_seconds", "waiting_for_slot"] > 0

    model.answers(fails(500))
    release.set()
    for api, job in zip((one, other), jobs, strict=True):
        api.wait(job)
    one.send("DELETE", "/chats/tale")
    after = metrics(server)
    added = after - before
    assert added["job_outcomes_total", "completed", "memory"] == 10
    assert added["job_outcomes_total", "catchup", "completed"] == 2
    assert added["job_errors_total", "memory", "provider_error"] == 1
    assert added["tokens_total", "completion", "memory"] == 200
    assert added["tokens_total", "memory", "prompt"] == 10_000
    assert added["call_seconds_count", "memory"] == added["call_seconds_bucket", "+Inf", "memory"] == 11
    assert added["call_seconds_sum", "memory"] > 0
    assert after["queue_depth", "memory", "working"] == 0


def test_only_the_owner_may_read_the_metrics(embedded, api):
    statuses = [get(embedded, "/metrics", token).status_code for token in (None, "guess", api.token, OWNER_TOKEN)]
    assert statuses == [401, 401, 403, 200]


def test_readiness_needs_the_database_and_tells_of_the_broker_and_the_workers(installation, redis, postgres):
    url = postgres.new_database()
    installation.settings |= {"broker_url": redis.url, "database_url": url, "lease_seconds": 0.5}
    installation.start_api()
    assert get(installation, "/readyz").json() == {"status": "ready", "broker": "ok", "workers": "ok"}

    redis.close()
    api = installation.owner()
    api.put_chat(10)
    api.submit("memory")
    degraded = {"status": "degraded", "broker": "unreachable", "workers": "stalled"}
    wait_until(lambda: get(installation, "/readyz").json() == degraded)
    assert metrics(installation)["overdue_seconds",] > 0.5

    postgres.drop(url)
    refused = get(installation, "/readyz")
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
    assert get(installation, "/healthz").is_success
