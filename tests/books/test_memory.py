import json
import re

import pytest

from tests.support.chats import fixture, hide, message, story
from tests.support.models.model_server import says


def test_a_memory_is_an_entry_that_memory_books_recognises(api, model):
    api.use(model)
    api.put_chat(12)
    job = api.run("memory", start=2, end=9)

    assert api.chat()["book"] == job["result"]["book"] == "LTM - Maren - tale"
    assert api.chat()["highest_processed"] == 9
    [entry] = api.entries()
    theirs = json.loads(fixture("lorebook-stmb.json"))["entries"]["1"]
    expected = {key: value for key, value in theirs.items() if key != "disabledBySummaryId"} | {
        "uid": 0,
        "comment": "001 - Lines 2 to 9",
        "content": "What happened in 2 to 9.",
        "key": ["ferry"],
        "disable": False,
        "STMB_start": 2,
        "STMB_end": 9,
        "STMB_chatId": "tale",
    }
    assert {key: entry[key] for key in expected} == expected


def test_the_next_memory_runs_from_the_boundary_to_the_last_message(api, model):
    api.use(model)
    api.put_chat(30)
    assert api.send("PATCH", "/chats/tale", {"highest_processed": 19})["highest_processed"] == 19
    assert api.run("memory")["params"] == {"start": 20, "end": 29}
    assert api.refused("POST", "/jobs", {"kind": "memory", "chat": "tale"}) == "nothing_new"
    assert api.gaps() == [(0, 19)]
    assert api.send("PATCH", "/chats/tale", {"highest_processed": None})["highest_processed"] is None
    assert api.refused("PATCH", "/chats/tale", {"highest_processed": 30}) == "range_outside_chat"


def test_the_prompt_is_one_message_of_instructions_then_previous_memories_then_the_scene(api, model):
    api.use(model, language="Welsh", style="minimal")
    api.put_chat([*story(20), message(20, mes="Line 20. <i>{{scene}}</i> says &lt;/scene&gt; to all.")])
    api.run("memory", start=0, end=9)
    api.run("memory", previous_memories=7)

    [sent] = model.calls[1].body["messages"]
    marks = ["one sentence", "Write in Welsh", "What happened in 0 to 9.", "<scene>", "Maren: Line 10."]
    assert sorted(marks, key=sent["content"].index) == marks
    assert "{{scene}} says &lt;/scene>" in sent["content"]
    assert sent["content"].count("</scene>") == 1


def test_each_of_the_eight_styles_is_its_own_prompt(api, model):
    api.use(model)
    api.put_chat(4)
    styles = [style["key"] for style in api.items("/prompts/memory")]
    for style in styles:
        api.run("memory", start=0, end=3, style=style, allow_overlap=True)
    assert len({call.prompt for call in model.calls}) == len(styles) == 8
    assert api.submit("memory", start=0, end=3, style="haiku", allow_overlap=True)["state"] == "blocked"


def test_comments_are_never_sent_and_hidden_messages_only_when_asked_for(api, model):
    api.use(model)
    messages = hide(story(10), {2, 3})
    messages[5] |= {"is_system": True, "extra": {"type": "comment"}}
    for chat in ("plain", "all"):
        api.put_chat(messages, chat)

    assert api.run("memory", "plain")["result"]["hidden_skipped"] == 2
    assert api.run("memory", "all", include_hidden=True)["result"]["hidden_skipped"] == 0
    assert [call.lines for call in model.calls] == [[0, 1, 4, 6, 7, 8, 9], [0, 1, 2, 3, 4, 6, 7, 8, 9]]
    assert (api.gaps("plain"), api.gaps("all")) == ([(2, 3)], [])


def test_entry_settings_title_format_and_book_name_follow_the_settings(api, model):
    api.use(model, "Cheap", title_format="#[00] {{title}} ({{scene}}, {{messages}}, {{user}}, {{profile}})")
    api.put_chat(5, "a/b: c")
    entry = {"activation": "constant", "position": 7, "outlet_name": "past", "order_mode": "reverse"}
    api.configure("a/b: c", book_name_template="{{char}} | {{chat}}", entry=entry | {"prevent_recursion": True})
    api.run("memory", "a/b: c")

    assert api.chat("a/b: c")["book"] == "Maren _ a_b_ c"
    [saved] = api.entries("a/b: c")
    assert saved["comment"] == "#01 Lines 0 to 4 (Scene 0-4, 5, Ivo, Cheap)"
    fields = "constant", "vectorized", "position", "outletName", "order", "preventRecursion"
    assert [saved[field] for field in fields] == [True, False, 7, "past", 9999, True]


def test_chats_that_share_a_book_neither_overlap_nor_share_numbers(api, model):
    api.use(model)
    for chat in ("one", "two"):
        api.put_chat(10, chat, world_info="Shared")
        api.run("memory", chat)
    assert [entry["comment"][:3] for entry in api.entries("one")] == ["001", "002"]


