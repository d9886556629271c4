import pytest

from tests.support.chats import edit, fixture, records, story
from tests.support.summaries import approve, in_review, writes


@pytest.fixture
def api(either_api, model):
    either_api.use(model)
    either_api.put_chat(30, world_info="Saga")
    either_api.send("PUT", "/books/Saga", {"entries": {}})
    return either_api


def rewrite(api, uid, **fields):
    return api.send("PATCH", api.entry_path(uid), {"entry": fields})


def test_an_entry_can_be_edited_compared_deleted_and_restored(api):
    job = api.run("memory", start=0, end=9)
    path = api.entry_path(0)
    rewrite(api, 0, content="What truly happened in 0 to 9.", key=["truth"])
    edited, created = api.items(f"{path}/revisions")
    assert [(r["action"], r["job_id"]) for r in (created, edited)] == [("created", job["id"]), ("edited", None)]

    diff = api.get(f"{path}/diff", **{"from": created["revision"]})
    assert [piece["text"].strip() for piece in diff["content"] if piece["op"] != "same"] == ["truly"]
    assert diff["fields"] == {"key": {"before": ["ferry"], "after": ["truth"]}}
    stale_edit = {"entry": {"content": "Late."}, "base_revision": created["revision"]}
    assert api.refused("PATCH", path, stale_edit) == "entry_changed"

    api.send("DELETE", path)
    assert (api.entries(), api.gaps()) == ([], [(0, 9)])
    api.post(f"{path}/restore", {"revision": created["revision"]})
    assert (api.entries(), api.gaps()) == ([created["entry"]], [])


def test_undo_takes_back_a_whole_catchup_with_its_boundary(api):
    api.run("memory", start=0, end=9)
    job = api.run("catchup", interval=5)
    api.act(job, "undo")
    assert (api.ranges(), api.chat()["highest_processed"], api.gaps()) == ([(0, 9)], 9, [])
    assert api.refused("POST", f"/jobs/{job['id']}/undo") == "nothing_to_undo"


def test_undoing_an_earlier_job_leaves_a_gap_and_spares_an_edit_unless_forced(api):
    first, _ = api.run("memory", start=0, end=9), api.run("memory")
    rewrite(api, 0, content="My own words.")
    assert api.refused("POST", f"/jobs/{first['id']}/undo") == "undo_conflict"
    api.act(first, "undo", force=True)
    assert (api.chat()["highest_processed"], api.gaps()) == (29, [(0, 9)])
    assert api.items(f"{api.entry_path(0)}/revisions")[1]["entry"]["content"] == "My own words."


def test_no_job_changes_a_locked_entry_or_a_read_only_book(api, model):
    api.run("memory", start=20, end=29)
    locked = api.send("PATCH", api.entry_path(0), {"locked": True})
    api.run("memory", start=0, end=9)
    assert api.get(api.entry_path(0))["entry"] == locked["entry"]

    release = model.hold()
    job = api.submit("memory", start=10, end=19)
    model.wait_for_calls(3)
    api.send("PATCH", "/books/Saga", {"read_only": True})
    release.set()
    assert api.wait(job, "blocked")["error"]["code"] == "book_read_only"
    api.send("PATCH", "/books/Saga", {"read_only": False})
    api.wait(api.act(job, "retry"))
    assert len(model.calls) == len(api.entries()) == 3


def test_put_deletes_absent_entries_only_with_a_current_etag(api):
    old = {"if-match": api.request("GET", "/books/Saga").headers["etag"]}
    api.run("memory")
    lore = {"entries": {"7": {"uid": 7, "content": "Lore."}}}
    assert api.refused("PUT", "/books/Saga", lore, old) == "book_changed"
    assert list(api.send("PUT", "/books/Saga", lore)["entries"]) == ["0", "7"]
    etag = api.request("GET", "/books/Saga").headers["etag"]
    assert api.request("GET", "/books/Saga", headers={"if-none-match": etag}).status_code == 304
    assert api.send("PUT", "/books/Saga", lore, {"if-match": etag}) == lore


def test_the_feed_reports_each_change_once_moved_ranges_and_deletions_too(api):
    api.run("catchup", interval=10)
    first = api.get("/books/Saga/changes", limit=2)
    rest = api.get("/books/Saga/changes", since=first["revision"])
    assert [change["uid"] for change in first["items"] + rest["items"]] == [0, 1, 2]
    assert api.get("/books/Saga/changes", since=rest["revision"])["items"] == []

    api.put_chat([*story(25), *story(4, start=26)])
    api.send("DELETE", api.entry_path(0))
    moved, deleted = api.get("/books/Saga/changes", since=rest["revision"])["items"]
    assert (moved["entry"]["STMB_end"], deleted["uid"], deleted["entry"]) == (28, 0, None)


