"""When a connection takes a call: limits, outages, fallbacks, the pause and the user's own reply."""

import threading
import time
from contextlib import closing
from datetime import datetime

import pytest
from sqlalchemy import select, update

from lorewright.db.tables import Connection, Job, Spending
from tests.support.hosting.programs import free_port
from tests.support.models.crowded_model import allow_at_once
from tests.support.models.model_server import ModelServer, fails, remembers
from tests.support.waiting import wait_until


@pytest.fixture
def spare():
    with closing(ModelServer()) as server:
        yield server


def waits_for(api, job, reason):
    return wait_until(
        lambda: (hold := api.job(job)["waiting"]) and hold["reason"] == reason and hold, what=lambda: api.job(job)
    )


def standing(api):
    return api.get("/queue")["connections"][0]


def test_a_server_that_allows_three_calls_at_once_fails_no_job(either_api, model):
    api = either_api
    api.use(model, max_concurrency=10, max_attempts=1)
    api.put_chat(80)
    allow_at_once(model, 3, seconds=0.2)
    job = api.run("catchup", interval=2)
    assert {(child["state"], child["attempts"]) for child in api.children(job)} == {("completed", 1)}
    assert len(api.ranges()) == sum(call.answered for call in model.calls) == 40


def test_concurrency_narrows_to_what_the_server_takes_and_widens_again(api, model):
    api.use(model, max_concurrency=4)
    api.put_chat(40)
    release = threading.Event()
    model.script = lambda call: remembers(call, after=release) if len(model.calls) < 2 else fails(429)
    job = api.submit("catchup", interval=2)
    wait_until(lambda: (now := standing(api))["narrowed_to"] == now["in_flight"] == 2, what=lambda: standing(api))

    model.script = lambda call: None
    release.set()
    api.wait(job)
    assert (standing(api)["narrowed_to"], standing(api)["profiles"][0]["slots"]) == (None, 4)


def test_requests_per_minute_hold_across_workers_and_profiles(either_api, model):
    api = either_api
    api.use(model, "limited", requests_per_minute=3)
    api.use(model, "free", max_concurrency=10)
    api.put_chat(10)
    job = api.submit("catchup", profile="free", interval=2)
    hold = waits_for(api, job, "requests_per_minute")
    wait_until(lambda: api.job(job)["usage"]["calls"] == 3 and not standing(api)["in_flight"])
    assert len(model.calls) == standing(api)["requests_this_minute"] == 3
    assert (datetime.fromisoformat(hold["until"]) - datetime.fromisoformat(job["created_at"])).total_seconds() > 60

    api.use(model, "limited")
    assert {child["attempts"] for child in api.children(api.wait(job))} == {1}


def test_tokens_per_minute_count_what_was_really_used_and_come_back_after_a_minute(api, embedded, model):
    # A call sets about 2,000 aside, and takes 1,020.
    api.use(model, tokens_per_minute=3800, max_tokens=1500, max_concurrency=1)
    api.put_chat(6)
    job = api.submit("catchup", interval=2)
    wait_until(lambda: api.job(job)["usage"]["calls"] == 2)
    wait_until(lambda: (api.job(job)["waiting"] or {}).get("until") and not standing(api)["in_flight"])
    assert (len(model.calls), standing(api)["tokens_this_minute"]) == (2, 2040)
    assert api.job(job)["waiting"]["reason"] == "tokens_per_minute"

    with embedded.database() as database, database.writing() as session:
        workspace = session.scalar(select(Job.workspace_id).filter_by(id=job["id"]))
        for moment in (Spending.at, Connection.resting_until):
            session.execute(update(moment.class_).filter_by(workspace_id=workspace).values({moment: moment - 61}))
    api.wait(job)


def test_a_call_larger_than_a_minutes_tokens_goes_alone(api, model):
    api.use(model, tokens_per_minute=10)
    api.put_chat(4)
    api.run("memory")


def test_an_outage_is_probed_one_call_at_a_time_and_burns_no_attempts(api, model):
    api.use(model, max_concurrency=6, max_attempts=5)
    api.put_chat(4)
    api.run("memory")
    model.script = lambda call: fails(502, "Bad gateway.")
    api.post("/queue/pause")
    started = [api.submit("memory", api.put_chat(4, f"chat {number}")["id"]) for number in range(6)]
    api.post("/queue/resume")
    wait_until(lambda: standing(api)["down_since"] and not standing(api)["in_flight"])
    model.most_in_flight = 0
    model.script = lambda call: fails(502, "Bad gateway.", after=0.05)
    waits_for(api, started[-1], "outage")
    model.wait_for_calls(len(model.calls) + 2)
    assert model.most_in_flight == 1

    model.script = lambda call: None
    api.post("/queue/resume")
    assert [api.wait(job)["attempts"] for job in started].count(1) >= 4  # two fail before it is known
    assert standing(api)["down_since"] is None


