"""The very next prompt after a branch, an edit or a rename, with the service up, slow or down."""

import base64
import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.support.dashboard import press
from tests.browser.support.extension import (
    begin,
    edit_book,
    in_session,
    saved_hidden,
    service_is,
    show_lorebook,
    submit,
    synced,
    top_drawer,
)
from tests.browser.support.tavern import EXTENSION_URL
from tests.support.chats import hide, message, story
from tests.support.extraction import add, facts, finds, held, path_of, read_all, saying
from tests.support.folds import fold
from tests.support.models.model_server import says
from tests.support.trackers import define, is_tracker, ranges_read, trackers, tracks

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

EARLY, LATE = "What happened in 0 to 4.", "What happened in 5 to 9."
EELS, OAR, KEY = "Maren fears eels.", "Ivo broke the oar.", "Maren lost the key."
ASK = "/gen What of the ferry?"
"""A generation that adds nothing to the chat."""


@pytest.fixture
def model(tavern):
    return tavern.model


@contextmanager
def no_background_sync(tab):
    """As in the moment before the sync that a change starts."""
    in_session(tab, "void (session.syncSoon = () => {})")
    synced(tab)
    try:
        yield
    finally:
        in_session(tab, "delete session.syncSoon")


def remembered(tab, api, name, messages=12, **where):
    """An open chat whose messages 0 to 9 are hidden, under two memories that are always in the prompt."""
    chat = begin(tab, name, messages, **where)
    api.configure(chat, auto_hide={"mode": "all", "leave_visible": 0})
    for uid, start in enumerate((0, 5)):
        api.wait(submit(tab, "memory", start=start, end=start + 4))
        api.send("PATCH", api.entry_path(uid, chat), {"entry": {"constant": True}})
    synced(tab)
    return chat


def seen(call):
    return call.lines, [memory for memory in (EARLY, LATE) if memory in call.prompt]


def edit_message(tab, position, text):
    tab.message(position).locator(".mes_edit").dispatch_event("click")
    tab.page.locator("#curEditTextarea").fill(text)
    with tab.page.expect_response("**/api/chats/save"):
        tab.message(position).locator(".mes_edit_done").dispatch_event("click")


@pytest.mark.parametrize("state", ["up", "slow", "down"])
def test_the_first_reply_in_a_branch_has_its_own_past_and_none_of_the_parents_future(tab, api, model, state):
    chat = remembered(tab, api, f"Trunk {state}", hide(story(12), {6}))
    model.script = tracks
    define(api)
    for end in (4, 9):
        api.run("side_prompt", chat, prompt="cargo", start=end - 4, end=end)
    model.script = finds({"Line 1.": {"long_term": [EELS]}, "Line 9.": {"long_term": [OAR]}})
    read_all(api, chat)
    model.reset()
    synced(tab)
    assert all(text in tab.reply_to(ASK).prompt for text in (LATE, "Seen 005 to 009.", OAR))

    with no_background_sync(tab), service_is(state, tab, api):
        tab.run("/branch-create 7")
        for text in ("Onward.", "And on.", "Further."):  # the branch grows past the end of the later memory
            call = tab.say(text)
            assert seen(call) == ([5, 7] if state == "up" else [0, 1, 2, 3, 4, 5, 7], [EARLY])
            assert "Seen 005" not in call.prompt and OAR not in call.prompt
            assert state != "up" or ("Seen 000 to 004." in call.prompt and EELS in call.prompt)
    synced(tab)
    call = tab.reply_to(ASK)
    assert seen(call) == ([5, 7], [EARLY])
    assert "Seen 000 to 004." in call.prompt


@pytest.mark.parametrize("state", ["up", "down"])
def test_hiding_follows_a_switched_or_deleted_memory_and_an_edit_at_once(tab, tavern, api, state):
    chat = remembered(tab, api, f"Switched {state}")
    with no_background_sync(tab), service_is(state, tab, api):
        edit_book(tab, "entries[0].disable = true")
        assert seen(tab.say("Off.")) == ([0, 1, 2, 3, 4, 10, 11], [LATE])
        edit_book(tab, "entries[0].disable = false")
        assert seen(tab.say("On.")) == ([10, 11], [EARLY, LATE])

        edit_message(tab, 1, message(1)["mes"].replace("more.", "more!"))
        edit_message(tab, 2, "Line 2. The ferry sinks.")
        assert seen(tab.say("Edited.")) == ([2, 10, 11], [EARLY, LATE])

        edit_book(tab, "delete entries[1]")
        assert seen(tab.reply_to("/swipe await=true")) == ([2, 5, 6, 7, 8, 9, 10, 11], [EARLY])
    synced(tab)
    assert saved_hidden(tavern, chat) == [0, 1, 3, 4]


