from tests.support.casts import BOOKS, blocker, in_book, narrated, narrator, set_cast, set_member, takes_sides, voice_of
from tests.support.summaries import approve, in_review

PARTICIPANTS, OWNERS = "STMB_narratorParticipantIds", "STMB_narratorOwnerIds"


def test_tagged_replies_decide_who_gets_a_copy(api, model):
    api.use(model)
    narrator(api, narrated(["maren"], ["odo", "stranger"], []))
    set_cast(api, active=["pell"])
    api.run("memory", start=0, end=1)
    api.run("memory")
    assert in_book(api, "Crew", PARTICIPANTS) == [["maren", "odo"], []]
    assert [in_book(api, book, OWNERS) for book in BOOKS[1:]] == [[["maren"]], [["odo"]], []]
    assert in_book(api, "Crew", "characterFilter") + in_book(api, "Odo", "characterFilter") == [None] * 3


def test_an_untagged_reply_needs_confirmation(api, model):
    api.use(model)
    narrator(api, narrated(["maren"], None))
    set_cast(api, active=["pell"])
    assert blocker(api)["code"] == "participants_unconfirmed"
    assert api.get("/chats/tale/participants")["participants"] == ["maren", "pell"]
    api.run("memory", participants=[])
    assert [len(in_book(api, book)) for book in BOOKS] == [1, 0, 0, 0]


def test_a_retired_member_leaves_the_active_cast_and_keeps_their_book(api, model):
    api.use(model)
    narrator(api, narrated(["odo"]))
    set_cast(api, active=["maren", "odo"])
    set_member(api, "odo", retired=True)
    lore = api.get("/chats/tale/lore")
    assert ([book["name"] for book in lore["books"]], lore["withheld"]) == (["Crew", "Maren"], ["Odo", "Pell"])
    set_member(api, "wren", name="Wren", book="Odo")
    error = blocker(api)
    assert error["code"] == "narrator_book_shared"
    assert error["message"].startswith("Wren and Odo")
    api.send("DELETE", "/chats/tale/cast/members/wren")
    restored = set_member(api, "odo", retired=False)["members"][1]
    assert (restored["book"], restored["retired"], restored["active"]) == ("Odo", False, False)
    assert api.get("/chats/tale/lore", cast=["odo", "pell"])["withheld"] == ["Maren"]
    assert api.get("/chats/tale/lore", cast="")["withheld"] == ["Maren", "Odo", "Pell"]
    assert api.refused("PUT", "/chats/tale/cast/members/new", {"book": "New"}) == "name_missing"
    assert api.refused("PATCH", "/chats/tale/cast", {"mode": "automatic"}) == "narrator_needs_manual"


def test_owners_and_participants_last_through_consolidation_and_regeneration(api, model):
    api.use(model, group_prompts={"enabled": True})
    narrator(api, narrated(["maren"], ["maren", "odo"]))
    api.configure(consolidation={"minimums": {"1": 2}})
    model.script = takes_sides
    api.run("catchup", interval=1)
    assert in_book(api, "Odo", "comment") == ["001 - Anew"]
    api.run("consolidation", tier=1)
    set_member(api, "odo", book="Another")
    for book, uid in (("Crew", 2), ("Maren", 2), ("Crew", 0), ("Odo", 0)):
        api.wait(approve(api, in_review(api, "regeneration", book=book, uid=uid)))
    main_arc, own_arc, canonical, copy = model.calls[-4:]
    assert "the whole cast" in main_arc.prompt
    assert "the book of Maren" in own_arc.prompt
    assert (voice_of(canonical), voice_of(copy)) == (None, "Odo")
    assert in_book(api, "Crew", PARTICIPANTS)[2] == ["maren", "odo"]
    assert (in_book(api, "Maren", OWNERS)[2], in_book(api, "Odo", OWNERS)) == (["maren"], [["odo"]])


def test_memory_books_cast_is_taken_over_once_and_handed_back(api):
    odo = {"id": "o", "avatar": "", "name": "Odo", "lorebookName": "Odo", "retired": False}
    mode = {"version": 1, "enabled": True, "members": [odo, {"name": 7}, None], "activeCastIds": ["o", "x", []]}
    theirs = {"manualLorebook": "All", "narratorMode": mode}
    assert api.put_chat(narrated(["o"]), STMemoryBooks=theirs)["books"] == ["All", "Odo"]
    assert api.exported()[0]["chat_metadata"]["STMemoryBooks"] == theirs
    cast = api.get("/chats/tale/cast")
    assert (cast["kind"], cast["mode"], cast["members"][0]["active"]) == ("narrator", "manual", True)
    set_member(api, "o", book="Ledger")
    assert api.put_chat(narrated(["o"]), STMemoryBooks=theirs)["books"] == ["All", "Ledger"]
    (exported,) = api.exported()[0]["chat_metadata"]["STMemoryBooks"]["narratorMode"]["members"]
    assert exported["lorebookName"] == "Ledger"