def test_a_server_that_is_switched_off_is_waited_for_until_the_deadline(api, model):
    api.use(model, max_attempts=1, rate_limit_wait_seconds=1)
    api.put_chat(8)
    api.run("memory", start=0, end=3)
    model.close()
    began = time.time()
    job = api.wait(api.submit("memory"), "failed")
    assert (job["error"]["code"], job["attempts"]) == ("model_unreachable", 1)
    assert datetime.fromisoformat(job["finished_at"]).timestamp() >= began + 1


def test_an_address_that_never_answered_is_not_waited_for_long(api, model):
    api.use(model, base_url=f"http://127.0.0.1:{free_port()}/v1")
    api.put_chat(10)
    assert api.wait(api.submit("catchup", interval=2), "failed")["error"]["code"] == "model_unreachable"


def test_one_prompt_that_the_server_chokes_on_is_no_outage(api, model):
    api.use(model, max_attempts=4)
    api.put_chat(10)
    model.script = lambda call: fails(502) if call.first == 8 else None
    api.wait(api.submit("catchup", interval=2), "failed")
    assert (len(api.ranges()), len(model.calls), standing(api)["down_since"]) == (4, 8, None)


def test_the_fallback_takes_over_a_failed_job_and_the_call_says_so(api, model, spare):
    api.use(model)
    api.use(spare, "spare")
    api.put_chat(8)
    model.script = lambda call: fails(402, "Top up.")
    job = api.wait(api.submit("memory", start=0, end=3), "failed")
    assert spare.calls == []

    api.use(model, fallback="spare", title_format="Mine: {{title}}")
    job = api.wait(api.act(job, "retry"))
    assert (job["profile"], job["fallback"]) == ("main", "spare")
    last = api.items(f"/jobs/{job['id']}/calls")[-1]
    assert (last["profile"], last["fallback_for"]) == ("spare", "main")
    assert api.entries()[0]["comment"].startswith("Mine: ")
    assert list(api.get("/usage")["profiles"]) == ["spare"]


def test_during_an_outage_waiting_jobs_go_to_the_fallback(api, model, spare):
    api.use(spare, "spare")
    api.use(model, fallback="spare", max_attempts=100)
    api.put_chat(20)
    api.run("memory", profile="main", start=0, end=1)
    model.close()
    job = api.run("catchup", profile="main", interval=2)
    assert {child["fallback"] for child in api.children(job)} == {"spare"}
    assert len(spare.calls) == 9


def test_two_profiles_that_fall_back_on_each_other_do_not_loop(api, model, spare):
    api.use(model)
    api.use(spare, "spare", fallback="main")
    api.use(model, fallback="spare")
    api.put_chat(4)
    model.script = spare.script = lambda call: fails(401)
    api.wait(api.submit("memory"), "failed")
    assert (len(model.calls), len(spare.calls)) == (1, 1)
    assert api.refused("DELETE", "/profiles/spare") == "profile_is_fallback"


@pytest.mark.parametrize("fallback", ["main", "nobody"])
def test_a_fallback_must_be_another_profile(api, model, fallback):
    profile = api.use(model)
    body = {"base_url": profile["base_url"], "model": "scripted", "fallback": fallback}
    assert api.refused("PUT", "/profiles/main", body) == "bad_fallback"


def test_pausing_saves_what_is_in_flight_and_starts_nothing(either_api, model):
    api = either_api
    api.use(model, max_concurrency=2)
    api.put_chat(8)
    release, second = threading.Event(), threading.Event()
    model.script = lambda call: remembers(call, after=release if call.first == 0 else second)
    job = api.submit("catchup", interval=2)
    model.wait_for_calls(2)
    assert api.post("/queue/pause")["paused"]
    second.set()
    wait_until(lambda: api.children(job)[1]["stage"] == "waiting_for_turn")
    release.set()
    wait_until(lambda: len(api.ranges()) == 2)
    assert (len(model.calls), api.get("/activity")["items"][0]["waiting"]["reason"]) == (2, "paused")

    api.post("/queue/resume")
    assert api.wait(job)["waiting"] is None


def test_only_a_profile_that_says_so_waits_for_the_users_reply(api, model):
    api.use(model, waits_for_replies=True)
    api.use(model, "eager")
    api.put_chat(4)
    api.put_chat(4, "other")
    api.send("PUT", "/queue/replying")
    job = api.submit("memory")
    api.run("memory", "other", profile="eager")
    assert (api.job(job)["waiting"]["reason"], len(model.calls)) == ("replying", 1)
    api.send("DELETE", "/queue/replying")
    api.wait(job)


def test_a_reply_whose_tab_died_holds_nothing_for_ever(api, model):
    api.use(model, waits_for_replies=True)
    api.put_chat(4)
    began = time.time()
    api.send("PUT", "/queue/replying", {"seconds": 0.5})
    api.run("memory")
    assert model.calls[0].at >= began + 0.5
