"""Each thing has one current value, and the story has a clock."""

import json

import pytest

from tests.support.extraction import (
    add,
    extractions,
    facts,
    finds,
    held,
    notes_of,
    parts_of,
    passage_of,
    path_of,
    prompt_for,
    read_all,
    saying,
)
from tests.support.models.model_server import says
from tests.support.narration import canon, chronicles, tagged

HEARTH = {"text": "The ledger is hidden under the hearthstone.", "entities": ["ledger"], "importance": 3}


@pytest.fixture
def play(api, model):
    """Adds messages to the chat, and reads them."""
    said = []
    api.use(model, context_tokens=128_000)

    def play(*texts, **lists):
        said.extend(texts)
        api.put_chat(saying(*said))
        model.script = finds({texts[0]: lists})
        return read_all(api)

    return play


def test_every_note_about_a_named_thing_is_shown_even_by_an_alias(api, model, play):
    play("Hello.")
    add(api, tier="entities", subject="The Tallow Book", aliases=["ledger"])
    for n in range(130):
        add(api, f"Page {n} names a debtor from the upper town.", entities=["The Tallow Book"] * (n % 2))
    play("Where is the ledger?")
    shown = " ".join(notes_of(extractions(model)[-1]).values())
    assert all(f"Page {n} " in shown for n in range(1, 130, 2)) and shown.count("Page") < 100


@pytest.mark.parametrize("tier", ["long_term", "session", "arcs"])
def test_any_note_can_end_and_comes_back_with_the_message(api, play, tier):
    play("A wound.", **{tier: ["Ivo's hand is bandaged."]})
    assert play("It has healed.", ended=[{"note": ["bandaged"]}])["ended"] == 1
    assert (prompt_for(api), facts(api, tier)[0]["status"]) == ("", "retired")
    api.put_chat(saying("A wound.", "It still hurts."))
    assert "bandaged" in prompt_for(api)


def test_a_rereading_does_not_end_what_the_user_has_restored(api, play):
    play("A wound.", long_term=["Ivo's hand is bandaged."])
    play("It has healed.", ended=[{"note": ["bandaged"]}])
    api.post(f"{path_of(facts(api)[0])}/restore")
    read_all(api, start=1, again=True)
    assert held(api) == ["Ivo's hand is bandaged."]


def test_the_notes_about_an_entity_are_reconciled_every_so_often(model, play):
    places = ["under the hearth", "in a greatcoat", "up the flue", "on Ivo's back"]
    play("It moves.", long_term=[{"text": f"The ledger lies {place}.", "entities": ["ledger"]} for place in places])
    play("Good night.")
    play("Good morning.")
    _, due, done = extractions(model)
    assert "all notes about ledger" in due.prompt and len(notes_of(due)) == 4 and "all notes about" not in done.prompt


def test_of_a_state_card_and_a_fact_only_the_later_is_told(api, play):
    play("Hide it.", long_term=[HEARTH, "The ledger lists the Margrave's bribes."])
    play("Move it.", state=[{"name": "ledger", "field": "location", "value": "in Maren's greatcoat"}])
    prompt = prompt_for(api)
    assert "greatcoat" in prompt and "bribes" in prompt and "hearthstone" not in prompt
    play("Again.", session=["The ledger is strapped to Ivo's back."])
    prompt = prompt_for(api)
    assert "strapped" in prompt and "greatcoat" not in prompt and "hearthstone" not in prompt


def test_a_fact_can_replace_one_value_of_a_state_card(api, play):
    play(
        "Ivo is hurt.",
        state=[
            {"name": "Ivo", "field": name, "value": value}
            for name, value in (("injuries", "a cut palm"), ("mood", "grim"))
        ],
    )
    play("Ivo is well.", long_term=[{"text": "Ivo's stitches are out.", "replaces": ["cut palm"]}])
    assert held(api, "state") == ["Ivo - mood: grim"]
    play("Ivo smiles.", ended=[{"note": ["grim"]}])
    assert "As last seen" not in prompt_for(api)


def test_a_full_list_is_read_on(api, model):
    def one_fact_a_line(call):
        most = call.body["response_format"]["json_schema"]["schema"]["properties"]["long_term"]["maxItems"]
        found = [
            {"text": f"Crate {at}{side} holds cargo number {at}{side}.", "messages": [at]}
            for at in passage_of(call)
            for side in "ab"
            if f"Crate {at}{side} " not in tagged(call, "found_so_far")
        ]
        return says(json.dumps({part: [] for part in parts_of(call)} | {"long_term": found[:most]}))

    api.use(model)
    api.put_chat(20)
    model.script = one_fact_a_line
    read_all(api)
    assert len(held(api)) == 40 and [parts_of(call) for call in extractions(model)[1:]] == [["long_term"]] * 2


