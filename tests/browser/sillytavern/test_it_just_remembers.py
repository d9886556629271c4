"""All that a new user does: one set-up in a stock SillyTavern, one button, and then only playing."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import new_page
from tests.browser.support.tavern import StockTavern, Tab
from tests.support.chats import story
from tests.support.models.model_server import says
from tests.support.remembering import storyteller
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

MESSAGES, ROUND = 120, 24
DETAIL = "Ivo hid the brass key in the old well."
TEXTS = {3: "I drop the brass key down the old well.", 20: "They land at the weir.", 100: "They climb the lighthouse."}


def _maren_is_in(place):
    return {"state": [{"name": "Maren", "field": "location", "value": place}]}


FINDINGS = {
    "down the old well": {"long_term": [DETAIL], "entities": [{"name": "Maren", "type": "character"}]},
    "land at the weir": _maren_is_in("the toll house"),
    "climb the lighthouse": _maren_is_in("the lamp room"),
}


def is_role_play(call):
    return "Write Maren's next reply" in call.prompt


def turn(tab, text):
    """Types a message and sends it. Returns the prompt of the reply."""
    length = tab.evaluate("st.chat.length")
    tab.page.locator("#send_textarea").fill(text)
    tab.page.locator("#send_but").click()
    expect(tab.message(length + 1)).to_contain_text("Maren nods.")
    expect(tab.page.locator("#send_but")).to_be_visible()
    return next(call for call in reversed(tab.tavern.model.calls) if is_role_play(call)).prompt


def play_until(tab, length):
    """A whole turn takes a second or two, so only the last two messages are one. The others are put in the page."""
    start = tab.evaluate("st.chat.length")
    lines = enumerate(story(length - 2 - start, start), start)
    messages = [line | {"mes": f"Line {n}. {TEXTS[n]}"} if n in TEXTS else line for n, line in lines]
    tab.evaluate("(arg.forEach((one) => { st.chat.push(one); st.addOneMessage(one); }), st.saveChat())", messages)
    turn(tab, f"Line {length - 2}. I keep watch.")


def test_one_set_up_and_one_button_remember_a_story(browser, installation, tmp_path):
    api = installation.owner()  # only to see when the work is done
    with closing(StockTavern(tmp_path / "SillyTavern")) as tavern, new_page(browser) as page, api.http:
        assert installation.run("setup", tavern.folder, "--yes", "--port", installation.port).returncode == 0
        tavern.start().add_character()
        remembers = storyteller(FINDINGS)
        tavern.model.script = lambda call: says("Maren nods.") if is_role_play(call) else remembers(call)
        tab = Tab(page, tavern).load()
        tab.open_chat("The crossing")
        page.get_by_role("button", name="Remember my stories").click()
        expect(page.locator("#lw-offer")).to_be_hidden()

        for length in range(ROUND + 1, MESSAGES + 2, ROUND):  # the greeting is message 0
            play_until(tab, length)
            wait_until(lambda length=length: api.items("/chats")[0]["message_count"] == length)
            api.wait_until_idle()

        expect(tab.message(40)).to_have_attribute("is_system", "true")
        prompt = turn(tab, "Where did I leave that key?")
        assert DETAIL in prompt
        assert "What happened in 1 to" in prompt
        hidden = tab.evaluate("st.chat.flatMap((message, position) => message.is_system ? [position] : [])")
        assert hidden == list(range(len(hidden)))
        assert 40 < len(hidden) <= MESSAGES - 20
        assert ("Line 5." in prompt, "Line 110." in prompt) == (False, True)

        page.locator("#lw-jobs-button").click()
        screen = page.get_by_role("dialog", name="Story")
        expect(screen.get_by_role("region", name="Place")).to_contain_text("the lamp room")
        expect(screen.get_by_role("region", name="Who is there")).to_contain_text("Maren")
        expect(screen.locator(".lw-health")).to_have_attribute("data-state", "ok")
        expect(screen).not_to_contain_text("the toll house")
        assert api.items("/jobs", state="failed") == []
        assert tab.errors == []
        assert tab.toasts("error").or_(tab.toasts("warning")).all_inner_texts() == []
