import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.books.memory_reply import read_memory
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import read_text
from tests.support.chats import fixture, records

SAMPLES = records(fixture("model-replies.jsonl"))
MEMORY = {"title": "The Toll", "content": "Maren paid the toll twice.", "keywords": ["Maren", "toll"]}
PLAIN = json.dumps(MEMORY)


def outcome(text, finish="complete"):
    try:
        return read_memory(Reply(text, finish)).model_dump()
    except ModelFailure as failure:
        return failure.problem.code


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["kind"])
def test_every_sampled_shape(sample):
    result = outcome(sample["reply"], "cut_off" if sample["finish_reason"] == "length" else "complete")
    assert (result if isinstance(result, dict) else None) == sample["expect"]


@pytest.mark.parametrize(
    "text",
    [
        f"<thinking>It's about {{tolls}}, isn't it?</thinking>{PLAIN}",
        f'<think>Try {{"title": "Draft", "content": "unfinished</think>\n{PLAIN}',
        f'Perhaps {{"title": "Draft", "content": "Too vague.", "keywords": []}}?</think>{PLAIN}',
        f'[THINK]hm[/THINK]{PLAIN}<think>Or {{"title": "B", "content": "Worse one.", "keywords": []}}</think>',
        f"Here's {{char}}'s memory: {PLAIN} Use {{curly}} braces next time?",
        f'{{"title": "...", "content": "...", "keywords": ["..."]}}\n{PLAIN}',
        f'{PLAIN}\nFormat used: {{"title": "string", "content": "string", "keywords": ["string"]}}',
        f'{{"status": "ok", "data": {{"memories": [{PLAIN}]}}}}',
        json.dumps(PLAIN),
        f"\ufeff{PLAIN}<|im_end|>",
        str(MEMORY),
        '{title: "The Toll", content: "Maren paid the toll twice.", keywords: ["Maren", "toll", "TOLL"]}',
        '{"Title": "The Toll" /* short */, "Memory_Content": "Maren paid the toll twice.", "Tags": "Maren; toll"}',
        '{\n"title": "The Toll"\n"content": "Maren paid the toll twice."\n"keywords": ["Maren", "toll"]\n}',
    ],
)
def test_other_ways_to_say_the_same(text):
    assert outcome(text) == MEMORY


@pytest.mark.parametrize(
    "content",
    [
        'She said "yes", then "no", and left.',
        'He wrote "done"',
        'The sign read "Closed": nobody knew why.',
        "See http://ferry.example // or don't, it's {odd,} anyway.",
        "First line.\n\n\tSecond line, with a </think> in it.",
        "I can't forgive him, Maren thought.",
    ],
)
def test_repairs_never_change_the_text(content):
    assert outcome(f'{{"title": "T", "content": "{content}", "keywords": ["k",],}}')["content"] == content


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"<think>I would say {PLAIN} but let me", "reply_cut_off"),
        (f"<think>{PLAIN}</think>", "reply_empty"),
        (f"<|channel|>analysis<|message|>{PLAIN}<|end|>", "reply_cut_off"),
        (f'{{"memory": {PLAIN}', "reply_cut_off"),
        (json.dumps(MEMORY | {"content": "I'm sorry, but I cannot summarize explicit content."}), "reply_refused"),
        (json.dumps(MEMORY | {"content": "<summary of the scene>"}), "reply_placeholder"),
        (json.dumps(MEMORY | {"content": "Detailed summary goes here"}), "reply_placeholder"),
        (json.dumps(MEMORY | {"title": "<title>"}), "reply_placeholder"),
        (json.dumps(MEMORY | {"content": "Maren:"}), "reply_placeholder"),
        (json.dumps([MEMORY, MEMORY | {"content": "Then she left."}]), "reply_malformed"),
        ("Title: a short title\nSummary: two sentences\nKeywords: names", "reply_malformed"),
    ],
)
def test_what_is_never_saved(text, code):
    assert outcome(text) == code


def test_no_proper_prefix_of_a_reply_is_accepted():
    text = json.dumps({"keywords": ["a"], "title": "T", "content": 'She drew a "}" and said "no".'}, indent=1)
    assert all(isinstance(outcome(text[:length]), str) for length in range(len(text)))


def test_missing_keywords_are_taken_from_the_content():
    assert "Tallow" in outcome('{"title": "T", "content": "They reached Tallow by dusk."}')["keywords"]


def test_plain_text_loses_its_reasoning_and_fence():
    assert read_text(Reply("<think>hm</think>\n```markdown\n- a key\n```")) == "- a key"


@given(st.lists(st.sampled_from([*"{}[]\",:'\\“”： \n", "title", "content", "<think>", "</think>", "//", PLAIN])))
def test_any_text_is_a_memory_or_a_coded_failure(pieces):
    assert outcome("".join(pieces))
