import pytest

from tests.support.chats import edit, fixture, hide, message, story
from tests.support.models.model_server import fails, says
from tests.support.summaries import (
    approve,
    change,
    conflict_at_approval,
    enabled,
    entry,
    in_review,
    lock,
    refusal,
    sources_in,
    summarises,
    with_memories,
    writes,
)
from tests.support.waiting import wait_until


def reason(api, uid):
    answer = api.get(f"{api.entry_path(uid)}/regeneration")
    assert answer["possible"] == (answer["reason"] is None)
    return answer["reason"] and answer["reason"]["code"]


class TestMemory:
    def test_it_keeps_its_range_number_and_settings_and_waits_for_approval(self, either_api, model):
        api = either_api
        with_memories(api, model, 3)
        before = change(api, 1, order=77, mine="kept")["entry"]
        api.put_chat(edit(story(30), 15, "The ferry sank."))
        model.answers(writes("It sank."))
        job = api.wait(api.submit("regeneration", uid=1, previous_memories=1), "needs_review")

        assert model.calls[0].lines == [10, 11, 12, 13, 14, 16, 17, 18, 19]
        assert "What happened in 0 to 9." in model.calls[0].prompt
        assert (entry(api, 1), api.stale()) == (before, [1])

        approve(api, job, title="The wreck")
        assert entry(api, 1) == before | {"comment": "002 - The wreck", "content": "It sank.", "key": ["tide"]}
        assert (len(api.entries()), api.stale(), api.chat()["highest_processed"]) == (3, [], 29)

        api.act(job, "undo")
        assert (entry(api, 1), api.stale()) == (before, [1])

    def test_it_reads_what_it_read_before_even_if_that_is_hidden_now(self, api, model):
        api.use(model)
        api.put_chat(hide(story(10), {0, 4}))
        api.run("memory")
        api.put_chat(hide(story(10), range(10)))

        approve(api, in_review(api, "regeneration", uid=0))
        assert model.calls[1].lines == [1, 2, 3, 5, 6, 7, 8, 9]
        approve(api, in_review(api, "regeneration", uid=0, include_hidden=True))
        assert model.calls[2].lines == list(range(10))
        assert api.gaps() == []


class TestChecksAtApproval:
    @pytest.fixture
    def job(self, api, model):
        with_memories(api, model, 3)
        model.answers(writes("A new telling."))
        return in_review(api, "regeneration", uid=1)

    def test_an_entry_edited_while_its_draft_waits_is_not_overwritten(self, api, model, job):
        mine = change(api, 1, content="My own words.")["entry"]
        assert conflict_at_approval(api, job, title="Edited in review") == "target_changed"
        assert entry(api, 1) == mine

        again = api.wait(api.act(job, "review", {"decision": "regenerate"}), "needs_review")
        assert approve(api, again)["state"] == "completed"

    def test_a_deleted_entry_is_not_brought_back(self, api, job):
        api.send("DELETE", api.entry_path(1))
        assert conflict_at_approval(api, job) == "target_changed"
        assert enabled(api) == [0, 2]

    @pytest.mark.parametrize(
        "messages",
        [edit(story(30), 15), story(15) + story(14, 16), [*story(15), message(99), *story(15, 15)]],
        ids=["edited", "deleted", "inserted"],
    )
    def test_its_messages_must_be_unchanged(self, api, job, messages):
        api.put_chat(messages)
        assert conflict_at_approval(api, job) == "sources_changed"
        assert entry(api, 1)["content"] == "What happened in 10 to 19."

        api.put_chat(30)
        assert approve(api, job)["state"] == "completed"

    def test_messages_that_only_moved_or_were_hidden_are_no_conflict(self, api, job):
        api.put_chat(hide(story(27, 3), {9}))
        approve(api, job)
        assert (entry(api, 1)["content"], api.ranges()[1]) == ("A new telling.", (7, 16))

    def test_it_must_still_be_eligible(self, api, job):
        lock(api, 1)
        assert conflict_at_approval(api, job) == "entry_locked"
        lock(api, 1, False)
        change(api, 1, stmemorybooks=False)
        assert conflict_at_approval(api, job) == "not_regenerable"

    def test_a_summarys_sources_must_be_unchanged_and_there(self, api, model):
        with_memories(api, model, 2)
        api.run("consolidation", tier=1, uids=[0, 1])
        job, original = in_review(api, "regeneration", uid=2), entry(api, 0)["content"]

        change(api, 0, content="Changed.")
        assert conflict_at_approval(api, job) == "sources_changed"
        change(api, 0, content=original, stmbSummary=True)
        assert conflict_at_approval(api, job) == "source_wrong_tier"
        api.send("DELETE", api.entry_path(0))
        assert conflict_at_approval(api, job) == "sources_changed"


