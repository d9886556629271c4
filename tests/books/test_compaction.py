import threading

import pytest

from tests.support.chats import edit, fixture, story
from tests.support.models.model_server import says

WORDY = "Maren told {{user}}, at very great length and more than once, that the toll is owed to old Pell."
SHORT = "=== Debts ===\n- Maren told {{user}}: Pell is owed.\n=== END Debts ==="


@pytest.fixture(autouse=True)
def clip(api, model):
    api.use(model)
    api.put_chat(20)
    return api.post("/chats/tale/clips", {"title": "Debts", "text": WORDY})["entry"]


def draft(api, model, reply, uid=0, **params):
    model.answers(says(reply))
    return api.wait(api.submit("compaction", uid=uid, **params), "needs_review")


def codes(job):
    return [warning["code"] for warning in job["draft"]["warnings"]]


def test_the_entry_changes_only_on_approval_and_undo_brings_it_back(api, model, clip):
    job = draft(api, model, f"<entry_to_shorten>\n{SHORT}\n</entry_to_shorten>")
    shown = job["draft"]
    assert clip["content"] in model.calls[0].prompt
    assert (shown["before"], shown["content"], shown["warnings"]) == (clip["content"], SHORT, [])
    assert shown["tokens_before"] > shown["tokens_after"] > 0
    assert api.entries() == [clip]

    edited = shown | {"content": "Pell is owed.", "tokens_before": 1, "entry_title": "Other"}
    result = api.act(job, "review", {"decision": "approve", "draft": edited})["result"]
    assert api.entries() == [clip | {"content": "Pell is owed."}]
    assert (result["tokens_before"], result["tokens_after"]) == (shown["tokens_before"], 4)

    api.act(job, "undo")
    assert (api.entries(), len(model.calls)) == ([clip], 1)


def test_the_draft_warns_of_what_it_lost_and_of_saving_nothing(api, model, clip):
    assert [warning["message"] for warning in draft(api, model, "A toll is owed.")["draft"]["warnings"]] == [
        "The draft has lost the names Maren, Pell.",
        "The draft has lost the macro {{user}}.",
        "The draft has lost the wrappers === Debts ===, === END Debts ===.",
    ]
    api.act(api.items("/jobs", state="needs_review")[0], "review", {"decision": "reject"})
    assert codes(draft(api, model, clip["content"])) == ["not_shorter"]


def test_a_compacted_memory_keeps_its_range_and_follows_its_messages(api, model):
    api.run("memory", start=0, end=9)
    model.answers(says("- It leaks."))
    api.act(api.wait(api.submit("topical_clip", topic="ferry"), "needs_review"), "review", {"decision": "approve"})

    job = draft(api, model, "Little.", uid=1)
    assert codes(job) == ["makes_stale"]
    api.act(job, "review", {"decision": "approve"})
    assert (api.ranges(), api.gaps(), api.stale()) == ([(0, 9)], [], [2])
    api.put_chat(edit(story(20), 4))
    assert sorted(api.stale()) == [1, 2]


def test_a_compacted_tracker_goes_on_from_its_checkpoint_and_its_new_text(api, model):
    api.send("PUT", "/side-prompts/debts", {"name": "Ledger", "prompt": "Track the debts."})
    model.answers(says(WORDY))
    api.run("side_prompt", prompt="debts", start=0, end=9)
    api.act(draft(api, model, "Pell is owed.", uid=1), "review", {"decision": "approve"})

    model.answers(says("Pell is paid."))
    api.run("side_prompt", prompt="debts")
    assert "Pell is owed." in model.calls[-1].prompt
    assert model.calls[-1].lines == list(range(10, 20))


@pytest.mark.parametrize(
    ("path", "patch", "code"),
    [
        ("/entries/0", {"entry": {"content": "Mine."}}, "target_changed"),
        ("/entries/0", {"locked": True}, "entry_locked"),
        ("", {"read_only": True}, "book_read_only"),
    ],
)
def test_an_entry_edited_or_protected_during_review_is_not_overwritten(api, model, path, patch, code):
    job = draft(api, model, SHORT)
    api.send("PATCH", api.book_path() + path, patch)
    before = api.entries()
    assert api.refused("POST", f"/jobs/{job['id']}/review", {"decision": "approve"}) == code
    assert (api.entries(), api.job(job)["draft"]["content"]) == (before, SHORT)
    if code != "target_changed":
        assert api.submit("compaction", uid=0)["error"]["code"] == code


def test_text_clipped_during_the_call_is_compacted_too(api, model):
    release = threading.Event()
    model.answers(says(SHORT, after=release), says(SHORT))
    job = api.submit("compaction", uid=0)
    model.wait_for_calls(1)
    api.post("/chats/tale/clips", {"uid": 0, "text": "So is Odo."})
    release.set()
    assert "So is Odo." in api.wait(job, "needs_review")["draft"]["before"]
    assert "So is Odo." in model.calls[1].prompt


def test_every_managed_kind_is_offered_longest_first_and_lore_is_refused(api, model):
    api.send("PUT", "/books/old", fixture("lorebook-stmb.json"))
    disabled = api.items("/books/old/entries", kind="memory")[0]["uid"]
    assert disabled not in [item["uid"] for item in api.items("/chats/tale/compactable", book="old")]
    api.send("PATCH", f"/books/old/entries/{disabled}", {"entry": {"disable": False}})
    offered = api.items("/chats/tale/compactable", book="old")
    assert {item["kind"] for item in offered} == {"memory", "summary", "tracker", "clip"}
    assert [item["tokens"] for item in offered] == sorted((item["tokens"] for item in offered), reverse=True)

    api.send("PUT", "/prompts/compaction/default", {"name": "Mine", "text": "{{ENTRY_KIND}}! {{ENTRY_CONTENT}}"})
    draft(api, model, "Less.", next(item["uid"] for item in offered if item["kind"] == "tracker"), book="old")
    assert model.calls[0].prompt.startswith("SidePrompt! ")

    api.send("PUT", "/books/lore", {"entries": {"0": {"uid": 0, "comment": "Tides", "content": "Twice a day."}}})
    request = {"kind": "compaction", "chat": "tale", "params": {"uid": 0, "book": "lore"}}
    assert api.refused("POST", "/jobs", request) == "not_compactable"
