"""No trigger of automation starts more than `unasked_calls` calls, and the rest becomes a question."""

import pytest

from tests.support.chats import edit, story
from tests.support.extraction import add, finds, passage_of
from tests.support.models.model_server import fails, remembers, says
from tests.support.narration import automate, change, summary, sync, tagged
from tests.support.trackers import define, is_tracker, ranges_read, tracks

MEMORIES = {"enabled": True, "interval": 10, "buffer": 2}


def is_summary(call):
    return bool(tagged(call, "scene")) and not is_tracker(call) and "keywords" not in call.prompt


def extractions(model):
    return [call for call in model.calls if passage_of(call)]


def everything(call):
    if "<passage>" in call.prompt:
        return finds({})(call)
    if is_summary(call):  # with the usual token counts, since a newly measured scale would cut the passages anew
        return says(f"{tagged(call, 'summary_so_far') or 'Told'} {call.lines[0]}-{call.lines[-1]}")
    return tracks(call) or remembers(call)


@pytest.fixture(autouse=True)
def _model(api, model):
    api.use(model, prices={"input": 2, "output": 8})
    model.script = everything


def backlog(api, chat="tale"):
    return api.chat(chat)["automation"]["backlog"]


def parts(api, chat="tale"):
    return [(part["kind"], part["start"], part["end"]) for part in backlog(api, chat)["parts"]]


def say_yes(api, model):
    """Run the backlog, and check that it takes the estimated calls and leaves no question."""
    estimated, before = backlog(api)["estimate"]["calls"], len(model.calls)
    jobs = api.post("/chats/tale/automation/backlog", {"action": "run", "calls": estimated})["jobs"]
    api.wait_until_idle()
    assert len(model.calls) - before == estimated == sum(api.job(job)["usage"]["calls"] for job in jobs)
    assert backlog(api) is None and not any(job["automatic"] for job in jobs)


def test_an_old_chat_goes_on_from_the_present_and_repeating_the_sync_spends_nothing(api, model):
    api.send("PATCH", "/settings", {"auto_memory": MEMORIES, "living": {"enabled": True}})
    define(api, "cargo", after_memory=True, enabled=True)
    define(api, "crew", interval=10, enabled=True)
    api.put_chat(2000)
    sync(api, 2000)
    spent = len(model.calls)
    assert 0 < spent <= 10
    assert (api.ranges(), api.gaps()) == ([(1980, 1989)], [(0, 1979)])

    for _ in range(3):
        sync(api, 2000)
    api.post("/chats/tale/automation/resume")
    api.wait_until_idle()
    assert len(model.calls) == spent
    question = backlog(api)
    assert [part["kind"] for part in question["parts"]][:4] == ["catchup", "side_prompt", "side_prompt", "extract"]
    assert question["parts"][0]["estimate"]["calls"] == 198
    assert question["estimate"]["cost"] == pytest.approx(question["estimate"]["prompt_tokens"] * 2 / 1e6)

    sync(api, 2010)
    assert api.ranges() == [(1980, 1989), (1990, 1999)] and len(model.calls) <= spent + 5
    assert max(passage_of(extractions(model)[-1])) == 2009
    assert {(1990, 1999), (2000, 2009)} <= set(ranges_read(model))


def test_a_yes_runs_exactly_the_estimate_and_leaves_nothing_unread(either_api, model):
    api = either_api
    api.use(model, context_tokens=6000, max_tokens=500)
    api.put_chat(1)
    narration = {"context_tokens": 500, "summary": {"length": 200}}
    api.configure(
        unasked_calls=4, auto_memory=MEMORIES | {"interval": 50}, living={"enabled": True}, narration=narration
    )
    define(api, after_memory=True, enabled=True)
    sync(api, 452)
    assert len(model.calls) == 4
    assert [part["title"] for part in backlog(api)["parts"]][::2] == ["Memories", "Living memory and the summary"]

    say_yes(api, model)
    assert (len(api.ranges()), api.gaps()) == (9, [])
    assert {position for call in extractions(model) for position in passage_of(call)} == set(range(452))
    assert {line for call in model.calls if is_tracker(call) for line in call.lines} == set(range(450))
    assert ranges_read(model)[-1][1] == 449
    assert summary(api)["text"].startswith("Told 0-") and summary(api)["through"] == 451


@pytest.mark.parametrize(("limit", "ranges"), [(6, 3), (5, 1)])
def test_the_trackers_that_follow_count_towards_the_limit(api, model, limit, ranges):
    api.put_chat(1)
    api.configure(unasked_calls=limit, auto_memory=MEMORIES)
    define(api, after_memory=True, enabled=True)
    sync(api, 32)
    assert (len(api.ranges()), len(model.calls), backlog(api) is None) == (ranges, 2 * ranges, ranges == 3)


