import pytest

from tests.support.chats import chat_file, edit, hide, message, story
from tests.support.waiting import wait_until

THIRTY = story(30)
THREE = [(0, 9), (10, 19), (20, 29)]


@pytest.fixture
def api(either_api, model):
    """A chat with memories for 0-9, 10-19 and 20-29."""
    either_api.use(model)
    either_api.put_chat(THIRTY)
    either_api.run("catchup", interval=10)
    return either_api


def boundary(api):
    return api.chat()["highest_processed"]


def delta(api, *changes, **fields):
    return api.post("/chats/tale/sync", {"base_revision": api.chat()["revision"], "changes": changes, **fields})


def test_an_edit_makes_only_its_memory_stale_until_the_text_is_back(api):
    api.put_chat(edit(THIRTY, 15))
    assert (api.stale(), api.gaps(), api.ranges()) == ([1], [], THREE)
    assert api.get(api.entry_path(1))["stale"] == {"reason": "message_changed", "message": "Message 15 changed."}
    api.put_chat(THIRTY)
    assert api.stale() == []


def test_hiding_and_metadata_change_nothing(api):
    api.put_chat([line | {"extra": {"token_count": 9}} for line in hide(THIRTY, range(25))])
    assert (api.stale(), api.gaps(), boundary(api)) == ([], [], 29)


def test_deleting_moves_ranges_and_the_boundary_with_their_messages(api, model):
    api.put_chat([*THIRTY[:3], *story(32, start=8)])
    assert (boundary(api), api.stale(), api.ranges()) == (24, [0], [(0, 4), (5, 14), (15, 24)])
    assert api.exported()[0]["chat_metadata"]["STMemoryBooks"]["highestMemoryProcessed"] == 24
    assert api.run("memory")["params"]["start"] == 25
    assert model.calls[-1].first == 30


def test_a_memory_whose_messages_are_all_gone_is_off_until_they_return(api):
    api.put_chat(THIRTY[:20])
    assert (boundary(api), api.ranges()) == (19, THREE[:2])
    assert api.get(api.entry_path(2))["stale"]["reason"] == "sources_gone"
    api.put_chat(THIRTY)
    assert (boundary(api), api.ranges(), api.stale()) == (29, THREE, [])


def test_a_stale_memory_can_be_kept_as_it_is(api):
    api.put_chat(edit(THIRTY, 15)[:20])
    for uid in (1, 2):
        assert api.post(f"{api.entry_path(uid)}/confirm")["in_use"]
    assert api.stale() == []


def test_an_inserted_message_is_a_gap_and_one_request_fills_all_gaps_in_story_order(api):
    api.put_chat([*THIRTY[:5], message(500), *THIRTY[5:]])
    api.send("DELETE", api.entry_path(1))
    assert (api.gaps(), api.stale()) == ([(5, 5), (11, 20)], [])

    api.wait(api.post("/chats/tale/gaps/fill", {"interval": 6}))
    assert (api.gaps(), boundary(api)) == ([], 30)
    assert api.ranges() == [(0, 10), (5, 5), (11, 16), (17, 20), (21, 30)]
    by_title = sorted(api.entries(), key=lambda entry: entry["comment"])
    assert [(entry["comment"][:3], entry["order"]) for entry in by_title] == [(f"00{n}", n) for n in range(1, 6)]


@pytest.mark.parametrize("left", [[], THIRTY[:5], story(30, start=100)], ids=["header", "most", "another chat"])
def test_losing_most_of_a_chat_must_be_forced(api, left):
    assert api.refused("PUT", "/chats/tale", chat_file(left)) == "would_lose_messages"
    assert (api.last_error["status"], api.exported()[1:]) == (409, THIRTY)
    assert api.put_chat(left, force=True)["message_count"] == len(left)


def test_a_delta_does_what_the_whole_file_would(api):
    changed = THIRTY[25] | {"mes": "Changed.", "send_date": "later"}
    chat = delta(
        api,
        {"op": "append", "messages": [message(30)]},
        {"op": "update", "at": 25, "message": changed},
        {"op": "move", "at": 11, "to": 12},
        {"op": "splice", "at": 3, "delete": 5},
        message_count=26,
    )
    expected = [*THIRTY[:3], *THIRTY[8:11], THIRTY[12], THIRTY[11], *THIRTY[13:25], changed, *story(5, start=26)]
    assert api.exported()[1:] == expected
    assert (chat["highest_processed"], api.stale(), api.gaps()) == (24, [0, 2], [])
    assert api.put_chat(expected)["revision"] == chat["revision"]


def test_a_delta_that_does_not_fit_asks_for_a_resync_and_changes_nothing(api):
    revision, append = api.chat()["revision"], {"op": "append", "messages": [message(30)]}
    for body in (
        {"base_revision": revision - 1, "changes": [append]},
        {"base_revision": revision, "changes": [append], "message_count": 99},
        {"base_revision": revision, "changes": [append, {"op": "splice", "at": 29, "delete": 3}]},
    ):
        assert api.refused("POST", "/chats/tale/sync", body) == "resync_needed"
    assert api.exported()[1:] == THIRTY


def test_a_waiting_job_follows_its_messages_and_reads_their_new_text(api, model):
    api.put_chat(50)
    first = api.wait(api.submit("memory", start=30, end=39, review=True), "needs_review")
    waiting = api.submit("memory", start=40, end=49)
    api.put_chat(edit(story(50), 45, "Line 999.")[5:])
    assert api.job(waiting)["params"] == {"start": 35, "end": 44}
    api.act(first, "review", {"decision": "approve"})
    api.wait(waiting)
    assert model.calls[-1].lines == [40, 41, 42, 43, 44, 999, 46, 47, 48, 49]


def test_nothing_is_saved_from_text_that_changed_during_the_call(api, model):
    api.put_chat(40)
    release = model.hold()
    job = api.submit("memory")
    model.wait_for_calls(4)
    api.put_chat(edit(story(40), 39, "Line 999."))
    release.set()
    api.wait(job)
    assert (api.entries()[3]["content"], api.stale()) == ("What happened in 30 to 999.", [])


def test_a_renamed_chat_keeps_its_memories(api):
    assert api.send("PATCH", "/chats/tale", {"id": "saga"})["highest_processed"] == 29
    assert {entry["STMB_chatId"] for entry in api.entries("saga")} == {"saga"}
    assert api.put_chat(THIRTY[:25], "twig", main_chat="tale")["parent"] == "saga"


def test_a_sync_that_reorders_a_lane_wakes_its_new_first_job(api, model):
    api.put_chat(50)
    release = model.hold()
    later = api.submit("memory", start=40, end=49)
    model.wait_for_calls(4)
    model.hold(lambda call: call.first == 30)
    api.submit("memory", start=30, end=39)
    release.set()
    wait_until(lambda: api.job(later)["stage"] == "waiting_for_turn")
    api.put_chat([*THIRTY, *story(10, start=40)])
    api.wait(later)
    assert api.ranges() == [*THREE, (30, 39)]


def test_filling_a_long_gap_renumbers_each_later_memory_once(api):
    api.send("DELETE", api.entry_path(0))
    older = api.get(api.book_path())
    api.wait(api.post("/chats/tale/gaps/fill", {"interval": 2}))
    assert [revision["action"] for revision in api.items(f"{api.entry_path(2)}/revisions")] == ["renumbered", "created"]

    api.send("PUT", api.book_path(), older)
    in_story_order = sorted(api.entries(), key=lambda entry: entry["STMB_start"])
    assert [entry["order"] for entry in in_story_order] == [1, 2, 3, 4, 5, 6, 7]
