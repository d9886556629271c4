import time
from datetime import datetime

import pytest
from sqlalchemy import select, update

from lorewright.db.tables import Job, Spending
from tests.support.chats import fixture
from tests.support.extraction import finds, parts_of
from tests.support.models.model_server import says
from tests.support.narration import sums_up
from tests.support.trackers import define, define_set, is_tracker
from tests.support.waiting import wait_until

PRICES = {"input": 2, "cached_input": 0.5, "output": 10}
MEMORY = '{"title": "A", "content": "What happened.", "keywords": []}'
CACHED = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}


def test_money_is_fixed_at_the_time_of_the_call_and_outlives_jobs_and_chats(either_api, model):
    api = either_api
    api.use(model, prices=PRICES)
    api.put_chat(12)
    model.script = lambda call: says(MEMORY, usage=CACHED)
    assert api.preflight("catchup", interval=4)["estimate"]["cost"] > 0
    job = api.run("catchup", interval=4, end=7)
    each = (600 * 2 + 400 * 0.5 + 100 * 10) / 1e6
    spent = {"calls": 2, "prompt_tokens": 2000, "cached_tokens": 800, "completion_tokens": 200}
    spent["cost"] = pytest.approx(2 * each)
    assert job["usage"] == spent
    assert api.items(f"/jobs/{api.children(job)[0]['id']}/calls")[0]["cost"] == pytest.approx(each)

    api.use(model, prices={"input": 1000})
    api.use(model, "free")
    assert api.run("memory", profile="free")["usage"]["cost"] is None
    before = api.get("/usage")
    assert before["profiles"]["main"] == spent | {"unpriced_calls": 0}
    assert before["total"]["unpriced_calls"] == before["profiles"]["free"]["unpriced_calls"] == 1
    assert (before["chats"]["tale"]["calls"], before["profiles"]["free"]["cost"]) == (3, None)

    api.send("DELETE", "/chats/tale")
    after = api.get("/usage")
    assert (after["total"], after["chats"]) == (before["total"], {"": before["total"]})


def test_a_profile_test_is_billed_to_no_chat(api, model):
    api.use(model)
    api.post("/profiles/main/test")
    usage = api.get("/usage")
    assert usage["chats"] == {}
    assert usage["profile_tests"]["calls"] == usage["total"]["calls"] > 0


def capped_catchup(api, model, **cap):
    api.use(model, max_concurrency=1, prices={"input": 1000})
    api.put_chat(8)
    api.send("PUT", "/usage/cap", cap)
    job = api.wait(api.submit("catchup", interval=2), "blocked")
    assert (job["error"]["code"], len(model.calls), len(api.ranges())) == ("daily_cap_reached", 2, 2)
    return job


def test_the_daily_cap_blocks_jobs_until_it_is_raised(either_api, model):
    api = either_api
    job = capped_catchup(api, model, tokens=2200)
    assert "2,200 tokens, of which 2,040 are used" in job["error"]["message"]
    assert api.get("/usage/cap")["tokens_today"] == 2040
    api.put_chat(4, "other")
    assert "daily_cap" in [warning["code"] for warning in api.preflight("memory", "other")["warnings"]]

    api.send("PUT", "/usage/cap", {})
    api.wait(job)
    assert len(model.calls) == len(api.ranges()) == 4


