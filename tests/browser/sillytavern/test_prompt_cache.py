"""Head and tail in real SillyTavern: a provider can reuse each prompt but for its end, and the tab says how much."""

import json
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, edit_book, jobs, service_is, submit, synced
from tests.support.chats import hide, message, story
from tests.support.extraction import add
from tests.support.models.inventor import KEYWORDS, Inventor
from tests.support.models.model_server import says
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("paired_tab")]

TURNS, LAST_MESSAGES = 50, 4
EARLY, LATE = "What happened in 0 to 4.", "What happened in 5 to 9."
ASK = "/gen What of the ferry?"
_CONNECTED = "SillyTavern.getContext().onlineStatus !== 'no_connection'"


@pytest.fixture
def prompts(tab, tavern, request):
    """The role-play model's prompts as text, under the API that the test's parameter names."""
    sent = []

    def reply(call):
        sent.append(call.body.get("prompt") or json.dumps(call.body["messages"]))
        return f"Reply {len(sent)}. The ferry passes the {KEYWORDS[len(sent) % len(KEYWORDS)]}."

    tavern.model.script = lambda call: says(reply(call))
    tavern.model.pages["/v1/completions"] = lambda call: {"choices": [{"text": reply(call)}]}
    tab.evaluate("void (st.chatCompletionSettings.stream_openai = false)")
    if request.param == "text":
        tab.run(f"/api quiet=true generic | /api-url quiet=true api=generic {tavern.model.url}")
        tab.page.wait_for_function(_CONNECTED)
    undrawn = tab.page.add_style_tag(content="body { display: none }")  # drawing takes most of a turn's time
    yield sent
    undrawn.evaluate("style => style.remove()")
    tab.evaluate("void (st.chatCompletionSettings.stream_openai = true)")
    if request.param == "text":
        tab.run("/api quiet=true custom")
        tab.page.wait_for_function(_CONNECTED)


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    tavern.change_settings(max_context=16000, power_user={"max_context_unlocked": True})
    tavern.link_extension()
    return new_tab()


@pytest.mark.parametrize("prompts", ["chat", "text"], indirect=True)
def test_at_most_three_of_fifty_prompts_change_above_their_last_messages(tab, api, model, prompts, request):
    model.script, writer = Inventor().answer, Inventor(seed=8)
    api.send("PUT", "/profiles/inventor", {"provider": "openai", "base_url": model.url, "model": "m"}, default=True)
    chat = begin(tab, f"Cached {request.node.callspec.id}", 1)
    memories = {"auto_memory": {"enabled": True, "interval": 10}, "auto_hide": {"mode": "all"}}
    api.configure(chat, living={"enabled": True}, **memories)
    synced(tab)

    for turn in range(1, TURNS + 1):
        tab.evaluate("$('#send_textarea').val(arg) && st.generate('normal')", f"Post {turn}. {writer.text(120)}")
        if turn % 7 == 0:  # in between, jobs and syncs go on in the background, as for a quick player
            synced(tab)
            api.wait_until_idle()
            synced(tab)

    def is_reused(turn, last, now):
        """The last four messages of a turn's prompt begin with the reply of two turns before."""
        mark = f"Reply {turn - LAST_MESSAGES // 2}." if turn > 2 else "Line 0."
        return now.startswith(last[: last.index(mark)])

    changed = [turn for turn, pair in enumerate(pairwise(prompts), 2) if not is_reused(turn, *pair)]
    assert len(prompts) == TURNS and len(changed) <= 3, changed
    assert not api.items("/jobs", state=["failed", "blocked", "needs_review"])
    assert len(api.ranges(chat)) >= 9 and api.get(f"/chats/{chat}/facts")["total"] > 50
    above_the_tail = prompts[-1].partition(f"Reply {TURNS - 1}.")[0]  # the tail may recall any message
    assert "Post 10." not in above_the_tail, "messages must have been hidden"
    inserted = [entry["content"] for entry in api.entries(chat) if entry["content"] in prompts[-1]]
    assert inserted and all(prompts[-1].count(text) == 1 for text in inserted)
    assert any(prompts[-1].index(text) > prompts[-1].index(f"Reply {TURNS - 1}.") for text in inserted)
    assert {entry["position"] for entry in tab.tavern.entries(api.chat(chat)["book"])} == {0}


def test_the_tab_places_entries_reports_its_settings_and_explains_each_prompt(tab, tavern, api):
    lines = [*hide(story(12), {10}), message(12, name="System", extra={"type": "narrator"})]
    chat = begin(tab, "Explained", lines)
    for start in (0, 5):
        api.wait(submit(tab, "memory", start=start, end=start + 4))
    api.send("PATCH", api.entry_path(1, chat), {"entry": {"position": 1}})
    synced(tab)
    tab.evaluate("(await import('/scripts/world-info.js')).updateWorldInfoSettings({world_info_budget: 10})")

    prompt = tab.say("The ferry!").prompt
    assert prompt.index(LATE) < prompt.index("Line 0.") < prompt.index("Line 12.") < prompt.index(EARLY)
    wait_until(lambda: api.chat(chat)["settings"]["narration"]["context_tokens"] == 16000 - 300)
    assert api.chat(chat)["settings"]["world_info"]["budget_percent"] == 10

    add(api, "Maren fears eels.", chat=chat)
    asked = []
    tab.page.route("**/context", lambda route: (asked.append(route.request.post_data_json), route.continue_()))

    def explained(text, cause):
        tab.say(text)
        synced(tab)
        jobs(tab)
        expect(tab.page.locator("#lw-drawer .lw-last-turn")).to_contain_text(cause)

    explained("The ferry again.", "It was written for the first time.")
    tab.run("/sys Night falls. | /comment A note.")
    explained("Still the ferry.", "Only its end changed")
    expect(tab.page.get_by_role("group", name="Last turn's tokens")).to_contain_text("of 3,925 tokens")
    assert api.get(f"/chats/{chat}/context/last")["head"]["changed"] is None
    api.send("PATCH", api.entry_path(1, chat), {"entry": {"key": ["lighthouse"]}})
    synced(tab)
    explained("On, ferry.", f"An entry of the lorebook “{api.chat(chat)['book']}”")
    assert [request["visible_from"] for request in asked] == [0, 0, 0]

    tab.page.locator("#lw-drawer > header").get_by_label("Close").click()
    question = tab.page.get_by_role("region", name="Recall hidden messages?")
    expect(question).to_contain_text("You have hidden 1 message")
    press(question, "No, leave them out")
    expect(question).to_be_hidden()
    assert api.chat(chat)["settings"]["context"]["recall"]["include_hidden"] is False

    api.configure(chat, auto_hide={"mode": "all", "leave_visible": 0})
    synced(tab)
    prompt = tab.say("The ferry, at last.").prompt
    assert prompt.count(EARLY) == 1 and prompt.index(EARLY) < prompt.index("Line 11.")
    expect(question).to_be_hidden()
    with service_is("down", tab, api):
        assert tab.reply_to(ASK).prompt.count(EARLY) == 1
        edit_book(tab, "entries[0].content = 'It went otherwise.'")
        prompt = tab.reply_to(ASK).prompt
    assert EARLY not in prompt and "It went otherwise." in prompt
