"""What a turn brings back from the parts of the story that have left the prompt."""

from contextlib import closing

import pytest

from lorewright.context.recall.small_talk import is_small_talk
from tests.support import secrets
from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, hide, message, story
from tests.support.extraction import add, facts, finds, path_of, read_all
from tests.support.models.embedding_server import EmbeddingServer

BURIED = "The amber lantern is buried under the pier."
ASKED = "Where was that amber lantern?"
VIOLIN = "Her violin lies at the pawnbroker's."
HOUND = "The grey hound slept beside the stove."
FIDGETING = '*I lean on the rail and fold my arms.* *Gulls wheel overhead.* "It has been a long week, hasn\'t it?" ' * 3


@pytest.fixture(autouse=True)
def patient(api):
    api.send("PATCH", "/settings", {"context": {"recall": {"wait_ms": 10_000}}})


@pytest.fixture
def by_meaning(api):
    with closing(EmbeddingServer()) as server:
        api.send("PUT", "/embeddings", {"provider": "ollama", "base_url": server.url, "model": "tiny"})
        yield


def tale(said, count=40):
    """A chat with these texts at their positions. The last message is the player's."""
    return [line | {"mes": said.get(n, said.get(n - count, line["mes"]))} for n, line in enumerate(story(count))]


def answer(api, chat="tale", **request):
    return api.post(f"/chats/{chat}/context", {"visible_from": 30, "explain": True} | request)


def recalled(api, chat="tale", **request):
    items = answer(api, chat, **request)["items"]
    return [item["text"] for item in items if item["included"] and item["tier"] in ("recalled", "triggered")]


def prompt(api, chat="tale", **request):
    return "\n".join(block["text"] for block in answer(api, chat, **request)["blocks"])


def only_by_recall(api, chat="tale"):
    """Give the always-on blocks no room."""
    api.configure(chat, context={"tiers": {name: {"budget": 0} for name in ("long_term", "summary", "scenes")}})


def test_every_sentence_of_a_long_post_counts_and_a_stray_word_before_it_does_not(api):
    post = f'"{ASKED}" {FIDGETING} *I whistle for the hound.*'
    api.put_chat(tale({4: BURIED, 10: VIOLIN, 16: HOUND, -2: "Somebody scrapes at a violin.", -1: post}))
    assert sorted(recalled(api)) == [f"Maren: {BURIED}", f"Maren: {HOUND}"]

    api.put_chat(tale({4: BURIED, 10: VIOLIN, -2: "Did the pawnbroker sell my violin?", -1: "I forgot to enquire."}))
    assert recalled(api) == [f"Maren: {VIOLIN}"]


def test_recalled_passages_are_in_story_order_and_cut_to_the_part_that_matters(api):
    long = f"{'The tide came in over the flats. ' * 40}{BURIED} {'The tide went out again. ' * 40}"
    api.put_chat(tale({2: VIOLIN, 8: long, -1: f"{ASKED} And the violin?"}))
    first, second = prompt(api).splitlines()[1:]
    assert first == f"- Maren: {VIOLIN}"
    assert (BURIED in second, second[:11], second[-2:], len(second) < 650) == (True, "- Maren: … ", " …", True)


def test_an_answer_comes_with_the_question_that_matches(api):
    api.put_chat(tale({5: "Who holds the customs key?", 6: "Old Pell, since spring.", -1: "We need that customs key."}))
    assert "Maren: Old Pell, since spring." in recalled(api)


@pytest.mark.parametrize(
    "post",
    [
        *("Good night.", "Okay.", "*I nod.*", '*I smile softly.* "Thank you, Maren."', "...", "Gute Nacht!"),
        *(
            "*Je hoche la tête.*",
            "Vale, buenas noches.",
            "Спокойной ночи.",
            "おやすみなさい。",
            "好的，晚安。",
            "잘 자요.",
        ),
    ],
)
def test_small_talk_is_recognised_in_any_language(post):
    assert is_small_talk(post, "Maren Ivo")


@pytest.mark.parametrize("post", ["The lantern?", "*I draw the pistol.*", "Wo ist der Schlüssel?", "鍵はどこ", "Pell!"])
def test_a_short_sentence_with_a_subject_is_not_small_talk(post):
    assert not is_small_talk(post, "Maren Ivo")


def test_a_turn_with_nothing_in_it_recalls_nothing_and_says_so(api):
    api.put_chat(tale({4: f"It was a good night for digging. {BURIED}", -2: ASKED, -1: '*I nod.* "Good night."'}))
    found = answer(api)
    assert (found["blocks"], "greeting" in found["why_no_recall"]) == ([], True)


