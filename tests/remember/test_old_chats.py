"""An old chat is read by one job, after one question."""

from tests.support.extraction import passage_of
from tests.support.models.model_server import fails
from tests.support.narration import summary
from tests.support.remembering import calls_of, hidden, kind_of, play, storyteller, switch_on


def state(api):
    return api.get("/chats/tale/remember")


def answer(api, action):
    calls = state(api)["backlog"]["estimate"]["calls"]
    return api.post("/chats/tale/automation/backlog", {"action": action, "calls": calls})["jobs"]


def old_chat(api, model):
    switch_on(api, model, 200, script=storyteller(memory_length=600), context={"budget": 1500}, unasked_calls=5)


def assert_all_is_read_once(api, model, awaiting_a_step=0):
    count, read = api.chat()["message_count"], [at for call in calls_of(model, "extract") for at in passage_of(call)]
    assert sorted(read) == list(range(count))
    assert (api.gaps(), len(calls_of(model, "memory"))) == ([], len(api.ranges()))
    assert hidden(api) == list(range(api.ranges()[-1][1] - 19 - awaiting_a_step))
    assert summary(api)["through"] == api.ranges()[-2][1]
    assert "What happened in 0 to" in calls_of(model, "prose")[-1].prompt
    assert not any(call.lines for call in calls_of(model, "prose"))
    assert (state(api)["unread"], state(api)["backlog"], state(api)["job"]) == (0, None, None)


def test_opening_it_offers_one_job_whose_estimate_holds(api, model):
    old_chat(api, model)
    offer = state(api)
    assert (offer["unread"], [part["kind"] for part in offer["backlog"]["parts"]]) == (170, ["remember"])
    assert api.preflight("remember")["estimate"] == offer["backlog"]["estimate"]
    assert not model.calls

    [job] = answer(api, "run")
    done = api.wait(job)
    assert [child["kind"] for child in api.children(job)] == ["catchup", "extract", "rolling_summary"]
    assert (done["progress"], done["result"]["memories"]) == ({"done": 3, "total": 3}, 7)
    assert len(model.calls) == offer["backlog"]["estimate"]["calls"]
    assert_all_is_read_once(api, model)
    assert api.refused("POST", "/jobs", {"kind": "remember", "chat": "tale", "params": {}}) == "nothing_new"

    api.act(job, "undo")
    assert (api.ranges(), hidden(api), summary(api)["text"]) == ([], [], "")


def test_not_now_is_asked_once_and_the_past_is_not_read_meanwhile(api, model):
    old_chat(api, model)
    answer(api, "decline")
    play(api, 320, step=24)
    backlog = state(api)["backlog"]
    assert (backlog["declined"], [part["kind"] for part in backlog["parts"]]) == (True, ["remember"])
    assert calls_of(model, "prose")
    assert not any("Line 100." in call.prompt for call in model.calls)

    before = len(model.calls)
    api.wait(*answer(api, "run"))
    assert len(model.calls) - before == backlog["estimate"]["calls"]
    assert_all_is_read_once(api, model, awaiting_a_step=28)


def test_a_retry_goes_on_where_it_failed_and_the_summary_still_comes_last(api, model):
    old_chat(api, model)
    working = model.script
    model.script = lambda call: fails(400) if kind_of(call) == "memory" and 140 in call.lines else working(call)
    failed = api.wait(api.submit("remember"), "failed")
    assert failed["error"]["message"].count("Messages ") == 1
    assert not calls_of(model, "prose")

    model.calls[:] = [call for call in model.calls if kind_of(call) != "memory" or 140 not in call.lines]
    model.script = working
    api.wait(api.act(failed, "retry"))
    assert_all_is_read_once(api, model)


def test_it_is_read_by_one_job_at_a_time_and_canceling_does_not_ask_again(api, model):
    old_chat(api, model)
    api.post("/queue/pause")
    [job] = answer(api, "run")
    assert (state(api)["job"], state(api)["backlog"]) == (job["id"], None)
    assert api.refused("POST", "/jobs", {"kind": "remember", "chat": "tale", "params": {}}) == "already_reading"
    api.act(job, "cancel")
    assert state(api)["backlog"]["declined"]


def test_a_short_past_is_read_with_the_next_message_unasked(api, model):
    switch_on(api, model, 70)
    assert (state(api)["unread"], state(api)["backlog"]) == (40, None)
    play(api, 72)
    assert (state(api)["unread"], state(api)["backlog"], len(api.ranges())) == (0, None, 2)
