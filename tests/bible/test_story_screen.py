"""What the Story screen is given, and the changes that it sends."""

import json

import pytest

from tests.support import secrets
from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, story
from tests.support.extraction import add, finds, prompt_for, read_all, saying
from tests.support.lighthouse import LINES, MEMORY, SECRET, play
from tests.support.models.model_server import says

BIBLE = "/chats/tale/bible"


@pytest.fixture
def told(api, model):
    play(api, model)
    return api


def texts(lines):
    return [line["text"] for line in lines]


def page(api, name, **query):
    return next(each for each in api.get(BIBLE, **query)["pages"] if each["name"] == name)


def line_with(words, lines):
    return next(line for line in lines if words in line["text"])


def change(api, line, **changes):
    api.send("PATCH", f"{BIBLE}/lines/{line['id']}", changes)


def test_one_answer_holds_the_present_the_pages_and_the_timeline(told):
    bible = told.get(BIBLE)
    now = bible["now"]
    assert (now["time"]["text"], now["place"]["text"]) == ("Day 3, dusk", "the lamp room")
    assert {each["name"]: texts(each["lines"]) for each in now["people"]} == {
        "Ivo": ["Where: the lamp room\nInjuries: a cut hand"],
        "Maren": ["Where: the lamp room\nMood: uneasy"],
    }
    assert [(line["text"], line["notes"]) for line in bible["deadlines"]] == [
        ("The supply boat calls at Gull Light.", ["In 2 days"])
    ]
    assert [(line["text"][:7], line["source"]) for line in bible["threads"]] == [("Why has", {"start": 1, "end": 1})]
    kinds = {each["name"]: each["kind"] for each in bible["pages"]}
    assert kinds == {
        "Maren": "people",
        "Ivo": "people",
        "Heron": "things",
        "Gull Light": "places",
        "brass key": "things",
    }
    key = page(told, "brass key")
    assert (texts(key["true"]), texts(key["past"])) == (
        ["Maren now holds the brass key."],
        ["Ivo carries the brass key."],
    )
    # The memory stands in for living memory's scene of the same messages, but not for the next.
    assert [(line["title"], line["text"][:16], line["notes"]) for line in bible["scenes"]] == [
        ("Passage to Gull Light", MEMORY[:16], ["Day 1"]),
        ("", "The Heron struck", ["Day 3"]),
    ]
    assert now["scene"] == bible["scenes"][1]


def test_someone_who_has_left_is_not_there_and_a_typed_fact_finds_its_page(told):
    add(told, tier="state", subject="Odo", fields={"location": "the quay", "mood": "sour"})
    add(told, "Nobody trusts the Heron in a gale.")
    add(told, "Herons nest on the reef.")
    assert [each["name"] for each in told.get(BIBLE)["now"]["people"]] == ["Ivo", "Maren"]
    add(told, tier="state", subject="Maren", fields={"location": "the quay"})
    now = told.get(BIBLE)["now"]
    assert (now["place"]["text"], [each["name"] for each in now["people"]]) == ("the lamp room", ["Ivo"])
    # Maren speaks again from the quay, so the scene has moved there with her.
    told.put_chat(saying(*LINES, "She coils the rope.", "I help."))
    now = told.get(BIBLE)["now"]
    assert (now["place"]["text"], [each["name"] for each in now["people"]]) == ("the quay", ["Ivo", "Maren", "Odo"])
    assert "Nobody trusts the Heron in a gale." in texts(page(told, "Heron")["true"])
    assert texts(page(told, "Everything else")["true"]) == ["Herons nest on the reef."]


def test_spoilers_stay_out_of_the_screen_and_the_search_until_asked_for(told):
    add(told, f"They reached the light. {SECRET}", "summary")
    add(told, tier="state", subject="Lusk", fields={"mood": "greedy"}, secret_to=["Maren"])
    add(told, "Maren keeps the Heron for love.", "knowledge", subject="Ivo", type="believes")
    hidden, shown = told.get(BIBLE), told.get(BIBLE, spoilers=True)
    marks = ("smuggles", "Lusk", "for love")
    assert [[mark in json.dumps(bible) for mark in marks] for bible in (hidden, shown)] == [[False] * 3, [True] * 3]
    assert (hidden["spoilers"], shown["spoilers"]) == (4, 0)
    # Saving the shortened text would lose the rest.
    assert (hidden["summary"]["text"], "correct" in hidden["summary"]["can"]) == ("They reached the light.", False)

    def found(**query):
        return texts(told.get(f"{BIBLE}/search", q="Heron smuggles planks", **query)["items"])

    assert (any(SECRET in text for text in found()), SECRET in found(spoilers=True)) == (False, True)


