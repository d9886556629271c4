import re

import pytest

from lorewright.books.clips.clip_text import source_hash
from tests.support.chats import edit, story
from tests.support.models.model_server import says


@pytest.fixture(autouse=True)
def two_memories(api, model):
    api.use(model)
    api.put_chat(40)
    api.run("catchup", interval=10, end=19)


def draft(api, model, reply, chat="tale", **params):
    model.answers(says(reply))
    return api.wait(api.submit("topical_clip", chat, **params), "needs_review")


def approve(api, job, **edits):
    return api.act(job, "review", {"decision": "approve", "draft": edits})


def write(api, model, reply, chat="tale", **params):
    return approve(api, draft(api, model, reply, chat, **params))


def scenes_read(model):
    return [int(start) for start in re.findall(r"What happened in (\d+) to", model.calls[-1].prompt)]


def entry(api, uid, chat="tale"):
    return api.get(api.entry_path(uid, chat))["entry"]


def record(clip):
    return clip["data"]["extensions"]["aikobots"]["topical_clip"]


def problems(api, **params):
    return [problem["code"] for problem in api.preflight("topical_clip", **params)["problems"]]


def test_a_new_clip_is_reviewed_and_saved_with_memory_books_record(api, model):
    api.post("/chats/tale/clips", {"title": "Aside", "text": "Not a source."})
    api.configure(language="Welsh")
    job = draft(api, model, "- It leaks.", topic="the ferry")

    assert scenes_read(model) == [0, 10]
    assert "Not a source." not in model.calls[-1].prompt
    assert "Write in Welsh" in model.calls[-1].prompt
    assert [source["uid"] for source in job["draft"]["sources"]] == [0, 1]
    assert len(api.entries()) == 3

    clip = entry(api, approve(api, job)["result"]["uid"])
    assert clip["comment"] == "About the ferry [STMB Clip]"
    assert clip["content"] == "=== About the ferry ===\n\n- It leaks.\n\n=== END About the ferry ==="
    assert (clip["key"], clip["constant"], "stmemorybooks" in clip) == (["the ferry"], False, False)
    assert record(clip) == {
        "version": 2,
        "topic": "the ferry",
        "keywords": ["the ferry"],
        "source_memory_book": api.chat()["book"],
        "last_successful_run_at": record(clip)["last_successful_run_at"],
        "last_source_snapshot": [
            {"uid": m["uid"], "hash": source_hash(m["uid"], m), "title": m["comment"]} for m in api.entries()[:2]
        ],
        "last_message_source": None,
    }


def test_only_the_editable_fields_of_a_draft_are_saved(api, model):
    job = draft(api, model, "=== About ferry ===\n- It leaks.\n=== END About ferry ===", topic="ferry")
    assert job["draft"]["content"].count("===") == 4
    empty = {"decision": "approve", "draft": {"content": "=== About ferry ===\n=== END About ferry ==="}}
    assert api.refused("POST", f"/jobs/{job['id']}/review", empty) == "bad_draft"

    approve(api, job, title="The boat", content="- Mine.", keywords=["boat"], sources=[], mode="rebuild")
    clip = entry(api, 2)
    assert (clip["content"], clip["key"]) == ("=== The boat ===\n\n- Mine.\n\n=== END The boat ===", ["boat"])
    assert len(record(clip)["last_source_snapshot"]) == 2


def test_an_update_reads_only_new_and_changed_sources_and_a_rebuild_reads_all(api, model):
    write(api, model, "- It belongs to Pell.", topic="ferry", keywords=["boat"])
    assert problems(api, uid=2) == ["nothing_new"]

    api.run("memory", start=20, end=29)
    api.send("PATCH", api.entry_path(0), {"entry": {"content": "What happened in 0 to 9, corrected."}})
    assert api.stale() == [2]
    assert api.items("/chats/tale/topical-clips")[0]["unread"] == [0, 3]

    job = draft(api, model, "- It sank.", uid=2)
    assert scenes_read(model) == [0, 20]
    assert "It belongs to Pell." in model.calls[-1].prompt
    assert [warning["message"] for warning in job["draft"]["warnings"]] == ["The draft has lost the name Pell."]
    approve(api, job)
    assert (api.stale(), entry(api, 2)["key"]) == ([], ["boat"])
    assert [item["uid"] for item in record(entry(api, 2))["last_source_snapshot"]] == [0, 1, 3]

    write(api, model, "- Afresh.", uid=2, rebuild=True)
    assert scenes_read(model) == [0, 10, 20]
    assert "It sank." not in model.calls[-1].prompt


def test_disabled_memories_are_read_only_when_asked_for(api, model):
    api.send("PATCH", api.entry_path(0), {"entry": {"disable": True, "disabledBySummaryId": 9}})
    for params, scenes in [({}, [10]), ({"sources": [0]}, [0]), ({"include_consolidated": True}, [0, 10])]:
        draft(api, model, "- It leaks.", topic="ferry", **params)
        assert scenes_read(model) == scenes


def test_a_deleted_source_keeps_the_clip_stale_until_it_is_rebuilt(api, model):
    write(api, model, "- One.", topic="ferry")
    api.run("memory", start=20, end=29)
    api.send("DELETE", api.entry_path(0))

    job = draft(api, model, "- Two.", uid=2)
    assert [warning["code"] for warning in job["draft"]["warnings"]] == ["sources_gone"]
    approve(api, job)
    assert api.stale() == [2]
    write(api, model, "- Three.", uid=2, rebuild=True)
    assert api.stale() == []


