"""Taking over what Smart Memory has stored."""

import json

from tests.support.chats import chat_file, edit, story
from tests.support.extraction import facts
from tests.support.narration import canon, change, summary, sums_up
from tests.support.smart_memory import CHAT, MAREN, MESSAGES, after, memory, settings_file


def lines(api, tier, chat="tale", **query):
    return {fact["line"]: fact["status"] for fact in facts(api, tier, chat, **query)}


def outcomes(report):
    return [(item["key"], item["outcome"]) for item in report["items"]]


def test_a_chat_brings_every_kind_of_record_when_it_first_arrives(either_api):
    api = either_api
    api.put_chat(MESSAGES, smartMemory=CHAT)

    assert lines(api, "session") == {"The rope is frayed.": "retired", "The rope is mended.": "active"}
    assert facts(api, "session")[0]["entities"] == ["McRae's Rope"]
    assert lines(api, "scenes") == {"They set out.": "active"}
    arcs = {arc["text"]: (arc["status"], arc["character"], arc["resolution"]) for arc in facts(api, "arcs")}
    assert arcs == {
        "Who cut it?": ("active", None, ""),
        "The old debt.": ("active", "Maren", ""),
        "Where is the oar?": ("resolved", None, "It was in the reeds."),
    }
    assert list(lines(api, "profiles")) == ["Maren - character state: Wary.; world state: Fog."]
    assert list(lines(api, "state")) == ["McRae's Rope - condition: wet", "Ivo - carrying: a lamp"]
    [secret] = facts(api, "knowledge")
    assert (secret["line"], secret["sources"]) == ("Maren is hiding from Ivo: the leak", [{"start": 1, "end": 2}])
    assert list(lines(api, "repair")) == ["The ferry is green."]
    assert summary(api).items() >= {"text": "Theirs", "through": 11, "stale": False}.items()
    assert outcomes(api.post("/chats/tale/smart-memory")) == [("tale", "unchanged")]


def test_what_was_imported_follows_the_story(api, model):
    api.use(model)
    api.put_chat(MESSAGES, smartMemory=CHAT)
    api.put_chat(MESSAGES[:10], "fork", smartMemory=CHAT, main_chat="tale")
    assert lines(api, "session", "fork") == {"The rope is frayed.": "active"} and not summary(api, "fork")["text"]

    api.put_chat(edit(MESSAGES, 4), smartMemory=CHAT)
    assert summary(api).items() >= {"text": "Theirs", "stale": True}.items()

    api.put_chat(MESSAGES, smartMemory=CHAT)
    model.script = sums_up
    api.run("rolling_summary", from_scenes=True)
    assert summary(api).items() >= {"text": "Theirs 12-19", "stale": False}.items()


def test_a_later_state_is_taken_on_request_without_undoing_changes_made_here(api):
    api.put_chat(MESSAGES)
    assert api.refused("POST", "/chats/tale/smart-memory") == "nothing_to_import"
    api.put_chat(MESSAGES, smartMemory=CHAT | {"freshStart": True, "readOnlyStartIndex": 16})
    assert not facts(api, "session")
    api.post("/chats/tale/smart-memory")
    assert api.get("/chats/tale/living")["read_only"] == {"start": 16, "end": 19}

    change(api, summary(api)["fact"], text="Mine")
    api.send("DELETE", f"/chats/tale/facts/{facts(api, 'scenes')[0]['id']}")
    solved = [{"arc": "Who cut it?", "summary": "Ivo did.", "ts": after(19)}]
    api.put_chat(MESSAGES, smartMemory=CHAT | {"summary": "Newer", "arcSummaries": solved})
    report = api.post("/chats/tale/smart-memory")

    assert outcomes(report) == [("tale", "updated")] and report["warnings"][0]["code"] == "not_carried_over"
    assert lines(api, "arcs")["Who cut it?"] == "resolved"
    assert summary(api)["text"] == "Mine" and not facts(api, "scenes")


def test_a_characters_store_reaches_their_chats_with_its_chains(api):
    file = settings_file({"Maren": MAREN, "Odo": {"memories": [memory("o1", "Odo rows.")]}})
    report = api.post("/import", file | {"avatars": {"Odo": "odo-2.png"}})
    assert report["type"] == "smart-memory" and outcomes(report) == [("Maren", "added"), ("odo-2", "added")]
    api.put_chat(MESSAGES, smartMemory=CHAT)

    town, quay, aboard, afloat = facts(api, "long_term")
    assert (town["replaced_by"], quay["replaced_by"]) == (quay["id"], aboard["id"])
    assert aboard.items() >= {"importance": 3, "confidence": 0.9, "entities": ["Maren"], "by_user": False}.items()
    assert afloat.items() >= {"type": "preference", "expiry": "session", "contradicted_by": [aboard["id"]]}.items()
    assert list(lines(api, "long_term", status="deleted")) == ["Maren has a dog."]
    assert canon(api)["text"] == "She was born aboard."
    assert [arc["text"] for arc in facts(api, "arcs")].count("The old debt.") == 1
    assert outcomes(api.post("/import", settings_file({"Maren": MAREN}))) == [("Maren", "unchanged")]


def test_settings_are_taken_where_none_has_been_chosen_here(api):
    api.send("PATCH", "/settings", {"living": {"tiers": {"arcs": True}}})
    theirs = {"scene_enabled": False, "arcs_enabled": False, "compaction_threshold": 60, "canon_depth": -3}
    theirs |= {"longterm_position": 1, "longterm_role": 1, "longterm_inject_budget": 640, "embedding_key": "sk-1"}

    report = api.post("/import", {"smart_memory": theirs | {"longterm_template": "Past: {{memories}}"}})

    settings = api.get("/settings")
    assert settings["living"]["tiers"] == {"arcs": True, "scenes": False} and not settings["living"]["enabled"]
    assert settings["narration"]["summary"]["threshold"] == 60
    placed = {"position": "in_chat", "role": "user", "budget": 640, "template": "Past: {{text}}"}
    assert settings["context"]["tiers"]["long_term"].items() >= placed.items()
    assert [warning["code"] for warning in report["warnings"]] == ["item_skipped", "not_carried_over"]
    assert "sk-1" not in json.dumps(report)


def test_a_bad_record_is_dropped_and_reported(api):
    odd = memory("s3", "Kept \ud83d\0.", type=[], importance="9", confidence=7, ts=1e300, source_messages=[[99, 3], {}])
    bad = {
        "sessionMemories": [7, memory("s1", ""), memory("s2", "x" * 100_001), odd],
        "sceneHistory": "none",
        "profiles": {"Maren": {}},
        "epistemic_knowledge": [{"type": "guesses", "subject": "Ivo", "content": "the way"}],
        "summary": ["no"],
        "moods": [1],
    }

    report = api.post("/import", chat_file(story(4), smartMemory=bad), name="tale.jsonl")

    assert [warning["code"] for warning in report["warnings"]] == ["item_skipped"] * 7 + ["not_carried_over"]
    assert report["items"][1].items() >= {"type": "memories", "outcome": "added", "records": 1}.items()
    assert "sessionMemories[1]" in report["warnings"][1]["message"]
    [kept] = facts(api, "session")
    assert kept.items() >= {"text": "Kept \ufffd\ufffd.", "type": "detail", "importance": 3, "confidence": 1}.items()