def test_a_model_that_loops_is_not_asked_to_go_on(model, play):
    play("Hello.", long_term=["The cat sits on the stove."] * 6)
    assert len(extractions(model)) == 1


@pytest.mark.parametrize("history", [None, "Long ago the crew put a certain book where the fire burned."])
def test_canon_never_asserts_what_has_been_replaced(api, model, play, history):
    play("Hide it.", long_term=[HEARTH, {"text": "Maren was born in Skerry.", "importance": 3}])
    add(api, "The debt was paid.", "arcs", resolved=True)
    model.script = lambda call: (
        says(f"{history} Maren was born in Skerry. The debt was paid.") if history else chronicles(call)
    )
    api.run("canon")
    assert canon(api)["text"] in prompt_for(api)

    play("Move it.", long_term=[{"text": "The ledger is in a greatcoat.", "replaces": ["hearthstone"]}])
    prompt = prompt_for(api)
    assert "hearthstone" not in prompt and "fire" not in prompt and ("debt was paid" in prompt) is (history is None)

    model.script = lambda call: says("Maren was born in Skerry. The debt was paid.")
    api.run("canon")
    assert "hearthstone" in tagged(model.calls[-1], "no_longer_true") and "debt was paid" in prompt_for(api)
    assert api.preflight("canon")["problems"][0]["code"] == "nothing_new"


def test_a_deadline_comes_nearer_as_the_clock_moves_and_the_user_can_set_it(api, model, play):
    play("It is in twelve days.", deadlines=[{"text": "Lantern Night.", "in_days": 12}])
    assert "Lantern Night. When: in 12 days." in prompt_for(api)
    play(
        "A week passes.",
        clock=[{"days_passed": 7, "time": "dawn"}],
        long_term=[{"text": "The shop burned.", "type": "event"}],
    )
    play("Four days later.", clock=[{"days_passed": 4, "time": "evening"}])
    read_all(api, again=True)
    prompt = prompt_for(api)
    assert all(words in prompt for words in ("Day 12, evening", "When: tomorrow.", "(Day 8) The shop burned."))
    assert tagged(extractions(model)[2], "story_time") == "Day 8, dawn"

    api.send("PATCH", path_of(facts(api, "clock")[0]), {"fields": {"day": "10"}})
    play("The next morning.", clock=[{"days_passed": 1, "time": "morning"}])
    api.put_chat(saying("Hello."), "sequel")
    assert "Day 11, morning" in prompt_for(api) and "When: in 2 days." in prompt_for(api, chat="sequel")


def test_a_story_without_dates_is_told_in_order_and_undated(api, play):
    play("One.", long_term=["The shop burned."])
    play("Two.", long_term=["They fled to the barge."])
    assert prompt_for(api) == "What Maren remembers:\n- The shop burned.\n- They fled to the barge."


def test_profiles_are_asked_for_by_a_timer_and_only_their_changes_are_written(api, model, play):
    play("One.", profiles=[{"name": "Maren", "character_state": "Maren is wary.", "world_state": "The river is high."}])
    api.configure(living={"profiles": {"every": 3}})
    play("Two.", "Three.")
    play("Four.", profiles=[{"name": "Maren", "character_state": "Maren is hopeful.", "world_state": ""}])
    assert ["profiles" in parts_of(call) for call in extractions(model)] == [True, False, True]
    assert facts(api, "profiles")[0]["fields"] == {
        "character_state": "Maren is hopeful.",
        "world_state": "The river is high.",
    }


def test_successive_calls_begin_with_the_same_rules_and_cast(api, model, play):
    play("One.")
    persona = {"avatar": "ivo.png", "name": "Ivo", "description": "A clockmaker who owes {{char}} money."}
    api.send("PATCH", "/chats/tale/cast", {"persona": persona})
    play("Two.", long_term=["The shop burned."])
    play("Three.")
    beginnings = {call.prompt.partition("</cast>")[0] for call in extractions(model)[1:]}
    assert len(beginnings) == 1 and "A clockmaker who owes Maren money." in (beginning := beginnings.pop())
    assert '"long_term"' in beginning and "Two." not in beginning
