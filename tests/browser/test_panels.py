"""The panels, driven through the dashboard against the real service."""

import json
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import Dashboard, press
from tests.support.chats import FIXTURES, edit, story
from tests.support.models.dialects import BY_NAME
from tests.support.models.model_server import fails, says
from tests.support.summaries import with_memories
from tests.support.waiting import wait_until

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def panel(page, api):
    """Opens a panel by its title, for a chat or for none."""
    Dashboard(page, api).sign_in()

    def opened(title, chat="tale"):
        page.goto(f"{api.url}/#/settings" + (f"?chat={chat}" if chat else ""))
        fold = page.get_by_role("group", name=title, exact=True)
        fold.locator("> summary").click()
        return fold

    return opened


def box(within, label):
    return within.get_by_label(label, exact=True)


def type_into(within, label, text):
    box(within, label).fill(text)
    box(within, label).blur()


def item(within, name):
    return within.get_by_role("listitem", name=name, exact=True)


@contextmanager
def dialog(within, name, confirm):
    """Presses a button, yields the dialog that opens, then confirms it and waits for it to close."""
    press(within, name)
    opened = within.page.get_by_role("dialog").first
    yield opened
    press(opened, confirm)
    expect(opened).to_be_hidden()


def job_of(api, kind, state):
    return api.wait(wait_until(lambda: api.items("/jobs", kind=kind))[0], state)


def test_a_profile_is_tested_and_its_key_is_kept_but_never_shown(panel, api, model):
    profiles = panel("Profiles", chat=None)
    with dialog(profiles, "New profile", "Save") as form:
        for label, text in {"Name": MARKUP, "Address": "ferry", "Model": "scripted", "API key": "sk-salt"}.items():
            type_into(form, label, text)
        box(form, "Model").press("Enter")
        expect(form.get_by_role("alert")).to_contain_text("“Address” must be an http")
        type_into(form, "Address", model.url)

    model.answers(fails(401, "That key is not known."))
    press(item(profiles, MARKUP), "Test")
    expect(item(profiles, MARKUP)).to_contain_text("That key is not known.")
    expect(item(profiles, MARKUP)).to_contain_text("“API key”")

    with dialog(item(profiles, MARKUP), "Edit", "Save") as form:
        expect(box(form, "API key")).to_have_value("")
        type_into(form, "Model", "larger")
    press(item(profiles, MARKUP), "Test")
    expect(item(profiles, MARKUP)).to_contain_text("It works.")
    assert (model.calls[1].body["model"], model.calls[1].headers["authorization"]) == ("larger", "Bearer sk-salt")

    with dialog(item(profiles, MARKUP), "Edit", "Save") as form:
        box(form, "API key: remove the saved one").check()
    assert not api.items("/profiles")[0]["has_api_key"]


def test_a_providers_model_is_picked_and_its_extras_are_kept(panel, api, model):
    address = BY_NAME["anthropic"].profile_at(model)["base_url"]
    profiles = panel("Profiles", chat=None)
    with dialog(profiles, "New profile", "Save") as form:
        box(form, "Connection").select_option(label="Anthropic (Claude)")
        form.get_by_text("Advanced").click()
        typed = {"Name": "claude", "Address": address, "API key": "sk-salt", "Extra headers": "X-Gate: open: wide"}
        for label, text in (
            typed | {"Extra request fields": '{"top_k": 5}', "Price of a million output tokens": "15"}
        ).items():
            type_into(form, label, text)
        box(form, "Give this profile its own group prompts").check()
        press(form, "List the server's models")
        box(form, "The server offers").select_option("scripted")

    with dialog(item(profiles, "claude"), "Edit", "Save") as form:
        press(form, "List the server's models")
        box(form, "The server offers").select_option("other")
    assert (model.visits[-1].headers["x-api-key"], model.visits[-1].headers["x-gate"]) == ("sk-salt", "open: wide")
    saved = api.get("/profiles/claude")
    assert (saved["model"], saved["extra_header_names"], saved["extra_body"]) == ("other", ["x-gate"], {"top_k": 5})
    assert (saved["prices"]["output"], saved["group_prompts"]["enabled"]) == (15, True)


def test_a_connection_that_the_host_offers_is_added_with_one_click(panel, page, api, model):
    offer = {"label": "The ferry's model", "name": "ferry", "profile": {"base_url": model.url, "model": "scripted"}}
    page.evaluate(
        """async ([token, offer]) => {
          const [{ Client }, { emitter }, { PANELS }] = await Promise.all(
            ["client", "host", "panels/index"].map((name) => import(`/web/components/${name}.js`)),
          );
          const { subscribe: onChange, emit: changed } = emitter();
          const client = new Client({ url: location.origin, token });
          const host = { client, chat: () => null, notify() {}, onChange, changed, connections: async () => [offer] };
          document.body.replaceChildren(PANELS[0].render(host));
        }""",
        [api.token, offer],
    )
    press(page, "Add The ferry's model")
    expect(item(page, "ferry")).to_contain_text("Default")
    expect(page.get_by_text("From SillyTavern")).to_be_hidden()


