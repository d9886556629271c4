"""What fuzzing and reading have found. At these sizes, each slow input would take hours if its fault came back."""

import json

import pytest

from lorewright.books.memory_reply import read_memory
from lorewright.chats.messages import Line
from lorewright.chats.scene_breaks import is_break
from lorewright.errors import Invalid
from lorewright.formats.smart_memory import read_chat_state
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from tests.support.extraction import add, path_of
from tests.support.files import read_chat

MEMORY = json.dumps({"title": "Fog", "content": "The ferry was late."})


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"keywords": ["a"' + "\n" * 190_000 + "!", "reply_cut_off"),
        ("//{\n" * 200_000 + "!", "reply_malformed"),
        ("{a:1}" * 1_600_000, "reply_cut_off"),
        ('{"a":1,}' * 20_000, "reply_malformed"),
        ('{"a"' * 200_000 + ":", "reply_cut_off"),
        ("{" + "a:b," * 49_000 + "}", "reply_malformed"),
        ("{a:" + "(" * 190_000 + "}", "reply_malformed"),
    ],
    ids=[
        "blank lines",
        "braces in comments",
        "many loose objects",
        "many broken objects",
        "many openings",
        "bare words",
        "parentheses",
    ],
)
def test_a_model_that_is_stuck_in_a_loop(text, code):
    with pytest.raises(ModelFailure) as failure:
        read_memory(Reply(text))
    assert failure.value.problem.code == code


def test_a_loose_answer_after_endless_thinking_is_still_repaired():
    thinking = '<think>{"draft": oops ' + "Hm. " * 100_000 + "</think>"
    assert read_memory(Reply(thinking + MEMORY.replace("}", ",}"))).title == "Fog"


def test_a_text_file_of_blank_lines():
    with pytest.raises(Invalid, match="not a SillyTavern chat"):
        read_chat(b"Notes" + b"\n" * 1_000_000 + b"End")


def test_a_message_that_opens_with_a_very_long_rule():
    assert not is_break(Line({"mes": "Before."}), Line({"mes": "_" * 1_000_000 + "!"}))


def test_smart_memory_with_very_many_state_cards():
    cards = {f"boat {n}|object": {"condition": "wet"} for n in range(50_000)}
    assert len(read_chat_state("tale", {"state_ledger": cards}).records) == 50_000


@pytest.mark.parametrize("link", ["replaces", "contradicts", "merges"])
def test_a_link_must_name_another_fact(target, link):
    api = target.api
    older, fact = add(api, "Odo keeps bees."), add(api, "Odo keeps wasps.")
    for id_ in (fact["id"], "nothing", target.things["fold"][0]):
        assert api.refused("PATCH", path_of(fact), {link: [id_]}) == "bad_fact"
    assert api.refused("POST", "/chats/tale/facts", {"tier": "arcs", "text": "Why?", link: ["nothing"]}) == "bad_fact"
    assert api.refused("PATCH", path_of(older), {"merges": [fact["id"]]}) == "bad_fact"
    assert api.send("PATCH", path_of(fact), {link: [older["id"]]})["status"] == "active"


def test_the_bookkeeping_of_a_summary_cannot_be_written_by_hand(target):
    api, junk = target.api, {"extra": {"through": []}}
    summary = add(api, "They landed.", "summary")
    assert api.refused("PATCH", path_of(summary), junk) == "bad_fact"
    assert api.refused("POST", "/chats/tale/facts", {"tier": "canon", "text": "So it was."} | junk) == "bad_fact"