def test_a_question_of_common_words_is_still_about_something(api):
    api.put_chat(tale({4: "That night I swore to stay.", -1: "What did you say that night?"}))
    assert recalled(api) == ["Maren: That night I swore to stay."]


def test_it_says_why_nothing_was_recalled(api):
    api.put_chat(tale({4: BURIED, -1: "Have you seen my spyglass?"}))
    assert "shares a telling word" in answer(api)["why_no_recall"]
    assert "still in the prompt" in answer(api, visible_from=0)["why_no_recall"]
    api.configure(context={"tiers": {"recalled": {"enabled": False}}})
    assert "switched off" in answer(api)["why_no_recall"]


@pytest.mark.parametrize(
    ("told", "reply", "post"),
    [
        ("Marguerite sailed for Skerry.", "A letter came from Marguerite.", "Where did she end up?"),
        (BURIED, "I dreamt of the lantern.", "Is it still there?"),
    ],
)
def test_a_pronoun_stands_for_what_the_last_messages_named(api, told, reply, post):
    api.put_chat(tale({4: told, 10: VIOLIN, -2: reply, -1: post}))
    assert recalled(api) == [f"Maren: {told}"]


def test_an_alias_finds_what_was_said_under_the_name(api):
    api.put_chat(tale({4: "Quill keeps the boy in her scullery.", -1: "They say the Heron never forgives."}))
    assert recalled(api) == []
    add(api, tier="entities", subject="Mother Quill", type="character", aliases=["the Heron"])
    assert recalled(api) == ["Maren: Quill keeps the boy in her scullery."]


def test_another_language_is_recalled_by_its_own_stems(api):
    filler = [message(n, mes=f"Die Fähre ist zum {n}. Mal auf dem Fluss, und es regnet.") for n in range(40)]
    told = "Sie hat die Laternen unter dem Steg vergraben."
    api.put_chat(edit(edit(filler, 4, told), 39, "*Ich nicke.* Wo ist die Laterne? *Ich warte.*"))
    assert recalled(api) == [f"Maren: {told}"]


def test_facts_scenes_and_the_summary_are_recalled_by_meaning(api, by_meaning):
    api.put_chat(tale({4: HOUND, -1: "I miss my puppy."}))
    api.configure(living={"caps": {"long_term": 1}})
    only_by_recall(api)
    add(api, "Her dog is lame.", importance=1)
    add(api, "Her uncle sold his boat.", importance=3)
    add(api, "They washed a hound in the trough.", "scenes")
    add(api, f"{'The boat drifted for weeks. ' * 50}\nA dog swam out to them.\n{'The boat froze in. ' * 50}", "summary")
    api.run("index")
    found = recalled(api)
    assert {f"Maren: {HOUND}", "Her dog is lame.", "They washed a hound in the trough."} < set(found)
    assert [len(text) <= 600 for text in found if "swam" in text] == [True]
    assert "uncle" not in str(found)


def test_a_relevant_fact_is_not_dropped_while_tokens_are_free(api):
    long = [f"{'The lantern swung. ' * 25}Bell {n}." for n in range(24)]
    api.put_chat(tale(dict(enumerate(long)) | {-1: ASKED}))
    only_by_recall(api)
    add(api, BURIED)
    assert BURIED in recalled(api)


def test_a_memory_is_recalled_by_meaning_unless_sillytavern_will_insert_it(api, model, by_meaning):
    api.use(model)
    model.script = lambda _: secrets.reports([], "They took in a grey hound at the weir.", "Stray", ["weir"])
    api.put_chat(tale({2: "A stray boarded the boat at the weir.", -1: "I miss my puppy."}))
    api.run("memory", start=0, end=5)
    api.run("index")
    path, memory = f"{api.book_path()}/entries/0", api.entries()[0]
    assert "hound" not in str(recalled(api, visible_from=0))

    api.configure(context={"tiers": {"summary": {"enabled": False}}})
    assert recalled(api) == [memory["content"]]
    for change in ({"key": ["puppy"]}, {"constant": True}, {"disable": True}):
        api.send("PATCH", path, {"entry": {"key": ["weir"], "constant": False} | change})
        assert recalled(api) == [], change


