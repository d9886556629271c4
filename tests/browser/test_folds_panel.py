"""The Inline summaries panel, driven through the dashboard."""

from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import Dashboard, press
from tests.support.chats import message, story
from tests.support.folds import carrying, in_use
from tests.support.models.model_server import says


def test_summaries_are_made_expanded_and_restored_with_a_preset_of_the_users(page, api, model):
    api.use(model)
    api.put_chat([message(0), carrying("Theirs.", story(2, 1)), *story(8, 3)])
    model.answers(says("<i>Ours.</i>"))
    page.set_viewport_size(PHONE)
    dialog = Dashboard(page, api).sign_in().dialog
    page.goto(f"{api.url}/#/settings?chat=tale")
    panel = page.get_by_role("group", name="Inline summaries", exact=True)
    panel.locator("> summary").click()

    press(panel, "New preset")
    dialog.get_by_label("Name", exact=True).fill("Terse")
    dialog.get_by_label("Start of the prompt").fill("Ten words.")
    press(dialog, "Save")
    panel.get_by_label("Preset", exact=True).select_option(label="Terse")
    expect(panel.get_by_text("Saved", exact=True)).to_be_visible()
    panel.get_by_text("New summary").click()
    panel.get_by_label("First message").fill("4")
    panel.get_by_label("Last message").fill("6")
    press(panel, "Summarise")

    ours = panel.get_by_role("listitem", name="Messages 4")
    expect(ours).to_contain_text("<i>Ours.</i>")
    assert model.calls[0].prompt.startswith("Ten words.")
    ours.get_by_text("3 messages").click()
    expect(ours).to_contain_text("Line 6.")
    assert not overflows(page)

    press(panel.get_by_role("listitem", name="Message 1"), "Restore")
    press(dialog, "Restore")
    expect(panel.get_by_role("listitem", name="Messages 5")).to_be_visible()
    assert in_use(api) == [(5, 7, "<i>Ours.</i>")]