class TestSummary:
    @pytest.fixture(autouse=True)
    def arc(self, api, model):
        with_memories(api, model, 4)
        api.run("consolidation", tier=1, uids=[1, 3])

    def test_a_source_is_regenerated_under_it_and_then_it_is_from_its_exact_sources(self, api, model):
        model.answers(writes("A new telling."))
        approve(api, in_review(api, "regeneration", uid=1))
        assert (api.stale(), enabled(api)) == ([4], [0, 2, 4])

        model.script = summarises
        approve(api, in_review(api, "regeneration", uid=4))
        assert entry(api, 4)["content"] == "(A new telling. What happened in 30 to 39.)"
        assert entry(api, 4)["comment"] == "[ARC 001] - Anew"
        assert (api.stale(), enabled(api)) == ([], [0, 2, 4])

    def test_upward_goes_on_to_the_summary(self, api, model):
        model.answers(writes("A new telling."))
        job = approve(api, in_review(api, "regeneration", uid=1, upward=True))
        (child,) = api.children(job)
        assert (job["state"], api.wait(child, "needs_review")["params"]["uid"]) == ("completed", 4)

    def test_a_source_whose_story_is_gone_is_dropped_and_speaks_for_itself_if_it_returns(self, api):
        api.put_chat(30)
        assert reason(api, 3) == "sources_gone"
        approve(api, in_review(api, "regeneration", uid=4))
        assert (entry(api, 4)["stmbSourceEntryUids"], api.stale()) == (["1"], [3])

        api.put_chat(40)
        assert enabled(api) == [0, 2, 3, 4]

    def test_a_deleted_source_must_be_restored_or_let_go(self, api):
        api.send("DELETE", api.entry_path(3))
        assert reason(api, 4) == refusal(api, "regeneration", uid=4) == "source_missing"

        api.post(f"{api.entry_path(4)}/confirm")
        approve(api, in_review(api, "regeneration", uid=4))
        assert entry(api, 4)["stmbSourceEntryUids"] == ["1"]


class TestTracker:
    @pytest.fixture(autouse=True)
    def tracker(self, api, model):
        api.use(model)
        api.put_chat(30)
        api.send("PUT", "/side-prompts/debts", {"name": "Debts", "prompt": "List what {{who}} owes."})
        model.answers(says("Owes one coin."), says("Owes two coins."), says("Owes a boat."))
        api.run("side_prompt", prompt="debts", start=0, end=9, macros={"who": "Ivo"})
        api.run("side_prompt", prompt="debts", start=10, end=19, macros={"who": "Ivo"})

    def test_its_last_run_is_repeated_with_the_present_template_and_only_its_text_changes(self, api, model):
        before = change(api, 0, key=["debt"])["entry"]
        api.send("PUT", "/side-prompts/debts", {"name": "Renamed", "prompt": "Tally {{who}}'s debts."})
        job = in_review(api, "regeneration", uid=0)

        prompt = model.calls[2].prompt
        assert "Tally Ivo's debts." in prompt
        assert "Owes one coin." in prompt
        assert "Owes two coins." not in prompt
        assert model.calls[2].lines == list(range(10, 20))
        assert job["draft"] == {"content": "Owes a boat."}
        approve(api, job)
        assert entry(api, 0) == before | {"content": "Owes a boat."}

    def test_a_run_that_reread_older_messages_is_repeated_without_moving_the_checkpoint(self, api, model):
        model.script = lambda call: says(f"Read {call.lines}.")
        api.run("side_prompt", prompt="debts", start=2, end=4, macros={"who": "Ivo"})
        approve(api, in_review(api, "regeneration", uid=0))
        assert model.calls[-1].lines == [2, 3, 4]
        assert entry(api, 0)["STMB_sp_debts_lastMsgId"] == 19

    def test_it_needs_its_template_and_its_snapshot(self, api):
        job = in_review(api, "regeneration", uid=0)
        api.send("DELETE", "/side-prompts/debts")
        assert reason(api, 0) == conflict_at_approval(api, job) == "template_missing"
        change(api, 0, STMB_sidePromptRegeneration=None)
        assert reason(api, 0) == "snapshot_missing"

    def test_a_stale_one_is_mended_by_a_batch_with_its_templates_own_profile(self, api, model):
        api.send("PUT", "/profiles/cheap", {"provider": "openai", "base_url": model.url, "model": "small"})
        api.send("PUT", "/side-prompts/debts", {"name": "Debts", "prompt": "List debts.", "profile": "cheap"})
        api.put_chat(edit(story(30), 15))
        assert api.stale() == [0]

        batch = api.submit("regeneration_batch")
        assert approve_all(api, batch) == [0]
        assert (api.stale(), model.calls[2].body["model"]) == ([], "small")


