"""Version 0.1.0 pooled the facts of all chats with a card, and gave each member of a group a copy.

That version wrote `stories.db`. `stories-told.json` holds what it told each speaker, and the other chats it came from.
Ivo played "first", "second", its branch, "third", two groups and a chat with Odo, and left another at its
greeting. Zed played "other persona".
"""

import json

import pytest

from tests.compatibility.old_databases import copy_at_first_schema
from tests.compatibility.record import RELEASES
from tests.support.casts import CREW
from tests.support.extraction import facts, held, path_of, prompt_for, read_all, saying
from tests.support.furnished import fenced_service
from tests.support.narration import canon, summary

TOLD = json.loads((RELEASES / "0.1.0" / "stories-told.json").read_bytes())
IN_ORDER = ["first", "second", "second, otherwise", "third", "crew", "Odo alone", "greeting", "other crew"]


@pytest.fixture
def api(tmp_path, model, database_url):
    copy_at_first_schema(RELEASES / "0.1.0" / "stories.db", database_url, tmp_path)
    with fenced_service(tmp_path, model, database_url) as api:
        api.use(model)
        yield api


def test_each_chat_is_told_what_its_own_and_earlier_chats_told_it(api, model):
    for at, chat in enumerate(IN_ORDER):
        for speaker, items in TOLD[chat].items():
            prompt = prompt_for(api, speaker or None, chat)
            owed = [item["line"] for item in items if set(item["from"]) <= set(IN_ORDER[:at])]
            if chat != "first":  # the canon no longer says what a later chat has replaced
                owed = [line.removesuffix(" Maren lives at the weir.") for line in owed]
            assert owed and [line for line in owed if line not in prompt] == [], (chat, speaker)
            assert "starship" not in prompt and "grey heron" not in prompt and "two shillings" not in prompt
        if chat != "greeting":
            read_all(api, chat)
    assert model.calls == []
    assert held(api, chat="other persona") == ["Maren hates gulls.", "Maren pilots the starship Vega."]
    assert "Maren lives at the weir." in held(api, chat="first") and "moved" not in prompt_for(api, chat="first")
    assert "sold her ferry" not in prompt_for(api, chat="second")
    assert (summary(api, "first")["through"], canon(api, chat="first")["stale"]) == (3, False)
    assert held(api, "entities", "crew") == ["Saltby", "The Heron"]

    assert prompt_for(api, "Wren", "other crew") == ""

    api.put_chat(saying("Hello."), "new")
    assert api.chat("new")["continues"] == "third"


def test_the_members_copies_become_one_fact(api):
    [flood] = facts(api, chat="crew", q="estuary")
    assert (flood["witnesses"], flood["character"]) == (["Maren", "Odo"], "group:Ferry Crew")
    api.send("DELETE", path_of(flood, "crew"))
    prompts = {name: prompt_for(api, name, "crew") for name in CREW}
    assert not any("estuary" in prompt or "hearth" in prompt for prompt in prompts.values())
    assert ["rudder" in prompts[name] for name in CREW] == [False, True, True]
    assert ["Terns" in prompts[name] for name in CREW] == [False, False, True]
