"""Memory flows forward along a story, and nowhere else."""

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import message
from tests.support.extraction import add, facts, finds, held, path_of, prompt_for, read_all, saying

WEIR, SALTBY, VEGA = "Maren lives at the weir.", "Maren has moved to Saltby.", "Maren pilots the Vega."
FINDINGS = {
    "the weir": {
        "long_term": [WEIR, {"text": "It is raining on the deck.", "expiry": "scene"}],
        "session": ["An oar is cracked."],
    },
    "moved": {"long_term": [{"text": SALTBY, "replaces": ["weir"]}]},
    "lodging": {"session": [{"text": "Maren lodges at the inn for now.", "replaces": ["weir"]}]},
    "starship": {"long_term": [VEGA]},
}


@pytest.fixture(autouse=True)
def first(api, model):
    api.use(model)
    model.script = finds(FINDINGS)
    play(api, "first", "I live at the weir.")


def play(api, chat, text, player="Ivo"):
    api.put_chat([message(0, mes=text), message(1, name=player)], chat)
    read_all(api, chat)


def continues(api, chat):
    return api.chat(chat)["continues"]


def change(api, chat, **patch):
    return api.send("PATCH", f"/chats/{chat}", patch)


def test_a_new_chat_continues_the_latest_story_and_never_changes_it(api):
    play(api, "second", "I have moved.")
    assert (continues(api, "second"), held(api, ["long_term", "session"], "second")) == ("first", [SALTBY])
    assert held(api, chat="first") == [WEIR, "It is raining on the deck."]

    api.put_chat(saying("I live at the weir.", "Line 1.", "And more."), "first")
    api.put_chat(saying("Hello."), "third")
    assert api.get("/chats/third/story")["earlier"] == ["first", "second"]
    api.send(
        "PATCH", path_of(facts(api, chat="third", status="active")[0], "third"), {"text": "Maren lives in Saltby."}
    )
    assert (held(api, chat="third"), held(api, chat="second")) == (["Maren lives in Saltby."], [SALTBY])


def test_a_fact_that_a_detail_replaced_stays_ended_in_the_next_chat(api):
    play(api, "second", "I found a lodging.")
    api.put_chat(saying("Hello."), "third")
    assert prompt_for(api, chat="third") == ""


def test_another_persona_starts_fresh_and_may_continue(api):
    add(api, "Maren hates gulls.", chat="first")
    play(api, "other", "Aboard the starship.", player="Zed")
    assert held(api, chat="other") == ["Maren hates gulls.", VEGA]
    assert VEGA not in prompt_for(api, chat="first")
    assert [(each["id"], each["same_persona"]) for each in api.get("/chats/other/story")["choices"]] == [
        ("first", False)
    ]
    change(api, "other", continues="first")
    assert WEIR in held(api, chat="other")
    assert api.refused("PATCH", "/chats/first", {"continues": "other"}) == "continues_itself"


def test_the_story_follows_the_persona_as_it_becomes_known(api):
    api.put_chat(saying("Hello."), "new")
    assert continues(api, "new") == "first"
    set_cast(api, "new", persona={"avatar": "zed.png", "name": "Zed"})
    assert (continues(api, "new"), prompt_for(api, chat="new")) == (None, "")


def test_a_chat_left_at_its_greeting_does_not_join_two_personas(api):
    api.put_chat(saying("Hello."), "left")
    play(api, "other", "Hello.", player="Zed")
    assert continues(api, "other") is None


def test_starting_fresh_holds_and_can_be_kept_for_the_card(api):
    api.put_chat(saying("Hello."), "second")
    change(api, "second", continues=None)
    api.send("PATCH", "/chats/second/story", {"new_chats": "fresh"})
    for chat in ("second", "third"):
        api.put_chat(saying("Hello.", "Hello."), chat)
        assert (continues(api, chat), held(api, chat=chat)) == (None, [])
    api.send("PATCH", "/chats/third/story", {"new_chats": None})
    api.put_chat(saying("Hello."), "fourth")
    assert continues(api, "fourth") == "third"


def test_an_old_chat_that_is_opened_late_continues_no_newer_one(api):
    api.put_chat([line | {"send_date": "2024-01-01T10:00:00Z"} for line in saying("Hello.", "Hello.")], "old")
    assert continues(api, "old") is None


def test_a_chat_deleted_in_sillytavern_is_continued_by_no_new_chat(api):
    api.put_chat(saying("Hello."), "opened as it was deleted")
    change(api, "first", deleted_in_sillytavern="ask")
    api.put_chat(saying("Hello."), "later")
    assert held(api, chat="opened as it was deleted") == held(api, chat="later") == []
    assert WEIR in held(api, chat="first")


def test_deleting_a_chat_joins_its_neighbours(api):
    play(api, "second", "I have moved.")
    api.put_chat(saying("Hello."), "third")
    api.send("DELETE", "/chats/second")
    assert (continues(api, "third"), held(api, chat="third")) == ("first", [WEIR])


def test_fresh_start_leaves_other_stories_alone(api):
    play(api, "other", "Aboard the starship.", player="Zed")
    api.post("/chats/first/living/fresh-start")
    assert (held(api, chat="first"), held(api, chat="other")) == ([], [VEGA])


@pytest.mark.parametrize("other", [{"cards": cards("Ash", "Birch")}, {"group_id": "2"}])
def test_two_groups_with_one_name_share_nothing(api, other):
    for chat, differences in (("crew", {}), ("namesake", other), ("crew again", {})):
        api.put_chat(spoken("Maren", "Odo", "Ivo"), chat)
        set_cast(
            api,
            chat,
            **{"group": "Crew", "group_id": "1" if "group_id" in other else None, "cards": cards(*CREW)} | differences,
        )
        if chat == "crew":
            add(api, "No spiders.", "wishes", chat)
            add(api, "The bell is cracked.", chat=chat, secret_to=[])
    assert held(api, ["long_term", "wishes"], "namesake") == []
    assert held(api, ["long_term", "wishes"], "crew again") == ["No spiders.", "The bell is cracked."]
