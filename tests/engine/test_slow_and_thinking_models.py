"""Models that think for long, and servers that take one call at a time."""

import json
import threading

import pytest

from lorewright.llm.tokens import estimate_tokens
from tests.support.chats import message
from tests.support.models.dialects import BY_NAME
from tests.support.models.model_server import fails, remembers, says
from tests.support.models.provider_line import MEMORY


def thinks_for(model, tokens, most=None):
    """The model writes a memory only if its limit leaves room after that much hidden thinking."""

    def script(call):
        limit, needed = call.body["max_tokens"], tokens(call) if callable(tokens) else tokens
        if most and limit > most:
            return fails(
                400, f"max_tokens is too large: {limit}. This model supports at most {most} completion tokens."
            )
        thought = min(needed, limit)
        usage = {
            "prompt_tokens": estimate_tokens(call.prompt),
            "completion_tokens": min(needed + 100, limit),
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        return remembers(call, usage=usage) if needed + 100 <= limit else says("", "length", usage=usage)

    model.script = script


def limits(model):
    return [call.body["max_tokens"] for call in model.calls]


def test_room_for_thinking_is_learnt_and_later_calls_start_with_it(api, model):
    api.use(model)
    api.put_chat(8)
    thinks_for(model, 9000)
    api.run("memory", start=0, end=3)
    api.run("memory")
    assert limits(model) == [4000, 16_000, 22_000]


def test_the_room_is_given_up_as_far_as_the_model_cannot_write_that_much(api, model):
    api.use(model)
    api.put_chat(8)
    thinks_for(model, 9000, most=16_384)
    api.run("memory", start=0, end=3)
    assert api.run("memory")["usage"]["calls"] == 1
    assert limits(model)[2:] == [22_000, 13_000]


@pytest.mark.parametrize(("fields", "tried"), [({}, [4000, 16_000, 40_000]), ({"max_tokens": 500}, [500, 1000])])
def test_endless_thinking_is_paid_for_only_so_far(api, model, fields, tried):
    api.use(model, **fields)
    api.put_chat(4)
    thinks_for(model, 1_000_000)
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == "reply_cut_off"
    assert limits(model) == tried


def test_a_chunk_is_split_if_it_leaves_no_room_to_think(api, model):
    api.use(model, context_tokens=8000)
    api.put_chat([message(n, mes=f"Line {n}. " + "The ferry creaks on. " * 110) for n in range(8)])
    thinks_for(model, 3500)
    api.run("catchup", interval=8)
    assert api.ranges() == [(0, 3), (4, 7)]


def test_an_answer_inside_the_thinking_costs_one_call_and_no_attempt(api, model):
    api.use(model, max_attempts=1)
    api.put_chat(8)
    misplaced = BY_NAME["openai"].says("", thinking=True)
    model.script = lambda call: misplaced if "response_format" in call.body else says(MEMORY)
    job = api.run("memory", start=0, end=3)
    api.run("memory")
    assert (job["attempts"], job["usage"]["calls"]) == (1, 2)
    assert ["response_format" in call.body for call in model.calls] == [True, False, False]


def test_calls_that_time_out_in_a_one_slot_servers_queue_narrow_the_connection(api, model):
    api.use(model, timeout_seconds=1, max_attempts=1)
    api.put_chat(32)
    all_sent, never = threading.Event(), threading.Event()

    def one_slot(call):
        """A call that finds the slot taken would get its turn only after its timeout."""
        if len(model.calls) == 3:
            all_sent.set()
        return remembers(call, after=never if model.in_flight else all_sent)

    model.script = one_slot
    api.run("catchup", interval=2)
    assert len(api.ranges()) == 16
    assert api.get("/queue")["connections"][0]["narrowed_to"] == 1
    assert sum(call.answered for call in model.calls) == 16
    assert len(model.calls) <= 16 + 3 + 2, json.dumps([call.lines for call in model.calls])
