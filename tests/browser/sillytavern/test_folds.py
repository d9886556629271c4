"""Inline summaries in SillyTavern's chat and in its prompts."""

import pytest
from playwright.sync_api import expect

from tests.browser.support.dashboard import press
from tests.browser.support.extension import begin, eventually, in_session, synced
from tests.support.chats import message, story
from tests.support.folds import carrying, fold, folds, in_use
from tests.support.models.model_server import says

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

SUMMARY = "They crossed <b>twice</b>."


def card(tab, start, end):
    return tab.page.get_by_role("region", name=f"Summary of messages {start}\N{EN DASH}{end}")


def confirm(tab, name):
    press(tab.page.locator(".lw-dialog"), name)
    expect(tab.page.locator(".lw-dialog")).to_have_count(0)


def prompt_of(tab):
    """A generation that adds nothing to the chat."""
    return tab.reply_to("/gen What next?")


def test_a_fold_replaces_its_messages_in_the_prompt_and_restores_exactly(tab, api):
    chat = begin(tab, "folded", 10)
    unfolded, saved = prompt_of(tab).body["messages"], tab.tavern.read_chat("folded")[1:]
    tab.tavern.model.script = lambda call: says(SUMMARY) if "<passage>" in call.prompt else None

    api.wait({"id": tab.run("/ils-summarise 2 4")})
    inner = card(tab, 2, 4)
    expect(inner).to_contain_text(SUMMARY)
    expect(tab.message(3)).to_be_hidden()
    call = prompt_of(tab)
    assert call.lines == [0, 1, 5, 6, 7, 8, 9]
    assert f"{message(1)['mes']}\nSummary: {SUMMARY}\nLine 5." in call.prompt

    press(inner, "Start a scene with this summary")
    tab.message(6).locator(".lw-scene-end").dispatch_event("click")
    press(tab.page.locator(".lw-scene-bar"), "Write summary…")
    tab.page.locator(".lw-dialog textarea").fill("All of it.")
    confirm(tab, "Save")
    outer = card(tab, 2, 6)
    expect(outer).to_contain_text("tokens in place of")
    expect(inner).to_be_hidden()
    api.send("PUT", "/fold-presets/default", {"name": "Default", "sender": "user"})
    synced(tab)
    expect(outer.locator("strong")).to_have_text("Ivo")
    call = prompt_of(tab)
    assert call.lines == [0, 1, 7, 8, 9]
    assert {"role": "user", "content": "All of it."} in call.body["messages"]
    outer.locator(".lw-fold-toggle").click()
    expect(inner).to_be_visible()
    expect(tab.message(5)).to_be_visible()

    for one in (outer, inner):
        press(one, "Restore")
        confirm(tab, "Restore")
        expect(one).to_be_hidden()
    expect(tab.message(3)).to_be_visible()
    assert (prompt_of(tab).body["messages"], folds(api, chat)) == (unfolded, [])
    assert tab.tavern.read_chat("folded")[1:] == saved


def test_no_message_leaves_the_prompt_unseen_with_or_without_the_service(tab, api):
    chat = begin(tab, "away", 10)
    api.wait({"id": tab.run("/lw-summarise manual=true 3 5")})
    press(card(tab, 3, 5), "Edit")
    tab.page.locator(".lw-dialog textarea").fill(SUMMARY)
    confirm(tab, "Save")
    expect(card(tab, 3, 5)).to_contain_text(SUMMARY)

    tab.evaluate("void (st.chat[4].mes = 'Line 44.')")
    tab.run("/forcesave")
    synced(tab)
    expect(card(tab, 3, 5)).to_contain_text("Out of date")
    expect(tab.toasts("warning")).to_contain_text("before message 4 changed")
    assert prompt_of(tab).lines == [0, 1, 2, 44, 6, 7, 8, 9]
    press(card(tab, 3, 5), "Keep as it is")
    expect(tab.message(4)).to_be_hidden()

    begin(tab, "elsewhere", 4)
    tab.page.route(f"{api.url}/**", lambda route: route.abort())
    tab.open_chat("away")
    tab.run("/cut 0")
    assert in_session(tab, "session.flush().catch((error) => error.code)") == "unreachable"
    call = prompt_of(tab)
    assert (call.lines, SUMMARY in call.prompt) == ([1, 2, 6, 7, 8, 9], True)
    tab.run("/send at=3 Line 77.")
    call = prompt_of(tab)
    assert (call.lines, SUMMARY in call.prompt) == ([1, 2, 3, 77, 44, 5, 6, 7, 8, 9], False)

    tab.page.unroute_all()
    synced(tab)
    expect(card(tab, 2, 5)).to_contain_text("it does not cover message 3")
    assert (77 in prompt_of(tab).lines, in_use(api, chat)) == (True, [])


def test_inline_summarys_own_are_expanded_summarised_again_and_restored(tab, api):
    inner = carrying("Inner.", story(2, 1))
    chat = begin(tab, "carried", [message(0), carrying("Outer.", [inner, message(3)]), *story(6, 4)])
    api.run("memory", chat, start=2, end=4)
    tab.tavern.model.script = lambda call: says(SUMMARY)
    header = tab.message(1).locator(".lw-carried")

    for depth in range(2):
        header.locator("summary").nth(depth).click()
    expect(header).to_contain_text("Line 2.")
    press(header, "Re-summarise")
    retold = tab.page.get_by_role("region", name="Summary of message 1")
    expect(retold).to_contain_text(SUMMARY)
    assert "Outer." not in prompt_of(tab).prompt

    retold.locator(".lw-fold-toggle").click()
    tab.page.route("**/api/chats/get", lambda route: route.fulfill(json=[]))  # as if another tab had moved on
    press(header, "Restore")
    confirm(tab, "Restore")
    expect(tab.toasts("error")).to_contain_text("not the saved one")
    assert len(folds(api, chat)) == 1
    tab.page.unroute_all()

    for text in ("Inner.", "Line 1."):
        press(header, "Restore")
        confirm(tab, "Restore")
        expect(tab.message(1).locator(".mes_text")).to_contain_text(text)
    synced(tab)
    assert [line["mes"] for line in tab.tavern.read_chat("carried")[1:]] == [line["mes"] for line in story(10)]
    assert (api.ranges(chat), api.chat(chat)["highest_processed"], folds(api, chat)) == ([(4, 6)], 6, [])


def test_text_completion_gets_the_summary_under_its_sender(tab, api):
    fold(api, 2, 4, SUMMARY, chat=begin(tab, "plain", 8))
    synced(tab)
    expect(card(tab, 2, 4)).to_be_visible()
    prompts = []

    def answer(route):
        prompts.append(route.request.post_data_json["prompt"])
        route.fulfill(json={"choices": [{"text": "Onward."}]})

    tab.page.route("**/api/backends/text-completions/generate", answer)
    use_api = """(async (core) => {
        $('#main_api').val(arg);
        core.changeMainAPI();
        core.setOnlineStatus('scripted');
    })(await import('/script.js'))"""
    tab.evaluate(use_api, "textgenerationwebui")
    tab.run("/gen What next?")
    tab.evaluate(use_api, "openai")

    eventually(lambda: len(prompts), 1)
    assert f"Summary: {SUMMARY}" in prompts[0]
    assert [n for n in range(8) if f"Line {n}." in prompts[0]] == [0, 1, 5, 6, 7]
