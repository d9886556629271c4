"""The Story screen, driven through the dashboard at a phone's width."""

from itertools import product

from playwright.sync_api import expect

from tests.browser.support.axe import serious_findings
from tests.browser.support.chromium import DESKTOP, PHONE, overflows
from tests.browser.support.dashboard import Dashboard, press
from tests.support.chats import edit, story
from tests.support.extraction import add, prompt_for
from tests.support.lighthouse import SECRET, play
from tests.support.models.model_server import says

MARKUP = '<img src=x onerror="document.title=1"><b>Salt</b>'
SMALL_TARGETS = """(root) => [...root.querySelectorAll("button, summary, textarea, [type=search], label:has(input)")]
    .filter((each) => each.checkVisibility() && Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML)"""


def line(screen, text):
    return screen.get_by_role("listitem").filter(has_text=text).filter(visible=True)


def opened(screen, text):
    line(screen, text).get_by_role("button", name="Options for").click()
    return line(screen, text)


def test_a_writer_reads_and_changes_the_story_in_place(dashboard, page, api, model):
    api.put_chat(2, "older")
    play(api, model)
    page.set_viewport_size(PHONE)
    screen = dashboard.sign_in().main
    expect(screen.get_by_role("region", name="Place")).to_contain_text("the lamp room")
    expect(screen.get_by_role("region", name="Who is there")).to_contain_text("Mood: uneasy")

    press(screen, "Maren")
    press(opened(screen, "owes money"), "Correct")
    screen.get_by_label("Text", exact=True).fill(MARKUP)
    add(api, "Maren cannot swim.")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # a refresh must not lose what was typed
    assert screen.evaluate(SMALL_TARGETS) == []
    press(screen, "Save")
    expect(line(screen, "cannot swim")).to_be_visible()
    screen.get_by_role("searchbox").fill("Salt")
    press(screen, "Search")
    expect(screen.get_by_role("region", name="Results")).to_contain_text(MARKUP)
    press(line(screen, MARKUP), "Pin")
    expect(line(screen, MARKUP)).to_contain_text("Pinned")
    assert MARKUP in prompt_for(api, budget=60)
    press(line(screen, MARKUP), "Go to message 0")
    expect(dashboard.dialog).to_contain_text("Maren ties up at the weir.")
    press(dashboard.dialog, "Close")
    model.answers(says('{"answer": "Maren has held the key since the lamp room.", "messages": ["7"]}'))
    screen.get_by_role("searchbox").fill("Who has the brass key?")
    press(screen, "Ask")
    expect(screen).to_contain_text("Maren has held the key since the lamp room")
    expect(screen.get_by_role("region", name="Results")).to_contain_text("Maren now holds the brass key.")
    press(screen, "‹ Back to the story")

    press(opened(screen, "cannot swim"), "Make secret")
    screen.get_by_role("checkbox", name="Maren").check()
    assert screen.evaluate(SMALL_TARGETS) == [] and not overflows(page)
    press(screen, "Save")
    expect(line(screen, "cannot swim")).to_have_count(0)
    assert SECRET not in page.content()
    press(screen, "Show spoilers")
    press(dashboard.dialog, "Show spoilers")
    expect(line(screen, "cannot swim")).to_contain_text("Known only to Maren")

    screen.get_by_role("tab", name="Scenes").click()
    press(opened(screen, "struck the reef"), "Delete")
    expect(line(screen, "struck the reef")).to_have_count(0)
    press(screen, "Undo")
    expect(line(screen, "struck the reef")).to_be_visible()

    press(screen, "Save the story bible")
    with page.expect_download() as saved:
        press(dashboard.dialog, "Save as a web page")
    text = saved.value.path().read_text("utf-8")
    assert (saved.value.suggested_filename, "brass key" in text, SECRET in text) == ("tale.html", True, False)


def test_the_line_of_health_mends_a_gap_and_the_expert_screens_are_one_step_away(dashboard, page, api):
    api.put_chat(20)
    api.run("memory", start=10, end=19)
    screen = dashboard.sign_in().main
    expect(screen.locator(".lw-health")).to_contain_text("10 messages are missing")
    press(screen, "Fill the gaps")
    expect(screen.get_by_role("button", name="Fill the gaps")).to_have_count(0)
    screen.get_by_role("tab", name="Scenes").click()
    expect(screen.get_by_role("region", name="2 scenes")).to_be_visible()

    press(screen, "Remember my stories")
    expect(dashboard.dialog).to_contain_text("model calls")
    press(dashboard.dialog, "Remember")
    expect(screen.get_by_role("switch", name="Remember my stories")).to_be_checked()
    expect(screen.locator(".lw-health")).not_to_have_attribute("data-state", "off")

    def opens(*titles):
        for title in titles:
            press(screen, title)
            dialog = page.get_by_role("dialog", name=title)
            expect(dialog.get_by_role("button").nth(1)).to_be_visible()
            press(dialog, "Close")

    opens("Jobs", "Living memory", "Memory Book", "Consolidation", "Side Prompts")
    dashboard.open_chat("tale")
    opens("Consolidation", "Side Prompts")


def test_axe_finds_nothing_serious_on_the_main_screens(page, api, model):
    dashboard = Dashboard(page, api)  # not the fixture, which would fail on the inline styles that axe tries
    api.use(model)
    api.put_chat(30, "other")
    api.run("memory", "other", start=10, end=19)
    api.wait(api.submit("memory", "other", start=20, end=29, review=True), "needs_review")
    api.wait(api.submit("memory", "other", start=10, end=19), "blocked")
    api.put_chat(edit(story(30), 12), "other")
    play(api, model)
    screen, findings = dashboard.sign_in().main, {}

    def check(name, *sizes):
        expect(screen).not_to_contain_text("Loading…")
        for scheme, size in product(("light", "dark"), (*sizes, PHONE)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(size)
            for finding in serious_findings(page):
                findings.setdefault(finding, f"{name}, {scheme}, {size['width']} px")

    press(opened(screen, "supply boat"), "Correct")
    check("Now", DESKTOP)
    press(screen, "Ivo")
    press(opened(screen, "sister"), "Make secret")
    check("A page")
    screen.get_by_role("tab", name="Scenes").click()
    opened(screen, "struck the reef")
    check("Scenes")
    for title in ("Catch up", "Jobs", "Reviews", "Books", "Tokens", "Profiles", "Settings", "Pairing", "Chats"):
        dashboard.open(title)
        check(title)
    dashboard.follow("other")
    expect(dashboard.jobs("completed")).to_be_visible()
    check("A chat")
    dashboard.follow("Living memory")
    expect(screen.get_by_role("tab", name="Memories")).to_be_visible()
    check("Living memory")
    assert not findings, "\n".join(f"{where}: {finding}" for finding, where in findings.items())
