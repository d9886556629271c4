import json

import pytest

from tests.support.chats import FIXTURES, chat_file, fixture, message, records, story

BOOK = "/books/Salt Ferry Memories"


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("chat-*.jsonl")))
def test_an_untouched_chat_exports_equal(either_api, name):
    either_api.put_chat(fixture(name))
    assert either_api.exported() == records(fixture(name))


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("lorebook-*.json")))
def test_an_untouched_book_exports_equal(either_api, name):
    either_api.send("PUT", "/books/it", fixture(name))
    assert either_api.get("/books/it") == json.loads(fixture(name))


def test_awkward_values_survive_storage_and_a_model_call(either_api, model):
    api, odd = either_api, {"big": 2**70 + 1, "half": "\ud83d", "nul": "a\0b", "float": 1.5e-7}
    messages = [message(0, mes="Line 0. Half an emoji \ud83d, a \0 and a \u2028.", name="M\udc00", odd=odd)]
    api.put_chat(messages)
    assert api.exported()[1:] == messages
    book = {"entries": {"3": {"uid": 3, "comment": "\ud83d", "content": "\0", "odd": odd}}, "odd": odd}
    assert api.send("PUT", "/books/odd", book) == book
    assert api.items("/books/odd/entries")[0]["entry"] == book["entries"]["3"]
    api.use(model)
    api.run("memory")


@pytest.mark.parametrize("book_first", [True, False])
@pytest.mark.parametrize("chat", ["Salt Ferry", "a renamed file"])
def test_a_memory_books_chat_is_taken_over_where_it_stopped(api, model, chat, book_first):
    steps = [
        lambda: api.send("PUT", BOOK, fixture("lorebook-stmb.json")),
        lambda: api.put_chat(fixture("chat-solo.jsonl"), chat),
    ]
    for step in steps if book_first else steps[::-1]:
        step()
    taken = api.chat(chat)
    assert (taken["highest_processed"], taken["gaps"], taken["stale"]) == (12, [], [])
    assert api.get(BOOK) == json.loads(fixture("lorebook-stmb.json"))
    assert api.exported(chat) == records(fixture("chat-solo.jsonl"))

    api.use(model)
    assert api.submit("memory", chat, start=0, end=4)["error"]["code"] == "overlap"
    job = api.run("memory", chat)
    assert (job["params"], job["result"]["title"][:3], job["result"]["uid"]) == ({"start": 13, "end": 16}, "006", 9)


def test_imported_ranges_and_checkpoints_move_with_their_messages(api):
    api.put_chat(fixture("chat-solo.jsonl"), "Salt Ferry")
    api.send("PUT", BOOK, fixture("lorebook-stmb.json"))
    api.put_chat(records(fixture("chat-solo.jsonl"))[3:], "Salt Ferry")
    entries = api.get(BOOK)["entries"]
    assert (entries["4"]["STMB_start"], entries["4"]["STMB_end"]) == (6, 8)
    assert entries["6"]["STMB_sp_crew-inventory_lastMsgId"] == entries["6"]["STMB_tracker_lastMsgId"] == 14
    assert entries["6"]["STMB_sidePromptRegeneration"]["sceneStart"] == 11


def test_a_book_that_arrives_late_is_merged_with_what_was_written_meanwhile(api, model):
    api.use(model)
    api.put_chat(fixture("chat-solo.jsonl"), "Salt Ferry")
    api.run("memory", "Salt Ferry")
    entries = api.send("PUT", BOOK, fixture("lorebook-stmb.json"))["entries"]
    ours = entries.pop("9")
    assert entries == json.loads(fixture("lorebook-stmb.json"))["entries"]
    assert (ours["uid"], ours["comment"][:3], ours["order"], ours["STMB_start"]) == (9, "006", 6, 13)
    assert api.gaps("Salt Ferry") == []


def test_legacy_arcs_are_understood_and_left_as_they_are(api):
    scene = {"uid": 0, "comment": "001 - A", "stmemorybooks": True, "disable": True, "disabledByArcId": 1}
    book = {"entries": {"0": scene, "1": {"uid": 1, "comment": "[ARC 001]", "stmemorybooks": True, "stmbArc": True}}}
    assert api.send("PUT", "/books/old", book) == book
    assert [entry["tier"] for entry in api.items("/books/old/entries")] == [0, 1]
    api.send("DELETE", "/books/old/entries/1")
    assert api.get("/books/old")["entries"]["0"]["disable"] is False


def test_a_headers_boundary_is_adopted_once_and_clamped(api):
    assert api.put_chat(10, STMemoryBooks={"highestMemoryProcessed": 400})["highest_processed"] == 9
    assert api.put_chat(20, STMemoryBooks={"highestMemoryProcessed": 15})["highest_processed"] == 9
    assert api.exported()[0]["chat_metadata"]["STMemoryBooks"]["highestMemoryProcessed"] == 9


def test_a_broken_file_imports_nothing(api):
    api.put_chat(5)
    for chat in ("tale", "new"):
        assert api.refused("PUT", f"/chats/{chat}", chat_file(story(8))[:-20]) == "broken_line"
        assert "Line 9" in api.last_error["message"]
    assert [(chat["id"], chat["message_count"]) for chat in api.items("/chats")] == [("tale", 5)]
