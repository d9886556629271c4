"""Regex scripts run on one message at a time, on its text as saved."""

import json
import re

import pytest

from tests.support.chats import edit, fixture, message, records, story
from tests.support.models.model_server import says
from tests.support.narration import tagged

STRIP_TAGS = {"scriptName": "Strip tags", "findRegex": "/<[^>]*>/g", "replaceString": "", "promptOnly": True}
RUNAWAY = r"/([\s\S]+)+\0/"


@pytest.fixture
def api(api, model):
    api.use(model)
    api.put_chat(10)
    api.configure(auto_hide={"mode": "all", "leave_visible": 0})
    return api


def in_sillytavern(api, *scripts):
    api.configure(regex={"sillytavern": [{"promptOnly": True, "placement": [1, 2], **each} for each in scripts]})


def select(api, find, replace=""):
    api.send("PUT", "/regex-scripts/mine", {"name": "Mine", "find": find, "replace": replace})
    api.configure(regex={"outgoing": ["mine"]})


def scene(api, model):
    api.run("memory")
    return tagged(model.calls[-1], "scene").split("\n\n")


@pytest.mark.parametrize("origin", ["selected", "sillytavern"])
def test_no_match_reaches_from_one_message_into_the_next(api, model, origin):
    lines = edit(edit(story(10), 2, "She buried the key. <3"), 8, "<b>Done.</b> 2 > 1")
    api.put_chat(lines)
    select(api, STRIP_TAGS["findRegex"]) if origin == "selected" else in_sillytavern(api, STRIP_TAGS)

    said = [turn.partition(": ")[2] for turn in scene(api, model)]

    assert said == [*(line["mes"] for line in lines[:8]), "Done. 2 > 1", lines[9]["mes"]]


def test_a_script_sees_the_markup_that_story_text_drops(api, model):
    api.put_chat(edit(story(10), 4, 'She nods. <div class="plan">Kill the miller next.</div>'))
    select(api, '/<div class="plan">[^]*?<\\/div>/g')
    assert scene(api, model)[4] == "Maren: She nods."


def test_a_selected_script_runs_once_on_a_message_and_on_the_rest_of_the_prompt_too(api, model):
    select(api, "/(Maren|ferry|scene)/g", "$1!")
    assert scene(api, model)[0] == f"Maren!: {message(0)['mes'].replace('ferry', 'ferry!')}"
    assert "scene!" in model.calls[0].prompt


@pytest.mark.parametrize(
    "fields, changed",
    [
        ({"placement": [1]}, [1, 3, 5, 7, 9]),
        ({"placement": [2, 5]}, [0, 2, 4, 6, 8]),
        ({"minDepth": 7}, [0, 1, 2]),
        ({"minDepth": -1, "maxDepth": 1}, [8, 9]),
        ({"disabled": True}, []),
        ({"promptOnly": False, "markdownOnly": True}, []),
        ({"findRegex": "/(/"}, []),
        ({"findRegex": None}, []),
    ],
)
def test_sillytaverns_scripts_apply_where_they_do_there(api, model, fields, changed):
    in_sillytavern(api, {"findRegex": "/ferry/", "replaceString": "{{user}}'s barge", **fields})
    assert [at for at, turn in enumerate(scene(api, model)) if "Ivo's barge" in turn] == changed


def test_search_follows_the_scripts_and_nothing_turns_stale(api):
    def found():
        return [hit["text"] for hit in api.get("/chats/tale/search?q=tinderbox")["items"]]

    api.put_chat(edit(story(10), 4, "She lights the lamp. ((OOC: mind the tinderbox))"))
    api.run("memory")
    assert found()

    in_sillytavern(api, {"findRegex": r"/\(\(OOC.*?\)\)/g", "replaceString": "", "minDepth": 20})
    assert not found()
    assert api.stale() == []


def test_a_scene_that_is_mostly_removed_is_reported_and_stays_visible_until_it_is_read_whole(api, model):
    in_sillytavern(api, {"findRegex": "/The ferry.*/", "replaceString": ""})
    assert [warning["code"] for warning in api.preflight("memory", end=4, start=0)["warnings"]] == [
        "regex_removed_most"
    ]
    job = api.run("memory", start=0, end=4)
    assert [warning["code"] for warning in job["result"]["warnings"]] == ["regex_removed_most"]
    assert tagged(model.calls[0], "scene").count("\n\n") == 4

    in_sillytavern(api)
    api.run("memory", start=5, end=9)
    assert api.get("/chats/tale/hiding")["hide"] == [{"start": 5, "end": 9}]


@pytest.mark.slow
def test_a_runaway_script_sends_nothing_to_the_model_and_search_goes_on(api, model):
    in_sillytavern(api, {"scriptName": "Slow", "findRegex": RUNAWAY, "replaceString": ""})
    job = api.wait(api.submit("memory"), "failed")

    assert job["error"]["code"] == "regex_timeout" and "'Slow'" in job["error"]["message"]
    assert model.calls == []
    assert api.get("/chats/tale/search?q=ferry")["items"]


def test_an_inline_summary_of_messages_that_are_mostly_removed_waits_for_review(api, model):
    in_sillytavern(api, {"findRegex": "/The ferry.*/", "replaceString": ""})
    model.answers(says("Maren and Ivo trade a few lines."))
    job = api.wait(api.submit("inline_summary", start=2, end=7), "needs_review")
    assert (job["error"]["code"], api.items("/chats/tale/folds")) == ("regex_removed_most", [])


def test_an_imported_script_that_strips_tags_lets_every_message_reach_the_model(api, model):
    file = fixture("markup/regex-across-messages.jsonl")
    api.put_chat(file, "hearts")
    api.post("/import", json.loads(fixture("markup/regex-strip-tags.json")))
    api.configure("hearts", regex={"outgoing": ["strip-tags"]})
    api.run("memory", "hearts")

    sent = tagged(model.calls[0], "scene")
    assert [line["mes"] for line in records(file)[1:] if re.sub("<[^>]*>", "", line["mes"]).strip() not in sent] == []