def test_an_entry_says_why_it_cannot_be_regenerated(api, model):
    with_memories(api, model, 1)
    memory, summary = {"stmemorybooks": True}, {"stmemorybooks": True, "stmbSummary": True}
    foreign = {
        "not_regenerable": {"comment": "The estuary"},
        "range_missing": memory,
        "chat_missing": memory | {"STMB_start": 0, "STMB_end": 4, "STMB_chatId": "elsewhere"},
        "source_missing": summary | {"stmbSourceEntryUids": ["0", "99"]},
        "source_wrong_tier": summary | {"stmbSummaryTier": 3, "stmbSourceEntryUids": ["0"]},
    }
    book = {str(uid): {"uid": uid, "content": "Text."} | data for uid, data in enumerate(foreign.values(), 1)}
    api.send("PUT", api.book_path(), {"entries": book})

    listed = api.items(f"{api.book_path()}/regeneration")
    assert listed[0] == {"uid": 0, "chat": "tale", "possible": True, "reason": None}
    assert [item["reason"]["code"] for item in listed[1:]] == list(foreign)
    assert [refusal(api, "regeneration", uid=int(uid)) for uid in book] == list(foreign)
    assert refusal(api, "regeneration", uid=50) == "entry_not_found"

    api.put_chat(3, "other")
    assert api.submit("regeneration", "other", uid=0)["error"]["code"] == "book_missing"
    assert refusal(api, "regeneration", "other", uid=0, book=api.chat()["book"]) == "other_chat"
    assert model.calls == []


def test_what_memory_books_wrote_can_be_regenerated(api, model):
    chat = "Salt Ferry"
    api.use(model)
    api.put_chat(fixture("chat-solo.jsonl"), chat)
    api.send("PUT", api.book_path(chat), fixture("lorebook-stmb.json"))
    api.send("PUT", "/side-prompts/crew-inventory", {"name": "Crew Inventory", "prompt": "List what they carry."})
    before = {uid: entry(api, uid, chat) for uid in (2, 8, 6)}
    model.answers(writes("A debt."), writes("A toll."), says("One key."))
    for uid in before:
        approve(api, in_review(api, "regeneration", chat=chat, uid=uid))

    assert list(sources_in(model.calls[1]).values())[1] == "A debt."
    assert {uid: entry(api, uid, chat) for uid in before} == {
        2: before[2] | {"comment": "002 - Anew", "content": "A debt.", "key": ["tide"]},
        8: before[8] | {"comment": "[ARC 001] - Anew", "content": "A toll.", "key": ["tide"]},
        6: before[6] | {"content": "One key."},
    }


def drafts_of(api, batch):
    """By uid, once nothing under the batch is moving."""

    def settled():
        children = api.children(batch)
        return children if all(child["state"] not in ("queued", "running") for child in children) else None

    return {job["params"]["uid"]: job for job in wait_until(settled) if job["state"] == "needs_review"}


def approve_all(api, batch):
    drafts_of(api, batch)
    return [job["params"]["uid"] for job in api.post("/reviews/approve", {"jobs": [batch["id"]]})["approved"]]


