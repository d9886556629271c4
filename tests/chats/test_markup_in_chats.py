"""Markup reaches no prompt, excerpt, search result or recalled passage."""

import json

import pytest

from tests.support.chats import fixture, message, records, story
from tests.support.extraction import extractions, finds, read_all

NOISE = ("Georgia", "Health", "drizzle", "poison", "base64,", "9bFlIkpY", "{{", "<div", "<think")


def put(api, name):
    api.http.put(f"/chats/{name}", content=fixture(f"markup/{name}.jsonl")).raise_for_status()


def excerpts(api, chat):
    api.run("catchup", chat, interval=10)
    return [(entry["comment"], entry["content"], entry["key"]) for entry in api.entries(chat)]


@pytest.mark.parametrize("name", ["panel-html", "think-in-message"])
def test_excerpts_are_those_of_the_same_story_without_markup(api, name):
    put(api, "plain")
    put(api, name)
    assert excerpts(api, name) == excerpts(api, "plain")


@pytest.mark.parametrize("name", ["panel-html", "think-in-message", "base64-image", "greeting-macros"])
def test_markup_reaches_no_excerpt_search_or_prompt_and_the_export_keeps_it(api, model, name):
    put(api, name)
    seen = [excerpts(api, name), api.items(f"/chats/{name}/search", q="brass key poison Health whistle", k=30)]
    assert not {"char", "user"} & {key for _, _, keys in seen[0] for key in keys}
    api.use(model)
    api.run("memory", name, start=0, end=29, allow_overlap=True)
    assert "Maren buried the brass key" in model.calls[0].prompt
    everything = json.dumps([seen, model.calls[0].prompt.partition("<scene>")[2]])
    assert [word for word in NOISE if word in everything] == []
    assert api.exported(name)[1:] == records(fixture(f"markup/{name}.jsonl"))[1:]


def test_a_turn_with_nothing_in_it_recalls_no_panel(api):
    reply = records(fixture("markup/panel-html.jsonl"))[1:]
    api.put_chat([*reply, message(31, mes="Good night.")])
    api.get("/chats/tale/search", q="key")
    assert api.post("/chats/tale/context", {"visible_from": 28})["blocks"] == []


def test_a_panel_that_begins_to_recur_leaves_the_index_and_extraction_reads_the_newest(api, model):
    lines = [message(n, mes=f"Line {n}." + ("" if n % 2 else f"\n\nHealth: 9{n}\nWeather: drizzle")) for n in range(6)]
    api.put_chat(lines[:2])
    assert api.items("/chats/tale/search", q="drizzle")
    api.put_chat(lines)
    assert api.items("/chats/tale/search", q="drizzle") == []

    api.use(model)
    model.script = finds({})
    read_all(api)
    assert [call.prompt.count("Health: ") for call in extractions(model)] == [1]
    assert "<status_panel>\nAfter Maren's message 4:\nHealth: 94\n" in extractions(model)[0].prompt


def test_a_picture_of_any_size_is_left_out_and_its_caption_kept(api, model):
    api.use(model)
    api.put_chat([message(0, mes=f"Look. ![the mill](data:image/png;base64,{'QUJD' * 600_000})"), message(1)])
    api.run("memory")
    assert "Maren: Look. the mill\n" in model.calls[0].prompt


def test_a_tool_call_leaves_no_gap(api):
    put(api, "tool-call")
    api.run("catchup", "tool-call", interval=10)
    assert api.gaps("tool-call") == []


def test_a_text_exports_panel_lines_are_no_speakers(api):
    api.http.put("/chats/tale", content=fixture("markup/text-export-status.txt")).raise_for_status()
    assert [each["speaker"] for each in api.items("/chats/tale/messages")] == ["Ivo", "Maren", "Ivo", "Maren"]


def test_an_attachment_is_read_before_its_message_is_hidden(api, model):
    api.use(model)
    lines = story(8)
    lines[1]["extra"] = {"files": [{"url": "/user/files/1.txt", "text": "Meet me at the mill."}]}
    lines[3]["extra"] = {"files": [{"url": "/user/files/2.txt"}]}
    api.put_chat(lines)
    api.configure(auto_hide={"mode": "all", "leave_visible": 2})
    api.run("memory")
    assert "Meet me at the mill." in model.calls[0].prompt
    assert api.get("/chats/tale/hiding")["hide"] == [{"start": 0, "end": 2}, {"start": 4, "end": 5}]
