"""The steps that a user of the extension takes, in a `Tab`."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.browser.support.tavern import AVATAR, EXTENSION_URL, PATIENCE
from tests.support.chats import story
from tests.support.waiting import wait_until


@contextmanager
def top_drawer(tab, button):
    """One of the drawers of SillyTavern's top bar, open."""
    toggle = tab.page.locator(f"{button} > .drawer-toggle")
    toggle.click()
    yield
    if tab.page.locator(f"{button} > .openDrawer").count():
        toggle.click()


@contextmanager
def settings(tab):
    with top_drawer(tab, "#extensions-settings-button"):
        block = tab.page.locator("#lw-settings")
        if block.locator(".inline-drawer-icon.down").count():
            block.locator(".inline-drawer-toggle").click()
        yield block


def show_lorebook(tab, name):
    """Its rows in the lorebook editor, whose drawer must be open and show no other book."""
    tab.page.locator("#world_editor_select").select_option(label=name, force=True)
    return tab.page.locator("#world_popup_entries_list .world_entry")


def rename_lorebook(tab, old, new):
    """For a book of one entry."""
    with top_drawer(tab, "#WI-SP-button"):
        expect(show_lorebook(tab, old)).to_have_count(1)
        tab.page.locator("#world_popup_name_button").click()
        tab.page.locator("dialog[open] .popup-input").fill(new)
        tab.page.locator("dialog[open] .popup-button-ok").click()
        expect(tab.page.locator("#world_editor_select option:checked")).to_have_text(new)
        wait_until(lambda: old not in tab.evaluate("st.getWorldInfoNames()"))


def paste_link(block, url, token):
    block.get_by_label("Pairing link").fill(f"{url}/#token={token}")
    block.get_by_role("button", name="Pair", exact=True).click()


def pair(tab, api):
    """Returns once SillyTavern has saved the pairing, so that a page loaded later has it."""
    with settings(tab) as block:
        if in_session(tab, "session.pairing"):
            block.get_by_role("button", name="Unpair").click()
            tab.page.locator(".lw-dialog").get_by_role("button", name="Unpair").click()
        paste_link(block, api.url, api.token)
        expect(block.locator(".lw-connection")).to_contain_text("Connected")
    pass_over_the_offer(tab)
    tab.save_settings()


def pass_over_the_offer(tab):
    """As if the offer to remember had been answered for the paired workspace."""
    in_session(tab, "st.extensionSettings.lorewright.offeredTo = session.pairing.workspace")


def in_session(tab, expression, arg=None):
    """Like `Tab.evaluate`, with the extension's `session` too."""
    module = f"(await import('{EXTENSION_URL}/web/sillytavern/session.js'))"
    return tab.evaluate(f"(async ({{session}}) => {expression})({module})", arg)


def synced(tab):
    """The open chat's id on the service, once the extension has nothing left to do."""
    return in_session(tab, "session.flush().then(session.chat)")


def begin(tab, name, messages=10, avatar=AVATAR, **metadata):
    """Write a chat, open it and sync it. `messages` is a count or a list."""
    tab.tavern.write_chat(name, story(messages) if isinstance(messages, int) else messages, avatar, **metadata)
    tab.open_chat(name, avatar)
    return synced(tab)


def submit(tab, kind, *, review=False, **params):
    return in_session(tab, "session.submit(...arg)", [kind, params, {"review": review}])


def from_the_wand(tab, item):
    tab.page.locator("#extensionsMenuButton").click()
    tab.page.locator("#lw-wand").get_by_text(item, exact=True).click()


def jobs(tab):
    """The rows of the Jobs drawer, which is opened if need be."""
    if not tab.page.locator("#lw-drawer").is_visible():
        from_the_wand(tab, "Lorewright jobs")
    return tab.page.locator("#lw-drawer .lw-job")


def held_back(tab, url, which=lambda request: True):
    """Stalls the first such request. The function that is returned waits for it, and gives its route."""
    held = []
    tab.page.route(url, lambda route: held.append(route) if not held and which(route.request) else route.continue_())
    return lambda: wait_until(lambda: tab.evaluate("true") and held)[0]  # routes are handled only during a call


@contextmanager
def service_is(state, tab, api):
    """The service as this page finds it: "up", "slow" or "down"."""
    stalled, pattern = [], f"{api.url}/v1/**"
    if state != "up":
        tab.page.route(pattern, (lambda route: stalled.append(route)) if state == "slow" else lambda r: r.abort())
        tab.evaluate("st.extensionSettings.lorewright_chat = {contextWait: 0.2}")
    try:
        yield
    finally:
        tab.evaluate("st.extensionSettings.lorewright_chat = {contextWait: arg}", PATIENCE)
        for route in stalled:
            route.continue_()
        tab.page.unroute(pattern)


def edit_book(tab, statement):
    """A change to `entries` as the editor makes it, which SillyTavern saves and announces a second later."""
    change = f"(data) => {{ const {{ entries }} = data; {statement}; st.saveWorldInfo(name, data); }}"
    tab.evaluate(f"((name) => st.loadWorldInfo(name).then({change}))(st.chatMetadata.world_info)")


def saved_book(tavern, chat, avatar=AVATAR):
    """The entries in the lorebook file that the chat's file is bound to."""
    book = tavern.read_chat(chat, avatar)[0]["chat_metadata"].get("world_info")
    return tavern.entries(book) if book else []


def saved_ranges(tavern, chat, avatar=AVATAR):
    memories = (entry for entry in saved_book(tavern, chat, avatar) if "STMB_start" in entry and not entry["disable"])
    return sorted((entry["STMB_start"], entry["STMB_end"]) for entry in memories)


def saved_hidden(tavern, chat):
    return [position for position, message in enumerate(tavern.read_chat(chat)[1:]) if message.get("is_system")]


def eventually(read, expected):
    wait_until(lambda: read() == expected, what=lambda: f"{read()} is not {expected}")
