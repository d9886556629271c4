"""The dashboard, as a user finds their way around it."""

from playwright.sync_api import expect


class Dashboard:
    def __init__(self, page, api):
        self.page, self.api = page, api
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog").last
        self.notices = page.locator(".lw-notices > *")

    def sign_in(self):
        self.page.goto(f"{self.api.url}/#token={self.api.token}")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        return self

    def open(self, title):
        self.page.get_by_role("navigation").get_by_role("link", name=title).click()
        expect(self.page).to_have_title(f"{title} · Lorewright")

    def follow(self, name):
        self.main.get_by_role("link", name=name, exact=True).click()

    def open_chat(self, name):
        self.open("Chats")
        self.follow(name)

    def jobs(self, state):
        return self.main.locator(f".lw-job[data-state={state}]")

    def drop(self, name, content):
        files = self.page.evaluate_handle(
            """([name, text]) => {
                const files = new DataTransfer();
                files.items.add(new File([text], name));
                return files;
            }""",
            [name, content.decode()],
        )
        self.main.locator(".lw-drop").dispatch_event("drop", {"dataTransfer": files})


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()
