import threading

import pytest

from tests.support.chats import edit, hide, message, story
from tests.support.models.model_server import fails
from tests.support.trackers import codes, define, define_set, is_tracker, ranges_read, trackers, tracks
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _tale(api, model):
    api.use(model)
    api.put_chat(1)
    model.script = tracks


def automate(api, **settings):
    return api.configure(auto_memory={"enabled": True, "interval": 10, "buffer": 2}, **settings)


def grow(api, messages):
    api.put_chat(messages)
    api.wait_until_idle()


def append(api, *numbers):
    change = {"op": "append", "messages": [message(n) for n in numbers]}
    api.post("/chats/tale/sync", {"base_revision": api.chat()["revision"], "changes": [change]})


def memory_status(api):
    return api.chat()["automation"]["memory"]


def resume(api, action):
    api.post("/chats/tale/automation/resume", {"action": action})
    api.wait_until_idle()


def test_a_memory_waits_for_the_interval_and_the_buffer(api):
    assert memory_status(api)["state"] == "off"
    automate(api)
    grow(api, 11)
    assert (api.ranges(), memory_status(api)["messages_to_go"]) == ([], 1)
    append(api, 11)
    api.wait_until_idle()
    assert api.ranges() == [(0, 9)]
    assert [job["automatic"] for job in api.items("/jobs")] == [True]


def test_importing_a_chat_starts_nothing(api):
    api.send("PATCH", "/settings", {"auto_memory": {"enabled": True}})
    define(api, interval=5)
    assert api.put_chat(80, "old")["automation"]["memory"]["state"] == "due"
    assert api.items("/jobs") == []


def test_many_syncs_make_one_job_and_what_they_brought_follows_it(api, model):
    automate(api)
    release = model.hold()
    for count in range(12, 46, 3):
        api.put_chat(count)
    (job,) = api.items("/jobs")
    assert memory_status(api)["job"] == job["id"]
    release.set()
    api.wait_until_idle()
    assert api.ranges() == [(0, 9), (10, 19), (20, 29), (30, 39)]
    assert len(model.calls) == 4


def test_reviewed_memories_come_one_at_a_time(api):
    automate(api, review_memories=True)
    grow(api, 25)
    for _ in range(2):
        (job,) = api.items("/jobs", state="needs_review")
        api.act(job, "review", {"decision": "approve"})
        api.wait_until_idle()
    assert api.ranges() == [(0, 9), (10, 19)]


def test_without_a_book_it_is_postponed_until_there_is_one(api):
    automate(api, auto_create_book=False)
    grow(api, 12)
    status = memory_status(api)
    assert (status["state"], status["reason"]["code"], api.items("/jobs")) == ("postponed", "book_missing", [])
    api.send("PATCH", "/chats/tale", {"book": "Log"})
    grow(api, 12)
    assert api.ranges() == [(0, 9)]


@pytest.mark.parametrize(
    ("remedy", "first_length", "remembered", "gaps"),
    [
        ("retry", 12, [(0, 9), (10, 19)], []),
        ("dismiss", 22, [(0, 9), (10, 19)], []),
        ("skip", 12, [(10, 19), (20, 29)], [(0, 9)]),
    ],
)
def test_after_a_failure_ten_more_syncs_make_no_call(api, model, remedy, first_length, remembered, gaps):
    api.use(model, max_concurrency=1)
    automate(api)
    model.script = lambda call: fails(401)
    grow(api, first_length)
    known = api.items("/jobs")
    for n in range(first_length, first_length + 10):
        append(api, n)
    assert (len(model.calls), api.items("/jobs")) == (1, known)
    status = memory_status(api)
    assert (status["state"], status["reason"]["code"], status["job"]) == ("paused", "auth_failed", known[-1]["id"])

    model.script = tracks
    resume(api, remedy)
    grow(api, 32)
    assert (api.ranges()[:2], api.gaps(), memory_status(api)["state"]) == (remembered, gaps, "waiting")


