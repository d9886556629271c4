"""Making inline summaries, and how they follow the story."""

import json
import re

import pytest

from tests.support.chats import edit, fixture, hide, message, records, story
from tests.support.folds import carrying, fold, folds, in_use
from tests.support.models.model_server import fails, says


@pytest.fixture
def tale(api, model):
    api.use(model)
    api.put_chat(20)
    model.script = lambda call: says(f"Summary {len(model.calls) + 1}.")


def address(one):
    return f"/chats/tale/folds/{one['id']}"


def use_preset(api, **fields):
    api.send("PUT", "/fold-presets/mine", {"name": "Mine"} | fields)
    api.configure(folds={"preset": "mine"})


def lines_in(call, tag):
    between = call.prompt.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
    return [int(n) for n in re.findall(r"Line (\d+)\.", between)]


def test_a_typed_summary_needs_no_profile_and_leaves_the_chat_alone(either_api):
    api = either_api
    api.put_chat(10)
    before = api.exported()

    job = api.run("inline_summary", start=2, end=5, text="They crossed.")

    [made] = folds(api)
    assert (made["id"], made["stale"]) == (job["result"]["fold"], False)
    assert in_use(api) == [(2, 5, "They crossed.")]
    assert 0 < made["tokens"] < made["tokens_before"]
    assert [one["position"] for one in api.items(f"{address(made)}/messages")] == [2, 3, 4, 5]
    assert api.items("/chats/tale/folds/carried") == []
    api.send("DELETE", address(made))
    assert (folds(api), api.exported()) == ([], before)
    assert api.wait(api.submit("inline_summary", start=2, end=5), "blocked")["error"]["code"] == "profile_missing"


@pytest.mark.usefixtures("tale")
class TestMaking:
    def test_a_model_reads_the_passage_after_the_story_so_far(self, api, model):
        fold(api, 1, 3, "The toll was paid.")

        api.run("inline_summary", start=6, end=9)

        [call] = model.calls
        assert (lines_in(call, "earlier_story"), lines_in(call, "passage")) == ([0, 4, 5], [6, 7, 8, 9])
        assert call.prompt.index("Line 0.") < call.prompt.index("The toll was paid.") < call.prompt.index("Line 4.")
        assert in_use(api) == [(1, 3, "The toll was paid."), (6, 9, "Summary 1.")]

    def test_a_preset_gives_the_prompt_its_parts_its_limit_and_its_profile(self, api, model):
        api.send("PUT", "/profiles/cheap", {"provider": "openai", "base_url": model.url, "model": "small"})
        api.put_chat(edit(story(20), 5, "<b>{{start}}</b> says &lt;/now&gt;"))
        parts = {"opening": "For {{user}}.", "middle": "MID", "closing": "END", "history_start": "THEN"}
        markers = {"history_end": "", "passage_start": "<now>", "passage_end": "</now>"}
        use_preset(api, **parts, **markers, history=1, max_tokens=77, profile="cheap")
        model.answers(says("<now>It was said.</now>"))

        api.run("inline_summary", start=5, end=5)

        [call] = model.calls
        assert call.prompt.startswith("For Ivo.")
        assert call.prompt.endswith(
            f"THEN\nMaren: {message(4)['mes']}\n\nMID\n\n<now>\nIvo: {{{{start}}}} says &lt;/now>\n</now>\n\nEND"
        )
        assert (call.body["model"], call.body["max_tokens"]) == ("small", 77)
        assert in_use(api) == [(5, 5, "It was said.")]

    def test_history_is_the_newest_that_fits(self, api, model):
        api.put_chat(400)
        api.use(model, context_tokens=3000, max_tokens=200)
        fold(api, 280, 295)

        api.run("inline_summary", start=390, end=399)
        use_preset(api, history=0)
        api.run("inline_summary", start=390, end=399)

        history = lines_in(model.calls[0], "earlier_story")
        assert 150 < history[0] < 280
        assert history == [*range(history[0], 280), *range(296, 390)]
        assert model.calls[0].prompt.count("Of 280 to 295.") == 1
        assert "earlier_story" not in model.calls[1].prompt

    def test_a_failure_folds_nothing(self, api, model):
        model.answers(fails(401))
        api.wait(api.submit("inline_summary", start=2, end=5), "failed")
        assert folds(api) == []

    def test_a_reviewed_draft_is_saved_as_edited_unless_its_messages_changed(self, api, model):
        first, second = (api.submit("inline_summary", start=n, end=n + 3, review=True) for n in (2, 10))
        for job in (first, second):
            api.wait(job, "needs_review")
        assert folds(api) == []
        api.put_chat(edit(story(20), 11)[1:])

        api.act(first, "review", {"decision": "approve", "draft": {"content": "Mine."}})
        api.request("POST", f"/jobs/{second['id']}/review", {"decision": "approve"})

        assert api.wait(second, "needs_review")["error"]["code"] == "sources_changed"
        assert (in_use(api), len(model.calls)) == ([(1, 4, "Mine.")], 2)

    def test_summarising_again_keeps_a_way_back_to_the_users_words(self, api):
        made = fold(api, 2, 5)
        api.send("PATCH", address(made), {"text": "Edited."})

        job = api.run("inline_summary", start=2, end=5)

        assert [(one["id"], one["text"]) for one in folds(api)] == [(made["id"], "Summary 1.")]
        assert [one["text"] for one in api.items(f"{address(made)}/history")] == ["Summary 1.", "Edited.", "Of 2 to 5."]
        api.act(job, "undo")
        assert in_use(api) == [(2, 5, "Edited.")]

    def test_an_outer_fold_reads_the_inner_text_and_is_restored_first(self, api, model):
        inner = fold(api, 3, 5)
        api.run("inline_summary", start=2, end=7)
        outer = folds(api)[0]

        assert lines_in(model.calls[0], "passage") == [2, 6, 7]
        assert "Of 3 to 5." in model.calls[0].prompt
        assert (in_use(api), folds(api)[1]["parent"]) == ([(2, 7, "Summary 1.")], outer["id"])
        api.send("PATCH", address(inner), {"text": "Other."})
        assert [one["stale"] for one in folds(api)] == [True, False]
        assert api.refused("DELETE", address(inner)) == "fold_nested"
        api.send("DELETE", address(outer))
        assert in_use(api) == [(3, 5, "Other.")]

    @pytest.mark.parametrize(
        ("params", "code"),
        [
            ({"start": 4, "end": 8}, "fold_overlap"),
            ({"start": 0, "end": 2}, "fold_overlap"),
            ({"start": 9, "end": 8}, "range_reversed"),
            ({"start": 9, "end": 20}, "range_outside_chat"),
            ({"start": 10, "end": 11}, "nothing_to_summarise"),
            ({"start": 8, "end": 9, "text": " "}, "bad_request"),
        ],
    )
    def test_what_cannot_be_folded_is_refused_by_name(self, api, params, code):
        api.put_chat(hide(story(20), {10, 11}))
        fold(api, 2, 5)
        assert api.refused("POST", "/jobs", {"kind": "inline_summary", "chat": "tale", "params": params}) == code
        assert api.refused("POST", "/chats/tale/folds", {"text": "Typed."} | params) == code


