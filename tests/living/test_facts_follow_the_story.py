"""Edits, swipes, deletions, branches and undo reach living memory, and it keeps itself up to date."""

import threading

import pytest

from tests.support.chats import edit, message, story
from tests.support.extraction import add, extractions, facts, finds, held, passage_of, path_of, read_all, saying
from tests.support.models.model_server import fails, says

FINDINGS = {
    "Eelmarsh": {"long_term": ["Maren lives in Eelmarsh."], "session": ["Rain fell on Eelmarsh."]},
    "Saltby": {"long_term": [{"text": "Maren has moved to Saltby.", "replaces": ["lives in"]}]},
    "Thornwick": {"long_term": [{"text": "Maren has settled in Thornwick.", "replaces": ["lives in"]}]},
}
CHAT = saying("I am from Eelmarsh.", "Still?", "No, Saltby now.", "I see.", "Good.", "Good.")
OLD, NEW = ["Maren lives in Eelmarsh."], ["Maren has moved to Saltby."]


def begin(api, model, messages=CHAT, **living):
    api.use(model)
    api.put_chat(messages)
    api.configure(living={"window": 2} | living)
    model.script = finds(FINDINGS)


def test_a_fact_from_a_swiped_away_reply_goes_and_the_one_that_it_replaced_comes_back(either_api, model):
    begin(either_api, model)
    read_all(either_api)
    assert held(either_api) == NEW

    for changed in (edit(CHAT, 2), CHAT[:2] + CHAT[3:]):
        either_api.put_chat(changed)
        assert held(either_api) == OLD
        either_api.put_chat(CHAT)
        assert held(either_api) == NEW
    assert len(extractions(model)) == 3


def test_sources_move_with_their_messages(api, model):
    begin(api, model)
    read_all(api)
    api.put_chat(CHAT[:1] + CHAT[2:])
    assert [fact["sources"] for fact in facts(api, status="active")] == [[{"start": 1, "end": 1}]]


def test_a_wrong_citation_does_not_let_a_fact_outlive_its_message(api, model):
    begin(api, model)
    model.script = finds({"Eelmarsh": {"long_term": [{"text": OLD[0], "messages": [1]}]}})
    read_all(api)
    api.put_chat(edit(CHAT, 0))
    assert held(api) == []


def test_words_that_the_user_corrected_are_marked_and_not_dropped(api, model):
    begin(api, model, CHAT[:2])
    read_all(api)
    api.send("PATCH", path_of(facts(api)[0]), {"text": "Maren was born in Eelmarsh."})
    api.put_chat(edit(CHAT[:2], 0))
    assert [(fact["text"], fact["stale"]) for fact in facts(api)] == [("Maren was born in Eelmarsh.", True)]


def test_a_message_that_changes_during_the_call_is_read_again(api, model):
    begin(api, model, CHAT[:2])
    model.script = finds(FINDINGS, after=(release := threading.Event()))
    job = api.submit("extract")
    model.wait_for_calls(1)
    api.put_chat(edit(CHAT[:2], 0, "I am from Thornwick."))
    release.set()
    api.wait(job)
    assert held(api) == ["Maren has settled in Thornwick."]


def test_a_branch_knows_nothing_of_its_parents_future_nor_the_parent_of_its(either_api, model):
    api = either_api
    begin(api, model)
    read_all(api)
    api.post("/chats/tale/branches", {"id": "other", "at": 1})
    assert (held(api, chat="other"), held(api, "session", "other")) == (OLD, ["Rain fell on Eelmarsh."])

    api.put_chat(CHAT[:2] + saying("Thornwick now.", "Oh.", start=2), "other")
    assert read_all(api, "other")["windows"] == 1
    assert (held(api), held(api, chat="other")) == (NEW, ["Maren has settled in Thornwick."])

    api.put_chat(saying("Hello again."), "sequel")
    assert held(api, chat="sequel") == ["Maren has settled in Thornwick."]  # the timeline that was played last


def test_branches_stay_apart_when_their_parent_is_deleted(api, model):
    begin(api, model)
    read_all(api)
    for name, at in (("early", 1), ("late", 3)):
        api.post("/chats/tale/branches", {"id": name, "at": at})
    api.send("DELETE", "/chats/tale")
    assert (held(api, chat="early"), held(api, chat="late")) == (OLD, NEW)


