import threading
from collections import Counter

import pytest

from tests.support.chats import hide, message, story
from tests.support.models.model_server import fails, remembers
from tests.support.waiting import wait_until

TEN_CHUNKS = [(start, start + 9) for start in range(0, 100, 10)]


@pytest.fixture
def api(either_api):
    return either_api


def fail_chunk_three(api, model, **profile):
    api.use(model, **profile)
    api.put_chat(100)
    model.script = lambda call: fails(401, "Bad key.") if call.first == 20 else None
    job = api.wait(api.submit("catchup", interval=10), "failed")
    model.script = lambda call: None
    return job


def test_chunks_are_asked_side_by_side_and_saved_in_story_order(api, model):
    api.use(model, max_concurrency=10)
    api.put_chat(95)
    release = model.hold(lambda call: call.first == 0)
    job = api.submit("catchup", interval=10)

    wait_until(lambda: api.job(job)["usage"]["calls"] == 9)
    assert api.entries() == []
    assert api.chat()["highest_processed"] is None

    release.set()
    job = api.wait(job)
    assert api.ranges() == [*TEN_CHUNKS[:9], (90, 94)]
    assert [entry["comment"][:3] for entry in api.entries()] == [f"{n:03}" for n in range(1, 11)]
    assert job["progress"] == {"done": 10, "total": 10}
    assert job["usage"] == {
        "calls": 10,
        "prompt_tokens": 10_000,
        "cached_tokens": 0,
        "completion_tokens": 200,
        "cost": None,
    }
    assert job["result"]["memories"] == 10
    assert {child["attempts"] for child in api.children(job)} == {1}


@pytest.mark.parametrize("concurrency", [1, 10])
def test_a_failed_chunk_stops_later_saves_and_retry_pays_only_for_what_is_missing(api, model, concurrency):
    job = fail_chunk_three(api, model, max_concurrency=concurrency)

    assert api.ranges() == TEN_CHUNKS[:2]
    assert api.chat()["highest_processed"] == 19
    assert [child["state"] for child in api.children(job)] == ["completed"] * 2 + ["failed"] + ["blocked"] * 7
    assert job["error"]["code"] == "auth_failed"
    assert "20-29" in job["error"]["message"]
    if concurrency == 1:
        assert [call.first for call in model.calls] == [0, 10, 20]

    assert api.act(job, "retry")["state"] == "queued"
    api.wait(job)
    assert api.ranges() == TEN_CHUNKS
    assert [entry["comment"] for entry in api.entries()][2] == "003 - Lines 20 to 29"
    assert Counter(call.first for call in model.calls if call.answered) == dict.fromkeys(range(0, 100, 10), 1)


def test_a_reply_that_arrives_after_an_earlier_chunk_failed_is_kept(api, model):
    api.use(model, max_concurrency=2)
    api.put_chat(20)
    fail, answer = threading.Event(), threading.Event()
    model.script = lambda call: fails(402, after=fail) if call.first == 0 else remembers(call, after=answer)
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(2)
    fail.set()
    api.wait(api.children(job)[0], "failed")
    answer.set()
    api.wait(job, "failed")

    model.script = lambda call: None
    api.wait(api.act(job, "retry"))
    assert sorted(call.first for call in model.calls) == [0, 0, 10]


def test_retrying_the_failed_chunk_resumes_its_parent_and_siblings(api, model):
    job = fail_chunk_three(api, model)
    api.act(api.children(job)[2], "retry")
    api.wait(job)
    assert api.ranges() == TEN_CHUNKS


def test_retrying_a_later_chunk_alone_leaves_it_blocked(api, model):
    job = fail_chunk_three(api, model)
    later = api.wait(api.act(api.children(job)[5], "retry"), "blocked")
    assert later["error"]["code"] == "earlier_job_stopped"
    api.wait(job, "failed")
    assert api.ranges() == TEN_CHUNKS[:2]


def test_skipping_the_failed_chunk_leaves_a_listed_gap(api, model):
    job = fail_chunk_three(api, model)
    api.act(api.children(job)[2], "skip")
    assert api.wait(job)["progress"] == {"done": 9, "total": 9}
    assert api.gaps() == [(20, 29)]


def test_a_failed_chunk_frees_the_lane_and_retry_does_not_repeat_what_was_covered_since(api, model):
    job = fail_chunk_three(api, model)
    api.run("memory", start=20, end=29)
    api.run("memory", start=45, end=49)
    api.wait(api.act(job, "retry"))
    assert api.ranges() == [*TEN_CHUNKS[:4], (40, 44), (45, 49), *TEN_CHUNKS[5:]]
    assert api.gaps() == []


def test_cancel_cuts_off_every_call_and_retry_resumes(api, model):
    api.use(model, max_concurrency=3)
    api.put_chat(100)
    model.hold(lambda call: call.first >= 10)
    job = api.submit("catchup", interval=10)
    model.wait_for_calls(4)
    api.wait(api.children(job)[0])

    assert api.act(job, "cancel")["state"] == "canceled"
    wait_until(lambda: sum(call.disconnected_at is not None for call in model.calls) == 3)
    assert Counter(child["state"] for child in api.children(job)) == {"completed": 1, "canceled": 9}

    model.script = lambda call: None
    api.wait(api.act(job, "retry"))
    assert api.ranges() == TEN_CHUNKS


