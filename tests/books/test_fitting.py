"""No message is marked processed unless the model read it."""

import json

import pytest

from lorewright.llm.tokens import estimate_tokens
from tests.support.chats import message
from tests.support.models.model_server import fails, says

MEMORY = json.dumps({"title": "A", "content": "What happened.", "keywords": []})
TOO_LONG = fails(400, "The request exceeds the available context size.")


def long_story(count):
    """About 500 tokens a message."""
    return [message(n, mes=f"Line {n}. " + "The ferry creaks on. " * 90) for n in range(count)]


def counts(call, scale=1.0):
    return says(MEMORY, usage={"prompt_tokens": estimate_tokens(call.prompt, scale), "completion_tokens": 20})


def test_a_chunk_that_is_known_not_to_fit_is_split_before_any_call(api, model):
    api.use(model, context_tokens=2500, max_tokens=500)
    api.put_chat(long_story(9))
    assert api.preflight("catchup", interval=4)["estimate"]["calls"] == 5
    job = api.run("catchup", interval=4)
    assert api.ranges() == [(0, 1), (2, 3), (4, 5), (6, 7), (8, 8)]
    assert [entry["comment"][:3] for entry in api.entries()] == ["001", "002", "003", "004", "005"]
    assert (job["progress"], job["result"]["memories"], len(model.calls)) == ({"done": 5, "total": 5}, 5, 5)


def test_a_chunk_that_the_server_turns_away_is_split_and_its_pieces_keep_their_place(either_api, model):
    api = either_api
    api.use(model)
    api.put_chat(12)
    model.script = lambda call: TOO_LONG if call.lines == [0, 1, 2, 3] else fails(401) if call.first == 2 else None
    job = api.wait(api.submit("catchup", interval=4), "failed")
    assert (api.ranges(), api.chat()["highest_processed"], job["error"]["code"]) == ([(0, 1)], 1, "auth_failed")

    model.script = lambda call: None
    api.wait(api.act(api.children(job)[-1], "retry"))
    api.wait(job)
    assert (api.ranges(), api.gaps()) == ([(0, 1), (2, 3), (4, 7), (8, 11)], [])


def test_splitting_ends_at_one_message(api, model):
    api.use(model)
    api.put_chat(4)
    model.script = lambda call: TOO_LONG
    error = api.wait(api.submit("catchup", interval=4), "failed")["error"]
    assert (error["code"], error["message"][:13], api.entries()) == ("context_overflow", "Messages 0-0:", [])


def test_a_prompt_that_the_server_cut_silently_is_paid_for_but_never_used(api, model):
    api.use(model)
    api.put_chat(long_story(8))
    cut = says(MEMORY, usage={"prompt_tokens": 1024, "completion_tokens": 20})
    model.script = lambda call: cut if len(call.lines) > 4 else None
    job = api.wait(api.submit("memory"), "failed")
    assert (job["error"]["code"], job["usage"]["prompt_tokens"]) == ("prompt_truncated", 1024)
    api.wait(api.act(job, "retry"), "failed")
    assert (api.entries(), api.chat()["highest_processed"]) == ([], None)

    api.run("catchup", interval=8)
    assert api.ranges() == [(0, 3), (4, 7)]


def test_the_context_size_is_learnt_from_the_server_and_asked_again_on_retry(api, model):
    api.use(model)
    api.put_chat(long_story(8))
    model.context_tokens = 2000
    job = api.wait(api.submit("memory"), "blocked")
    assert (job["error"]["code"], model.calls) == ("context_overflow", [])
    assert api.get("/queue")["connections"][0]["profiles"][0]["context_tokens"] == 2000
    assert not api.preflight("memory")["ok"]

    model.context_tokens = 12_000
    api.wait(api.act(job, "retry"))
    assert model.calls[0].body["max_tokens"] == 3000


def test_estimates_follow_what_the_server_counts(api, model):
    api.use(model, context_tokens=4000, max_tokens=500)
    api.put_chat(long_story(6))
    model.script = lambda call: counts(call, scale=2)
    before = api.preflight("memory", start=2, end=5)
    api.run("memory", start=0, end=1)
    after = api.preflight("memory", start=2, end=5)
    assert round(after["estimate"]["prompt_tokens"] / before["estimate"]["prompt_tokens"], 1) == 2
    assert (before["ok"], after["problems"][0]["code"]) == (True, "context_overflow")


def test_a_cut_off_reply_gets_one_more_try_with_what_room_the_context_has(api, model):
    api.use(model, context_tokens=3000, max_tokens=1500)
    api.put_chat(4)
    model.script = lambda call: says("{", "length", usage={"prompt_tokens": estimate_tokens(call.prompt)})
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == "reply_cut_off"
    first, second = model.calls
    assert (first.body["max_tokens"], second.body["max_tokens"]) == (1500, 3000 - estimate_tokens(second.prompt))


@pytest.mark.parametrize("removed", [None, "/Aside:.*/s"], ids=["as stored", "with a script that removes most"])
def test_a_catchups_estimate_is_within_three_percent_of_its_prompts(api, model, removed):
    api.use(model)
    api.put_chat([message(n, mes=f"Line {n}. {'The tide turns. ' * 9}Aside: {'la ' * 300}") for n in range(30)])
    if removed:
        api.send("PUT", "/regex-scripts/mine", {"name": "Mine", "find": removed, "replace": ""})
        api.configure(regex={"outgoing": ["mine"]})
    report = api.preflight("catchup", interval=10)
    api.run("catchup", interval=10)
    sent = sum(estimate_tokens(call.prompt) for call in model.calls)
    assert (report["estimate"]["calls"], report["estimate"]["prompt_tokens"]) == (3, pytest.approx(sent, rel=0.03))
    assert ("regex_removed_most" in [warning["code"] for warning in report["warnings"]]) is bool(removed)
