"""The review dialog, with each shape of draft."""

from playwright.sync_api import expect

from tests.browser.support.dashboard import press
from tests.support import secrets
from tests.support.chats import edit, story
from tests.support.models.model_server import says
from tests.support.summaries import change, entry, groups, in_review, with_memories, writes
from tests.support.trackers import define, trackers


def review(dashboard):
    """Opens the one draft that waits."""
    press(dashboard.page.get_by_role("article"), "Review")
    return dashboard.dialog


def approve(dashboard):
    press(dashboard.dialog, "Approve")
    expect(dashboard.main).to_contain_text("Nothing waits for review")
    dashboard.api.wait_until_idle()  # an approved draft leaves the list before it is saved


def test_a_review_is_saved_as_edited_and_others_are_approved_together(dashboard, page, api):
    for chat in ("one", "two", "three"):
        api.put_chat(10, chat)
        api.wait(api.submit("memory", chat, review=True), "needs_review")
    dashboard.sign_in().open("Reviews")
    press(page.get_by_role("article").first, "Review")
    dashboard.dialog.get_by_label("Content").fill(" ")
    press(dashboard.dialog, "Approve")
    expect(dashboard.dialog.get_by_role("alert")).to_contain_text("cannot be saved")

    dashboard.dialog.get_by_label("Content").fill("As I remember it.")
    dashboard.dialog.get_by_label("Keywords").fill("salt, Gull Stair")
    page.keyboard.press("Escape")
    press(page.get_by_role("dialog", name="Discard your changes?"), "Cancel")
    press(dashboard.dialog, "Approve")
    expect(page.get_by_role("article")).to_have_count(2)
    api.wait_until_idle()
    (saved,) = api.entries("one")
    assert (saved["content"], saved["key"]) == ("As I remember it.", ["salt", "Gull Stair"])

    page.get_by_label("Select all").check()
    press(page, "Approve selected")
    expect(dashboard.main).to_contain_text("Nothing waits for review")
    api.wait_until_idle()
    assert api.ranges("two") == api.ranges("three") == [(0, 9)]


def test_a_regeneration_is_compared_as_it_is_typed_and_a_conflict_keeps_the_edit(dashboard, page, api, model):
    with_memories(api, model, 1)
    api.put_chat(edit(story(10), 3))
    model.answers(writes("What changed in 0 to 9."))
    dashboard.sign_in().open_chat("tale")
    press(page, "Regenerate stale entries")
    expect(dashboard.notices).to_contain_text(["ready for your review"])
    press(dashboard.jobs("needs_review"), "Review")
    dialog = review(dashboard)
    expect(dialog.locator("figure :is(del, ins)")).to_have_text(["happened", "changed"])
    expect(dialog).to_contain_text("Keywords: ferry → tide")
    dialog.get_by_label("Content").fill("What sank in 0 to 9.")
    expect(dialog.locator("figure :is(del, ins)")).to_have_text(["happened", "sank"])

    change(api, 0, content="Written meanwhile.")
    press(dialog, "Approve")

    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was overwritten")
    expect(dialog.get_by_label("Content")).to_have_value("What sank in 0 to 9.")
    expect(dialog.get_by_role("figure", name="Now")).to_contain_text("Written meanwhile.")
    assert entry(api, 0)["content"] == "Written meanwhile."


def test_summaries_are_edited_left_out_and_regenerated_one_by_one(dashboard, api, model):
    with_memories(api, model, 4)
    model.answers(groups(["001"], ["002"], ["003"], unassigned=["004"]), writes("A second try."))
    in_review(api, "consolidation", tier=1, uids=[0, 1, 2, 3])
    dashboard.sign_in().open("Reviews")
    dialog = review(dashboard)
    expect(dialog).to_contain_text("It is a dream.")
    expect(dialog.get_by_role("group", name="Entry 2 of 3")).to_contain_text("Lines 10 to 19")

    dialog.get_by_label("Keep 1 of 3").uncheck()
    dialog.get_by_role("group", name="Entry 2 of 3").get_by_label("Content").fill("In my words.")
    press(dialog.get_by_role("group", name="Entry 3 of 3"), "Regenerate this one")
    expect(dashboard.main).to_contain_text("A second try.")
    review(dashboard)
    approve(dashboard)

    saved = [(found["content"], found["stmbSourceEntryUids"]) for found in api.entries()[4:]]
    assert saved == [("In my words.", ["1"]), ("A second try.", ["2"])]


def test_a_topical_clip_a_compaction_and_a_tracker_are_saved_as_edited(dashboard, page, api, model):
    with_memories(api, model, 1)
    define(api)

    def draft(kind, reply, **params):
        model.answers(says(reply))
        in_review(api, kind, **params)
        page.reload()
        return review(dashboard)

    dashboard.sign_in().open("Reviews")
    dialog = draft("topical_clip", "- The ferry leaks, as Maren has told old Pell.", topic="ferry")
    dialog.get_by_label("Title").fill("Leaks")
    approve(dashboard)
    assert entry(api, 1)["comment"].startswith("Leaks")

    dialog = draft("compaction", "It leaks.", uid=1)
    expect(dialog).to_contain_text("The draft has lost")
    expect(dialog.get_by_role("figure", name="Now")).to_contain_text("told old Pell")
    dialog.get_by_label("Content").fill("Pell knows that it leaks.")
    approve(dashboard)
    assert entry(api, 1)["content"] == "Pell knows that it leaks."

    draft("side_prompt", "Salt.", prompt="cargo").get_by_label("Content").fill("Salt and samphire.")
    approve(dashboard)
    assert trackers(api)["Cargo"]["content"] == "Salt and samphire."


def test_secrets_are_hidden_in_drafts_calls_and_entries_until_asked_for(dashboard, page, api, model):
    def show_spoilers(within):
        assert not secrets.marks_in(page.content())
        press(within, "Show spoilers")
        press(page.get_by_role("dialog", name="Show spoilers?"), "Show spoilers")

    secrets.one_book(api)
    model.answers(secrets.reports())
    in_review(api, "memory")
    dashboard.sign_in().open("Reviews")
    dialog = review(dashboard)
    expect(dialog.get_by_label("Secret", exact=True)).to_have_count(0)
    show_spoilers(dialog)
    dialog.get_by_role("group", name="secret 1 of 3").get_by_label("Known to").fill("Pell")
    dialog.get_by_label("Keep secret 2 of 3").uncheck()
    approve(dashboard)
    assert [secrets.told(api, speaker=name) for name in ("Maren", "Odo", "Pell")] == [[], [], ["killed"]]

    dashboard.open("Jobs")
    press(dashboard.jobs("completed"), "Details")
    expect(dashboard.dialog).to_contain_text("This call holds secrets.")
    show_spoilers(dashboard.dialog)
    expect(dashboard.dialog).to_contain_text("forged will")
    press(dashboard.dialog, "Close")

    dashboard.open("Books")
    dashboard.follow("Crew")
    card = page.locator(".lw-entry", has_text="Private:").first
    card.locator("summary").click()
    show_spoilers(card)
    expect(card).to_contain_text(secrets.KILLING["text"])
