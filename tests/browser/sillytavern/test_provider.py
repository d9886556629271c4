"""The sillytavern provider, against SillyTavern's real server and with no page open."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from lorewright.llm.exchange import ModelRequest
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import sillytavern
from lorewright.llm.transport import Transport
from tests.browser.support.streaming_model import StreamingModel, events
from tests.browser.support.tavern import Tavern
from tests.support.chats import message
from tests.support.hosting.programs import free_port
from tests.support.models.cutting_model import cut_at
from tests.support.models.model_server import Answer, fails, says
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(400)

MEMORY = json.dumps({"title": "The crossing", "content": "They crossed.", "keywords": ["ferry"]})
HALVES = MEMORY[:20], MEMORY[20:]


@pytest.fixture(autouse=True)
def fresh(tavern, api):
    tavern.reset_settings()
    tavern.model.reset()
    api.put_chat(12)
    use(api, tavern)


@pytest.fixture
def other_model():
    with closing(StreamingModel()) as server:
        yield server


def use(api, tavern, **fields):
    profile = {"provider": "sillytavern", "base_url": tavern.url, "max_attempts": 1, "rate_limit_wait_seconds": 0}
    return api.send("PUT", "/profiles/main", profile | fields)


def remember(api, state="completed"):
    return api.wait(api.submit("memory", start=0, end=3, allow_overlap=True), state)


def save_connections(tavern, *connections, **settings):
    tavern.change_settings(extension_settings={"connectionManager": {"profiles": list(connections)}}, **settings)


def store_key(tavern, key):
    return tavern.post("/api/secrets/write", key="api_key_custom", value=key, label=key)["id"]


def behind_a_proxy(tavern, source, **settings):
    """SillyTavern then calls the scripted model in that provider's own format."""
    proxy = {"reverse_proxy": tavern.model.url, "proxy_password": "proxy-secret"}
    tavern.change_settings(oai_settings={"chat_completion_source": source, **proxy, **settings})


def test_current_settings_are_followed_with_the_key_that_sillytavern_keeps(api, tavern):
    store_key(tavern, "kept-by-sillytavern")
    tavern.change_settings(oai_settings={"temp_openai": 0.4, "custom_include_body": "min_p: 0.05"})
    job = remember(api)
    tavern.change_settings(oai_settings={"custom_model": "switched"})
    remember(api)

    first, second = tavern.model.calls
    assert first.headers["authorization"] == "Bearer kept-by-sillytavern"
    assert (first.body["model"], first.body["temperature"], first.body["min_p"]) == ("scripted", 0.4, 0.05)
    assert "title" in first.body["response_format"]["json_schema"]["schema"]["properties"]
    assert second.body["model"] == "switched"
    assert "What happened in 0 to 3." in api.entries()[0]["content"]
    assert job["usage"]["prompt_tokens"] == 1000


def test_a_named_connection_brings_its_own_address_key_and_preset(api, tavern, other_model):
    key = store_key(tavern, "the-named-key")
    store_key(tavern, "the-active-key")
    tavern.post("/api/presets/save", apiId="openai", name="Sober", preset={"temperature": 0.2, "top_p": 0.9})
    cheap = {"id": "c1", "name": "Cheap", "mode": "cc", "api": "custom", "api-url": other_model.url, "model": "small"}
    current = {"custom_include_headers": "x-private: only-for-the-current-server"}
    save_connections(tavern, cheap | {"secret-id": key, "preset": "Sober"}, oai_settings=current)
    use(api, tavern, connection_profile="c1")
    remember(api)
    use(api, tavern, connection_profile="Cheap", model="large", temperature=0.7)
    remember(api)

    plain, overridden = other_model.calls
    assert plain.headers["authorization"] == "Bearer the-named-key"
    assert "x-private" not in plain.headers
    assert (plain.body["model"], plain.body["temperature"], plain.body["top_p"]) == ("small", 0.2, 0.9)
    assert (overridden.body["model"], overridden.body["temperature"]) == ("large", 0.7)
    assert not tavern.model.calls


def test_a_chosen_preset_changes_the_sampling_but_never_the_route(api, tavern, other_model):
    preset = {"temperature": 0.1, "top_k": 40, "top_p": 1, "custom_url": other_model.url, "openai_max_tokens": 5}
    tavern.post("/api/presets/save", apiId="openai", name="Elsewhere", preset=preset)
    tavern.model.answers(fails(400, "Unrecognized request argument supplied: top_k"))
    use(api, tavern, preset="Elsewhere")
    remember(api)

    refused, accepted = (call.body for call in tavern.model.calls)
    assert refused["top_k"] == 40
    assert (accepted["temperature"], accepted["max_tokens"]) == (0.1, 4000)
    assert not accepted.keys() & {"top_k", "top_p"}
    assert not other_model.calls


