"""The markers, marks and buttons that the extension puts in SillyTavern's chat and lorebook editor."""

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.extension import (
    begin,
    eventually,
    saved_book,
    saved_ranges,
    show_lorebook,
    synced,
    top_drawer,
)
from tests.support.chats import hide, story
from tests.support.models.model_server import says
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

REWRITTEN = says('{"title": "Anew", "content": "What really happened.", "keywords": ["ferry"]}')
SELECT = """(text) => {
  const node = text.querySelector("p").firstChild;
  getSelection().setBaseAndExtent(node, 0, node, 25);
}"""


def mark(tab, position, edge):
    message = tab.message(position)
    marker = message.get_by_role("button", name=f"Mark the {edge} of a scene")
    message.locator(".extraMesButtonsHint").click()
    marker.click()
    tab.page.locator("#send_textarea").click()
    expect(marker).to_be_hidden()


def scene_on(tab):
    return tab.page.locator("#chat .mes").evaluate_all("all => all.map((one) => one.dataset.lwScene ?? '')")


def test_a_marked_scene_follows_its_messages_and_becomes_a_memory(tab, api):
    chat, bar = begin(tab, "marked", 6), tab.page.locator(".lw-scene-bar")
    mark(tab, 2, "start")
    assert scene_on(tab) == ["", "", "start", "may-end", "may-end", "may-end"]
    mark(tab, 1, "end")
    assert scene_on(tab) == ["may-start", "end", "", "", "", ""]
    mark(tab, 4, "end")
    mark(tab, 2, "start")
    tokens = api.preflight("memory", chat, start=2, end=4)["estimate"]["prompt_tokens"]
    expect(bar).to_contain_text("Messages 2–4 · 3 messages · Maren, Ivo")
    expect(bar).to_contain_text(f"About {tokens:,} tokens")

    tab.run("/cut 0")
    expect(bar).to_contain_text("Messages 1–3")
    begin(tab, "another", 6)
    expect(bar).to_be_hidden()
    tab.open_chat("marked")
    eventually(lambda: scene_on(tab), ["", "start", "inside", "end", ""])

    tab.page.set_viewport_size(PHONE)
    expect(bar.get_by_role("button", name="Clear")).to_be_in_viewport(ratio=1)
    assert not overflows(tab.page)
    press(bar, "Create memory")
    eventually(lambda: saved_ranges(tab.tavern, "marked"), [(1, 3)])
    assert tab.tavern.model.calls[0].lines == [2, 3, 4]
    expect(bar).to_be_hidden()
    expect(tab.message(3).locator(".lw-divider")).to_have_text("Memories reach message 3")


def test_marking_a_scene_sends_no_half_written_reply(tab, api):
    chat, bar = begin(tab, "streaming", 4), tab.page.locator(".lw-scene-bar")
    tab.evaluate("document.body.dataset.generating = 'true'")
    synced(tab)  # so that none is under way that began before the reply
    tab.evaluate("st.chat[3].mes = 'Half writ'")
    tab.message(0).locator(".lw-scene-start").dispatch_event("click")
    tab.message(1).locator(".lw-scene-end").dispatch_event("click")
    expect(bar).to_contain_text("tokens to send")
    sent = api.exported(chat)[-1]["mes"]
    tab.evaluate("delete document.body.dataset.generating")
    assert sent.startswith("Line 3.")


def test_an_overlap_is_explained_and_can_be_allowed(tab, api):
    chat, bar, dialog = begin(tab, "overlapping", 4), tab.page.locator(".lw-scene-bar"), tab.page.locator(".lw-dialog")
    api.run("memory", chat, start=0, end=2)
    mark(tab, 2, "start")
    press(bar, "End at the latest message")
    (overlap,) = api.preflight("memory", chat, start=2, end=3)["problems"]
    expect(bar).to_contain_text(overlap["message"])
    expect(bar.get_by_role("button", name="Create memory")).to_be_disabled()
    expect(bar.get_by_role("button", name="Allow the overlap")).to_be_visible()
    press(bar, "Options…")
    dialog.get_by_label("Allow overlap").check()
    press(dialog, "Create memory")
    eventually(lambda: api.ranges(chat), [(0, 2), (2, 3)])


def test_the_jump_button_finds_a_boundary_that_is_not_on_the_page(tab):
    begin(tab, "long", 130)
    jump = tab.page.locator(".lw-jump")
    expect(jump).to_be_hidden()
    tab.run("/stmb-set-highest 9")

    jump.hover()
    tab.page.mouse.down()
    tab.page.mouse.move(500, 200, steps=3)
    tab.page.mouse.up()
    assert round(jump.bounding_box()["x"] + 20) == 500
    expect(tab.message(10)).to_have_count(0)

    jump.click()
    expect(tab.message(10)).to_be_in_viewport()
    expect(tab.message(9).locator(".lw-divider")).to_be_in_viewport()