def test_what_arrives_while_a_job_runs_is_within_the_limit_too(api, model):
    api.put_chat(1)
    api.configure(auto_memory=MEMORIES)
    release = model.hold()
    api.put_chat(12)
    api.put_chat(302)
    release.set()
    api.wait_until_idle()
    assert (api.ranges(), parts(api)) == ([(0, 9), (290, 299)], [("catchup", 10, 289)])


def test_reviewed_memories_do_not_work_through_a_long_backlog(api):
    api.put_chat(1)
    api.configure(auto_memory=MEMORIES, review_memories=True)
    sync(api, 202)
    [job] = api.items("/jobs", state="needs_review")
    assert (job["params"]["start"], parts(api)) == (190, [("catchup", 0, 189)])


def test_a_limit_of_zero_asks_about_everything_and_skips_nothing(api, model):
    api.put_chat(1)
    api.configure(unasked_calls=0, auto_memory=MEMORIES)
    sync(api, 32)
    assert (model.calls, api.gaps(), parts(api)) == ([], [], [("catchup", 0, 29)])
    say_yes(api, model)
    assert len(api.ranges()) == 3


def test_not_now_lasts_until_more_is_skipped_and_a_grown_estimate_starts_nothing(api, model):
    api.put_chat(1)
    assert api.refused("POST", "/chats/tale/automation/backlog", {"action": "run"}) == "no_backlog"
    api.configure(unasked_calls=2, auto_memory=MEMORIES)
    sync(api, 42)
    api.post("/chats/tale/automation/backlog", {"action": "decline"})
    sync(api, 52)
    assert (backlog(api)["declined"], len(model.calls)) == (True, 2)

    sync(api, 92)
    assert (backlog(api)["declined"], backlog(api)["estimate"]["calls"]) == (False, 6)
    assert api.refused("POST", "/chats/tale/automation/backlog", {"action": "run", "calls": 3}) == "estimate_changed"
    assert len(model.calls) == 3
    say_yes(api, model)
    assert api.gaps() == []


def test_the_question_follows_deletions_and_branches_and_ends_when_the_work_is_done_by_hand(api):
    api.put_chat(1)
    api.configure(unasked_calls=2, auto_memory=MEMORIES)
    sync(api, 42)
    sync(api, story(42)[5:])
    assert parts(api) == [("catchup", 0, 24)]
    api.post("/chats/tale/branches", {"id": "fork", "at": 35})
    assert parts(api, "fork") == [("catchup", 0, 24)]
    api.wait(api.post("/chats/tale/gaps/fill", {}))
    assert backlog(api) is None


def test_many_edits_are_not_read_again_unasked_but_new_messages_are(api, model):
    api.put_chat(60)
    api.configure(unasked_calls=3, living={"window": 6, "tiers": {"summary": False}})
    api.run("extract")
    api.configure(living={"enabled": True})
    messages = story(66)
    for position in range(2, 50, 12):
        messages = edit(messages, position, f"Line {position}. The ferry sank.")
    for _ in range(2):
        sync(api, messages)
    assert [sorted(passage_of(call)) for call in model.calls[10:]] == [list(range(60, 66))]
    say_yes(api, model)
    assert sum("The ferry sank." in "".join(passage_of(call).values()) for call in model.calls) == 4


@pytest.mark.parametrize("edited", [False, True])
def test_the_summary_goes_on_from_the_present_and_a_yes_keeps_what_the_user_wrote(api, model, edited):
    api.use(model, context_tokens=3000, max_tokens=300)
    api.put_chat(1)
    api.configure(unasked_calls=2)
    automate(api, "summary", context_tokens=500, summary={"length": 200})
    for _ in range(2):
        sync(api, 500)
    [call] = model.calls
    assert (call.lines[-1], summary(api)["through"]) == (495, 495)
    if edited:
        [fact] = api.items("/chats/tale/facts", tier="summary", spoilers=True)
        change(api, fact["id"], text="Ivo paid the fare.")

    say_yes(api, model)
    assert [line for call in model.calls[1:] for line in call.lines] == list(range(500))
    assert summary(api)["text"].startswith("Ivo paid the fare. 0-" if edited else "Told 0-")
    assert summary(api)["through"] == 499


def test_the_continuity_check_counts_towards_the_limit(api, model):
    api.put_chat(2)
    add(api, "The ferry is red.")
    api.configure(unasked_calls=0)
    automate(api, continuity={"automatic": True})
    api.configure(living={"tiers": {"long_term": True}})
    sync(api, 3)
    assert (model.calls, parts(api)) == ([], [("continuity", 2, 2)])


def test_the_jobs_that_resume_retries_count_towards_its_limit(api, model):
    api.use(model, max_concurrency=1)
    api.put_chat(1)
    api.configure(unasked_calls=3, auto_memory=MEMORIES)
    model.script = lambda call: fails(401)
    sync(api, 32)
    sync(api, 62)
    model.script = everything
    api.post("/chats/tale/automation/resume")
    api.wait_until_idle()
    assert len(api.ranges()) == 3
    sync(api, 63)
    assert (len(api.ranges()), api.gaps()) == (6, [])
