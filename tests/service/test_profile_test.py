import threading

import pytest

from tests.support.model_server import fails, says

TEST = "/profiles/main/test"


def test_a_working_profile_writes_a_memory_in_one_call(api, model):
    api.use(model, api_key="sk-salt")
    trial = api.post(TEST)
    assert (trial["ok"], trial["problem"], trial["memory"]["keywords"]) == (True, None, ["ferry"])
    [call] = model.calls
    assert call.headers["authorization"] == "Bearer sk-salt"
    assert call.body["response_format"]["type"] == "json_schema"
    assert api.items("/jobs") == []


@pytest.mark.parametrize(
    ("answer", "code", "reply"),
    [
        (fails(401, "Incorrect API key: sk-salt-0123456789"), "auth_failed", None),
        (fails(503), "provider_error", None),
        (says("Once upon a time."), "reply_malformed", "Once upon a time."),
        (says('{"title": "The fa', finish="length"), "reply_cut_off", '{"title": "The fa'),
    ],
)
def test_a_failure_is_explained_and_not_retried(api, model, answer, code, reply):
    api.use(model, api_key="sk-salt-0123456789")
    model.answers(answer)
    trial = api.post(TEST)
    assert (trial["ok"], trial["problem"]["code"], trial["reply"]) == (False, code, reply)
    assert trial["problem"]["hint"]
    assert "sk-salt-0123456789" not in str(trial)
    assert len(model.calls) == 1


def test_a_silent_model_is_given_up_at_the_profiles_timeout(api, model):
    api.use(model, timeout_seconds=0.2)
    model.answers(says("Too late.", after=threading.Event()))
    assert api.post(TEST)["problem"]["code"] == "model_timeout"


def test_what_the_server_refuses_is_remembered_for_jobs(api, model):
    api.use(model)
    model.answers(fails(400, "response_format is not supported"))
    assert api.post(TEST)["ok"]
    assert api.get("/profiles/main")["rejected_fields"] == ["response_format"]


def test_an_unknown_profile_is_named(api):
    assert api.refused("POST", TEST) == "profile_not_found"
