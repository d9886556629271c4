"""What one provider or server does unlike the others."""

import threading
from dataclasses import replace

import pytest

from lorewright.llm.tokens import looks_truncated
from tests.support.models.dialects import CONTEXT
from tests.support.models.model_server import Answer, fails, says
from tests.support.models.provider_line import KEY, MEMORY
from tests.support.waiting import wait_until


def words(tokens):
    return "rain" * tokens


def test_the_newer_output_cap_is_used_where_the_old_one_is_refused(line_to):
    line = line_to("openai")
    line.answers(fails(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), says(MEMORY))
    line.ask()
    assert (line.body["max_completion_tokens"], "max_tokens" in line.body) == (500, False)


def test_deepseek_is_asked_for_any_json(line_to):
    line = line_to("openai")
    usage = {"prompt_tokens": 90, "completion_tokens": 5, "prompt_cache_hit_tokens": 64}
    line.answers(fails(400, "This response_format type is unavailable now"), says(MEMORY, usage=usage))
    assert line.ask().cached_tokens == 64
    assert (line.body["response_format"], line.rejected) == ({"type": "json_object"}, {"json_schema"})
    assert line.failure(says(MEMORY, "insufficient_system_resource")).problem.code == "model_busy"


def test_a_server_that_will_not_stream_is_asked_plainly(line_to):
    line = line_to("openai")
    line.answers(fails(400, "You must be verified to stream this model.", param="stream"), says(MEMORY))
    assert line.ask().text == MEMORY
    assert not line.body.keys() & {"stream", "stream_options"}


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [("openai", "'maxItems' is not permitted."), ("gemini", "The schema produces a constraint with too many states.")],
)
def test_refused_bounds_cost_only_the_bounds(line_to, provider, refusal):
    line = line_to(provider)
    line.answers(line.dialect.rejects(refusal), line.dialect.says(MEMORY))
    line.ask()
    keywords = line.dialect.schema_in(line.body)["properties"]["keywords"]
    assert (keywords.get("maxItems"), [name.split()[0] for name in line.rejected]) == (None, ["schema_bounds"])


def test_a_request_larger_than_a_minutes_allowance_is_not_waited_for(line_to):
    answer = fails(429, "Request too large on tokens per min (TPM): Limit 10000, Requested 20000.")
    assert line_to("openai").failure(answer).problem.code == "context_overflow"


@pytest.mark.parametrize(
    ("listed", "pages"),
    [
        ({"meta": {"n_ctx": 512, "n_ctx_train": 8192}}, {}),
        ({"owned_by": "llamacpp"}, {"/props": {"default_generation_settings": {"n_ctx": 512}}}),
        ({"owned_by": "koboldcpp"}, {"/api/extra/true_max_context_length": {"value": 512}}),
        ({"owned_by": "organization_owner"}, {"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 512}]}}),
        ({"owned_by": "library"}, {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 512}]}}),
    ],
    ids=["llama.cpp", "older llama.cpp", "KoboldCpp", "LM Studio", "Ollama"],
)
def test_a_compatible_server_tells_its_size_and_a_full_context_is_no_cut_off(line_to, model, listed, pages):
    line = line_to("openai")
    model.pages |= {"/v1/models": {"data": [{"id": "m"} | listed]}} | pages
    assert line.learn("context_size") == 512
    failure = line.failure(says("{", "length", usage={"prompt_tokens": 500, "completion_tokens": 12}))
    assert (failure.problem.code, failure.context_tokens) == ("context_overflow", 512)


def test_ollama_behind_openais_format_is_caught_cutting_a_little(line_to, model):
    line = line_to("openai")
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    model.pages["/v1/models"] = {"data": [{"id": name, "owned_by": "library"} for name in ("a:7b", "scripted:latest")]}
    assert line.learn("context_size") == 4096
    answer = says(MEMORY, usage={"prompt_tokens": 4096, "completion_tokens": 20})
    answer.body["system_fingerprint"] = "fp_ollama"
    assert line.failure(answer, prompt=words(4500)).context_tokens == 4096


