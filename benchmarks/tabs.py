"""The requests that a tab of SillyTavern makes in play, as version 0.1.0's extension makes them and as ours does.

Both lists were recorded from the real extensions. `tests/browser/sillytavern/test_sync.py` checks ours against it.
"""

import time

from tests.support.api import MOVING, segment

CHAT = "/chats/tale"
AVATAR = "Maren.png"
_HEADER = {"chat_metadata": {}, "user_name": "unused", "character_name": "unused"}
_POLL_SECONDS, _VISIBLE = 1, 40


def open_tab(api, context_tokens):
    """A tab with the extension that belongs to the service's version, by whether that answers a sync with news."""
    tab = Tab if api.request("GET", f"{CHAT}/sync").is_success else FirstReleaseTab
    return tab(api, context_tokens)


class _Tab:
    def __init__(self, api, context_tokens):
        self.api, self.context_tokens = api, context_tokens
        self.view = api.chat()
        self._activity, self._jobs, self._pulled = "", None, {}
        self.is_waiting = False
        self.sync()
        self.poll()

    def play_turn(self, post, reply):
        self.api.send("PUT", "/queue/replying")
        self.before_reply(post)
        self.sync(reply)
        self.api.send("DELETE", "/queue/replying")

    def wait_for_jobs(self):
        while self.is_waiting:
            time.sleep(_POLL_SECONDS)
            self.poll()

    def idle_half_minute(self):
        self.poll()
        self.poll()
        self.sync()

    def poll(self):
        """The Jobs badge asks for the jobs."""
        response = self.api.request("GET", "/activity", headers={"if-none-match": self._activity})
        self._activity = response.headers["etag"]
        if response.status_code == 200:
            jobs = response.json()["items"]
            before, self._jobs = self._jobs, {job["id"] for job in jobs if job["state"] not in MOVING}
            self.is_waiting = any(job["state"] in MOVING for job in jobs)
            if before is not None and self._jobs - before:
                self.job_finished()

    def job_finished(self):
        self.redraw()
        self.sync()

    def _send(self, message):
        self.view = self.view | self.api.post(f"{CHAT}/sync", self._delta(message))

    def _delta(self, message):
        count = self.view["message_count"]
        changes = [{"op": "splice", "at": count, "delete": 0, "messages": [message]}]
        return {"base_revision": self.view["revision"], "changes": changes, "header": _HEADER}

    def _turn(self):
        return {"speaker": AVATAR, "visible_from": self.view["message_count"] - _VISIBLE, "swiping": False}

    def _pull(self, books):
        for book in books:
            if (since := self._pulled.get(book["name"], 0)) != book["revision"]:
                self.api.get(f"/books/{segment(book['name'])}/changes", since=since, limit=500)
                self._pulled[book["name"]] = book["revision"]


class FirstReleaseTab(_Tab):
    _drawn = None

    def before_reply(self, post):
        self._send(post)
        self.ask_for_context()
        self._sync_shared_books()

    def ask_for_context(self):
        self.api.post(f"{CHAT}/context", self._turn() | {"budget": self.context_tokens // 4})

    def _sync_shared_books(self):
        self._pull(self.api.items("/books"))
        self.api.items(f"{CHAT}/folds")

    def sync(self, message=None):
        api = self.api
        self.view = api.chat()
        if message:
            self._send(message)
        api.get(f"{CHAT}/cast")
        api.get(f"{CHAT}/hiding")
        api.chat()
        self._pull(api.items("/books"))
        self.view = api.chat()
        self._sync_shared_books()
        if self.view != self._drawn:
            self._drawn = dict(self.view)
            self.redraw()

    def redraw(self):
        self.api.get(f"{CHAT}/macros")
        self.api.items(f"{CHAT}/tiers")
        self.api.items(f"{CHAT}/folds")
        self.poll()


class Tab(_Tab):
    _version, _drawn, _facts_version, _saved = "", None, None, None

    def before_reply(self, post):
        self._send(post)
        self.ask_for_context()

    def ask_for_context(self, *, record=True):
        request = self._turn() | {"context_tokens": self.context_tokens, "sources": True, "record": record}
        context = self.api.post(f"{CHAT}/context", request)
        items = [item for block in context["blocks"] for section in block["sections"] for item in section["items"]]
        marks = {item["fact"]: item["mark"] for item in items if item.get("fact")}
        self._saved = {"chat": "tale", "facts_version": context["facts_version"], "marks": marks}

    def sync(self, message=None):
        if message:
            self._take(self.api.post(f"{CHAT}/sync", self._delta(message) | {"since": self._version})["news"])
        else:
            self._ask_for_news()
        self._check_saved_context()
        if self.view != self._drawn:
            self._drawn = self.view
            self.redraw()

    def job_finished(self):
        self._ask_for_news()  # at once for the redrawing, and again in the sync that follows
        super().job_finished()

    def redraw(self):
        self.poll()

    def _ask_for_news(self):
        response = self.api.request("GET", f"{CHAT}/sync", headers={"if-none-match": self._version})
        if response.status_code != 304:
            self._take(response.json())

    def _take(self, news):
        self._version, self.view = news["version"], news.get("chat", self.view)
        self._facts_version = news.get("facts_version", self._facts_version)
        self._pulled |= {name: changes["revision"] for name, changes in news.get("changes", {}).items()}
        self._pull(news.get("books", []))

    def _check_saved_context(self):
        """The context that is kept for an outage is asked for again once it has lost a fact."""
        if self._saved and self._saved["facts_version"] != self._facts_version:
            (outdated,) = self.api.post("/context/check", {"contexts": [self._saved]})["outdated"]
            self._saved["facts_version"] = self._facts_version
            if outdated:
                self.ask_for_context(record=False)
            self._ask_for_news()  # for the redrawing, since the tab has sent something