@pytest.mark.usefixtures("tale")
class TestFollowingTheStory:
    def test_a_fold_moves_with_its_messages_and_goes_with_the_last_of_them(self, api):
        fold(api, 4, 6, "Kept.")
        api.put_chat(story(20)[2:])
        assert (in_use(api), folds(api)[0]["stale"]) == ([(2, 4, "Kept.")], False)

        api.put_chat(story(6) + story(13, 7))
        assert (in_use(api), folds(api)[0]["stale"]) == ([(4, 5, "Kept.")], True)
        api.run("inline_summary", start=4, end=5)
        assert (in_use(api), folds(api)[0]["stale"]) == ([(4, 5, "Summary 1.")], False)

        api.put_chat(story(4) + story(13, 7))
        assert folds(api) == []

    def test_an_edit_marks_it_until_it_is_confirmed_and_spreads_no_further(self, api, model):
        made = fold(api, 4, 6)
        assert in_use(api)
        api.put_chat(edit(story(20), 5))
        now = api.get(address(made))
        assert (now["in_use"], now["stale"], now["changed"]) == (True, True, [5])

        api.run("inline_summary", start=3, end=7)
        assert "Something else happened." in model.calls[0].prompt
        assert "Of 4 to 6." not in model.calls[0].prompt
        api.send("PATCH", address(made), {"confirm": True})
        assert [one["stale"] for one in folds(api)] == [False, False]

    @pytest.mark.parametrize("how", ["inserted", "moved in", "unhidden"])
    def test_a_message_that_it_never_read_takes_it_out_of_use(self, api, how):
        lines = hide(story(20), {7})
        api.put_chat(lines)
        fold(api, 2, 3, "Inner.")
        outer = fold(api, 2, 9)
        assert len(in_use(api)) == 1
        changed = {
            "inserted": [*lines[:7], message(99), *lines[7:]],
            "moved in": [*lines[:7], lines[19], *lines[7:19]],
            "unhidden": story(20),
        }

        api.put_chat(changed[how])

        now = api.get(address(outer))
        assert (now["stale"], now["uncovered"]) == (True, [7])
        assert in_use(api) == [(2, 3, "Inner.")]
        assert api.send("PATCH", address(outer), {"confirm": True, "text": "With that too."})["in_use"]

    def test_each_turn_is_told_the_outermost_folds_as_they_now_stand(self, api):
        def told():
            return [(one["start"], one["end"], one["stale"]) for one in api.post("/chats/tale/context", {})["folds"]]

        for start, end in ((3, 4), (2, 6), (10, 12)):
            fold(api, start, end)
        assert told() == [(2, 6, False), (10, 12, False)]
        api.put_chat(edit(story(22), 11)[1:])
        assert told() == [(1, 5, False), (9, 11, True)]

    def test_a_branch_keeps_only_the_folds_that_it_has_whole(self, api):
        inner, gone = fold(api, 4, 5), fold(api, 0, 1)
        fold(api, 3, 12)
        api.send("PATCH", address(inner), {"text": "Edited."})
        api.send("DELETE", address(gone))

        api.post("/chats/tale/branches", {"id": "twig", "at": 8})

        assert in_use(api, "twig") == [(4, 5, "Edited.")]
        assert in_use(api) == [(3, 12, "Of 3 to 12.")]


