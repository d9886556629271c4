"""Pairing, and keeping chats and lorebooks in step through everything that SillyTavern lets a user do to them."""

import json
import re
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import Error, expect

from lorewright.db import workspaces
from tests.browser.support.extension import (
    begin,
    eventually,
    held_back,
    in_session,
    jobs,
    pair,
    paste_link,
    rename_lorebook,
    saved_book,
    saved_hidden,
    saved_ranges,
    settings,
    submit,
    synced,
)
from tests.browser.support.tavern import AVATAR, EXTENSION_URL
from tests.support.chats import fixture, records, story

pytestmark = [pytest.mark.timeout(400), pytest.mark.usefixtures("paired_tab")]

HIDE_ALL = {"mode": "all", "leave_visible": 0}


@pytest.fixture
def model(tavern):
    return tavern.model


def remembered(tab, api, name, **metadata):
    """An open chat of ten messages, of which 0 to 4 are remembered and hidden."""
    chat = begin(tab, name, **metadata)
    api.configure(chat, auto_hide=HIDE_ALL)
    api.wait(submit(tab, "memory", start=0, end=4))
    synced(tab)
    assert saved_hidden(tab.tavern, name) == [0, 1, 2, 3, 4]
    return chat


def texts(lines):
    return [line["mes"] for line in lines[1:]]


def edit_book(tab, book, statement):
    """A change to `entries`, saved the way that SillyTavern's editor saves."""
    change = f"(data) => {{ const {{ entries }} = data; {statement}; return st.saveWorldInfo(arg, data, true); }}"
    tab.evaluate(f"st.loadWorldInfo(arg).then({change})", book)


def test_the_status_line_names_what_is_wrong(tab, api):
    with settings(tab) as block:
        block.get_by_role("button", name="Unpair").click()
        tab.page.locator(".lw-dialog").get_by_role("button", name="Unpair").click()
        status = block.locator(".lw-connection")
        paste_link(block, "no link", "")
        expect(tab.toasts("error")).to_contain_text("not a pairing link")
        expect(status).to_contain_text("Not paired")
        paste_link(block, api.url, "not-the-token")
        expect(status).to_contain_text("the token is wrong")
    pair(tab, api)

    tab.page.route(f"{api.url}/**", lambda route: route.abort())
    in_session(tab, "session.flush().catch(() => {})")
    jobs(tab)
    expect(tab.page.locator("#lw-drawer").get_by_role("button", name="Try again")).to_be_visible()
    expect(tab.page.locator("#lw-drawer").get_by_label("Pairing link")).to_be_hidden()
    tab.page.unroute(f"{api.url}/**")

    route = f"(await import('{EXTENSION_URL}/web/sillytavern/pairing/route.js'))"
    for service, page, cause in (
        ("http://127.0.0.1:8484", "http://desk.example:8000", "loopback_address"),
        ("http://desk.example:8484", "https://desk.example", "mixed_content"),
        ("http://127.0.0.1:8484", "https://localhost:8000", None),
    ):
        assert tab.evaluate(f"{route}.diagnosis(...arg.map((url) => new URL(url)))?.code", [service, page]) == cause


def test_a_link_gives_its_token_whether_it_is_encoded_or_written_by_hand(tab):
    token = "a+b/c&d%=="
    read = f"(await import('{EXTENSION_URL}/web/sillytavern/pairing/link.js')).readLink(arg).token"
    for written in (token, quote(token, safe="")):
        assert tab.evaluate(read, f"http://127.0.0.1:8484/#token={written}") == token


def test_pairing_with_a_new_token_undoes_no_edit(tab, tavern, api, embedded):
    chat = begin(tab, "New token", 4)
    api.run("memory", chat, start=0, end=3)
    synced(tab)
    in_session(tab, "session.unpair()")
    api.send("PATCH", api.entry_path(0, chat), {"entry": {"content": "Edited meanwhile."}})
    name = api.get("/service")["workspace"]
    with embedded.database() as database, database.writing() as session:
        token = workspaces.create_token(session, name)

    in_session(tab, "session.pair(arg)", f"{api.url}/#token={token}")
    synced(tab)
    assert api.entries(chat)[0]["content"] == saved_book(tavern, chat)[0]["content"] == "Edited meanwhile."


def test_without_a_profile_a_memory_is_blocked_and_not_made_of_excerpts(tab, api):
    chat = begin(tab, "No model")
    api.send("DELETE", f"/profiles/{api.items('/profiles')[0]['name']}")
    job = submit(tab, "memory", start=0, end=4)
    assert (job["state"], job["error"]["code"]) == ("blocked", "profile_missing")
    assert api.entries(chat) == []

    api.put_chat(5, "Uploaded")
    assert api.run("memory", "Uploaded")["state"] == "completed"


