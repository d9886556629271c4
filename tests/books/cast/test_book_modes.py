from tests.support.casts import BOOKS, CREW, blocker, cards, group, in_book, narrated, narrator, set_cast, spoken


def lock(api, name, book):
    return api.send("PUT", f"/character-locks/{name}.png", {"name": name, "book": book})


def branch(api, name, at, chat="tale"):
    return api.post(f"/chats/{chat}/branches", {"id": name, "at": at})


def test_manual_mode_creates_no_book(api, model):
    api.use(model)
    api.put_chat(4)
    assert api.configure(book_mode="manual")["settings"]["auto_create_book"] is False
    assert blocker(api)["code"] == "book_missing"
    set_cast(api, mode="automatic")
    assert api.run("memory")["result"]["book"] == "LTM - Maren - tale"


def test_a_locked_book_follows_its_card_into_manual_chats(api, model):
    api.use(model)
    for chat, mode in (("tale", "manual"), ("sequel", "manual"), ("aside", "automatic")):
        api.put_chat(4, chat, world_info=f"Own {chat}")
        set_cast(api, chat, mode=mode, cards=cards("Maren"))
    lock(api, "Maren", "Life")
    assert [api.chat(chat)["book"] for chat in ("tale", "sequel", "aside")] == ["Life", "Life", "Own aside"]
    api.run("memory")
    api.run("memory", "sequel")
    assert in_book(api, "Life", "comment") == ["001 - Lines 0 to 3", "002 - Lines 0 to 3"]
    assert api.refused("PATCH", "/chats/tale", {"book": "Other"}) == "character_locked"
    assert branch(api, "fork", 3)["books"] == ["Life"]
    api.send("DELETE", "/character-locks/Maren.png")
    assert [api.chat(chat)["book"] for chat in ("tale", "fork")] == ["Own tale", "Life"]


def test_a_lock_applies_once_the_workspace_is_in_manual_mode(api):
    api.put_chat(4)
    set_cast(api, cards=cards("Maren"))
    lock(api, "Maren", "Life")
    assert api.chat()["book"] is None
    api.send("PATCH", "/settings", {"book_mode": "manual"})
    assert api.get("/chats/tale/cast")["lock"]["book"] == api.chat()["book"] == "Life"


def test_a_broken_lock_blocks_until_it_is_repaired(api, model):
    api.use(model)
    api.put_chat(4, "solo")
    set_cast(api, "solo", mode="manual", cards=cards("Odo"))
    group(api, spoken(*CREW))
    lock(api, "Odo", "Life")
    assert api.refused("PUT", "/chats/tale/cast/members/Odo.png", {"book": "Other"}) == "character_locked"
    api.send("DELETE", "/books/Life")
    assert api.items("/character-locks") == [{"avatar": "Odo.png", "name": "Odo", "book": "Life", "broken": True}]
    assert [blocker(api, chat=chat)["code"] for chat in ("solo", "tale")] == ["lock_broken"] * 2
    lock(api, "Odo", "Second life")
    api.run("memory", "solo")
    api.run("memory")
    assert [title[:3] for title in in_book(api, "Second life", "comment")] == ["001", "002"]


def test_a_branch_copies_every_unlocked_book_under_one_number(api, model):
    api.use(model)
    group(api, spoken(*CREW, *CREW))
    lock(api, "Pell", "Life")
    api.run("catchup", interval=3)
    api.send("PUT", "/books/odo branch 1", {"entries": {}})
    copies = ["Crew Branch 2", "Maren Branch 2", "Odo Branch 2"]
    assert branch(api, "fork", 4)["books"] == [*copies, "Life"]
    for book in copies:
        (entry,) = in_book(api, book)
        assert (entry["STMB_canonicalLorebook"], entry["STMB_chatId"]) == ("Crew Branch 2", "fork")
    assert [item["book"] for item in api.items("/books/Odo Branch 2/entries/0/links")] == copies[:2]

    api.run("memory", "fork")
    assert in_book(api, "Maren", "STMB_canonicalLorebook") == ["Crew", "Crew"]
    assert in_book(api, "Maren Branch 2", "STMB_end") == [2, 4]
    assert branch(api, "twig", 2, "fork")["books"] == ["Crew Branch 3", "Maren Branch 3", "Odo Branch 3", "Life"]
    api.configure(copy_books_on_branch=False)
    assert branch(api, "shared", 2)["books"] == ["Crew", "Maren", "Odo", "Life"]