class TestBatch:
    @pytest.fixture
    def stale_tree(self, api, model):
        """Arcs 6, 7 and 8 have two memories each, under Chapter 9. Memories 0, 1 and 2 are stale."""
        with_memories(api, model, 6)
        for tier, uids in [(1, [0, 1]), (1, [2, 3]), (1, [4, 5]), (2, [6, 7, 8])]:
            api.run("consolidation", tier=tier, uids=uids)
        api.put_chat(edit(edit(edit(story(60), 5), 15), 25))
        model.calls.clear()
        model.script = lambda call: summarises(call) or writes(f"New {call.first}.")

    def test_everything_stale_is_regenerated_bottom_up_and_paid_for_once(self, api, model, stale_tree):
        assert api.preflight("regeneration_batch")["estimate"]["calls"] == 6
        batch = api.submit("regeneration_batch", which="stale")
        drafts = drafts_of(api, batch)
        assert list(drafts) == [0, 1, 2]

        approve(api, drafts[1], content="Mine.")
        assert approve_all(api, batch) == [0, 2]
        assert approve_all(api, batch) == [6, 7]
        assert api.job(batch)["state"] == "running"
        assert approve_all(api, batch) == [9]

        batch = api.wait(batch)
        assert entry(api, 9)["content"].startswith("((New 0. Mine.) (New 20. What happened in 30 to 39.) (What")
        assert (api.stale(), enabled(api), len(model.calls)) == ([], [9], 6)
        assert (batch["progress"], batch["result"]) == ({"done": 6, "total": 6}, {"regenerated": 6, "skipped": []})

        api.act(batch, "undo")
        assert (api.stale(), enabled(api)) == ([0, 1, 2, 6, 7, 9], [9])

    def test_a_rejected_draft_holds_up_only_the_summaries_above_it(self, api, model, stale_tree):
        batch = api.submit("regeneration_batch")
        rejected = api.act(drafts_of(api, batch)[0], "review", {"decision": "reject"})
        assert [approve_all(api, batch) for _ in range(2)] == [[1, 2], [7]]
        api.wait(batch, "canceled")
        assert api.stale() == [0, 6, 9]

        api.act(rejected, "retry")
        assert [approve_all(api, batch) for _ in range(3)] == [[0], [6], [9]]
        api.wait(batch)
        assert api.stale() == []

    def test_a_conflict_holds_back_only_its_own_draft(self, api, stale_tree):
        batch = api.submit("regeneration_batch")
        drafts = drafts_of(api, batch)
        change(api, 1, content="My own words.")
        assert api.refused("POST", "/reviews/approve", {"jobs": [batch["id"], "nothing"]}) == "job_not_found"
        answer = api.post("/reviews/approve", {"jobs": [job["id"] for job in drafts.values()]})

        assert [job["params"]["uid"] for job in answer["approved"]] == [0, 2]
        (conflict,) = answer["conflicts"]
        assert (conflict["error"]["code"], conflict["draft"]) == ("target_changed", drafts[1]["draft"])
        assert entry(api, 1)["content"] == "My own words."

    def test_a_second_request_does_not_pay_for_drafts_that_wait(self, api, model, stale_tree):
        drafts_of(api, api.submit("regeneration_batch"))
        skipped = api.run("regeneration_batch")["result"]["skipped"]
        assert [item["reason"]["code"] for item in skipped] == ["already_regenerating"] * 3
        assert len(model.calls) == 3

    def test_a_summary_is_not_paid_for_if_its_source_reads_as_before(self, api, model):
        with_memories(api, model, 2)
        api.run("consolidation", tier=1, uids=[0, 1])
        api.put_chat(edit(story(20), 5))
        batch = api.submit("regeneration_batch")
        assert approve_all(api, batch) == [0]
        api.wait(batch)
        assert (api.stale(), sources_in(model.calls[-1])) == ([], {})

    def test_excerpts_become_real_memories_and_only_then_hide_their_messages(self, api, model):
        api.put_chat(30)
        api.configure(auto_hide={"mode": "all", "leave_visible": 0})
        api.run("catchup", interval=10)
        assert api.preflight("regeneration_batch", which="excerpts")["problems"][0]["code"] == "profile_missing"
        assert api.get("/chats/tale/hiding")["hide"] == []

        api.use(model)
        model.script = lambda call: fails(401) if call.first == 10 else None
        batch = api.submit("regeneration_batch", which="excerpts")
        assert approve_all(api, batch) == [0, 2]
        api.wait(batch, "failed")

        model.script = summarises
        api.act(batch, "retry")
        assert approve_all(api, batch) == [1]
        assert [found["excerpt"] for found in api.items("/chats/tale/entries")] == [False] * 3
        assert entry(api, 1)["comment"] == "002 - Lines 10 to 19"
        assert api.get("/chats/tale/hiding")["hide"] == [{"start": 0, "end": 29}]
        assert len(model.calls) == 4
