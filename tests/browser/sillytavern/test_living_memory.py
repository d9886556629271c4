"""Living memory in real SillyTavern: what reaches the role-play model, for whom, and when the service is away."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, eventually, jobs, synced
from tests.browser.support.tavern import PATIENCE
from tests.support.api import segment
from tests.support.chats import chat_file, message, records, story
from tests.support.extraction import add, finds, held, parts_of, saying
from tests.support.hosting.service import kill
from tests.support.models.model_server import says

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

EELS = "Maren fears eels."
MACRO_LIKE = r"The door says {{user}}, <USER> and \{ {{setvar::opened::yes}}."
SECRETS = {"Alba": "the forged letter", "Bram": "the stolen oar"}


@pytest.fixture
def api(service, model):
    client = service.new_workspace()
    with client.http:
        client.use(model)
        yield client


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    """With a group of two, whose cards place some blocks themselves."""
    for name in SECRETS:
        places = {"description": "<mind>{{smartmemory-epistemic}}</mind>", "mes_example": "{{char}}: ({{lw-arcs}})"}
        tavern.post("/api/characters/create", ch_name=name, first_mes="Well met.", **places)
    tavern.post("/api/groups/create", name="Duo", members=["Alba.png", "Bram.png"], chat_id="duo", chats=["duo"])
    tavern.link_extension()
    return new_tab()


def wait_for_context(tab, seconds):
    tab.evaluate("st.extensionSettings.lorewright_chat = {contextWait: arg}", seconds)


def dialog(tab, title):
    return tab.page.get_by_role("dialog", name=title)


def open_duo(tab, api):
    lines = [message(0, name="Alba", original_avatar="Alba.png"), message(1)]
    tab.tavern.post("/api/chats/group/save", id="duo", chat=records(chat_file(lines, tainted=True)), force=True)
    tab.open_group("Duo")
    chat = synced(tab)
    for name, secret in SECRETS.items():
        add(api, secret, "knowledge", chat, type="hiding", subject=name, target="Ivo")
    return chat


def secrets_told(tab, command):
    prompt = tab.reply_to(command).prompt
    return [name for name, secret in SECRETS.items() for _ in range(prompt.count(secret))]


def turn_of(name):
    return f"/trigger await=true {name}"


def test_a_fact_from_one_chat_reaches_the_prompt_of_a_new_one(tab, api, model):
    model.script = finds({"eels": {"long_term": [EELS]}})
    chat = begin(tab, "First", saying("I fear eels, Ivo.", "Then stay aboard.", "I shall."))
    tab.run("/sm-extract")
    api.wait_until_idle()
    assert held(api, chat=chat) == [EELS]

    tab.run("/newchat")
    assert EELS in tab.say("Fancy a swim?").prompt

    new = api.chat(synced(tab))
    assert new["id"] != chat
    assert new["settings"]["narration"]["context_tokens"] == 16000 - 300
    jobs(tab)
    expect(tab.page.get_by_role("group", name="Last turn's tokens")).to_contain_text("Long-term")


def test_blocks_go_to_their_places_word_for_word_in_every_kind_of_generation(tab, api):
    chat = begin(tab, "Placed", 5)
    add(api, EELS, chat=chat)
    add(api, MACRO_LIKE, "session", chat)
    api.configure(chat, context={"tiers": {"session": {"depth": 2, "role": "user"}}})
    asked = []
    tab.page.route("**/context", lambda route: (asked.append(route.request.post_data_json), route.continue_()))

    sent = tab.say("Knock.").body["messages"]
    assert EELS in sent[1]["content"]
    assert (sent[-3]["role"], MACRO_LIKE in sent[-3]["content"]) == ("user", True)
    for command in ("/swipe await=true", "/continue await=true", "/gen Describe the door."):
        assert MACRO_LIKE in tab.reply_to(command).prompt
    assert not tab.run("/getvar opened")
    assert [(one["visible_from"], one["swiping"]) for one in asked] == [(0, False), (0, True), (0, False), (0, False)]

    api.configure(chat, context={"unified": {"enabled": True, "position": "before_prompt"}})
    first, *rest = tab.say("Again.").body["messages"]
    assert EELS in first["content"] and MACRO_LIKE in first["content"]
    assert "eels" not in json.dumps(rest)


def test_tool_calls_do_not_shift_the_first_visible_message(tab, api):
    invocation = {"id": "1", "name": "roll", "parameters": "{}", "result": "6"}
    rolls = [message(n, is_system=True, extra={"tool_invocations": [invocation]}) for n in (1, 2)]
    too_long = message(3, mes="The tide turns. " * 5000)
    chat = begin(tab, "Tools", [message(0), *rolls, too_long, *(message(n) for n in range(4, 9))])
    add(api, EELS, chat=chat)
    tab.evaluate("st.chatCompletionSettings.function_calling = true")
    with tab.page.expect_request("**/context") as asked:
        prompt = json.dumps(tab.say("Knock.").body)
    tab.evaluate("st.chatCompletionSettings.function_calling = false")
    assert "Line 4." in prompt and "The tide turns." not in prompt
    assert asked.value.post_data_json["visible_from"] == 4


def test_a_passage_that_has_left_the_prompt_is_recalled_for_those_who_want_that(tab, api):
    old = "The brass key lies under the third lantern."
    filler = [message(n, mes=f"Line {n}. " + "The tide turns. " * 250) for n in range(2, 30)]
    chat = begin(tab, "Long", [message(0), message(1, mes=old), *filler])
    api.run("index", chat)
    api.configure(chat, context={"recall": {"wait_ms": 10_000}})
    assert old not in tab.say("Where is the brass key? Under which lantern?").prompt

    api.configure(chat, context={"tiers": {"recalled": {"enabled": True}}})
    synced(tab)
    prompt = tab.reply_to("/swipe await=true").prompt
    assert prompt.count(old) == 1 and "Line 2." not in prompt


def test_text_completion_gets_blocks_and_forced_macros(tab, tavern, api):
    chat = begin(tab, "Texted", 3)
    add(api, MACRO_LIKE, chat=chat)
    add(api, "Who cut the rope?", "arcs", chat)
    tavern.model.pages["/v1/completions"] = {"choices": [{"text": "Aye."}]}
    settings = "st.powerUserSettings.context"
    usual = tab.evaluate(f"{settings}.story_string")
    try:
        tab.run(f"/api quiet=true generic | /api-url quiet=true api=generic {tavern.model.url}")
        tab.page.wait_for_function("SillyTavern.getContext().onlineStatus !== 'no_connection'")

        def prompt():
            tab.run("/trigger await=true")
            return [call.body["prompt"] for call in tavern.model.visits if call.path == "/v1/completions"][-1]

        injected = prompt()
        assert injected.index(MACRO_LIKE) < injected.index("Line 0.") < injected.index("Who cut the rope?")

        api.configure(chat, context={"force_macros": True})
        tab.evaluate(f"{settings}.story_string = arg", "<memory>{{smartmemory-longterm}}</memory>")
        forced = prompt()
        assert f"{MACRO_LIKE}</memory>" in forced and "Who cut the rope?" not in forced
    finally:
        tab.evaluate(f"{settings}.story_string = arg", usual)
        tab.run("/api quiet=true custom")
        tab.page.wait_for_function("SillyTavern.getContext().onlineStatus !== 'no_connection'")


def test_a_members_secret_stays_out_of_anothers_prompt_and_goes_where_the_card_says(tab, api):
    chat = open_duo(tab, api)
    add(api, "Who cut the rope?", "arcs", chat)

    prompt = tab.reply_to(turn_of("Alba")).prompt
    assert f"{SECRETS['Alba']}</mind>" in prompt and SECRETS["Bram"] not in prompt
    assert prompt.count("Who cut the rope?") == prompt.count("Who cut the rope?)") == 1
    assert secrets_told(tab, turn_of("Bram")) == ["Bram"]
    assert secrets_told(tab, "/impersonate await=true") == []
    tab.page.locator("#send_textarea").clear()


def test_a_narrator_is_told_the_secrets_of_those_in_the_scene(tab, api):
    chat = begin(tab, "Narrated", 3)
    cast = f"/chats/{segment(chat)}/cast"
    api.send("PATCH", cast, {"narrator": True})
    for name, secret in SECRETS.items():
        api.send("PUT", f"{cast}/members/{name}", {"name": name, "book": name})
        add(api, secret, "knowledge", chat, type="hiding", subject=name)
    api.send("PATCH", cast, {"active": ["Alba"]})
    synced(tab)
    assert secrets_told(tab, "/trigger await=true") == ["Alba"]
    tab.page.locator("#lw-cast").get_by_label("Bram").check()
    assert secrets_told(tab, "/trigger await=true") == ["Alba", "Bram"]


def test_the_last_context_is_sent_while_the_service_is_slow_or_stopped(tab, service, api):
    open_duo(tab, api)
    assert secrets_told(tab, turn_of("Alba")) == ["Alba"]

    wait_for_context(tab, 0.2)
    tab.page.route("**/context", lambda route: None)
    assert secrets_told(tab, turn_of("Bram")) == []
    assert secrets_told(tab, turn_of("Alba")) == ["Alba"]
    expect(tab.toasts("warning")).to_contain_text(["slow to answer"])
    expect(tab.toasts("warning")).to_have_count(1)

    wait_for_context(tab, PATIENCE)
    tab.save_settings()
    kill(service.processes[-1])
    try:
        tab.load().open_group("Duo")
        assert secrets_told(tab, turn_of("Alba")) == ["Alba"]
        assert f"{SECRETS['Alba']}</mind>" in tab.reply_to(turn_of("Alba")).prompt
        assert secrets_told(tab, turn_of("Bram")) == []

        # A device that was last used with release 0.1.0 has a saved context, but no catalog of macros.
        tab.evaluate("SillyTavern.libs.localforage.createInstance({name: 'Lorewright'}).removeItem('catalog')")
        tab.load().open_group("Duo")
        prompt = tab.reply_to(turn_of("Alba")).prompt
        assert prompt.count(SECRETS["Alba"]) == 1 and "<mind></mind>" in prompt and "{{" not in prompt

        tab.tavern.write_chat("Alone", story(2), "Alba.png")
        tab.open_chat("Alone", "Alba.png")
        assert secrets_told(tab, "/trigger await=true") == []
    finally:
        service.up()


def test_the_commands_and_the_jump_to_a_source(tab, api, model):
    chat = begin(tab, "Commanded", [message(0), message(1, mes="The brass key is lost."), *story(109, 2)])
    add(api, "The ferry is green.", chat=chat)
    conflict = {"claim": "The ferry is red.", "known": "It is green.", "number": 1}
    model.answers(says(json.dumps({"conflicts": [conflict]})), says("They crossed."), says("So far, a crossing."))

    assert tab.run("/sm-check") == "1"
    expect(dialog(tab, "Continuity")).to_contain_text("The ferry is red.")
    dialog(tab, "Continuity").press("Escape")
    tab.run("/sm-recap")
    expect(dialog(tab, "Previously on")).to_contain_text("They crossed.")
    press(dialog(tab, "Previously on"), "Carry on")
    tab.run("/lw-summarize")
    eventually(lambda: held(api, "summary", chat), ["So far, a crossing."])

    model.answers(says("It is lost. {{setvar::asked::yes}} [1]"))
    assert tab.run("/lw-ask Where is the brass key?") == "It is lost. {{setvar::asked::yes}}"
    expect(dialog(tab, "Ask the story").get_by_role("button", name="Message 1")).to_be_visible()
    dialog(tab, "Ask the story").press("Escape")
    assert not tab.run("/getvar asked")

    tab.run("/sm-search min=2 key")
    expect(tab.toasts("error")).to_contain_text(["from 0 to 1"])
    api.run("index", chat)
    tab.run("/sm-search k=1 min=0.1 brass key")
    expect(dialog(tab, "Search").get_by_role("listitem")).to_contain_text(["The brass key is lost."])
    press(dialog(tab, "Search"), "Message 1")
    expect(tab.message(1)).to_be_in_viewport()
    jobs(tab)
    expect(tab.page.locator("#lw-drawer").get_by_role("button", name="1 conflict")).to_be_visible()


def test_a_smart_memory_user_is_taken_over_and_greeted_with_a_recap(tab, api, model):
    theirs = {"characters": {"Maren": {"memories": [{"id": "m1", "type": "fact", "content": EELS}]}}}
    tab.evaluate("st.extensionSettings.smart_memory = arg", theirs)
    tab.evaluate("delete st.extensionSettings.lorewright.offeredTo")
    tab.page.set_viewport_size(PHONE)
    chat = begin(tab, "Moved", 2)
    offer = tab.page.get_by_role("region", name="Remember my stories?")
    expect(offer).to_be_in_viewport(ratio=1)
    press(offer, "Remember my stories")
    expect(offer).to_be_hidden()
    assert held(api, chat=chat) == [EELS]

    model.script = lambda call: finds({})(call) if parts_of(call) else says("They crossed.")
    begin(tab, "Resumed", [*story(8), message(8, send_date="2020-01-01T00:00:00Z")])
    expect(dialog(tab, "Previously on")).to_contain_text("They crossed.")
    tab.run("/send I am back.")
    expect(dialog(tab, "Previously on")).to_be_hidden()

    tab.page.locator("#extensionsMenuButton").click()
    tab.page.locator("#lw-wand").get_by_text("Living memory").click()
    expect(dialog(tab, "Living memory").get_by_role("button", name="Turn off")).to_be_visible()
    assert not overflows(tab.page)


def test_while_smart_memory_is_on_it_keeps_its_names_and_the_prompt(tavern, new_tab, api):
    """It is known by its manifest alone, so a folder with that manifest stands in for it."""
    folder = tavern.extension_folder.with_name("their-folder")
    folder.mkdir()
    (folder / "manifest.json").write_text(json.dumps({"display_name": "Smart Memory", "loading_order": 999}))
    api.send("PATCH", "/settings", {"living": {"enabled": True}})
    tab = new_tab()
    add(api, EELS, chat=begin(tab, "Shared", 3))

    assert EELS not in tab.say("Hello.").prompt
    expect(tab.toasts("warning")).to_contain_text(["Smart Memory is still on"])
    assert {"lw-check", "sm-check"} & set(tab.evaluate("Object.keys(st.SlashCommandParser.commands)")) == {"lw-check"}
    tab.evaluate("st.extensionSettings.smart_memory = {enabled: false}")
    assert EELS in tab.say("Hello again.").prompt
    assert not tab.errors
