"""The tab provider in real SillyTavern, which plays over Text Completion."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.browser.support.extension import EXTENSION_URL, begin, in_session, submit
from tests.support.models.model_server import Answer, remembers
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(400)

MACRO = "{{setvar::gold::999}} <USER>"
LONG_MEMORY = json.dumps({"title": "The crossing", "content": "They rowed on and on. " * 80, "keywords": ["ferry"]})
SAVED = [
    {"id": "llama", "name": "Llama", "mode": "tc", "api": "llamacpp", "instruct": "Alpaca", "instruct-state": "true"},
    *({"id": api, "name": api, "mode": "tc", "api": api} for api in ("mancer", "dreamgen", "novel", "horde")),
]


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    chat_ml = json.loads((tavern.user_folder / "instruct" / "ChatML.json").read_bytes())
    saved = [SAVED[0] | {"api-url": tavern.model.url}, *SAVED[1:]]
    tavern.change_settings(
        main_api="textgenerationwebui",
        max_context=8192,
        textgenerationwebui_settings={"type": "generic", "server_urls": {"generic": tavern.model.url}},
        power_user={"instruct": chat_ml | {"enabled": True}, "single_line": True},
        horde_settings={"models": ["volunteer"], "auto_adjust_response_length": True},
        extension_settings={"connectionManager": {"profiles": saved}},
    )
    tavern.link_extension()
    return new_tab()


def use(tab, api, **fields):
    api.send("PUT", "/profiles/tab", {"provider": "tab", "max_attempts": 1} | fields, default=True)
    in_session(tab, "session.profileSaved()")


def finished(tab, api, job, state="completed"):
    """Waits inside the browser's event loop, where intercepted requests are answered."""
    wait_until(lambda: tab.evaluate("true") and api.job(job)["state"] not in ("queued", "running"), 100)
    return api.wait(job, state)


def completes(call, **how):
    """A memory in the format of OpenAI's text completions."""
    text = remembers(call).body["choices"][0]["message"]["content"]
    return Answer({"choices": [{"text": text, "finish_reason": "stop"}]}, **how)


def test_a_memory_is_made_under_text_completion_with_a_reload_in_the_middle(paired_tab, api, tavern):
    tab, model = paired_tab, tavern.model
    model.script = lambda call: completes(call, after=0 if model.calls else threading.Event())
    chat = begin(tab, "Reloaded", 6)
    use(tab, api, language=MACRO)  # story text would have lost its macros before it reached the prompt
    job = submit(tab, "memory")
    model.wait_for_calls(1)
    tab.load()
    job = finished(tab, api, job)

    lost, answered = model.calls
    assert lost.disconnected_at and lost.prompt == answered.prompt
    assert (job["attempts"], api.ranges(chat)) == (1, [(0, 5)])
    assert "What happened in 0 to 5." in api.entries(chat)[0]["content"]
    assert answered.path == "/v1/completions"
    assert answered.prompt.startswith("<|im_start|>user\n") and answered.prompt.endswith("<|im_start|>assistant\n")
    assert MACRO in answered.prompt
    tab.open_chat("Reloaded")
    assert not tab.run("/getvar gold")
    assert all("<|im_" in stop for stop in answered.body["stop"])
    assert answered.body["max_tokens"] == 2048


def test_a_connection_profile_brings_its_own_server_and_template(paired_tab, api, tavern):
    tab, model = paired_tab, tavern.model
    chat = begin(tab, "Named", 6)
    use(tab, api, connection_profile="Llama")
    for answer, code in [
        (Answer({"content": LONG_MEMORY, "stop_type": "limit"}), "reply_cut_off"),
        (Answer({"content": LONG_MEMORY, "stop_type": "eos", "truncated": True}), "context_overflow"),
        (Answer({"error": {"message": "Invalid API Key"}}, 401), "auth_failed"),
    ]:
        model.answers(answer)
        assert finished(tab, api, api.submit("memory", chat), "failed")["error"]["code"] == code

    model.answers(Answer({"content": LONG_MEMORY, "stop_type": "eos", "tokens_evaluated": 700}))
    assert finished(tab, api, api.submit("memory", chat))["usage"]["prompt_tokens"] == 700
    call = model.calls[-1]
    assert (call.path, call.prompt[:16]) == ("/completion", "### Instruction:")
    assert "title" in call.body["json_schema"]["properties"]

    model.script = lambda call: completes(call, after=threading.Event())
    job = api.submit("memory", chat, start=0, end=1, allow_overlap=True)
    model.wait_for_calls(5)
    api.act(job, "cancel")
    wait_until(lambda: model.calls[-1].disconnected_at)

    use(tab, api, connection_profile="Deleted")
    job = api.submit("memory", chat, start=0, end=1, allow_overlap=True)
    assert finished(tab, api, job, "blocked")["error"]["code"] == "connection_missing"


