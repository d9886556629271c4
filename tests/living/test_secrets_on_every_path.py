"""Secrets with awkward names, casts and histories, on each way into a prompt."""

import json

import pytest

from tests.support import secrets as sec
from tests.support.casts import CREW, cards, set_cast
from tests.support.chats import edit
from tests.support.extraction import add, facts, finds, prompt_for, read_all
from tests.support.models.model_server import says
from tests.support.plays import KILLED, OPEN, RUDDER, as_role, lines, narrating, only, patch, play, who


def test_four_real_secrets_in_one_passage(api, model):
    texts = [
        KILLED,
        "Ivo buried the knife in the orchard.",
        "Ivo took the watchman's purse.",
        "Maren burnt the bloody shirt.",
    ]
    found = {"cabin": {"long_term": [only(text, "Ivo", "Maren") for text in texts]}}
    play(
        api,
        model,
        found,
        "Maren: Odo and Pell have gone ashore.",
        "Ivo: In the locked cabin I tell her all of it.",
        "Maren: Oh.",
    )
    assert who(api, "granary") == ["Maren"]


@pytest.mark.parametrize("player", ["Will", "You"])
def test_a_secret_of_a_player_of_any_name(api, model, player):
    found = {"coat": {"long_term": [only("A forged deed is sewn into the coat.", player)]}}
    play(api, model, found, "Maren: Well?", f"{player}: I think of my coat.", "Odo: Hm.", player=player)
    assert who(api, "forged") == []


@pytest.mark.parametrize("name", ["the player", "{{user}}", "User"])
def test_a_secret_known_only_to_the_player_so_called(api, model, name):
    found = {"coat": {"long_term": [only("A forged deed is sewn into the coat.", name)]}}
    play(api, model, found, "Maren: Well?", "Ivo: I think of my coat.", "Odo: Hm.")
    assert who(api, "forged") == []


def test_a_member_who_joins_later(api, model):
    found = {"secret": {"long_term": [only(KILLED, "Ivo", "Maren", "Odo")]}}
    play(
        api,
        model,
        found,
        "Maren: Well?",
        "Ivo: I whisper my secret.",
        "Odo: Nobody else must know.",
        crew=("Maren", "Odo"),
    )
    set_cast(api, cards=cards(*CREW))
    assert who(api, "granary") == ["Maren", "Odo"]


def test_a_third_member_who_has_not_spoken_yet(api, model):
    found = {"secret": {"long_term": [only(KILLED, "Ivo", "Maren")]}}
    said = ("Maren: Well?", "Ivo: I whisper my secret.", "Maren: Odo must never know.")
    play(api, model, found, *said, crew=())
    play(api, model, found, *said, "Odo: I am back.", "Ivo: Good.", crew=())
    assert who(api, "granary", ("Maren", "Odo")) == ["Maren"]


def test_two_cards_with_one_name(api, model):
    found = {"alone": {"long_term": [only("Ash hid the ruby in the well.", "Ash")]}}
    play(
        api,
        model,
        found,
        "Ash@ash-1: All alone, I drop the ruby in the well.",
        "Ivo: Later.",
        "Ash@ash-2: Morning.",
        crew=(),
        read=False,
    )
    set_cast(api, group="Twins", cards=[{"avatar": f"ash-{n}.png", "name": "Ash"} for n in (1, 2)])
    read_all(api)
    assert "ash-2.png" not in who(api, "ruby", ("ash-1.png", "ash-2.png"))


def test_narrator_mode_a_role_with_two_names(api, model):
    found = {"rudder": {"knowledge": [{"subject": "Odo", "tag": "hiding", "text": RUDDER}]}}
    narrating(api, model, found, "Narrator: Odo thinks of the rudder.", "Ivo: I nod.", roles=("Odo Brandt", "Pell"))
    assert "rudder" in as_role(api, "odo")


def test_a_narrator_knows_an_npc_who_shares_a_word_with_the_player(api, model):
    found = {
        "flour": {"knowledge": [{"subject": "Tam Marsh", "tag": "hiding", "text": "The flour is cut with chalk."}]}
    }
    play(
        api,
        model,
        found,
        "Narrator: Tam Marsh weighs the flour.",
        "Ivo Marsh: Hello, brother.",
        crew=None,
        player="Ivo Marsh",
    )
    assert "chalk" in prompt_for(api)


def test_a_renamed_players_secret(api, model):
    found = {"heir": {"long_term": [only("The lost heir bears a comet birthmark.", "Ivo")]}}
    said = ("Narrator: Dusk.", "Ivo: I think: I am the heir.", "Narrator: Rain.", "Ivo: I walk.")
    play(api, model, found, *said, crew=None)
    assert "comet" not in prompt_for(api)
    api.put_chat(lines(*(s.replace("Ivo", "Zed") for s in said), player="Zed", group=False))
    assert "comet" not in prompt_for(api)


def test_solo_an_update_of_a_fact_marked_secret(api, model):
    found = {
        "boot": {"long_term": ["Ivo keeps the stolen seal in his boot."]},
        "hat": {"long_term": [{"text": "Ivo keeps the stolen seal in his hat.", "replaces": ["boot"]}]},
    }
    said = ("Maren: Well?", "Ivo: Unseen, I put the seal in my boot.")
    play(api, model, found, *said, crew=None)
    patch(api, facts(api)[0], secret_to=["Ivo"])
    play(api, model, found, *said, "Maren: I sleep.", "Ivo: Alone, I secretly move the seal to my hat.", crew=None)
    assert "only_known_to" not in json.dumps(model.calls[-1].body)
    assert "seal" not in prompt_for(api)


