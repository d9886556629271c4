import json

import pytest

from tests.support.api import segment
from tests.support.chats import edit, fixture, message, story
from tests.support.extraction import add, held
from tests.support.summaries import change
from tests.support.trackers import define, trackers, tracks

THIRTY = story(30)
LORE = {"uid": 50, "comment": "The mill", "content": "It grinds on the ebb.", "key": ["mill"], "disable": False}


@pytest.fixture
def parent(either_api, model):
    """A chat with memories for 0-9, 10-19 and 20-29, and lore of the user's own."""
    either_api.use(model)
    either_api.put_chat(THIRTY, world_info="Saga")
    either_api.run("catchup", interval=10)
    either_api.send("PUT", "/books/Saga", {"entries": {"50": LORE}})
    return either_api


def branch(api, at, name="twig", of="tale"):
    return api.post(f"/chats/{segment(of)}/branches", {"id": name, "at": at})


def take_over_the_sample(api):
    api.put_chat(fixture("chat-solo.jsonl"), "Salt Ferry")
    api.send("PUT", "/books/Salt Ferry Memories", fixture("lorebook-stmb.json"))


def in_use(api, chat):
    return [entry["uid"] for entry in api.entries(chat) if not entry["disable"]]


def test_a_branch_has_only_the_memories_wholly_before_the_fork(parent, model):
    before = parent.chat(), parent.entries()
    twig = branch(parent, 24)

    assert (twig["message_count"], twig["highest_processed"], twig["book"]) == (25, 19, "Saga Branch 1")
    assert (parent.ranges("twig"), twig["gaps"], twig["stale"]) == ([(0, 9), (10, 19)], [], [])
    *memories, lore = parent.entries("twig")
    assert ({entry["STMB_chatId"] for entry in memories}, lore) == ({"twig"}, LORE)
    assert parent.exported("twig")[0]["chat_metadata"]["main_chat"] == "tale"
    assert ((parent.chat(), parent.entries()), len(model.calls)) == (before, 3)

    assert parent.run("memory", "twig")["result"]["title"] == "003 - Lines 20 to 24"
    parent.put_chat(edit(THIRTY, 5)[:25], "twig")
    assert (parent.stale("twig"), parent.stale()) == ([0], [])


def test_lineage_numbers_count_from_the_root(parent):
    branch(parent, 24)
    second = branch(parent, 5, "leaf", of="twig")
    assert (second["book"], second["highest_processed"]) == ("Saga Branch 2", None)
    assert parent.refused("POST", "/chats/tale/branches", {"id": "twig", "at": 3}) == "chat_exists"
    assert parent.refused("POST", "/chats/tale/branches", {"id": "far", "at": 30}) == "range_outside_chat"


def test_a_branch_can_share_its_parents_book(parent):
    parent.configure(copy_books_on_branch=False)
    twig = branch(parent, 24)
    assert (twig["book"], twig["highest_processed"], twig["gaps"]) == ("Saga", 19, [])
    assert parent.run("memory", "twig")["result"]["title"] == "004 - Lines 20 to 24"

    parent.configure("twig", copy_books_on_branch=True)
    branch(parent, 24, "leaf", of="twig")
    assert (parent.ranges("leaf"), parent.gaps("leaf")) == ([(0, 9), (10, 19), (20, 24)], [])


def test_a_branch_that_arrives_as_a_file_is_known_by_its_parent_and_prefix(parent):
    messages = [*THIRTY[:25], *story(8, start=100)]
    header = {"main_chat": "tale", "world_info": "Saga", "STMemoryBooks": {"highestMemoryProcessed": 29}}
    for _ in range(2):
        twig = parent.put_chat(messages, "twig", **header)
        assert (twig["parent"], twig["book"], twig["highest_processed"]) == ("tale", "Saga Branch 1", 19)
    assert (parent.ranges("twig"), parent.exported("twig")[1:]) == ([(0, 9), (10, 19)], messages)
    assert parent.put_chat([message(700)], "stranger", main_chat="tale")["parent"] is None


def test_a_new_chat_can_continue_an_old_one(parent, model):
    sequel = parent.post("/chats/tale/continuations", {"id": "sequel"})
    assert (sequel["book"], sequel["highest_processed"], sequel["message_count"]) == ("Saga", None, 0)
    parent.put_chat(story(10, start=100), "sequel")
    assert parent.run("memory", "sequel", previous_memories=1)["result"]["title"] == "004 - Lines 100 to 109"
    assert "What happened in 20 to 29." in model.calls[-1].prompt
    assert parent.refused("POST", "/chats/sequel/continuations", {"id": "tale"}) == "continues_itself"