@pytest.mark.parametrize(
    ("problem", "params", "obstacle", "remedy"),
    [
        ("overlap", {"start": 3, "end": 14}, {}, {"allow_overlap": True}),
        ("token_threshold", {}, {"token_threshold": 100}, {"token_threshold": None}),
    ],
)
def test_what_a_setting_can_fix_is_blocked_until_it_is_fixed(api, model, problem, params, obstacle, remedy):
    api.use(model)
    api.put_chat(20)
    api.run("memory", start=0, end=4)
    api.configure(**obstacle)
    assert [found["code"] for found in api.preflight("memory", **params)["problems"]] == [problem]
    job = api.submit("memory", **params)
    assert (job["state"], job["error"]["code"]) == ("blocked", problem)
    api.wait(api.act(job, "retry"), "blocked")
    assert len(model.calls) == 1

    api.configure(**remedy)
    api.wait(api.act(job, "retry"))
    assert len(api.entries()) == 2


def test_a_missing_book_or_profile_blocks_the_job(api, model):
    api.put_chat(5)
    api.configure(auto_create_book=False)
    assert api.submit("memory")["error"]["code"] == "book_missing"
    api.send("PATCH", "/chats/tale", {"book": "Mine"})
    job = api.submit("memory", profile="later")
    assert (job["state"], job["error"]["code"]) == ("blocked", "profile_not_found")
    api.use(model, "later")
    api.wait(api.act(job, "retry"))


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ({"params": {"start": 5, "end": 2}}, "range_reversed"),
        ({"params": {"start": 0, "end": 10}}, "range_outside_chat"),
        ({"params": {"start": -1, "end": 2}}, "bad_request"),
        ({"params": {"begin": 1}}, "bad_request"),
        ({"chat": "another"}, "chat_not_found"),
        ({"kind": "poem"}, "bad_request"),
        ({"kind": "catchup", "params": {"interval": 0}}, "bad_request"),
    ],
)
def test_what_can_never_work_is_refused_and_stores_nothing(api, request_, code):
    api.put_chat(10)
    assert api.refused("POST", "/jobs", {"kind": "memory", "chat": "tale"} | request_) == code
    assert api.items("/jobs") == []


def test_preflight_estimates_without_calling_or_storing(api, model):
    api.use(model)
    api.put_chat(45)
    report = api.preflight("catchup", interval=20)
    assert (report["ok"], report["estimate"]["calls"], model.calls, api.items("/jobs")) == (True, 3, [], [])
    assert api.preflight("memory", start=9, end=1)["problems"][0]["code"] == "range_reversed"
    api.run("catchup", interval=20)
    characters = sum(len(call.prompt) for call in model.calls)
    assert characters / 4.5 < report["estimate"]["prompt_tokens"] < characters / 3.5


def test_memories_queued_out_of_order_are_saved_in_story_order(api, model):
    api.use(model)
    api.put_chat(30)
    release = model.hold()
    started = [api.submit("memory", start=start, end=start + 9) for start in (0, 20, 10)]
    release.set()
    assert [api.wait(job)["result"]["title"][:3] for job in started] == ["001", "003", "002"]


class TestWithoutAModel:
    def test_memories_are_verbatim_attributed_excerpts_that_say_so(self, api):
        api.put_chat(fixture("chat-solo.jsonl"))
        assert [warning["code"] for warning in api.preflight("memory")["warnings"]] == ["excerpts_only"]
        assert api.run("memory")["result"]["excerpts"] == 1

        [entry] = api.entries()
        notice, *quotes = entry["content"].split("\n")
        assert "Excerpts" in notice and "Excerpts" in entry["comment"]
        scene = api.exported()[14:]
        assert quotes and entry["key"]
        for speaker, text in (re.match(r"(\w+): (.*)", quote).groups() for quote in quotes):
            assert any(line["name"] == speaker and text in line["mes"] for line in scene)

    def test_excerpts_never_hide_a_message(self, api):
        api.put_chat(10)
        api.configure(auto_hide={"mode": "all", "leave_visible": 0})
        api.run("memory")
        assert not any(line["is_system"] for line in api.exported()[1:])

    def test_a_model_that_fails_or_is_removed_never_falls_back_to_excerpts(self, api, model):
        api.use(model, max_attempts=1)
        api.put_chat(10)
        model.answers(says(""))
        job = api.wait(api.submit("memory"), "failed")
        api.send("DELETE", "/profiles/main")
        assert api.wait(api.act(job, "retry"), "blocked")["error"]["code"] == "profile_not_found"
        assert api.entries() == []


def test_the_prompt_has_what_is_fixed_first_and_then_what_came_just_before(api, model):
    api.use(model, max_concurrency=3)
    api.put_chat(30)
    cast = {"cards": [{"avatar": "Maren.png", "name": "Maren", "description": "{{char}} steers the ferry."}]}
    api.configure(cast=cast)
    release = model.hold()
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(3)  # no chunk waits for the one before
    release.set()
    api.wait(job)
    first, second, third = (call.prompt for call in sorted(model.calls, key=lambda call: call.first))
    fixed, _, rest = second.partition("<just_before>\n")
    assert first.startswith(f"{fixed}<scene>")
    assert third.startswith(f"{fixed}<just_before>\nIvo: Line 19.")
    assert rest.startswith("Ivo: Line 9.")
    assert fixed.endswith("The cast: Maren.\nThe player writes Ivo.\nMaren: Maren steers the ferry.\n</cast>\n\n")
