import pytest

from tests.books.activation.world_info_cases import ABSENT, CASES, GATE, LONG, TALE, as_book, lore
from tests.support.chats import fixture, hide, message

PATH = "/chats/tale/activation"


def ask(api, *book, messages=TALE, **question):
    """About the first entry of `book`."""
    api.send("PUT", "/books/world", as_book(book))
    api.put_chat(messages, world_info="world")
    return api.get(PATH, uid=0, **question)


def codes(problems):
    return [problem["code"] for problem in problems]


@pytest.mark.parametrize(("book", "question", "blockers"), CASES.values(), ids=CASES)
def test_sillytaverns_rules(api, book, question, blockers):
    report = ask(api, *book, **question)
    assert (report["activates"], codes(report["blockers"])) == (not blockers, blockers)


def test_the_report_says_what_triggered_the_entry_or_what_would(api):
    assert ask(api, lore("moon", "pell"))["summary"] == "It activates on 'pell'."
    assert ask(api, lore("odo"), GATE)["summary"] == "It activates by recursion: 'Gate' mentions 'odo'."

    report = ask(api, lore("lantern", "toll", "pell", "/(/", caseSensitive=True, vectorized=True))
    assert "message 18" in report["blockers"][0]["hint"]
    assert "scan depth of 3" in report["blockers"][0]["hint"]
    assert codes(report["notes"]) == ["vectorized"]
    problems = [codes(keyword["problems"]) for keyword in report["keywords"]]
    assert problems == [[], ["inside_a_word"], ["other_case"], ["regex_invalid"]]


def test_fields_of_the_wrong_type_are_read_as_absent(api):
    assert ask(api, lore(7, "pell", scanDepth="x", triggers=3, characterFilter=[], order=None, group=1))["activates"]


def test_chance_is_noted_and_blocks_nothing(api):
    report = ask(api, lore("pell", useProbability=True, probability=30, group="a, b"), GATE | {"group": "b"})
    assert (report["activates"], codes(report["notes"])) == (True, ["probability", "inclusion_group"])


def test_hidden_messages_are_neither_scanned_nor_counted(api):
    messages = hide(TALE, {19, 20})
    assert ask(api, lore("lantern"), messages=messages)["activates"]
    assert codes(ask(api, lore("pell", delay=20), messages=messages)["blockers"]) == ["delay", *ABSENT]


def test_a_book_counts_only_if_sillytavern_has_it_switched_on(api):
    api.send("PUT", "/books/world", as_book([lore("pell")]))
    api.put_chat(TALE, STMemoryBooks={"manualLorebook": "world"})
    assert codes(api.get(PATH, uid=0)["blockers"]) == ["book_not_bound"]
    assert api.get(PATH, uid=0, active_books=["unsent", "world"])["activates"]


def test_a_character_filter_goes_by_the_cards_file(api):
    entry = lore(constant=True, characterFilter={"names": ["Maren1"]})
    messages = [message(0, original_avatar="Maren1.png"), message(2, name="Odo", original_avatar="Odo.png")]
    assert not ask(api, entry, messages=messages)["activates"]
    for speaker in ("Maren", "maren", "Maren1", "Maren1.png"):
        assert api.get(PATH, uid=0, speaker=speaker)["activates"], speaker
    assert not api.get(PATH, uid=0, speaker="Odo.png")["activates"]


def test_a_solo_chats_card_is_known_by_its_file_and_its_name(api):
    ask(api, lore("{{char}}", characterFilter={"names": ["ferry girl"]}))
    api.configure(cast={"cards": [{"avatar": "ferry girl.png", "name": "Maren"}]})
    for speaker in ({}, {"speaker": "ferry girl.png"}, {"speaker": "ferry girl"}, {"speaker": "MAREN"}):
        assert api.get(PATH, uid=0, **speaker)["activates"], speaker


