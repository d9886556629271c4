"""A memory is never made of a scene that the server cut, however little it lost."""

import pytest

from tests.support.chats import message
from tests.support.models.cutting_model import CHARACTERS_A_TOKEN, KEPT_TOKENS, cut_at
from tests.support.models.dialects import BY_NAME
from tests.support.models.model_server import fails

LINES = 24


@pytest.fixture(autouse=True)
def chat(api):
    """One memory of it has a prompt of about 4,500 of the cutting server's tokens."""
    api.put_chat([message(n, mes=f"Line {n}. " + "The ferry creaks on. " * 22) for n in range(LINES)])


def use(api, model, provider="sillytavern", **fields):
    api.use(model, max_tokens=300, **BY_NAME[provider].profile_at(model), **fields)
    unsized = {"data": [{"id": "scripted"}]}
    model.pages |= {"/v1/models": unsized, "/api/backends/chat-completions/status": unsized}


def learnt_size(api):
    return api.get("/queue")["connections"][0]["profiles"][0]["context_tokens"]


def assert_every_line_was_read(api):
    assert api.gaps() == [] and api.ranges()[-1][1] == LINES - 1
    for entry in api.entries():
        assert f"What happened in {entry['STMB_start']} to {entry['STMB_end']}." in entry["content"]


@pytest.mark.parametrize("context", [4096, 4000])
@pytest.mark.parametrize("like", KEPT_TOKENS)
def test_a_small_loss_is_found_and_teaches_the_context_size(api, model, like, context):
    use(api, model)
    cut_at(model, context, like)
    api.run("catchup", interval=LINES)
    assert context < len(model.calls[0].prompt) / CHARACTERS_A_TOKEN < context * 1.2
    assert len(api.ranges()) > 1
    assert learnt_size(api) in (context, context // 2 + 2)
    assert_every_line_was_read(api)


@pytest.mark.parametrize("entered", [None, 32_000])
@pytest.mark.parametrize("like", KEPT_TOKENS)
def test_a_cut_at_a_usual_size_is_found_without_a_probe_ahead(api, model, like, entered):
    use(api, model, "openai", context_tokens=entered)
    cut_at(model, 4096, like)
    api.run("catchup", interval=LINES)
    assert_every_line_was_read(api)


@pytest.mark.parametrize("context", [4096, 32_000])
def test_a_server_that_counts_nothing_must_repeat_the_prompts_start(api, model, context):
    use(api, model)
    cut_at(model, context, reports_usage=False)
    api.run("catchup", interval=LINES)
    assert (len(api.ranges()) == 1) is (context == 32_000)
    assert_every_line_was_read(api)


@pytest.mark.parametrize("context", [5000, 32_000])
def test_a_prompt_that_fits_is_probed_once_and_the_probe_is_counted(api, model, context):
    use(api, model)
    cut_at(model, context)
    job = api.run("memory")
    api.run("memory", start=1, end=LINES - 1, allow_overlap=True)
    [probe] = model.probes
    read = sum(min(context, len(call.prompt) // CHARACTERS_A_TOKEN) for call in (probe, model.calls[0]))
    assert (job["usage"]["prompt_tokens"], len(model.calls)) == (read, 2)


def test_a_server_that_refuses_the_longer_probe_still_gets_the_prompt(api, model):
    use(api, model)
    model.probe_script = lambda call: fails(400, "The request exceeds the available context size.")
    api.run("memory")
    assert (len(model.probes), len(model.calls)) == (1, 1)


def test_a_probe_that_fails_wastes_no_reply(api, model):
    use(api, model, max_attempts=1)
    model.probe_script = lambda call: fails(500)
    assert (api.wait(api.submit("memory"), "failed")["error"]["code"], model.calls) == ("provider_error", [])


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("openrouter", {}),
        ("openai", {}),
        ("sillytavern", {"context_tokens": 9000}),
        ("sillytavern", {"check_prompt_size": False}),
    ],
)
def test_no_probe_is_paid_for_where_the_prompt_is_known_to_fit(api, model, provider, fields):
    use(api, model, provider, **fields)
    api.run("memory")
    assert model.probes == []


def test_what_was_measured_is_forgotten_when_sillytavern_switches_models(api, model):
    api.send("PUT", "/profiles/main", BY_NAME["sillytavern"].profile_at(model))
    model.pages["/api/backends/chat-completions/status"] = {"data": [{"id": "scripted", "context_length": 100_000}]}
    api.run("memory", start=0, end=1)
    assert learnt_size(api) == 100_000

    model.pages["/api/backends/chat-completions/status"] = {"data": [{"id": "small"}]}
    BY_NAME["sillytavern"].choose(model, custom_url=model.url, custom_model="small")
    api.run("memory", start=2, end=LINES - 1)
    assert (learnt_size(api), len(model.probes)) == (None, 1)