def test_every_kind_of_line_is_corrected_in_its_own_words(told):
    bible, ivo = told.get(BIBLE), page(told, "Ivo")["true"]
    change(told, bible["now"]["time"], parts={"time": "midnight"})
    change(told, bible["now"]["place"], parts={"text": "the gallery"})
    change(told, line_with("cut hand", ivo), parts={"injuries": ""})
    change(told, line_with("feels", ivo), parts={"feelings": "slightly wary, grateful"})
    change(told, bible["deadlines"][0], parts={"days": "1"})
    change(told, bible["threads"][0], ended=True)
    change(told, bible["scenes"][0], parts={"text": "Ivo begged a ride."})
    change(told, line_with("sister", ivo), parts={"text": "Ivo's aunt keeps Gull Light."})

    bible = told.get(BIBLE)
    assert texts([bible["now"]["time"], bible["now"]["place"]]) == ["Day 3, midnight", "the gallery"]
    assert texts(page(told, "Ivo")["true"]) == [
        "Where: the gallery",
        "How Ivo feels about Maren: grateful, slightly wary",
        "Ivo's aunt keeps Gull Light.",
    ]
    assert (bible["deadlines"][0]["notes"], bible["threads"], len(bible["settled"])) == (["Tomorrow"], [], 1)
    assert told.entries()[0]["content"] == "Ivo begged a ride."
    for line, parts in ((bible["scenes"][0], {"text": " "}), (bible["deadlines"][0], {"days": "soon"})):
        assert told.refused("PATCH", f"{BIBLE}/lines/{line['id']}", {"parts": parts}) == "bad_fact"
    for id_ in ("entry-999999999", "entry-x", "nothing"):
        assert told.refused("PATCH", f"{BIBLE}/lines/{id_}", {"deleted": True}) == "fact_not_found"


def test_a_deleted_line_comes_back_as_it_was(told):
    before = told.get(BIBLE)
    lines = [*before["scenes"], *before["threads"], *before["now"]["people"][0]["lines"]]
    for line in lines:
        change(told, line, deleted=True)
    assert not any(line["id"] in json.dumps(told.get(BIBLE)) for line in lines)
    for line in lines:
        change(told, line, deleted=False)
    assert told.get(BIBLE) == before


def test_a_pinned_line_is_in_every_prompt_once_while_it_is_true(either_api, model):
    api = either_api
    play(api, model)
    bible, key = api.get(BIBLE), page(api, "brass key")["true"][0]
    detail = add(api, "The wick is trimmed at four.", "session", importance=1, start=9)
    pinned = [key, *bible["scenes"], detail]
    for number in range(8):
        add(api, f"Rule {number} of the harbour forbids lanterns on pier {number}.", importance=3)
    api.configure(living={"caps": {"long_term": 3}})

    def counts(**request):
        prompt = prompt_for(api, **request)
        return [prompt.count(line["text"]) for line in pinned]

    assert counts(budget=130, visible_from=0) == [0, 0, 0, 0]
    for line in pinned:
        change(api, line, pinned=True)
    for request in ({"budget": 130, "visible_from": 0}, {"visible_from": 0}, {"visible_from": 10}, {}):
        assert counts(**request) == [1, 1, 1, 1], request
    assert api.post("/chats/tale/context", {"budget": 130})["tokens"] <= 130
    assert [line["pinned"] for line in api.get(BIBLE)["scenes"]] == [True, True]

    change(api, key, ended=True)
    change(api, bible["scenes"][0], pinned=False)
    assert counts(visible_from=0) == [0, 0, 1, 1]


