"""A fact is stored once, and reaches only those who may know it."""

import json

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.extraction import add, facts, finds, held, path_of, prompt_for, read_all, saying
from tests.support.models.model_server import says
from tests.support.trackers import define, trackers

KILLED = "Ivo pushed Joss off the granary roof."
HIDING = {"subject": "Ivo", "tag": "hiding", "text": KILLED, "hidden_from": "Odo"}
BELIEF = {"subject": "Odo", "tag": "believes", "text": "Smugglers pushed Joss off the roof."}
SECRET = {"long_term": [{"text": KILLED, "only_known_to": ["Ivo", "Maren"]}], "knowledge": [HIDING, BELIEF]}


def play(api, model, findings, *said):
    """Each of `said` is "Name: text". The chat grows, and its new messages are read."""
    names, texts = zip(*(line.split(": ", 1) for line in said), strict=True)
    api.use(model)
    model.script = finds(findings)
    api.put_chat([line | {"mes": text} for line, text in zip(spoken(*names), texts, strict=True)], force=True)
    set_cast(api, group="Crew", cards=cards(*CREW))
    return read_all(api)


def who_is_told(api, words):
    return [name for name in CREW if words in prompt_for(api, name)]


def test_marking_or_deleting_a_fact_holds_for_every_member(api, model):
    play(
        api,
        model,
        {"bell": {"long_term": ["The harbour bell is cracked."]}},
        "Maren: The bell.",
        "Odo: Yes.",
        "Ivo: Hm.",
    )
    [fact] = facts(api)
    assert "Heard from others, not witnessed: The harbour bell" in prompt_for(api, "Pell")
    api.send("PATCH", path_of(fact), {"secret_to": ["Odo"]})
    assert who_is_told(api, "bell") == ["Odo"]
    api.send("DELETE", path_of(fact))
    assert who_is_told(api, "bell") == []


OPENING = ("Maren: Well?", "Ivo: My secret.", "Maren: Oh.")
CONFESSIONS = {
    "the list for it": {"told": [{"note": [KILLED], "to": ["Odo"]}]},
    "the hearer's knowledge": {"knowledge": [{"subject": "Odo", "tag": "knows", "text": KILLED}]},
    "an open fact beside it": {
        "long_term": [KILLED],
        "knowledge": [{"subject": "Odo", "tag": "knows", "text": KILLED}],
    },
    "a wider audience": {"long_term": [{"text": KILLED, "only_known_to": ["Ivo", "Maren", "Odo"]}]},
}


@pytest.mark.parametrize("form", CONFESSIONS)
def test_telling_widens_the_audience_and_ends_the_hiding_and_the_false_belief(api, model, form):
    findings = {"My secret": SECRET, "I confess": CONFESSIONS[form]}
    play(api, model, findings, *OPENING)
    assert (who_is_told(api, "granary"), who_is_told(api, "Odo believes: Smugglers")) == (["Maren"], ["Odo"])

    play(api, model, findings, *OPENING, "Ivo: I confess.", "Odo: You!")
    assert (who_is_told(api, "granary"), who_is_told(api, "Odo believes: Smugglers")) == (["Maren", "Odo"], [])
    assert len(facts(api)) == 1 and not [line for line in held(api, "knowledge") if "hiding" in line]

    play(api, model, findings, *OPENING, "Ivo: Nice weather.", "Odo: Is it?")
    assert (who_is_told(api, "granary"), who_is_told(api, "Odo believes: Smugglers")) == (["Maren"], ["Odo"])


@pytest.mark.parametrize(("hearers", "told"), [(["Odo"], ["Odo"]), (["everyone"], list(CREW))])
def test_a_confession_is_known_to_those_who_heard_it_though_it_repeats_the_secret(api, model, hearers, told):
    confession = "Weeping at supper, Ivo owned that he had pushed Joss off the granary roof."
    heard = {"long_term": [{"text": confession, "secret": False}], "told": [{"note": ["hiding"], "to": hearers}]}
    findings = {"My secret": {"knowledge": [HIDING]}, "I confess": heard}
    play(api, model, findings, *OPENING)
    play(api, model, findings, *OPENING, "Ivo: I confess.", "Odo: You!")
    assert who_is_told(api, "Weeping") == told
    assert bool(facts(api)[0]["secret_to"]) is (len(told) < len(CREW))