def test_our_unhiding_is_not_taken_for_the_users_however_late_it_arrives(tab, tavern, api):
    chat = remembered(tab, api, "Late")
    tab.run("/unhide 9")
    with service_is("down", tab, api):
        edit_book(tab, "entries[0].disable = true")
        assert tab.say("Off.").lines == [0, 1, 2, 3, 4, 9, 10, 11]
    synced(tab)
    tab.run("/hide 3")
    synced(tab)
    assert tab.reply_to(ASK).lines == [0, 1, 2, 4, 9, 10, 11]

    api.send("PATCH", api.entry_path(0, chat), {"entry": {"disable": False}})
    synced(tab)
    assert seen(tab.reply_to(ASK)) == ([9, 10, 11], [EARLY, LATE])


@pytest.mark.parametrize("typed_before", [False, True])
def test_typing_in_a_tracker_that_a_job_has_updated_keeps_both(tab, api, model, typed_before):
    chat = begin(tab, f"Tracked {typed_before}")
    notes = ["The ferry crosses the estuary.\n\nCargo: salt.\n\nCrew: Maren."]
    model.script = lambda call: says(notes[-1]) if is_tracker(call) else None
    define(api)
    api.run("side_prompt", chat, prompt="cargo", start=0, end=4)
    synced(tab)
    with top_drawer(tab, "#WI-SP-button"):
        row = show_lorebook(tab, api.chat(chat)["book"])
        row.locator(".inline-drawer-toggle").first.click()
        box = row.locator("textarea[name=content]")

        def type_on(text):
            with tab.page.expect_response("**/api/worldinfo/edit"):
                tab.page.keyboard.insert_text(text)
            synced(tab)

        box.click()
        box.press("Control+End")
        if typed_before:
            type_on(" Ivo.")
        notes.append(box.input_value().replace("salt", "salt and eels"))
        api.run("side_prompt", chat, prompt="cargo", start=5, end=9)
        synced(tab)
        # Opening an entry makes SillyTavern save it. If that is synced together with the update, it counts as typing.
        expect(tab.toasts().filter(has_text=re.compile("was updated while you (had it open|typed)"))).to_have_count(1)
        type_on(" Odo.")
        expect(box).to_have_value(f"{notes[-1]} Odo.")
        type_on(" Pell.")
    both = f"{notes[-1]} Odo. Pell."
    assert trackers(api, chat)["Cargo"]["content"] == both
    assert both in tab.reply_to(ASK).prompt
    assert [each["checkpoint"] for each in api.items(f"/chats/{chat}/trackers") if each["prompt"] == "cargo"] == [9]


def test_typing_that_clashes_with_a_trackers_update_wins_and_its_messages_are_read_again(tab, api, model):
    chat = begin(tab, "Clashing")
    model.script = tracks
    define(api)
    api.run("side_prompt", chat, prompt="cargo", start=0, end=4)
    synced(tab)
    with top_drawer(tab, "#WI-SP-button"):
        row = show_lorebook(tab, api.chat(chat)["book"])
        row.locator(".inline-drawer-toggle").first.click()
        row.locator("textarea[name=content]").fill("Seen 000 to 004. And gulls.")
        synced(tab)
        api.run("side_prompt", chat, prompt="cargo", start=5, end=9)
        synced(tab)
        row.locator("textarea[name=content]").fill("Nothing but gulls.")
        synced(tab)
        expect(tab.toasts().filter(has_text="Your edit was kept")).to_have_count(1)
    assert "Nothing but gulls." in tab.reply_to(ASK).prompt
    api.run("side_prompt", chat, prompt="cargo")
    assert ranges_read(model)[-1] == (5, 9)


def test_the_saved_context_loses_facts_that_were_deleted_or_corrected_anywhere(tab, api):
    chat = begin(tab, "Saved", 3)
    eels, oar, key, _ = (add(api, text, chat=chat) for text in (EELS, OAR, KEY, "The toll is a coin."))
    assert EELS in tab.reply_to(ASK).prompt

    def sent_without_the_service():
        with service_is("down", tab, api):
            prompt = tab.reply_to(ASK).prompt
        return [word for word in ("eels", "gulls", "the oar", "the key", "The toll") if word in prompt]

    api.send("PATCH", path_of(eels, chat), {"text": "Maren fears gulls."})
    synced(tab)
    assert sent_without_the_service() == ["gulls", "the oar", "the key", "The toll"]
    with no_background_sync(tab):
        in_session(tab, "session.client.delete(arg)", path_of(oar, chat))
        assert sent_without_the_service() == ["gulls", "the key", "The toll"]

    begin(tab, "Elsewhere", 3)
    api.send("DELETE", path_of(key, chat))
    synced(tab)
    with service_is("down", tab, api):
        tab.open_chat("Saved")
        prompt = tab.reply_to(ASK).prompt
    assert "the key" not in prompt and "The toll" in prompt