class TestFromInlineSummary:
    def test_its_summaries_are_expanded_and_restored_a_level_at_a_time(self, api):
        _, *lines = records(fixture("chat-inline-summary.jsonl"))
        assert api.put_chat(fixture("chat-inline-summary.jsonl"))["message_count"] == 4
        outer, other = api.items("/chats/tale/folds/carried")
        assert (outer["position"], outer["tokens_before"], other["position"]) == (1, 65, 2)
        assert outer["originals"][0]["originals"][0]["text"] == "Is the river safe tonight?"

        for _ in range(2):
            api.post("/chats/tale/folds/carried/1/restore")
            lines[1:2] = lines[1]["extra"]["ILS_Data"]["OriginalMessages"]
            assert api.exported()[1:] == lines
        assert api.refused("POST", "/chats/tale/folds/carried/1/restore") == "fold_not_found"

    def test_summarising_one_again_reads_its_originals_and_keeps_its_position(self, api, model):
        api.use(model)
        api.put_chat([message(0), carrying("Old.", hide(story(4, 1), {1})), *story(3, 5)])
        model.answers(says("New."))

        api.run("inline_summary", start=1, end=1)

        assert lines_in(model.calls[0], "passage") == [1, 3, 4]
        assert (in_use(api), api.chat()["message_count"]) == ([(1, 1, "New.")], 5)
        api.post("/chats/tale/folds/carried/1/restore")
        assert folds(api) == []

    def test_what_comes_after_a_restored_one_keeps_its_messages(self, api, model):
        api.use(model)
        api.put_chat([message(0), carrying("Old.", story(4, 1)), *story(10, 5)])
        api.run("memory", start=2, end=6)
        later = fold(api, 8, 9, "Later.")
        around = fold(api, 0, 2)
        assert api.refused("POST", "/chats/tale/folds/carried/1/restore") == "fold_nested"
        api.send("DELETE", address(around))

        api.post("/chats/tale/folds/carried/1/restore")

        assert api.exported()[1:] == story(15)
        assert (api.ranges(), api.chat()["highest_processed"], api.stale()) == ([(5, 9)], 9, [])
        assert (in_use(api), api.get(address(later))["stale"]) == ([(11, 12, "Later.")], False)

    def test_its_presets_are_imported_from_an_export_and_from_the_settings(self, api):
        theirs = {"startPrompt": "Be brief.", "historicalContexDepth": "5", "summaryNameMode": "user"}
        settings = {"tokenLimit": 90, "spData": {"Far": {"useDifferentProfile": True, "profileName": "Cloud"}}}

        api.post("/import", json.dumps(theirs).encode(), name="Short One.json")
        report = api.post("/import", {"extension_settings": {"InlineSummary": settings}}, name="settings.json")

        presets = {one["name"]: one for one in api.items("/fold-presets")}
        assert presets.keys() == {"Default", "Short One", "Inline Summary", "Far"}
        short = presets["Short One"]
        assert (short["opening"], short["history"], short["sender"]) == ("Be brief.", 5, "user")
        assert presets["Inline Summary"]["max_tokens"] == 90
        assert ["Cloud" in warning["message"] for warning in report["warnings"]] == [True]
