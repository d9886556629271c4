"""A job that is next in line builds its prompt before its slot comes, and pays only if the prompt is still right."""

import json
import threading
from collections import Counter

import pytest
from sqlalchemy import update

from lorewright.db.tables import Job, Stage
from lorewright.queue import timers
from tests.support.chats import edit, hide, story
from tests.support.hosting.stepping import stepping
from tests.support.models.model_server import fails, remembers, says
from tests.support.waiting import wait_until
from worker.engine import attempt
from worker.kinds.books.scene_plan import ScenePlan

CHUNKS = [(start, start + 9) for start in range(0, 40, 10)]


def uncounted(**how):
    """A reply without a count of the prompt teaches nothing about the model, so it outdates no prepared request."""
    memory = {"title": "The crossing", "content": "They got across.", "keywords": ["ferry"]}
    return says(json.dumps(memory), usage={"completion_tokens": 20}, **how)


def catch_up_until_the_second_is_ready(api, model, embedded):
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(1)
    second = api.children(job)[1]
    wait_until(lambda: any(waiter.is_ready for waiter in embedded.engine.waiting_room.among([second["id"]])))
    return job, second


@pytest.fixture
def api(api, model):
    api.use(model, max_concurrency=1)
    model.script = lambda call: uncounted()
    api.put_chat(2, "first")
    api.run("memory", "first")
    model.calls.clear()
    api.put_chat(40)
    return api


@pytest.fixture
def held(api, model, embedded):
    """A catch-up whose first chunk is mid-call until the event is set, and whose second stands ready."""
    release = threading.Event()
    model.script = lambda call: uncounted(after=release)
    return *catch_up_until_the_second_is_ready(api, model, embedded), release


def test_each_chunks_prompt_is_built_once(api, model, monkeypatch):
    built, build = [], ScenePlan.prompt
    monkeypatch.setattr(ScenePlan, "prompt", lambda *args: built.append(args[1].span) or build(*args))
    job = api.run("catchup", interval=10)
    assert Counter((span.start, span.end) for span in built if span) == dict.fromkeys(CHUNKS, 1)
    assert [call.first for call in model.calls] == [0, 10, 20, 30]
    assert {child["attempts"] for child in api.children(job)} == {1}


def test_asking_for_the_context_size_again_outdates_no_prepared_prompt(api, model, embedded, monkeypatch):
    built, build, release = [], ScenePlan.prompt, threading.Event()
    monkeypatch.setattr(ScenePlan, "prompt", lambda *args: built.append(args[1].span) or build(*args))
    monkeypatch.setattr(attempt, "_CONTEXT_TRUSTED_FOR", 0)
    model.script = lambda call: uncounted(after=release)
    job, _ = catch_up_until_the_second_is_ready(api, model, embedded)
    release.set()
    api.wait(job)
    assert Counter((span.start, span.end) for span in built if span) == dict.fromkeys(CHUNKS, 1)


def test_only_as_many_jobs_are_prepared_as_there_are_slots(api, held, embedded):
    job, second, _ = held
    waiting = api.children(job)[1:]
    assert [child["id"] for child in waiting if child["id"] in embedded.engine.waiting_room] == [second["id"]]
    assert {(child["stage"], child["attempts"]) for child in waiting} == {("waiting_for_slot", 0)}


CHANGES = {
    "an edit": (lambda api, _: api.put_chat(edit(story(40), 15, "A flood.")), lambda call: "A flood." in call.prompt),
    "hiding": (lambda api, _: api.put_chat(hide(story(40), {15})), lambda call: len(call.lines) == 9),
    "a setting": (lambda api, _: api.configure(language="Welsh"), lambda call: "Welsh" in call.prompt),
    "the style's text": (
        lambda api, _: api.send("PUT", "/prompts/memory/summary", {"name": "Mine", "text": "Tell it in rhyme."}),
        lambda call: "in rhyme" in call.prompt,
    ),
    "the profile": (
        lambda api, model: api.use(model, max_concurrency=1, temperature=0.25),
        lambda call: call.body.get("temperature") == 0.25,
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_while_it_waits_reaches_the_model_and_costs_no_call(api, model, held, name):
    (job, second, release), (change, shows_in) = held, CHANGES[name]
    change(api, model)
    release.set()
    api.wait(job)
    assert [call.first for call in model.calls] == [0, 10, 20, 30]
    assert [shows_in(call) for call in model.calls[:2]] == [False, True]
    assert api.job(second)["attempts"] == 1


@pytest.mark.parametrize("stop", ["pause", "cancel"])
def test_a_prepared_job_that_may_not_start_pays_nothing_and_frees_its_thread(api, model, held, embedded, stop):
    job, second, release = held
    api.post("/queue/pause") if stop == "pause" else api.act(second, "cancel")
    wait_until(lambda: second["id"] not in embedded.engine.waiting_room)
    release.set()
    wait_until(api.ranges)
    assert len(model.calls) == 1

    api.post("/queue/resume") if stop == "pause" else api.act(second, "retry")
    api.wait(job)
    assert (api.ranges(), len(model.calls)) == (CHUNKS, 4)


def test_what_one_call_shows_about_the_model_holds_for_the_prepared_one(api, model, embedded):
    refuse = threading.Event()
    refusal = fails(400, "json_schema is not supported.", after=refuse)
    model.script = lambda call: refusal if "response_format" in call.body else remembers(call)
    job, _ = catch_up_until_the_second_is_ready(api, model, embedded)
    refuse.set()
    api.wait(job)
    assert ["response_format" in call.body for call in model.calls] == [True, False, False, False, False]


@pytest.mark.parametrize("mishap", ["its worker has no thread to spare", "its worker dies"])
def test_a_job_that_nobody_has_prepared_runs_all_the_same(tmp_path, model, mishap):
    with stepping(tmp_path) as api:
        api.use(model, max_concurrency=1)
        api.put_chat(20)
        job = api.submit("catchup", interval=10)
        api.runner.run(api.messages.popleft()[1])
        _, ahead = api.messages.pop()
        assert api.job({"id": ahead})["stage"] == "waiting_for_slot"
        if mishap == "its worker dies":
            api.work()
            with api.write() as tx:
                tx.session.execute(update(Job).filter_by(stage=Stage.SENT).values(due_at=0))
                timers.fire(tx, api.engine.resend_after)
        else:
            api.runner.run(ahead)
        api.wait(job)
        assert [call.first for call in model.calls] == [0, 10]