def test_what_has_ended_is_left_out_and_its_replacement_recalled(api, model):
    old, new = "The signal is to knock twice on the hatch.", "Friends now whistle a reel from the towpath."
    findings = {
        "Rap two times": {"long_term": [{"text": old}]},
        "Whistle a reel": {"long_term": [{"text": new, "replaces": ["knock twice"]}]},
    }
    api.use(model)
    model.script = finds(findings)
    messages = tale({4: "Rap two times on the hatch, as our signal.", 20: "Whistle a reel instead."})
    api.put_chat(messages[:10])
    read_all(api)
    api.put_chat(edit(messages, 39, "Remind me of the signal."))
    read_all(api)
    only_by_recall(api)
    assert recalled(api) == [new]


def test_a_quote_shows_where_a_sentence_was_left_out(api, model):
    findings = {
        "Rap two times": {"long_term": [{"text": "The signal is to rap two times."}]},
        "Whistle a reel": {"long_term": [{"text": "Friends now whistle.", "replaces": ["rap two"]}]},
    }
    api.use(model)
    model.script = finds(findings)
    messages = tale({4: f"{BURIED} Rap two times. That is all.", 20: "Whistle a reel instead.", -1: ASKED})
    for count in (10, 40):
        api.put_chat(messages[:count])
        read_all(api)
    assert f"Maren: {BURIED} … That is all." in recalled(api)


@pytest.mark.parametrize(
    ("tier", "first", "second", "label"),
    [
        ("state", {"value": "under the pier"}, {"value": "in the loft"}, "(changed since: amber lantern's location) "),
        ("state", {"value": "under the pier"}, {"value": "still under the pier"}, ""),
        ("deadlines", {"in_days": 9}, {"in_days": 9, "text": "It is fetched.", "replaces": ["lantern"]}, ""),
        ("deadlines", {"in_days": 9}, {"in_days": 12, "replaces": ["lantern"]}, "(changed since: this deadline) "),
    ],
)
def test_a_quote_says_what_in_it_has_changed_since(api, model, tier, first, second, label):
    item = {"name": "amber lantern", "field": "location"} if tier == "state" else {"text": "The lantern is dug up."}
    api.use(model)
    model.script = finds({BURIED: {tier: [item | first]}, "Things move on": {tier: [item | second]}})
    messages = tale({4: BURIED, 20: "Things move on.", -1: ASKED})
    for count in (10, 40):
        api.put_chat(messages[:count])
        read_all(api)
    assert f"{label}Maren: {BURIED}" in recalled(api)


def test_a_quote_does_not_tell_of_a_change_that_is_secret(api, model):
    item, moved = {"name": "amber lantern", "field": "location"}, "The amber lantern is in the mill loft."
    api.use(model)
    later = {"state": [item | {"value": "in the mill loft"}], "long_term": [moved]}
    model.script = finds({BURIED: {"state": [item | {"value": "under the pier"}]}, "Things move on": later})
    messages = tale({4: BURIED, 21: "Things move on.", -1: ASKED})
    for count in (10, 40):
        api.put_chat(messages[:count])
        read_all(api)
    api.send("PATCH", path_of(facts(api)[0]), {"secret_to": ["Ivo"]})
    assert recalled(api) == [f"Maren: {BURIED}"]


def test_a_private_entry_stays_secret_when_an_open_fact_replaces_the_fact_that_said_the_same(api, model):
    killing, ruling = "Ivo killed Joss by kicking him off the parapet.", "The inquest ruled it an accident."
    api.use(model)
    model.script = lambda _: secrets.reports([secrets.KILLING])
    secrets.one_book(api, secrets.scene(secrets.LINES))
    api.run("memory", start=0, end=6)
    secret = {"long_term": [{"text": killing, "only_known_to": ["Ivo", "Maren"]}]}
    model.script = finds({"I killed Joss": secret, ruling: {"long_term": [{"text": ruling, "replaces": ["parapet"]}]}})
    read_all(api)
    api.put_chat(secrets.scene([*secrets.LINES, ("Odo", ruling), ("Ivo", "Good.")]), world_info="Crew")
    read_all(api)
    add(api, f"Pell made porridge. {killing}", "scenes")
    told = prompt(api, speaker="Odo", visible_from=7)
    assert ("porridge" in told, "parapet" in told) == (True, False)


