"""The user's word and the story's line, through undo, rereading, imports and a changing cast."""

import pytest

from tests.support.casts import set_cast
from tests.support.extraction import add, facts, finds, held, path_of, prompt_for, read_all, saying
from tests.support.plays import OPEN, RUDDER, only, patch, play


@pytest.mark.parametrize("word", ["text", "secret", "delete"])
def test_the_users_word_after_undo_and_rereading(api, model, word):
    play(api, model, {"bell": {"long_term": [RUDDER]}}, *OPEN, read=False)
    job = api.run("extract", end=3)
    [fact] = facts(api)
    if word == "delete":
        api.send("DELETE", path_of(fact))
    else:
        patch(api, fact, **({"text": "Odo lent the rudder to his aunt."} if word == "text" else {"secret_to": ["Odo"]}))
    api.act(job, "undo")
    read_all(api)
    assert "smugglers" not in prompt_for(api, "Maren")


REREAD = {
    "deadline": ("deadlines", {"text": "The tax fleet arrives.", "in_days": 12}, {"due_day": 3}, "12 days"),
    "knowledge": (
        "knowledge",
        {"subject": "Maren", "tag": "believes", "text": "The well is dry."},
        {"type": "knows"},
        "Maren believes",
    ),
    "relationship": (
        "relationships",
        {
            "subject": "Maren",
            "target": "Ivo",
            "descriptors": [{"word": "hateful", "magnitude": "high"}, {"word": "wary", "magnitude": "low"}],
        },
        {"fields": {"hateful": None}},
        "hateful",
    ),
    "state deleted": ("state", {"name": "Maren", "field": "injuries", "value": "broken arm"}, None, "broken arm"),
    "profile": (
        "profiles",
        {"name": "Maren", "character_state": "She is furious with everyone."},
        {"fields": {"character_state": "She is calm."}},
        "furious",
    ),
}


@pytest.mark.parametrize("case", REREAD)
def test_a_correction_outlasts_a_rereading(api, model, case):
    tier, item, change, wrong = REREAD[case]
    play(api, model, {"bell": {tier: [item]}}, "Maren: The bell.", "Ivo: Hm.", "Maren: So.", "Ivo: Yes.", crew=None)
    assert wrong in prompt_for(api)
    [fact] = facts(api, tier)
    patch(api, fact, **change) if change else api.send("DELETE", path_of(fact))
    assert wrong not in prompt_for(api)
    read_all(api, again=True)
    assert wrong not in prompt_for(api), "after the rereading"


def test_a_fact_that_the_user_ended_and_a_rereading_in_other_words(api, model):
    play(
        api,
        model,
        {"bell": {"long_term": ["Maren owes the guild forty crowns."]}},
        "Maren: The bell.",
        "Ivo: Hm.",
        crew=None,
    )
    patch(api, facts(api)[0], ended=True)
    model.script = finds({"bell": {"long_term": ["Maren has a debt of forty crowns to the guild."]}})
    read_all(api, again=True)
    assert "forty" not in prompt_for(api)


def test_a_correction_in_a_later_chat_and_a_rereading_of_the_earlier(api, model):
    play(
        api,
        model,
        {"bell": {"long_term": ["Maren owes the guild forty crowns."]}},
        "Maren: The bell.",
        "Ivo: Hm.",
        crew=None,
    )
    api.put_chat(saying("Hello.", "Hello."), "next")
    patch(api, facts(api, chat="next")[0], "next", text="Maren owes the guild four crowns.")
    model.script = finds({"bell": {"long_term": ["Maren has a debt of forty crowns to the guild."]}})
    read_all(api, again=True)
    assert "forty" not in prompt_for(api, chat="next")


def test_a_restored_wish_with_a_kept_head(api, model):
    play(api, model, {}, "Maren: The bell.", "Ivo: Hm.", crew=None)
    add(api, "Keep the pace slow.", "wishes")
    wish = add(api, "No spiders.", "wishes")
    api.send("DELETE", path_of(wish))
    prompt_for(api, visible_from=0)
    api.post(f"{path_of(wish)}/restore")
    assert "spiders" in prompt_for(api, visible_from=0)


def test_choosing_a_story_with_a_kept_head(api, model):
    found = {
        "spiders": {"wishes": ["Never describe spiders."]},
        "bell": {"long_term": [{"text": "Maren hums sea shanties.", "importance": 1}]},
    }
    play(api, model, found, "Maren: The bell.", "Ivo: (OOC: no spiders)", crew=None)
    add(api, "Keep the pace slow.", "wishes")
    add(api, "Maren hates gulls.")
    play(api, model, {}, "Maren: Hello.", "Zed: Hm.", crew=None, chat="next", player="Zed")
    prompt_for(api, chat="next", visible_from=0)
    api.send("PATCH", "/chats/next", {"continues": "tale"})
    prompt = prompt_for(api, chat="next", visible_from=0)
    assert ("spiders" in prompt, "shanties" in prompt) == (True, True)


