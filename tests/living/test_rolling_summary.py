"""The rolling summary grows with the story, follows its edits, and starts by itself when the context fills."""

import threading

import pytest

from tests.support.chats import edit, hide, story
from tests.support.extraction import add, extractions, finds
from tests.support.models.model_server import fails, says
from tests.support.narration import automate, change, summary, sums_up, sync, tagged


@pytest.fixture
def told(api, model):
    api.use(model)
    model.script = sums_up
    return api


def in_three_steps(api):
    for count in (10, 20, 30):
        api.put_chat(count)
        api.run("rolling_summary")


def test_only_new_messages_are_folded_in_and_the_newest_reply_waits(either_api, model):
    api = either_api
    api.use(model)
    model.script = sums_up
    api.put_chat(11)
    assert api.run("rolling_summary")["result"] == {"folded": 10, "parts": 1}
    assert api.refused("POST", "/jobs", {"kind": "rolling_summary", "chat": "tale"}) == "nothing_new"

    api.put_chat(hide(story(16), {12}))
    api.run("rolling_summary")

    assert model.calls[1].lines == [10, 11, 13, 14, 15]
    assert summary(api).items() >= {"text": "Told 0-9 10-15", "through": 15, "stale": False}.items()


def test_a_long_backlog_goes_in_order_and_resumes_where_it_failed(told, model):
    told.use(model, context_tokens=2000, max_tokens=300)
    told.put_chat(200)
    model.script = lambda call: fails(401) if len(model.calls) == 2 else sums_up(call)
    estimate = told.preflight("rolling_summary")["estimate"]["calls"]

    job = told.wait(told.submit("rolling_summary"), "failed")
    assert summary(told)["through"] == model.calls[1].lines[-1]
    done = told.wait(told.act(job, "retry"))

    answered = [call for call in model.calls if call.answered]
    assert [line for call in answered for line in call.lines] == list(range(200))
    assert done["result"] == {"folded": 200, "parts": estimate} and estimate > 3
    assert summary(told)["text"] == "Told " + " ".join(f"{call.lines[0]}-{call.lines[-1]}" for call in answered)

    told.use(model, context_tokens=2600, max_tokens=300)
    model.calls.clear()
    model.script = sums_up
    told.run("rolling_summary", rebuild=True)
    rebuilt = "Told " + " ".join(f"{call.lines[0]}-{call.lines[-1]}" for call in model.calls)
    assert summary(told).items() >= {"text": rebuilt, "stale": False}.items() and len(model.calls) > 1


def test_a_message_that_the_model_cannot_hold_is_refused_by_name_and_never_cut(told, model):
    told.use(model, context_tokens=2000, max_tokens=300)
    told.put_chat(edit(story(10), 4, "On and on. " * 1000))

    error = told.wait(told.submit("rolling_summary"), "blocked")["error"]

    assert error["code"] == "context_overflow" and "messages 4-4" in error["message"] and not model.calls


def test_an_edit_makes_later_versions_stale_until_they_are_redone_from_there(told, model):
    in_three_steps(told)
    told.put_chat(edit(story(30), 25))
    assert summary(told).items() >= {"text": "Told 0-9 10-19 20-29", "stale": True}.items()

    edited = edit(story(30), 15, "Line 15. It sank.")
    told.put_chat(edited)
    assert summary(told).items() >= {"text": "Told 0-9 10-19 20-29", "stale": True}.items()
    told.run("rolling_summary")
    assert summary(told).items() >= {"text": "Told 0-9 10-29", "stale": False}.items()

    told.put_chat(edit(edited, 3))
    assert summary(told)["stale"]


def test_a_branch_has_the_summary_of_its_own_past(told):
    in_three_steps(told)
    told.post("/chats/tale/branches", {"id": "fork", "at": 24})
    assert summary(told, "fork").items() >= {"text": "Told 0-9 10-19", "through": 19}.items()


def test_the_users_edit_is_built_upon_until_they_rebuild(told, model):
    in_three_steps(told)
    change(told, summary(told)["fact"], text="Mine")
    told.put_chat(edit(story(40), 15, "Line 15. It sank."))

    assert [warning["code"] for warning in told.preflight("rolling_summary")["warnings"]] == ["stays_stale"]
    told.run("rolling_summary")
    assert summary(told).items() >= {"text": "Mine 30-39", "stale": True}.items()

    told.run("rolling_summary", rebuild=True)
    assert summary(told).items() >= {"text": "Told 0-39", "stale": False}.items()


