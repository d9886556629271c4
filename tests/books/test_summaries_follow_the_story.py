import pytest

from tests.support.chats import edit, story
from tests.support.summaries import enabled, entry, lock, with_memories

FIRST_ARC, SECOND_ARC, CHAPTER = 4, 5, 6


@pytest.fixture
def jobs(api, model):
    """Four memories under two Arcs under one Chapter."""
    with_memories(api, model, 4)
    wanted = [(1, [0, 1]), (1, [2, 3]), (2, [FIRST_ARC, SECOND_ARC])]
    return [api.run("consolidation", tier=tier, uids=uids) for tier, uids in wanted]


def test_staleness_spreads_upward_and_clears_on_swiping_back(api, jobs):
    api.put_chat(edit(story(40), 15))
    assert api.stale() == [1, FIRST_ARC, CHAPTER]
    assert api.get(api.entry_path(CHAPTER))["stale"]["reason"] == "entry_stale"
    assert enabled(api) == [CHAPTER]

    api.put_chat(40)
    assert api.stale() == []


def test_deleting_a_summary_re_enables_its_sources_and_restoring_it_takes_over_again(api, jobs):
    revision = api.get(api.entry_path(CHAPTER))["revision"]
    api.send("DELETE", api.entry_path(CHAPTER))
    assert enabled(api) == [FIRST_ARC, SECOND_ARC]
    assert "disabledBySummaryId" not in entry(api, FIRST_ARC)

    api.post(f"{api.entry_path(CHAPTER)}/restore", {"revision": revision})
    assert enabled(api) == [CHAPTER]


def test_undoing_a_consolidation_re_enables_its_sources(api, jobs):
    api.act(jobs[2], "undo")
    api.act(jobs[0], "undo")
    assert enabled(api) == [0, 1, SECOND_ARC]
    assert [source["uid"] for source in api.items("/chats/tale/tiers")[0]["sources"]] == [0, 1]


def test_a_branch_that_leaves_a_summary_behind_re_enables_its_sources(api, jobs):
    api.post("/chats/tale/branches", {"id": "fork", "at": 34})
    assert [found["uid"] for found in api.entries("fork")] == [0, 1, 2, FIRST_ARC]
    assert enabled(api, "fork") == [2, FIRST_ARC]
    assert enabled(api) == [CHAPTER]

    api.put_chat(edit(story(35), 5), "fork")
    assert (api.stale("fork"), api.stale()) == ([0, FIRST_ARC], [])


def test_a_summary_whose_whole_story_is_deleted_stops_being_used_until_it_returns(api, model):
    with_memories(api, model, 5)
    api.run("consolidation", tier=1, uids=[3, 4])
    api.put_chat(30)
    assert enabled(api) == [0, 1, 2]

    api.put_chat(50)
    assert (enabled(api), api.stale()) == ([0, 1, 2, 5], [])


def test_a_locked_entry_is_changed_by_no_job(api, model):
    with_memories(api, model, 5)
    before = lock(api, 1)
    assert api.run("consolidation", tier=1)["result"]["disabled"] == [0, 2, 3, 4]
    assert api.submit("regeneration", uid=1)["error"]["code"] == "entry_locked"

    api.put_chat(edit(story(50), 15))
    skipped = api.run("regeneration_batch")["result"]["skipped"]
    assert [(item["uid"], item["reason"]["code"]) for item in skipped] == [(1, "entry_locked"), (5, "source_stale")]
    assert api.get(api.entry_path(1))["revision"] == before["revision"]
    assert len(model.calls) == 1


def test_a_read_only_book_is_not_consolidated(api, model):
    with_memories(api, model, 5)
    api.send("PATCH", api.book_path(), {"read_only": True})
    assert api.submit("consolidation", tier=1)["error"]["code"] == "book_read_only"
    assert model.calls == []