PROSE = "They crossed at dawn. Odo sold the rudder to smugglers. Then it rained."


def test_editing_a_secrets_message(api, model):
    said = ("Odo: Alone, I sell the rudder.", "Ivo: Hm.", "Maren: So.")
    play(api, model, {"rudder": {"long_term": [only(RUDDER, "Odo")]}}, *said)
    add(api, PROSE, "summary")
    assert who(api, "rudder") == ["Odo"]
    api.put_chat(edit(lines(*said), 0, "Alone, I sell the old rudder."))
    assert who(api, "rudder", ("Maren", "Pell")) == []


def test_a_secret_that_another_secret_replaces(api, model):
    found = {
        "sell": {"long_term": [only(RUDDER, "Odo")]},
        "buy": {"long_term": [only("Odo has secretly bought the rudder back.", "Odo", replaces=["sold"])]},
    }
    said = ("Odo: Alone, I sell the rudder.", "Ivo: Hm.", "Maren: So.")
    play(api, model, found, *said)
    add(api, PROSE, "summary")
    assert who(api, "smugglers") == ["Odo"]
    play(api, model, found, *said, "Odo: Alone, I buy the rudder back.", "Ivo: Hm.")
    assert who(api, "smugglers", ("Maren", "Pell")) == []


@pytest.mark.parametrize("order", ["fact first", "memory first"])
def test_a_scene_memory_in_the_old_form_holds_a_known_secret(api, model, order):
    api.use(model)
    sec.one_book(api)
    content = f"{sec.PUBLIC} {sec.KILLING['text']}"
    for step in ("fact", "memory") if order == "fact first" else ("memory", "fact"):
        if step == "fact":
            model.script = finds({"killed": {"long_term": [only(sec.KILLING["text"], "Ivo", "Maren")]}})
            read_all(api)
        else:
            model.script = lambda call: says(json.dumps({"title": "Dusk", "content": content, "keywords": ["Joss"]}))
            api.run("memory", start=0, end=6)
    assert sec.told(api, speaker="Odo.png") == []


@pytest.mark.parametrize("path", ["scenes", "long_term", "rolling_summary", "inline_summary", "recall"])
def test_a_private_entrys_secret_in_the_context(api, model, path):
    api.use(model)
    sec.one_book(
        api,
        sec.scene(
            [*sec.LINES, ("Ivo", "What about the forged will in the coat lining?")] if path == "recall" else sec.LINES
        ),
    )
    model.script = lambda call: sec.reports()
    api.run("memory", start=0, end=6)
    prose = f"{sec.PUBLIC} {sec.KILLING['text']}"
    if path in ("scenes", "long_term"):
        model.script = finds({"killed": {path: [{"summary": prose} if path == "scenes" else sec.KILLING["text"]]}})
        read_all(api)
    elif path != "recall":
        model.script = lambda call: says(prose)
        api.run(path, **({"start": 0, "end": 6} if path == "inline_summary" else {}))
    else:
        api.run("index")
        api.configure(context={"recall": {"recent_messages": 1}})
        assert "sewn" not in prompt_for(api, "Pell", visible_from=7)
    answer = api.post("/chats/tale/context", {"speaker": "Odo", "visible_from": 7})
    assert "killed" not in json.dumps([answer["blocks"], answer["folds"]])


def test_a_public_fact_beside_a_secret(api, model):
    found = {
        "secret": {"long_term": [only(KILLED, "Ivo", "Maren")]},
        "crier": {"long_term": ["Joss fell off the granary roof and died."]},
    }
    said = ("Maren: Well?", "Ivo: I whisper my secret.", "Maren: Oh.")
    play(api, model, found, *said)
    play(
        api, model, found, *said, "Odo: The crier tells the whole town how Joss died.", "Pell: Poor Joss.", "Ivo: Yes."
    )
    assert who(api, "Joss fell") == list(CREW)


def test_knowing_the_public_part_leaves_a_false_belief(api, model):
    belief = {"subject": "Odo", "tag": "believes", "text": "Smugglers killed Joss at the granary."}
    knows = {"subject": "Odo", "tag": "knows", "text": "Joss worked at the granary."}
    found = {"bell": {"knowledge": [belief]}, "wages": {"knowledge": [knows]}}
    play(api, model, found, *OPEN)
    play(api, model, found, *OPEN, "Odo: I saw his wages book.", "Ivo: Oh.")
    assert who(api, "Odo believes: Smugglers") == ["Odo"]


def test_narrator_mode_a_secret_in_dialogue(api, model):
    found = {"rudder": {"long_term": [only(RUDDER, "Odo", "Ivo")]}}
    narrating(api, model, found, 'Narrator: Odo whispers, "I sold the rudder to smugglers."', "Ivo: I nod.")
    assert "rudder" in as_role(api, "odo")
    assert "rudder" not in as_role(api, "pell")


def test_hiding_from_an_outsider_while_alone(api, model):
    hiding = {"subject": "Odo", "tag": "hiding", "text": RUDDER, "hidden_from": "Lusk"}
    found = {
        "alone": {"long_term": [RUDDER], "knowledge": [hiding], "entities": [{"name": "Lusk", "type": "character"}]}
    }
    play(
        api, model, found, "Odo: All alone at night, unseen, I sell the rudder. Lusk must never know.", "Ivo: Morning."
    )
    assert who(api, "rudder") == ["Odo"]
