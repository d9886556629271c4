import threading

import pytest

from tests.support.chats import edit, fixture, hide, message, story
from tests.support.models.model_server import fails, says
from tests.support.trackers import SUFFIX, codes, define, define_set, ranges_read, trackers, tracks


@pytest.fixture(autouse=True)
def _tale(api, model):
    api.use(model)
    api.put_chat(10)
    model.script = tracks
    define(api)


def track(api, chat="tale", **params):
    return api.run("side_prompt", chat, **{"prompt": "cargo"} | params)


def refusal(api, kind="side_prompt", **params):
    return api.refused("POST", "/jobs", {"kind": kind, "chat": "tale", "params": params})


def test_four_trackers_are_built_in_and_wait_to_be_enabled(api):
    built_in = [prompt for prompt in api.items("/side-prompts") if prompt["built_in"]]
    assert [prompt["enabled"] for prompt in built_in] == [False] * 4
    assert all(api.preflight("side_prompt", prompt=prompt["key"])["ok"] for prompt in built_in)


def test_each_run_revises_the_latest_text_from_the_checkpoint(api, model):
    first = track(api)
    entry = trackers(api)["Cargo"]
    api.send("PUT", api.book_path(), {"entries": {str(entry["uid"]): entry | {"content": "Salt, by hand."}}})
    assert refusal(api, prompt="cargo") == "nothing_new"
    api.put_chat(15)
    second = track(api)

    assert ranges_read(model) == [(0, 9), (10, 14)]
    assert "<tracker>\nSalt, by hand.\n</tracker>" in model.calls[1].prompt
    assert first["result"]["uid"] == second["result"]["uid"]
    entry = trackers(api)["Cargo"]
    assert entry["content"] == "Seen 010 to 014."
    assert entry["STMB_sp_cargo_lastMsgId"] == entry["STMB_tracker_lastMsgId"] == 14
    assert entry["STMB_sidePromptRegeneration"] == {
        "version": 1,
        "templateKey": "cargo",
        "priorContent": "Salt, by hand.",
        "sceneStart": 10,
        "sceneEnd": 14,
        "chatId": "tale",
        "runtimeMacros": {},
    }
    assert api.chat()["highest_processed"] is None


def test_a_long_backlog_is_worked_through_in_order_and_resumes_where_it_failed(api, model):
    api.put_chat(450)
    assert api.preflight("side_prompt", prompt="cargo")["estimate"]["calls"] == 3
    model.script = lambda call: fails(401) if call.first == 200 else tracks(call)
    job = api.wait(api.submit("side_prompt", prompt="cargo"), "failed")
    model.script = tracks
    api.act(job, "retry")

    assert api.wait(job)["result"]["updates"] == 3
    assert ranges_read(model) == [(0, 199), (200, 399), (200, 399), (400, 449)]
    assert "Seen 200 to 399." in model.calls[-1].prompt


def test_a_backlog_is_cut_to_fit_the_token_threshold(api, model):
    api.put_chat(80)
    api.configure(token_threshold=1000)
    track(api)
    assert len(model.calls) > 1
    assert [line for call in model.calls for line in call.lines] == list(range(80))


def test_a_blank_reply_never_replaces_the_tracker(api, model):
    track(api)
    api.put_chat(12)
    model.script = lambda call: says(" \n")
    assert api.wait(api.submit("side_prompt", prompt="cargo"), "failed")["error"]["code"] == "reply_empty"
    assert trackers(api)["Cargo"]["content"] == "Seen 000 to 009."
    assert trackers(api)["Cargo"]["STMB_tracker_lastMsgId"] == 9


def test_an_edit_made_during_the_call_is_read_and_not_overwritten(api, model):
    uid = track(api)["result"]["uid"]
    api.put_chat(12)
    release = threading.Event()
    model.script = lambda call: tracks(call, after=release)
    job = api.submit("side_prompt", prompt="cargo")
    model.wait_for_calls(2)
    api.send("PUT", api.book_path(), {"entries": {str(uid): trackers(api)["Cargo"] | {"content": "Rope."}}})
    release.set()
    api.wait(job)
    assert "<tracker>\nRope.\n</tracker>" in model.calls[-1].prompt


def test_the_checkpoint_follows_undo_branches_deletions_and_swipes(api, model):
    track(api)
    api.put_chat(20)
    second = track(api)

    api.post("/chats/tale/branches", {"id": "fork", "at": 14})
    assert trackers(api, "fork")["Cargo"]["content"] == "Seen 000 to 009."
    track(api, "fork")
    api.act(second, "undo")
    track(api)
    shorter = story(20)[2:]
    api.put_chat([*shorter, message(20)])
    track(api)
    api.put_chat([*shorter, message(20, mes="Line 20. The ferry sinks."), message(21)])
    track(api)

    assert ranges_read(model)[2:] == [(10, 14), (10, 19), (20, 20), (20, 21)]


