"""One sync answers with all that has changed, an idle one with 304, and neither reads the whole chat."""

import random
from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event

from lorewright.books import cached
from tests.support.chats import hide, message, story

SYNC = "/chats/tale/sync"
HIDE_ALL = {"mode": "all", "leave_visible": 0}


class Tab:
    """Keeps the parts of the news, as the extension does."""

    def __init__(self, api):
        self.api, self.known = api, {"version": ""}
        self.ask()

    def ask(self):
        """The parts that came, or `None` for a 304."""
        response = self.api.request("GET", SYNC, headers={"if-none-match": f'"{self.known["version"]}"'})
        return None if response.status_code == 304 else self._take(response.raise_for_status().json())

    def send(self, *changes):
        delta = {"base_revision": self.known["chat"]["revision"], "changes": changes, "since": self.known["version"]}
        return self._take(self.api.post(SYNC, delta, force=True)["news"])

    def _take(self, news):
        self.known |= news
        return {part: value for part, value in news.items() if part != "version"}


def from_each_route(api):
    folds, macros = api.get("/chats/tale/folds"), api.get("/chats/tale/macros")["values"]
    tiers = api.items("/chats/tale/tiers")
    return {
        "chat": api.chat(),
        "hiding": {name: value for name, value in api.get("/chats/tale/hiding").items() if name != "revision"},
        "cast": api.get("/chats/tale/cast"),
        "books": api.items("/books"),
        "folds": folds["items"],
        "showing": folds["showing"],
        "entry_counts": {name: value for name, value in macros.items() if name.startswith("mem")},
        "tier_notices": [{"tier": t["tier"], "sources": len(t["sources"])} for t in tiers if t["notice"]],
        "facts_version": api.get("/context/version")["facts_version"],
    }


@pytest.fixture
def is_up_to_date(monkeypatch):
    def check(tab):
        tab.ask()
        with monkeypatch.context() as uncached:
            uncached.setattr(cached, "value", lambda tx, chat, key, work_out: work_out())
            expected = from_each_route(tab.api)
        assert {part: tab.known[part] for part in expected} == expected

    return check


@pytest.fixture
def tab(api, model):
    """On twenty messages, of which ten are remembered and wait to be hidden."""
    api.use(model)
    api.put_chat(20)
    api.configure(auto_hide=HIDE_ALL, consolidation={"minimums": {"1": 2}})
    api.run("memory", start=0, end=4)
    api.run("memory", start=5, end=9)
    return Tab(api)


@contextmanager
def statements():
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    yield seen
    event.remove(Engine, "before_cursor_execute", note)


def test_every_sort_of_change_reaches_a_tab(tab, api, model, is_up_to_date):
    book = api.book_path()
    for method, path, body in (
        ("POST", "/chats/tale/tiers/1/later", None),
        ("PATCH", "/settings", {"auto_memory": {"enabled": True}, "allow_excerpts": False}),
        ("DELETE", "/profiles/main", None),
        ("PATCH", "/chats/tale", {"highest_processed": 15}),
        ("PATCH", "/chats/tale", {"settings": {"auto_hide": {"leave_visible": 3}}}),
        ("PATCH", "/chats/tale/cast", {"cards": [{"avatar": "Maren.png", "name": "Maren"}]}),
        ("POST", "/chats/tale/folds", {"start": 16, "end": 18, "text": "They crossed."}),
        ("PATCH", f"{book}/entries/0", {"entry": {"disable": True}}),
        ("PATCH", book, {"read_only": True}),
        ("PUT", "/books/Other", {"entries": {}}),
        ("DELETE", book, None),
    ):
        assert tab.ask() is None
        api.send(method, path, body)
        assert tab.ask(), f"{method} {path}"
        is_up_to_date(tab)


def test_an_idle_sync_reads_only_the_version_even_after_a_turn(tab, api):
    api.send("PUT", "/queue/replying")
    api.post("/chats/tale/context")
    api.send("DELETE", "/queue/replying")
    api.post("/tab/claim")
    with statements() as seen:
        assert tab.ask() is None
    assert not [each for each in seen if "FROM chats" in each]


