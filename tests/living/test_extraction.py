"""The `extract` job: one call a window, for every tier."""

import json

import pytest

from lorewright.chats.messages import Line
from lorewright.living.tiers import ASKED_FOR, EXTRACTED
from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, hide, message, story
from tests.support.extraction import (
    add,
    extractions,
    facts,
    finds,
    held,
    notes_of,
    parts_of,
    passage_of,
    read_all,
    saying,
    told,
)
from tests.support.models.model_server import fails, says

FOR_ANY_MESSAGE = [tier for tier in EXTRACTED if tier.applies_to(Line(message(0)))]
EVERYTHING = {
    "brass key": {
        "long_term": [{"text": "Maren keeps a brass key.", "type": "fact", "importance": 3, "entities": ["Maren"]}],
        "session": [{"text": "The tide was out at noon.", "type": "scene"}],
        "scenes": [{"summary": "Maren showed Ivo a key on the jetty."}],
        "arcs": ["Nobody knows what the key opens."],
        "relationships": [{"subject": "Maren", "target": "Ivo", "descriptors": [{"word": "Wary", "magnitude": "low"}]}],
        "knowledge": [{"subject": "Maren", "tag": "hiding", "text": "She stole the key.", "hidden_from": "Ivo"}],
        "entities": [{"name": "Maren", "type": "character", "aliases": ["the ferrywoman"]}],
        "state": [{"name": "Maren", "field": "carrying", "value": "a brass key"}],
        "profiles": [{"name": "Maren", "character_state": "Guarded and tired.", "world_state": "unknown"}],
    }
}
EXPECTED = {
    "long_term": ["Maren keeps a brass key."],
    "session": ["The tide was out at noon."],
    "scenes": ["Maren showed Ivo a key on the jetty."],
    "arcs": ["Nobody knows what the key opens."],
    "relationships": ["Maren towards Ivo: wary (low)"],
    "knowledge": ["Maren is hiding from Ivo: She stole the key."],
    "entities": ["Maren"],
    "state": ["Maren - carrying: a brass key"],
    "profiles": ["Maren - character state: Guarded and tired."],
}
CHAT = saying("Good morning.", "What have you there?", "A brass key, no more.", "Odd.")


def begin(api, model, findings, messages=CHAT, **living):
    api.use(model)
    api.put_chat(messages)
    api.configure(living=living)
    model.script = finds(findings)


def test_one_call_fills_every_tier(either_api, model):
    begin(either_api, model, EVERYTHING)
    result = read_all(either_api)

    [call] = extractions(model)
    assert list(call.body["response_format"]["json_schema"]["schema"]["properties"]) == parts_of(call)
    assert {tier: held(either_api, tier) for tier in EXPECTED} == EXPECTED
    [fact] = facts(either_api)
    assert (fact["sources"], fact["character"], fact["importance"]) == ([{"start": 2, "end": 2}], "Maren", 3)
    assert "brass" in fact["triggers"]
    assert (result["windows"], result["dropped"]) == (1, [])


def test_split_mode_asks_once_for_each_tier_after_the_same_transcript(api, model):
    begin(api, model, EVERYTHING, split=True)
    assert api.preflight("extract")["estimate"]["calls"] == len(FOR_ANY_MESSAGE) + 1  # and the summary
    read_all(api)

    calls = extractions(model)
    assert [parts_of(call) for call in calls] == [
        [each.name for each in ASKED_FOR if tier in (each, each.read_with)] for tier in FOR_ANY_MESSAGE
    ]
    assert {"long_term", "clock", "deadlines"} <= set(parts_of(calls[0]))
    assert [tier.name for tier in EXTRACTED if tier.name in EXPECTED] == list(EXPECTED)
    assert len({call.prompt.partition("</passage>")[0] for call in calls}) == 1
    assert {tier: held(api, tier) for tier in EXPECTED} == EXPECTED


def test_a_retry_in_split_mode_pays_only_for_the_tiers_that_are_left(api, model):
    begin(api, model, EVERYTHING, split=True)
    script = model.script
    model.script = lambda call: fails(401) if parts_of(call) == ["arcs"] else script(call)
    job = api.wait(api.submit("extract"), "failed")
    assert held(api) == []

    model.script = script
    api.wait(api.act(job, "retry"))
    assert len(extractions(model)) == len(FOR_ANY_MESSAGE) + 1