def test_rereading_an_older_range_keeps_the_checkpoint(api, model):
    track(api)
    track(api, start=2, end=4)
    assert ranges_read(model)[-1] == (2, 4)
    assert trackers(api)["Cargo"]["STMB_tracker_lastMsgId"] == 9
    api.post("/chats/tale/branches", {"id": "fork", "at": 6})
    assert trackers(api, "fork") == {}


def test_a_tracker_from_memory_books_carries_on_from_its_checkpoint(api):
    api.put_chat(20, "Salt Ferry", world_info="Ferry")
    api.send("PUT", "/books/Ferry", fixture("lorebook-stmb.json"))
    define(api, "crew-inventory", name="Crew Inventory")
    job = api.submit("side_prompt", "Salt Ferry", prompt="crew-inventory", review=True)
    assert (job["params"]["start"], job["params"]["end"]) == (17, 19)


def test_the_prompt_has_its_parts_in_order_and_macros_only_in_the_users_text(api, model):
    api.put_chat(edit(story(20), 12, "Line 12. {{char}} {{npc name}}"))
    api.run("memory", start=0, end=9)
    api.send("PUT", "/books/Lore", {"entries": {"3": {"uid": 3, "comment": "Tides", "content": "Twice a day."}}})
    api.send("PUT", "/context-settings/sea", {"name": "Sea", "entries": [{"book": "Lore", "uid": 3}]})
    define(
        api,
        prompt="{{Char}}, {{user}} and {{npc name}} after {{memtier0}} memory.{{// a note}}",
        response_format="A table about {{npc name}}.",
        previous_memories=1,
        additional_context="fixed",
        context_setting="sea",
        title="About {{npc name}}",
        keywords=["{{npc name}}"],
        entry={"activation": "keyword", "order_mode": "manual", "order_value": 7},
    )
    api.configure(language="Welsh")
    assert refusal(api, prompt="cargo") == "macro_missing"
    assert api.get("/side-prompt-macros")["needs"]["cargo"] == ["npc name"]
    track(api, start=0, end=9, macros={"npc name": "Pell"})
    track(api, macros={"{{npc name}}": "Pell"})

    parts = [
        *("Maren, Ivo and Pell after 1 memory.\n", "Welsh", "<tracker>", "<previous_memories>", "Twice a day."),
        *("[12] Maren: Line 12. Maren {{npc name}}", "A table about Pell."),
    ]
    places = [model.calls[-1].prompt.index(part) for part in parts]
    assert places == sorted(places)
    entry = trackers(api)["About Pell"]
    assert (entry["key"], entry["order"], entry["constant"], entry["preventRecursion"]) == (["Pell"], 7, False, True)
    assert entry["STMB_sidePromptRegeneration"]["runtimeMacros"] == {"{{npc name}}": "Pell"}
    counts = api.get("/chats/tale/macros")["values"]
    assert (counts["memtier0"], counts["memtier1"], counts["memside"], counts["memclips"]) == ("1", "0", "1", "0")


def test_a_renamed_prompt_keeps_its_entry_and_the_users_own_settings(api):
    uid = track(api)["result"]["uid"]
    api.send("PUT", api.book_path(), {"entries": {str(uid): trackers(api)["Cargo"] | {"order": 3}}})
    define(api, name="Freight", entry={"ignore_budget": True})
    api.put_chat(12)
    track(api)
    (entry,) = api.entries()
    assert (entry["comment"], entry["order"], entry["ignoreBudget"]) == (f"Freight{SUFFIX}", 3, True)


def test_the_target_book_is_the_chats_choice_then_the_prompts_then_the_memory_book(api):
    for name in ("Campaign", "Private"):
        api.send("PUT", f"/books/{name}", {"entries": {}})
    define(api, book="Campaign")

    def saved_in(choice):
        api.configure(side_prompts={"books": {"cargo": choice}})
        result = track(api, start=0, end=9)["result"]
        return result["book"], codes(result["warnings"])

    assert saved_in(None) == ("Campaign", [])
    assert saved_in("Private") == ("Private", [])
    assert saved_in("Lost") == ("Campaign", ["target_book_missing"])
    assert saved_in("") == (api.chat()["book"], [])