def test_long_term_facts_reach_other_chats_with_the_same_card_unless_those_opt_out(api, model):
    begin(api, model)
    read_all(api)
    add(api, "Maren hates gulls.")
    for name, avatar in (("sequel", "Maren.png"), ("namesake", "Maren1.png")):
        api.put_chat(saying("Hello."), name)
        api.send("PATCH", f"/chats/{name}/cast", {"cards": [{"avatar": avatar, "name": "Maren"}]})

    assert held(api, ["long_term", "session"], "sequel") == [*NEW, "Maren hates gulls."]
    assert facts(api, chat="sequel")[0]["other_chats"] == ["tale"]
    assert held(api, chat="namesake") == []
    api.put_chat(edit(CHAT, 2))
    assert held(api, chat="sequel") == [*OLD, "Maren hates gulls."]
    api.configure("sequel", living={"from_other_chats": False})
    assert held(api, chat="sequel") == ["Maren hates gulls."]
    api.send("DELETE", "/chats/tale")
    api.configure("sequel", living={"from_other_chats": True})
    assert held(api, chat="sequel") == ["Maren hates gulls."]


def test_undo_takes_a_jobs_facts_back(api, model):
    begin(api, model)
    read_all(api, end=1)
    job = api.run("extract")
    api.wait_until_idle()
    api.act(job, "undo")
    assert (held(api), api.get("/chats/tale/living")["unread"]) == (OLD, 4)


def play(api, messages, start, end):
    for count in range(start, end + 1):
        api.put_chat(messages[:count])
        api.wait_until_idle()


def windows(model):
    return [(min(passage), max(passage)) for passage in map(passage_of, extractions(model))]


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [("low", [(0, 9)]), ("medium", [(0, 5), (6, 11)]), ("high", [(n, n + 1) for n in range(0, 12, 2)])],
)
def test_live_play_reads_every_few_replies_and_never_the_newest(api, model, frequency, expected):
    begin(api, model, story(1), enabled=True, frequency=frequency, window=None)
    play(api, story(13), 2, 13)
    assert windows(model) == expected


def test_a_chat_starts_nothing_until_told_and_then_reads_a_past_that_is_within_the_limit(api, model):
    begin(api, model, story(100), window=None)
    play(api, story(102), 101, 101)
    assert (model.calls, api.chat()["automation"]["living"]["state"]) == ([], "off")
    api.configure(living={"enabled": True, "tiers": {"summary": False}})
    play(api, story(102), 102, 102)
    assert windows(model) == [(0, 24), (25, 49), (50, 74), (75, 99), (100, 101)]


def test_an_edited_window_is_read_again_with_the_next_pass(api, model):
    begin(api, model, story(18), enabled=True, window=6)
    read_all(api)
    edited = edit(story(24), 2)
    play(api, edited, 18, 23)
    assert len(windows(model)) == 3
    play(api, edited, 24, 24)
    assert windows(model)[3:] == [(0, 5), (18, 23)]


def test_a_failure_pauses_it_until_the_user_answers(api, model):
    begin(api, model, story(1), enabled=True, window=None)
    model.script = lambda call: fails(401)
    play(api, story(12), 6, 12)
    assert (len(model.calls), api.chat()["automation"]["living"]["state"]) == (1, "paused")

    model.script = finds({})
    api.post("/chats/tale/automation/resume")
    api.wait_until_idle()
    assert windows(model)[1:] == [(0, 5), (6, 11)]


def read_only(api, action):
    view = api.post("/chats/tale/living/read-only", {"action": action})
    api.wait_until_idle()
    return view


def play_read_only(api, model):
    begin(api, model, CHAT[:2])
    read_all(api)
    read_only(api, "begin")
    model.script = finds(FINDINGS | {"now": {"session": ["They talked of moving house."]}})
    api.put_chat(CHAT)
    read_all(api)
    assert (held(api), len(held(api, "session"))) == (OLD, 2)
    assert api.get("/chats/tale/living")["read_only"] == {"start": 2, "end": 5}


def test_a_committed_read_only_window_is_read_as_if_it_had_never_been_one(api, model):
    play_read_only(api, model)
    assert read_only(api, "commit")["read_only"] is None
    assert (held(api), len(held(api, "session"))) == (NEW, 2)
    assert api.refused("POST", "/chats/tale/living/read-only", {"action": "commit"}) == "not_read_only"


def test_a_discarded_window_is_hidden_and_never_read_again(api, model):
    play_read_only(api, model)
    read_only(api, "discard")
    assert held(api, "session") == ["Rain fell on Eelmarsh."]
    assert api.get("/chats/tale/hiding")["hide"] == [{"start": 2, "end": 5}]

    api.put_chat(api.exported()[1:])
    api.put_chat(CHAT + saying("Where were we?", "Here.", start=6))  # the user shows them again
    model.calls.clear()
    read_all(api, again=True, include_hidden=True)
    model.script = lambda call: None
    api.run("memory", start=0, end=7, include_hidden=True)
    assert model.calls
    assert not any("Saltby" in call.prompt for call in model.calls)
    assert (api.get("/chats/tale/hiding")["hide"], api.gaps()) == ([], [])


