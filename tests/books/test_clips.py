import pytest

from tests.support.chats import edit, fixture, story

CLIPS = "/chats/tale/clips"


@pytest.fixture(autouse=True)
def tale(api):
    api.put_chat(30)


def test_a_clip_is_saved_as_previewed_in_memory_books_layout_without_a_job(api):
    clipping = {"title": "Promises", "text": 'Maren swore it.\r\n"By the tide."'}
    preview = api.post(f"{CLIPS}/preview", clipping)
    assert api.chat()["book"] is None

    saved = api.post(CLIPS, clipping)
    (entry,) = api.entries()
    assert saved["kind"] == "clip"
    assert entry["comment"] == preview["title"] == "Promises [STMB Clip]"
    assert entry["content"] == preview["content"]
    assert entry["content"] == '=== Promises ===\n\n- Maren swore it.\n  "By the tide."\n\n=== END Promises ==='
    assert (entry["constant"], entry["vectorized"], entry["position"], entry["order"]) == (True, False, 0, 100)
    assert "stmemorybooks" not in entry
    assert api.items("/jobs") == []


def test_text_is_added_once_to_a_clip_from_memory_books_and_renaming_moves_its_markers(api):
    api.send("PUT", "/books/old", fixture("lorebook-stmb.json"))
    before = api.get("/books/old/entries/7")["entry"]
    clipping = {"book": "old", "uid": 7, "text": "Mind the third step.", "title": "Sayings"}

    preview = api.post(f"{CLIPS}/preview", clipping)
    saved = api.post(CLIPS, clipping)
    assert (preview["before"], preview["duplicate"]) == (before["content"], False)
    assert saved["entry"] == before | {
        "comment": "Sayings [STMB Clip]",
        "content": '=== Sayings ===\n\n- The lamp is cold. Someone left in a hurry.\n  "Check the stairs."\n\n'
        "- Mind the third step.\n\n=== END Sayings ===",
    }
    assert api.post(f"{CLIPS}/preview", clipping)["duplicate"]
    assert api.post(CLIPS, clipping) == saved


def test_a_selection_that_cuts_an_emoji_in_half_is_still_saved(api):
    saved = api.post(CLIPS, {"title": "Door", "text": "Knock \ud83d"})
    assert "- Knock \ufffd" in saved["entry"]["content"]


def test_a_keyword_clip_falls_back_on_its_title(api):
    given = api.post(CLIPS, {"title": "Pell", "text": "Owes a crossing.", "keywords": ["old Pell"]})["entry"]
    bare = api.post(CLIPS, {"title": "Odo", "text": "Hates eels.", "activation": "keyword"})["entry"]
    assert (given["key"], given["constant"], given["vectorized"]) == (["old Pell"], False, True)
    assert (bare["key"], bare["constant"]) == (["Odo"], False)


def test_a_clip_that_names_its_message_follows_branches_and_edits(api):
    uid = api.post(CLIPS, {"title": "Notes", "text": "Early.", "position": 5})["uid"]
    api.post(CLIPS, {"uid": uid, "text": "Late.", "position": 25})
    api.post(CLIPS, {"title": "House rules", "text": "No dragons."})

    api.post("/chats/tale/branches", {"id": "fork", "at": 10})
    notes, rules = api.entries("fork")
    assert notes["content"] == "=== Notes ===\n\n- Early.\n\n=== END Notes ==="
    assert "No dragons." in rules["content"]

    api.put_chat(edit(story(30), 25))
    assert (api.stale(), api.stale("fork")) == ([uid], [])


def test_a_clip_edited_since_its_preview_is_not_saved_over(api):
    uid = api.post(CLIPS, {"title": "Notes", "text": "One."})["uid"]
    preview = api.post(f"{CLIPS}/preview", {"uid": uid, "text": "Two."})
    api.send("PATCH", api.entry_path(uid), {"entry": {"content": "Mine."}})
    clipping = {"uid": uid, "text": "Two.", "base_revision": preview["revision"]}
    assert api.refused("POST", CLIPS, clipping) == "entry_changed"
    assert api.entries()[0]["content"] == "Mine."


def test_bad_clippings_are_refused_by_name(api):
    assert api.refused("POST", CLIPS, {"uid": 0, "text": "x"}) == "book_missing"
    api.run("memory", start=0, end=9)
    api.post(CLIPS, {"title": "Notes", "text": "One."})
    before = api.entries()

    for clipping, code in [
        ({"text": "No title."}, "clip_incomplete"),
        ({"title": "notes", "text": "x"}, "clip_exists"),
        ({"uid": 0, "text": "x"}, "not_a_clip"),
        ({"uid": 9, "text": "x"}, "entry_not_found"),
        ({"uid": 1, "text": "x", "book": "none"}, "book_not_found"),
        ({"uid": 1, "text": "x", "position": 30}, "range_outside_chat"),
    ]:
        assert api.refused("POST", CLIPS, clipping) == code
    for field, value in [("title", "a === b"), ("title", "a\nb"), ("title", "[STMB Clip]"), ("text", " ")]:
        api.refused("POST", CLIPS, {"title": "Fine", "text": "x", field: value})
        assert [each["path"] for each in api.last_error["fields"]] == [field]
    assert api.entries() == before