def test_chats_that_share_a_tracker_each_keep_their_own_checkpoint(api, model):
    api.send("PUT", "/books/Campaign", {"entries": {}})
    define(api, book="Campaign")
    api.put_chat(story(4, start=100), "other")
    track(api)
    track(api, "other")
    api.put_chat(12)
    track(api)
    assert ranges_read(model) == [(0, 9), (100, 103), (10, 11)]
    listed = next(item for item in api.items("/chats/other/trackers") if item["prompt"] == "cargo")
    assert (listed["book"], listed["checkpoint"]) == ("Campaign", 3)


def test_a_prompt_runs_on_its_own_profile(api, model):
    api.send("PUT", "/profiles/cheap", {"provider": "openai", "base_url": model.url, "model": "small"})
    define(api, profile="cheap")
    define_set(api, "all", {"prompt": "cargo"})
    api.run("side_prompt_set", set="all")
    track(api, start=0, end=1)
    assert [call.body["model"] for call in model.calls] == ["small", "small"]


def test_a_draft_can_be_reviewed_and_edited(api):
    job = api.wait(api.submit("side_prompt", prompt="cargo", review=True), "needs_review")
    assert (job["draft"], api.entries()) == ({"content": "Seen 000 to 009."}, [])
    api.act(job, "review", {"decision": "approve", "draft": {"content": "Salt."}})
    assert trackers(api)["Cargo"]["content"] == "Salt."


def test_requests_that_cannot_run_say_why(api, model):
    assert refusal(api, prompt="nothing") == "side_prompt_not_found"
    assert refusal(api, prompt="cargo", start=0, end=10) == "range_outside_chat"
    assert refusal(api, "side_prompt_set", set="nothing") == "side_prompt_set_not_found"
    define_set(api, "empty")
    assert refusal(api, "side_prompt_set", set="empty") == "nothing_to_run"
    api.put_chat(hide(story(10), range(5)))
    assert api.submit("side_prompt", prompt="cargo", start=0, end=4)["error"]["code"] == "nothing_visible"
    define(api, manual=False)
    assert api.submit("side_prompt", prompt="cargo")["error"]["code"] == "manual_runs_off"
    assert model.calls == []


def test_a_set_runs_its_rows_from_the_top_and_skips_those_that_cannot_run(api, model):
    api.use(model, max_concurrency=1)
    define(api, "bond", prompt="Follow {{who}}.")
    define_set(
        api,
        "pass",
        {"prompt": "bond", "macros": {"who": "{{lead}}"}},
        {"prompt": "gone"},
        {"prompt": "bond", "label": "Old Pell", "macros": {"{{who}}": "Pell"}},
        {"prompt": "bond"},
        {"prompt": "cargo"},
        {"prompt": "cargo"},
        {"prompt": "bond", "macros": {"who": "{{tome}}!"}},
    )
    skipped = ["side_prompt_not_found", "macro_missing", "tracker_repeated", "macros_too_large"]
    given = {"lead": "Ada", "tome": "a" * 10_000}
    dry_run = api.preflight("side_prompt_set", set="pass", macros=given)
    assert (codes(dry_run["warnings"]), dry_run["estimate"]["calls"]) == (skipped, 3)

    job = api.run("side_prompt_set", set="pass", macros=given)
    assert (codes(job["result"]["warnings"]), job["result"]["updates"]) == (skipped, 3)
    assert [call.prompt.split("\n")[0] for call in model.calls] == ["Follow Ada.", "Follow Pell.", "List the cargo."]
    assert set(trackers(api)) == {"Bond: Ada", "Old Pell", "Cargo"}


@pytest.mark.parametrize("start", ["by hand", "named", "in a set", "after a memory", "by interval"])
def test_retry_takes_the_corrected_profile_unless_the_request_named_one(api, model, start):
    for name in ("wrong", "right"):
        api.send("PUT", f"/profiles/{name}", {"provider": "openai", "base_url": model.url, "model": name})
    model.script = lambda call: fails(404) if call.body["model"] == "wrong" else tracks(call)
    triggers = {"after a memory": {"after_memory": True}, "by interval": {"interval": 5}}.get(start, {})
    define(api, profile="wrong", **triggers)
    define_set(api, "all", {"prompt": "cargo"})
    {
        "by hand": lambda: api.submit("side_prompt", prompt="cargo"),
        "named": lambda: api.submit("side_prompt", prompt="cargo", profile="wrong"),
        "in a set": lambda: api.submit("side_prompt_set", set="all"),
        "after a memory": lambda: api.submit("memory", profile="main"),
        "by interval": lambda: api.put_chat(11),
    }[start]()
    api.wait_until_idle()
    [job] = api.items("/jobs", kind="side_prompt", state="failed")

    define(api, profile="right", **triggers)
    profile, state = ("wrong", "failed") if start == "named" else ("right", "completed")
    api.wait(api.act(job, "retry"), state)
    assert model.calls[-1].body["model"] == profile