@pytest.mark.parametrize("first", ["fact", "card"])
def test_a_fact_and_a_state_card_that_agree(api, model, first):
    found = {
        "fact": {"long_term": [{"text": "The ledger is written in a smugglers' cipher.", "importance": 3}]},
        "card": {"state": [{"name": "ledger", "field": "location", "value": "under the hearthstone"}]},
    }
    second = "card" if first == "fact" else "fact"
    play(api, model, found, f"Maren: The {first}.", "Ivo: Hm.", crew=None)
    play(api, model, found, f"Maren: The {first}.", "Ivo: Hm.", f"Maren: The {second}.", "Ivo: So.", crew=None)
    prompt = prompt_for(api)
    assert ("cipher" in prompt, "hearthstone" in prompt) == (True, True)


@pytest.mark.parametrize("how", ["a member speaks late", "solo goes on as a group"])
def test_one_clock(api, model, how):
    found = {
        "dawn": {"clock": [{"days_passed": 2, "time": "dawn"}]},
        "dusk": {"clock": [{"days_passed": 3, "time": "dusk"}]},
    }
    if how == "a member speaks late":
        said, chat = ("Maren: At dawn.", "Odo: Yes.", "Ivo: Hm."), "tale"
        play(api, model, found, *said, crew=())
        play(api, model, found, *said, "Pell: At dusk.", "Ivo: So.", crew=())
    else:
        play(api, model, found, "Maren: At dawn.", "Ivo: Hm.", crew=None)
        play(api, model, found, "Pell: At dusk.", "Ivo: So.", chat=(chat := "next"), read=False)
        api.send("PATCH", "/chats/next", {"continues": "tale"})
        read_all(api, chat)
    prompt = prompt_for(api, "Maren", chat)
    assert "Day 6" in prompt and "Day 3" not in prompt


def test_looking_at_an_old_chat_does_not_make_it_the_latest_story(api, model):
    play(api, model, {"bell": {"long_term": [RUDDER]}}, "Maren: The bell.", "Ivo: Hm.", crew=None)
    api.put_chat([line | {"send_date": "2024-01-01T10:00:00Z"} for line in saying("Hello.", "Hello.")], "old")
    api.put_chat(saying("Hello.", "Hello."), "new")
    assert api.chat("new")["continues"] == "tale"


def test_smart_memory_the_same_thread_in_two_chats(api):
    state = {"schema_version": 5, "storyArcs": [{"content": "Who cut the rope?"}]}
    for chat in ("one", "two"):
        api.put_chat(saying(f"Hello {chat}.", "Hello."), chat, smartMemory=state)
    assert held(api, "arcs", "one") and held(api, "arcs", "two")


def test_smart_memory_chat_follows_its_persona(api, model):
    play(api, model, {"bell": {"long_term": [RUDDER]}}, "Maren: The bell.", "Ivo: Hm.", crew=None)
    api.put_chat(saying("Hello."), "new", smartMemory={"schema_version": 5, "lastActive": 1})
    set_cast(api, "new", persona={"avatar": "zed.png", "name": "Zed"})
    assert "rudder" not in prompt_for(api, chat="new")


def test_a_new_personas_chat_read_at_its_greeting(api, model):
    play(api, model, {"bell": {"long_term": [RUDDER]}}, "Maren: The bell.", "Ivo: Hm.", crew=None)
    play(api, model, {}, "Maren: Hello.", crew=None, chat="new")
    play(api, model, {}, "Maren: Hello.", "Zed: Hi.", crew=None, chat="new", player="Zed")
    assert "rudder" not in prompt_for(api, chat="new")


def test_a_branch_from_before_the_user_ended_or_shared_a_fact(api, model):
    found = {"alone": {"long_term": [only(RUDDER, "Odo"), "Maren owns a green ferry."]}}
    play(api, model, found, "Odo: All alone.", "Ivo: Hm.")
    play(api, model, found, "Odo: All alone.", "Ivo: Hm.", "Odo: I confess.", "Maren: And my ferry sank.")
    secret, ferry = facts(api)
    patch(api, secret, secret_to=["Odo", "Maren"])
    patch(api, ferry, ended=True)
    api.post("/chats/tale/branches", {"id": "fork", "at": 1})
    prompt = prompt_for(api, "Maren", "fork")
    assert ("rudder" in prompt, "green ferry" in prompt) == (False, True)


def test_a_fact_typed_in_a_later_chat_to_replace_one(api, model):
    play(api, model, {"bell": {"long_term": ["Maren lives at the weir."]}}, "Maren: The bell.", "Ivo: Hm.", crew=None)
    api.put_chat(saying("Hello.", "Hello."), "next")
    add(api, "Maren has moved to Saltby.", chat="next", replaces=[facts(api)[0]["id"]])
    assert "Maren lives at the weir." in held(api)


def test_a_wish_in_one_bracket(api, model):
    play(
        api,
        model,
        {"spiders": {"wishes": ["Never describe spiders."]}},
        "Maren: The cellar.",
        "Ivo: I go down. (Please, no spiders in this story, I have a phobia.)",
        crew=None,
    )
    assert "spiders" in prompt_for(api)
