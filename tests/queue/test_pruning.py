"""Old history goes, and what a user can still see or do stays."""

import time

import pytest

from tests.support.hosting.stepping import stepping
from tests.support.models.model_server import fails, says
from tests.support.summaries import in_review
from tests.support.waiting import wait_until
from worker.engine.pruner import Pruner


@pytest.fixture
def api(tmp_path, model):
    with stepping(tmp_path) as stepper:
        stepper.use(model)
        stepper.put_chat(20)
        yield stepper


def prune(api, finished_before=None):
    """Returns the ids of the jobs that are left."""
    api.work()
    Pruner(api.engine).prune(finished_before or time.time())
    return {job["id"] for dismissed in (False, True) for job in api.items("/jobs", dismissed=dismissed)}


def rejected_draft(api, model):
    model.answers(says("Shorter."))
    return api.act(in_review(api, "compaction", uid=0), "review", {"decision": "reject"})


def test_work_that_saved_something_loses_its_history_and_can_still_be_undone(api, model):
    job = api.run("catchup", interval=10)
    first, second = api.children(job)
    assert prune(api) == {job["id"], first["id"], second["id"]}
    [call] = api.items(f"/jobs/{first['id']}/calls")
    assert (call["prompt"], call["reply"], call["prompt_tokens"]) == (None, None, 1000)
    assert api.items(f"/jobs/{first['id']}/history") == []

    api.act(job, "undo")
    assert (api.ranges(), api.chat()["highest_processed"]) == ([], None)


def test_other_work_goes_and_what_it_cost_stays(api, model):
    dismissed = api.run("catchup", interval=10)
    api.send("DELETE", f"/jobs/{dismissed['id']}")
    undoable = {dismissed["id"], *(job["id"] for job in api.items("/jobs", dismissed=True))}
    rejected_draft(api, model)
    waiting = in_review(api, "regeneration", uid=1)
    since = time.time()
    recent = rejected_draft(api, model)
    usage = api.get("/usage")
    assert usage["total"]["calls"] == 5

    assert prune(api, since) == {waiting["id"], recent["id"], *undoable}
    for job in (waiting, recent):
        assert api.items(f"/jobs/{job['id']}/history")
        assert api.items(f"/jobs/{job['id']}/calls")[0]["reply"]
    assert (api.get("/usage"), len(api.ranges())) == (usage, 2)
    api.act(dismissed, "undo")
    assert prune(api, since) == {waiting["id"], recent["id"]}


def test_a_failure_keeps_its_chat_paused_until_the_work_is_done_another_way(api, model):
    model.answers(fails(401))
    api.configure(auto_memory={"enabled": True, "interval": 20, "buffer": 0})
    api.put_chat(21)
    [failed] = prune(api)
    api.put_chat(22)
    assert api.chat()["automation"]["memory"]["state"] == "paused"

    api.run("memory")
    assert failed not in prune(api)


def test_a_worker_prunes_by_itself(installation, model):
    installation.settings["history_days"] = 0.2 / 86_400
    installation.up()
    api = installation.owner()
    api.use(model)
    api.put_chat(10)
    job = api.run("memory")
    wait_until(lambda: not api.items(f"/jobs/{job['id']}/history"))
    assert api.items(f"/jobs/{job['id']}/calls")[0]["pruned"]


@pytest.mark.parametrize(("pruned", "calls"), [(False, 1), (True, 2)])
def test_a_reply_is_reused_until_it_is_pruned(api, model, pruned, calls):
    api.act(in_review(api, "memory"), "cancel")
    if pruned:
        prune(api)
    api.run("memory")
    assert len(model.calls) == calls
