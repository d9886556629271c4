"""What happens when a user reviews, repeats, clears, empties or takes back the work on a book."""

import pytest

from tests.support.chats import chat_file, story
from tests.support.models.model_server import fails
from tests.support.summaries import summarises, writes
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _chat(api, model):
    api.use(model)
    api.put_chat(30)


def drafts(api, count):
    found = wait_until(lambda: len(now := api.items("/jobs", state="needs_review")) == count and now)
    return sorted(found, key=lambda job: job["params"].get("start", 0))


def test_the_review_setting_holds_for_catch_ups_and_memories_made_by_hand(api):
    api.configure(review_memories=True)
    catchup = api.post("/jobs", {"kind": "catchup", "chat": "tale", "params": {"interval": 10, "end": 19}})
    first, second = drafts(api, 2)
    api.act(second, "review", {"decision": "approve", "draft": {"content": "My words."}})
    assert api.ranges() == []
    api.act(first, "review", {"decision": "approve"})
    api.wait(catchup)
    assert (api.ranges(), api.entries()[1]["content"]) == ([(0, 9), (10, 19)], "My words.")
    api.wait(api.post("/jobs", {"kind": "memory", "chat": "tale"}), "needs_review")


def test_a_catch_up_goes_on_after_a_rejected_draft_is_skipped(api):
    catchup = api.submit("catchup", interval=15, review=True)
    first, second = drafts(api, 2)
    api.act(first, "review", {"decision": "reject"})
    api.act(first, "skip")
    api.act(second, "review", {"decision": "approve"})
    api.wait(catchup)
    assert (api.ranges(), api.gaps()) == ([(15, 29)], [(0, 14)])


def test_the_rest_of_a_catch_up_takes_the_profile_given_with_a_skip(api, model):
    api.use(model, "other")
    model.answers(fails(401))
    catchup = api.wait(api.submit("catchup", interval=15, previous_memories=1, profile="main"), "failed")
    first, second = api.children(catchup)
    api.act(first, "skip", {"profile": "other"})
    assert api.wait(second)["profile"] == "other"


@pytest.mark.parametrize("kind", ["regeneration", "compaction"])
def test_an_entry_is_not_rewritten_again_while_its_draft_waits(api, model, kind):
    model.answers(writes("Maren rows Ivo across.", "The crossing"))
    api.run("memory", start=0, end=9)
    job = api.wait(api.submit(kind, uid=0), "needs_review")
    assert job["subject"] == api.entries()[0]["comment"]
    calls = len(model.calls)
    again = {"kind": kind, "chat": "tale", "params": {"uid": 0, "book": api.chat()["book"]}}
    assert api.refused("POST", "/jobs", again) == "draft_waiting"
    assert [problem["code"] for problem in api.post("/preflight", again)["problems"]] == ["draft_waiting"]
    assert len(model.calls) == calls
    api.act(job, "review", {"decision": "reject"})
    api.wait(api.post("/jobs", again), "needs_review")


def test_a_cleared_job_can_still_be_undone(api):
    job = api.run("catchup", interval=10)
    api.send("DELETE", f"/jobs/{job['id']}")
    (cleared,) = api.items("/jobs", dismissed=True, top_level=True)
    assert cleared["dismissed"]
    api.act(cleared, "undo")
    assert api.entries() == []


def test_updating_a_chat_from_a_file_can_leave_automation_alone(api):
    api.configure(auto_memory={"enabled": True, "interval": 10})
    assert api.send("PUT", "/chats/tale", chat_file(story(40)), automate=False)["message_count"] == 40
    assert api.items("/jobs") == []


def test_a_forgotten_chat_finds_its_old_book_and_a_namesake_does_not(api):
    api.run("catchup", interval=10, end=19)
    book = api.chat()["book"]
    api.send("DELETE", "/chats/tale")
    assert api.put_chat(story(30, start=100))["book"] is None
    api.send("DELETE", "/chats/tale")

    again = api.put_chat(30)
    assert (again["book"], again["highest_processed"], again["gaps"], again["stale"]) == (book, 19, [], [])
    assert api.preflight("catchup", start=0, interval=10, skip_remembered=True)["estimate"]["calls"] == 1


@pytest.mark.parametrize("blank", ["", " \n"])
def test_an_empty_memory_is_refused_and_one_emptied_in_sillytavern_covers_nothing(api, blank):
    api.configure(auto_hide={"mode": "all", "leave_visible": 0})
    api.run("memory", start=0, end=9)
    assert api.refused("PATCH", api.entry_path(0), {"entry": {"content": blank}}) == "entry_empty"
    assert api.get("/chats/tale/hiding")["covered"]

    stored = api.get(api.entry_path(0))
    edit = {"uid": 0, "base_revision": stored["revision"], "entry": stored["entry"] | {"content": blank}}
    api.post(f"{api.book_path()}/changes", {"changes": [edit]})
    assert api.gaps() == [(0, 9)]
    assert api.get("/chats/tale/hiding")["covered"] == []


def test_an_undo_names_the_summaries_that_were_made_from_the_jobs_memories(api, model):
    catchup = api.run("catchup", interval=5)
    assert api.get(f"/jobs/{catchup['id']}/undo") == {"summaries": []}
    model.script = summarises
    consolidation = api.run("consolidation", tier=1)
    arcs = [entry["title"] for entry in api.items(f"{api.book_path()}/entries", kind="summary")]
    assert [each["title"] for each in api.get(f"/jobs/{catchup['id']}/undo")["summaries"]] == arcs != []
    assert api.get(f"/jobs/{consolidation['id']}/undo") == {"summaries": []}
