import json

import pytest

from tests.support.chats import edit, fixture, story
from tests.support.models.model_server import says

RUNAWAY = r"/([\s\S]+)+\0/"


@pytest.fixture
def api(api, model):
    api.use(model)
    api.put_chat(10)
    return api


def select(api, direction, **scripts):
    for key, (find, replace) in scripts.items():
        api.send("PUT", f"/regex-scripts/{key}", {"name": key, "find": find, "replace": replace})
    api.configure(regex={direction: list(scripts)})


def test_scripts_run_in_the_chosen_order_and_the_raw_reply_is_kept(api, model):
    select(api, "outgoing", second=("/estuary/g", "bay"), first=("/bay/g", "{{char}}'s sound"))
    select(api, "incoming", tidy=("/What (happened)/", "It $1"))
    job = api.run("memory")

    assert model.calls[0].prompt.count("crosses the Maren's sound") == 10
    assert api.entries()[0]["content"] == "It happened in 0 to 9."
    [call] = api.items(f"/jobs/{job['id']}/calls")
    assert call["prompt"] == model.calls[0].prompt
    assert "What happened" in call["reply"]


def test_a_selected_script_runs_though_sillytavern_has_it_disabled(api, model):
    api.post("/import", json.loads(fixture("regex-script-export.json")) | {"disabled": True})
    api.put_chat(edit(story(10), 3, "Cast off! ((ooc: back in five))"))
    api.configure(regex={"outgoing": ["strip-asides"]})
    api.run("memory")

    assert "Cast off!" in model.calls[0].prompt
    assert "back in five" not in model.calls[0].prompt


@pytest.mark.slow
def test_a_runaway_script_fails_only_its_job_and_loses_no_reply(api, model):
    select(api, "incoming", slow=(RUNAWAY, ""))
    api.put_chat(10, "other")
    job = api.submit("memory")
    model.wait_for_calls(1)
    api.run("memory", "other")

    job = api.wait(job, "failed")
    assert (job["error"]["code"], job["attempts"]) == ("regex_timeout", 1)
    assert "'slow'" in job["error"]["message"]

    select(api, "incoming", slow=("/happened/", "befell"))
    api.wait(api.act(job, "retry"))
    assert api.entries()[0]["content"] == "What befell in 0 to 9."
    assert len(model.calls) == 2


def test_a_script_that_ruins_a_good_reply_does_not_buy_another(api, model):
    select(api, "incoming", greedy=("/[^]+/", ""))
    job = api.wait(api.submit("memory"), "failed")
    assert job["error"]["code"] == "regex_broke_reply"

    api.configure(regex={"incoming": []})
    api.wait(api.act(job, "retry"))
    assert len(model.calls) == 1


def test_a_script_can_rescue_a_reply_and_a_bad_reply_is_still_asked_for_again(api, model):
    select(api, "incoming", shape=(r"/^TITLE (.+)\n(.+)$/", '{"title": "$1", "content": "$2", "keywords": ["toll"]}'))
    model.answers(says('TITLE {"\n"'), says("TITLE The toll\nIvo paid in salt."))
    api.run("memory")
    assert api.entries()[0]["content"] == "Ivo paid in salt."
    assert len(model.calls) == 2


def test_nothing_is_sent_when_an_outgoing_script_is_missing_or_empties_the_prompt(api, model):
    api.configure(regex={"outgoing": ["private"]})
    job = api.wait(api.submit("memory"), "blocked")
    assert job["error"]["code"] == "regex_script_not_found"

    select(api, "outgoing", private=("/[^]+/", " "))
    assert api.wait(api.act(job, "retry"), "failed")["error"]["code"] == "regex_emptied_prompt"
    assert model.calls == []


def test_a_script_can_be_tried_and_a_broken_one_is_not_saved(api):
    script = {"name": "Names", "find": "/{{user}}/g", "replace": "<$0>", "substitute": "escaped"}
    assert api.post("/regex-scripts/try", {"script": script, "text": "Ivo rows", "chat": "tale"}) == {
        "text": "<Ivo> rows"
    }
    assert api.refused("PUT", "/regex-scripts/names", script | {"find": "/(/"}) == "regex_invalid"
    assert api.items("/regex-scripts") == []
