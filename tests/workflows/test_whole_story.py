"""One story, from its first messages to an exported book, through every workflow."""

from lorewright.jsontext import object_at
from tests.support.chats import edit, story
from tests.support.models.model_server import says
from tests.support.summaries import approve, enabled, entry, in_review, summarises, writes


def storyteller(call):
    if call.prompt.startswith("Keep the ledger."):
        return says(f"The ledger is kept up to line {call.lines[-1]}.")
    return summarises(call)


def as_memory_books_sees(found):
    """Its rules for telling entries apart, in its order."""
    title = found["comment"].rstrip()
    if title.endswith("[STMB Clip]"):
        return "topical clip" if object_at(found, "data", "extensions", "aikobots", "topical_clip") else "clip"
    if title.endswith(" (STMB SidePrompt)"):
        return "side prompt"
    if found.get("stmemorybooks") is not True:
        return "lore"
    return f"tier {found['stmbSummaryTier']}" if found.get("stmbSummary") is True else "memory"


def test_a_story_is_remembered_consolidated_mended_and_exported(either_api, model):
    api = either_api
    api.use(model)
    model.script = storyteller
    api.put_chat(2)
    api.send("PUT", "/side-prompts/ledger", {"name": "Ledger", "prompt": "Keep the ledger.", "after_memory": True})
    api.configure(
        auto_memory={"enabled": True, "interval": 10, "buffer": 2}, consolidation={"minimums": {"1": 2, "2": 2}}
    )

    # Memories and the tracker keep up by themselves. Each Arc waits to be asked for.
    for length in (12, 22, 32, 42):
        api.put_chat(length)
        api.wait_until_idle()
        assert api.chat()["highest_processed"] == length - 3
        assert api.items("/chats/tale/tiers")[0]["notice"] == (length in (22, 42))
        if length in (22, 42):
            api.run("consolidation", tier=1)
    api.run("consolidation", tier=2)
    memories, tracker, arcs, chapter = [0, 2, 4, 5], 1, [3, 6], 7
    assert enabled(api) == [tracker, chapter]
    assert entry(api, tracker)["content"] == "The ledger is kept up to line 39."
    assert len(model.calls) == 4 + 4 + 3

    # An edit makes a memory, the tracker and the summaries above stale. Each is regenerated.
    api.put_chat(edit(story(42), 35, "The ferry sank."))
    assert api.stale() == [tracker, memories[3], arcs[1], chapter]
    model.answers(writes("The ferry sank."), says("The ledger has lost a ferry."))
    for uid in (memories[3], tracker):
        approve(api, in_review(api, "regeneration", uid=uid))
    model.script = storyteller
    for uid in (arcs[1], chapter):
        approve(api, in_review(api, "regeneration", uid=uid))
    assert (api.stale(), api.gaps()) == ([], [])
    assert "The ferry sank." in entry(api, chapter)["content"]

    clip = api.post("/chats/tale/clips", {"title": "Promises", "text": "Maren swore to return.", "position": 41})
    model.answers(says("- The ferry crossed often, and then it sank."), says("A ferry crossed and sank."))
    topical = approve(api, in_review(api, "topical_clip", topic="the ferry"))["result"]
    approve(api, in_review(api, "compaction", uid=chapter))
    assert entry(api, chapter)["content"] == "A ferry crossed and sank."

    book = {int(uid): found for uid, found in api.get(api.book_path())["entries"].items()}
    assert {uid: as_memory_books_sees(found) for uid, found in book.items()} == {
        **dict.fromkeys(memories, "memory"),
        **dict.fromkeys(arcs, "tier 1"),
        chapter: "tier 2",
        tracker: "side prompt",
        clip["uid"]: "clip",
        topical["uid"]: "topical clip",
    }
    assert [(book[uid]["STMB_start"], book[uid]["STMB_end"], book[uid]["comment"][:3]) for uid in memories] == [
        (0, 9, "001"),
        (10, 19, "002"),
        (20, 29, "003"),
        (30, 39, "004"),
    ]
    assert [book[uid]["disabledBySummaryId"] for uid in memories + arcs] == [3, 3, 6, 6, chapter, chapter]
    assert book[chapter]["stmbSourceEntryUids"] == ["3", "6"]
    assert book[chapter]["comment"].startswith("[CHAPTER 001] - ")
    assert book[tracker]["STMB_sp_ledger_lastMsgId"] == 39
    assert book[clip["uid"]]["content"] == "=== Promises ===\n\n- Maren swore to return.\n\n=== END Promises ==="
    assert api.exported()[0]["chat_metadata"]["STMemoryBooks"]["highestMemoryProcessed"] == 39
