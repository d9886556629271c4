"""The head stays word for word while it can, one budget serves all blocks, and each thing is said once."""

import pytest

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, hide, story
from tests.support.extraction import add, facts, finds, passage_of, path_of, prompt_for, read_all
from tests.support.narration import sync
from tests.support.waiting import wait_until

FINDINGS = {
    "Line 2.": {
        "long_term": ["Maren lives at the weir.", "The toll is two shillings."],
        "scenes": ["They set out from the weir."],
    },
    "Line 12.": {"long_term": ["The harbour bell is cracked."]},
    "Line 14.": {"long_term": [{"text": "Maren has moved to Saltby.", "replaces": ["lives at"]}]},
}


@pytest.fixture
def play(api, model):
    api.use(model)
    extracts = finds(FINDINGS)
    model.script = lambda call: extracts(call) if passage_of(call) else None

    def play(count):
        api.put_chat(count)
        read_all(api)

    play(10)
    return play


def turn(api, visible_from=0, **request):
    """The head's text, the tail's, and why the head changed."""
    answer = api.post("/chats/tale/context", {"visible_from": visible_from} | request)
    assert all(block["depth"] <= 1 for block in answer["blocks"]) and answer["tokens"] <= answer["budget"]
    head, tail = (
        "\n".join(b["text"] for b in answer["blocks"] if (b["position"] == "in_chat") is low) for low in (False, True)
    )
    return head, tail, answer["head"]["changed"]


def test_new_facts_wait_in_the_tail_until_the_history_moves(api, play):
    head, _, _ = turn(api)
    play(14)
    assert turn(api) == (head, "Maren also knows:\n- The harbour bell is cracked.", None)
    head, tail, change = turn(api, 10)
    assert ("bell" in head, "They set out" in head, "bell" in tail, change) == (True, True, False, "history")


def test_an_ended_fact_leaves_the_head_at_once_and_its_successor_stays_below(api, play):
    turn(api)
    play(16)
    head, tail, change = turn(api)
    assert (head, "Saltby" in tail, change) == ("What Maren remembers:\n- The toll is two shillings.", True, "ended")
    assert turn(api) == (head, tail, None)


@pytest.mark.parametrize("how", ["corrected", "deleted", "made secret", "edited away", "erased"])
def test_what_must_go_goes_at_once(api, play, how):
    assert "two shillings" in turn(api)[0]
    path = path_of(facts(api, q="toll")[0])
    {
        "corrected": lambda: api.send("PATCH", path, {"text": "The toll is a penny."}),
        "deleted": lambda: api.send("DELETE", path),
        "made secret": lambda: api.send("PATCH", path, {"secret_to": ["Ivo"]}),
        "edited away": lambda: api.put_chat(edit(story(10), 2)),
        "erased": lambda: api.post("/chats/tale/living/fresh-start"),
    }[how]()
    assert "two shillings" not in str(turn(api))


def test_a_block_that_the_user_placed_holds_everything_where_they_put_it(api, play):
    api.configure(context={"tiers": {"long_term": {"position": "before_prompt"}}})
    turn(api)
    play(14)
    [block] = api.post("/chats/tale/context", {"visible_from": 0})["blocks"]
    assert (block["position"], "bell" in block["text"]) == ("before_prompt", True)


def test_members_share_the_head_and_each_has_a_last_turn(api):
    api.put_chat(spoken("Maren", "Odo", "Ivo"))
    set_cast(api, group="Crew", cards=cards(*CREW))
    add(api, "The harbour bell is cracked.", secret_to=[])
    add(api, "Odo sold the rudder.", secret_to=["Odo"])
    heads, tails, _ = zip(*(turn(api, speaker=name) for name in CREW), strict=True)
    assert set(heads) == {"What everyone remembers:\n- The harbour bell is cracked."}
    assert ["rudder" in tail for tail in tails] == [False, True, False]
    wait_until(lambda: len(api.request("GET", "/chats/tale/context/last").json().get("speakers", ())) == len(CREW))
    assert "rudder" in str(api.get("/chats/tale/context/last", speaker="Odo.png", spoilers=True)["blocks"])