def test_a_summary_left_behind_gives_its_sources_back_and_hidden_messages_reappear(api):
    take_over_the_sample(api)
    assert branch(api, 9, of="Salt Ferry")["highest_processed"] == 7
    assert in_use(api, "twig") == [0, 1, 2, 3, 7]
    assert not any("disabledBySummaryId" in entry for entry in api.entries("twig"))
    assert [line["is_system"] for line in api.exported("twig")[1:]] == [True] * 8 + [False] * 2

    branch(api, 16, "whole", of="Salt Ferry")
    assert in_use(api, "whole") == [0, 6, 7, 8]


def test_a_tracker_is_inherited_as_it_stood_at_the_fork(api):
    api.put_chat(THIRTY, world_info="Saga")
    for checkpoint in (9, 19, 29):
        tracker = {"comment": "Kit (STMB SidePrompt)", "content": f"As of {checkpoint}."}
        api.send("PUT", "/books/Saga", {"entries": {"0": tracker | {"STMB_tracker_lastMsgId": checkpoint}}})
    branch(api, 24)
    branch(api, 12, "leaf", of="twig")
    states = [(entry["content"], entry["STMB_tracker_lastMsgId"]) for c in ("twig", "leaf") for entry in api.entries(c)]
    assert states == [("As of 19.", 19), ("As of 9.", 9)]


@pytest.mark.parametrize("order", ["pcb", "pbc", "cb", "bc"])
def test_memory_books_own_copy_of_a_branchs_book_loses_its_future(api, order):
    name, copy = "Salt Ferry - Branch #1", fixture("lorebook-stmb-branch-copy.json")
    steps = {
        "p": lambda: take_over_the_sample(api),
        "c": lambda: api.put_chat(fixture("chat-branch.jsonl"), name),
        "b": lambda: api.send("PUT", "/books/Salt Ferry Memories Branch 1", copy),
    }
    for step in order:
        steps[step]()
    chat = api.chat(name)
    assert (chat["book"], chat["highest_processed"], chat["gaps"]) == ("Salt Ferry Memories Branch 1", 7, [])
    assert [uid for uid in in_use(api, name) if json.loads(copy)["entries"][str(uid)].get("stmemorybooks")] == [1, 2, 3]


def test_an_early_edit_in_the_parent_does_not_hide_the_fork_of_a_branch_file(parent):
    parent.put_chat(edit(THIRTY, 3), world_info="Saga")
    twig = parent.put_chat(THIRTY[:25], "twig", main_chat="tale", world_info="Saga")
    assert (parent.ranges("twig"), twig["highest_processed"], twig["stale"]) == ([(0, 9), (10, 19)], 19, [])


def test_a_shared_memory_that_the_parent_has_lost_is_a_gap_in_the_branch(parent):
    parent.configure(copy_books_on_branch=False)
    branch(parent, 29)
    parent.put_chat(THIRTY[10:], world_info="Saga")
    assert parent.gaps("twig") == [(0, 9)]


def test_messages_deleted_after_the_fork_bring_nothing_of_their_time(api, model):
    api.use(model)
    model.script = tracks
    define(api)
    api.put_chat(22)
    for start, end in ((0, 9), (10, 19), (20, 21)):
        api.run("side_prompt", prompt="cargo", start=start, end=end)
    add(api, tier="state", subject="Ivo", fields={"injuries": "drowned"})
    api.put_chat(21)
    api.put_chat([line for line in story(20) if line != message(5)])
    branch(api, 12)
    assert (trackers(api, "twig")["Cargo"]["content"], held(api, "state", "twig")) == ("Seen 000 to 009.", [])
    assert api.stale("twig") == [0]


def test_erasing_a_chats_memories_spares_those_that_a_branch_shares(parent):
    parent.configure(copy_books_on_branch=False)
    branch(parent, 14)
    parent.send("DELETE", "/chats/tale", memories=True)
    assert (parent.ranges("twig"), parent.gaps("twig"), parent.stale("twig")) == ([(0, 9)], [], [])
    parent.put_chat(edit(story(15), 2), "twig")
    assert len(parent.stale("twig")) == 1


def test_erasing_a_sequels_memories_takes_a_tracker_back_to_where_the_first_chat_left_it(api, model):
    api.use(model)
    model.script = tracks
    define(api)
    api.put_chat(10)
    api.run("side_prompt", prompt="cargo")
    change(api, 0, content="Salt, by my count.")
    api.put_chat(story(5, 100), "sequel")
    api.post("/chats/tale/continuations", {"id": "sequel"})
    api.wait(api.submit("side_prompt", "sequel", prompt="cargo"))
    assert trackers(api)["Cargo"]["content"] == "Seen 100 to 104."
    api.send("DELETE", "/chats/sequel", memories=True)
    assert trackers(api)["Cargo"]["content"] == "Salt, by my count."
    history = json.dumps(api.items(f"{api.entry_path(0)}/revisions"))
    assert "Seen 000" in history
    assert "Seen 100" not in history
