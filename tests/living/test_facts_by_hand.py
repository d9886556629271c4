"""Adding, editing, deleting and erasing living memory."""

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.extraction import add, extractions, facts, finds, held, path_of, read_all, saying

ONE_OF_EACH = {
    "long_term": {"text": "Maren hates gulls."},
    "session": {"text": "It is raining."},
    "scenes": {"text": "They met on the jetty."},
    "arcs": {"text": "The toll is unpaid."},
    "relationships": {"subject": "Maren", "target": "Ivo", "fields": {"wary": "low"}},
    "knowledge": {"subject": "Maren", "type": "suspects", "text": "Ivo is a spy."},
    "entities": {"subject": "Saltby", "type": "place"},
    "state": {"subject": "Saltby", "fields": {"hazards": "fog"}},
    "profiles": {"fields": {"character_state": "Tired."}},
    "summary": {"text": "Ivo came to the ferry."},
    "canon": {"text": "Maren has always worked the ferry."},
}


@pytest.fixture(autouse=True)
def chat(api):
    api.put_chat(saying("Hello.", "Hello."))


def fill(api):
    return {tier: add(api, tier=tier, **content) for tier, content in ONE_OF_EACH.items()}


def tiers_held(api, chat="tale"):
    return {fact["tier"] for fact in facts(api, list(ONE_OF_EACH), chat)}


def test_every_tier_can_be_added_to_edited_deleted_and_restored(api):
    for tier, fact in fill(api).items():
        edited = api.send("PATCH", path_of(fact), {"importance": 3, "text": "Changed by hand."})
        assert (edited["importance"], edited["by_user"]) == (3, True)
        api.send("DELETE", path_of(fact))
        assert held(api, tier) == []
        assert api.post(f"{path_of(fact)}/restore")["text"] == "Changed by hand."
        first = api.items(f"{path_of(fact)}/revisions")[-1]
        restored = api.post(f"{path_of(fact)}/restore", {"revision": first["id"]})
        assert (restored["text"], restored["importance"], restored["status"]) == (fact["text"], 2, "active")


@pytest.mark.parametrize(
    "body",
    [
        {"tier": "long_term", "text": " "},
        {"tier": "long_term", "text": "A fact.", "type": "scene"},
        {"tier": "relationships", "subject": "Maren", "target": "Ivo", "fields": {"wary": "very"}},
        {"tier": "knowledge", "text": "Whose?"},
        {"tier": "repair", "text": "A note."},
        {"tier": "clock", "fields": {"day": "soon"}},
    ],
)
def test_an_item_that_its_tier_cannot_hold_is_refused(api, body):
    assert api.refused("POST", "/chats/tale/facts", body) == "bad_fact"


def test_a_retired_fact_can_be_brought_back_and_does_not_come_back_by_itself(api):
    old = add(api, "Maren lives in Eelmarsh.")
    new = add(api, "Maren lives in Saltby.", replaces=[old["id"]])
    api.send("DELETE", path_of(new))
    assert held(api) == []
    api.post(f"{path_of(old)}/restore")
    assert held(api) == [old["text"]]


def test_a_cap_archives_the_least_worth_whatever_its_type(api):
    api.configure(living={"caps": {"long_term": 4}})
    for n in range(5):
        add(api, f"Fact {n}.", importance=2 if n == 3 else 3)
    add(api, "Ivo likes eels.", type="preference", importance=1)
    assert held(api) == ["Fact 0.", "Fact 1.", "Fact 2.", "Fact 4."]
    assert [fact["text"] for fact in facts(api, status="archived")] == ["Fact 3.", "Ivo likes eels."]
    api.configure(living={"caps": {"long_term": 6}})
    assert len(held(api)) == 6
    api.configure(living={"caps": {"long_term": 1}})
    assert held(api) == ["Fact 4."]


def test_a_pair_keeps_its_six_strongest_descriptors(api):
    pair = {"tier": "relationships", "subject": "Maren", "target": "Ivo"}
    add(api, **pair, fields={"shy": "low", "wary": "high", "calm": "low"})
    fact = add(api, **pair, fields=dict.fromkeys(["fond", "proud", "loyal", "amused"], "medium"))
    assert list(fact["fields"]) == ["wary", "calm", "fond", "proud", "loyal", "amused"]


def test_spoilers_are_listed_only_on_request(api):
    add(api, "The ferry is safe.", "knowledge", subject="Ivo", type="believes")
    page = api.get("/chats/tale/facts")
    assert (page["items"], page["spoilers"]) == ([], 1)