def test_a_gap_and_a_stale_memory_are_repaired_where_they_are(tab, api):
    chat = begin(tab, "flawed", hide(story(6), {1, 2}))
    api.run("memory", chat, start=0, end=4)
    synced(tab)
    tab.message(3).locator(".mes_edit").click()
    tab.page.locator("#curEditTextarea").fill("Line 3. The ferry sinks.")
    tab.message(3).locator(".mes_edit_done").click()
    gap, stale = tab.message(1).get_by_role("note"), tab.message(0).get_by_role("note")
    expect(gap).to_contain_text("No memory covers messages 1–2.")
    expect(stale).to_contain_text("is out of date")

    tab.tavern.model.answers(REWRITTEN)
    press(stale, "Regenerate")
    press(stale, "Review")
    press(tab.page.locator(".lw-dialog"), "Approve")
    expect(stale).to_be_hidden()
    assert "The ferry sinks." in tab.tavern.model.calls[-1].prompt

    press(gap, "Remember")
    eventually(lambda: api.gaps(chat), [])
    expect(tab.page.locator("[data-lw-flaw]")).to_have_count(0)
    assert tab.tavern.model.calls[-1].lines == [1, 2]


def test_selected_text_starts_a_clip_and_is_added_to_it(tab):
    begin(tab, "clipped", 4)
    scissors, dialog = tab.page.locator(".lw-clip"), tab.page.locator(".lw-dialog")
    expect(scissors).to_be_hidden()
    tab.message(1).locator(".mes_text").evaluate(SELECT)
    expect(scissors).to_be_visible()
    scissors.click()
    dialog.get_by_label("Title").fill("<b>Crossings</b>")
    dialog.get_by_label("In the prompt").select_option("keyword")
    dialog.get_by_label("Keywords").fill("ferry, estuary")
    expect(dialog.get_by_role("status")).to_contain_text("=== <b>Crossings</b> ===")
    press(dialog, "Save")
    expect(dialog).to_be_hidden()
    synced(tab)

    tab.message(2).locator(".mes_text p").click(click_count=3)
    scissors.click()
    dialog.get_by_label("Save to").select_option(label="<b>Crossings</b>")
    expect(dialog.get_by_role("status")).to_contain_text("Line 1.")
    press(dialog, "Save")
    (clip,) = wait_until(lambda: [one for one in saved_book(tab.tavern, "clipped") if "Line 2." in one["content"]])
    assert "- Line 1. The ferry crosses\n\n- Line 2. The ferry crosses the estuary once more.\n" in clip["content"]
    assert (clip["key"], clip["constant"]) == (["ferry", "estuary"], False)


def test_the_lorebook_editor_regenerates_an_entry_and_shows_its_history(tab, api):
    chat, dialog = begin(tab, "edited", 4), tab.page.locator(".lw-dialog")
    book = api.run("memory", chat, start=0, end=3)["result"]["book"]
    synced(tab)
    tab.tavern.model.answers(REWRITTEN)
    with top_drawer(tab, "#WI-SP-button"):
        row = show_lorebook(tab, book)
        expect(row.get_by_role("button", name="History")).to_be_visible()
        press(row, "Regenerate")
        dialog.get_by_label("Style").select_option("minimal")
        press(dialog, "Regenerate")
        (job,) = wait_until(lambda: api.items("/jobs", state="needs_review"))
        assert job["params"]["style"] == "minimal"
        api.wait(api.act(job, "review", {"decision": "approve"}))
        synced(tab)
        expect(row.locator("[name=comment]")).to_have_value("001 - Anew")

        press(row, "History")
        expect(dialog).to_contain_text("really")
        expect(dialog).not_to_contain_text("Edited by you")
        tab.evaluate("void toastr.info('Still here', '', {containerId: 'toast-container', timeOut: 0})")
        tab.evaluate("(await import('/scripts/popup.js')).fixToastrForDialogs()")  # as when another toast fades
        expect(dialog).to_contain_text("Still here")
        press(dialog, "Close")
        expect(tab.page.locator("body > #toast-container")).to_contain_text("Still here")
        tab.evaluate("void $('#toast-container').remove()")

        cache = "(await import('/scripts/world-info.js')).worldInfoCache"
        unannounced = "(data) => { data.entries[0].content = 'Just typed.'; return [arg, data]; }"
        tab.evaluate(f"void {cache}.set(...await st.loadWorldInfo(arg).then({unannounced}))", book)
        press(row, "History")
        expect(dialog).to_contain_text("Edited by you")
        press(dialog, "Close")