def test_a_setting_is_made_for_all_chats_or_one_and_can_be_reset(panel, api):
    api.put_chat(4)
    api.put_chat(4, "other")
    style = panel("Memory style")
    press(style, "All chats")
    type_into(style, "Language", "Welsh")
    box(style, "Title format").press_sequentially("Half typed ")
    expect(style.get_by_text("Saved", exact=True)).to_be_visible()
    assert api.chat("other")["settings"]["language"] == "Welsh"

    press(style, "This chat")
    type_into(style, "Language", "Cornish")
    expect(style.get_by_text("Set for this chat")).to_be_visible()
    assert [api.chat(chat)["settings"]["language"] for chat in ("tale", "other")] == ["Cornish", "Welsh"]
    assert "Half typed" in api.get("/settings")["title_format"]

    press(style, "Reset Language")
    expect(box(style, "Language")).to_have_value("Welsh")
    assert api.chat()["own_settings"] == {}


def test_the_book_and_the_boundary_are_changed(panel, api):
    api.put_chat(20)
    book = panel("Memory Book")
    with dialog(book, "Change Memory Book", "Save") as form:
        box(form, "Book").select_option(label="Another book, by name…")
        type_into(form, "Name", "Tides / 2")
    with dialog(book, "Change Boundary", "Save") as form:
        type_into(form, "Last message that is dealt with", "9")
    expect(book).to_contain_text("message 9, with 10 messages to remember")
    assert (api.chat()["book"], api.gaps()) == ("Tides / 2", [(0, 9)])


def test_a_setting_that_was_not_saved_stays_with_its_error(panel, page, api):
    style = panel("Memory style", chat=None)
    expect(box(style, "Language")).to_be_visible()
    page.route("**/v1/settings", lambda route: route.abort(), times=1)
    type_into(style, "Language", "Welsh")
    expect(style.get_by_role("alert")).to_contain_text("cannot be reached")

    api.send("PATCH", "/settings", {"title_format": "Elsewhere"})
    box(style, "Let me review each memory before it is saved").check()
    expect(box(style, "Title format")).to_have_value("Elsewhere")
    expect(box(style, "Language")).to_have_value("Welsh")
    press(style.get_by_role("alert"), "Save “Language” again")
    expect(style.get_by_text("Saved", exact=True)).to_be_visible()
    assert api.get("/settings")["language"] == "Welsh"


def test_automatic_memories_say_why_they_paused_and_resume(panel, api, model):
    api.use(model)
    api.put_chat(12)
    model.answers(fails(402, "The account is empty."))
    automatic = panel("Automatic memories")
    press(automatic, "This chat")
    type_into(automatic, "Messages in a memory", "10")
    box(automatic, "Make memories automatically").check()
    press(automatic, "Start now")
    expect(automatic).to_contain_text("The account is empty.")
    press(automatic, "Retry and resume")
    expect(automatic).to_contain_text("Next in 10 messages")
    assert api.ranges() == [(0, 9)]


def test_a_set_is_built_from_a_side_prompt_and_run(panel, page, api, model):
    api.use(model)
    api.put_chat(6)
    model.script = lambda call: says("Well enough.")
    prompts = panel("Side Prompts")
    with dialog(prompts, "New Side Prompt", "Save") as form:
        type_into(form, "Name", "Mood of {{npc}}")
        type_into(form, "What to keep track of", "How is {{npc}}?")
    with dialog(prompts, "New set", "Save") as form:
        type_into(form, "Name", "Crew")
        for npc in ("", "Maren"):
            press(form, "Add a row")
            row = form.get_by_role("listitem").last
            box(row, "Side Prompt").select_option(label="Mood of {{npc}}")
            type_into(row, "Value for {{npc}}", npc)
        press(row, "Move up")
    assert [row["macros"] for row in api.get("/side-prompt-sets/crew")["rows"]] == [{"npc": "Maren"}, {}]

    press(item(prompts, "Crew"), "Run")
    type_into(page, "Value for {{npc}}", "Odo")
    press(page.get_by_role("dialog"), "Run")
    press(page.get_by_role("dialog").filter(has_text="About 2 model calls"), "Start")
    job_of(api, "side_prompt_set", "completed")
    assert {entry["comment"] for entry in api.entries()} == {f"Mood of {n} (STMB SidePrompt)" for n in ("Maren", "Odo")}


def test_a_ready_tier_is_announced_and_consolidated_from_the_chosen_sources(panel, page, api, model):
    with_memories(api, model, 6)
    panel("Consolidation")
    notice = page.get_by_role("status").filter(has_text="6 memories can be condensed into Arcs")
    with dialog(notice, "Consolidate", "Consolidate") as form:
        form.get_by_label("Lines 50 to 59").uncheck()
        box(form, "Let me review the summaries before they are saved").uncheck()
    assert job_of(api, "consolidation", "completed")["result"]["disabled"] == [0, 1, 2, 3, 4]
    expect(notice).to_be_hidden()