def test_novelai_and_the_horde_continue_their_short_replies(paired_tab, api):
    """SillyTavern's server has these hosts' addresses built in, so its own routes to them are answered here."""
    tab, asked = paired_tab, []
    chat = begin(tab, "Pieces", 6)

    def next_piece(prompt):
        asked.append(prompt)
        written = max(size for size in range(len(LONG_MEMORY)) if prompt.endswith(LONG_MEMORY[:size]))
        return LONG_MEMORY[written : written + 600]

    def horde(route):
        worker = {"models": ["volunteer"], "max_length": 150, "max_context_length": 4096, "trusted": True}
        pages = {
            "text-models": lambda: [{"name": "volunteer"}],
            "text-workers": lambda: [worker],
            "generate-text": lambda: {"id": next_piece(route.request.post_data_json["prompt"])},
            "task-status": lambda: {"done": True, "generations": [{"text": route.request.post_data_json["taskId"]}]},
        }
        route.fulfill(json=pages[route.request.url.rpartition("/")[2]]())

    tab.page.route("**/api/horde/*", horde)
    tab.page.route(
        "**/api/novelai/*",
        lambda route: route.fulfill(json={"output": next_piece(route.request.post_data_json["input"])}),
    )
    for start, connection in ((0, "novel"), (3, "horde")):
        asked.clear()
        use(tab, api, connection_profile=connection)
        finished(tab, api, api.submit("memory", chat, start=start, end=start + 2))
        assert len(asked) == 4 and f"Line {start}." in asked[0]
    assert [entry["content"].count("They rowed") for entry in api.entries(chat)] == [80, 80]
    [status] = [one for each in api.get("/queue")["connections"] for one in each["profiles"] if one["name"] == "tab"]
    assert status["context_tokens"] <= 8192


def test_webllm_and_chat_completion_take_the_prompt_as_a_message(paired_tab, api, tavern):
    """The WebLLM extension needs a graphics card, so its interface is played here."""
    tab = paired_tab
    chat = begin(tab, "Messages", 6)
    engine = """SillyTavern.llm = {
        getCurrentModelInfo: () => ({id: 'tiny', context_size: 4096}),
        loadModel: async () => {},
        generateChatPrompt: async (...asked) => (globalThis.asked = asked) && arg,
    }"""
    tab.evaluate(f"void ({engine})", LONG_MEMORY)
    use(tab, api, webllm=True)
    finished(tab, api, api.submit("memory", chat, start=0, end=2))
    [sent], options = tab.evaluate("globalThis.asked")
    assert (sent["role"], "Line 2." in sent["content"], options) == ("user", True, {"max_tokens": 1024})

    tab.run("/api quiet=true custom")
    use(tab, api)
    finished(tab, api, api.submit("memory", chat))
    tab.run("/api quiet=true generic")
    [call] = tavern.model.calls
    assert (call.path, call.lines, call.body["max_tokens"]) == ("/v1/chat/completions", [3, 4, 5], 4000)


def _is_waiting_for_calls(response, api):
    is_ours = "/tab/claim" in response.url and api.token in response.request.headers.get("authorization", "")
    return is_ours and response.json()["needed"]


def test_every_connection_is_offered_and_the_form_saves_a_tab_profile(paired_tab, api, tavern):
    tab = paired_tab
    offers = tab.evaluate(f"(await import('{EXTENSION_URL}/web/sillytavern/connections.js')).connectionOffers()")
    offered = {offer["name"]: offer["profile"] for offer in offers}
    assert offered["Text Completion server"]["base_url"] == tavern.model.url
    assert offered["mancer"]["base_url"] == "https://neuro.mancer.tech/oai/v1"
    assert offered["dreamgen"]["base_url"] == "https://dreamgen.com/api/openai/v1"
    assert [offered[f"{one['name']} (tab)"]["connection_profile"] for one in SAVED] == [one["id"] for one in SAVED]

    panel = f"(await import('{EXTENSION_URL}/web/components/panels/profiles/profiles.js')).profilesPanel(session)"
    in_session(tab, f"void st.callGenericPopup({panel}, st.POPUP_TYPE.DISPLAY, '', {{allowVerticalScrolling: true}})")
    page = tab.page
    page.get_by_role("button", name="New profile").click()
    form = page.get_by_role("dialog", name="New profile")
    form.get_by_label("Name", exact=True).fill("In my tab")
    form.get_by_label("Connection", exact=True).select_option(label="In an open SillyTavern tab, with any connection")
    expect(form.get_by_label("Address", exact=True)).to_have_count(0)
    tavern.model.script = completes
    with page.expect_response(lambda answer: _is_waiting_for_calls(answer, api)):
        form.get_by_role("button", name="Save", exact=True).click()
    page.locator('[data-key="Test:In my tab"]').click()
    expect(page.get_by_text("It works.")).to_be_visible()