def test_a_scene_that_gives_a_former_value_says_so(api, model):
    codes = {f"It is {code}": {"state": [{"name": "shed", "field": "access", "value": code}]} for code in ("417", 903)}
    api.use(model)
    model.script = finds(codes)
    messages = tale({4: "It is 417.", 20: "It is 903.", -1: "Who opened the boat shed for the piano tuner?"})
    for count in (10, 40):
        api.put_chat(messages[:count])
        read_all(api)
    add(api, scene := "The piano tuner opened the boat shed with 417.", "scenes", start=3, end=5)
    only_by_recall(api)
    assert f"(changed since: shed's access) {scene}" in recalled(api)
    assert "shed - access: 903" in prompt(api)


@pytest.mark.parametrize("aside", ["(OOC: no spiders, please.)", "((Brb, the kettle.))", "\nOOC: back in five"])
def test_an_aside_is_not_quoted_with_its_message(api, aside):
    api.put_chat(tale({5: f"{BURIED} {aside}", -1: ASKED}))
    assert recalled(api) == [f"Ivo: {BURIED}"]


@pytest.mark.parametrize(
    ("finding", "is_told"),
    [
        ({}, True),
        ({"clock": [{"days_passed": 0, "time": "dusk"}]}, False),
        ({"long_term": [{"text": "Odo forged a seal.", "secret": True, "only_known_to": ["Odo", "Ivo"]}]}, False),
    ],
)
def test_a_silent_member_may_have_left_if_time_moves_on_or_a_secret_is_told(api, model, finding, is_told):
    messages = spoken("Maren", "Ivo", "Odo", "Ivo", "Odo", "Pell", "Maren", *["Ivo", "Pell"] * 16, "Ivo")
    for position, text in {2: BURIED, 4: "*He whispers.* I forged a seal.", 39: ASKED}.items():
        messages = edit(messages, position, text)
    api.use(model)
    model.script = finds({"forged": finding})
    api.put_chat(messages)
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    read_all(api)
    assert BURIED in prompt(api, speaker="Odo.png")
    assert (BURIED in prompt(api, speaker="Maren.png")) is is_told


@pytest.mark.parametrize(
    ("position", "said", "days", "expected"),
    [
        (2, BURIED, 1, ["Maren", "Pell"]),
        (2, BURIED, 0, []),
        (2, f'*Pell holds the spade.* "{BURIED} Tell Maren."', 1, ["Maren"]),
        (9, f"The next morning: {BURIED}", 1, []),
    ],
)
def test_a_fact_is_hearsay_only_for_those_who_were_plainly_not_there(api, model, position, said, days, expected):
    messages = spoken("Odo", "Ivo", "Odo", "Ivo", "Maren", "Ivo", "Pell", "Ivo", "Maren", "Odo", "Ivo")
    api.use(model)
    step = {"days_passed": days, "time": "dawn"}
    model.script = finds({BURIED: {"long_term": ["A lantern lies in the sand."]}, "Am Morgen": {"clock": [step]}})
    api.put_chat(edit(edit(messages, position, said), 4, "Am Morgen."))
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))
    read_all(api)
    hearsay = [name for name in CREW if "not witnessed" in prompt(api, speaker=f"{name}.png", visible_from=5)]
    assert hearsay == expected


def test_the_prompt_says_that_an_injury_has_healed(api, model):
    def injuries(value):
        return {"state": [{"name": "Ivo", "field": "injuries", "value": value}]}

    api.use(model)
    model.script = finds({"I slip": injuries("a sprained wrist"), "splint comes off": injuries("")})
    messages = tale({5: "I slip and sprain my wrist.", 21: "The splint comes off."})
    for count in (10, 40):
        api.put_chat(messages[:count])
        read_all(api)
    assert "Ivo - earlier injury: healed" in prompt(api)


def test_a_passage_carries_the_day_of_the_story(api, model):
    api.use(model)
    model.script = finds({"Three days later": {"clock": [{"days_passed": 3, "time": "dawn"}]}})
    api.put_chat(tale({2: VIOLIN, 6: "Three days later, at dawn.", 8: BURIED, -1: f"{ASKED} And the violin?"}))
    read_all(api)
    assert sorted(recalled(api)) == [f"(Day 1) Maren: {VIOLIN}", f"(Day 4) Maren: {BURIED}"]


def test_earlier_chats_are_recalled_but_for_their_session_details(api):
    api.put_chat(tale({4: BURIED}))
    add(api, "The lantern's wick is damp.", "session")
    add(api, "They dug a hole for a lantern.", "scenes", start=3, end=5)
    api.put_chat(tale({-1: ASKED}, 2), "sequel")
    found = answer(api, "sequel", visible_from=0)["items"]
    assert sorted((item["text"], item["position"]) for item in found) == [
        (f"(Earlier chat) Maren: {BURIED}", None),
        ("(Earlier chat) They dug a hole for a lantern.", None),
    ]
    api.configure("sequel", living={"from_other_chats": False})
    assert recalled(api, "sequel") == []