def test_entries_are_compacted_gathered_into_a_clip_and_regenerated(panel, api, model):
    with_memories(api, model, 2)
    model.script = lambda call: says("The ferry crossed.")
    compaction = panel("Compaction")
    box(compaction, "Entry").select_option(index=1)
    press(compaction, "Compact")
    assert job_of(api, "compaction", "needs_review")["draft"]["content"] == "The ferry crossed."

    clips = panel("Topical Clips")
    with dialog(clips, "New Topical Clip", "Write a draft") as form:
        type_into(form, "Topic", "The ferry")
        type_into(form, "Keywords", "ferry, Patience")
    api.act(job_of(api, "topical_clip", "needs_review"), "review", {"decision": "approve"})
    expect(item(clips, "The ferry")).to_contain_text("ferry, Patience")

    model.answers()
    api.put_chat(edit(story(20), 3))
    regeneration = panel("Regeneration")
    expect(regeneration).to_contain_text("1 entry was written before the story changed")
    with dialog(regeneration, "Regenerate all", "Start") as question:
        expect(question).to_contain_text("About The ferry")  # the clip is stale too, and is passed over
    assert job_of(api, "regeneration", "needs_review")["params"]["uid"] == 0


def test_an_entry_that_cannot_activate_says_why(panel, api, model):
    with_memories(api, model, 1)
    api.send("PATCH", api.entry_path(0), {"entry": {"key": ["lighthouse"]}})
    diagnosis = panel("Why was this not remembered?")
    box(diagnosis, "Entry").select_option(index=1)
    press(diagnosis, "Check")
    expect(item(diagnosis, "lighthouse")).to_contain_text("Never said")


def test_context_regex_and_a_prompt_made_here_all_reach_the_model(panel, page, api, model):
    api.use(model)
    api.put_chat(4)
    api.send("PUT", "/books/World", {"entries": {"3": {"uid": 3, "comment": "Tides", "content": "Twice a day."}}})
    context = panel("Context Settings")
    with dialog(context, "New Context Setting", "Save") as form:
        type_into(form, "Name", "Sea lore")
        box(form, "Add entries from").select_option("World")
        box(page, "Tides").check()
        press(page, "Add")
    box(context, "Context Setting in use").select_option(label="Sea lore")
    wait_until(lambda: api.chat()["own_settings"].get("context_setting"))

    regex = panel("Regex")
    with dialog(regex, "New script", "Save") as form:
        for label, text in {
            "Name": "Barge",
            "Find": "/ferry/g",
            "Replace with": "barge",
            "Sample text": "a ferry",
        }.items():
            type_into(form, label, text)
        press(form, "Try")
        expect(form.get_by_role("status")).to_have_text("a barge")
    box(regex.get_by_role("group", name="Run on prompts"), "Barge").check()
    wait_until(lambda: api.chat()["settings"]["regex"]["outgoing"])

    prompts = panel("Prompts")
    with dialog(item(prompts, "Summary"), "Edit", "Save") as form:
        type_into(form, "Prompt", "Tell it as a shanty.")
    api.run("memory")
    assert all(part in model.calls[0].prompt for part in ("Twice a day.", "The barge crosses", "as a shanty"))

    with dialog(item(prompts, "Summary"), "Restore", "Restore"):
        pass
    expect(item(prompts, "Summary")).not_to_contain_text("shanty")


def test_files_are_imported_one_by_one_and_exported(panel, page):
    transfer = panel("Import and export", chat=None)
    script = FIXTURES / "regex-script-export.json"
    files = {"notes.json": b"{}", script.name: script.read_bytes()}
    box(transfer, "Files to import").set_input_files(
        [{"name": name, "mimeType": "application/json", "buffer": content} for name, content in files.items()]
    )
    expect(item(transfer, "notes.json").locator(".lw-error")).to_be_visible()
    expect(item(transfer, script.name)).to_contain_text("Added")
    with page.expect_download() as download:
        press(transfer, "Regex scripts")
    [exported] = json.loads(download.value.path().read_bytes())
    assert exported["findRegex"] == json.loads(script.read_bytes())["findRegex"]


def test_every_panel_loads_and_fits_a_phone(panel, page, api, model):
    with_memories(api, model, 5)
    page.set_viewport_size(PHONE)
    panel("Profiles")
    for summary in page.locator(".lw-panel:not([open]) > summary").element_handles():
        summary.click()
    expect(page.locator(".lw-panel[open] > div:empty")).to_have_count(0)
    expect(page.get_by_text("Loading…")).to_have_count(0)
    page.locator(".lw-more").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    expect(page.locator(".lw-panels .lw-error")).to_have_count(0)
    assert not overflows(page)
