"""The extension as a user gets it: installed from a git URL, paired by one link, and using SillyTavern's own model."""

import json
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.support.axe import serious_findings
from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.extension import (
    begin,
    eventually,
    jobs,
    pair,
    saved_book,
    saved_hidden,
    saved_ranges,
    settings,
    show_lorebook,
    submit,
    synced,
    top_drawer,
)
from tests.browser.support.git_host import GitHost
from tests.browser.support.streaming_model import ROLE_PLAY
from tests.support.hosting.service import kill
from tests.support.models.model_server import fails, says

pytestmark = pytest.mark.timeout(400)


def the_job(tab):
    expect(jobs(tab)).to_have_count(1)
    return jobs(tab)


@pytest.fixture
def api(service):
    if service.processes[-1].poll() is not None:
        service.up()
    client = service.new_workspace()
    with client.http:
        yield client
        client.post("/stop")


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab, tmp_path_factory):
    tavern.change_settings(extension_settings={"disabledExtensions": []})
    opened = new_tab()
    with closing(GitHost(tmp_path_factory.mktemp("git"))) as git, top_drawer(opened, "#extensions-settings-button"):
        opened.page.locator("#third_party_extension_button").click()
        opened.page.locator("dialog[open] .popup-input").fill(git.url)
        opened.page.locator("dialog[open] .popup-button-ok").click()
        opened.page.get_by_text("Yes, install it").click()
        expect(opened.page.locator("#lw-settings")).to_be_attached()
    return opened


@pytest.fixture
def model(paired_tab):
    """SillyTavern's own, which pairing has made the workspace's too."""
    return paired_tab.tavern.model


def memory(title, content, keyword, **how):
    return says(json.dumps({"title": title, "content": content, "keywords": [keyword]}), **how)


def test_a_marked_scene_becomes_an_entry_that_its_keyword_brings_into_the_prompt(tab, tavern, api):
    model = tavern.model
    assert (tavern.extension_folder / ".git").is_dir()
    pair(tab, api)
    assert [profile["name"] for profile in api.items("/profiles")] == ["Current SillyTavern Settings"]
    begin(tab, "First")
    model.answers(memory("The key", "Maren hid the brass key in the lantern.", "lantern"))

    for position, marker in ((2, ".lw-scene-start"), (6, ".lw-scene-end")):
        tab.message(position).locator(".extraMesButtonsHint").click()
        tab.message(position).locator(marker).click()
    press(tab.page.locator(".lw-scene-bar"), "Create memory")

    eventually(lambda: saved_ranges(tavern, "First"), [(2, 6)])
    assert model.calls[0].lines == [2, 3, 4, 5, 6]
    assert "brass key" not in tab.say("Good evening.").prompt
    assert "Maren hid the brass key in the lantern." in tab.say("What about the lantern?").prompt


def test_a_catchup_goes_on_while_the_page_is_closed(tab, tavern, api, model):
    chat = begin(tab, "Long", 103)
    api.configure(chat, auto_hide={"mode": "all", "leave_visible": 2})
    release = model.hold(lambda call: call.first >= 25)
    job = submit(tab, "catchup", interval=5, end=99)
    expect(the_job(tab)).to_contain_text("5 of 20")
    expect(tab.page.locator("#lw-jobs-button .lw-pill")).to_have_text("1")
    eventually(lambda: saved_hidden(tavern, "Long"), list(range(23)))

    tab.page.goto("about:blank")
    release.set()
    api.wait(job)
    assert len(saved_ranges(tavern, "Long")) == 5
    tab.load().open_chat("Long")

    eventually(lambda: saved_hidden(tavern, "Long"), list(range(98)))
    assert saved_ranges(tavern, "Long") == [(start, start + 4) for start in range(0, 100, 5)]
    assert sorted(call.first for call in model.calls) == list(range(0, 100, 5))
    expect(the_job(tab)).to_have_attribute("data-state", "completed")
    synced(tab)
    assert api.get(f"/chats/{chat}/hiding")["hide"] == []


def test_a_failure_shows_its_cause_and_retry_works(tab, tavern, model):
    begin(tab, "Failing")
    model.script = lambda call: fails(404, "The model ferry-9 has been retired.")
    submit(tab, "memory", start=0, end=4)
    expect(the_job(tab)).to_have_attribute("data-state", "failed")
    expect(the_job(tab)).to_contain_text("The model ferry-9 has been retired.")

    model.reset()
    press(the_job(tab), "Retry")

    eventually(lambda: saved_ranges(tavern, "Failing"), [(0, 4)])


def test_cancel_hangs_up_on_the_model_and_saves_nothing(tab, api, model):
    chat = begin(tab, "Canceled")
    model.hold()
    submit(tab, "memory", start=0, end=4)
    model.wait_for_calls(1)

    press(the_job(tab), "Cancel")

    expect(the_job(tab)).to_have_attribute("data-state", "canceled")
    eventually(lambda: model.in_flight, 0)
    assert api.entries(chat) == []