def test_rewording_a_message_brings_back_nothing_that_was_replaced_or_deleted(api, model):
    begin(api, model)
    read_all(api)
    api.send("DELETE", path_of(facts(api, "session")[0]))
    api.put_chat(edit(CHAT, 0, "I come from Eelmarsh."))
    assert read_all(api)["windows"] == 1
    assert (held(api), held(api, "session"), len(facts(api))) == (NEW, [], 2)


def test_an_edit_has_the_rest_of_its_scene_read_again(api, model):
    begin(api, model, story(6))
    model.script = finds({"Line": {"scenes": [{"summary": "The ferry went to and fro."}]}})
    read_all(api)
    api.put_chat(edit(story(6), 1, "Line 1, but otherwise."))
    read_all(api)
    assert [scene["sources"] for scene in facts(api, "scenes")] == [[{"start": 0, "end": 5}]]
    assert read_all(api)["windows"] == 0


def test_what_was_typed_on_a_card_outlasts_the_cards_messages(api, model):
    begin(api, model, CHAT[:2])
    model.script = finds({"Eelmarsh": {"state": [{"name": "Maren", "field": "location", "value": "Eelmarsh"}]}})
    read_all(api)
    api.send("PATCH", path_of(facts(api, "state")[0]), {"fields": {"outfit": "oilskins"}})
    api.put_chat(edit(CHAT[:2], 0))
    assert held(api, "state") == ["Maren - outfit: oilskins"]


def test_a_discard_spares_what_was_typed_and_stops_what_is_being_written(api, model):
    play_read_only(api, model)
    add(api, "The toll is unpaid.", "arcs")
    model.answers(says("They talked of Saltby.", after=(release := threading.Event())), says("They met, and no more."))
    before, job = len(model.calls), api.submit("rolling_summary")
    model.wait_for_calls(before + 1)
    api.post("/chats/tale/living/read-only", {"action": "discard"})
    release.set()
    api.wait(job)
    assert (held(api, "arcs"), held(api, "summary")) == (["The toll is unpaid."], ["They met, and no more."])


def test_automation_starts_no_job_that_has_nothing_to_read(api, model):
    begin(api, model, story(2), enabled=True, tiers=dict.fromkeys(["session", "scenes", "state"], False))
    read_all(api)
    read_only(api, "begin")
    play(api, story(12), 11, 12)
    assert len(api.items("/jobs", kind="extract")) == 1


def test_automation_goes_on_from_the_last_whole_pass(api, model):
    inserted = [*story(3), message(99), *story(7, 3)]
    begin(api, model, story(10), enabled=True, window=None)
    api.configure(living={"enabled": False})
    api.put_chat(inserted)
    read_all(api)
    api.put_chat(inserted + story(4, 10))
    read_all(api, tiers=["profiles"], again=True)
    api.configure(living={"enabled": True})
    play(api, inserted + story(6, 10), 17, 17)
    assert windows(model)[2:] == [(11, 16)]


def test_automation_reads_the_end_of_a_long_backlog_and_asks_about_the_rest(api, model):
    begin(api, model, story(300), window=None, tiers={"summary": False})
    read_all(api, end=9)
    api.configure(living={"enabled": True})
    play(api, story(300), 300, 300)
    assert windows(model)[1:] == [(275, 299)]
    [part] = api.chat()["automation"]["backlog"]["parts"]
    assert (part["kind"], part["start"], part["end"], part["estimate"]["calls"]) == ("extract", 10, 274, 11)


def test_the_summary_after_a_fresh_start_leaves_the_erased_story_out(api, model):
    begin(api, model)
    api.post("/chats/tale/living/fresh-start")
    api.put_chat(CHAT + saying("A new day.", "So it is.", start=6))
    api.run("rolling_summary")
    assert "A new day." in model.calls[-1].prompt
    assert "Saltby" not in model.calls[-1].prompt


def test_a_typed_fact_is_marked_and_kept_when_its_message_is_edited(api, model):
    begin(api, model, story(4))
    add(api, "Maren hates gulls.", start=2, end=3)
    api.put_chat(edit(story(4), 2))
    assert [(fact["text"], fact["stale"]) for fact in facts(api)] == [("Maren hates gulls.", True)]


def test_an_entry_that_outlasts_a_discarded_window_is_stale(api, model):
    play_read_only(api, model)
    api.post("/chats/tale/clips", {"title": "The move", "text": "To Saltby.", "position": 3})
    read_only(api, "discard")
    assert api.stale() == [0]
