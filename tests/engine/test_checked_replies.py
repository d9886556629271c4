"""Every kind that saves a model's prose checks it first."""

import json

import pytest

from tests.support import folds, narration, secrets, summaries, trackers
from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import fixture, story
from tests.support.extraction import add
from tests.support.models.model_server import says

BAD_REPLIES = fixture("bad-replies.txt").decode().splitlines()
DOUBTFUL = "This request violates the usage policy and cannot be completed."
PARAMS = {
    "rolling_summary": {"end": 9},
    "canon": {},
    "recap": {},
    "inline_summary": {"start": 0, "end": 9},
    "side_prompt": {"prompt": "cargo"},
}
SAVED = {
    "rolling_summary": lambda api, job: narration.summary(api)["text"],
    "canon": lambda api, job: narration.canon(api)["text"],
    "recap": lambda api, job: (api.job(job)["result"] or {}).get("text"),
    "inline_summary": lambda api, job: "".join(fold["text"] for fold in folds.folds(api)),
    "side_prompt": lambda api, job: trackers.trackers(api).get("Cargo", {}).get("content"),
}


@pytest.fixture
def told(api, model):
    api.use(model)
    api.put_chat(10)
    trackers.define(api)
    add(api, "Maren repaid the debt.", "arcs", resolved=True)
    return api


@pytest.mark.parametrize("kind", PARAMS)
def test_a_bad_reply_is_asked_again_and_never_saved(told, model, kind):
    for reply in BAD_REPLIES:
        model.calls.clear()
        model.script = lambda call, reply=reply: says(reply)
        job = told.wait(told.submit(kind, **PARAMS[kind]), "failed")
        assert job["error"]["code"] in ("reply_unrelated", "reply_role_play")
        assert len(model.calls) == 3 and not SAVED[kind](told, job)

    model.script = lambda call: says("Maren took Ivo across.")
    told.wait(told.act(job, "retry"))
    assert SAVED[kind](told, job) == "Maren took Ivo across."


@pytest.mark.parametrize("kind", PARAMS)
def test_a_doubtful_reply_waits_for_a_review_that_was_not_asked_for(told, model, kind):
    model.script = lambda call: says(DOUBTFUL)
    job = told.wait(told.submit(kind, **PARAMS[kind]), "needs_review")
    assert (job["error"]["code"], job["draft"]["content"]) == ("reply_doubtful", DOUBTFUL)
    assert not SAVED[kind](told, job)

    blank = {"decision": "approve", "draft": {"content": " "}}
    assert told.refused("POST", f"/jobs/{job['id']}/review", blank) == "bad_draft"
    assert told.wait(summaries.approve(told, job, content=BAD_REPLIES[-1]))["error"] is None
    assert SAVED[kind](told, job) == BAD_REPLIES[-1] and len(model.calls) == 1


def test_a_held_summary_can_be_asked_for_again(told, model):
    model.answers(says(DOUBTFUL), says("They crossed."))
    job = told.wait(told.submit("rolling_summary", end=9), "needs_review")
    told.wait(told.act(job, "review", {"decision": "regenerate"}))
    assert narration.summary(told)["text"] == "They crossed."


def test_a_correction_is_not_judged(told, model):
    model.script = lambda call: says(BAD_REPLIES[0])
    job = told.wait(told.submit("rolling_summary", end=9), "failed")
    told.wait(told.act(job, "correct", {"reply": BAD_REPLIES[-1]}))
    assert narration.summary(told)["text"] == BAD_REPLIES[-1]


def test_a_reply_in_the_output_language_passes(told, model):
    told.configure(language="Russian")
    model.script = lambda call: says("Марен и Иво несколько раз переправились через устье реки.")
    assert told.run("rolling_summary", end=9)["result"]["parts"] == 1


def test_each_held_canon_of_a_group_can_be_edited_or_left_out(told, model):
    told.put_chat(spoken(*CREW), "crew")
    set_cast(told, "crew", group="Ferry Crew", cards=cards(*CREW))
    add(told, "Storm.", "arcs", "crew", resolved=True)
    model.script = lambda call: says(DOUBTFUL)
    job = told.wait(told.submit("canon", "crew"), "needs_review")

    first, second, _ = job["draft"]["versions"]
    told.wait(summaries.approve(told, job, versions=[first | {"content": "Mine."}, second]))
    assert [narration.canon(told, name, "crew")["text"] or "" for name in CREW] == ["Mine.", DOUBTFUL, ""]


@pytest.mark.parametrize("kind", ["compaction", "topical_clip", "regeneration"])
def test_a_bad_reply_does_not_become_a_draft(told, model, kind):
    told.run("memory")
    model.script = trackers.tracks
    uid = told.run("side_prompt", prompt="cargo")["result"]["uid"]
    model.script = lambda call: says(BAD_REPLIES[1])
    job = told.submit(kind, **({"topic": "Ferry"} if kind == "topical_clip" else {"uid": uid}))
    assert told.wait(job, "failed")["error"]["code"] == "reply_unrelated"


def test_a_memory_that_copies_its_scene_is_refused(told, model):
    copy = "\n".join(f"{line['name']}: {line['mes']}" for line in story(3))
    copies = says(json.dumps({"title": "The ferry", "content": copy, "keywords": ["ferry"]}))
    model.answers(copies)
    uid = told.run("memory")["result"]["uid"]
    assert [entry["content"] for entry in told.entries()] == ["What happened in 0 to 9."]

    model.script = lambda call: copies
    assert told.wait(told.submit("regeneration", uid=uid), "failed")["error"]["code"] == "reply_copied"


OPENING = " ".join(text for _, text in secrets.LINES[:3])


@pytest.mark.parametrize(
    "reply",
    [
        secrets.reports([], OPENING),
        secrets.reports([], OPENING.replace('"', "")[:170]),
        secrets.reports([{"text": text, "known_to": [name]} for name, text in secrets.LINES], "They talked."),
    ],
    ids=["first lines", "cut short", "as private parts"],
)
def test_a_copy_of_the_scenes_lines_covers_nothing(api, model, reply):
    api.use(model, max_attempts=1)
    secrets.one_book(api)
    model.script = lambda call: reply
    assert api.wait(api.submit("memory"), "failed")["error"]["code"] == "reply_copied"
    assert (api.entries(), api.chat()["highest_processed"]) == ([], None)


def test_a_consolidation_that_copies_its_sources_is_refused(api, model):
    summaries.with_memories(api, model, 2)
    summaries.change(api, 0, content="Maren buried a brass key under the third plum tree while the miller slept.")
    summaries.change(api, 1, content="A storm tore the ferry loose, and the magistrate fined Ivo seven crowns.")
    assert api.wait(api.submit("consolidation", tier=1, uids=[0, 1]), "failed")["error"]["code"] == "reply_copied"


@pytest.mark.parametrize("edit", [{"keywords": []}, {"keywords": [" "]}, {"content": ""}])
def test_a_reviewed_memory_needs_content_and_keywords(told, edit):
    job = summaries.in_review(told, "memory")
    assert told.refused("POST", f"/jobs/{job['id']}/review", {"decision": "approve", "draft": edit}) == "bad_draft"
    assert not told.entries()