@pytest.mark.parametrize("how", ["failure", "stop"])
def test_skip_gives_up_one_chunk_and_pays_for_no_other_again(api, model, how):
    api.use(model, max_concurrency=4)
    automate(api)
    release = threading.Event()
    model.script = lambda call: fails(403, after=release) if call.first == 0 else None
    api.put_chat(32)
    [catchup] = api.items("/jobs", kind="catchup")
    wait_until(lambda: sum(chunk["usage"]["calls"] for chunk in api.children(catchup)) == 2)
    if how == "stop":
        api.post("/stop")
    release.set()
    api.wait_until_idle()

    resume(api, "skip")
    assert (api.ranges(), api.gaps(), len(model.calls)) == ([(10, 19), (20, 29)], [(0, 9)], 3)
    assert memory_status(api)["state"] == "waiting"


def test_skipping_a_memory_further_on_leaves_the_boundary(api, model):
    api.put_chat(90)
    model.script = lambda call: fails(400)
    api.wait(api.submit("memory", start=80, end=89), "failed")
    resume(api, "skip")
    assert (api.chat()["highest_processed"], api.gaps(), api.items("/jobs")) == (None, [], [])


@pytest.mark.parametrize("how", ["cancel", "stop", "reject"])
def test_what_the_user_stopped_is_not_started_again(api, model, how):
    automate(api, review_memories=how == "reject")
    release = model.hold(lambda call: how != "reject")
    api.put_chat(12)
    (job,) = api.items("/jobs")
    if how == "reject":
        api.act(api.wait(job, "needs_review"), "review", {"decision": "reject"})
    else:
        api.post("/stop" if how == "stop" else f"/jobs/{job['id']}/cancel")
    release.set()
    grow(api, 40)
    assert (len(api.items("/jobs")), memory_status(api)["state"]) == (1, "paused")

    api.run("memory", start=0, end=35)
    assert memory_status(api)["state"] == "waiting"


def test_it_passes_over_what_is_hidden_or_already_remembered(api, model):
    api.put_chat(20)
    api.run("catchup", interval=10)
    api.send("PATCH", "/chats/tale", {"highest_processed": None})
    automate(api)
    grow(api, 22)
    grow(api, hide(story(42), range(20, 30)))
    assert (api.ranges(), api.gaps(), len(model.calls)) == ([(0, 9), (10, 19), (30, 39)], [(20, 29)], 3)


def test_chunks_end_at_scene_breaks_in_automation_and_in_catch_up(api):
    messages = edit(edit(story(35), 8, "Line 8. They sleep.\n\n* * *"), 21, "*Three days later.* Line 21.")
    automate(api, end_at_scene_breaks=True)
    grow(api, messages)
    assert api.ranges() == [(0, 8), (9, 20), (21, 30)]

    api.put_chat(messages, "copy")
    api.configure("copy", end_at_scene_breaks=True)
    api.run("catchup", "copy", interval=10)
    assert api.ranges("copy") == [(0, 8), (9, 20), (21, 30), (31, 34)]


def test_additional_context_comes_before_previous_memories_and_stale_references_are_reported(api, model):
    api.put_chat(20)
    api.run("memory", start=0, end=9)
    api.send("PUT", "/books/Lore", {"entries": {"3": {"uid": 3, "comment": "Tides", "content": "Twice a day."}}})
    references = [{"book": "Lore", "uid": uid} for uid in (3, 4)]
    api.send("PUT", "/context-settings/sea", {"name": "Sea", "entries": references})
    api.configure(context_setting="sea", previous_memories=1)

    assert codes(api.preflight("memory")["warnings"]) == ["context_entry_missing"]
    assert codes(api.run("memory")["result"]["warnings"]) == ["context_entry_missing"]
    prompt = model.calls[-1].prompt
    api.put_chat(30)
    assert codes(api.run("catchup", interval=5)["result"]["warnings"]) == ["context_entry_missing"]
    assert prompt.index("Twice a day.") < prompt.index("<previous_memories>") < prompt.index("<scene>")