def test_changes_go_up_as_deltas_until_the_service_has_something_else(tab, tavern, api):
    chat = begin(tab, "Deltas", 40)
    uploads = []

    def note(request):
        if request.url.startswith(f"{api.url}/v1/chats/") and request.method in ("PUT", "POST"):
            uploads.append(request)

    tab.page.on("request", note)
    for script in ("/send Onward.", "/cut 7", "/hide 3"):
        tab.run(script)
        eventually(lambda: api.exported(chat)[1:], tab.evaluate("JSON.parse(JSON.stringify(st.chat))"))
    synced(tab)
    assert {request.method for request in uploads} == {"POST"}
    changes = [change for request in uploads for change in request.post_data_json["changes"]]
    assert [len(change["messages"]) for change in changes if change["op"] == "splice"] == [1, 0]
    assert changes[-1] == {"op": "flags", "start": 3, "end": 3, "hidden": True, "unhidden": False}

    api.put_chat(story(30), chat, **tavern.read_chat(chat)[0]["chat_metadata"])
    synced(tab)
    tab.page.remove_listener("request", note)
    assert "PUT" in {request.method for request in uploads}
    assert texts(api.exported(chat)) == texts(tavern.read_chat(chat))


@contextmanager
def requests_to(api, tab):
    """The requests that the page makes meanwhile, but for its polls and those of the lorebook editor's buttons."""
    made, others = [], re.compile("/v1/(activity|tab/|queue/replying|books/.*/regeneration)")

    def note(request):
        if request.url.startswith(api.url) and not others.search(request.url):
            made.append(request)

    tab.page.on("request", note)
    yield made
    tab.page.remove_listener("request", note)


def addresses(requests):
    return [f"{request.method} {urlsplit(request.url).path.removeprefix('/v1')}" for request in requests]


def test_a_turn_and_a_new_memory_need_no_request_but_syncs_and_the_context(tab, tavern, api):
    """`benchmarks/tabs.py` relies on this."""
    chat = remembered(tab, api, "Lean")
    tab.say("The first turn reports SillyTavern's settings.")
    synced(tab)
    api.run("memory", chat, start=5, end=9)
    with requests_to(api, tab) as made:
        synced(tab)
        tab.say("The ferry again.")
        synced(tab)
    assert (saved_ranges(tavern, "Lean"), saved_hidden(tavern, "Lean")) == ([(0, 4), (5, 9)], list(range(10)))
    allowed = {"GET /chats/Lean/sync", "POST /chats/Lean/sync", "POST /chats/Lean/context", "GET /chats/Lean/facts"}
    assert set(addresses(made)) <= allowed


def test_a_large_chat_goes_in_parts_and_is_hidden_by_flags(tab, tavern, api):
    messages = [line | {"swipes": [line["mes"], "é" * 300_000], "swipe_id": 0} for line in story(16)]
    with requests_to(api, tab) as made:
        chat = begin(tab, "Large", messages)
    parts = [address.rpartition("/")[2] for address in addresses(made) if address.startswith("PUT /uploads/")]
    assert parts == ["0", "1"]
    assert api.exported(chat)[1:] == tavern.read_chat(chat)[1:]

    api.configure(chat, auto_hide=HIDE_ALL)
    with requests_to(api, tab) as made:
        api.wait(submit(tab, "memory", start=0, end=14))
        synced(tab)
        tab.evaluate("(st.chat[0].mes = st.chat[15].mes = 'Edited.', st.chat[7].is_system = false, st.saveChat())")
        synced(tab)
    deltas = [request.post_data_json for request in made if request.method == "POST" and "/sync" in request.url]
    changes = [change for delta in deltas for change in delta["changes"]]
    assert [change["at"] for change in changes if change.get("messages")] == [0, 15]
    assert sum(len(change.get("messages", ())) for change in changes) == 2
    assert not [address for address in addresses(made) if address.startswith("PUT")]
    assert saved_hidden(tavern, "Large") == [*range(1, 7), *range(8, 15)]
    assert api.exported(chat)[1:] == tavern.read_chat(chat)[1:]

    with requests_to(api, tab) as made:
        tab.evaluate("(st.chat.slice(1).forEach((message) => { message.mes += '!'; }), st.saveChat())")
        synced(tab)
    assert "PUT /chats/Large" in addresses(made)
    assert texts(api.exported(chat)) == texts(tavern.read_chat(chat))