def test_a_line_that_is_made_secret_reaches_only_those_who_know_even_if_pinned(api):
    api.put_chat(spoken("Maren", "Odo", "Ivo"))
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    fact = add(api, "The customs ledger is forged.", secret_to=[])
    feeling = add(api, tier="relationships", subject="Maren", target="Ivo", fields={"smitten": "high"})
    for line in (fact, feeling):
        change(api, line, pinned=True, secret_to=["Maren"])
    heard = {name: [mark in prompt_for(api, name) for mark in ("forged", "smitten")] for name in ("Maren", "Odo")}
    assert heard == {"Maren": [True, True], "Odo": [False, False]}
    assert api.get(BIBLE)["people"] == [*CREW, "Ivo"]


def test_a_scene_memory_is_made_secret_and_open_again(api, model):
    api.use(model)
    secrets.one_book(api)
    text = secrets.KILLING["text"]
    model.answers(secrets.reports(private=[], content=text))
    api.run("memory")
    add(api, "Ivo killed the watchman.", "scenes", start=0, end=6)

    def scene():
        (line,) = api.get(BIBLE, spoilers=True)["scenes"]
        return line

    def heard():
        return [name for name in CREW if secrets.told(api, speaker=f"{name}.png")]

    change(api, scene(), secret_to=["Maren", "Ivo"])
    assert (heard(), api.get(BIBLE)["scenes"], scene()["notes"]) == (["Maren"], [], ["Known only to Maren and Ivo"])
    assert [name for name in CREW if "killed" in prompt_for(api, name)] == ["Maren"]
    change(api, scene(), secret_to=["Odo"])
    change(api, scene(), pinned=True)
    assert (heard(), [name for name in CREW if "killed" in prompt_for(api, name)]) == (["Odo"], ["Odo"])
    change(api, scene(), secret_to=[])
    assert (heard(), texts(api.get(BIBLE)["scenes"]), api.stale()) == (list(CREW), [text], [])


def test_a_pin_and_a_secret_outlast_the_next_reading(told, model):
    card, feeling = page(told, "Ivo")["true"][:2]
    for line in (card, feeling):
        change(told, line, pinned=True, secret_to=["Ivo"])
    felt = {"subject": "Ivo", "target": "Maren", "descriptors": [{"word": "fond", "magnitude": "low"}]}
    model.script = finds(
        {"I smile": {"relationships": [felt], "state": [{"name": "Ivo", "field": "mood", "value": "calm"}]}}
    )
    told.put_chat(saying(*LINES, "She coils the rope.", "I smile at her, and feel calm."))
    read_all(told)
    lines = page(told, "Ivo", spoilers=True)["true"]
    found = [(line["pinned"], line["secret_to"]) for line in (line_with("calm", lines), line_with("fond", lines))]
    assert found == [(True, ["Ivo"])] * 2


def health(api):
    found = api.get(BIBLE)["health"]
    return found["state"], found["mend"] and found["mend"]["action"]


def test_health_names_one_fault_at_a_time_and_its_button_mends_it(api, model):
    def press():
        api.wait(api.post("/jobs", {"chat": "tale"} | api.get(BIBLE)["health"]["mend"]["job"]))

    api.put_chat(12)
    assert health(api) == ("off", "turn_on")
    api.configure(living={"enabled": True})
    assert health(api) == ("attention", "profiles")

    api.use(model)
    api.configure(living={"enabled": False}, auto_memory={"enabled": True, "interval": 10, "buffer": 0})
    model.answers(says("", finish="content_filter"))
    api.put_chat(13)
    api.wait_until_idle()
    assert health(api) == ("attention", "resume") and "stopped" in api.get(BIBLE)["health"]["message"]
    api.post("/chats/tale/automation/resume")
    api.wait_until_idle()
    assert health(api) == ("ok", None)

    api.post("/queue/pause")
    assert health(api) == ("attention", "unpause")
    api.post("/queue/resume")
    api.put_chat(edit(story(13), 2))
    assert api.get(BIBLE)["health"]["message"] == "1 memory was written before you changed the story."
    api.send("DELETE", api.entry_path(0))
    assert api.get(BIBLE)["health"]["message"].endswith("messages are missing from the scenes.")
    press()
    assert health(api) == ("ok", None)