def test_the_saved_context_and_folds_lose_what_rests_on_edited_or_swiped_messages(tab, api, model):
    model.script = finds({"eels": {"long_term": [EELS]}, "oar": {"long_term": [OAR]}, "key": {"long_term": [KEY]}})
    chat = begin(tab, "Rewound", saying("I fear eels.", "I broke an oar.", "Row.", "Where is it?", "I lost a key."))
    read_all(api, chat)
    model.reset()
    folded = ["Of 1 to 2.", "Of 3 to 4."]
    fold(api, 1, 2, chat=chat)
    fold(api, 3, 4, chat=chat)
    synced(tab)
    expect(tab.page.get_by_role("region", name="Summary of messages")).to_have_count(2)

    def sent(command):
        prompt = tab.reply_to(command).prompt
        return [text for text in (EELS, OAR, KEY, *folded, "Where is it?") if text in prompt]

    assert sent(ASK) == [EELS, OAR, KEY, *folded]
    with service_is("down", tab, api):
        tab.evaluate("void (st.chat[1].mes = 'I *broke* an oar!')")
        assert sent(ASK) == [EELS, OAR, KEY, *folded]
        assert sent("/swipe await=true") == [EELS, OAR, folded[0], "Where is it?"]
        tab.evaluate("void (st.chat[1].mes = 'I mended an oar.')")
        assert sent(ASK) == [EELS, "Where is it?"]
        tab.run("/cut 0")
        assert sent(ASK) == ["Where is it?"]


@pytest.mark.parametrize("command", ["/swipe await=true", "/regenerate await=true"])
def test_a_tracker_that_read_the_replaced_reply_is_sent_as_it_was_before(tab, api, model, command):
    chat = begin(tab, f"Tracked reply {command[1]}", 11)
    model.script = tracks
    define(api)
    for start, end in ((0, 4), (5, 10)):
        api.run("side_prompt", chat, prompt="cargo", start=start, end=end)
    synced(tab)
    assert "005 to 010" in tab.reply_to(ASK).prompt

    prompt = tab.reply_to(command).prompt
    assert "Seen 000 to 004." in prompt and "005 to 010" not in prompt


def test_an_attachment_is_read_before_its_message_is_hidden_and_a_failed_fetch_is_no_edit(tab, tavern, api, model):
    letter = "Meet me at the third lantern."
    messages = story(12)
    for position, name, text in ((1, "letter.txt", letter), (7, "map.txt", "A chart of the shoals.")):
        url = tavern.post("/api/files/upload", name=name, data=base64.b64encode(text.encode()).decode())["path"]
        messages[position]["extra"] = {"files": [{"url": url, "name": name, "size": len(text)}]}

    def fail_for_the_extension(route):
        """SillyTavern's own requests are those with its token. It throws if one of them fails."""
        route.continue_() if "x-csrf-token" in route.request.headers else route.abort()

    tab.page.route("**/map.txt", fail_for_the_extension)
    files = "**/user/files/letter.txt"
    tab.page.route(files, fail_for_the_extension)
    begin(tab, "Attached", messages)
    tab.page.unroute(files)
    synced(tab)
    assert letter in json.dumps(api.exported("Attached"))

    chat = remembered(tab, api, "Attached too", messages)
    assert letter in model.calls[0].prompt
    call = tab.reply_to(ASK)
    assert call.lines == [7, 10, 11] and letter not in call.prompt
    assert letter not in json.dumps([tavern.read_chat(chat), tab.evaluate("st.chat")])

    tab.page.route(files, fail_for_the_extension)
    tab.open_chat("Attached")
    tab.open_chat("Attached too")
    edit_message(tab, 1, message(1)["mes"].upper())
    synced(tab)
    assert api.exported(chat)[2]["mes"].isupper() and letter in json.dumps(api.exported(chat))
    assert (api.stale(chat), tab.reply_to(ASK).lines) == ([], [7, 10, 11])


