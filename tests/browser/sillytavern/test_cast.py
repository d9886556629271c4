"""Groups and Narrator Mode in real SillyTavern: whose books a prompt holds, and who a message says was there."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, eventually, held_back, in_session, jobs, rename_lorebook, synced
from tests.support.api import segment
from tests.support.chats import chat_file, message, records
from tests.support.models.model_server import says
from tests.support.secrets import reports
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(400)

NAMES = ("Alba", "Bram", "Cleo")


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    """A page that knows three more cards, a group of them, and two books of secrets for each."""
    for name in NAMES:
        tavern.add_character(name)
        for book in (f"{name} in the crew", f"{name} in the tale"):
            secret = {"uid": 0, "key": [], "constant": True, "position": 0, "content": f"{name}'s secret."}
            tavern.write_book(
                book, {"entries": {"0": secret}, "stlo": {"characterOverrides": {"Old": {"priority": 5}}}}
            )
    members = [f"{name}.png" for name in NAMES]
    tavern.post("/api/groups/create", name="The band", members=members, chat_id="crew", chats=["crew"])
    tavern.link_extension()
    return new_tab()


@pytest.fixture(autouse=True)
def paired(api, model, request):
    api.use(model)  # first, so that it is the default
    request.getfixturevalue("paired_tab")


def spoken_by(name, n):
    return message(n, name=name, original_avatar=f"{name}.png")


def dialog(tab, title):
    return tab.page.get_by_role("dialog", name=title)


def open_panel(tab):
    tab.page.locator("#extensionsMenuButton").click()
    tab.page.locator("#extensionsMenu").get_by_text("Memory and settings", exact=True).click()
    panel = dialog(tab, "Memory and settings").get_by_role("group", name="Characters and books")
    panel.locator("summary").first.click()
    return panel


def card(panel, name):
    return panel.get_by_role("listitem", name=name, exact=True).first


def fill_in(tab, title, **boxes):
    form = dialog(tab, title)
    for label, text in boxes.items():
        form.get_by_label(label, exact=True).fill(text)
    press(form, "Save")
    expect(form).to_be_hidden()


def secrets_in_prompt(tab, command):
    prompt = tab.reply_to(command).prompt
    return [name for name in NAMES if f"{name}'s secret." in prompt]


def set_up(tab, api, chat, members):
    api.send("PATCH", f"/chats/{segment(chat)}", {"book": f"All of {chat}"})
    for member, fields in members.items():
        api.send("PUT", f"/chats/{segment(chat)}/cast/members/{member}", fields)
    synced(tab)


def open_crew(tab):
    lines = [message(n) if n % 2 else spoken_by(NAMES[n // 2 % 2], n) for n in range(12)]
    tab.tavern.post("/api/chats/group/save", id="crew", chat=records(chat_file(lines)), force=True)
    tab.open_group("The band")
    return synced(tab)


def open_tale(tab, api, name, messages=4):
    chat = begin(tab, name, messages)
    api.send("PATCH", f"/chats/{chat}/cast", {"narrator": True})
    set_up(tab, api, chat, {one.lower(): {"name": one, "book": f"{one} in the tale"} for one in NAMES})
    return chat


def boxes(tab):
    return tab.page.get_by_role("region", name="Active Cast").get_by_role("checkbox")


def choose(tab, *present):
    for name, box in zip(NAMES, boxes(tab).all(), strict=True):
        box.set_checked(name in present)


def chosen(tab):
    return [name for name, box in zip(NAMES, boxes(tab).all(), strict=True) if box.is_checked()]


def tag(holder):
    return holder.get("extra", {}).get("STMemoryBooks", {}).get("narratorCast", {}).get("memberIds")


def swipe(tab, direction):
    tab.evaluate("st.swipe[arg]()", direction)
    wait_until(lambda: tab.evaluate("!document.body.dataset.generating && st.swipe.state() === 'none'"))


def test_a_group_member_is_given_their_own_book_and_no_other(tab, api):
    chat = open_crew(tab)
    panel = open_panel(tab)
    panel.get_by_label("Book mode for this chat").select_option("Manual")
    press(card(panel, "Main book"), "Choose book")
    fill_in(tab, "The main book", Book="All of the crew")
    for name in NAMES:
        press(card(panel, name), "Choose book")
        fill_in(tab, f"{name}'s book", Book=f"{name} in the crew")
        expect(card(panel, name)).to_contain_text(f"{name} in the crew")
    press(dialog(tab, "Memory and settings"), "Close")
    synced(tab)
    assert api.get(f"/chats/{chat}/cast")["problems"] == []
    ordering = tab.tavern.post("/api/worldinfo/get", name="Alba in the crew")["stlo"]
    assert ordering["onlyWhenSpeaking"]
    assert ordering["characterOverrides"].keys() == {"Old", "Alba"}
    assert ordering["characterOverrides"]["Old"] == {"priority": 5}

    tab.run("/world state=on silent=true Bram in the crew")  # even a book that is active everywhere is withheld
    assert secrets_in_prompt(tab, "/trigger await=true Alba") == ["Alba"]
    assert secrets_in_prompt(tab, "/trigger await=true Bram") == ["Bram"]
    assert tab.tavern.model.calls[-1].prompt.count("Bram's secret.") == 1
    tab.run("/world state=off silent=true Bram in the crew")

    tab.page.route(f"{api.url}/**", lambda route: route.abort())
    tab.evaluate("st.reloadCurrentChat()")
    assert secrets_in_prompt(tab, "/trigger await=true Cleo") == ["Cleo"]
    tab.page.unroute(f"{api.url}/**")

    rename_lorebook(tab, "Cleo in the crew", "Cleo's diary")
    eventually(lambda: api.get(f"/chats/{chat}/cast")["members"][2]["book"], "Cleo's diary")
    synced(tab)
    assert secrets_in_prompt(tab, "/trigger await=true Cleo") == ["Cleo"]


def test_a_secret_reaches_its_knower_and_impersonate_gets_nobodys(tab, api, model):
    def given(command):
        prompt = tab.reply_to(command).prompt
        tab.page.locator("#send_textarea").fill("")
        return [text for text in texts if text in prompt]

    public, brams, nobodys = "The band crossed the water.", "Bram sank the tender.", "Ivo forged the will."
    texts = [public, brams, nobodys, "For Alba and Cleo.", *(f"{name}'s secret." for name in NAMES)]
    chat = open_crew(tab)
    api.send("PATCH", f"/chats/{segment(chat)}", {"book": "The band's own"})
    api.configure(chat, entry={"activation": "constant"})
    model.answers(reports([{"text": brams, "known_to": ["Bram"]}, {"text": nobodys, "known_to": ["Ivo"]}], public))
    api.run("memory", chat, participants=[])
    not_bram = {"isExclude": True, "names": ["Bram"], "tags": []}
    lore = {"uid": 9, "key": [], "constant": True, "position": 0, "content": texts[3], "characterFilter": not_bram}
    api.send("PUT", api.book_path(chat), {"entries": {"9": lore}})
    synced(tab)
    assert given("/trigger await=true Bram") == [public, brams]
    assert given("/trigger await=true Alba") == [public, texts[3]]
    assert given("/impersonate await=true") == [public]

    for name in NAMES:
        api.send("PUT", f"/chats/{segment(chat)}/cast/members/{name}.png", {"book": f"{name} in the tale"})
    synced(tab)
    assert given("/impersonate await=true") == [public]
    assert given("/trigger await=true Cleo") == [public, texts[3], "Cleo's secret."]


def test_a_group_memory_is_confirmed_reviewed_and_redone_for_its_participants(tab, api, model):
    chat = open_crew(tab)
    set_up(tab, api, chat, {f"{name}.png": {"book": f"{name} remembers"} for name in NAMES})

    def texts(name):
        synced(tab)
        return [entry["content"] for entry in tab.tavern.entries(f"{name} remembers")]

    question = dialog(tab, "Who took part")
    tab.evaluate("void (globalThis.script = st.executeSlashCommandsWithOptions('/scenememory 0-3 | /send Went on.'))")
    press(question, "Cancel")
    assert tab.evaluate("(await script).isAborted")
    assert (tab.toasts("error").count(), api.items("/jobs")) == (0, [])

    in_session(tab, "void session.submit('memory', {start: 0, end: 3})")
    assert [box.is_checked() for box in (question.get_by_label(name) for name in NAMES)] == [True, True, False]
    question.get_by_label("Bram").uncheck()
    press(question, "Confirm")
    eventually(lambda: [len(texts(name)) for name in NAMES], [1, 0, 0])

    model.script = lambda call: says(json.dumps({"title": "Again", "content": "Told anew.", "keywords": ["ferry"]}))
    in_session(tab, "void session.submit('regeneration', {uid: arg})", api.entries(chat)[0]["uid"])
    offer = dialog(tab, "Redo the linked copies too?")
    expect(offer).to_contain_text("Alba remembers")
    press(offer, "Redo them all")
    press(jobs(tab), "Review")
    press(dialog(tab, "Review"), "Approve")
    eventually(lambda: texts("Alba"), ["Told anew."])

    api.configure(chat, group_prompts={"enabled": True})
    api.wait(api.submit("memory", chat, review=True, start=4, end=7), "blocked")
    in_session(tab, "session.changed()")
    press(jobs(tab), "Confirm participants")
    press(dialog(tab, "Who took part"), "Confirm")
    press(jobs(tab), "Review")
    dialog(tab, "Review").get_by_role("group", name="Bram's version").get_by_label("Content").fill("As Bram saw it.")
    press(dialog(tab, "Review"), "Approve")
    eventually(lambda: [texts(name) for name in NAMES], [["Told anew."] * 2, ["As Bram saw it."], []])


def test_a_narrator_is_given_only_the_active_casts_books(tab):
    begin(tab, "tale", 4)
    expect(tab.page.locator("#lw-cast")).to_be_hidden()
    panel = open_panel(tab)
    panel.get_by_label("Narrator Mode").check()
    for name in NAMES:
        press(panel, "Add a character")
        fill_in(tab, "Add a character", Name=name, Book=f"{name} in the tale")
    expect(card(panel, "Cleo")).to_be_visible()
    press(dialog(tab, "Memory and settings"), "Close")
    expect(boxes(tab)).to_have_count(3)

    for present in (["Alba", "Cleo"], [], ["Bram"]):
        choose(tab, *present)
        assert secrets_in_prompt(tab, "/send Go on. | /trigger await=true") == present

    press(tab.page.locator("#lw-cast"), "Manage cast")
    bram = card(dialog(tab, "Characters and books"), "Bram")
    press(bram, "Retire")
    expect(tab.page.locator("#lw-cast input")).to_have_count(2)
    assert secrets_in_prompt(tab, "/send Go on. | /trigger await=true") == []
    press(bram, "Restore")
    expect(tab.page.locator("#lw-cast input")).to_have_count(3)


def test_each_message_and_swipe_keeps_its_cast_and_brings_it_back(tab, api):
    chat = open_tale(tab, api, "snapshots")

    def saved():
        return tab.tavern.read_chat("snapshots")[1:]

    choose(tab, "Alba")
    tab.say("Hello.")
    eventually(lambda: [tag(line) for line in saved()[3:]], [None, ["alba"], ["alba"]])

    choose(tab, "Bram")
    swipe(tab, "right")
    choose(tab, "Cleo")
    tab.run("/continue await=true")
    eventually(lambda: [tag(one) for one in saved()[-1]["swipe_info"]], [["alba"], ["bram", "cleo"]])
    synced(tab)
    assert tag(api.exported(chat)[-1]) == ["bram", "cleo"]

    swipe(tab, "left")
    assert chosen(tab) == ["Alba"]

    tab.say("And then?")
    choose(tab, "Bram")
    tab.evaluate("st.generate('regenerate')")
    eventually(lambda: tag(saved()[-1]), ["bram"])
    assert chosen(tab) == ["Bram"]

    tab.run("/cut 6-7")
    assert chosen(tab) == ["Alba"]
    eventually(lambda: [one["id"] for one in api.get(f"/chats/{chat}/cast")["members"] if one["active"]], ["alba"])
    synced(tab)
    detected = api.get(f"/chats/{chat}/participants", start=4, end=5)
    assert (detected["participants"], detected["needs_confirmation"]) == (["alba"], False)


def test_a_switch_as_a_message_is_tagged_empties_no_chat(tab, api):
    tab.tavern.write_chat("next", [message(0), message(1)])
    open_tale(tab, api, "tagged")
    held = held_back(tab, "**/api/chats/get", lambda request: request.post_data_json["file_name"] == "next")
    switch = "globalThis.switched = testing.openChat('next', 'Maren.png')"
    tab.evaluate(f"({switch}, st.eventSource.emit(st.eventTypes.MESSAGE_SENT, st.chat.findIndex((m) => m.is_user)))")
    opening = held()
    assert len(tab.tavern.read_chat("next")) == 1 + 2

    opening.continue_()
    assert tab.evaluate("switched") == "next"


def test_a_locked_book_follows_its_card_until_it_goes_missing(tab, api):
    api.send("PATCH", "/settings", {"book_mode": "manual"})
    set_up(tab, api, begin(tab, "first", 4), {})
    panel = open_panel(tab)
    press(card(panel, "Main book"), "Lock")
    press(dialog(tab, "Lock this book"), "Lock")
    expect(card(panel, "Maren")).to_contain_text("Locked")

    chat = begin(tab, "second", 4, world_info="Alba in the tale")
    metadata = tab.tavern.read_chat("second")[0]["chat_metadata"]
    assert (metadata["STMemoryBooks"]["manualLorebook"], metadata["world_info"]) == ("All of first", "Alba in the tale")

    api.send("DELETE", "/books/All of first")
    in_session(tab, "session.changed()")
    expect(card(panel, "Maren")).to_contain_text("Broken lock")
    press(card(panel, "Maren"), "Repair")
    fill_in(tab, "Maren's locked book", Book="Maren anew")
    eventually(lambda: api.chat(chat)["book"], "Maren anew")


def test_a_renamed_card_keeps_its_lock(tab, api):
    avatar = tab.tavern.add_character("Dara")
    tab.evaluate("st.getCharacters()")
    api.send("PATCH", "/settings", {"book_mode": "manual"})
    api.send("PUT", f"/character-locks/{avatar}", {"name": "Dara", "book": "Dara's life"})
    chat = begin(tab, "before", 4, avatar)

    tab.run("/rename-char silent=true chats=false Darya")
    tab.open_chat("before", "Darya.png")
    assert synced(tab) == chat
    assert api.get(f"/chats/{chat}/cast")["lock"] == {
        "avatar": "Darya.png",
        "name": "Darya",
        "book": "Dara's life",
        "broken": False,
    }
