"""Each character's canon is written from resolved arcs and core facts, and follows them."""

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, story
from tests.support.extraction import add
from tests.support.narration import automate, canon, change, chronicles, sync


@pytest.fixture
def told(api, model):
    api.use(model)
    api.put_chat(10)
    model.script = chronicles
    return api


def closed(api, text, **fields):
    return add(api, text, "arcs", resolved=True, **fields)["id"]


def refusal(api):
    return api.refused("POST", "/jobs", {"kind": "canon", "chat": "tale"})


def test_it_needs_a_resolved_arc_and_grows_from_chat_to_chat(told, model):
    add(told, "Core.", importance=3)
    add(told, "Trifle.")
    add(told, "Open.", "arcs")
    assert refusal(told) == "nothing_resolved"

    closed(told, "Debt.", resolution="Paid.")
    assert told.run("canon")["result"] == {"written": ["Maren"]}
    assert refusal(told) == "nothing_new"

    told.put_chat(story(4, 100), "sequel")
    assert canon(told, chat="sequel").items() >= {"text": "Debt. Outcome: Paid. Core.", "stale": False}.items()
    change(told, canon(told)["fact"], text="Mine.")
    closed(told, "Storm.", chat="sequel")
    told.run("canon", "sequel")
    assert (canon(told, chat="sequel")["text"], canon(told)["text"]) == ("Mine. Storm.", "Mine.")

    told.run("canon", rebuild=True)
    assert canon(told)["text"] == "Debt. Outcome: Paid. Core."


def test_it_follows_its_messages_and_its_facts(told, model):
    first = closed(told, "Debt.")
    told.run("canon")
    core = add(told, "Core.", importance=3)["id"]
    closed(told, "Storm.", start=8, end=9)
    told.run("canon")

    told.put_chat(edit(story(10), 9))
    assert canon(told).items() >= {"text": "Debt.", "stale": False}.items()
    told.put_chat(10)
    told.send("DELETE", f"/chats/tale/facts/{core}")
    assert canon(told).items() >= {"text": "Debt. Storm. Core.", "stale": True}.items()

    told.run("canon")
    assert canon(told).items() >= {"text": "Debt. Storm.", "stale": False}.items()

    change(told, first, resolved=False)
    told.put_chat(8)
    told.run("canon")
    assert canon(told)["fact"] is None and len(model.calls) == 3


def test_no_member_gets_the_secret_of_another(told):
    told.put_chat(spoken("Ivo", *CREW), "crew")
    set_cast(told, "crew", group="Ferry Crew", cards=cards(*CREW))
    closed(told, "Storm.", chat="crew")
    closed(told, "Theft.", chat="crew", secret_to=["Odo"])
    add(told, "Heir.", "long_term", "crew", importance=3, character="Pell")

    told.run("canon", "crew")

    assert [canon(told, name, "crew")["text"] for name in CREW] == ["Storm.", "Storm. Theft.", "Storm. Heir."]


def test_nothing_is_written_while_the_chat_is_read_only(told, model):
    closed(told, "Debt.")
    automate(told, "canon")
    told.post("/chats/tale/living/read-only", {"action": "begin"})
    sync(told, 12)

    assert canon(told)["automation"]["state"] == "postponed"
    assert told.submit("canon")["error"]["code"] == "read_only" and not model.calls


def test_automatic_updates_are_spaced_out_but_a_lost_source_does_not_wait(told, model):
    automate(told, "canon", canon={"every": 20})
    debt = closed(told, "Debt.")
    sync(told, 12)
    closed(told, "Storm.")
    sync(told, 30)
    assert canon(told)["text"] == "Debt." and canon(told)["automation"]["messages_to_go"] == 2

    sync(told, 32)
    assert canon(told)["text"] == "Debt. Storm."

    told.send("DELETE", f"/chats/tale/facts/{debt}")
    sync(told, 28)
    sync(told, 29)
    assert canon(told)["text"] == "Storm." and len(model.calls) == 3

    told.configure(living={"preset": "local"})
    assert canon(told)["automation"]["state"] == "off"
