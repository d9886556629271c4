"""The dashboard does what it shows, says what it leaves behind, and can be read on a phone."""

import json
import re

from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import press
from tests.browser.support.legibility import broken_words, cut_choices, least_contrast
from tests.support.chats import chat_file, story
from tests.support.models.model_server import fails, remembers
from tests.support.summaries import summarises
from tests.support.waiting import wait_until


def test_a_catch_up_runs_only_what_the_page_shows(dashboard, page, api, model):
    api.put_chat(20, world_info="Harbour")
    api.configure(auto_memory={"enabled": True, "interval": 10})
    api.use(model, "other")
    dashboard.sign_in().open("Catch up")
    dashboard.drop("tale.jsonl", chat_file(story(40), world_info="Harbour"))
    press(dashboard.dialog, "Update it")
    expect(dashboard.main).to_contain_text("1 model call,")
    assert api.items("/jobs") == []
    expect(page.get_by_role("button", name="Download the book")).to_have_count(0)

    start, interval, held = page.get_by_role("button", name="Start"), page.get_by_label("Messages in each memory"), []
    page.route("**/preflight", lambda route: held.append(route), times=1)
    interval.fill("20")
    expect(start).to_be_disabled()
    wait_until(lambda: page.evaluate("true") and held)[0].continue_()
    expect(dashboard.main).to_contain_text("2 model calls")
    page.reload()
    expect(interval).to_have_value("20")

    model.script = lambda call: fails(401)
    start.click()
    expect(dashboard.main).to_contain_text("The last catch-up stopped")
    expect(start).to_be_disabled()
    press(dashboard.jobs("failed"), "Open the profiles")
    expect(dashboard.dialog).to_contain_text("other")
    page.keyboard.press("Escape")
    model.script = remembers
    page.get_by_label("Profile", exact=True).select_option("other")
    press(page, "Retry")
    expect(dashboard.jobs("completed")).to_have_count(1)
    assert {job["profile"] for job in api.items("/jobs", kind="memory")} == {"other"}

    with page.expect_download() as download:
        press(page, "Download the book")
    assert download.value.suggested_filename == "Harbour (new memories).json"
    dashboard.drop("Desert.json", json.dumps({"entries": {"0": {"uid": 0, "STMB_chatId": "dunes"}}}).encode())
    expect(dashboard.dialog).to_contain_text(re.compile("called “Desert”.*another chat, “dunes”"))
    press(dashboard.dialog, "Cancel")
    assert api.items("/books")[0]["awaited"]


def test_jobs_and_books_say_what_an_action_leaves_behind(dashboard, page, api, model):
    api.put_chat(30)
    api.run("catchup", interval=5)
    model.script = summarises
    api.run("consolidation", tier=1)
    (arc,) = api.items(f"{api.book_path()}/entries", kind="summary")
    model.script = remembers
    blocked = api.wait(api.submit("memory", start=0, end=3), "blocked")
    dashboard.sign_in().open("Jobs")
    expect(dashboard.jobs("completed").first).to_contain_text("Consolidation · Arc")
    press(dashboard.jobs("blocked"), "Allow the overlap")
    expect(dashboard.jobs("completed")).to_have_count(3)
    wait_until(lambda: page.evaluate("true") and blocked["id"] not in [job["id"] for job in api.items("/jobs")])

    press(dashboard.jobs("completed").last, "Dismiss")
    expect(dashboard.jobs("completed")).to_have_count(2)
    page.get_by_label("State").select_option("Cleared")
    expect(dashboard.jobs("completed")).to_have_count(1)
    press(dashboard.jobs("completed"), "Undo")
    expect(dashboard.dialog).to_contain_text(arc["title"])
    dashboard.dialog.get_by_label("Delete these summaries too").check()
    press(dashboard.dialog, "Undo")
    wait_until(lambda: page.evaluate("true") and len(api.entries()) == 1)

    page.goto(f"{api.url}/#/settings?chat=tale")
    page.locator("summary", has_text="Automatic memories").click()
    expect(page.get_by_role("button", name="This chat", exact=True)).to_have_attribute("aria-pressed", "true")
    api.configure(auto_memory={"enabled": True, "interval": 20})
    release = model.hold()
    api.put_chat(32)
    dashboard.open("Jobs")
    press(page, "Cancel")
    expect(dashboard.main).to_contain_text("A stopped job has paused automatic memories in “tale”.")
    release.set()
    press(page, "Carry on")
    expect(dashboard.main).not_to_contain_text("has paused")
    api.wait_until_idle()

    dashboard.open("Books")
    dashboard.follow(api.chat()["book"])
    page.get_by_label("Search").press_sequentially("zebra")
    expect(dashboard.main).to_contain_text("No entry has those words")
    press(page, "Rename")
    dashboard.dialog.get_by_label("Name").fill("Logbook")
    press(dashboard.dialog, "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("Logbook")
    press(page, "Delete the book")
    press(dashboard.dialog, "Delete")
    expect(dashboard.main).to_contain_text("No books yet")


def test_a_phone_shows_whole_words_and_back_closes_a_dialog(dashboard, page, api, model):
    api.use(model, "priced", prices={"input": 1})
    api.post("/profiles/priced/test")
    api.put_chat(40)
    api.run("memory", start=0, end=9)
    api.wait(api.submit("memory", start=0, end=9), "blocked")
    api.wait(api.submit("regeneration", uid=0), "needs_review")
    model.answers(fails(401))
    api.wait(api.submit("memory"), "failed")
    page.set_viewport_size(PHONE)
    dashboard.sign_in()
    links = [link.bounding_box() for link in page.get_by_role("navigation").get_by_role("link").all()]
    assert len({box["y"] for box in links}) == 1
    assert min(box["height"] for box in links) >= 44

    for title, shown in (
        ("Tokens", re.compile("That leaves out 2 calls to “main”.*Profile tests")),
        ("Books", api.chat()["book"]),
        ("Reviews", "Approve"),
        ("Jobs", f"Regeneration · {api.entries()[0]['comment']}"),
    ):
        dashboard.open(title)
        expect(dashboard.main).to_contain_text(shown)
        assert (broken_words(page), cut_choices(page), overflows(page)) == ([], [], False), title
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert least_contrast(dashboard.main.locator(".lw-pill")) >= 4.5

    press(dashboard.jobs("failed"), "Details")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