def test_losing_most_of_a_chat_waits_for_the_user_unless_they_just_deleted_it(tab, api, model):
    api.use(model)
    chat = remembered(tab, api, "Cut short")
    active = "(await (await import('/scripts/world-info.js')).getSortedEntries()).filter((e) => e.STMB_end).length"
    assert tab.evaluate(active) == 1
    tab.evaluate("(st.chat.length = 2, st.saveChat())")
    with pytest.raises(Error, match="drop 8 of"):
        synced(tab)
    assert api.chat(chat)["message_count"] == 10

    assert tab.evaluate(active) == 0
    expect(tab.page.locator("#lw-notices")).to_contain_text("Syncing has stopped.")
    tab.page.locator("#lw-notices").get_by_role("button", name="Sync anyway").click()
    tab.page.locator(".lw-dialog").get_by_role("button", name="Sync").click()
    eventually(lambda: api.chat(chat)["message_count"], 2)

    chat = begin(tab, "Cut on purpose")
    tab.evaluate("st.executeSlashCommandsWithOptions('/del 8')")
    synced(tab)
    assert api.chat(chat)["message_count"] == 2


def test_a_renamed_chat_is_the_same_chat_and_an_imported_copy_is_its_own(tab, tavern, api):
    remembered(tab, api, "Old name")
    tab.run("/renamechat New name")
    assert synced(tab) == "New name"
    assert api.refused("GET", "/chats/Old name") == "chat_not_found"
    assert [entry["STMB_chatId"] for entry in saved_book(tavern, "New name")] == ["New name"]

    header, *messages = tavern.read_chat("New name")
    copy = begin(tab, "Imported", messages, **header["chat_metadata"])
    api.wait(submit(tab, "memory", start=5, end=9))
    synced(tab)
    assert api.chat(copy)["parent"] == "New name"
    assert saved_ranges(tavern, "Imported") == [(0, 4), (5, 9)]
    assert saved_ranges(tavern, "New name") == [(0, 4)]


def test_two_characters_and_a_group_may_each_have_a_chat_of_one_name(tab, tavern, api):
    odo = tavern.add_character("Odo")
    tavern.post("/api/groups/create", name="Crew", members=[AVATAR, odo], chat_id="Main", chats=["Main"])
    tavern.post("/api/chats/group/save", id="Main", chat=[{"chat_metadata": {}}, *story(8, 200)])
    tab.evaluate("st.getCharacters()")
    assert begin(tab, "Main", 6) == "Main"
    assert begin(tab, "Main", story(7, 100), odo) == "Main (Odo)"
    tab.open_group("Crew")
    assert synced(tab) == "Main (Crew)"
    assert [api.chat(chat)["message_count"] for chat in ("Main", "Main (Odo)", "Main (Crew)")] == [6, 7, 8]


def test_a_chat_that_uses_memory_books_is_taken_over_where_it_stopped(tab, tavern, api):
    header, *messages = records(fixture("chat-solo.jsonl"))
    book = json.loads(fixture("lorebook-stmb.json"))
    tavern.write_book("Salt Ferry Memories", book)
    tab.evaluate("st.updateWorldInfoList()")

    chat = begin(tab, "Salt Ferry", messages, **header["chat_metadata"])
    assert (api.chat(chat)["highest_processed"], api.gaps(chat)) == (12, [])
    api.wait(submit(tab, "memory"))
    synced(tab)

    *theirs, ours = saved_book(tavern, "Salt Ferry")
    assert theirs == list(book["entries"].values())
    assert ours["STMB_start"] == 13
    assert "006" in ours["comment"]


def test_a_job_that_ends_after_a_chat_switch_touches_only_its_own_chat(tab, tavern, api, model):
    chat = begin(tab, "Left")
    api.configure(chat, auto_hide=HIDE_ALL)
    release = model.hold()
    job = submit(tab, "memory", start=0, end=4)
    begin(tab, "Entered")
    release.set()
    api.wait(job)
    synced(tab)
    assert (saved_book(tavern, "Entered"), saved_hidden(tavern, "Entered")) == ([], [])

    tab.open_chat("Left")
    eventually(lambda: saved_hidden(tavern, "Left"), [0, 1, 2, 3, 4])
    assert saved_ranges(tavern, "Left") == [(0, 4)]


def test_what_waits_for_a_sync_is_not_given_the_chat_that_was_opened_meanwhile(tab, tavern):
    tavern.write_chat("Opened meanwhile", story(4))
    begin(tab, "Asked in", 4)
    held = held_back(tab, "**/v1/chats/*/sync")
    in_session(tab, "session.syncSoon()")
    earlier_sync = held()
    view = f"(await import('{EXTENSION_URL}/web/sillytavern/chat/view.js')).openChatView(session)"
    in_session(tab, f"void (globalThis.outcome = {view}.then(({{ id }}) => id, ({{ code }}) => code))")
    tab.open_chat("Opened meanwhile")
    earlier_sync.continue_()
    assert tab.evaluate("outcome") == "interrupted"