def test_those_who_hear_a_confession_do_not_learn_what_is_only_thought_after_it(api, model):
    findings = {
        "My secret": {"knowledge": [HIDING]},
        "I confess": {"told": [{"note": ["hiding"], "to": ["Odo"]}]},
        "paid me": {"long_term": ["Ivo pushed Joss off the granary roof because the bishop paid him."]},
    }
    play(api, model, findings, *OPENING)
    play(api, model, findings, *OPENING, "Ivo: I confess.", "Odo: You!", "Ivo: *The bishop paid me, I think.*")
    assert who_is_told(api, "bishop") == []


def test_an_open_mystery_does_not_let_its_answer_into_a_scene(api, model):
    theft = {"text": "Maren stole the chapel silver to pay her brother's debts.", "only_known_to": ["Ivo", "Maren"]}
    found = {"riddle": {"arcs": ["Who stole the chapel silver?"]}, "swear": {"long_term": [theft]}}
    play(api, model, found, "Odo: A riddle.", "Ivo: Yes.", "Maren: *She whispers.* I swear it.", "Ivo: Oh.")
    add(api, "Ivo fetched honey. Maren stole the silver during the evening storm.", "scenes")
    assert ("Odo" in who_is_told(api, "honey"), "Odo" in who_is_told(api, "evening storm")) == (True, False)


def test_a_member_who_is_only_talked_about_is_no_witness(api, model):
    found = {"sack": {"long_term": ["Maren wants Pell sacked."]}}
    play(api, model, found, 'Maren: "Let us sack Pell."', 'Ivo: "Yes."', 'Odo: "Agreed."', 'Ivo: "So."')
    assert who_is_told(api, "not witnessed") == ["Pell"]


def test_an_item_that_repeats_two_secrets_stays_one_if_only_one_is_told(api, model):
    theft = {"subject": "Ivo", "tag": "hiding", "text": "Ivo stole the chapel silver.", "hidden_from": "Odo"}
    both = "Ivo pushed Joss off the granary roof and stole the chapel silver."
    heard = {"long_term": [{"text": both, "secret": False}], "told": [{"note": ["granary"], "to": ["Odo"]}]}
    findings = {"My secret": {"knowledge": [HIDING, theft]}, "I confess": heard}
    play(api, model, findings, *OPENING)
    play(api, model, findings, *OPENING, "Ivo: I confess.", "Odo: You!")
    assert (who_is_told(api, "granary"), who_is_told(api, "silver")) == (["Odo"], [])


@pytest.mark.parametrize("tier", ["session", "arcs"])
def test_a_detail_or_a_thread_is_hearsay_for_an_absent_member_too(api, model, tier):
    play(api, model, {"the sea": {tier: ["Maren will take Ivo to the sea."]}}, "Maren: To the sea.", "Ivo: Yes.")
    assert who_is_told(api, "not witnessed: Maren will take") == ["Odo", "Pell"]


def test_a_secret_and_its_confession_in_one_passage(api, model):
    findings = {"My secret": SECRET, "I confess": CONFESSIONS["the hearer's knowledge"]}
    play(api, model, findings, *OPENING, "Ivo: I confess.", "Odo: You!")
    assert (who_is_told(api, "granary"), who_is_told(api, "Odo believes: Smugglers")) == (["Maren", "Odo"], [])


def test_knowing_a_part_of_a_secret_does_not_reveal_it(api, model):
    partly = {"knowledge": [{"subject": "Odo", "tag": "knows", "text": "Joss was pushed off the granary roof."}]}
    play(api, model, {"My secret": SECRET}, *OPENING)
    play(api, model, {"the watch": partly}, *OPENING, "Odo: I asked the watch.", "Ivo: Oh.")
    assert who_is_told(api, "Ivo pushed") == ["Maren"]