@pytest.mark.parametrize(
    ("living", "params", "absent"),
    [
        ({"preset": "local"}, {}, {"knowledge", "state"}),
        ({"preset": "local", "tiers": {"state": True, "arcs": False}}, {}, {"knowledge", "arcs"}),
        ({}, {"tiers": ["session"]}, EXPECTED.keys() - {"session"}),
    ],
)
def test_a_tier_that_is_off_is_not_asked_for(api, model, living, params, absent):
    begin(api, model, EVERYTHING, **living)
    read_all(api, **params)
    assert EXPECTED.keys() - parts_of(extractions(model)[0]) == absent


def test_a_bad_item_is_dropped_and_reported(api, model):
    begin(api, model, {})
    reply = {
        "long_term": [
            {"text": "<fact>"},
            7,
            {"text": "Maybe Maren is rich."},
            {"text": "Maren keeps a brass key.", "importance": "9", "type": "Secret", "messages": "[2]"},
        ],
        "session": [{"text": "smaller things that matter in this story only"}],
        "state": [
            {"name": "Maren", "field": "mood", "value": "Unknown."},
            {"name": "Maren", "field": "hat", "value": "red"},
        ],
        "knowledge": "none",
        "resolved_arcs": [{"note": "N9", "outcome": "It was all a dream."}],
    }
    model.answers(says(f"Here you are:\n```json\n{json.dumps(reply)}\n```"))
    result = read_all(api)

    assert [(fact["line"], fact["importance"], fact["type"]) for fact in facts(api, list(EXPECTED))] == [
        ("Maren keeps a brass key.", 3, "fact")
    ]
    assert [item["tier"] for item in result["dropped"]] == ["long_term"] * 3 + [
        "session",
        "knowledge",
        "state",
        "state",
    ]


def test_a_reply_without_any_list_marks_nothing_as_read(api, model):
    begin(api, model, {})
    model.script = lambda call: says('{"title": "A key"}')
    assert api.wait(api.submit("extract"), "failed")["error"]["code"] == "reply_malformed"
    assert api.get("/chats/tale/living")["unread"] == 4


def test_the_model_replaces_contradicts_and_confirms_known_facts_in_the_same_call(api, model):
    findings = {
        "moved": {"long_term": [{"text": "Maren lives in Saltby.", "replaces": ["Eelmarsh"]}]},
        "only child": {"long_term": [{"text": "Maren is an only child.", "contradicts": ["sister"]}]},
        "whistle": {"confirms": [{"note": ["whistle"]}, {"note": ["sister"]}]},
    }
    begin(api, model, findings, saying("I moved to Saltby.", "Alone?", "I am an only child.", "Nice whistle."))
    old, sister, _ = (
        add(api, text) for text in ("Maren lives in Eelmarsh.", "Maren has a sister.", "Maren owns a whistle.")
    )
    result = read_all(api)

    now = {fact["line"]: fact for fact in facts(api)}
    assert (now[old["line"]]["status"], now[old["line"]]["replaced_by"]) == (
        "retired",
        now["Maren lives in Saltby."]["id"],
    )
    assert now[sister["line"]]["contradicted_by"] == [now["Maren is an only child."]["id"]]
    assert (now["Maren owns a whistle."]["confidence"], now[sister["line"]]["confidence"]) == (0.75, 0.7)
    assert (len(extractions(model)), result["replaced"], result["confirmed"]) == (1, 1, 1)


def test_a_repeat_confirms_and_a_deleted_fact_stays_deleted(api, model):
    findings = {
        "brass": {
            "long_term": ["Maren keeps the brass keys.", "The ferry is painted green."],
            "session": ["Maren keeps a brass key."],
        }
    }
    begin(api, model, findings)
    add(api, "Maren keeps a brass key.")
    api.send("DELETE", f"/chats/tale/facts/{add(api, 'The ferry is painted green!')['id']}")
    read_all(api)

    assert [(fact["line"], fact["confidence"]) for fact in facts(api, ["long_term", "session"])] == [
        ("Maren keeps a brass key.", 0.75)
    ]


