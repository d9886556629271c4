"""Stale memories that automation wrote are written again, and no others."""

import pytest

from tests.support.chats import edit
from tests.support.models.model_server import fails
from tests.support.remembering import calls_of, play, storyteller, switch_on


@pytest.fixture
def told(api, model):
    """A chat of six automatic memories, each of ten messages."""
    switch_on(api, model, auto_memory={"interval": 10}, living={"enabled": False})
    play(api, 62, step=60)
    assert len(api.ranges()) == 6
    model.calls.clear()
    return api


def flood(api, *positions, chat="tale", word="A"):
    messages = api.exported(chat)[1:]
    for position in positions:
        messages = edit(messages, position, f"Line {position}. {word} flood takes the jetty.")
    api.put_chat(messages, chat)
    api.wait_until_idle()


def flooded(api, chat="tale"):
    return [entry["STMB_start"] for entry in api.entries(chat) if "flood" in entry["content"]]


def test_a_repair_needs_no_review_and_is_not_repeated_after_an_undo(told, model):
    flood(told, 12)
    assert (flooded(told), told.stale(), len(model.calls)) == ([10], [], 1)
    flood(told, 13)
    assert (told.stale(), len(model.calls)) == ([], 2)

    told.act(told.items("/jobs", kind="memory_repair")[0], "undo")
    flood(told, 14)
    assert (told.stale(), len(model.calls)) == ([1], 2)


def test_what_the_user_has_edited_locked_or_asked_for_is_left_stale(told, model):
    told.send("PATCH", told.entry_path(0), {"entry": {"content": "My own words."}})
    told.send("PATCH", told.entry_path(1), {"locked": True})
    told.send("DELETE", told.entry_path(2))
    told.run("memory", start=20, end=29)
    told.send("PATCH", told.entry_path(3), {"entry": {"order": 7}})
    flood(told, 2, 12, 22, 32)
    assert (flooded(told), sorted(told.stale())) == ([30], [0, 1, 6])


def test_a_memory_that_lost_most_of_its_messages_may_shrink(api, model):
    switch_on(api, model, script=storyteller(memory_length=600), living={"enabled": False})
    play(api, 60, step=60)
    model.script = storyteller()
    messages = api.exported()[1:]
    api.put_chat(messages[:4] + messages[28:])
    api.wait_until_idle()
    assert (api.stale(), api.entries()[0]["content"]) == ([], "What happened in 0 to 3.")


def test_a_branch_repairs_its_own_copies(told):
    told.post("/chats/tale/branches", {"id": "fork", "at": 45})
    flood(told, 12, chat="fork")
    assert (flooded(told, "fork"), flooded(told)) == ([10], [])


def test_many_repairs_wait_for_a_yes(told, model):
    told.configure(unasked_calls=3)
    flood(told, 2, 12, 22, 32, 42)
    play(told, 66, step=1)
    backlog = told.chat()["automation"]["backlog"]
    assert (flooded(told), len(model.calls), backlog["estimate"]["calls"]) == ([40], 1, 4)

    [job] = told.post("/chats/tale/automation/backlog", {"action": "run", "calls": 4})["jobs"]
    assert told.wait(job)["result"]["regenerated"] == 4
    assert (told.stale(), told.chat()["automation"]["backlog"]) == ([], None)


def test_a_failed_repair_is_not_paid_for_again_until_it_is_resumed(told, model):
    model.script = lambda call: fails(400)
    flood(told, 12)
    model.script, failed = storyteller(), len(model.calls)
    play(told, 65, step=1)
    assert (len(calls_of(model, "memory")), told.chat()["automation"]["repair"]["state"]) == (failed, "paused")
    told.post("/chats/tale/automation/resume")
    told.wait_until_idle()
    assert flooded(told) == [10]


@pytest.mark.parametrize("settings", [{"repair_memories": False}, {"review_memories": True}, {"remember": False}])
def test_single_settings_stop_repairs(told, model, settings):
    told.configure(**settings)
    flood(told, 12)
    assert (told.stale(), model.calls) == ([1], [])


def test_a_repair_asks_for_the_chosen_language(told, model):
    told.configure(language="Welsh")
    flood(told, 12)
    [call] = model.calls
    assert "Write in Welsh." in call.prompt