def test_a_review_is_saved_as_edited_and_html_stays_text(tab, tavern, model):
    begin(tab, "Reviewed")
    title = "<img src=x onerror=document.title='run'><b>Storm</b>"
    model.answers(memory(title, "A draft.", "storm"))
    submit(tab, "memory", start=0, end=4, review=True)
    press(the_job(tab), "Review")
    dialog = tab.page.locator(".lw-dialog")
    expect(dialog.get_by_label("Title")).to_have_value(title)

    dialog.get_by_label("Content").fill("My own words.")
    press(dialog, "Approve")

    expect(tab.toasts("success")).to_contain_text([title])
    expect(the_job(tab)).to_contain_text(title)
    eventually(lambda: [entry["content"] for entry in saved_book(tavern, "Reviewed")], ["My own words."])
    assert tab.page.locator("img[src=x]").count() == 0


def test_an_entry_edited_in_sillytavern_while_a_job_runs_keeps_the_edit(tab, tavern, api, model):
    chat = begin(tab, "Edited")
    api.wait(submit(tab, "memory", start=0, end=4))
    synced(tab)
    release = model.hold()
    job = submit(tab, "memory", start=5, end=9)

    with top_drawer(tab, "#WI-SP-button"):
        entries = show_lorebook(tab, api.chat(chat)["book"])
        entries.locator(".inline-drawer-toggle").first.click()
        content = entries.locator("textarea[name=content]")
        content.fill("Before the job,")
        release.set()
        api.wait(job)
        eventually(lambda: len(saved_book(tavern, "Edited")), 2)
        content.press_sequentially(" and after.")
        content.blur()
        expect(entries).to_have_count(2)

    both = ["Before the job, and after.", "What happened in 5 to 9."]
    eventually(lambda: [entry["content"] for entry in api.entries(chat)], both)
    synced(tab)
    assert [entry["content"] for entry in saved_book(tavern, "Edited")] == both


def test_a_branch_gets_no_later_memories(tab, tavern, api, model):
    chat = begin(tab, "Trunk", 15)
    api.configure(chat, auto_hide={"mode": "all", "leave_visible": 0})
    api.wait(submit(tab, "catchup", interval=5))
    eventually(lambda: saved_hidden(tavern, "Trunk"), list(range(15)))

    branch = tab.run("/branch-create 7")

    eventually(lambda: saved_hidden(tavern, branch), list(range(5)))
    assert saved_ranges(tavern, branch) == [(0, 4)]
    assert saved_ranges(tavern, "Trunk") == [(0, 4), (5, 9), (10, 14)]
    prompt = tab.say("Back on the ferry.").prompt
    assert "What happened in 0 to 4." in prompt
    assert "What happened in 5 to 9." not in prompt


def test_chatting_goes_on_while_the_service_is_down_and_sync_catches_up(tab, service, api, model):
    chat = begin(tab, "Offline")
    kill(service.processes[-1])

    tab.say("Is anyone there?")

    expect(tab.message(11)).to_contain_text(ROLE_PLAY)
    with settings(tab) as block:
        expect(block.locator(".lw-connection")).to_contain_text("cannot be reached")
        service.up()
        expect(block.locator(".lw-connection")).to_contain_text("Connected")
    eventually(lambda: [line["mes"] for line in api.exported(chat)[11:]], ["Is anyone there?", ROLE_PLAY])


def test_the_drawer_and_the_panels_fit_a_phone(tab, api, model):
    begin(tab, "Phone")
    api.wait(submit(tab, "memory", start=0, end=4))
    tab.page.set_viewport_size(PHONE)
    expect(the_job(tab)).to_be_in_viewport(ratio=1)
    expect(tab.page.locator("#send_textarea")).to_be_in_viewport(ratio=1)
    tab.page.locator("#lw-drawer").press("Escape")
    expect(tab.page.locator("#lw-jobs-button")).to_be_focused()

    tab.page.locator("#lw-jobs-button").click()
    screen = tab.page.get_by_role("dialog", name="Story")
    expect(screen.get_by_role("region", name="Latest scene")).to_be_visible()
    expect(screen).to_be_in_viewport(ratio=1)
    assert serious_findings(tab.page, ".lw-dialog") == []
    screen.get_by_role("button", name="All settings").click()
    panels = tab.page.get_by_role("dialog", name="Memory and settings")
    expect(panels).to_contain_text("Side Prompts")
    expect(panels).to_be_in_viewport(ratio=1)
    assert not overflows(tab.page)

    panels.get_by_role("button", name="Close").click()
    screen.get_by_role("button", name="Options for").last.click()
    screen.get_by_role("button", name="Go to messages 0–4").click()
    expect(screen).to_be_hidden()
    expect(tab.page.locator('.mes[mesid="0"]')).to_be_in_viewport()