def test_overlapping_facts_are_consolidated_without_a_call_of_their_own(api, model):
    parts = ["Maren hid the brass key under the green ferry.", "Maren hid the iron key under the green ferry."]
    merged = "Maren hid a brass and an iron key under the green ferry."
    findings = {
        "brass": {"long_term": parts[:1]},
        "iron": {"long_term": parts[1:]},
        "Go on": {"merges": [{"notes": ["hid"], "text": merged}]},
    }
    messages = saying("The brass one is hidden.", "And the iron one.", "So.", "Go on.")
    begin(api, model, findings, messages, window=2, consolidation={"after": {"fact": 2}})
    assert read_all(api)["merged"] == 2
    assert (held(api), len(extractions(model))) == ([merged], 2)

    api.put_chat(edit(messages, 1))
    assert held(api) == parts[:1]


def test_memorize_chat_resumes_and_a_second_run_makes_no_call(api, model):
    begin(api, model, {}, story(101))
    script = model.script
    model.script = lambda call: fails(401) if 60 in passage_of(call) else script(call)
    assert api.preflight("extract")["estimate"]["calls"] == 5  # four windows and the summary
    job = api.wait(api.submit("extract"), "failed")
    assert api.get("/chats/tale/living")["unread"] == 51

    model.script = script
    assert api.wait(api.act(job, "retry"))["result"]["windows"] == 4
    api.wait_until_idle()
    answered = [call for call in extractions(model) if call.answered]
    assert [position for call in answered for position in passage_of(call)] == list(range(100))  # 100 can be swiped
    assert ["profiles" in parts_of(call) for call in answered] == [False, False, False, True]

    before = len(model.calls)
    assert api.run("extract")["result"]["windows"] == 0
    api.wait_until_idle()
    assert len(model.calls) == before


def test_only_a_changed_window_or_a_new_tier_is_read_again(api, model):
    begin(api, model, {}, story(12), window=4, tiers={"arcs": False})
    read_all(api)
    api.put_chat(edit(story(12), 5))
    read_all(api)
    assert [list(passage_of(call)) for call in extractions(model)[3:]] == [[4, 5, 6, 7]]

    api.configure(living={"tiers": {"arcs": True}})
    read_all(api, start=8)
    assert parts_of(extractions(model)[4]) == ["arcs"]
    read_all(api, start=8, again=True, tiers=["profiles"])
    assert parts_of(extractions(model)[5]) == ["profiles"]


def test_windows_shrink_to_fit_the_context_and_skip_what_the_user_hid(api, model):
    begin(api, model, {}, hide(saying(*["word " * 400] * 8), {3}))
    api.use(model, context_tokens=4500, max_tokens=1000)
    read_all(api)
    assert [list(passage_of(call)) for call in extractions(model)] == [[0, 1], [2, 4], [5, 6], [7]]


def test_a_scene_is_retold_until_it_ends(api, model):
    findings = {cue: {"scenes": [{"summary": f"They spoke of {cue}."}]} for cue in ("eels", "nets", "bread")}
    begin(
        api,
        model,
        findings,
        saying("Fine eels.", "Yes.", "Torn nets.", "Yes.", "The next morning, bread.", "Yes."),
        window=2,
    )
    read_all(api)

    assert "<scene_so_far>\nThey spoke of eels." in extractions(model)[1].prompt
    scenes = [(scene["line"], scene["sources"]) for scene in facts(api, "scenes")]
    assert scenes == [
        ("They spoke of nets.", [{"start": 0, "end": 3}]),
        ("They spoke of bread.", [{"start": 4, "end": 5}]),
    ]


