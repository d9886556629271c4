"""Trackers, summaries and clips hold no secret that one of their readers does not know."""

import json
import threading

import pytest

from lorewright.books import entries
from lorewright.books.privacy.known_secrets import may_read, private_message_ids, secrets_of
from lorewright.books.privacy.leaks import Secret
from lorewright.chats import chats
from lorewright.db import workspaces
from tests.support.models.model_server import says
from tests.support.secrets import KILLING, LINES, PUBLIC, SPYING, marks_in, one_book, private_entries, reports, scene
from tests.support.summaries import change, in_review
from tests.support.trackers import define, is_tracker, trackers

OPEN = "- The ferry is bound for Saltmarsh.\n- Joss fell from the customs roof."
LEAKY = f"{OPEN}\n- Ivo killed Joss.\n- Odo sells gossip to Lusk."
LATER = [("Ivo", '"Hear me, all of you."'), ("Odo", '"Go on."'), ("Pell", '"Well?"'), ("Maren", "She nods.")]


@pytest.fixture(autouse=True)
def leaking(api, model):
    api.use(model)
    one_book(api, scene(LINES + LATER))
    define(api)
    model.script = lambda call: says(LEAKY) if is_tracker(call) else reports()


def tracked(api, chat="tale"):
    return trackers(api, chat)["Cargo"]["content"]


def listed(call):
    return marks_in(call.prompt.partition("<secrets>")[2])


def test_a_tracker_is_told_the_secrets_and_loses_them_anyway(api, model):
    api.run("memory", start=0, end=6)
    api.run("side_prompt", prompt="cargo")
    assert (tracked(api), len(model.calls)) == (OPEN, 2)
    assert listed(model.calls[1]) == ["killed", "gossip", "forged"]
    uid = trackers(api)["Cargo"]["uid"]
    assert in_review(api, "regeneration", uid=uid)["draft"] == {"content": OPEN}


def test_a_secret_found_later_leaves_the_tracker_and_its_earlier_versions(api, model):
    api.run("side_prompt", prompt="cargo", start=0, end=6)
    last_run = api.run("side_prompt", prompt="cargo")
    assert tracked(api) == LEAKY
    api.run("memory", start=0, end=6)
    assert (tracked(api), len(model.calls), api.stale()) == (OPEN, 3, [])
    api.post("/chats/tale/branches", {"id": "fork", "at": 6})
    assert tracked(api, "fork") == OPEN
    api.put_chat(scene())
    assert (tracked(api), trackers(api)["Cargo"]["STMB_tracker_lastMsgId"]) == (OPEN, 6)
    api.put_chat(scene(LINES + LATER))
    assert (tracked(api), trackers(api)["Cargo"]["STMB_tracker_lastMsgId"]) == (OPEN, 10)
    api.act(last_run, "undo")
    assert tracked(api) == OPEN


def test_a_secret_found_during_a_trackers_call_costs_no_second_call(api, model):
    api.use(model, max_concurrency=2)
    api.run("side_prompt", prompt="cargo", start=0, end=6)
    release = threading.Event()
    model.script = lambda call: says(f"{LEAKY}\n- Pell waits.", after=release) if is_tracker(call) else reports()
    running = api.submit("side_prompt", prompt="cargo")
    model.wait_for_calls(2)
    api.run("memory", start=0, end=6)
    release.set()
    api.wait(running)
    assert (tracked(api), len(model.calls)) == (f"{OPEN}\n- Pell waits.", 3)


def test_a_line_that_the_user_typed_stays(api):
    uid = api.run("side_prompt", prompt="cargo")["result"]["uid"]
    change(api, uid, content=f"{LEAKY}\nIvo has a forged will.")
    api.run("memory", start=0, end=6)
    assert tracked(api) == f"{OPEN}\nIvo has a forged will."


def test_a_secret_that_was_told_to_everyone_may_be_tracked(api, model):
    api.run("memory", start=0, end=6)
    model.answers(reports([], "Ivo told them all that he had killed Joss by kicking him off the parapet."), says(LEAKY))
    api.run("memory")
    api.run("side_prompt", prompt="cargo")
    assert tracked(api) == f"{OPEN}\n- Ivo killed Joss."


def test_summaries_clips_and_compactions_are_made_without_secrets(api, model):
    api.run("memory", start=0, end=6)
    model.answers(says(LEAKY))
    clip = in_review(api, "topical_clip", topic="Joss")
    assert OPEN in clip["draft"]["content"]
    assert not marks_in(str(clip["draft"]) + model.calls[-1].prompt)

    change(api, 0, content=f"{PUBLIC} {KILLING['text']}")
    model.answers(says(LEAKY))
    assert in_review(api, "compaction", uid=0)["draft"]["content"] == OPEN
    assert listed(model.calls[-1]) == ["killed"]

    summary = {"title": "Ivo killed Joss", "summary": f"They sailed. {SPYING['text']}", "member_ids": ["1"]}
    model.answers(says(json.dumps({"summaries": [summary | {"keywords": ["ferry", "gossip"]}]})))
    api.run("consolidation", tier=1, uids=[0])
    assert listed(model.calls[-1]) == ["killed"]
    assert api.entries()[-1]["content"] == "They sailed."
    assert not marks_in(str(api.entries()[-1]))
    assert [entry["in_use"] for entry in private_entries(api)] == [True, True, False]


def test_what_recall_is_told(api, embedded):
    api.run("memory", start=0, end=6)
    database = embedded.engine.database
    with database.read(workspaces.opened_by(database, api.token)) as tx:
        chat = chats.get(tx, "tale")

        def hidden_from(*names):
            return sorted(chats.positions(tx, chat, private_message_ids(tx, chat, names)).values())

        assert [hidden_from(name) for name in ("Maren", "Odo", "Pell")] == [[4, 5], [2, 3, 5], [2, 3, 4, 5]]
        killing = entries.get(tx, chat.book, 1)
        assert [may_read(tx, chat, killing, [name]) for name in ("Maren", "Odo", "Ivo")] == [True, False, False]
        more = Secret("Pell poisoned the well.", frozenset({"Pell"}))
        finder = secrets_of(tx, chat, [more]).kept_from_readers(chat.book.name)
        assert finder.redact("The well was poisoned by Pell. The tide turned.") == "The tide turned."