@pytest.mark.parametrize(
    ("connection", "code"),
    [
        ({"id": "another"}, "connection_missing"),
        ({"mode": "tc", "api": "koboldcpp"}, "not_chat_completion"),
        ({"api": "openai", "proxy": "Deleted"}, "connection_missing"),
        ({"preset": "Deleted"}, "preset_missing"),
        ({"api-url": ""}, "connection_unfinished"),
    ],
)
def test_what_is_gone_blocks_the_job_until_it_is_back(api, tavern, connection, code):
    whole = {"id": "c1", "name": "Cheap", "mode": "cc", "api": "custom", "api-url": tavern.model.url, "model": "small"}
    save_connections(tavern, whole | connection)
    use(api, tavern, connection_profile="c1")
    job = remember(api, "blocked")
    assert job["error"]["code"] == code
    assert not tavern.model.calls

    save_connections(tavern, whole)
    api.wait(api.act(job, "retry"))


def test_switching_to_text_completion_does_not_spend_on_a_forgotten_connection(api, tavern):
    tavern.change_settings(main_api="textgenerationwebui")
    assert remember(api, "blocked")["error"]["code"] == "not_chat_completion"
    assert not tavern.model.calls


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [
        (fails(401, "Wrong key."), "auth_failed", "401: Wrong key."),
        (fails(429, "Pay up.", type="insufficient_quota"), "no_credit", "Pay up."),
        (fails(429, "Slow down."), "rate_limited", "Slow down."),
        (fails(400, "Maximum context length is 8."), "context_overflow", "is 8."),
        (fails(503, "Overloaded."), "model_busy", "Overloaded."),
        (Answer({"error": {"message": "No funds.", "code": 402}}), "no_credit", "No funds."),
        (
            events({"choices": [{"delta": {"content": "He ran out of credit"}}]}, {"error": {"message": "It died."}}),
            "provider_error",
            "It died.",
        ),
        (events({"choices": [{"delta": {"content": MEMORY}}]}), "connection_lost", "broke off"),
        (says(HALVES[0], "length"), "reply_cut_off", ""),
        (Answer(b"<html>Welcome</html>"), "bad_response", ""),
    ],
)
def test_a_failure_keeps_its_true_cause(api, tavern, answer, code, words):
    tavern.model.script = lambda call: answer
    error = remember(api, "failed")["error"]
    assert error["code"] == code
    assert words in error["message"]
    assert "api_key" not in error["hint"]


def test_a_reply_whose_source_broke_is_not_waited_for_until_the_timeout(tavern, monkeypatch):
    monkeypatch.setattr(sillytavern, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(sillytavern, "_STALL_SHARE_OF_THE_TIMEOUT", 0)
    start = events({"choices": [{"delta": {"content": HALVES[0]}}]})
    tavern.model.answers(replace(start, opening=start.body, body=b"...", drop=True, after=0.2))
    profile = Profile(provider="sillytavern", base_url=tavern.url)
    with closing(Transport()) as transport, pytest.raises(ModelFailure) as raised:
        transport.start(sillytavern.ask(transport, profile, ModelRequest("Remember.", 100), set()), 600).result()
    assert (raised.value.problem.code, "still running" in raised.value.problem.hint) == ("connection_lost", True)


def test_a_scene_that_the_custom_source_cut_is_found_on_the_default_profile(api, tavern):
    tavern.change_settings(oai_settings={"custom_include_body": "# Mine\n- min_p: 0.05"})
    api.put_chat([message(n, mes=f"Line {n}. " + "The ferry creaks on. " * 22) for n in range(52)], "long")
    cut_at(tavern.model, 8192)
    api.run("catchup", "long", interval=52)
    assert api.ranges("long") == [(0, 25), (26, 51)]
    assert "What happened in 0 to 25." in api.entries("long")[0]["content"]
    assert tavern.model.calls[0].body["min_p"] == 0.05


def test_the_context_size_comes_from_the_sources_list_of_models(api, tavern):
    tavern.model.context_tokens = 6000
    remember(api)
    assert tavern.model.calls[0].body["max_tokens"] == 1500


@pytest.mark.parametrize("source", ["deepseek", "zai", "moonshot"])
def test_thinking_stays_on_unless_the_user_turned_it_off(api, tavern, source):
    for shows_thoughts in (True, False):
        behind_a_proxy(tavern, source, **{f"{source}_model": "thinker", "show_thoughts": shows_thoughts})
        remember(api)
    assert [call.body["thinking"]["type"] for call in tavern.model.calls] == ["enabled", "disabled"]


def test_it_says_which_of_the_two_servers_is_down(api, tavern):
    nowhere = f"http://127.0.0.1:{free_port()}"
    tavern.change_settings(oai_settings={"custom_url": nowhere})
    assert "SillyTavern cannot reach the model's server" in remember(api, "failed")["error"]["message"]
    use(api, tavern, base_url=nowhere)
    assert "Start SillyTavern" in remember(api, "failed")["error"]["hint"]
    use(api, tavern, base_url=tavern.model.url)
    assert "not as SillyTavern does" in remember(api, "failed")["error"]["message"]


def test_a_source_without_a_stored_key_is_named(api, tavern):
    tavern.change_settings(oai_settings={"chat_completion_source": "claude"})
    assert "no key for claude" in remember(api, "failed")["error"]["message"]


def test_what_one_model_refuses_is_not_held_against_the_next(api, tavern):
    tavern.model.answers(fails(400, "Use max_completion_tokens instead."))
    remember(api)
    remember(api)
    tavern.change_settings(oai_settings={"custom_model": "older"})
    remember(api)
    assert ["max_tokens" in call.body for call in tavern.model.calls] == [True, False, False, True]


def test_cancelling_hangs_up_on_the_model(api, tavern):
    tavern.model.hold()
    job = api.submit("memory", start=0, end=3)
    tavern.model.wait_for_calls(1)
    api.act(job, "cancel")
    wait_until(lambda: tavern.model.calls[0].disconnected_at)


def test_claude_answers_with_a_tool_call(api, tavern):
    behind_a_proxy(tavern, "claude", claude_model="claude-sonnet-4-5")
    stream = events(
        {"type": "message_start", "message": {"usage": {"input_tokens": 700, "output_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Let me see."}},
        *({"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": p}} for p in HALVES),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 30}},
    )
    tavern.model.answers(stream, fails(401, "Bad key proxy-secret."))
    usage = remember(api)["usage"]

    (call,) = tavern.model.calls
    assert call.path == "/v1/messages"
    assert "thinking" not in call.body  # Claude refuses to think when it is made to call a tool
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (700, 30)
    assert "They crossed." in api.entries()[0]["content"]
    assert "proxy-secret" not in json.dumps(remember(api, "failed"))