@pytest.mark.parametrize("window", [2, 4])
def test_a_scene_that_the_model_begins_at_a_time_skip_does_not_take_the_place_of_the_last(api, model, window):
    findings = {
        "eels": {"scenes": [{"summary": "They ate eels."}]},
        "Netze": {"scenes": [{"summary": "They mended nets."}], "clock": [{"days_passed": 0, "time": "dusk"}]},
    }
    begin(api, model, findings, saying("Fine eels.", "Yes.", "Am Abend: Netze.", "Yes."), window=window)
    read_all(api)
    scenes = [(scene["line"], scene["sources"]) for scene in facts(api, "scenes")]
    assert scenes == [("They ate eels.", [{"start": 0, "end": 1}]), ("They mended nets.", [{"start": 2, "end": 3}])]


def test_a_scene_that_has_run_into_another_day_is_closed(api, model):
    findings = {cue: {"scenes": [{"summary": f"They spoke of {cue}."}]} for cue in ("eels", "nets")}
    findings["Morgen"] = {"clock": [{"days_passed": 1}]}
    begin(api, model, findings, saying("Fine eels.", "Am Morgen.", "Torn nets.", "Yes."), window=2)
    read_all(api)
    assert [scene["line"] for scene in facts(api, "scenes")] == ["They spoke of eels.", "They spoke of nets."]


def test_the_model_may_decide_where_scenes_end(api, model):
    findings = {cue: {"scenes": [{"summary": f"They spoke of {cue}."}]} for cue in ("eels", "nets")}
    begin(api, model, findings, saying("Fine eels.", "Yes.", "Torn nets.", "Yes."), scene_breaks="model")
    read_all(api)
    assert [scene["sources"] for scene in facts(api, "scenes")] == [[{"start": 0, "end": 1}], [{"start": 2, "end": 3}]]


def test_arcs_feelings_and_state_build_up_and_come_undone(api, model):
    def feels(**words):
        felt = [{"word": word, "magnitude": magnitude} for word, magnitude in words.items()]
        return [{"subject": "Maren", "target": "Ivo", "descriptors": felt}]

    findings = {
        "promise": {
            "arcs": ["Ivo promised to pay the toll."],
            "relationships": feels(wary="high", curious="low"),
            "state": [
                {"name": "Ivo", "field": "injuries", "value": "a cut hand"},
                {"name": "Ivo", "field": "mood", "value": "glum"},
            ],
        },
        "paid": {
            "resolved_arcs": [{"note": ["toll"], "outcome": "Ivo owed the toll, and paid in eels."}],
            "relationships": feels(wary="gone", fond="medium"),
            "state": [{"name": "Ivo", "field": "injuries", "value": "none"}],
        },
    }
    messages = saying("Well?", "I promise.", "Well?", "It is paid.")
    begin(api, model, findings, messages, window=2)
    read_all(api)
    assert [(arc["status"], arc["resolution"]) for arc in facts(api, "arcs")] == [
        ("resolved", "Ivo owed the toll, and paid in eels.")
    ]
    assert held(api, ["relationships", "state"]) == [
        "Maren towards Ivo: curious (low), fond (medium)",
        "Ivo - mood: glum",
    ]

    api.put_chat(messages[:3])
    assert held(api, "arcs") == ["Ivo promised to pay the toll."]
    assert held(api, ["relationships", "state"]) == [
        "Maren towards Ivo: wary (high), curious (low)",
        "Ivo - injuries: a cut hand; mood: glum",
    ]


def test_an_old_passage_that_is_read_late_does_not_overrule_a_newer_one(api, model):
    findings = {
        place: {
            "state": [{"name": "Maren", "field": "location", "value": place}],
            "session": [f"They reached {place}."],
        }
        for place in ("the jetty", "the mill")
    }
    begin(api, model, findings, saying("At the jetty.", "Yes.", "At the mill.", "Yes."))
    read_all(api, start=2)
    read_all(api)

    assert notes_of(extractions(model)[1]) == {}
    assert held(api, "state") == ["Maren - location: the mill"]
    assert held(api, "session") == ["They reached the jetty.", "They reached the mill."]


