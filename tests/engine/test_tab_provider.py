"""Calls that a tab answers, with the tab played over the API. tests/browser/sillytavern has the real one."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from sqlalchemy import select

from lorewright.db.tables import TabCall
from lorewright.queue import tab_calls
from tests.support.hosting.service import kill
from tests.support.models.model_server import says
from tests.support.models.provider_line import MEMORY
from tests.support.waiting import wait_until
from worker.engine import tab_exchange

CONNECTION = {"model": "in-the-tab", "context_tokens": 8192}
REPLY = {"body": json.dumps(says(MEMORY).body)}


def prepare(api, **fields):
    api.put_chat(10)
    api.send("PUT", "/profiles/main", {"provider": "tab", "max_attempts": 1} | fields)


def answer(api, work, given=REPLY):
    return api.post("/tab/answer", {"claim": work["claim"], "answer": given})["wanted"]


def next_call(api):
    """Claim a call that has a prompt. Questions about the connection are answered on the way."""

    def claimed():
        work = api.post("/tab/claim", wait=True)
        if work["claim"] and "prompt" not in work["request"]:
            answer(api, work, CONNECTION)
            return None
        return work["claim"] and work

    return wait_until(claimed)


def is_wanted(api, work):
    return api.post("/tab/renew", {"claim": work["claim"]})["wanted"]


def test_a_job_waits_for_a_tab_and_says_so(either_api):
    api = either_api
    assert api.post("/tab/claim")["needed"] is False
    prepare(api, connection_profile="Local", temperature=0.3)
    job = api.job(api.submit("memory"))
    assert (job["stage"], job["waiting"]["reason"]) == ("waiting_for_slot", "no_tab")

    work = next_call(api)
    request = work["request"]
    assert (request["connection_profile"], request["temperature"], request["max_tokens"]) == ("Local", 0.3, 2048)
    assert "Line 9." in request["prompt"] and "title" in request["schema"]["properties"]
    assert answer(api, work)
    assert (api.wait(job)["attempts"], api.ranges()) == (1, [(0, 9)])


def test_each_call_goes_to_one_of_many_tabs(either_api):
    api, prompts = either_api, []
    prepare(api)
    job = api.submit("catchup", interval=2)

    def tab():
        while api.job(job)["state"] in ("queued", "running"):
            if (work := api.post("/tab/claim"))["claim"]:
                prompts.append(work["request"].get("prompt"))
                assert answer(api, work, REPLY if "prompt" in work["request"] else CONNECTION)

    with ThreadPoolExecutor(3) as pool:
        for running in [pool.submit(tab) for _ in range(3)]:
            running.result()
    asked = list(filter(None, prompts))
    assert (len(asked), len(set(asked)), len(api.ranges())) == (5, 5, 5)


def test_a_tab_that_hangs_up_loses_its_call_and_its_late_answer_is_refused(api, monkeypatch):
    monkeypatch.setattr(tab_calls, "_AFTER_A_DISCONNECT", 0)
    prepare(api)
    job = api.submit("memory")
    first = next_call(api)
    assert api.post("/tab/claim")["claim"] is None
    with pytest.raises(httpx.ReadTimeout):
        api.http.post("/tab/renew?wait=true", json={"claim": first["claim"]}, timeout=0.5)

    second = next_call(api)
    assert second["request"] == first["request"]
    assert not is_wanted(api, first) and not answer(api, first, {"body": "Too late."})
    assert answer(api, second) and not answer(api, second)
    assert api.wait(job)["usage"]["calls"] == 1


def test_a_job_whose_tab_closes_waits_again_without_losing_an_attempt(api, monkeypatch):
    prepare(api)
    job = api.submit("memory")
    work = next_call(api)
    with monkeypatch.context() as patched:
        patched.setattr(tab_calls, "_TRUSTED_FOR", 0)
        patched.setattr(tab_calls, "_RENEWED_BELOW", 60)
        is_wanted(api, work)
        wait_until(lambda: (api.job(job)["waiting"] or {}).get("reason") == "no_tab")
    answer(api, next_call(api))
    assert api.wait(job)["attempts"] == 1


def test_cancelling_a_job_takes_its_call_back(api):
    prepare(api)
    job = api.submit("memory")
    work = next_call(api)
    assert is_wanted(api, work)
    api.act(job, "cancel")
    wait_until(lambda: not is_wanted(api, work))


def test_another_workspace_can_neither_take_nor_answer_a_call(api, embedded):
    prepare(api)
    api.submit("memory")
    work = next_call(api)
    other = embedded.new_workspace()
    with other.http:
        prepare(other)
        assert (other.post("/tab/claim")["claim"], is_wanted(other, work), answer(other, work)) == (None, False, False)


def test_an_answer_that_was_written_while_the_service_was_dead_is_used(installation):
    process = installation.up()
    api = installation.new_workspace()
    prepare(api)
    job = api.submit("memory")
    work = next_call(api)
    kill(process)
    installation.up()
    assert answer(api, work)
    assert (api.wait(job)["usage"]["calls"], api.ranges()) == (1, [(0, 9)])


@pytest.mark.parametrize(
    ("given", "state", "code"),
    [
        ({"problem": {"code": "connection_missing", "message": "It is gone."}}, "blocked", "connection_missing"),
        ({"problem": {"code": "context_overflow", "message": "Too long."}}, "failed", "context_overflow"),
        ({"status": 401, "body": "Wrong key."}, "failed", "auth_failed"),
        ({"status": 502, "body": "ECONNREFUSED: no server"}, "failed", "model_unreachable"),
        ({"body": json.dumps(says("{", "length").body)}, "failed", "reply_cut_off"),
    ],
)
def test_a_failure_in_the_tab_keeps_its_cause(api, given, state, code):
    prepare(api)
    job = api.submit("memory")
    answer(api, next_call(api), given)
    assert api.wait(job, state)["error"]["code"] == code


def test_the_profiles_test_needs_a_tab_and_waits_for_one_that_comes_late(api, embedded, monkeypatch):
    def is_posted():
        with embedded.database() as database, database.reading() as session:
            return session.scalar(select(TabCall.id).where(TabCall.job_seq.is_(None)))

    prepare(api)
    monkeypatch.setattr(tab_exchange, "_WAIT_FOR_A_TAB", 0)
    assert api.post("/profiles/main/test")["problem"]["code"] == "tab_closed"
    monkeypatch.setattr(tab_exchange, "_WAIT_FOR_A_TAB", 60)
    with ThreadPoolExecutor(1) as pool:
        testing = pool.submit(api.post, "/profiles/main/test")
        wait_until(is_posted)
        for _ in ("the memory", "the schema of living memory"):
            answer(api, next_call(api))
    trial = testing.result()
    assert (trial["ok"], trial["models"], trial["context_tokens"]) == (True, ["in-the-tab"], 8192)


def test_a_tab_profile_has_no_address_and_every_other_needs_one(api, model):
    for profile, words in [
        ({"provider": "tab", "base_url": model.url}, "“Address” is not for the tab provider"),
        ({"provider": "ollama", "model": "any"}, "“Address” is required"),
        ({"base_url": model.url, "model": "any", "webllm": True}, "only for the tab provider"),
    ]:
        api.refused("PUT", "/profiles/bad", profile)
        assert words in api.last_error["message"]