def test_important_facts_take_what_other_blocks_leave_and_the_budget_follows_the_context(api):
    api.put_chat(4)
    for n in range(90):
        add(api, f"The guild of quarter {n} swore its oath number {n} before the Margrave.", importance=3)
    assert sum(part.count("guild") for part in turn(api)[:2]) == 90
    api.configure(narration={"context_tokens": 4000})
    answer = api.post("/chats/tale/context", {"visible_from": 0})
    assert answer["budget"] == 1000 and 900 < answer["tokens"] <= 1000
    api.configure(context={"budget": 4000})
    assert api.post("/chats/tale/context")["budget"] == 4000


def test_each_thing_is_said_once(api, model):
    api.use(model)
    api.put_chat(edit(story(6), 2, "The harbour bell is cracked."))
    same = "Maren trusts Ivo with the key."
    model.script = finds(
        {"bell": {"long_term": ["The harbour bell is cracked.", same, "Ivo trusts Maren with the key."]}}
    )
    read_all(api)
    model.script = finds({"bell": {"knowledge": [{"subject": "Maren", "tag": "knows", "text": same}]}})
    read_all(api, again=True)
    prompt = prompt_for(api, visible_from=0)
    assert (prompt.count(same), "Ivo trusts Maren" in prompt, "bell" in prompt) == (1, True, False)
    assert "bell" in prompt_for(api, visible_from=3)


def test_hidden_messages_always_have_a_story_so_far_even_without_living_memory(api, model):
    api.use(model)
    api.put_chat(30)
    api.run("catchup", interval=10, end=19)
    assert turn(api) == ("", "", "first")
    api.put_chat(hide(story(30), range(20)))
    answer = api.post("/chats/tale/context", {"visible_from": 20})
    [first, second] = api.entries()
    assert answer["blocks"][0]["text"].endswith(f"{first['content']}\n{second['content']}")
    assert {each["uid"] for each in answer["told_entries"]} == {first["uid"], second["uid"]}
    api.send("DELETE", api.entry_path(first["uid"]))
    assert first["content"] not in turn(api, 20)[0]


@pytest.mark.parametrize(("scenes", "is_told"), [([(0, 7), (12, 19)], False), ([(8, 11)], True)])
def test_a_memory_joins_the_story_so_far_only_if_scenes_leave_most_of_it_untold(api, model, scenes, is_told):
    api.use(model)
    api.put_chat(30)
    api.run("memory", start=0, end=19)
    for start, end in scenes:
        add(api, f"They rowed past marker {start}.", "scenes", start=start, end=end)
    [memory] = api.entries()
    assert (memory["content"] in turn(api, 20)[0]) is is_told


def test_automatic_hiding_advances_in_steps(api, play):
    api.configure(living={"enabled": True}, auto_memory={"enabled": True, "interval": 10}, auto_hide={"mode": "all"})
    hidden = set()
    for count in range(12, 100, 10):
        sync(api, [*api.exported()[1:], *story(count)[api.chat()["message_count"] :]])
        hidden.add(sum(line["is_system"] for line in api.exported()[1:]))
    assert sorted(hidden) == [8, 58]


def test_the_time_and_a_wish_are_told_however_full_the_prompt_is(api):
    api.put_chat(4)
    for n in range(40):
        for tier in ("long_term", "session", "arcs"):
            add(
                api,
                f"The {tier} guild of quarter {n} swore its oath number {n} before the Margrave.",
                tier,
                importance=3,
            )
    add(api, tier="clock", fields={"day": "12", "time": "after dark, on the eve of Lantern Night"})
    add(api, "Never describe spiders, even in passing.", "wishes")
    assert all(words in prompt_for(api, visible_from=0, budget=400) for words in ("eve of Lantern Night", "spiders"))