def test_openrouter_never_compresses_even_when_no_endpoint_takes_a_schema(line_to):
    line = line_to("openrouter")
    line.answers(fails(404, "No endpoints found that can handle the requested parameters."), says(MEMORY))
    line.ask()
    first, second = (call.body for call in line.model.calls)
    assert first["provider"] == {"require_parameters": True}
    assert not second.keys() & {"provider", "response_format"}
    assert first["plugins"] == second["plugins"] == [{"id": "context-compression", "enabled": False}]


def test_anthropic_may_answer_whole_or_fail_mid_stream_as_overloaded(line_to):
    line = line_to("anthropic")
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": MEMORY}]
    line.answers(Answer({"type": "message", "content": content, "stop_reason": "end_turn"}))
    assert line.ask().text == MEMORY
    assert line.model.calls[0].headers["anthropic-version"] == "2023-06-01"
    overloaded = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    assert line.failure(Answer(overloaded)).problem.code == "model_busy"
    full = Answer({"content": content, "stop_reason": "model_context_window_exceeded"})
    assert line.failure(full).problem.code == "context_overflow"


@pytest.mark.parametrize("provider", ["gemini", "sillytavern"])
@pytest.mark.parametrize(
    ("reason", "code"),
    [
        *((reason, "content_blocked") for reason in ("SAFETY", "RECITATION", "BLOCKLIST", "SPII")),
        *((reason, "provider_error") for reason in ("OTHER", "MALFORMED_RESPONSE", "SOMETHING_NEW")),
        ("CONTINUATION", "reply_cut_off"),
    ],
)
def test_gemini_is_trusted_only_when_it_stops_by_itself(line_to, provider, reason, code):
    answer = Answer({"candidates": [{"content": {"parts": [{"text": MEMORY}]}, "finishReason": reason}]})
    assert line_to(provider).failure(answer).problem.code == code


def test_a_reply_that_broke_anthropics_schema_is_paid_for_and_discarded(line_to):
    answer = Answer({"content": [{"type": "text", "text": MEMORY}], "stop_reason": "schema_enforcement_failed"})
    failure = line_to("anthropic").failure(answer)
    assert (failure.problem.code, failure.paid_for.completion_tokens > 0) == ("reply_malformed", True)


@pytest.mark.parametrize(
    ("reason", "code"), [("MALFORMED_RESPONSE", "provider_error"), ("schema_enforcement_failed", "reply_malformed")]
)
def test_openrouter_passes_the_providers_own_reason_on(line_to, reason, code):
    answer = says(MEMORY)
    answer.body["choices"][0]["native_finish_reason"] = reason
    assert line_to("openrouter").failure(answer).problem.code == code


def test_a_refusal_inside_openrouters_success_is_negotiated_too(line_to):
    line = line_to("openrouter")
    refusal = fails(200, "Provider returned error", code=400, metadata={"raw": "Request contains an invalid argument."})
    line.answers(refusal, says(MEMORY))
    assert line.ask().text == MEMORY
    assert "maxItems" not in str(line.body)


def test_only_writing_keeps_a_call_alive(line_to):
    line = line_to("openai")
    word = b'data: {"choices": [{"delta": {"content": " "}}]}\n'
    ending = line.dialect.says(MEMORY)
    line.answers(replace(ending, body=word * 30 + ending.body, pace=0.04))
    assert line.ask(timeout=0.8).text.strip() == MEMORY
    keep_alives = b': PROCESSING\ndata: {"type": "ping"}\n' * 1000
    failure = line.failure(replace(ending, body=keep_alives + ending.body, pace=0.04), timeout=0.3)
    assert (failure.problem.code, failure.may_have_queued) == ("model_timeout", True)


def test_koboldcpp_is_asked_whether_it_is_still_writing(line_to, model):
    line, done, written = line_to("koboldcpp", timeout_seconds=0.2), threading.Event(), []

    def check(call):
        written.append("word")
        if len(written) == 25:
            done.set()
        return {"results": [{"text": " ".join(written) if call.body == {"genkey": line.body["genkey"]} else ""}]}

    model.pages["/api/extra/generate/check"] = check
    line.answers(replace(line.dialect.says(MEMORY), after=done))
    assert line.ask(timeout=0.8).text == MEMORY
    model.pages["/api/extra/generate/check"] = {"results": [{"text": "Stuck"}]}
    assert line.failure(line.dialect.stalls(), timeout=0.3).problem.code == "model_timeout"


