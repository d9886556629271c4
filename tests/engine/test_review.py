import pytest

from tests.support.chats import edit, story
from tests.support.models.model_server import says

GOOD = '{"title": "By hand", "content": "Maren paid the toll.", "keywords": ["toll"]}'


@pytest.fixture
def job(either_api, model):
    either_api.use(model)
    either_api.put_chat(20)
    return either_api.wait(either_api.submit("memory", start=0, end=9, review=True), "needs_review")


def test_nothing_is_saved_until_the_edited_draft_is_approved(either_api, model, job):
    api = either_api
    assert job["draft"] == {"title": "Lines 0 to 9", "content": "What happened in 0 to 9.", "keywords": ["ferry"]}
    assert (api.entries(), api.chat()["highest_processed"]) == ([], None)
    blank = {"decision": "approve", "draft": {"content": " "}}
    assert api.refused("POST", f"/jobs/{job['id']}/review", blank) == "bad_draft"

    edited = {"title": "Mine", "content": "My words.", "keywords": ["mine"]}
    assert api.act(job, "review", {"decision": "approve", "draft": edited})["state"] == "completed"
    assert [(e["comment"], e["content"], e["key"]) for e in api.entries()] == [("001 - Mine", "My words.", ["mine"])]
    assert len(model.calls) == 1
    assert api.refused("POST", f"/jobs/{job['id']}/review", {"decision": "approve"}) == "not_in_review"


def test_regenerate_really_asks_again(either_api, model, job):
    model.answers(says(GOOD))
    either_api.act(job, "review", {"decision": "regenerate"})
    assert either_api.wait(job, "needs_review")["draft"]["title"] == "By hand"


def test_a_review_holds_up_its_own_lane_only_and_rejecting_frees_it(either_api, job):
    api = either_api
    following = api.submit("memory", start=10, end=19)
    api.put_chat(5, "other")
    api.run("memory", "other")
    assert api.job(following)["stage"] == "waiting_for_turn"

    assert api.act(job, "review", {"decision": "reject"})["state"] == "canceled"
    api.wait(following)
    assert (api.ranges(), api.gaps()) == ([(10, 19)], [(0, 9)])


def test_approval_after_the_scene_changed_is_a_conflict_that_keeps_the_edited_draft(either_api, job):
    api = either_api
    api.put_chat(edit(story(20), 4))
    review = {"decision": "approve", "draft": {"content": "My words."}}
    assert api.refused("POST", f"/jobs/{job['id']}/review", review) == "sources_changed"
    assert (api.job(job)["draft"]["content"], api.entries()) == ("My words.", [])

    api.put_chat(20)
    assert api.act(job, "review", {"decision": "approve"})["state"] == "completed"
    assert api.entries()[0]["content"] == "My words."


def test_a_failed_reply_can_be_read_and_corrected_without_another_call(api, model):
    api.use(model, max_attempts=1)
    api.put_chat(10)
    model.answers(says("Maren paid the toll, I think."))
    job = api.wait(api.submit("memory"), "failed")
    [call] = api.items(f"/jobs/{job['id']}/calls")
    assert (call["reply"], call["error"]["code"]) == ("Maren paid the toll, I think.", "reply_malformed")
    assert "Line 9." in call["prompt"]

    api.wait(api.act(job, "correct", {"reply": "Still no JSON."}), "failed")
    api.wait(api.act(job, "correct", {"reply": GOOD}))
    assert api.entries()[0]["content"] == "Maren paid the toll."
    assert len(model.calls) == 1