def test_gemini_answers_in_parts_or_blocks_the_scene(api, tavern):
    behind_a_proxy(tavern, "makersuite", google_model="gemini-2.5-flash")
    stream = events(
        {"candidates": [{"content": {"parts": [{"text": "Let me see.", "thought": True}, {"text": HALVES[0]}]}}]},
        {
            "candidates": [{"content": {"parts": [{"text": HALVES[1]}]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 700, "candidatesTokenCount": 30, "thoughtsTokenCount": 5},
        },
    )
    tavern.model.answers(stream, events({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))
    assert remember(api)["usage"]["completion_tokens"] == 35
    assert "gemini-2.5-flash:streamGenerateContent" in tavern.model.calls[0].path
    assert "They crossed." in api.entries()[0]["content"]
    assert remember(api, "failed")["error"]["code"] == "content_blocked"


def test_passwords_are_write_only_and_stay_with_their_user_and_address(api, tavern):
    users = {"account": "ivo", "basic_auth_user": "door"}
    passwords = {"account_password": "sëcret one", "basic_auth_password": "secret two"}

    def held(**fields):
        view = use(api, tavern, **fields)
        assert "cret" not in json.dumps(view)
        return view["has_account_password"], view["has_basic_auth_password"]

    assert held(**users, **passwords) == held(**users, connection_profile="c1") == (True, True)
    assert held(**users | {"account": "maren"}) == (False, True)
    assert held(**users, base_url=tavern.model.url) == (False, False)
    api.refused("PUT", "/profiles/plain", {"base_url": tavern.model.url, "model": "scripted", "preset": "Sober"})
    assert "only for the sillytavern provider" in api.last_error["message"]


def test_a_server_with_basic_authentication_and_accounts(api, tmp_path):
    door = {"username": "door", "password": "öpen: sesame"}
    with closing(Tavern(tmp_path, basic_auth=door, enableUserAccounts=True)) as shut:
        shut.start().post("/api/users/login", handle="default-user")
        shut.post("/api/users/change-password", handle="default-user", newPassword="first")
        basic = {"basic_auth_user": "door", "basic_auth_password": door["password"]}
        account = {"account": "default-user", "account_password": "first"}

        def failure(**fields):
            use(api, shut, max_attempts=9, **fields)
            job = remember(api, "failed")
            assert job["attempts"] == 1
            return job["error"]["code"]

        assert failure() == failure(**basic | {"basic_auth_password": "wrong"}) == "sillytavern_basic_auth"
        assert failure(**basic) == failure(**basic | account | {"account_password": "wrong"}) == "sillytavern_login"

        use(api, shut, max_concurrency=12, **basic, **account)
        api.run("catchup", interval=1)
        assert len(shut.model.calls) == 12

        shut.post("/api/users/login", handle="default-user", password="first")
        shut.post("/api/users/change-password", handle="default-user", oldPassword="first", newPassword="second")
        assert failure(**basic, **account) == "sillytavern_login"
        use(api, shut, **basic, **account | {"account_password": "second"})
        remember(api)
