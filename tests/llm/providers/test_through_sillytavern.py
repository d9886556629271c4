"""What is sent to SillyTavern's server. The browser tests check what the real one makes of it."""

import pytest
import yaml

from lorewright.llm.providers.sillytavern.custom_source import asking_for_usage
from tests.support.models.model_server import fails, says
from tests.support.models.provider_line import MEMORY

USAGE = {"stream_options": {"include_usage": True}}
STATUS = "/api/backends/chat-completions/status"


@pytest.fixture
def line(line_to):
    return line_to("sillytavern", model="")


@pytest.mark.parametrize(
    ("own", "fields"),
    [
        ("", {}),
        ("# Nothing yet.", {}),
        ("min_p: 0.05\nnested:\n  list:\n  - 1", {"min_p": 0.05, "nested": {"list": [1]}}),
        ("---\n# Mine\n  - min_p: 0.05\n  - top_k: 3", {"min_p": 0.05, "top_k": 3}),
        ('{\r\n"min_p": 0.05\r\n}', {"min_p": 0.05}),
        ("[{min_p: 0.05}]", {"min_p": 0.05}),
        ("stream_options: null", {"stream_options": None}),
    ],
)
def test_usage_is_asked_for_beside_the_users_own_fields(own, fields):
    merged = {name: value for item in yaml.safe_load(asking_for_usage(own)) for name, value in (item or {}).items()}
    assert merged == USAGE | fields


def test_a_server_that_refuses_to_report_usage_is_not_asked_again(line):
    line.answers(fails(400, "Unknown field stream_options"), says(MEMORY))
    line.ask()
    assert ["custom_include_body" in call.body for call in line.model.calls] == [True, False]


@pytest.mark.parametrize(
    ("source", "name", "shows_thoughts", "efforts"),
    [
        ("deepseek", "deepseek-chat", True, [None, "low", "high", "max"]),
        ("fireworks", "any", True, [None, "low", "medium", "max"]),
        ("custom", "koboldcpp/qwen", True, [None, "minimal", "medium", "xhigh"]),
        ("openrouter", "any", True, [None, "low", "medium", "high"]),
        ("openrouter", "any", False, [None, "none", "medium", "high"]),
        ("openai", "o3", True, [None, "low", "medium", "high"]),
        ("openai", "gpt-5-mini", True, [None, "min", "medium", "high"]),
        ("openai", "gpt-5.6", True, [None, "none", "medium", "xhigh"]),
        ("nanogpt", "any", True, [None, "min", "medium", "max"]),
        ("claude", "any", False, ["auto", "min", "medium", "max"]),
    ],
)
def test_thinking_is_asked_for_as_sillytaverns_page_does(line, source, name, shows_thoughts, efforts):
    for chosen in ("auto", "min", "medium", "max"):
        settings = {f"{source}_model": name, "custom_url": line.model.url, "show_thoughts": shows_thoughts}
        line.dialect.choose(line.model, source, reasoning_effort=chosen, **settings)
        line.ask()
    assert [call.body.get("reasoning_effort") for call in line.model.calls] == efforts
    assert line.body["include_reasoning"] is shows_thoughts


def test_openrouters_website_setting_is_no_model(line):
    line.dialect.choose(line.model, "openrouter", openrouter_model="OR_Website")
    line.ask()
    assert ("model" in line.body, line.learn("models")) == (False, [])


@pytest.mark.parametrize("owner", ["library", "bartowski"])
def test_ollama_behind_the_custom_source_tells_its_size_and_gets_no_secret(line, model, owner):
    line.fields["extra_headers"] = {"X-Gate": "for-sillytavern-only"}
    model.pages[STATUS] = {"data": [{"id": "scripted:latest", "owned_by": owner}]}
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    assert line.learn("context_size") == 4096
    answer = says(MEMORY, usage={"prompt_tokens": 4096, "completion_tokens": 20})
    answer.body["system_fingerprint"] = "fp_ollama"
    assert line.failure(answer).context_tokens == 4096
    direct = [visit for visit in model.visits if visit.path == "/api/ps"]
    assert [visit.headers.keys() & {"x-gate", "authorization", "cookie"} for visit in direct] == [set(), set()]


def test_a_source_whose_list_has_no_sizes_is_not_asked(line, model):
    line.dialect.choose(model, "azure_openai", azure_openai_model="any")
    assert line.learn("context_size") is None
    assert STATUS not in [visit.path for visit in model.visits]
