"""Slash commands, macros and the profiles offered for SillyTavern's connections."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.support.extension import begin, eventually, in_session, synced
from tests.support.models.model_server import says

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]


def finish(tab, api, command):
    return api.wait({"id": tab.run(command)})


def expand(tab, text):
    return tab.evaluate("st.substituteParams(arg)", text)


def test_memories_and_the_boundary(tab, api):
    chat = begin(tab, "commanded", 12)
    assert tab.run("/stmb-highest") == "-1"
    finish(tab, api, "/scenememory 0-1")
    finish(tab, api, "/stmb-catchup interval=2 start=2 end=5")
    assert tab.run("/lw-highest") == "5"
    tab.run("/lw-set-highest 8")
    finish(tab, api, "/lw-nextmemory")
    assert api.ranges(chat) == [(0, 1), (2, 3), (4, 5), (9, 11)]
    tab.run("/stmb-set-highest none")
    assert api.chat(chat)["highest_processed"] is None

    eventually(lambda: expand(tab, "{{memtier0}} {{lw-memtier0}} {{memclips}}"), "4 4 0")
    begin(tab, "uncounted", 2)
    assert expand(tab, "{{memtier0}}") == "0"

    tab.tavern.model.hold()
    job = {"id": tab.run("/nextmemory")}
    assert tab.run("/stmb-stop") == "1"
    api.wait(job, "canceled")


def test_side_prompts_take_a_name_macros_and_a_range(tab, api):
    begin(tab, "tracked", 6)
    api.send("PUT", "/side-prompts/bond", {"name": "Bond 1-2", "prompt": "Track {{npc}} and {{other npc}}."})
    api.send("PUT", "/side-prompt-sets/pass", {"name": "Bond Pass", "rows": [{"prompt": "bond"}]})
    model = tab.tavern.model
    model.script = lambda call: says("They get along.")

    finish(tab, api, """/sideprompt "bond 1-2" {{npc}}="Old 'Salt' 3-4" {{other npc}}=Ivo 1-2""")
    assert "Track Old 'Salt' 3-4 and Ivo." in model.calls[-1].prompt
    assert model.calls[-1].lines == [1, 2]
    finish(tab, api, '/sideprompt-macroset Bond Pass {{npc}}="{{char}}" {{other npc}}="the gull"')
    assert "Track Maren and the gull." in model.calls[-1].prompt

    tab.run("/sideprompt-on all")
    tab.run('/sideprompt-off "Bond 1-2"')
    assert [prompt["key"] for prompt in api.items("/side-prompts") if not prompt["enabled"]] == ["bond"]


def test_a_mistake_is_explained_and_stops_the_script(tab, api):
    begin(tab, "mistaken", 4)
    for command, words in {
        "/creatememory": "Mark the start and the end",
        "/scenememory 3-1": "ends before it starts",
        "/scenememory 2-40": "40",
        "/stmb-catchup start=0": "interval=40",
        '/sideprompt "<i>Nobody</i>"': "no Side Prompt “<i>Nobody</i>”",
        '/sideprompt "Nobody" npc=3': "“npc=3” is neither",
    }.items():
        tab.run(f"{command} | /setvar key=went on")
        expect(tab.toasts("error").last).to_contain_text(words)
    expect(tab.toasts("error")).to_have_count(6)
    assert not tab.run("/getvar went")
    assert not api.items("/jobs")


def test_saved_connections_and_a_text_completion_server_are_offered(tab, api, model):
    chat = begin(tab, "offered", 8)
    tab.run("/profile-create Spare")
    current, spare = in_session(tab, "session.connections()")
    assert (current["name"], spare["name"]) == ("Current SillyTavern Settings", "Spare")
    tab.save_settings()
    api.send("PUT", "/profiles/spare", spare["profile"])
    api.run("memory", chat, profile="spare", start=0, end=3)

    tab.run(f"/api-url api=llamacpp connect=false quiet=true {model.url.removesuffix('/v1')}")
    tab.evaluate("void $('#textgen_type').val('llamacpp').trigger('change')")
    tab.evaluate("void $('#main_api').val('textgenerationwebui').trigger('change')")
    local = in_session(tab, "session.connections()")[0]
    tab.run("/api-url api=ollama connect=false quiet=true " + model.url.removesuffix("/v1"))
    tab.evaluate("void $('#textgen_type').val('ollama').trigger('change')")
    ollama = in_session(tab, "session.connections()")[0]["profile"]
    assert (ollama["provider"], f"{ollama['base_url']}/v1") == ("ollama", model.url)
    tab.run("/api quiet=true custom")
    api.send("PUT", "/profiles/local", local["profile"])
    api.run("memory", chat, profile="local", start=4, end=7)
    assert [call.path for call in model.calls if "messages" in call.body] == ["/v1/chat/completions"]


def test_memory_books_keeps_its_names_and_double_automation_is_pointed_out(tavern, new_tab, api):
    """It is known by its manifest alone, so a folder with that manifest stands in for it."""
    folder = tavern.extension_folder.with_name("their-folder")
    folder.mkdir()
    try:
        (folder / "manifest.json").write_text(json.dumps({"display_name": "Memory Books", "loading_order": 999}))
        tab = new_tab()
        chat = begin(tab, "shared", 4)
        commands = tab.evaluate("Object.keys(st.SlashCommandParser.commands)")
        assert "lw-creatememory" in commands
        assert not {"creatememory", "stmb-stop"} & set(commands)
        assert expand(tab, "{{memside}} {{lw-memside}}") == "{{memside}} 0"

        tab.evaluate("st.extensionSettings.STMemoryBooks = {moduleSettings: {autoSummaryEnabled: true}}")
        api.configure(chat, auto_memory={"enabled": True})
        synced(tab)
        expect(tab.toasts("warning")).to_contain_text(["saved twice"])
        assert not tab.errors
    finally:
        shutil.rmtree(folder)