def test_an_edit_made_while_the_model_writes_is_not_overwritten(told, model):
    told.put_chat(10)
    told.run("rolling_summary")
    told.put_chat(20)
    release = threading.Event()
    model.script = lambda call: sums_up(call, after=release)
    job = told.submit("rolling_summary")
    model.wait_for_calls(2)

    change(told, summary(told)["fact"], text="Mine")
    release.set()

    told.wait(job)
    assert summary(told)["text"] == "Mine 10-19"


def test_a_typed_summary_stands_for_what_came_before_and_a_deleted_one_starts_again(told):
    told.put_chat(10)
    fact = add(told, "Mine", "summary")["id"]
    told.put_chat(20)
    told.run("rolling_summary")
    assert summary(told)["text"] == "Mine 10-19"

    told.send("DELETE", f"/chats/tale/facts/{fact}")
    told.run("rolling_summary", end=5)
    assert summary(told).items() >= {"text": "Told 0-5", "through": 5}.items()


def test_the_model_is_told_the_length_and_what_to_leave_out(told, model):
    told.put_chat(10)
    told.configure(narration={"summary": {"length": 500}})
    add(told, "Maren owns the ferry.")
    add(told, "The hull is rotten.", "session", secret_to=["Maren"])
    add(told, "the debt", "knowledge", type="hiding", subject="Maren", target="Ivo")
    model.script = lambda call: says("<summary_so_far>They crossed.</summary_so_far>")

    told.run("rolling_summary")

    [call] = model.calls
    assert tagged(call, "already_recorded") == "- Maren owns the ferry."
    assert set(tagged(call, "secrets").split("\n")) == {"- The hull is rotten.", "- Maren is hiding from Ivo: the debt"}
    assert "at most 300 words" in call.prompt and summary(told)["text"] == "They crossed."


def test_scenes_stand_in_for_the_messages_that_they_cover(told, model):
    told.put_chat(20)
    add(told, "They set out.", "scenes", start=0, end=7)
    add(told, "She hid the key.", "scenes", start=10, end=17, secret_to=["Maren"])

    assert told.run("rolling_summary", from_scenes=True)["result"]["folded"] == 20

    [call] = model.calls
    assert call.lines == [8, 9, 18, 19] and "They set out." in call.prompt and "hid the key" not in call.prompt


def test_memorize_chat_ends_with_one_summary_of_its_scenes(told, model):
    told.put_chat(60)
    extracts = finds({f"Line {n}.": {"scenes": [f"Crossing {n} began."]} for n in (0, 25, 50)})
    model.script = lambda call: sums_up(call) if tagged(call, "scene") else extracts(call)

    for _ in range(2):
        told.run("extract")
        told.wait_until_idle()

    assert model.calls[:-1] == extractions(model) and "Crossing 50 began." in model.calls[-1].prompt
    assert summary(told).items() >= {"text": "Told scenes-scenes", "through": 59}.items()


def test_it_starts_when_a_share_of_the_context_is_full_and_mends_itself(told, model):
    told.put_chat(2)
    automate(told, "summary", context_tokens=1000, summary={"threshold": 50})
    sync(told, 30)
    assert not model.calls and summary(told)["tokens_waiting"] < summary(told)["tokens_due"] == 500

    for count in (40, 41, 80):
        sync(told, count)
    assert summary(told)["text"] == "Told 0-35 36-75"

    sync(told, edit(story(80), 3, "Line 3. It sank."))
    assert summary(told).items() >= {"text": "Told 0-35 36-75 0-9", "stale": False}.items() and len(model.calls) == 3


def test_a_failure_pauses_it_until_the_user_resumes(told, model):
    told.put_chat(2)
    automate(told, "summary", context_tokens=100)
    model.answers(fails(401))
    sync(told, 20)
    sync(told, 30)
    assert summary(told)["automation"]["state"] == "paused" and len(model.calls) == 1

    model.script = sums_up
    told.post("/chats/tale/automation/resume")
    told.wait_until_idle()
    assert summary(told)["text"] == "Told 0-15"


def test_it_does_not_pay_for_a_long_past_unasked_nor_run_with_its_tier_off(told, model):
    told.put_chat(2)
    automate(told, context_tokens=100)
    sync(told, 1100)
    assert summary(told)["automation"]["state"] == "off"

    automate(told, "summary")
    told.configure(unasked_calls=0)
    sync(told, 1102)
    assert told.chat()["automation"]["backlog"]["parts"][0]["kind"] == "rolling_summary" and not model.calls
