"""What every provider must do alike."""

import json
import threading
import time
from dataclasses import replace
from typing import get_args

import pytest

from lorewright.books.memory_reply import read_memory
from lorewright.llm import schemas
from lorewright.llm.failures import Recovery
from lorewright.llm.profile import ProviderName
from lorewright.llm.providers import PROVIDERS
from lorewright.llm.replies import STRING, object_schema
from tests.support.models.dialects import BY_NAME, PROMPT_TOKENS, REPLY_TOKENS
from tests.support.models.model_server import Answer
from tests.support.models.provider_line import KEY, MEMORY
from tests.support.waiting import wait_until
from worker.profile_test import EXTRACTION_SCHEMA

NESTED = object_schema(
    facts={
        "type": "array",
        "maxItems": 12,
        "items": object_schema(kind={"type": "string", "enum": ["event", "bond"]}, text=STRING | {"maxLength": 300}),
    }
)


def verdict(failure):
    return failure.problem.code, failure.next


def test_no_provider_is_left_out():
    assert set(PROVIDERS) == {*BY_NAME, "tab"} == set(get_args(ProviderName))  # tests/engine/test_tab_provider.py


def test_success(line):
    reply = line.ask()
    assert (reply.text, reply.finish) == (MEMORY, "complete")
    usage = reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens
    assert usage == (PROMPT_TOKENS, REPLY_TOKENS, line.dialect.cached_tokens)
    [call] = line.model.calls
    assert (call.path, call.prompt) == (line.dialect.path, "Remember this, in JSON.")
    assert line.dialect.cap_in(call.body) == 500
    assert "temperature" not in json.dumps(call.body)
    assert [name for name, value in call.headers.items() if KEY in value] == [*filter(None, [line.dialect.key_header])]


def test_reasoning(line):
    line.answers(line.dialect.says(MEMORY, thinking=True))
    assert read_memory(line.ask()).title == "The crossing"
    assert line.failure(line.dialect.says("", thinking=True), schema=None).problem.code == "reply_empty"


def test_thinking_that_used_up_the_limit_is_measured(line):
    line.answers(line.dialect.says("", thinking=True, cut=True), line.dialect.says("{", cut=True))
    assert line.ask().reasoning_tokens == (5 if line.dialect.name == "gemini" else REPLY_TOKENS)
    assert line.ask().reasoning_tokens == (5 if line.dialect.name == "gemini" else 0)


def test_an_answer_inside_the_thinking_ends_the_use_of_schemas(line):
    failure = line.failure(line.dialect.says("", thinking=True))
    assert (*verdict(failure), failure.paid_for.completion_tokens) == ("reply_in_reasoning", Recovery.REQUEUE, 20)
    assert line.failure().problem.code == "reply_empty"
    assert line.dialect.schema_in(line.body) is None


def test_cut_off(line):
    assert verdict(line.failure(line.dialect.says(MEMORY, cut=True))) == ("reply_cut_off", Recovery.ASK_AGAIN)


def test_refusal(line):
    code = line.dialect.refusal_code
    decision = {"reply_refused": Recovery.ASK_AGAIN, "content_blocked": Recovery.GIVE_UP}[code]
    assert verdict(line.failure(line.dialect.refuses())) == (code, decision)


def test_rate_limit(line):
    failure = line.failure(line.dialect.rate_limit())
    assert (*verdict(failure), failure.retry_after) == ("rate_limited", Recovery.SNOOZE, 7)


def test_no_credit(line):
    failure = line.failure(line.dialect.no_credit())
    assert (*verdict(failure), failure.retry_after) == ("no_credit", Recovery.WAIT_FOR_CREDIT, None)
    assert len(line.model.calls) == 1


def test_overload(line):
    assert verdict(line.failure(line.dialect.overload())) == ("model_busy", Recovery.SNOOZE)


def test_outage(line):
    assert verdict(line.failure(Answer(b"<h1>Bad Gateway</h1>", 502))) == ("provider_error", Recovery.WAIT_FOR_SERVER)


def test_bad_key(line):
    failure = line.failure(line.dialect.bad_key(KEY))
    assert verdict(failure) == ("auth_failed", Recovery.GIVE_UP)
    assert KEY not in failure.problem.model_dump_json()
    assert len(line.model.calls) == 1


def test_overflow(line):
    failure = line.failure(line.dialect.overflow())
    assert (*verdict(failure), failure.context_tokens) == (
        "context_overflow",
        Recovery.SHORTEN,
        line.dialect.overflow_size,
    )


def test_error_mid_stream(line):
    story = MEMORY.replace("crossed", "were flagged, out of credit and past the context length")
    assert verdict(line.failure(line.dialect.breaks(story))) == ("provider_error", Recovery.BACK_OFF)


def test_a_whole_reply_is_used_however_the_connection_ends(line):
    whole = line.dialect.says(MEMORY)
    is_stream = isinstance(whole.body, bytes)
    sent = replace(whole, opening=whole.body if is_stream else json.dumps(whole.body).encode(), body=b"\n")
    line.answers(replace(sent, drop=True), replace(sent, after=threading.Event() if is_stream else 0))
    assert [line.ask(timeout=20).completion_tokens for _ in range(2)] == [REPLY_TOKENS] * 2