def test_a_secrecy_mark_outlasts_a_rereading_but_not_a_later_telling(api, model):
    findings = {"My secret": SECRET, "I confess": CONFESSIONS["the list for it"]}
    story = (*OPENING, "Ivo: I confess.", "Odo: You!")
    play(api, model, findings, *OPENING)
    play(api, model, findings, *story)
    api.send("PATCH", path_of(facts(api)[0]), {"secret_to": ["Maren"]})
    read_all(api, start=3, again=True)
    assert who_is_told(api, "granary") == ["Maren"]
    play(api, model, findings, *story, "Ivo: I confess again.", "Odo: So.")
    assert who_is_told(api, "granary") == ["Maren", "Odo"]


def test_a_model_that_marks_everything_secret_keeps_only_what_is_private(api, model):
    scenery = [
        "Rain falls on Tallow Lane.",
        "The shop smells of camphor.",
        "A cat sleeps by the stove.",
        "The shutters are barred.",
    ]
    findings = {
        "Come in": {"long_term": [{"text": text, "only_known_to": ["Maren"]} for text in scenery]},
        "to myself": {"long_term": [{"text": "Ivo means to steal the lamp.", "only_known_to": ["Ivo"]}]},
    }
    play(api, model, findings, "Maren: Come in.", "Odo: Yes.", "Ivo: I think to myself that I will steal the lamp.")
    assert [who_is_told(api, text) for text in scenery] == [["Maren", "Odo"]] * 4
    assert who_is_told(api, "steal") == [] and "Ivo means to steal the lamp." in held(api)


@pytest.mark.parametrize(("how", "knowers"), [("I shout.", ["Maren", "Odo"]), ("I whisper to myself.", ["Maren"])])
def test_what_is_said_aloud_is_known_to_whoever_is_there(api, model, how, knowers):
    findings = {"forged": {"long_term": [{"text": "Maren forged the harbour permit.", "only_known_to": ["Maren"]}]}}
    play(
        api, model, findings, "Odo: Well?", f'Maren: *{how}* "I forged the harbour permit!"', "Odo: I see.", "Ivo: Hm."
    )
    assert who_is_told(api, "permit") == knowers


def test_those_who_do_not_know_of_a_change_keep_what_they_knew(api, model):
    moved = {"text": "The ledger is in the bilge.", "replaces": ["hearth"], "only_known_to": ["Odo"]}
    findings = {"hearth": {"long_term": ["The ledger is under the hearth."]}, "At night": {"long_term": [moved]}}
    play(api, model, findings, "Maren: Under the hearth.", "Ivo: Good.")
    play(api, model, findings, "Maren: Under the hearth.", "Ivo: Good.", "Odo: At night I move it.", "Ivo: Hm.")
    assert (who_is_told(api, "hearth"), who_is_told(api, "bilge")) == (["Maren", "Pell"], ["Odo"])


def test_shared_prose_loses_a_secret_that_is_marked_later(api, model):
    play(
        api,
        model,
        {"bell": {"long_term": ["Odo sold the rudder to smugglers."]}},
        "Maren: The bell.",
        "Odo: Yes.",
        "Ivo: Hm.",
    )
    prose = "They crossed at dawn. Odo had quietly sold the rudder to some smugglers. Then it rained."
    for tier in ("summary", "scenes"):
        add(api, prose, tier)
    add(api, prose, "canon", character="Maren")
    add(api, tier="profiles", character="Pell", fields={"world_state": prose})
    define(api)
    model.script = lambda call: says("- The hold has forty sacks of salt.\n- Odo sold the rudder to smugglers.")
    api.run("side_prompt", prompt="cargo", start=0, end=2)

    api.send("PATCH", path_of(facts(api)[0]), {"secret_to": ["Odo"]})

    assert (who_is_told(api, "rudder"), who_is_told(api, "Then it rained")) == (["Odo"], list(CREW))
    assert [("salt" in each["content"], "rudder" in each["content"]) for each in trackers(api).values()] == [
        (True, False)
    ]


