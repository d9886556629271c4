"""The dashboard, and through it the components that it shares with the extension."""

import json
import re

from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import Dashboard, press
from tests.support.chats import chat_file, edit, story
from tests.support.models.model_server import fails, remembers, says
from tests.support.summaries import writes
from tests.support.trackers import define, is_tracker, trackers, tracks
from tests.support.waiting import wait_until

MARKUP = '<img src=x onerror="document.title=1"><b>Salt</b>'


def test_signing_in_by_link_and_by_pasting(dashboard, page, api):
    dashboard.sign_in()
    assert api.token not in page.url
    page.reload()
    dashboard.open("Pairing")
    link = page.get_by_label("Pairing link").input_value()
    assert link == f"{api.url}/#token={api.token}"

    press(page, "Sign out")
    page.reload()
    page.get_by_label("Pairing link or token").fill("not-the-token")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("missing, wrong or revoked")
    page.get_by_label("Pairing link or token").fill(link)
    press(page, "Sign in")
    expect(page.get_by_role("navigation")).to_be_visible()


def test_the_link_to_flower_opens_its_pages_in_one_click(page, embedded_process):
    Dashboard(page, embedded_process.owner()).sign_in()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Flower").click()
    flower = opened.value
    expect(flower).to_have_url(f"{embedded_process.flower_url}/")
    with flower.expect_response("**/tasks/datatable") as listing:
        flower.get_by_role("link", name="Tasks").click()
    assert listing.value.status == 200


