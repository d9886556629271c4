"""The one switch in real SillyTavern."""

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, eventually, in_session, saved_hidden, settings, synced
from tests.support.extraction import add
from tests.support.remembering import storyteller

pytestmark = pytest.mark.timeout(400)

EELS = "Maren fears eels."


def test_one_press_remembers_an_old_chat_is_offered_once_and_off_is_off(api, paired_tab, tavern, model):
    tab = paired_tab
    tab.evaluate("delete st.extensionSettings.lorewright.offeredTo")
    for profile in api.items("/profiles"):
        api.send("DELETE", f"/profiles/{profile['name']}")
    api.send("PATCH", "/settings", {"unasked_calls": 3})
    tab.page.set_viewport_size(PHONE)
    chat = begin(tab, "Old", 91)
    offer = tab.page.locator("#lw-offer")
    expect(offer).to_contain_text("Every 100 messages take about 16 model calls")
    assert not overflows(tab.page)
    press(offer, "Remember my stories")

    expect(offer).to_contain_text("Read this chat from the start?")
    assert [profile["provider"] for profile in api.items("/profiles")] == ["sillytavern"]
    model.script = storyteller()
    api.use(model, name=api.items("/profiles")[0]["name"])
    synced(tab)
    press(offer, "Read it")
    expect(offer).to_be_hidden()
    eventually(lambda: synced(tab) and saved_hidden(tavern, "Old"), list(range(64)))
    add(api, EELS, chat=chat)
    prompt = tab.say("Hello.").prompt
    assert (EELS in prompt, "What happened in 0 to 27." in prompt, "Line 3." in prompt) == (True, True, False)

    with settings(tab) as block:
        expect(block.get_by_role("switch", name="Remember my stories")).to_be_checked()
        block.get_by_role("switch", name="Remember my stories").click()
        expect(block.get_by_role("button", name="Remember this chat")).to_be_visible()
    synced(tab)
    in_session(tab, "session.chatLoaded()")  # as after a reload, the tab does not know the chat's settings
    tab.page.route(f"{api.url}/**", lambda route: route.abort())
    assert EELS not in tab.say("Still there?").prompt
    tab.page.unroute(f"{api.url}/**")
