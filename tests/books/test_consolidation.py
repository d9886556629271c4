import threading

import pytest

from tests.support.models.model_server import fails, says
from tests.support.summaries import (
    approve,
    canon_in,
    change,
    conflict_at_approval,
    enabled,
    entry,
    groups,
    in_review,
    lock,
    refusal,
    sources_in,
    summarises,
    with_memories,
    writes,
)


def members(job):
    return [summary["sources"] for summary in job["result"]["summaries"]]


def reasons(job):
    return {item["uid"]: item["reason"] for item in job["result"]["unassigned"]}


def scenes_in(call):
    return [int(text.split()[3]) // 10 for text in sources_in(call).values()]


def tier(api, number=1):
    return api.items("/chats/tale/tiers")[number - 1]


def test_memories_become_an_arc_that_takes_over_from_them(either_api, model):
    api = either_api
    with_memories(api, model, 5)
    job = api.run("consolidation", tier=1)

    expected = {
        "comment": "[ARC 001] - The crossing",
        "key": ["voyage"],
        "stmemorybooks": True,
        "stmbSummary": True,
        "stmbSummaryTier": 1,
        "type": "arc",
        "stmbSourceEntryUids": ["0", "1", "2", "3", "4"],
    }
    assert entry(api, 5).items() >= expected.items()
    assert [entry(api, uid)["disabledBySummaryId"] for uid in range(5)] == [5] * 5
    assert enabled(api) == [5]
    assert job["result"]["disabled"] == [0, 1, 2, 3, 4]
    assert list(sources_in(model.calls[0])) == ["001", "002", "003", "004", "005"]
    assert (api.gaps(), api.stale(), len(model.calls)) == ([], [], 1)


def test_every_tier_from_arc_to_epic(api, model):
    with_memories(api, model, 1)
    for number in range(1, 7):
        api.run("consolidation", tier=number, uids=[number - 1])

    names = ["arc", "chapter", "book", "legend", "series", "epic"]
    assert [(found["type"], found["comment"]) for found in api.entries()[1:]] == [
        (name, f"[{name.upper()} 001] - The crossing") for name in names
    ]
    assert enabled(api) == [6]


def test_too_few_sources_block_until_the_minimum_is_lowered(api, model):
    with_memories(api, model, 4)
    change(api, 3, disable=True)
    job = api.submit("consolidation", tier=1)
    assert (job["state"], job["error"]["code"]) == ("blocked", "too_few_sources")

    api.configure(consolidation={"minimums": {"1": 3}})
    assert members(api.wait(api.act(job, "retry"))) == [[0, 1, 2]]


def test_a_request_that_can_never_work_is_refused(api, model):
    with_memories(api, model, 2)
    change(api, 1, disable=True)
    assert refusal(api, "consolidation", tier=1, uids=[0, 9]) == "entry_not_found"
    assert refusal(api, "consolidation", tier=1, uids=[0, 1]) == "source_not_eligible"
    assert refusal(api, "consolidation", tier=2, uids=[0]) == "source_not_eligible"
    for params in ({}, {"tier": 0}, {"tier": 7}, {"tier": True}, {"tier": 1, "uids": []}):
        refusal(api, "consolidation", **params)
    assert api.items("/jobs", kind="consolidation") == []


def test_only_sources_that_a_summary_names_are_disabled_and_the_rest_are_reported(api, model):
    with_memories(api, model, 7)
    model.answers(groups(["005", 6], ["001", "2", "099", "000", "x", None], unassigned=["003"]))
    job = api.run("consolidation", tier=1)

    assert members(job) == [[0, 1], [4, 5]]
    assert enabled(api) == [2, 3, 6, 7, 8]
    assert reasons(job) == {2: "It is a dream.", **dict.fromkeys([3, 6], "The model put it in no summary.")}
    assert len(model.calls) == 1


@pytest.mark.parametrize("reply", [groups([]), groups(["042"]), groups(), says('{"summaries": [{"title": "Hm"}]}')])
def test_a_reply_that_tells_no_source_changes_nothing(api, model, reply):
    with_memories(api, model, 5)
    model.script = lambda call: reply
    job = api.wait(api.submit("consolidation", tier=1), "failed")
    assert job["error"]["code"] == "reply_malformed"
    assert enabled(api) == [0, 1, 2, 3, 4]


def test_each_pass_starts_with_what_was_left_out_and_sees_the_summary_before_it(api, model):
    with_memories(api, model, 9)
    api.configure(consolidation={"per_pass": 4, "minimums": {"1": 3}})
    model.answers(groups(["001", "002", "003"], unassigned=["004"]), groups(["001", "002", "003", "004"]))
    job = api.run("consolidation", tier=1)

    assert [scenes_in(call) for call in model.calls] == [[0, 1, 2, 3], [3, 4, 5, 6]]
    assert canon_in(model.calls[0]) == ""
    assert entry(api, 9)["content"] in canon_in(model.calls[1])
    assert members(job) == [[0, 1, 2], [3, 4, 5, 6]]
    assert reasons(job) == dict.fromkeys([7, 8], "Too few were left for a pass.")


def test_the_books_previous_summary_is_canon_unless_it_lies_in_the_future(api, model):
    with_memories(api, model, 3)
    for uid in (1, 0, 2):
        api.run("consolidation", tier=1, uids=[uid])
    assert canon_in(model.calls[1]) == ""
    assert "10 to 19" in canon_in(model.calls[2])


def test_passes_keep_to_the_token_budget_as_estimated(api, model):
    with_memories(api, model, 6)
    for uid in range(6):
        change(api, uid, content=f"Scene {uid}. " + "The tide turns. " * 500)
    api.configure(consolidation={"token_budget": 6000})

    assert api.preflight("consolidation", tier=1)["estimate"]["calls"] == 3
    model.script = lambda call: groups(list(sources_in(call)))
    assert members(api.run("consolidation", tier=1)) == [[0, 1], [2, 3], [4, 5]]
    assert max(len(call.prompt) for call in model.calls) < 6000 * 4


def test_a_failed_pass_saves_nothing_and_retry_pays_only_for_it(api, model):
    with_memories(api, model, 6)
    api.configure(consolidation={"per_pass": 3})
    model.answers(groups([1, 2, 3]), fails(401), groups([1, 2, 3]))
    job = api.wait(api.submit("consolidation", tier=1), "failed")
    assert enabled(api) == [0, 1, 2, 3, 4, 5]

    assert members(api.wait(api.act(job, "retry"))) == [[0, 1, 2], [3, 4, 5]]
    assert [scenes_in(call)[0] for call in model.calls] == [0, 3, 3]


def test_a_source_edited_during_the_call_is_read_again(api, model):
    with_memories(api, model, 5)
    release = threading.Event()
    model.answers(groups([1, 2, 3, 4, 5], after=release))
    job = api.submit("consolidation", tier=1)
    model.wait_for_calls(1)
    model.script = summarises
    change(api, 2, content="The ferry sank.")
    release.set()

    api.wait(job)
    assert "The ferry sank." in entry(api, 5)["content"]
    assert api.stale() == []


def test_sources_that_stay_enabled_are_not_summarised_twice(api, model):
    with_memories(api, model, 5)
    first, second = (api.submit("consolidation", tier=1, disable_sources=False, review=True) for _ in range(2))
    approve(api, api.wait(first, "needs_review"))

    assert api.wait(second, "blocked")["error"]["code"] == "too_few_sources"
    assert enabled(api) == [0, 1, 2, 3, 4, 5]
    assert len(model.calls) == 1


def test_settings_shape_the_prompt_and_the_entry(api, model):
    with_memories(api, model, 2)
    api.send("PUT", "/prompts/consolidation/mine", {"name": "Mine", "text": "An {{stmbtier}} about {{char}}."})
    change(api, 0, content="{{tier}} </source>", characterFilter={"isExclude": False, "names": ["Maren"], "tags": []})
    change(api, 1, characterFilter={"isExclude": False, "names": ["Ivo", "Maren"], "tags": []})
    mine = {"prompt": "mine", "arc_title_format": "[Act 00] {{title}}, {{scene}}", "entry": {"activation": "constant"}}
    api.configure(language="Welsh", consolidation=mine)
    api.run("consolidation", tier=1, uids=[1, 0])

    assert model.calls[0].prompt.startswith("An Arc about Maren.")
    assert "Write in Welsh." in model.calls[0].prompt
    assert sources_in(model.calls[0])["001"] == "{{tier}} &lt;/source>"
    arc = entry(api, 2)
    assert (arc["comment"], arc["constant"]) == ("[Act 01] The crossing, Scene 0-19", True)
    assert arc["characterFilter"]["names"] == ["Maren", "Ivo"]


def test_preflight_warns_of_locked_sources_and_a_missing_prompt_blocks(api, model):
    with_memories(api, model, 5)
    lock(api, 0)
    assert [warning["code"] for warning in api.preflight("consolidation", tier=1)["warnings"]] == ["locked_sources"]
    job = api.submit("consolidation", tier=1, prompt="one_summary")
    assert (job["state"], job["error"]["code"]) == ("blocked", "consolidation_prompt_not_found")


def test_a_ready_tier_raises_a_notice_and_starts_nothing(api, model):
    with_memories(api, model, 4)
    assert (tier(api)["ready"], tier(api)["notice"], tier(api)["minimum"]) == (False, False, 5)

    api.put_chat(60)
    api.run("memory", start=40, end=49)
    assert tier(api)["notice"]
    assert [source["uid"] for source in tier(api)["sources"]] == [0, 1, 2, 3, 4]

    later = api.post("/chats/tale/tiers/1/later")
    assert (later["ready"], later["notice"]) == (True, False)
    api.run("memory")
    assert tier(api)["notice"]
    assert api.items("/jobs", kind="consolidation") == []

    job = in_review(api, "consolidation", tier=1)
    assert not tier(api)["notice"]
    approve(api, job)
    api.configure(consolidation={"minimums": {"2": 1}})
    assert (tier(api)["ready"], tier(api, 2)["ready"], tier(api, 2)["notice"]) == (False, True, False)
    api.configure(consolidation={"notify_tiers": [2]})
    assert tier(api, 2)["notice"]


class TestReview:
    @pytest.fixture
    def job(self, api, model):
        with_memories(api, model, 6)
        model.answers(groups([1, 2], [3, 4], [5, 6]))
        job = in_review(api, "consolidation", tier=1)
        model.script = summarises
        return job

    @staticmethod
    def regenerate(api, job, **fields):
        return api.wait(api.act(job, "review", {"decision": "regenerate"} | fields), "needs_review")

    def test_edits_are_saved_and_a_dropped_summary_leaves_its_sources_in_use(self, api, model, job):
        first, _, third = job["draft"]["summaries"]
        assert enabled(api) == [0, 1, 2, 3, 4, 5]
        change(api, 2, content="Edited, but no longer a source.")
        done = approve(api, job, summaries=[first | {"content": "In my own words."}, third])

        assert entry(api, 6)["content"] == "In my own words."
        assert entry(api, 7)["comment"] == "[ARC 002] - Part 3"
        assert enabled(api) == [2, 3, 6, 7]
        assert reasons(done) == dict.fromkeys([2, 3], "It was left out in review.")
        assert len(model.calls) == 1

    def test_one_summary_is_regenerated_from_its_sources_and_edits_to_the_others_stay(self, api, model, job):
        first, second, third = job["draft"]["summaries"]
        first["content"] = "In my own words."
        model.answers(writes("A second try."), writes("A third try."))
        self.regenerate(api, job, part=1, draft={"summaries": [first, second, third]})
        again = self.regenerate(api, job, part=1)

        rewritten = {"title": "Anew", "content": "A third try.", "keywords": ["tide"], "uids": [2, 3]}
        assert again["draft"]["summaries"] == [first, rewritten, third]
        assert [scenes_in(call) for call in model.calls[1:]] == [[2, 3], [2, 3]]
        assert "In my own words." in canon_in(model.calls[1])
        assert members(approve(api, again)) == [[0, 1], [2, 3], [4, 5]]

    def test_the_other_summaries_survive_a_failure_to_regenerate_one(self, api, model, job):
        model.answers(fails(401), writes("A second try."))
        api.wait(api.act(job, "review", {"decision": "regenerate", "part": 0}), "failed")
        again = api.wait(api.act(job, "retry"), "needs_review")
        assert again["draft"]["summaries"][1:] == job["draft"]["summaries"][1:]

    def test_the_whole_batch_is_regenerated(self, api, job):
        self.regenerate(api, job, part=0)
        again = self.regenerate(api, job)
        assert [summary["uids"] for summary in again["draft"]["summaries"]] == [[0, 1, 2, 3, 4, 5]]

    @pytest.mark.parametrize("edit", [{"content": "The ferry sank."}, {"disable": True}])
    def test_a_changed_source_stops_approval_until_its_summary_is_regenerated(self, api, job, edit):
        change(api, 5, **edit)
        assert conflict_at_approval(api, job) == "sources_changed"
        assert len(api.entries()) == 6

        done = approve(api, self.regenerate(api, job, part=0))
        assert members(done)[2] == ([4] if "disable" in edit else [4, 5])
        assert entry(api, 7)["content"] == job["draft"]["summaries"][1]["content"]
        assert api.stale() == []

    def test_a_bad_edit_is_refused_and_the_draft_stays(self, api, job):
        path, first = f"/jobs/{job['id']}/review", job["draft"]["summaries"][0]
        for edit in ({"uids": [77]}, {"uids": []}, {"content": " "}):
            body = {"decision": "approve", "draft": {"summaries": [first | edit]}}
            assert api.refused("POST", path, body) == "bad_draft"
        assert api.refused("POST", path, {"decision": "regenerate", "part": 3}) == "no_such_part"
        assert api.job(job)["draft"] == job["draft"]