def test_capped_jobs_go_on_by_themselves_the_next_day(api, embedded, model):
    noon_now = 720 - int(time.time() % 86_400 // 60)
    job = capped_catchup(api, model, cost=2.2, utc_offset=noon_now)
    tomorrow = datetime.fromisoformat(api.children(job)[2]["next_attempt_at"]).timestamp()
    assert tomorrow - time.time() == pytest.approx(12 * 3600, abs=300)

    with embedded.database() as database, database.writing() as session:
        workspace = session.scalar(select(Job.workspace_id).filter_by(id=job["id"]))
        for moment in (Spending.at, Job.due_at):
            session.execute(update(moment.class_).filter_by(workspace_id=workspace).values({moment: moment - 86_400}))
    wait_until(lambda: api.job(job)["state"] == "completed", what=lambda: api.job(job))


def test_calls_in_flight_count_towards_the_cap(api, model):
    api.use(model, max_concurrency=10)
    api.put_chat(20)
    one_prompt = api.preflight("memory", start=18, end=19)["estimate"]["prompt_tokens"]
    api.send("PUT", "/usage/cap", {"tokens": int(one_prompt * 2.5)})
    release = model.hold()
    job = api.submit("catchup", interval=2)
    wait_until(lambda: api.items("/jobs", parent=job["id"], state="blocked"))
    release.set()
    api.wait(job, "blocked")
    assert len(model.calls) <= 2


@pytest.mark.parametrize("cap", [{"tokens": -1}, {"cost": "plenty"}, {"utc_offset": 9999}, {"euros": 1}])
def test_a_cap_that_makes_no_sense_is_refused(api, cap):
    api.refused("PUT", "/usage/cap", cap)
    assert api.get("/usage/cap")["tokens"] is None


def test_a_parents_estimate_has_the_cost_of_its_parts(api, model):
    api.put_chat(10)
    api.run("catchup", interval=5)
    api.use(model, prices=PRICES)
    for key in ("cargo", "crew"):
        define(api, key)
    define_set(api, "both", {"prompt": "cargo"}, {"prompt": "crew"})
    for report in api.preflight("side_prompt_set", set="both"), api.preflight("regeneration_batch", which="excerpts"):
        estimate = report["estimate"]
        assert (estimate["calls"], estimate["cost"]) == (2, pytest.approx(estimate["prompt_tokens"] * 2 / 1e6))


def test_the_prompt_of_a_call_that_timed_out_is_counted(api, model):
    api.use(model, prices=PRICES, timeout_seconds=1)
    api.put_chat(10)
    model.answers(says("Too late.", after=3600))
    expected = api.preflight("memory")["estimate"]
    timed_out, *_ = api.items(f"/jobs/{api.run('memory')['id']}/calls")
    assert (timed_out["error"]["code"], timed_out["cost"]) == ("model_timeout", pytest.approx(expected["cost"]))
    assert api.get("/usage")["total"]["prompt_tokens"] >= expected["prompt_tokens"] + 1000


def test_the_estimate_and_the_total_count_the_trackers_that_follow(api, model):
    api.use(model, prices=PRICES)
    api.post("/import", fixture("side-prompts-enabled.json"))
    api.put_chat(fixture("markup/plain.jsonl"))
    model.script = lambda call: says("Cargo: salt and rope.") if is_tracker(call) else None
    estimate = api.preflight("catchup", interval=10)["estimate"]
    assert (estimate["calls"], estimate["cost"]) == (6, pytest.approx(estimate["prompt_tokens"] * 2 / 1e6))
    assert api.preflight("memory", start=0, end=9)["estimate"]["calls"] == 2
    job = api.run("catchup", interval=10)
    api.wait_until_idle()
    assert api.job(job)["usage"]["calls"] == len(model.calls) == 6


def test_the_estimate_and_the_total_of_memorize_chat_count_its_summary(api, model):
    api.use(model)
    api.put_chat(60)
    model.script = lambda call: finds({})(call) if parts_of(call) else sums_up(call)
    assert api.preflight("extract", start=0)["estimate"]["calls"] == 3
    assert api.preflight("extract")["estimate"]["calls"] == 4
    job = api.run("extract")
    api.wait_until_idle()
    assert api.job(job)["usage"]["calls"] == len(model.calls) == 4


@pytest.mark.parametrize("cap", [{}, {"tokens": 10**6}])
def test_a_canceled_call_counts_once_in_the_job_the_usage_and_the_cap(api, model, cap):
    api.use(model, prices=PRICES)
    api.put_chat(10)
    api.send("PUT", "/usage/cap", cap)
    expected = api.preflight("memory")["estimate"]
    model.hold()
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(1)
    api.act(job, "cancel")
    wait_until(lambda: api.job(job)["usage"]["calls"])
    for spent in api.job(job)["usage"], api.get("/usage")["total"]:
        assert {name: spent[name] for name in expected} == pytest.approx(expected)
    assert api.get("/usage/cap")["tokens_today"] == expected["prompt_tokens"]
    [call] = api.items(f"/jobs/{api.children(job)[0]['id']}/calls")
    assert call["error"]["code"] == "call_canceled"


def test_a_call_that_is_cut_off_by_deleting_its_chat_counts(api, model):
    api.use(model)
    api.put_chat(10)
    model.hold()
    api.submit("memory")
    model.wait_for_calls(1)
    api.send("DELETE", "/chats/tale")
    wait_until(lambda: api.get("/usage")["chats"].get("", {}).get("calls") == 1)


@pytest.mark.parametrize("remedy", ["prices", "no cap"])
@pytest.mark.parametrize("queued_first", [False, True])
def test_a_cap_on_money_blocks_a_profile_until_it_has_prices(api, model, remedy, queued_first):
    api.use(model)
    api.put_chat(20)
    api.post("/queue/pause")
    job = api.submit("catchup", interval=10) if queued_first else None
    [warning] = api.send("PUT", "/usage/cap", {"cost": 5})["warnings"]
    assert warning["code"] == "prices_missing" and "'main'" in warning["message"]
    assert warning in api.preflight("memory", allow_overlap=True, start=0)["problems"]
    api.post("/queue/resume")
    job = api.wait(job or api.submit("catchup", interval=10), "blocked")
    assert (job["error"]["code"], model.calls) == ("prices_missing", [])

    if remedy == "prices":
        api.use(model, prices={"input": 0, "output": 0})
    else:
        api.send("PUT", "/usage/cap", {})
    api.wait(job)
    assert (len(api.ranges()), api.get("/usage/cap")["warnings"]) == (2, [])
