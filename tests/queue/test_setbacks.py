"""Trouble that is easily taken for another kind, and profiles that share a server."""

import threading

import pytest

from tests.support.casts import CREW, group, spoken, takes_sides
from tests.support.chats import story
from tests.support.models.dialects import BY_NAME
from tests.support.models.model_server import fails, remembers, says
from tests.support.waiting import wait_until

CACHE_FULL = "Context size has been exceeded."


def test_calls_that_fill_a_shared_cache_together_are_narrowed_and_not_split(api, model):
    api.use(model, max_concurrency=4, max_attempts=1)
    api.put_chat(16)
    full = threading.Event()
    model.answers(*[fails(500, CACHE_FULL, after=full)] * 4)
    job = api.submit("catchup", interval=4)
    model.wait_for_calls(4)
    full.set()
    api.wait(job)
    assert api.ranges() == [(0, 3), (4, 7), (8, 11), (12, 15)]
    for child in api.children(job):
        history = api.items(f"/jobs/{child['id']}/history")
        assert {event["error"]["code"] for event in history if event["error"]} == {"model_busy"}


def test_a_call_that_fills_the_cache_alone_is_split(api, model):
    api.use(model)
    api.put_chat(8)
    model.script = lambda call: fails(500, CACHE_FULL) if call.lines == [0, 1, 2, 3] else None
    api.run("catchup", interval=4)
    assert api.ranges() == [(0, 1), (2, 3), (4, 7)]


@pytest.mark.parametrize("told_by", ["its model list", "an overflow"])
def test_a_chunk_stays_whole_if_no_piece_of_it_would_fit(api, model, told_by):
    api.use(model, max_tokens=8192)
    api.put_chat(16)
    if told_by == "an overflow":
        model.script = lambda call: fails(400, "The maximum context length is 8192 tokens.")
    else:
        model.context_tokens = 8192
    job = api.wait(api.submit("catchup", interval=16), "blocked")
    assert "leave no space for the story" in job["error"]["message"]

    model.script = lambda call: None
    api.use(model, max_tokens=1000)
    api.wait(api.act(job, "retry"))
    assert api.ranges() == [(0, 15)]


def test_a_fallback_on_the_same_server_takes_over_without_an_outage(api, model):
    api.use(model, "spare")
    api.send("PUT", "/profiles/main", {"base_url": model.url, "model": "down", "fallback": "spare"})
    api.put_chat(12)
    model.script = lambda call: fails(502) if call.body["model"] == "down" else None
    job = api.run("catchup", profile="main", interval=2)
    assert {child["fallback"] for child in api.children(job)} == {"spare"}
    assert len(model.calls) == 12


def test_a_narrow_profile_gets_its_share_beside_a_wide_one(api, model):
    api.use(model, "bulk", max_concurrency=5)
    api.use(model, "live", max_concurrency=2)
    api.put_chat(30)
    api.put_chat(story(8, 900), "live")
    first, rest = threading.Event(), threading.Event()
    model.script = lambda call: remembers(call, after=first if call.first < 4 else rest)
    jobs = [api.submit("catchup", profile="bulk", interval=2)]
    model.wait_for_calls(5)
    jobs.append(api.submit("catchup", "live", profile="live", interval=2))
    wait_until(lambda: api.children(jobs[1]))
    first.set()
    model.wait_for_calls(7)
    assert sorted(call.first for call in model.calls[5:]) == [900, 902]
    rest.set()
    for job in jobs:
        api.wait(job)
    assert model.most_in_flight == 5


def test_a_call_that_fails_after_writing_is_paid_for(api, model):
    api.use(model, prices={"input": 10, "output": 30}, max_attempts=1)
    api.put_chat(4)
    model.context_tokens = 8192
    filled = says("{", "length", usage={"prompt_tokens": 7000, "completion_tokens": 1192})
    model.answers(filled, BY_NAME["openai"].breaks("word " * 380))
    job = api.wait(api.submit("memory"), "failed")
    assert (job["error"]["code"], job["usage"]["cost"]) == ("context_overflow", pytest.approx(0.10576))
    job = api.wait(api.act(job, "retry"), "failed")
    assert (job["usage"]["calls"], job["usage"]["completion_tokens"]) == (2, 1192 + 500)
    assert api.get("/usage")["total"] == job["usage"] | {"unpriced_calls": 0}


def test_the_doctors_call_is_counted(api, model):
    api.use(model, prices={"input": 10, "output": 0})
    api.post("/profiles/main/test")
    spent = api.get("/usage")["kinds"]["doctor"]
    assert (spent["calls"], spent["cost"]) == (1, pytest.approx(0.02))  # a memory, and a probe with a schema


def test_a_job_with_several_calls_starts_no_more_after_a_pause(api, model):
    release = threading.Event()
    api.use(model, max_concurrency=1, group_prompts={"enabled": True})
    group(api, spoken(*CREW))
    model.script = lambda call: takes_sides(call, after=release)
    job = api.submit("memory")
    model.wait_for_calls(1)
    api.post("/queue/pause")
    release.set()
    wait_until(lambda: api.job(job)["stage"] == "waiting_for_slot")
    assert len(model.calls) == 1

    api.post("/queue/resume")
    assert (api.wait(job)["attempts"], len(model.calls)) == (1, 4)