def test_chunks_that_need_previous_memories_run_one_at_a_time_and_see_them(api, model):
    api.use(model, max_concurrency=10)
    api.put_chat(40)
    api.run("catchup", interval=10, previous_memories=2)
    assert model.most_in_flight == 1
    last = model.calls[-1].prompt
    assert last.index("What happened in 10 to 19") < last.index("What happened in 20 to 29") < last.index("<scene>")
    assert "What happened in 0 to 9" not in last


def test_two_profiles_on_one_connection_share_its_slots(api, model):
    for name in ("one", "two"):
        api.use(model, name, max_concurrency=3)
        api.put_chat(60, name)
    release = model.hold()
    started = [api.submit("catchup", name, profile=name, interval=10) for name in ("one", "two")]
    wait_until(lambda: all(api.children(job) for job in started))
    model.wait_for_calls(3)
    release.set()
    for job in started:
        api.wait(job)
    assert model.most_in_flight == 3


def test_a_long_catchup_does_not_starve_a_live_chat(api, model):
    api.use(model, max_concurrency=1)
    api.put_chat(200)
    api.put_chat(story(5, start=1000), "live")
    release = model.hold()
    catchup = api.submit("catchup", interval=10)
    model.wait_for_calls(1)
    api.submit("memory", "live")
    release.set()
    api.wait(catchup)
    assert [call.first for call in model.calls].index(1000) <= 2


def test_a_chunk_with_nothing_visible_is_passed_over_and_listed_as_a_gap(api, model):
    api.use(model)
    api.put_chat(hide(story(40), {3, *range(10, 20), *range(30, 40)}))
    report = api.preflight("catchup", interval=10)
    assert (report["ok"], report["estimate"]["calls"], report["hidden_skipped"]) == (True, 2, 21)

    job = api.run("catchup", interval=10)
    assert job["result"]["hidden_skipped"] == 21
    assert job["result"]["gaps"] == [{"start": 10, "end": 19}, {"start": 30, "end": 39}]
    assert api.ranges() == [(0, 9), (20, 29)]
    assert api.gaps() == [(3, 3), (10, 19), (30, 39)]


def test_one_oversized_chunk_blocks_the_whole_catchup_before_any_call(api, model):
    api.use(model, context_tokens=2000)
    api.put_chat([*story(95), message(95, mes="word " * 3000)])
    job = api.submit("catchup", interval=10)
    assert (job["state"], job["error"]["code"]) == ("blocked", "context_overflow")
    assert "95-95" in job["error"]["message"]
    assert model.calls == []

    api.use(model, context_tokens=32_000)
    api.wait(api.act(job, "retry"))
    assert len(api.ranges()) == 10


def test_the_same_catchup_twice_is_not_paid_for_twice(api, model):
    api.use(model)
    api.put_chat(30)
    release = model.hold()
    first, second = (api.submit("catchup", interval=10, start=0) for _ in range(2))
    assert (second["state"], second["error"]["code"]) == ("blocked", "overlap")
    release.set()
    api.wait(first)
    api.wait(api.act(second, "retry"))
    assert len(model.calls) == len(api.ranges()) == 3


def test_a_retry_does_not_pay_for_what_another_job_is_working_on(api, model):
    api.use(model)
    api.put_chat(30)
    release = model.hold()
    canceled = api.submit("catchup", interval=10)
    model.wait_for_calls(3)
    api.act(canceled, "cancel")
    wait_until(lambda: not model.in_flight)
    other = api.submit("catchup", interval=10)
    model.wait_for_calls(6)

    assert api.wait(api.act(canceled, "retry"), "blocked")["error"]["code"] == "overlap"
    release.set()
    api.wait(other)
    api.wait(api.act(canceled, "retry"))
    assert (len(model.calls), api.ranges()) == (6, TEN_CHUNKS[:3])


def test_a_retry_after_an_undo_redoes_the_undone_chunks_and_can_be_undone_too(api, model):
    job = fail_chunk_three(api, model)
    api.act(job, "undo")
    job = api.wait(api.act(job, "retry"))
    assert (api.ranges(), api.gaps()) == (TEN_CHUNKS, [])
    assert (job["result"]["memories"], job["progress"]) == (10, {"done": 10, "total": 10})
    assert job["usage"]["calls"] == 12  # undone or not, they were paid for
    api.act(job, "undo")
    assert (api.entries(), api.chat()["highest_processed"]) == ([], None)


@pytest.mark.parametrize("undone", ["all", "one"])
def test_a_retry_redoes_what_was_undone_of_a_completed_catchup(api, model, undone):
    api.use(model)
    api.put_chat(30)
    job = api.run("catchup", interval=10)
    api.act(job if undone == "all" else api.children(job)[1], "undo")
    job = api.wait(api.act(job, "retry"))
    assert (api.ranges(), api.gaps(), job["progress"]) == (TEN_CHUNKS[:3], [], {"done": 3, "total": 3})
    assert len(model.calls) == (6 if undone == "all" else 4)