def test_unhiding_by_hand_lasts_and_deleting_a_memory_unhides_the_rest(tab, tavern, api):
    chat = remembered(tab, api, "Hidden")
    tab.run("/unhide 2")
    synced(tab)
    assert saved_hidden(tavern, "Hidden") == [0, 1, 3, 4]

    edit_book(tab, api.chat(chat)["book"], "delete entries[0]")
    synced(tab)
    assert saved_hidden(tavern, "Hidden") == []
    assert api.gaps(chat) == [(0, 4)]


def test_a_new_entry_that_takes_the_uid_of_an_unseen_memory_loses_neither(tab, tavern, api):
    chat = remembered(tab, api, "Clash")
    book = api.chat(chat)["book"]
    older = tavern.post("/api/worldinfo/get", name=book)
    api.wait(submit(tab, "memory", start=5, end=9))
    synced(tab)

    older["entries"]["1"] = {"uid": 1, "comment": "Gulls", "content": "They bite.", "key": [], "disable": False}
    tab.evaluate("st.saveWorldInfo(...arg, true)", [book, older])
    synced(tab)

    everything = ["What happened in 0 to 4.", "They bite.", "What happened in 5 to 9."]
    assert [entry["content"] for entry in saved_book(tavern, "Clash")] == everything
    assert [entry["content"] for entry in api.entries(chat)] == everything


def test_a_renamed_lorebook_is_the_same_book(tab, tavern, api):
    chat = remembered(tab, api, "Rebound")
    old = api.chat(chat)["book"]
    rename_lorebook(tab, old, "Logbook")
    eventually(lambda: tab.evaluate("st.chatMetadata.world_info"), "Logbook")
    synced(tab)
    assert [entry["book"] for entry in api.items(f"/chats/{chat}/entries")] == ["Logbook"]
    assert old not in tab.evaluate("st.getWorldInfoNames()")

    begin(tab, "Elsewhere")
    rename_lorebook(tab, "Logbook", "Daybook")
    tab.open_chat("Rebound", AVATAR)
    synced(tab)
    assert api.chat(chat)["book"] == tab.evaluate("st.chatMetadata.world_info") == "Daybook"
    assert "Logbook" not in tab.evaluate("st.getWorldInfoNames()")
    assert len(tavern.entries("Daybook")) == len(api.entries(chat)) == 1

    api.send("PATCH", "/books/Daybook", {"name": "Nightbook"})
    synced(tab)
    assert (tab.evaluate("st.chatMetadata.world_info"), len(tavern.entries("Nightbook"))) == ("Nightbook", 1)


def test_the_lorebook_chosen_for_sharing_outlasts_a_refresh(tab, tavern, api):
    for name in ("Anchors", "Buoys"):
        tavern.write_book(name, {"entries": {}})
    tab.evaluate("st.updateWorldInfoList()")
    with settings(tab) as block:
        block.get_by_text("Other lorebooks").click()
        choice = block.get_by_label("Another lorebook")
        choice.select_option("Buoys")
        tavern.write_book("Cables", {"entries": {}})
        in_session(tab, "st.updateWorldInfoList().then(session.changed)")
        expect(choice).to_contain_text("Cables")
        block.get_by_role("button", name="Share with Lorewright").click()
        expect(tab.toasts("success")).to_contain_text("Buoys")
        block.get_by_text("Other lorebooks").click()
    assert [book["name"] for book in api.items("/books")] == ["Buoys"]


def test_a_shared_lorebook_that_fails_holds_up_nothing_else(tab, tavern, api):
    books = ("Bilge", "Charts")
    for name in books:
        tavern.write_book(name, {"entries": {"0": {"uid": 0, "key": [], "content": "Old."}}})
        in_session(tab, "st.updateWorldInfoList().then(() => session.shareLorebook(arg))", name)
    refusal = {"error": {"code": "too_large", "message": "It is too large."}}
    tab.page.route("**/v1/books/Bilge/changes*", lambda route: route.fulfill(status=413, json=refusal))
    for name in books:
        api.send("PATCH", f"/books/{name}/entries/0", {"entry": {"content": "New."}})

    assert begin(tab, "Unhindered", 4) == "Unhindered"
    assert [tavern.entries(name)[0]["content"] for name in books] == ["Old.", "New."]
    status = tab.page.locator("#lw-settings .lw-connection")
    expect(status).to_contain_text("“Bilge” could not be synced. It is too large.")
    tab.page.unroute_all()
    synced(tab)
    expect(status).to_contain_text("Connected")


