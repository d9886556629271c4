"""Stories in real SillyTavern: what a new chat says and is told, for personas, groups and deleted chats."""

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, eventually, synced
from tests.support.api import segment
from tests.support.chats import story
from tests.support.extraction import add

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

EELS, TOLL = "Maren fears eels.", "The toll is a penny."


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    """With a second persona, and two groups that have the same name and the same members."""
    tavern.add_character("Alba")
    for chat in ("north", "south"):
        tavern.post("/api/groups/create", name="Duo", members=["Maren.png", "Alba.png"], chat_id=chat, chats=[chat])
    avatars = tavern.user_folder / "User Avatars"
    (avatars / "nell.png").write_bytes((avatars / "user-default.png").read_bytes())
    personas = {"user-default.png": "Ivo", "nell.png": "Nell"}
    details = {"nell.png": {"description": "A smuggler."}}
    tavern.change_settings(power_user={"personas": personas, "persona_descriptions": details})
    tavern.link_extension()
    yield new_tab()
    (avatars / "nell.png").unlink()


def new_chat(tab, options=""):
    tab.run(f"/newchat {options}")
    return synced(tab)


def open_group_of(tab, chat):
    group = tab.evaluate("st.groups.find((one) => one.chats.includes(arg)).id", chat)
    tab.evaluate("(await import('/scripts/group-chats.js')).openGroupById(arg)", group)
    return group


def test_a_new_chat_continues_its_own_story_and_never_a_deleted_one(tab, tavern, api):
    notice = tab.page.get_by_role("region", name="This chat's story")
    question = tab.page.get_by_role("region", name="Forget the deleted chat")
    tab.page.set_viewport_size(PHONE)

    def cast(chat):
        return api.get(f"/chats/{segment(chat)}/cast")

    def deleted():
        return {chat["id"]: state for chat in api.items("/chats") if (state := chat["deleted_in_sillytavern"])}

    begin(tab, "First", 4)
    add(api, EELS, chat="First", start=1)
    assert cast("First")["cards"] == [{"avatar": "Maren.png", "name": "Maren", "description": "A ferrywoman."}]
    expect(notice).to_be_hidden()

    # The same persona continues. After "Start fresh", not even the saved context has the old story.
    second = new_chat(tab)
    expect(notice).to_contain_text("This chat continues “First”.")
    expect(notice).to_be_in_viewport(ratio=1)
    assert not overflows(tab.page)
    prompt = tab.say("Fancy a swim?").prompt
    assert EELS in prompt and "This chat continues" not in prompt
    press(notice, "Start fresh")
    expect(notice).to_contain_text("This chat starts fresh.")
    tab.page.route("**/context", lambda route: route.abort())
    assert EELS not in tab.reply_to("/swipe await=true").prompt
    tab.page.unroute("**/context")
    assert EELS not in tab.say("Well?").prompt
    synced(tab)
    expect(notice).to_be_hidden()

    # Another persona does not take over the open chat, and starts fresh in a new one.
    tab.run("/persona-set mode=lookup Nell")
    assert cast(synced(tab))["persona"] == {"avatar": "user-default.png", "name": "Ivo"}
    nells = new_chat(tab)
    assert cast(nells)["persona"] == {"avatar": "nell.png", "name": "Nell", "description": "A smuggler."}
    expect(notice).to_contain_text("“First”, which you played as Ivo")
    assert EELS not in tab.say("Who are you?").prompt
    press(notice, "Continue that story")
    notice.get_by_label("Always continue with Maren").check()
    eventually(lambda: api.get("/chats/First/story")["new_chats"], "continue")
    assert EELS in tab.say("We have met.").prompt

    # A deletion waits for the service. Another card's chat of the same name, and a renamed chat, are not deleted.
    namesake = begin(tab, "First", story(2), "Alba.png")
    tab.run("/renamechat Albas")
    assert (namesake, synced(tab)) == ("First (Alba)", "Albas")
    begin(tab, second, story(2), "Alba.png")
    tab.open_chat(nells)
    synced(tab)
    tab.page.route("**/v1/**", lambda route: route.abort())
    delete = "(await import('/script.js')).deleteCharacterChatByName(st.characterId, arg)"
    tab.evaluate(delete, second)
    tab.page.wait_for_function("SillyTavern.getContext().extensionSettings.lorewright.deletedChats.length")
    tab.save_settings()
    assert deleted() == {}
    tab.page.unroute("**/v1/**")
    tab.load()
    expect(question).to_contain_text(second)
    press(question, "Keep it")
    expect(question).to_be_hidden()
    assert deleted() == {second: "kept"}

    # Two groups with one name share nothing, and a new chat does not continue the one that it replaces.
    north = open_group_of(tab, "north")
    tab.run("/send Hello.")
    add(api, TOLL, chat=synced(tab), secret_to=[])
    assert cast("north")["group_id"] == north
    new_chat(tab)
    expect(notice).to_contain_text("This chat continues “north”.")
    assert TOLL in tab.reply_to("/trigger await=true Alba").prompt
    open_group_of(tab, "south")
    assert TOLL not in tab.reply_to("/trigger await=true Alba").prompt
    add(api, TOLL, chat=synced(tab), secret_to=[])
    expect(notice).to_be_hidden()
    tab.run("/newchat delete=true")
    assert TOLL not in tab.reply_to("/trigger await=true Alba").prompt
    press(question, "Forget it")
    expect(question).to_be_hidden()
    assert api.refused("GET", "/chats/south") == "chat_not_found"

    # A deleted card's chats are asked about together. One of them was renamed while it was closed.
    rename = (
        "{characterId: st.characters.findIndex((one) => one.name === 'Alba'), oldFileName: 'Albas', newFileName: 'Z'}"
    )
    tab.evaluate(f"(await import('/script.js')).renameGroupOrCharacterChat({rename})")
    tab.evaluate("(await import('/script.js')).deleteCharacter('Alba.png')")
    expect(question).to_contain_text("Forget them")
    assert deleted() == {second: "kept", "Albas": "ask", f"{second} (Alba)": "ask"}
    tab.run("/persona-set mode=lookup Ivo")