@pytest.mark.parametrize("provider", ["anthropic", "gemini", "ollama", "koboldcpp"])
def test_a_version_pasted_after_a_bare_address_does_no_harm(line_to, model, provider):
    line = line_to(provider, base_url=model.url)
    line.ask()
    assert model.calls[0].path == line.dialect.path


def test_ollama_gets_the_context_that_the_prompt_needs(line_to, model):
    line = line_to("ollama")
    line.ask()
    line.ask(words(9000))
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 6000}]}
    line.ask()
    line.fields["context_tokens"] = 12_000
    line.ask()
    assert [call.body["options"]["num_ctx"] for call in model.calls] == [8192, CONTEXT, 6000, 12_000]
    assert (line.body["truncate"], line.body["shift"]) == (False, False)


def test_an_old_ollama_that_cuts_the_prompt_is_asked_again_with_more_context(line_to, model):
    line = line_to("ollama")
    line.answers(line.dialect.says("Of half a scene.", counted=8192), line.dialect.says(MEMORY, counted=9000))
    assert line.ask().text == MEMORY
    assert line.body["options"]["num_ctx"] == CONTEXT


@pytest.mark.parametrize(("counted", "truncated"), [(311, False), (2048, True), (6000, False)])
def test_what_ollama_had_cached_is_not_taken_for_lost(line_to, counted, truncated):
    line = line_to("ollama")
    line.answers(line.dialect.says(MEMORY, counted=counted))
    assert looks_truncated(words(6000), line.ask(words(6000))) is truncated


def test_koboldcpp_is_never_left_to_cut_a_prompt(line_to, model):
    line = line_to("koboldcpp")
    assert line.failure(prompt=words(CONTEXT - 100)).context_tokens == CONTEXT
    assert model.calls == []
    line.ask(words(CONTEXT - 1000), cap=4000)
    assert 256 < line.body["max_tokens"] < 1000
    cut = line.failure(line.dialect.says("{", cut=True), prompt=words(CONTEXT - 1000), cap=4000)
    assert cut.problem.code == "context_overflow"


def test_koboldcpp_is_told_to_stop_this_call_and_no_other(line_to, model):
    line = line_to("koboldcpp")
    line.answers(line.dialect.stalls())
    asking = line.start()
    model.wait_for_calls(1)
    asking.cancel()
    [abort] = wait_until(lambda: [visit for visit in model.visits if visit.path == "/api/extra/abort"])
    assert abort.body == {"genkey": line.body["genkey"]}
    assert KEY in abort.headers["authorization"]


def test_a_short_key_is_not_cut_out_of_a_story(line_to):
    assert line_to("openai", api_key="ferry").ask().text == MEMORY


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (
            fails(400, "`max_tokens` must be less than or equal to `4096`, less than the `context_window`"),
            "request_rejected",
        ),
        (fails(400, "'max_tokens' is too large: 500. The maximum context length is 8192 tokens."), "context_overflow"),
        (fails(500, "llama runner terminated: error loading model: unable to allocate buffer"), "provider_error"),
        (fails(503, "Loading model"), "model_busy"),
        (says(MEMORY, "aborted"), "provider_error"),
    ],
)
def test_failures_that_look_like_something_else(line_to, answer, code):
    line = line_to("openai")
    assert (line.failure(answer).problem.code, len(line.model.calls)) == (code, 1)


def test_reasoning_that_shows_only_in_the_total_is_counted(line_to):
    line = line_to("openai")
    line.answers(says(MEMORY, usage={"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1500}))
    assert line.ask().completion_tokens == 500


def test_a_guess_at_the_refused_field_is_remembered_if_it_works(line_to):
    line = line_to("openai")
    line.answers(fails(422, "Extra inputs are not permitted"), says(MEMORY))
    line.ask()
    assert line.rejected == {"response_format"}


def test_a_story_cannot_end_its_own_stream(line_to):
    line, story = line_to("openai"), '\ndata: [DONE]\n{"done": true}\n' * 2
    whole = line.dialect.says(story)
    cut = whole.body.rindex(b"data: {")
    line.answers(replace(whole, opening=whole.body[:cut], body=whole.body[cut:], after=0.05))
    reply = line.ask()
    assert (reply.text, reply.prompt_tokens) == (story, 1000)