def test_when_both_changed_the_users_text_wins_and_the_other_stays_in_history(api):
    api.run("memory", start=10, end=19)
    [pulled] = api.items("/books/Saga/changes")
    rewrite(api, 0, content="The other text.")
    api.run("memory", start=0, end=9)
    api.put_chat(story(29, start=1))

    mine = {"uid": 0, "base_revision": pulled["revision"], "entry": pulled["entry"] | {"content": "My text."}}
    assert api.post("/books/Saga/changes", {"changes": [mine]}) == {"conflicts": [0]}
    entry = api.entries()[0]
    assert (entry["content"], entry["comment"][:3], entry["STMB_start"]) == ("My text.", "002", 9)
    assert "The other text." in [r["entry"]["content"] for r in api.items(f"{api.entry_path(0)}/revisions")]


def test_a_new_entry_of_the_users_never_overwrites_a_memory_with_the_same_uid(api):
    api.run("memory")
    api.post("/books/Saga/changes", {"changes": [{"uid": 0, "entry": {"uid": 0, "content": "Lore."}}]})
    assert [(e["uid"], e["content"]) for e in api.entries()] == [(0, "Lore."), (1, "What happened in 0 to 29.")]
    assert api.gaps() == []


def test_staleness_climbs_to_summaries_and_deleting_one_gives_its_sources_back(api):
    api.put_chat(fixture("chat-solo.jsonl"), "Salt Ferry")
    api.send("PUT", "/books/Salt Ferry Memories", fixture("lorebook-stmb.json"))
    messages = records(fixture("chat-solo.jsonl"))[1:]
    api.put_chat(edit(messages, 4), "Salt Ferry")
    assert api.stale("Salt Ferry") == [2, 8]
    assert api.get("/chats/Salt Ferry/hiding")["unhide"] == [{"start": 4, "end": 4}]
    api.put_chat(messages, "Salt Ferry")
    assert api.stale("Salt Ferry") == []

    arc = api.entry_path(8, "Salt Ferry")
    api.send("DELETE", arc)
    assert len(api.ranges("Salt Ferry")) == 5
    api.post(f"{arc}/restore", {"revision": api.items(f"{arc}/revisions")[-1]["revision"]})
    assert api.ranges("Salt Ferry") == []


def test_what_names_a_book_follows_its_renaming(api):
    api.send("PUT", "/side-prompts/kit", {"name": "Kit", "prompt": "List it.", "book": "Saga"})
    api.configure(side_prompts={"books": {"kit": "Saga", "other": "Elsewhere"}})
    api.send("PUT", "/books/Taken", {"entries": {}})
    assert api.refused("PATCH", "/books/Saga", {"name": "Taken"}) == "book_exists"

    api.send("PATCH", "/books/Saga", {"name": "Epic"})
    assert api.chat()["book"] == api.get("/side-prompts/kit")["book"] == "Epic"
    assert api.chat()["settings"]["side_prompts"]["books"] == {"kit": "Epic", "other": "Elsewhere"}


def test_merging_a_file_moves_a_memory_off_the_uid_of_its_new_entry(api):
    api.run("memory")
    lore = {str(uid): {"uid": uid, "content": "Lore."} for uid in (0, 1)}
    merged = api.send("PUT", "/books/Saga", {"entries": lore}, merge=True)["entries"]
    assert (merged.pop("2")["STMB_end"], merged) == (29, lore)


def test_undo_does_not_bring_back_an_entry_that_was_deleted_since(api, model):
    api.run("memory")
    model.answers(writes("What happened in 0 to 29, told again."))
    job = approve(api, in_review(api, "regeneration", uid=0))
    api.send("DELETE", api.entry_path(0))
    assert api.refused("POST", f"/jobs/{job['id']}/undo") == "undo_conflict"
    assert api.entries() == []


def test_a_stale_memory_stays_stale_when_its_chat_is_deleted_and_comes_back(api):
    api.run("catchup", interval=10)
    api.send("DELETE", "/chats/tale")
    api.put_chat(edit(story(30), 12), world_info="Saga")
    assert (len(api.ranges()), api.stale()) == (3, [1])