def test_a_clip_that_arrives_in_a_file_is_updated_from_its_snapshot(api, model):
    write(api, model, "- One.", topic="ferry")
    api.run("memory", start=20, end=29)
    book = api.get(api.book_path())
    book["entries"]["1"]["content"] += " And more."
    api.send("PUT", "/books/copy", book)

    write(api, model, "- Two.", uid=2, book="copy")
    assert scenes_read(model) == [10, 20]
    assert problems(api, uid=2, book="copy") == ["nothing_new"]


def test_a_prompt_without_the_existing_clip_still_shows_it_to_an_update(api, model):
    write(api, model, "- Keep it as it is.", topic="ferry", sources=[0])
    typed = api.get(api.entry_path(2))["entry"]["content"].replace("Keep it", "Keep {{TOPIC}}")
    api.send("PATCH", api.entry_path(2), {"entry": {"content": typed}})
    api.send("PUT", "/prompts/topical-clip/mine", {"name": "Mine", "text": "{{MODE}} {{TOPIC}}: {{SOURCE_MEMORIES}}"})
    api.configure(topical_clip_prompt="mine")
    draft(api, model, "- Two.", uid=2)
    assert model.calls[-1].prompt.startswith("update ferry: ")
    assert "- Keep {{TOPIC}} as it is." in model.calls[-1].prompt


def test_a_branch_has_the_clip_as_its_own_messages_support_it(api, model):
    write(api, model, "- Early.", topic="ferry")
    api.run("memory", start=20, end=29)
    write(api, model, "- Early.\n- Late.", uid=2)

    for name, at in [("before", 15), ("between", 24), ("after", 35)]:
        api.post("/chats/tale/branches", {"id": name, "at": at})
    assert [found["uid"] for found in api.entries("before")] == [0]
    assert "Late." not in entry(api, 2, "between")["content"]
    assert "Late." in entry(api, 2, "after")["content"]
    assert api.stale("between") == api.stale("after") == []

    api.run("memory", "between", start=20, end=24)
    write(api, model, "- Early.\n- Otherwise.", "between", uid=2)
    assert scenes_read(model) == [20]
    assert "Otherwise." not in entry(api, 2)["content"]


def test_an_imported_clip_follows_its_sources_too(api, model):
    write(api, model, "- Both scenes.", topic="ferry")
    book = api.get(api.book_path())
    for memory in "01":
        book["entries"][memory]["STMB_chatId"] = "moved"
    api.send("PUT", "/books/copy", book)
    api.put_chat(40, "moved", world_info="copy")

    api.post("/chats/moved/branches", {"id": "fork", "at": 15})
    assert [found["uid"] for found in api.entries("fork")] == [0]
    assert api.stale("moved") == []
    api.put_chat(edit(story(40), 15), "moved", world_info="copy")
    assert sorted(api.stale("moved")) == [1, 2]


def test_undo_takes_back_an_update_with_its_sources_and_then_the_clip(api, model):
    created = write(api, model, "- One.", topic="ferry", sources=[0])
    first = entry(api, 2)
    api.act(write(api, model, "- Two.", uid=2), "undo")
    assert entry(api, 2) == first
    assert api.items("/chats/tale/topical-clips")[0]["unread"] == [1]
    api.act(created, "undo")
    assert len(api.entries()) == 2


@pytest.mark.parametrize(
    ("path", "patch", "code"),
    [
        ("/entries/2", {"entry": {"content": "Mine."}}, "target_changed"),
        ("/entries/1", {"entry": {"content": "Mine."}}, "sources_changed"),
        ("/entries/2", {"locked": True}, "entry_locked"),
        ("", {"read_only": True}, "book_read_only"),
    ],
)
def test_a_change_during_review_stops_the_approval_and_keeps_the_draft(api, model, path, patch, code):
    write(api, model, "- One.", topic="ferry", sources=[0])
    job = draft(api, model, "- Two.", uid=2)
    api.send("PATCH", api.book_path() + path, patch)
    before = api.entries()

    assert api.refused("POST", f"/jobs/{job['id']}/review", {"decision": "approve"}) == code
    assert api.entries() == before
    assert api.job(job)["draft"] == job["draft"]


def test_what_cannot_be_written_costs_no_call(api, model):
    write(api, model, "- One.", topic="ferry", sources=[0])
    calls = len(model.calls)
    for params, code in [
        ({}, "topic_missing"),
        ({"uid": 0}, "not_a_clip"),
        ({"topic": "x", "sources": [2]}, "not_a_source"),
    ]:
        assert api.refused("POST", "/jobs", {"kind": "topical_clip", "chat": "tale", "params": params}) == code

    api.put_chat(edit(story(40), 3))
    warnings = api.preflight("topical_clip", topic="Ferry")["warnings"]
    assert [warning["code"] for warning in warnings] == ["clip_exists", "sources_stale"]
    api.send("PATCH", api.entry_path(2), {"locked": True})
    assert api.submit("topical_clip", uid=2)["error"]["code"] == "entry_locked"
    api.configure(token_threshold=10)
    assert problems(api, topic="x") == ["token_threshold"]
    api.send("PATCH", api.book_path(), {"read_only": True})
    assert api.submit("topical_clip", topic="x")["error"]["code"] == "book_read_only"
    api.put_chat(5, "new")
    assert api.submit("topical_clip", "new", topic="x")["error"]["code"] == "book_missing"
    api.send("PUT", "/books/empty", {"entries": {}})
    assert problems(api, topic="x", book="empty") == ["no_sources"]
    assert len(model.calls) == calls