def test_a_reply_that_breaks_off_is_never_used(line):
    whole = line.dialect.says(MEMORY)
    body = whole.body if isinstance(whole.body, bytes) else json.dumps(whole.body).encode()
    start = body[: body.index(b"ferry") + 20]
    assert verdict(line.failure(replace(whole, opening=start, body=b"...", drop=True)))[0] == "connection_lost"
    assert line.failure(replace(whole, body=start)).problem.code in ("connection_lost", "bad_response")


def test_stall(line):
    line.ask()  # so that what comes before a call is not what runs out of time
    assert verdict(line.failure(line.dialect.stalls(), timeout=0.3)) == ("model_timeout", Recovery.BACK_OFF)
    wait_until(lambda: all(call.disconnected_at for call in line.model.calls[1:]))


def test_a_reply_that_arrives_while_the_computer_sleeps_is_kept(line):
    asleep, awake = threading.Event(), threading.Event()

    async def sleep():
        asleep.set()
        awake.wait()  # nothing else on the event loop runs meanwhile

    line.answers(replace(line.dialect.says(MEMORY), after=asleep))
    asking = line.start(timeout=0.8)
    line.model.wait_for_calls(1)
    line.transport.start(sleep(), 60)
    wait_until(lambda: line.model.calls[0].answered and time.time() > line.model.calls[0].at + 0.9)
    awake.set()
    assert asking.result().text == MEMORY


def test_cancel(line):
    line.answers(line.dialect.stalls())
    asking = line.start()
    line.model.wait_for_calls(1)
    asking.cancel()
    wait_until(lambda: line.model.calls[0].disconnected_at)


@pytest.mark.parametrize("body", [b"<html>Welcome</html>", b"[]", b"", {"choices": [7], "candidates": "no"}])
def test_a_stranger_is_not_taken_for_a_model(line, body):
    assert line.failure(Answer(body)).problem.code == "bad_response"


def test_a_schema_is_reduced_to_the_providers_subset(line):
    line.ask(schema=NESTED)
    facts = line.dialect.schema_in(line.body)["properties"]["facts"]
    kind, text = facts["items"]["properties"].values()
    assert (kind["enum"], facts["items"]["additionalProperties"]) == (["event", "bond"], False)
    counts, lengths = {"anthropic": (False, False), "gemini": (True, False)}.get(line.dialect.name, (True, True))
    assert facts.get("maxItems") == 12 if counts else ("maxItems" not in facts and "12" in facts["description"])
    assert text.get("maxLength") == 300 if lengths else ("maxLength" not in text and "300" in text["description"])


def test_a_schema_is_sent_only_when_wanted(line):
    line.ask(schema=None)
    line.fields["structured_output"] = False
    line.ask()
    assert [line.dialect.schema_in(call.body) for call in line.model.calls] == [None, None]


def test_rejected_fields_are_dropped_and_remembered(line):
    line.fields["temperature"] = 0
    rejects = line.dialect.rejects
    line.answers(
        rejects("temperature is deprecated."), rejects("A schema is not supported."), line.dialect.says(MEMORY)
    )
    line.ask()
    line.ask()
    sent = [
        ("temperature" in json.dumps(call.body), bool(line.dialect.schema_in(call.body))) for call in line.model.calls
    ]
    assert sent == [(True, True), (False, True), (False, False), (False, False)]
    assert {name.removeprefix("scripted: ") for name in line.rejected} == {"temperature", "response_format"}


@pytest.mark.parametrize(
    "words",
    ["Request contains an invalid argument.", "The compiled grammar is too large. Simplify your tool schemas."],
    ids=["unexplained", "too large"],
)
@pytest.mark.parametrize("refused", ["maxItems", "long_term"])
def test_a_schema_that_is_too_large_gives_way_step_by_step_and_alone(line, words, refused):
    def script(call):
        schema = json.dumps(line.dialect.schema_in(call.body))
        return line.dialect.rejects(words) if "long_term" in schema and refused in schema else line.dialect.says(MEMORY)

    line.model.script = script
    line.ask(schema=EXTRACTION_SCHEMA)
    assert bool(line.dialect.schema_in(line.body)) is (refused == "maxItems")
    known = len(line.model.calls)
    line.ask(schema=schemas.reduced(EXTRACTION_SCHEMA, schemas.SHAPE | schemas.COUNTS))
    line.ask(schema=NESTED)
    assert len(line.model.calls) == known + 2
    facts = line.dialect.schema_in(line.body)["properties"]["facts"]
    assert facts.get("maxItems") == (None if line.dialect.name == "anthropic" else 12)


def test_a_field_is_not_blamed_if_doing_without_does_not_help(line):
    assert line.failure(line.dialect.rejects("Bad schema, or something.")).problem.code == "request_rejected"
    assert line.rejected == set()


def test_extra_headers_and_fields_are_always_sent(line):
    line.fields |= {"extra_headers": {"X-Gate": "Token gate-0123456789abcdef"}, "extra_body": {"route": {"via": "eu"}}}
    failure = line.failure(line.dialect.rejects("Unknown route for gate-0123456789abcdef."))
    assert failure.problem.message.endswith("Unknown route for [key].")
    assert all(call.body["route"] == {"via": "eu"} for call in line.model.calls)
    assert all("gate-" in call.headers["x-gate"] for call in line.model.calls + line.model.visits)


def test_models_and_context_size_are_learnt_without_a_call(line):
    offered = ["scripted"] if line.dialect.name == "sillytavern" else ["scripted", "other"]
    assert [model.id for model in line.learn("models")] == offered
    assert line.learn("context_size") == line.dialect.context_tokens
    assert line.model.calls == []