def test_a_version_expires_and_counts_only_for_its_own_chat(tab, api, monkeypatch):
    api.put_chat(3, "other")
    tab.ask()
    for version in (tab.known["version"], "nonsense", "a-1-2-3-x"):
        assert (
            api.request("GET", "/chats/other/sync", headers={"if-none-match": version}).json()["chat"]["id"] == "other"
        )

    monkeypatch.setattr("api.routes.chats.sync._CURRENT_FOR", -1)
    assert Tab(api).ask() == {}
    api.send("DELETE", "/chats/tale")
    assert api.refused("GET", SYNC, headers={"if-none-match": tab.known["version"]}) == "chat_not_found"


def test_a_new_or_swiped_message_changes_one_part_and_reads_no_sources(tab, api):
    api.configure(auto_memory={"enabled": True}, repair_memories=True)
    tab.ask()
    with statements() as seen:
        assert tab.send({"op": "append", "messages": [message(20)]}).keys() == {"chat"}
        assert tab.send({"op": "update", "at": 20, "message": message(20, mes="Another reply.")}).keys() == {"chat"}
    assert tab.known["chat"]["message_count"] == 21
    assert not [each for each in seen if "JOIN message_sources" in each or "FROM message_sources JOIN" in each]


def test_a_new_memory_comes_with_its_entry_and_its_hiding(tab, api):
    (book,) = tab.known["books"]
    api.run("memory", start=10, end=14)
    news = tab.ask()
    assert news["changes"] == {book["name"]: api.get(f"{api.book_path()}/changes", since=book["revision"])}
    assert (news["hiding"]["hide"], news["tier_notices"]) == ([{"start": 0, "end": 14}], [{"tier": 1, "sources": 3}])


def test_memories_that_are_adopted_later_close_their_gaps(api, is_up_to_date):
    entry = {"uid": 0, "content": "They met.", "stmemorybooks": True, "STMB_start": 0, "STMB_end": 4}
    api.send("PUT", "/books/Log", {"entries": {"0": entry | {"STMB_chatId": "tale"}}})
    api.put_chat(hide(story(3), range(3)), world_info="Log")
    tab = Tab(api)
    tab.send({"op": "append", "messages": story(5, 3)})
    is_up_to_date(tab)
    api.post("/books/Log/entries/0/confirm")
    is_up_to_date(tab)
    assert tab.known["hiding"]["covered"] == [{"uid": 0, "start": 0, "end": 2}]


@pytest.mark.parametrize("seed", range(2))
def test_what_is_kept_between_syncs_is_what_would_be_worked_out(tab, api, is_up_to_date, seed):
    chance = random.Random(seed)
    for step in range(100, 115):
        count = tab.known["chat"]["message_count"]
        at = chance.randrange(count)
        changes = [
            {"op": "splice", "at": at, "messages": [message(step)]},
            {"op": "splice", "at": at, "delete": 1},
            {"op": "update", "at": at, "message": message(step)},
            {"op": "move", "at": at, "to": chance.randrange(count)},
            {"op": "flags", "start": at // 2, "end": at, "hidden": chance.random() < 0.7},
        ]
        tab.send(chance.choice(changes))
        is_up_to_date(tab)


def test_a_new_header_alone_starts_no_work(api):
    api.put_chat(12)
    revision = api.configure(auto_memory={"enabled": True, "interval": 10, "buffer": 0})["revision"]
    delta = {"base_revision": revision, "changes": [], "header": {"chat_metadata": {"tainted": True}}}
    api.post(SYNC, delta)
    assert api.items("/jobs", kind="memory") == []
    api.post(SYNC, delta | {"changes": [{"op": "append", "messages": [message(12)]}]})
    assert len(api.items("/jobs", kind="memory")) == 1


def test_a_refused_answer_to_the_backlog_renews_the_news(api):
    api.put_chat(4)
    tab = Tab(api)
    assert tab.ask() is None
    assert api.refused("POST", "/chats/tale/automation/backlog", {"action": "run", "calls": 1}) == "no_backlog"
    assert tab.ask() is not None