def test_one_members_memory_is_erased_without_the_others(api, model):
    play(
        api,
        model,
        {"bell": {"long_term": ["The harbour bell is cracked."]}},
        "Maren: The bell.",
        "Odo: Yes.",
        "Ivo: Hm.",
    )
    api.send("DELETE", "/chats/tale/facts", tier="long_term", character="Odo")
    assert who_is_told(api, "bell") == ["Maren", "Pell"]
    read_all(api)
    assert who_is_told(api, "bell") == list(CREW)


def test_a_narrator_knows_every_secret_but_the_players_own(api, model):
    api.use(model)
    api.put_chat(saying("The miller lies.", "I keep a thought."))
    model.script = finds(
        {
            "miller": {"knowledge": [{"subject": "Tam", "tag": "hiding", "text": "The flour is cut with chalk."}]},
            "thought": {"long_term": [{"text": "Ivo is the lost heir.", "only_known_to": ["Ivo"]}]},
        }
    )
    read_all(api)
    assert prompt_for(api) == ""
    add(api, tier="entities", subject="Maren", type="narrator")
    assert "chalk" in prompt_for(api) and "heir" not in prompt_for(api)
    content = "Tam sold them flour that is cut with chalk. Ivo is the lost heir. Then it rained."
    model.script = lambda call: says(json.dumps({"title": "Mill", "content": content, "keywords": ["mill"]}))
    api.run("memory")
    assert api.entries()[0]["content"] == content.replace(" Ivo is the lost heir.", "")


def test_the_players_full_name_is_the_player_and_one_line_names_all_who_are_kept_in_the_dark(api, model):
    hiding = [
        {"subject": "Odo", "tag": "hiding", "text": "He sold the rudder.", "hidden_from": name}
        for name in ("Ivo Marsh", "Maren")
    ]
    found = {
        "entities": [{"name": "Ivo Marsh", "type": "character"}],
        "long_term": [{"text": "The bell is cracked.", "only_known_to": ["Ivo Marsh", *CREW]}],
        "knowledge": hiding,
    }
    play(api, model, {"bell": found}, "Maren: The bell.", "Odo: Yes.", "Ivo: Hm.")
    assert facts(api)[0]["secret_to"] == []
    prompt = prompt_for(api, "Odo")
    assert prompt.count("rudder") == 1 and "Maren" in prompt and "Ivo" in prompt


@pytest.mark.parametrize(("kept_from", "told"), [("Watch", list(CREW)), ("Odo", [])])
def test_hiding_a_thing_from_an_outsider_keeps_it_from_no_member_and_no_old_place_is_told(api, model, kept_from, told):
    hiding = {"subject": "Ivo", "tag": "hiding", "text": "The ledger is in the blue beehive.", "hidden_from": kept_from}
    findings = {
        "coat": {
            "state": [{"name": "ledger", "field": "location", "value": "under a coat"}],
            "entities": [{"name": "Watch"}],
        },
        "bees": {
            "knowledge": [hiding],
            "state": [{"name": "ledger", "field": "location", "value": "in the blue beehive"}],
        },
    }
    play(api, model, findings, "Maren: Under your coat.", "Ivo: Yes.")
    play(api, model, findings, "Maren: Under your coat.", "Ivo: Yes.", "Ivo: The bees will do.")
    assert (who_is_told(api, "beehive"), who_is_told(api, "under a coat")) == (told, [])