def test_each_member_of_a_group_has_a_store_of_their_own(api, model):
    messages = spoken("Maren", "Odo", "Ivo", "Maren")
    findings = {
        "Line 0": {
            "long_term": ["The estuary floods in spring.", {"text": "Maren cannot swim.", "only_known_to": ["maren"]}]
        },
        "Line 1": {
            "long_term": ["Odo sold the rudder to smugglers."],
            "knowledge": [
                {"subject": "Odo", "tag": "hiding", "text": "He sold the rudder to smugglers.", "hidden_from": "Maren"}
            ],
        },
    }
    begin(api, model, findings, messages)
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    read_all(api)

    def store(name):
        return [(fact["text"], fact["secondhand"]) for fact in facts(api, ["long_term", "knowledge"], character=name)]

    assert len(extractions(model)) == 1
    assert store("Maren") == [("The estuary floods in spring.", False), ("Maren cannot swim.", False)]
    assert store("Pell") == [("The estuary floods in spring.", True)]
    assert [text for text, _ in store("Odo.png")[1:]] == [
        "Odo sold the rudder to smugglers.",
        "He sold the rudder to smugglers.",
    ]

    api.put_chat([messages[1] | {"original_avatar": None}], "alone with Odo")
    assert held(api, chat="alone with Odo") == []
    api.send("PATCH", "/chats/alone with Odo", {"continues": "tale"})
    assert sorted(told(api, "alone with Odo", "long_term"), reverse=True) == [
        "The estuary floods in spring.",
        "Odo sold the rudder to smugglers. (A secret, known only to Odo.)",
    ]


@pytest.mark.parametrize("params", [{"tiers": ["folds"]}, {"tiers": []}, {"start": 9}])
def test_a_request_that_can_never_work_is_refused(api, model, params):
    begin(api, model, {})
    assert api.refused("POST", "/jobs", {"kind": "extract", "chat": "tale", "params": params})
    assert api.items("/jobs") == []


def test_a_character_is_known_by_a_fuller_name_and_only_a_label_names_a_note(api, model):
    findings = {
        "brass": {
            "entities": [{"name": "Maren Voss", "type": "character", "aliases": ["Maren"]}],
            "knowledge": [{"subject": "Maren Voss", "tag": "suspects", "text": "Ivo wants the key."}],
            "long_term": [{"text": "Maren keeps a brass key.", "Replaces": ["message 1"]}],
        }
    }
    begin(api, model, findings)
    add(api, "Maren has a sister.")
    read_all(api)
    assert [(fact["subject"], fact["character"]) for fact in facts(api, "knowledge")] == [("Maren", "Maren")]
    assert len(held(api)) == 2


def test_a_secret_changes_nothing_for_those_who_do_not_know_it(api, model):
    findings = {
        "Line 0": {
            "session": [
                {"text": "Maren killed the captain.", "only_known_to": ["Maren"], "replaces": ["alive"]},
                {"text": "The tide has turned.", "only_known_to": ["everyone"]},
            ],
            "state": [{"name": "Maren", "field": "goal", "value": "hide that she killed the captain"}],
            "scenes": [{"summary": "Unseen, Maren killed the captain at dusk."}],
        }
    }
    begin(api, model, findings, spoken("Maren", "Odo"))
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    for name in ("Maren", "Odo"):
        add(api, "The captain is alive.", character=name)
    read_all(api)

    def told(name):
        return " ".join(block["text"] for block in api.post("/chats/tale/context", {"speaker": name})["blocks"])

    assert ["alive" in told("Odo"), "tide" in told("Odo"), "killed" in told("Odo")] == [True, True, False]
    assert ["alive" in told("Maren"), "killed" in told("Maren")] == [False, True]


def test_the_entities_of_details_and_threads_are_found_in_their_text(api, model):
    api.use(model)
    api.put_chat(saying("The Tallow Ledger is wet, and Pell wants it back.", "I will dry the book."))
    model.script = finds(
        {
            "Tallow": {
                "entities": [{"name": "Tallow Ledger", "type": "object"}, {"name": "Pel", "type": "place"}],
                "session": ["The tallow ledger is wet."],
                "arcs": ["Ivo must return the Tallow Ledger to Pell."],
            }
        }
    )
    api.run("extract")
    found = [fact["entities"] for tier in ("session", "arcs") for fact in facts(api, tier)]
    assert found == [["Tallow Ledger"], ["Tallow Ledger", "Ivo"]]