def test_a_memory_book_goes_beside_the_users_own_chat_lore(tab, tavern, api):
    lore = {"uid": 0, "key": ["ferry"], "keysecondary": [], "content": "The toll is two eels.", "position": 0}
    tavern.write_book("Tolls", {"entries": {"0": lore}})
    chat = begin(tab, "With lore", world_info="Tolls")
    api.send("PATCH", f"/chats/{chat}", {"book": "Kept apart"})
    api.wait(submit(tab, "memory", start=0, end=4))
    synced(tab)

    prompt = tab.say("The ferry again.").prompt
    assert "The toll is two eels." in prompt
    assert prompt.count("What happened in 0 to 4.") == 1
    assert tavern.entries("Tolls") == [lore]


@pytest.mark.parametrize("arrives", ["during the write", "after the sync"])
def test_a_lorebook_that_sillytavern_loads_at_a_bad_moment_still_gets_its_memory(tab, tavern, api, arrives):
    chat = remembered(tab, api, f"Loaded {arrives}")
    book = api.chat(chat)["book"]
    older = tavern.post("/api/worldinfo/get", name=book)
    cache = "(await import('/scripts/world-info.js')).worldInfoCache"
    tab.evaluate(f"{cache}.delete(arg)", book)

    def load_older():
        tab.evaluate(f"void {cache}.set(...arg)", [book, older])

    if arrives == "during the write":
        tab.page.route("**/api/worldinfo/edit", lambda route: (load_older(), route.continue_()), times=1)
    api.wait(submit(tab, "memory", start=5, end=9))
    synced(tab)
    if arrives == "after the sync":
        load_older()
        synced(tab)
    assert "What happened in 5 to 9." in tab.say("The ferry again.").prompt


def test_a_switch_at_the_moment_of_a_save_empties_no_chat(tab, tavern):
    tavern.write_chat("Next", story(6))
    begin(tab, "Saving")
    switch_while_saving = f"""async () => {{
        const {{ OpenChat }} = await import("{EXTENSION_URL}/web/sillytavern/sync/open-chat.js");
        await OpenChat.loaded().save(() => {{ globalThis.switched = testing.openChat("Next", "{AVATAR}"); }});
    }}"""
    held = held_back(tab, "**/api/chats/get", lambda request: request.post_data_json["file_name"] == "Next")
    tab.page.evaluate(switch_while_saving)
    assert len(tavern.read_chat("Next")) == 1 + 6

    held().continue_()
    assert tab.evaluate("switched") == "Next"


def test_the_drawer_shows_no_other_chats_jobs_while_this_one_is_syncing(tab, tavern, api):
    remembered(tab, api, "Earlier")
    expect(jobs(tab)).to_have_count(1)
    tavern.write_chat("Later", story(4))
    held = held_back(tab, "**/v1/chats/Later")
    tab.open_chat("Later")
    expect(tab.page.locator("#lw-drawer")).to_contain_text("once it has synced")
    expect(jobs(tab)).to_have_count(0)

    held().continue_()
    expect(tab.page.locator("#lw-drawer")).to_contain_text("No jobs yet")


def test_a_tab_that_is_behind_undoes_nothing(tab, new_tab, tavern, api):
    chat = remembered(tab, api, "Two tabs")
    book = api.chat(chat)["book"]
    older = tab.evaluate("st.loadWorldInfo(arg)", book)
    other = new_tab()
    other.open_chat("Two tabs")
    other.run("/send Written in the other tab.")
    api.wait(submit(other, "memory", start=5, end=9))
    eventually(lambda: saved_hidden(tavern, "Two tabs"), list(range(10)))
    synced(other)
    other.page.close()

    older["entries"]["0"]["content"] = "Edited in the first tab."
    tab.evaluate("st.saveWorldInfo(...arg, true)", [book, older])
    with pytest.raises(Error, match="not the saved one"):
        synced(tab)

    both = ["Edited in the first tab.", "What happened in 5 to 9."]
    assert [entry["content"] for entry in saved_book(tavern, "Two tabs")] == both
    assert texts(tavern.read_chat(chat))[-1] == texts(api.exported(chat))[-1] == "Written in the other tab."
    jobs(tab)
    tab.page.locator("#lw-drawer").get_by_role("button", name="Reload the chat").click()
    expect(tab.message(10)).to_contain_text("Written in the other tab.")
    expect(tab.page.locator("#lw-drawer .lw-connection")).to_be_hidden()
    assert not other.errors