def test_the_budget_and_the_scan_are_sillytaverns_own_unless_others_are_given(api):
    def blockers(**question):
        return codes(api.get(PATH, uid=0, **question)["blockers"])

    assert ask(api, lore("pell"), LONG | {"order": 200})["activates"]
    api.configure(narration={"context_tokens": 400})
    assert "budget of 100 tokens" in api.get(PATH, uid=0)["blockers"][0]["message"]
    api.configure(world_info={"budget_percent": 100})
    assert blockers() == []
    api.configure(world_info={"budget_cap": 50})
    assert (blockers(), blockers(budget=1000)) == (["over_budget"], [])
    api.configure(world_info={"budget_cap": 0, "case_sensitive": True})
    assert (blockers(), blockers(case_sensitive=False)) == (ABSENT, [])


def test_a_memory_that_the_head_tells_whole_is_not_inserted_and_does_not_recurse(api, model):
    api.use(model)
    api.put_chat(12)
    api.run("memory", start=0, end=4)
    api.send("PUT", api.book_path(), {"entries": {"1": lore("happened", uid=1)}})
    api.configure(living={"enabled": True})
    assert api.get(PATH, uid=0)["activates"] and api.get(PATH, uid=1)["activates"]

    context = api.post("/chats/tale/context", {"visible_from": 5})
    report = api.get(PATH, uid=0)
    assert [each["uid"] for each in context["told_entries"]] == [0]
    assert codes(report["blockers"]) == ["told_in_head"] and "story so far" in report["summary"]
    assert codes(api.get(PATH, uid=1)["blockers"]) == ABSENT
    assert api.get(PATH, uid=0, at=6)["activates"]

    api.send("PATCH", api.entry_path(0), {"entry": {"content": "It went otherwise."}})
    assert api.get(PATH, uid=0)["activates"]


def test_keywords_are_held_against_the_sources_and_the_whole_chat(api, model):
    api.use(model)
    api.put_chat(TALE)
    api.run("memory", start=10, end=18)
    api.send("PATCH", api.entry_path(0), {"entry": {"key": ["lantern", "betrayal", "Pell", "Maren"]}})

    keywords = api.get(PATH, uid=0)["keywords"]
    assert [(k["in_sources"], k["last_seen"], k["fire_rate"], codes(k["problems"])) for k in keywords] == [
        (True, 18, 0.1, []),
        (False, None, 0, ["not_in_sources"]),
        (False, 20, 0.05, ["not_in_sources"]),
        (True, 20, 1, ["fires_too_often"]),
    ]

    clip = api.wait(api.submit("topical_clip", topic="light", keywords=["lantern", "Pell"]), "needs_review")
    api.act(clip, "review", {"decision": "approve"})
    assert [keyword["in_sources"] for keyword in api.get(PATH, uid=1)["keywords"]] == [True, False]

    api.put_chat(TALE[:10] + TALE[19:], force=True)
    assert "sources_gone" in codes(api.get(PATH, uid=0)["blockers"])


def test_every_entry_of_a_real_book_gets_an_answer(api):
    name = api.put_chat(fixture("chat-solo.jsonl"))["book"]
    api.send("PUT", api.book_path(), fixture("lorebook-stmb.json"))
    reports = [api.get(PATH, uid=entry["uid"]) for entry in api.entries()]
    assert {report["book"] for report in reports} == {name}
    assert reports[7]["summary"] == "It is always active."
    assert any("in favour of a summary" in blocker["message"] for report in reports for blocker in report["blockers"])


def test_a_runaway_regex_key_is_stopped_and_named(api):
    ask(api, lore("pell"), lore("/a!/"), lore("x"), lore("/a+/"), messages=[message(0, mes="a" * 60 + "!")])
    api.send("PATCH", api.entry_path(2), {"entry": {"key": ["/(a+)+$/"]}})
    assert api.refused("GET", PATH, uid=0) == "regex_timeout"
    assert "/(a+)+$/" in api.last_error["message"]


def test_bad_questions_are_refused_and_an_empty_chat_is_answered(api):
    assert codes(ask(api, lore("pell"), messages=[])["blockers"]) == ABSENT
    assert api.refused("GET", PATH, uid=5) == "entry_not_found"
    assert api.refused("GET", PATH, uid=0, book="none") == "book_not_found"
    api.put_chat(3)
    assert api.refused("GET", PATH, uid=0, at=3) == "range_outside_chat"
    api.refused("GET", PATH, uid=0, scan_depth=-1)
    assert "scan_depth" in api.last_error["fields"][0]["path"]
