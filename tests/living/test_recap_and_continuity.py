"""The recap for someone who has been away, and the check of the last reply."""

import json
import threading
from datetime import UTC, datetime

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, message, story
from tests.support.extraction import add
from tests.support.models.model_server import fails, says
from tests.support.narration import automate, sync, tagged

CONFLICT = {"claim": "The ferry is red.", "known": "It is green.", "number": 1}


def finds(*conflicts, note="The ferry has always been green.", **how):
    return says(json.dumps({"conflicts": conflicts, "note": note}), **how)


def badge(api):
    return api.get("/chats/tale/continuity")


def repair_note(api, chat="tale", **turn):
    blocks = api.post(f"/chats/{chat}/context", turn)["blocks"]
    return "".join(block["text"] for block in blocks if block["tier"] == "repair")


@pytest.fixture
def told(api, model):
    api.use(model)
    api.put_chat(9)
    return api


def test_a_recap_is_due_after_a_break_and_paid_for_once(told, model):
    told.put_chat([*story(8), message(8, send_date="2020-01-01T00:00:00Z")])
    assert not told.get("/chats/tale/recap")["due"]
    automate(told)
    assert told.get("/chats/tale/recap").items() >= {"due": True, "text": None}.items()
    assert not told.get("/chats/tale/recap", last_active=datetime.now(UTC).isoformat())["due"]
    model.script = lambda call: says(f"Recap {len(model.calls)}.")

    assert told.run("recap")["result"].items() >= {"text": "Recap 0.", "reused": False}.items()
    add(told, "They set out.", "scenes")
    assert told.run("recap")["result"].items() >= {"text": "Recap 0.", "reused": True}.items()
    assert told.get("/chats/tale/recap")["text"] == "Recap 0."
    assert told.run("recap", fresh=True)["result"]["text"] == "Recap 1."

    told.put_chat(edit(story(9), 8))
    assert told.get("/chats/tale/recap")["text"] is None


def test_a_recap_is_shown_no_spoiler(told, model):
    add(told, "Who cut the rope?", "arcs")
    add(told, "Maren must burn the letter.", "arcs", secret_to=["Maren"])
    add(told, "she burnt the letter", "knowledge", type="hiding", subject="Maren")
    model.answers(says("They crossed."))

    told.run("recap")

    [call] = model.calls
    assert "Who cut the rope?" in call.prompt and "letter" not in call.prompt and call.lines == list(range(9))


def test_an_empty_chat_has_nothing_to_recap_check_or_summarise(told):
    told.put_chat([], "blank")
    kinds = ("recap", "continuity", "rolling_summary", "canon")
    codes = [told.refused("POST", "/jobs", {"kind": kind, "chat": "blank"}) for kind in kinds]
    assert codes == ["chat_empty", "no_reply", "chat_empty", "nothing_resolved"]
    assert told.get("/chats/blank/narration")["summary"]["through"] is None
    assert told.get("/chats/blank/recap") == {"due": False, "away_hours": None, "text": None}


def test_the_last_reply_is_checked_against_what_was_known_before_it(told, model):
    assert told.run("continuity")["result"]["checked"] == 0 and badge(told)["state"] == "unchecked"
    add(told, "Maren has a sister.", importance=3)
    green = add(told, "The ferry is green.")["id"]
    add(told, "The ferry is red.", "session", start=8, end=8)
    add(told, "The ferry is stolen.", "session", secret_to=["Maren"])
    model.answers(says("I see no problem."), finds(CONFLICT, {"claim": "none"}))

    job = told.run("continuity")

    assert tagged(model.calls[0], "known") == "1. The ferry is green.\n2. Maren has a sister."
    assert tagged(model.calls[0], "reply").startswith("Maren: Line 8.")
    conflict = {"claim": "The ferry is red.", "known": "It is green.", "fact": green}
    assert badge(told) == {"state": "conflicts", "position": 8, "conflicts": [conflict], "note": None, "job": job["id"]}
    told.put_chat(edit(story(9), 8))
    assert badge(told)["state"] == "unchecked"


def test_a_repair_note_applies_to_the_next_reply_and_its_swipes(told, model):
    add(told, "The ferry is green.")
    model.answers(finds(CONFLICT), finds(CONFLICT, note=""), finds())
    told.run("continuity", repair=True)

    told.put_chat(10)
    assert "always been green" in repair_note(told)
    told.put_chat(edit(story(10), 8))
    assert not repair_note(told)
    told.put_chat(11)
    told.run("continuity", repair=True)
    assert "always been green" in repair_note(told, swiping=True)
    told.put_chat(12)
    assert "It is green." in repair_note(told)
    told.put_chat(14)
    assert not repair_note(told)

    told.put_chat(12)
    told.run("continuity")
    assert not repair_note(told) and badge(told)["state"] == "clean"


def test_in_a_group_the_check_sees_only_what_the_speaker_may_share(told, model):
    told.put_chat(spoken("Ivo", "Maren", "Odo"), "crew")
    set_cast(told, "crew", group="Ferry Crew", cards=cards(*CREW))
    add(told, "Odo rows.", "long_term", "crew", character="Odo")
    add(told, "Pell steers.", "long_term", "crew", character="Pell")
    add(told, "the way", "knowledge", "crew", subject="Odo")
    model.answers(finds())

    told.run("continuity", "crew")

    assert tagged(model.calls[0], "known") == "1. Odo rows."


def test_each_reply_is_checked_once_if_that_is_turned_on(told, model):
    add(told, "The ferry is green.")
    automate(told)
    sync(told, 9)
    assert not model.calls

    automate(told, continuity={"automatic": True})
    release = threading.Event()
    model.answers(finds(after=release), finds(CONFLICT), fails(401))
    told.put_chat(11)
    model.wait_for_calls(1)
    told.put_chat(13)
    assert badge(told)["state"] == "checking"
    release.set()
    told.wait_until_idle()
    sync(told, 14)
    assert badge(told).items() >= {"state": "conflicts", "position": 12}.items() and len(model.calls) == 2

    sync(told, 15)
    sync(told, 17)
    assert told.get("/chats/tale/narration")["continuity"]["state"] == "paused" and len(model.calls) == 3