def test_a_pinned_arc_goes_into_new_chats_with_its_resolution(either_api):
    api = either_api
    for name in ("tale", "sequel"):
        api.put_chat(saying("Hello.", "Hello."), name)
    arc = add(api, "The toll is unpaid.", "arcs")
    assert facts(api, "arcs", "sequel") == []
    api.send("PUT", f"{path_of(arc)}/pin")
    api.send("PATCH", path_of(arc, "sequel"), {"resolved": True})
    assert [each["status"] for chat in ("tale", "sequel") for each in facts(api, "arcs", chat)] == [
        "active",
        "resolved",
    ]
    assert api.send("PATCH", path_of(arc, "sequel"), {"resolved": False})["status"] == "active"
    api.send("DELETE", f"{path_of(arc, 'sequel')}/pin")
    api.put_chat(saying("Hello.", "Hello."), "third")
    assert [held(api, "arcs", chat) for chat in ("sequel", "third")] == [[arc["text"]], []]
    assert [each["character"] for each in facts(api, "arcs")] == ["Maren"]


def test_a_groups_pinned_arc_is_the_groups_and_not_a_members(api):
    for name in ("first", "second"):
        api.put_chat(spoken("Maren", "Odo"), name)
        set_cast(api, name, group="Ferry Crew", cards=cards(*CREW))
    arc = add(api, "The toll is unpaid.", "arcs", "first")
    api.send("PUT", f"{path_of(arc, 'first')}/pin")
    assert (held(api, "arcs", "second"), held(api, "arcs")) == ([arc["text"]], [])
    assert api.refused("POST", "/chats/first/facts", {"tier": "long_term", "text": "Whose?"}) == "character_needed"


def entities(api):
    return {
        each["name"]: (each["type"], len(each["facts"]), each["state"]) for each in api.items("/chats/tale/entities")
    }


def test_entities_are_typed_merged_renamed_and_deleted(api):
    add(api, "The Grey Man paid.", entities=["Grey Man"])
    add(api, "Odo fled.", "session", entities=["odo", "Saltby"])
    add(api, tier="entities", subject="Odo", type="character")
    for name, mood in (("Odo", "scared"), ("Grey Man", "smug")):
        add(api, tier="state", subject=name, fields={"mood": mood})

    assert api.refused("POST", "/chats/tale/entities/Grey%20Man/merge", {"into": "Odo"}) == "two_state_cards"
    api.post("/chats/tale/entities/Grey%20Man/merge", {"into": "Odo", "keep_state": "source"})
    api.send("PATCH", "/chats/tale/entities/odo", {"name": "Odo Finch", "type": "faction"})
    assert entities(api) == {"Odo Finch": ("faction", 2, {"mood": "smug"}), "Saltby": ("unknown", 1, {})}
    assert held(api, ["long_term", "session"], entity="grey man") == ["The Grey Man paid.", "Odo fled."]

    api.send("DELETE", "/chats/tale/entities/Odo%20Finch")
    assert (list(entities(api)), held(api, "state")) == (["Saltby"], [])
    assert [fact["entities"] for fact in facts(api, ["long_term", "session"])] == [[], ["Saltby"]]


def test_forget_this_chat_leaves_the_characters_store(api):
    fill(api)
    api.post("/chats/tale/living/forget")
    assert tiers_held(api) == {"long_term", "relationships", "knowledge", "entities", "state", "canon"}
    api.send("DELETE", "/chats/tale/facts", tier="long_term")
    assert tiers_held(api) == {"knowledge", "entities", "state"}


def test_fresh_start_erases_the_character_everywhere_and_memorize_builds_it_anew(api, model):
    api.use(model)
    model.script = finds({"Hello": {"long_term": ["Maren greets everyone."]}})
    read_all(api)
    api.put_chat(saying("Again."), "sequel")
    fill(api)
    api.post("/chats/sequel/living/fresh-start")
    assert tiers_held(api, "sequel") == set()
    assert tiers_held(api) == {"session", "scenes", "arcs", "state", "profiles", "summary"}

    read_all(api)
    assert (held(api, chat="sequel"), len(extractions(model))) == (["Maren greets everyone."], 2)


def test_clearing_a_tier_for_one_member_leaves_the_others(api):
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    for name in ("Maren", "Odo"):
        add(api, tier="profiles", character=name, fields={"character_state": "Tired."})
    for name in ("Odo", "The Miller"):
        add(api, "The ferry leaks.", "knowledge", subject=name)
    for tier in ("profiles", "knowledge"):
        api.send("DELETE", "/chats/tale/facts", tier=tier, character="Odo")
    assert [fact["subject"] for fact in facts(api, ["profiles", "knowledge"])] == ["Maren", "The Miller"]
