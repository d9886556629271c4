"""A renamed card or group keeps what is remembered, also by a job that is under way."""

import threading

import pytest

from tests.support import secrets as sec
from tests.support.casts import CREW, cards, in_book, set_cast, spoken
from tests.support.extraction import add, facts, finds, held, path_of
from tests.support.plays import KILLED, lines, only, play, who


def rename(api, old, new, **fields):
    api.send("PATCH", f"/cards/{old}.png", {"avatar": f"{new}.png"} | fields)


def test_its_store_follows_it_and_each_pair_still_has_one_record(api):
    api.put_chat(4)
    set_cast(api, cards=cards("Maren"))
    add(api, "Maren fears eels.")
    add(api, "She was born afloat.", "canon")
    add(api, tier="relationships", subject="Maren", target="Ivo", fields={"wary": "low"})
    add(api, tier="entities", subject="The Heron", type="object")
    for _ in range(2):
        rename(api, "Maren", "Mara1", name="Mara")

    api.put_chat(2, "sequel")
    set_cast(api, "sequel", cards=[{"avatar": "Mara1.png", "name": "Mara"}])
    add(api, "She was born ashore.", "canon", "sequel")
    add(api, tier="relationships", chat="sequel", subject="Mara", target="Ivo", fields={"fond": "high"})
    add(api, tier="entities", chat="sequel", subject="The Heron", aliases=["the ferry"])

    for chat in ("tale", "sequel"):
        assert held(api, chat=chat) == ["Maren fears eels."]
        assert held(api, "canon", chat) == ["She was born ashore."]
        assert held(api, "relationships", chat) == ["Mara towards Ivo: wary (low), fond (high)"]
        assert held(api, "entities", chat) == ["The Heron"]
    api.put_chat(2, "another Maren's")
    assert held(api, chat="another Maren's") == []


def test_it_keeps_its_secrets_in_a_group(api):
    api.put_chat(spoken(*CREW))
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    add(api, "The letter is forged.", "session", secret_to=["Odo", "Pell"])
    add(api, "the leak", "knowledge", type="hiding", subject="Odo", target="Maren")
    add(api, "the debt", "knowledge", type="hiding", subject="Pell", target="Odo")

    rename(api, "Odo", "Otto")

    assert [fact["secret_to"] for fact in facts(api, "session")] == [["Otto", "Pell"]]
    assert held(api, "knowledge", character="Otto") == ["Otto is hiding from Maren: the leak"]
    assert held(api, "knowledge", character="Pell") == ["Pell is hiding from Otto: the debt"]


def test_it_does_not_take_the_secrets_of_a_namesake(api):
    api.put_chat(spoken("Odo"))
    set_cast(api, group="Twins", cards=[*cards("Odo"), {"avatar": "Odo1.png", "name": "Odo"}])
    add(api, "The letter is forged.", "session", secret_to=["Odo"])
    rename(api, "Odo1", "Otto")
    assert [fact["secret_to"] for fact in facts(api, "session")] == [["Odo"]]


def group_chat(api, chat, group, *members):
    api.put_chat(spoken(*members), chat)
    set_cast(api, chat, group=group, cards=cards(*members))


def test_a_groups_store_and_its_other_chats_follow_its_name(api):
    group_chat(api, "prequel", "Ferry Crew", *CREW)
    group_chat(api, "tale", "Ferry Crew", *CREW)
    arc = add(api, "Who cut the rope?", "arcs", "prequel")
    api.send("PUT", f"{path_of(arc, 'prequel')}/pin")
    add(api, tier="entities", chat="prequel", subject="The Heron", type="object")

    set_cast(api, group="Salt Crew")

    group_chat(api, "sequel", "Salt Crew", *CREW)
    add(api, tier="entities", chat="sequel", subject="The Heron", aliases=["the ferry"])
    for chat in ("tale", "prequel", "sequel"):
        assert (held(api, "arcs", chat), held(api, "entities", chat)) == (["Who cut the rope?"], ["The Heron"])
    group_chat(api, "another crew's", "Ferry Crew", "Ash", "Birch")
    assert held(api, "entities", "another crew's") == []


def test_a_group_does_not_take_the_store_of_a_namesake(api):
    group_chat(api, "tale", "Crew", "Ash", "Birch")
    group_chat(api, "other", "Crew", *CREW)
    add(api, tier="entities", subject="The Heron", type="object")
    set_cast(api, "other", group="Ferry Crew")
    assert (api.get("/chats/tale/cast")["group"], held(api, "entities")) == ("Crew", ["The Heron"])


def filters(api):
    return [entry["characterFilter"]["names"] for entry in in_book(api, "Crew") if not entry["disable"]]


@pytest.mark.parametrize("renamed", ["before the call", "during the call", "afterwards"])
def test_it_keeps_its_scene_memories_and_their_secrets(api, model, renamed):
    """The messages keep the old name throughout, as they do until the next sync."""
    release = threading.Event()
    api.use(model)
    model.script = lambda call: sec.reports(after=release)
    sec.one_book(api)

    def rename_twice(when):
        if when == renamed:
            rename(api, "Maren", "Mara")
            rename(api, "Mara", "Marit1", name="Marit")

    rename_twice("before the call")
    job = api.submit("memory")
    model.wait_for_calls(1)
    rename_twice("during the call")
    release.set()
    api.wait(job)
    rename_twice("afterwards")

    assert filters(api) == [["Marit1", "Odo", "Pell"], ["Marit1"], ["Odo"]]
    assert (len(model.calls), api.stale()) == (1, [])


@pytest.mark.parametrize("has_cards", [True, False])
def test_facts_that_are_being_extracted_take_the_new_names(api, model, has_cards):
    said = ("Maren: Well?", "Ivo: I whisper my secret.", "Odo: I am back.", "Ivo: Good.")
    bond = {"subject": "Maren", "target": "Ivo", "descriptors": [{"word": "wary", "magnitude": "low"}]}
    found, release = (
        {"secret": {"long_term": [only(KILLED, "Ivo", "Maren")], "relationships": [bond]}},
        threading.Event(),
    )
    play(api, model, found, *said, crew=CREW if has_cards else (), read=False)
    model.script = finds(found, after=release)
    job = api.submit("extract", end=3)
    model.wait_for_calls(1)

    if has_cards:
        rename(api, "Maren", "Mara")
    api.put_chat(lines(*(line.replace("Maren", "Mara").replace("Ivo", "Zed") for line in said), player="Zed"))
    release.set()
    api.wait(job)

    assert [fact["secret_to"] for fact in facts(api)] == [["Zed", "Mara"]]
    assert who(api, "granary", ("Mara", "Odo")) == ["Mara"]
    add(api, tier="relationships", subject="Mara", target="Zed", fields={"fond": "high"})
    assert held(api, "relationships") == ["Mara towards Zed: wary (low), fond (high)"]
    assert len(model.calls) == 1


def test_a_new_member_with_a_former_name_keeps_their_own_secrets(api, model):
    group_chat(api, "tale", "Crew", *CREW)
    rename(api, "Maren", "Mara")
    found = {"secret": {"long_term": [only(KILLED, "Ivo", "Maren")]}}
    play(api, model, found, "Maren: Well?", "Ivo: I whisper my secret.", crew=("Mara", *CREW))
    assert who(api, "granary", ("Mara", "Maren")) == ["Maren"]
