import threading
import time
from email.utils import formatdate

import pytest

from tests.support.hosting.programs import free_port
from tests.support.models.model_server import Answer, fails, remembers, says
from tests.support.waiting import wait_until

KEY = "sk-planted-0123456789"


@pytest.fixture(autouse=True)
def chat(api, model):
    api.use(model, max_attempts=3, api_key=KEY)
    api.put_chat(10)


@pytest.mark.parametrize(
    ("answer", "code", "calls"),
    [
        (fails(401, "Incorrect key."), "auth_failed", 1),
        (fails(402, "Top up."), "no_credit", 1),
        (fails(429, "Quota gone.", type="insufficient_quota"), "no_credit", 1),
        (fails(404, "No such model."), "model_not_found", 1),
        (fails(400, "Exceeds the available context size."), "context_overflow", 1),
        (fails(403, "Flagged by moderation."), "content_blocked", 1),
        (fails(400, "Nonsense."), "request_rejected", 3),
        (fails(307, "Go there.", {"location": "/elsewhere"}), "redirected", 1),
        (fails(500, "Out of memory."), "provider_error", 3),
        (fails(200, "Upstream died.", code=502), "provider_error", 3),
    ],
)
def test_each_error_has_its_code_the_providers_words_and_a_hint(api, model, answer, code, calls):
    model.script = lambda call: answer
    error = api.wait(api.submit("memory"), "failed")["error"]
    assert (error["code"], len(model.calls)) == (code, calls)
    assert answer.body["error"]["message"] in error["message"]
    assert error["hint"]
    assert (api.entries(), api.chat()["highest_processed"]) == ([], None)


@pytest.mark.parametrize(
    ("answer", "code", "calls"),
    [
        (Answer(drop=True), "connection_lost", 5),
        (Answer(b"<html>Welcome</html>"), "bad_response", 5),
        (says("x" * 9 * 2**20), "reply_too_large", 1),
        (says('{"title": "A", "content": "B", "keywords": []}', "length"), "reply_cut_off", 2),
        (says("", "content_filter"), "content_blocked", 1),
        (says("I'm sorry, but I can't help with that."), "reply_refused", 3),
        (says("  "), "reply_empty", 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_paid_replies_are_asked_for_again_at_most_three_times(api, model, answer, code, calls):
    api.use(model, max_attempts=5)
    model.script = lambda call: answer
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == code
    assert (len(model.calls), api.entries()) == (calls, [])


def test_passing_trouble_is_retried_and_every_attempt_is_in_the_history(api, model):
    api.use(model, max_attempts=4)
    model.answers(fails(503), Answer(drop=True), says("{", "length"))
    job = api.run("memory")
    assert (job["attempts"], job["error"]) == (4, None)
    codes = [event["error"]["code"] for event in api.items(f"/jobs/{job['id']}/history") if event["error"]]
    assert codes == ["provider_error", "connection_lost", "reply_cut_off"]
    assert [call.body["max_tokens"] for call in model.calls] == [4000, 4000, 4000, 8000]


def test_retry_gives_a_fresh_allowance_of_attempts(api, model):
    model.answers(*[fails(500)] * 5)
    job = api.wait(api.submit("memory"), "failed")
    assert api.wait(api.act(job, "retry"))["attempts"] == 6


def test_a_rate_limit_costs_no_attempt_and_retry_after_is_obeyed(api, model):
    api.use(model, max_attempts=1)
    model.answers(fails(429, headers={"retry-after": "0.5"}), fails(429), fails(429, headers={"retry-after-ms": 20}))
    assert api.run("memory")["attempts"] == 1
    assert model.calls[1].at - model.calls[0].at >= 0.5


def test_a_rate_limit_rests_the_whole_connection_and_no_other(api, model):
    model.answers(fails(429, headers={"retry-after": formatdate(time.time() + 600, usegmt=True)}))
    limited = api.submit("memory")
    wait_until(lambda: api.job(limited)["stage"] == "backing_off")
    for chat in ("same", "other"):
        api.put_chat(10, chat)
    api.use(model, "elsewhere", base_url=f"{model.url}/elsewhere")
    waiting = api.submit("memory", "same")
    api.run("memory", "other", profile="elsewhere")
    assert api.job(waiting)["stage"] == "waiting_for_slot"
    assert len(model.calls) == 2


def test_a_rate_limit_beyond_the_deadline_fails_the_job(api, model):
    model.answers(fails(429, "Come back tomorrow.", {"retry-after": 86_400}))
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == "rate_limited"


def test_a_rejected_schema_is_dropped_and_remembered(api, model):
    model.script = lambda call: fails(400, "json_schema is not supported.") if "response_format" in call.body else None
    assert api.run("memory", start=0, end=4)["attempts"] == 1
    api.run("memory")
    assert ["response_format" in call.body for call in model.calls] == [True, False, False]
    assert model.calls[0].body["response_format"]["json_schema"]["schema"]["required"] == [
        "title",
        "content",
        "keywords",
        "private",
    ]
    assert api.get("/profiles/main")["rejected_fields"] == ["response_format"]


def test_a_silent_call_times_out_and_its_connection_is_closed(api, model):
    api.use(model, timeout_seconds=2, max_attempts=1)
    model.script = lambda call: remembers(call, after=threading.Event())
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == "model_timeout"
    wait_until(lambda: model.calls[0].disconnected_at)


def test_an_unreachable_model_is_named(api, model):
    address = f"http://127.0.0.1:{free_port()}/v1"
    api.use(model, base_url=address, max_attempts=2)
    job = api.wait(api.submit("memory"), "failed")
    assert (job["error"]["code"], job["attempts"]) == ("model_unreachable", 2)
    assert address in job["error"]["message"]


def test_the_key_reaches_the_provider_and_nothing_else(api, model, embedded):
    model.answers(fails(401, f"The key {KEY} is wrong."))
    job = api.wait(api.submit("memory"), "failed")
    assert model.calls[0].headers["authorization"] == f"Bearer {KEY}"
    paths = "/profiles", "/jobs", f"/jobs/{job['id']}/calls", f"/jobs/{job['id']}/history"
    shown = [api.request("GET", path).text for path in paths]
    shown += [api.request("PUT", "/profiles/bad", {"api_key": KEY}).text, embedded.log]
    assert not any(KEY in text for text in shown)


def test_the_key_survives_an_edit_but_not_a_change_of_address(api, model):
    assert api.use(model, temperature=0.5)["has_api_key"]
    assert not api.use(model, base_url=f"{model.url}/other")["has_api_key"]
    api.run("memory")
    assert "authorization" not in model.calls[0].headers
    assert "temperature" not in model.calls[0].body