def test_a_secret_of_an_earlier_chat_stays_with_its_audience(api):
    speakers = ["Maren", "Odo", "Ivo"] * 4
    api.put_chat(edit(edit(spoken(*speakers), 3, "Hush. My brandy is in the bilge."), 6, "We sold brandy at the fair."))
    set_cast(api, group="Crew", cards=cards(*CREW))
    add(api, "She smuggles spirits.", "session", secret_to=["Maren"], start=3, end=3)
    api.put_chat(edit(spoken("Odo", "Ivo"), 1, "Any brandy left?"), "sequel")
    set_cast(api, "sequel", group="Crew", cards=cards(*CREW))
    heard = {name: prompt(api, "sequel", speaker=name, visible_from=0) for name in CREW}
    assert [name for name, text in heard.items() if "bilge" in text] == ["Maren"]
    assert [name for name, text in heard.items() if "fair" in text] == ["Maren", "Odo"]


def test_a_private_entry_and_its_messages_reach_only_those_who_know(api, model):
    api.use(model)
    model.script = lambda _: secrets.reports()
    later = [("Odo", "The kettle is on."), ("Maren", "So it is."), ("Ivo", "Mind that parapet, and your ankle.")]
    secrets.one_book(api, secrets.scene([*secrets.LINES, *later]))
    api.run("memory", start=0, end=6)
    for entry in api.entries():
        api.send("PATCH", f"{api.book_path()}/entries/{entry['uid']}", {"entry": {"key": ["nothing"]}})
    assert "parapet" not in prompt(api, speaker="Odo", visible_from=7)
    found = [item for item in answer(api, speaker="Maren", visible_from=7)["items"] if "parapet" in item["text"]]
    assert sorted(item["spoiler"] for item in found) == [False, True]

    add(api, next(item["text"] for item in found if item["spoiler"]).partition(" [At the time")[0], character="Maren")
    assert not [text for text in recalled(api, speaker="Maren", visible_from=7) if text.startswith("[At the time")]


def test_hidden_messages_are_counted_until_the_user_has_decided(api):
    api.put_chat(hide(tale({4: BURIED, -1: ASKED}), range(30)))
    undecided = answer(api)
    assert (undecided["blocks"], undecided["hidden_left_out"]) == ([], 30)
    assert "that you hid" in undecided["why_no_recall"]
    for choice, expected in ((False, []), (True, [f"Maren: {BURIED}"])):
        api.configure(context={"recall": {"include_hidden": choice}})
        assert (recalled(api), answer(api)["hidden_left_out"]) == (expected, 0)


def test_the_limits_that_a_user_sets_hold(api):
    said = {n: f"{BURIED} Note {n}." for n in (2, 6, 10)} | {14: VIOLIN, -3: "That violin!", -1: ASKED}
    api.put_chat(tale(said))
    assert len(recalled(api)) == 3
    for choices, count in (({"recent_messages": 3}, 4), ({"passages": 2}, 2), ({"min_match": 0.99}, 0)):
        api.configure(context={"recall": choices})
        assert len(recalled(api)) == count, choices


def test_the_first_turn_after_a_start_recalls_by_meaning(api, by_meaning):
    api.send("PATCH", "/settings", {"context": {"recall": {"wait_ms": None}}})
    api.put_chat(tale({4: HOUND, -1: "I miss my puppy."}, 700))
    api.run("index")
    assert recalled(api, visible_from=690) == [f"Maren: {HOUND}"]


@pytest.mark.parametrize("how", ["delete the fact", "clear", "fresh start"])
def test_what_the_user_erased_does_not_return_through_an_earlier_chats_messages(api, model, how):
    api.use(model)
    model.script = finds({"amber": {"long_term": ["They hid a lamp."]}})
    api.put_chat(tale({4: BURIED}, 8))
    read_all(api)
    api.put_chat(tale({-1: ASKED}, 2), "sequel")
    assert BURIED in prompt(api, "sequel")
    if how == "fresh start":
        api.post("/chats/sequel/living/fresh-start")
    elif how == "clear":
        api.send("DELETE", "/chats/sequel/facts", tier="long_term")
    else:
        api.send("DELETE", path_of(facts(api)[0], "sequel"))
    assert BURIED not in prompt(api, "sequel")