def test_neither_a_false_belief_nor_anothers_guilt_hints_at_a_secret(api, model):
    def feels(word):
        return [{"subject": "Ivo", "target": "Odo", "descriptors": [{"word": word, "magnitude": "high"}]}]

    found = {"My secret": SECRET | {"relationships": feels("guilty")}, "a drink": {"relationships": feels("friendly")}}
    said = *OPENING, "Odo: Evening.", "Ivo: Have a drink.", "Odo: Thanks."
    play(api, model, found, *said)
    prompt = prompt_for(api, "Odo")
    assert [words in prompt for words in ("Odo believes: Smugglers", "wrongly", "friendly", "guilty")] == [
        *(True, False, True, False)
    ]
    found["Listen"] = CONFESSIONS["the list for it"]
    play(api, model, found, *said, "Ivo: Listen, I pushed Joss off the granary roof.", "Odo: No!", "Ivo: Yes.")
    assert "guilty" in prompt_for(api, "Odo")


def test_a_feeling_from_long_ago_is_dated(api, model):
    def feels(word):
        return [{"subject": "Odo", "target": "Ivo", "descriptors": [{"word": word, "magnitude": "high"}]}]

    found = {
        "blush": {"relationships": feels("smitten")},
        "weeks later": {"clock": [{"days_passed": 14}], "relationships": feels("brotherly")},
    }
    play(api, model, found, "Odo: I blush, smitten.", "Ivo: Hm.", "Odo: Two weeks later, brotherly.", "Ivo: So.")
    assert "smitten (high, as of Day 1), brotherly (high)" in prompt_for(api, "Odo")


def test_a_scene_keeps_a_sentence_that_shares_only_well_known_words_with_a_secret(api, model):
    secret = {"text": "Ivo swore to name the killer after Lantern Night.", "only_known_to": ["Ivo", "Maren"]}
    found = {
        "swear": {"long_term": [secret]},
        "fair": {"deadlines": [{"text": "The fair opens on Lantern Night.", "in_days": 2}]},
    }
    play(api, model, found, "Maren: Well?", "Ivo: *I whisper.* I swear it.", "Odo: The fair!", "Ivo: Yes.")
    add(api, "Ivo fetched honey. Ivo rested until Lantern Night. Ivo swore to name the killer. Odo slept.", "scenes")
    assert "Ivo fetched honey. Ivo rested until Lantern Night. … Odo slept." in prompt_for(api, "Odo")


def test_a_state_from_an_earlier_day_says_so(api, model):
    def state(field, value):
        return [{"name": "Odo", "field": field, "value": value}]

    found = {
        "dawn": {"clock": [{"days_passed": 0, "time": "dawn"}], "state": state("mood", "frightened")},
        "days later": {"clock": [{"days_passed": 3, "time": "noon"}], "state": state("location", "the inn")},
    }
    play(
        api, model, found, "Odo: At dawn I am frightened.", "Ivo: Hm.", "Odo: Three days later, at the inn.", "Ivo: So."
    )
    prompt = prompt_for(api, "Odo")
    assert "mood: frightened (on Day 1)" in prompt
    assert "location: the inn" in prompt and "the inn (on" not in prompt


def test_a_narrator_who_is_told_the_new_hiding_place_is_not_told_the_old_one(api, model):
    def hiding(subject, place):
        return {"subject": subject, "tag": "hiding", "text": f"The logbook is in {place}.", "hidden_from": "Guards"}

    api.use(model)
    api.put_chat(said := saying("The guards search the mill.", "I give Tam the logbook for his satchel."))
    add(api, tier="entities", subject="Maren", type="narrator")
    add(api, tier="entities", subject="Guards", type="faction")
    given = {"text": "Ivo gave Tam the logbook for his satchel.", "only_known_to": ["Ivo"]}
    moved = {"text": "The logbook is in the blue beehive now.", "replaces": ["satchel"]}
    model.script = finds(
        {
            "give Tam": {"long_term": [given], "knowledge": [hiding("Tam", "Tam's satchel")]},
            "beehive": {"long_term": [moved], "knowledge": [hiding("Ivo", "the blue beehive")]},
        }
    )
    read_all(api)
    assert "Tam's satchel" in prompt_for(api)
    api.put_chat([*said, *saying("Night falls.", "I put the logbook in the blue beehive.", start=2)])
    read_all(api)
    assert ("blue beehive" in prompt_for(api), "Tam's satchel" in prompt_for(api)) == (True, False)