def test_a_dropped_chat_file_becomes_a_book_and_markup_stays_text(dashboard, page, model):
    model.answers(writes(MARKUP, MARKUP))
    dashboard.sign_in().open("Catch up")
    dashboard.drop("notes.txt", b"Not a chat at all.")
    expect(dashboard.notices).to_have_class(re.compile("lw-error"))
    press(dashboard.notices, "Close the notice")

    dashboard.drop("Ferry #1 & <i>more.jsonl", chat_file(story(60)))
    expect(dashboard.main).to_contain_text("2 model calls")
    page.get_by_label("Messages in each memory").fill("20")
    page.keyboard.press("Tab")
    expect(dashboard.main).to_contain_text(re.compile(r"3 model calls, about [\d,]+ prompt tokens"))
    assert not model.calls
    press(page, "Start")
    expect(dashboard.notices).to_have_text([re.compile("Catch-up · messages 0–59: 3 memories saved")])
    expect(dashboard.main).to_contain_text("There is nothing left to remember.")

    with page.expect_download() as download:
        press(page, "Download the book")
    entries = json.loads(download.value.path().read_bytes())["entries"].values()
    assert [(entry["STMB_start"], entry["STMB_end"]) for entry in entries] == [(0, 19), (20, 39), (40, 59)]

    dashboard.follow("Read the memories")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ferry #1 & <i>more")
    page.locator("summary", has_text=MARKUP).click()
    expect(page.get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(dashboard.main.locator("img, b, i")).to_have_count(0)

    dashboard.open("Tokens")
    expect(dashboard.main).to_contain_text("3,060 tokens in 3 model calls")


def test_a_file_never_replaces_a_chat_of_its_name_unasked(dashboard, page, api):
    api.put_chat(30)
    dashboard.sign_in().open("Catch up")
    dashboard.drop("tale.jsonl", chat_file(story(25, start=100)))
    press(dashboard.dialog, "Keep both")

    expect(page.get_by_role("heading", level=1)).to_have_text("Catch up: tale (2)")
    assert [api.chat(name)["message_count"] for name in ("tale", "tale (2)")] == [30, 25]


def test_a_catch_up_is_one_row_whose_failed_parts_can_be_corrected_and_skipped(dashboard, page, api, model):
    api.put_chat(40)
    release = model.hold(lambda call: call.first == 10)
    api.submit("catchup", interval=10)
    dashboard.sign_in().open("Jobs")
    expect(dashboard.jobs("running")).to_contain_text("1 of 4")
    expect(page.get_by_role("img", name="1 running")).to_be_visible()

    model.script = lambda call: says("I would rather not.")
    release.set()
    expect(dashboard.jobs("failed")).to_contain_text("Messages 20-29")
    press(dashboard.jobs("failed"), "Correct reply")
    expect(page.get_by_label("Reply", exact=True)).to_have_value("I would rather not.")
    page.get_by_label("Reply", exact=True).fill('{"title": "Mine", "content": "My own words.", "keywords": []}')
    press(dashboard.dialog, "Use this reply")
    expect(dashboard.jobs("failed")).to_contain_text("Messages 30-39")
    press(dashboard.jobs("failed"), "Skip")

    expect(dashboard.jobs("completed")).to_have_count(1)
    assert api.ranges() == [(0, 9), (10, 19), (20, 29)]
    assert api.entries()[2]["content"] == "My own words."


def test_failures_are_inspected_and_retried_in_bulk_and_stop_all_cancels(dashboard, page, api, model):
    model.script = lambda call: fails(401, "This key has been revoked.")
    for chat in ("one", "two"):
        api.put_chat(20, chat)
        api.wait(api.submit("memory", chat, start=0, end=9), "failed")
    dashboard.sign_in().open("Jobs")
    page.get_by_label("State").focus()
    page.get_by_label("State").select_option("Failed")
    page.wait_for_url(re.compile("state=failed"))
    expect(page.get_by_label("State")).to_be_focused()
    expect(dashboard.jobs("failed")).to_contain_text(["This key has been revoked."] * 2)

    press(dashboard.jobs("failed").first, "Details")
    expect(dashboard.dialog.locator(".lw-timeline .lw-pill")).to_have_text(["Queued", "Running", "Failed"])
    dashboard.dialog.get_by_text("Prompt", exact=True).click()
    expect(dashboard.dialog.get_by_text("Line 9.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(dashboard.jobs("failed").first.get_by_role("button", name="Details")).to_be_focused()

    model.script = remembers
    page.get_by_label("Select all").check()
    press(page, "Retry selected")
    expect(dashboard.main).to_contain_text("No job matches")
    wait_until(lambda: api.ranges("one") == api.ranges("two") == [(0, 9)])

    model.hold()
    held = api.submit("memory", "one")
    dashboard.open("Chats")
    dashboard.follow("one")
    press(page, "Stop all")
    press(dashboard.dialog, "Stop all")
    expect(dashboard.jobs("canceled")).to_have_count(1)
    api.wait(held, "canceled")


def test_the_profile_chosen_for_a_retry_outlasts_a_refresh(dashboard, page, api, model):
    api.put_chat(10)
    model.answers(fails(401))
    job = api.wait(api.submit("memory", profile="main"), "failed")
    for name in ("second", "third"):
        api.use(model, name)
    dashboard.sign_in().open("Jobs")
    press(dashboard.jobs("failed"), "Details")
    choice = dashboard.dialog.get_by_label("Another profile")
    choice.select_option("third")

    api.use(model, "fourth")
    api.put_chat(10, "other")
    api.run("memory", "other")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # it polls at once
    expect(choice.locator("option")).to_have_count(3)
    press(dashboard.dialog, "Retry with it")
    expect(dashboard.dialog).to_be_hidden()
    assert api.job(job)["profile"] == "third"


def test_a_memory_and_its_side_prompts_are_one_row_with_two_ways_to_retry(dashboard, page, api, model):
    api.put_chat(20)
    define(api, enabled=True, after_memory=True)
    model.answers(fails(401))
    api.wait(api.submit("memory", start=0, end=9), "failed")
    dashboard.sign_in().open("Jobs")
    press(page, "Retry Memory")
    expect(dashboard.jobs("completed")).to_have_count(1)
    assert len(api.items("/jobs")) == 1

    model.script = lambda call: fails(401) if is_tracker(call) else None
    api.run("memory")
    page.reload()
    expect(dashboard.jobs("completed").first).to_contain_text("Work that follows it: 1 failed")
    expect(page.get_by_role("img", name="1 waiting for you")).to_be_visible()
    model.script = tracks
    press(page, "Retry All")

    expect(dashboard.main).not_to_contain_text("Work that follows it")
    api.wait_until_idle()
    assert list(trackers(api)) == ["Cargo"]


def test_coverage_shows_every_status_and_gaps_are_filled(dashboard, page, api):
    api.put_chat(50)
    for start in (0, 12, 25):
        api.run("memory", start=start, end=start + 9)
    api.put_chat(edit(story(50), 12))
    dashboard.sign_in().open_chat("tale")
    legend = page.get_by_role("group", name="Coverage").get_by_role("listitem")
    expect(legend).to_have_text(["Remembered 20", "Stale 10", "Gap 5", "Pending 15", "of 50 messages"])

    press(page, "Fill the gaps")
    expect(dashboard.dialog).to_contain_text("About 2 model calls")
    press(dashboard.dialog, "Start")
    expect(legend).to_contain_text(["Remembered 25", "Stale 10", "Gap 0"])
    page.locator("summary", has_text="Stale").click()
    press(page, "Keep as it is")
    expect(legend).to_contain_text(["Remembered 35", "Stale 0"])


def test_regenerating_asks_about_linked_copies_and_shows_a_batchs_cost(dashboard, page, api):
    api.put_chat(20)
    api.run("catchup", interval=10)
    api.put_chat(edit(edit(story(20), 2), 12))
    page.route("**/entries/0/links", lambda route: route.fulfill(json={"items": [{"book": "Ivo", "title": "Copy"}]}))
    dashboard.sign_in().open_chat("tale")
    press(page, "Regenerate stale entries")
    expect(dashboard.dialog).to_contain_text("About 2 model calls")
    press(dashboard.dialog, "Cancel")

    page.locator("summary", has_text="messages 0–9").click()
    press(page, "Regenerate")
    press(dashboard.dialog, "Only this one")
    (job,) = wait_until(lambda: api.items("/jobs", state="needs_review"))
    assert (job["kind"], job["params"]["linked"]) == ("regeneration", False)


def test_an_entry_is_edited_compared_restored_and_its_job_undone(dashboard, page, api, model):
    model.answers(writes("Maren rows Ivo across.", "The crossing"))
    api.put_chat(10)
    api.run("memory")
    dashboard.sign_in().open("Books")
    dashboard.follow(api.chat()["book"])
    page.locator("summary", has_text="The crossing").click()
    press(page, "Edit")
    dashboard.dialog.get_by_label("Content").fill("Maren sails Ivo across.")
    press(dashboard.dialog, "Save")
    expect(dashboard.main).to_contain_text("Maren sails Ivo across.")

    press(page, "History")
    expect(dashboard.dialog.locator("del, ins")).to_have_text(["rows", "sails"])
    press(dashboard.dialog, "Restore this version")
    expect(dashboard.main).to_contain_text("Maren rows Ivo across.")

    press(page, "Undo")
    press(dashboard.dialog, "Undo")
    expect(dashboard.main).to_contain_text("This book is empty")
    assert api.entries() == []


def test_an_edit_can_be_saved_over_a_newer_version_and_keeps_its_other_fields(dashboard, page, api):
    api.put_chat(10)
    api.run("memory")
    dashboard.sign_in().open_chat("tale")
    page.locator(".lw-entry > summary").click()
    press(page, "Edit")
    dashboard.dialog.get_by_label("Content").fill("Mine.")
    api.send("PATCH", api.entry_path(0), {"entry": {"comment": "Retitled", "content": "Theirs."}})
    press(dashboard.dialog, "Save")
    expect(dashboard.dialog).to_contain_text("Theirs.")
    press(dashboard.dialog, "Save anyway")
    expect(dashboard.main).to_contain_text("Mine.")
    assert [(entry["comment"], entry["content"]) for entry in api.entries()] == [("Retitled", "Mine.")]


def test_an_idle_page_is_answered_304(dashboard, page):
    page.clock.install()
    with page.expect_response("**/v1/activity") as first:
        dashboard.sign_in()

    def poll_again():
        page.clock.run_for(15_000)
        return 304 in statuses

    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    assert first.value.status == 200
    wait_until(poll_again)


def test_every_page_fits_a_phone(dashboard, page, api):
    name = "An_unbroken_name_" * 6
    api.put_chat(20, name)
    api.run("memory", name, start=0, end=9)
    api.wait(api.submit("memory", name, review=True), "needs_review")
    page.set_viewport_size(PHONE)
    dashboard.sign_in()

    def fits():
        expect(dashboard.main).not_to_contain_text("Loading…")
        expect(dashboard.main.locator(".lw-problem.lw-error")).to_have_count(0)
        return not overflows(page)

    for title in (
        "Story",
        "Catch up",
        "Jobs",
        "Reviews",
        "Books",
        "Tokens",
        "Profiles",
        "Settings",
        "Pairing",
        "Chats",
    ):
        dashboard.open(title)
        assert fits(), title
    dashboard.follow(name)
    expect(dashboard.jobs("completed")).to_be_visible()
    assert fits()


def test_a_chats_page_offers_once_to_change_a_name_in_memory(dashboard, page, api, model):
    api.use(model)
    model.answers(writes("Ivo crossed the estuary on the ferry.", "Crossing"))
    api.put_chat(story(6))
    api.run("memory", start=0, end=5)
    api.put_chat([line | {"name": "<b>Odo</b>"} if line["is_user"] else line for line in story(6)])
    dashboard.sign_in().open("Chats")
    dashboard.follow("tale")
    offer = page.get_by_role("region", name="Change “Ivo” to “<b>Odo</b>” in memory too?")
    expect(offer.get_by_role("button")).to_have_text(["Change it in memory", "Keep the old name"])
    press(offer, "Change it in memory")
    expect(offer).to_be_hidden()
    assert api.entries()[0]["content"] == "<b>Odo</b> crossed the estuary on the ferry."
