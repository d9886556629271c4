import threading

import pytest

from tests.support.hosting.programs import free_port
from tests.support.hosting.stepping import stepping
from tests.support.models.dialects import BY_NAME, CONTEXT
from tests.support.models.model_server import Answer, fails, says
from tests.support.models.provider_line import MEMORY
from tests.support.waiting import wait_until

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


def test_living_memorys_schema_is_tried_and_its_refusal_is_remembered(api, model):
    api.use(model)
    model.probe_script = lambda call: (
        "maxItems" in str(call.body) and fails(400, "Request contains an invalid argument.")
    )
    trial = api.post(TEST)
    assert (trial["ok"], findings(trial["checks"])["structured_output"]) == (True, "schema_reduced")
    assert "long_term" in model.probes[0].body["response_format"]["json_schema"]["schema"]["properties"]
    [remembered] = api.get("/profiles/main")["rejected_fields"]
    assert remembered.startswith("schema_bounds for schema ")


def test_a_server_that_answers_inside_the_thinking_passes_without_a_schema(api, model):
    api.use(model)
    model.answers(BY_NAME["openai"].says("", thinking=True))
    trial = api.post(TEST)
    assert (trial["ok"], findings(trial["checks"])["structured_output"]) == (True, "schema_unused")


def test_an_unknown_profile_is_named(api):
    assert api.refused("POST", TEST) == "profile_not_found"
    assert api.refused("POST", "/doctor", {"profiles": ["nobody"]}) == "profile_not_found"


def findings(checks):
    return {check["name"]: check["code"] or check["status"] for check in checks}


def test_a_sound_installation_passes_every_check(either_api, model):
    either_api.use(model, **BY_NAME["anthropic"].profile_at(model))
    model.answers(BY_NAME["anthropic"].says(MEMORY))
    report = either_api.post("/doctor")
    trial = report["profiles"]["main"]
    assert report["ok"]
    assert list(findings(report["checks"])) == ["database", "migrations", "broker", "workers", "disk", "embeddings"]
    assert [check["status"] for check in report["checks"][:4] + trial["checks"]] == ["ok"] * 9
    assert (trial["models"], trial["context_tokens"]) == (["other", "scripted"], CONTEXT)


@pytest.mark.parametrize(
    ("fields", "answers", "check", "code"),
    [
        ({}, [fails(401)], "key", "auth_failed"),
        ({}, [fails(402)], "key", "no_credit"),
        ({}, [Answer(b"<html>")], "reachability", "bad_response"),
        ({"temperature": 1}, [fails(400, "No temperature.")], "model", "fields_rejected"),
        ({"context_tokens": 99_000}, [], "context_size", "context_smaller"),
        ({"context_tokens": 2048}, [], "context_size", "context_small"),
        ({}, [fails(400, "No schema.")] * 2, "structured_output", "schema_unused"),
        ({}, [says(f"Here you are: {MEMORY}")], "structured_output", "schema_unused"),
        ({}, [says("Once upon a time.")], "structured_output", "reply_malformed"),
    ],
)
def test_each_finding_is_under_its_check_with_a_fix(api, model, fields, answers, check, code):
    model.context_tokens = CONTEXT
    api.use(model, **fields)
    model.answers(*answers)
    [found] = [one for one in api.post(TEST)["checks"] if one["code"]]
    assert (found["name"], found["code"], bool(found["hint"])) == (check, code, True)


def test_a_job_that_no_worker_sees_to_is_found(tmp_path):
    with stepping(tmp_path, lease_seconds=0.5) as api:
        api.put_chat(10)
        job = api.submit("memory")
        wait_until(lambda: findings(api.post("/doctor")["checks"])["workers"] == "workers_stalled")
        api.wait(job)
        assert findings(api.post("/doctor")["checks"])["workers"] == "ok"


def test_a_mistyped_model_is_answered_with_the_nearest_names(api, model):
    api.send("PUT", "/profiles/main", BY_NAME["openai"].profile_at(model) | {"model": "scriptde"})
    free = api.post("/doctor", {"call": False})["profiles"]["main"]
    assert (findings(free["checks"])["model"], model.calls) == ("model_unlisted", [])
    model.answers(fails(404))
    assert "such as scripted" in api.post(TEST)["problem"]["hint"]


def test_a_server_that_tells_nothing_about_itself_may_still_work(api, model):
    api.use(model)
    model.pages["/v1/models"] = fails(403, "This key may not list models.")
    trial = api.post(TEST)
    assert (trial["ok"], findings(trial["checks"])["context_size"]) == (True, "context_unknown")


def test_models_are_listed_with_a_stored_key_only_at_its_own_address(api, model):
    api.use(model, api_key="sk-salt")
    for address in (model.url, f"{model.url}/other"):
        assert api.post("/models", {"base_url": address}, keys_of="main")["models"][0]["id"] == "scripted"
    assert [visit.headers.get("authorization") for visit in model.visits] == ["Bearer sk-salt", None]
    nobody = api.post("/models", {"base_url": f"http://127.0.0.1:{free_port()}"})
    assert nobody["problem"]["code"] == "model_unreachable"