def test_a_narrators_branch_from_sillytavern_gets_a_copy_of_each_book(api, model):
    api.use(model)
    messages = narrated(["odo"], ["odo"])
    narrator(api, messages)
    api.run("catchup", interval=1)
    fork = api.put_chat(messages[:1], "fork", world_info="Crew", main_chat="tale")
    assert fork["books"] == [f"{book} Branch 1" for book in BOOKS]
    assert in_book(api, "Odo Branch 1", "STMB_canonicalLorebook") == ["Crew Branch 1"]


def test_a_group_from_memory_books_keeps_its_books_and_its_copies(api, model):
    api.use(model)
    told = {"stmemorybooks": True, "content": "Old.", "STMB_start": 0, "STMB_end": 1, "STMB_chatId": "tale"}
    told |= {"uid": 0, "comment": "001 - Old", "STMB_canonicalLorebook": "Crew", "STMB_canonicalEntryUid": 0}
    for book in ("Crew", "Odo"):
        api.send("PUT", f"/books/{book}", {"entries": {"0": told | {"STMB_canonical": book == "Crew"}}})

    def header(suffix=""):
        books = {"Maren.png": f"Maren{suffix}", "Odo.png": f"Odo{suffix}"}
        return {"manualLorebook": f"Crew{suffix}", "manualCharacterLorebooks": books, "highestMemoryProcessed": 1}

    messages = spoken("Maren", "Odo", "Odo")
    assert api.put_chat(messages, STMemoryBooks=header())["books"] == ["Crew", "Maren", "Odo"]
    assert api.get("/books/Odo/entries/0/regeneration")["possible"]
    fork = api.put_chat(messages[:2], "fork", STMemoryBooks=header(" Branch 7"), main_chat="tale")
    assert fork["books"] == ["Crew Branch 7", "Maren Branch 7", "Odo Branch 7"]


def test_assignments_locks_and_links_follow_a_renamed_book(api, model):
    api.use(model)
    group(api, spoken(*CREW))
    lock(api, "Pell", "Pell")
    api.run("memory")
    for book in BOOKS:
        api.send("PATCH", f"/books/{book}", {"name": f"New {book}"})
    cast = api.get("/chats/tale/cast")
    assert (cast["books"], cast["problems"]) == ([f"New {book}" for book in BOOKS], [])
    assert in_book(api, "New Odo", "STMB_canonicalLorebook") == ["New Crew"]


def test_a_lock_and_an_assignment_follow_a_renamed_card(api):
    group(api, spoken(*CREW))
    lock(api, "Pell", "Pell")
    for old, new in (("Odo", "Otto"), ("Pell", "Pella"), ("Pell", "Pella"), ("Otto", "Otto")):
        api.send("PATCH", f"/cards/{old}.png", {"avatar": f"{new}.png"})
    members = [(one["id"], one["book"], one["locked"]) for one in api.get("/chats/tale/cast")["members"]]
    assert members == [("Maren.png", "Maren", False), ("Otto.png", "Odo", False), ("Pella.png", "Pell", True)]
    assert [one["avatar"] for one in api.items("/character-locks")] == ["Pella.png"]


def test_work_on_entries_is_blocked_until_the_chat_has_a_book(api, model):
    api.use(model)
    api.put_chat(10)
    wanted = {"compaction": {"uid": 0}, "regeneration": {"uid": 0}, "consolidation": {"tier": 1, "uids": [0]}}
    jobs = [api.submit(kind, review=True, **params) for kind, params in wanted.items()]
    assert {(job["state"], job["error"]["code"]) for job in jobs} == {("blocked", "book_missing")}

    api.run("memory")
    api.wait(api.act(jobs[1], "retry"), "needs_review")
