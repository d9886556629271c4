import pytest

from tests.support.chats import edit, hide, story
from tests.support.summaries import change, enabled, summarises


@pytest.fixture(autouse=True)
def _tale(api, model):
    api.use(model)
    api.put_chat(35)


def remember(api, **rule):
    """Three memories of 0-29."""
    api.configure(auto_hide=rule)
    return [api.run("memory", start=start, end=start + 9) for start in (0, 10, 20)]


def pending(api, chat="tale"):
    hiding = api.get(f"/chats/{chat}/hiding")
    return {way: [(span["start"], span["end"]) for span in hiding[way]] for way in ("hide", "unhide") if hiding[way]}


def apply_hiding(api):
    """What the extension does. Returns the messages."""
    messages = api.exported()[1:]
    api.put_chat(messages)
    assert pending(api) == {}
    return messages


@pytest.mark.parametrize(
    ("mode", "expected"), [("none", {}), ("all", {"hide": [(0, 27)]}), ("last", {"hide": [(0, 7), (10, 17), (20, 27)]})]
)
def test_each_mode_leaves_the_last_messages_visible(api, mode, expected):
    remember(api, mode=mode, leave_visible=2)
    assert pending(api) == expected


def test_a_branch_at_24_has_20_to_24_visible(api):
    remember(api, mode="all", leave_visible=0)
    apply_hiding(api)
    api.post("/chats/tale/branches", {"id": "fork", "at": 24})
    assert pending(api, "fork") == {"unhide": [(20, 24)]}
    assert [line["is_system"] for line in api.exported("fork")[1:]] == [True] * 20 + [False] * 5


def test_an_undone_a_deleted_and_a_stale_memory_give_their_messages_back(api):
    _, second, third = remember(api, mode="all", leave_visible=2)
    messages = apply_hiding(api)
    api.put_chat(edit(messages, 3))
    assert pending(api) == {"unhide": [(3, 3)]}
    api.act(third, "undo")
    assert pending(api) == {"unhide": [(3, 3), (18, 27)]}
    api.send("DELETE", api.entry_path(second["result"]["uid"]))
    assert pending(api) == {"unhide": [(3, 3), (8, 27)]}


def test_a_new_rule_applies_to_the_memories_that_are_already_there(api):
    remember(api)

    def after(**rule):
        api.configure(auto_hide=rule)
        changes = pending(api)
        apply_hiding(api)
        return changes

    assert after(mode="last") == {"hide": [(20, 27)]}
    assert after(mode="all") == {"hide": [(0, 19)]}
    assert after(leave_visible=5) == {"unhide": [(25, 27)]}
    assert after(mode="none") == {"unhide": [(0, 24)]}


def test_what_the_user_hides_or_shows_stays_that_way(api):
    api.configure(auto_hide={"mode": "all", "leave_visible": 0})
    api.run("memory", start=5, end=9)
    api.put_chat(hide(story(35), {2, 5, 6, 7, 8, 9}))
    api.put_chat(hide(story(35), {2, 5, 7, 8, 9}))
    api.run("memory", start=10, end=19)
    assert pending(api) == {"hide": [(10, 19)]}


def test_a_new_rule_for_the_workspace_reaches_the_chats_that_inherit_it(api):
    remember(api)
    api.send("PATCH", "/settings", {"auto_hide": {"mode": "all"}})
    assert pending(api) == {"hide": [(0, 27)]}


def test_a_message_that_we_have_given_back_can_be_hidden_by_hand(api):
    remember(api, mode="all", leave_visible=0)
    apply_hiding(api)
    api.send("DELETE", api.entry_path(0))
    api.put_chat(hide(apply_hiding(api), {3}))
    assert pending(api) == {}
    assert api.preflight("memory", start=0, end=9)["hidden_skipped"] == 1


def test_switching_a_summary_off_shows_the_messages_of_its_sources(api, model):
    remember(api, mode="all", leave_visible=0)
    apply_hiding(api)
    model.script = summarises
    api.configure(consolidation={"minimums": {"1": 2}})
    api.run("consolidation", tier=1, uids=[0, 1])
    assert (enabled(api), pending(api)) == ([2, 3], {})
    change(api, 3, disable=True)
    assert pending(api) == {"unhide": [(0, 19)]}


def test_the_extensions_own_unhiding_is_undone_even_if_it_arrives_after_the_memory_is_back(api):
    remember(api, mode="all", leave_visible=2)
    messages = apply_hiding(api)
    covered = api.get("/chats/tale/hiding")["covered"]
    assert [(each["uid"], each["start"], each["end"]) for each in covered] == [(0, 0, 9), (1, 10, 19), (2, 20, 27)]
    messages[1] |= {"is_system": False, "lorewright_unhidden": True}
    messages[2] |= {"is_system": False}
    api.put_chat(messages)
    assert pending(api) == {"hide": [(1, 1)]}
    assert "lorewright_unhidden" not in apply_hiding(api)[1]


def test_a_message_that_the_user_hides_after_the_extension_unhid_it_stays_hidden(api):
    remember(api, mode="all", leave_visible=2)
    messages = apply_hiding(api)
    api.send("DELETE", api.entry_path(0))
    messages[:10] = [line | {"is_system": False, "lorewright_unhidden": True} for line in messages[:10]]
    api.put_chat(messages)
    api.put_chat(hide(messages, {3}))
    assert pending(api) == {}