def test_renaming_the_persona_and_the_character_loses_nothing_and_offers_to_change_memory(tab, tavern, api, model):
    avatar = tavern.add_character("Pell")
    tab.evaluate("st.getCharacters()")
    lines = [line if line["is_user"] else line | {"name": "Pell"} for line in story(16)]
    chat = remembered(tab, api, "Renamed", lines, avatar=avatar)
    model.script = finds({"Line 1.": {"long_term": ["Ivo owes Pell a coin."]}})
    read_all(api, chat)
    model.reset()
    fold(api, 10, 12, chat=chat)
    scene = f"(await import('{EXTENSION_URL}/web/sillytavern/chat/scene.js'))"
    tab.evaluate(f"{scene}.markScene({{start: 13, end: 14}})")
    synced(tab)

    def check(fact):
        assert synced(tab) == chat
        api.wait_until_idle()
        expect(tab.page.get_by_role("region", name="Summary of messages")).to_have_count(1)
        assert (api.stale(chat), api.gaps(chat), held(api, chat=chat), model.calls) == ([], [], [fact], [])
        assert tab.evaluate(f"{scene}.scene()") == {"start": 13, "end": 14}
        call = tab.reply_to(ASK)
        assert seen(call) == ([13, 14, 15], [EARLY, LATE])
        assert fact in call.prompt and "Of 10 to 12." in call.prompt
        model.reset()

    set_name = "(await import('/script.js')).setUserName(arg, {toastPersonaNameChange: false})"
    tab.evaluate(set_name, "Odo")
    try:
        tab.run("/persona-sync")
        check("Ivo owes Pell a coin.")
        offer = tab.page.get_by_role("region", name="Change “Ivo” to “Odo” in memory too?")
        press(offer, "Change it in memory")
        expect(offer).to_be_hidden()
        check("Odo owes Pell a coin.")

        tab.open_chat(chat, avatar)  # this time SillyTavern saves it as the card's chat, which a rename reopens
        tab.run("/rename-char silent=true chats=true Pellam")
        check("Odo owes Pell a coin.")
        offer = tab.page.get_by_role("region", name="Change “Pell” to “Pellam” in memory too?")
        press(offer, "Keep the old name")
        expect(offer).to_be_hidden()
        edit_message(tab, 13, message(13)["mes"].replace("more.", "more!"))
        check("Odo owes Pell a coin.")
        assert api.chat(chat)["renames"] == [] and len(facts(api, chat=chat)) == 1
    finally:
        tab.evaluate(set_name, "Ivo")


def test_jobs_read_through_the_prompt_only_scripts_that_sillytavern_runs(tab, api, model):
    def script(find, replace, **more):
        usual = {"trimStrings": [], "placement": [1, 2], "promptOnly": True, "minDepth": None, "substituteRegex": 0}
        return {"scriptName": replace, "findRegex": f"/{find}/g", "replaceString": replace} | usual | more

    chat = begin(tab, "Scripted", 4)
    ignored = [script("once", "never", disabled=True), script("once", "shown", promptOnly=False, markdownOnly=True)]
    scripts = [script("estuary", "river"), script("river", "lake"), script("lake", "sea")]
    engine = "(await import('/scripts/extensions/regex/engine.js'))"
    for kind, some in (("GLOBAL", [scripts[0], *ignored]), ("PRESET", [scripts[1]]), ("SCOPED", [scripts[2]])):
        tab.evaluate(f"{engine}.saveScriptsByType(arg, {engine}.SCRIPT_TYPES.{kind})", some)
    patches = []

    def note(request):
        if request.method == "PATCH" and "sillytavern" in request.post_data:
            patches.append(len(request.post_data_json["settings"]["regex"]["sillytavern"]))

    def check(word, expected, position):
        api.wait(submit(tab, "memory", start=position, end=position))
        sentence = f"Line {position}. The ferry crosses the {word} once more."
        assert sentence in model.calls[-1].prompt and sentence in tab.reply_to(ASK).prompt
        synced(tab)
        assert api.chat(chat)["settings"]["regex"]["sillytavern"] == expected

    try:
        check("river", scripts[:1], 0)
        tab.page.on("request", note)
        preset = "engine.getCurrentPresetAPI(), engine.getCurrentPresetName()"
        card = "st.characters[st.characterId]"
        tab.evaluate(
            f"((engine) => [engine.allowPresetScripts({preset}), engine.allowScopedScripts({card})])({engine})"
        )
        check("sea", scripts, 1)
        tab.evaluate("st.extensionSettings.disabledExtensions.push('regex')")
        check("estuary", [], 2)
        assert patches == [3, 0]
    finally:
        tab.page.remove_listener("request", note)
        tab.evaluate(f"{engine}.saveScriptsByType([], {engine}.SCRIPT_TYPES.SCOPED)")
