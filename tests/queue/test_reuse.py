"""A stored reply serves any job of the same chat with the same prompt and model, unless the user asks for another."""

import threading

import pytest

from tests.support.extraction import finds
from tests.support.models.model_server import fails, says
from tests.support.narration import sums_up
from tests.support.waiting import wait_until


def unsaved_reply(api, model):
    """Leave a paid reply for messages 0-9 in a job that was canceled in review, and dismissed."""
    api.use(model)
    api.put_chat(10)
    job = api.wait(api.submit("memory", review=True), "needs_review")
    api.act(job, "cancel")
    api.send("DELETE", f"/jobs/{job['id']}")
    return job


def test_starting_again_after_a_failed_catchup_pays_once_for_each_chunk(either_api, model):
    api, release = either_api, threading.Event()
    api.use(model, max_concurrency=12)
    api.put_chat(120)
    model.script = lambda call: fails(401, after=release) if call.first == 50 else None
    failed = api.submit("catchup", interval=10)
    wait_until(lambda: api.job(failed)["usage"]["calls"] == 11 and len(api.ranges()) == 5)
    release.set()
    api.wait(failed, "failed")

    model.script = lambda call: None
    api.use(model, max_concurrency=2, api_key="the-right-key", prices={"input": 1})
    again = api.run("catchup", interval=10)
    assert (len(api.ranges()), len(model.calls)) == (12, 13)
    assert (again["usage"]["calls"], api.get("/usage")["total"]["calls"]) == (1, 12)


def test_a_dismissed_jobs_reply_is_reused_and_shown_as_free(api, model):
    first = unsaved_reply(api, model)
    [call] = api.items(f"/jobs/{api.run('memory')['id']}/calls")
    assert (len(model.calls), call["reused_from"], call["prompt_tokens"]) == (1, first["id"], 0)
    assert "What happened in 0 to 9" in call["reply"]


@pytest.mark.parametrize("change", [{"model": "another"}, {"temperature": 1.5}, {"name": "second"}])
def test_another_model_or_profile_is_asked_anew(api, model, change):
    unsaved_reply(api, model)
    api.send("PUT", f"/profiles/{change.get('name', 'main')}", profile(model, change), default=True)
    api.run("memory")
    assert len(model.calls) == 2


def profile(model, change):
    return {"base_url": model.url, "model": "scripted"} | {key: change[key] for key in change.keys() - {"name"}}


def test_another_chat_is_asked_anew(api, model):
    unsaved_reply(api, model)
    api.put_chat(10, "other")
    api.run("memory", "other")
    assert len(model.calls) == 2


def test_rejecting_a_reused_reply_also_withdraws_its_original(api, model):
    unsaved_reply(api, model)
    api.act(api.wait(api.submit("memory", review=True), "needs_review"), "review", {"decision": "reject"})
    assert len(model.calls) == 1
    api.run("catchup", interval=10)
    assert len(model.calls) == 2


def test_regenerate_asks_anew_and_its_reply_is_the_one_that_is_kept(api, model):
    unsaved_reply(api, model)
    job = api.wait(api.submit("memory", review=True), "needs_review")
    model.answers(says('{"title": "Second", "content": "Another telling.", "keywords": ["ferry"]}'))
    api.wait(api.act(job, "review", {"decision": "regenerate"}), "needs_review")
    api.act(job, "cancel")
    api.run("memory")
    assert (len(model.calls), api.entries()[0]["content"]) == (2, "Another telling.")


def test_an_undone_or_unusable_reply_is_not_reused(api, model):
    api.use(model, max_attempts=1)
    api.put_chat(10)
    model.answers(says("No JSON here."))
    api.wait(api.submit("memory"), "failed")
    job = api.run("catchup", interval=10)
    assert [call["reused_from"] for call in api.items(f"/jobs/{api.children(job)[0]['id']}/calls")] == [None]
    api.act(job, "undo")
    api.run("catchup", interval=10)
    assert len(model.calls) == 3


@pytest.mark.parametrize(
    ("kind", "params", "script"),
    [
        ("memory", {"start": 0, "end": 9, "allow_overlap": True}, lambda call: None),
        ("inline_summary", {"start": 0, "end": 9}, sums_up),
        ("rolling_summary", {"rebuild": True}, sums_up),
        ("recap", {"fresh": True}, lambda call: says("The ferry crossed the estuary.")),
        ("extract", {"again": True, "end": 9}, finds({})),
        ("model_test", {}, finds({})),
    ],
)
def test_asking_for_another_reply_pays_for_one(api, model, kind, params, script):
    api.use(model)
    api.put_chat(10)
    model.script = script
    first, second = (api.run(kind, **params)["usage"]["calls"] for _ in range(2))
    assert first == second > 0 and len(model.calls) == 2 * first