def test_enabled_trackers_follow_each_memory(api, model):
    define(api, after_memory=True)
    define(api, "crew", after_memory=True, enabled=False)
    automate(api)
    grow(api, 33)
    assert ranges_read(model) == [(0, 9), (10, 19), (20, 29)]
    assert list(trackers(api)) == ["Cargo"]


def test_an_interval_counts_visible_messages_since_the_checkpoint(api, model):
    define(api, interval=5)
    messages = hide(story(11), {1})
    grow(api, messages[:5])
    assert api.chat()["automation"]["trackers"][0]["messages_to_go"] == 1
    for count in (6, 10, 11):
        grow(api, messages[:count])
    assert ranges_read(model) == [(0, 5), (6, 10)]


def test_a_failed_tracker_pauses_only_itself_and_its_retry_catches_up(api, model):
    define(api, after_memory=True)
    automate(api)
    model.script = lambda call: fails(401) if is_tracker(call) else None
    grow(api, 32)
    grow(api, 42)
    assert (len(api.ranges()), ranges_read(model)) == (4, [(0, 9)])
    assert api.chat()["automation"]["trackers"][0]["state"] == "paused"
    assert codes(api.items("/jobs", kind="memory")[0]["result"]["warnings"]) == ["tracker_paused"]

    model.script = tracks
    resume(api, "retry")
    assert ranges_read(model) == [(0, 9), (0, 39)]


def test_retry_all_runs_only_the_failed_tracker_and_retry_memory_runs_nothing(api, model):
    define(api, after_memory=True)
    api.put_chat(10)
    model.script = lambda call: fails(401) if is_tracker(call) else None
    memory = api.run("memory")
    (tracker,) = api.children(memory)
    api.wait(tracker, "failed")
    model.script = tracks

    assert api.act(memory, "retry", {"scope": "memory"})["state"] == "completed"
    assert (api.job(tracker)["state"], len(model.calls)) == ("failed", 2)

    assert api.act(memory, "retry", {"scope": "all"})["state"] == "completed"
    api.wait(tracker)
    assert [is_tracker(call) for call in model.calls] == [False, True, True]
    assert (api.ranges(), list(trackers(api))) == ([(0, 9)], ["Cargo"])


@pytest.mark.parametrize(("scope", "kept"), [("all", ["Cargo"]), ("memory", [])])
def test_the_scope_decides_whether_trackers_follow_a_memory_that_had_failed(api, model, scope, kept):
    define(api, after_memory=True)
    api.put_chat(10)
    model.script = lambda call: fails(401)
    memory = api.wait(api.submit("memory"), "failed")
    model.script = tracks
    api.act(memory, "retry", {"scope": scope})
    api.wait_until_idle()
    assert (api.ranges(), list(trackers(api))) == ([(0, 9)], kept)


def test_a_chat_inherits_its_default_set_or_makes_its_own_choice(api):
    define(api, after_memory=True)
    for key in ("solo", "group"):
        define(api, key, after_memory=True, enabled=False)
        define_set(api, key, {"prompt": key}, {"prompt": "by-hand"})
    define(api, "by-hand")
    api.send("PATCH", "/settings", {"side_prompts": {"default_solo_set": "solo", "default_group_set": "group"}})
    api.put_chat([message(0, original_avatar="Maren.png")], "party")

    def chosen(chat, choice):
        view = api.configure(chat, side_prompts={"set": choice})
        return [tracker["prompt"] for tracker in view["automation"]["trackers"]]

    assert (chosen("tale", None), chosen("party", None)) == (["solo"], ["group"])
    assert (chosen("tale", ""), chosen("tale", "group")) == (["cargo"], ["group"])

    api.send("DELETE", "/side-prompt-sets/group")
    assert codes(api.chat()["automation"]["warnings"]) == ["side_prompt_set_not_found"]
    memory = api.run("memory")
    assert (codes(memory["result"]["warnings"]), api.children(memory)) == (["side_prompt_set_not_found"], [])
