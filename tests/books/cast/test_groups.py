import threading

from tests.support.casts import (
    BOOKS,
    CREW,
    blocker,
    cards,
    filters,
    group,
    in_book,
    set_cast,
    set_member,
    spoken,
    takes_sides,
    voice_of,
)
from tests.support.chats import edit, fixture, message
from tests.support.models.model_server import fails
from tests.support.summaries import approve, in_review, refusal, sources_in, writes
from tests.support.waiting import wait_until

SEPARATE = {"enabled": True}


def test_a_real_group_chat_needs_only_a_profile(api, model):
    api.use(model)
    api.put_chat(fixture("chat-group.jsonl"))
    api.run("memory", start=5, end=6)
    api.run("memory")
    api.run("memory", start=0, end=4, include_hidden=True)
    (first, *_) = api.entries()
    assert first["characterFilter"] == {"isExclude": False, "names": ["Maren"], "tags": []}
    assert "STMB_canonical" not in first
    assert filters(api, api.chat()["book"]) == [["Maren"], ["Odo"], ["Maren", "Odo"]]


def test_authors_are_known_by_avatar_and_else_by_a_unique_name(api):
    twins = [{"avatar": "Twin1.png", "name": "Twin"}, {"avatar": "Twin2.png", "name": "Twin"}]
    api.put_chat(
        [
            message(0, name="Twin", original_avatar="Twin2.png"),
            message(2, name="Twin"),
            message(4, name="Odo"),
            message(6, name="Maren", original_avatar="Gone.png"),
            message(7, name="Maren"),
        ]
    )
    set_cast(api, group="Crew", cards=[*twins, *cards("Maren", "Odo")])
    found = api.get("/chats/tale/participants")
    assert (found["participants"], found["needs_confirmation"]) == (["Twin2.png", "Odo.png"], False)


def test_each_participants_book_gets_one_linked_copy(api, model):
    api.use(model)
    group(api, spoken("Maren", "Ivo", "Odo", "Pell", "Maren"), Odo="Shared", Pell="Shared")
    api.run("memory", start=0, end=1)
    job = api.run("memory")
    assert job["result"]["copies"] == [{"book": "Maren", "uid": 1}, {"book": "Shared", "uid": 0}]
    canonical, (copy,) = in_book(api, "Crew")[1], in_book(api, "Shared")
    link = {
        "STMB_canonicalLorebook": "Crew",
        "STMB_canonicalEntryUid": 1,
        "STMB_canonicalMemoryNumber": 2,
        "STMB_inclusionGroup": "Ferry-Crew-Memory-002",
        "group": "Ferry-Crew-Memory-002",
        "comment": "002 - Lines 2 to 4",
    }
    assert canonical.items() >= (link | {"STMB_canonical": True}).items()
    assert copy.items() >= (link | {"STMB_canonical": False, "content": canonical["content"]}).items()
    assert filters(api, "Shared") == [["Odo", "Pell"]]
    assert len(model.calls) == 2

    api.act(job, "undo")
    assert [len(in_book(api, book)) for book in ("Crew", "Maren", "Shared")] == [1, 1, 0]


def test_participants_are_confirmed_before_any_call_and_none_means_all(api, model):
    api.use(model)
    group(api, spoken("Maren", "Ivo"))
    api.configure(auto_accept_participants=False)
    job = api.submit("memory")
    assert (job["state"], job["error"]["code"], model.calls) == ("blocked", "participants_unconfirmed", [])
    path = f"/jobs/{job['id']}/participants"
    assert api.get(path)["participants"] == ["Maren.png"]
    assert api.refused("POST", path, {"participants": ["Nobody.png"]}) == "unknown_participant"
    api.wait(api.post(path, {"participants": []}))
    assert [filters(api, book) for book in BOOKS] == [[list(CREW)], [["Maren"]], [["Odo"]], [["Pell"]]]
    assert api.refused("POST", path, {"participants": []}) == "job_not_stopped"
    assert refusal(api, "memory", start=0, end=1, participants=["Nobody.png"]) == "unknown_participant"


def test_a_failure_at_the_third_of_four_books_changes_none_and_retry_is_free(either_api, model):
    api, release = either_api, threading.Event()
    api.use(model)
    group(api, spoken(*CREW))
    api.configure(group_prompts=SEPARATE)
    before = [api.get(f"/books/{book}") for book in BOOKS]
    model.script = lambda call: takes_sides(call, after=release)
    job = api.submit("memory")
    model.wait_for_calls(4)
    api.send("PATCH", "/books/Odo", {"read_only": True})
    release.set()
    assert api.wait(job, "blocked")["error"]["code"] == "book_read_only"
    assert [api.get(f"/books/{book}") for book in BOOKS] == before
    assert api.chat()["highest_processed"] is None

    api.send("PATCH", "/books/Odo", {"read_only": False})
    api.wait(api.act(job, "retry"))
    told = [in_book(api, book, "content") for book in BOOKS]
    assert told == [[f"As {who} saw it."] for who in ("everyone", *CREW)]
    assert len(model.calls) == 4


def test_character_calls_keep_to_the_connections_limit_and_are_paid_for_once(api, model):
    release = threading.Event()
    api.use(model, max_concurrency=2, max_attempts=1, group_prompts=SEPARATE)
    group(api, spoken(*CREW))
    api.put_chat(4, "other")
    assert api.preflight("memory")["estimate"]["calls"] == 4
    model.script = lambda call: fails(500) if voice_of(call) == "Pell" else takes_sides(call, after=release)
    job = api.submit("memory")
    model.wait_for_calls(2)
    other = api.submit("memory", "other")
    assert other["stage"] == "waiting_for_slot"
    release.set()
    api.wait(job, "failed")
    api.wait(other)
    model.script = takes_sides
    api.wait(api.act(job, "retry"))
    assert [voice_of(call) for call in model.calls[5:]] == ["Pell"]
    assert model.most_in_flight == 2


def test_a_review_edits_or_leaves_out_each_version(api, model):
    api.use(model, group_prompts=SEPARATE)
    group(api, spoken(*CREW))
    model.script = takes_sides
    job = in_review(api, "memory")
    maren, odo, _ = job["draft"]["versions"]
    assert (odo["member"], odo["name"]) == ("Odo.png", "Odo")
    set_member(api, "Odo.png", book="Ledger")
    api.wait(approve(api, job, versions=[maren | {"content": "Mine."}, odo]))
    told = [in_book(api, book, "content") for book in (*CREW, "Ledger")]
    assert told == [["Mine."], [], [], ["As Odo saw it."]]


def test_bad_setups_name_the_member_and_the_fix(api, model):
    api.use(model)
    group(api, spoken(*CREW), Pell=None)
    error = blocker(api)
    assert (error["code"], error["message"]) == ("member_without_book", "Pell has no Memory Book.")
    assert "Pell" in error["hint"]
    assert set_member(api, "Pell.png", book="Crew")["problems"][0]["code"] == "main_book_reused"
    assert blocker(api, "catchup", interval=2)["code"] == "main_book_reused"
    set_member(api, "Pell.png", book="Pell")
    api.send("DELETE", "/books/Pell")
    assert blocker(api)["code"] == "member_book_missing"
    set_cast(api, narrator=True)
    assert blocker(api)["code"] == "narrator_in_group"
    assert model.calls == []


def test_changes_to_the_group_affect_only_later_memories(api, model):
    api.use(model)
    group(api, spoken("Maren", "Odo", "Maren", "Odo", "Wren"))
    api.run("memory", start=0, end=1)
    set_cast(api, cards=cards("Maren", "Wren"))
    assert "Wren" in blocker(api)["message"]
    assert api.refused("PUT", "/chats/tale/cast/members/Odo.png", {"book": "X"}) == "member_not_found"
    set_member(api, "Wren.png", book="Wren")
    set_member(api, "Maren.png", book="Maren II")
    api.run("memory")
    assert filters(api, "Crew") == [["Maren", "Odo"], ["Maren", "Wren"]]
    starts = [in_book(api, book, "STMB_start") for book in ("Maren", "Odo", "Maren II", "Wren")]
    assert starts == [[0], [0], [2], [2]]
    assert list(api.get("/books/Maren")["stlo"]["characterOverrides"]) == ["Maren"]


def test_lorebook_ordering_is_merged_and_nothing_in_it_is_replaced(api):
    theirs = {"priority": 5, "orderAdjustment": -20, "budget": 9, "characterOverrides": {"Odo": {"priority": 1}}}
    api.send("PUT", "/books/Shared", {"entries": {}, "stlo": theirs})
    group(api, spoken(*CREW), Odo="Shared", Pell="Shared")
    overrides = {"Odo": {"priority": 1}, "Pell": {"priority": 5, "orderAdjustment": -20}}
    assert api.get("/books/Shared")["stlo"] == theirs | {"onlyWhenSpeaking": True, "characterOverrides": overrides}
    assert "stlo" not in api.get("/books/Crew")


def test_filling_a_gap_renumbers_the_copies_and_reuses_no_inclusion_group(api, model):
    api.use(model)
    group(api, spoken("Maren", "Maren"))
    api.run("memory", start=1, end=1)
    api.run("memory", start=0, end=0)
    for book in ("Crew", "Maren"):
        assert in_book(api, book, "comment") == ["002 - Lines 1 to 1", "001 - Lines 0 to 0"]
        assert in_book(api, book, "STMB_canonicalMemoryNumber") == [2, 1]
    assert in_book(api, "Crew", "group") == in_book(api, "Maren", "group")
    assert len(set(in_book(api, "Crew", "group"))) == 2


def test_a_speaker_gets_their_own_book_and_no_other_members(api, model):
    api.use(model)
    group(api, spoken("Maren", "Odo"))
    api.run("catchup", interval=1)
    lore = api.get("/chats/tale/lore", speaker="Odo.png")
    assert [(book["name"], book["uids"]) for book in lore["books"]] == [("Crew", [1]), ("Odo", [0])]
    assert lore["withheld"] == ["Maren", "Pell"]
    assert api.get("/chats/tale/lore", speaker="Odo") == lore
    assert api.get("/chats/tale/lore")["withheld"] == list(CREW)
    assert api.refused("GET", "/chats/tale/lore", speaker="Nobody") == "member_not_found"


def test_consolidation_runs_for_each_book_and_skips_one_with_too_little(api, model):
    api.use(model)
    group(api, spoken("Maren", "Maren", "Odo"))
    api.run("catchup", interval=1)
    api.configure(consolidation={"minimums": {"1": 2}})
    model.calls.clear()
    model.script = takes_sides
    assert api.preflight("consolidation", tier=1)["estimate"]["calls"] == 2
    result = api.run("consolidation", tier=1, prompt="brief")["result"]
    assert result["books"] == ["Crew", "Maren"]
    assert [(w["code"], w["message"].split()[0]) for w in result["warnings"]] == [
        ("book_skipped", "'Odo'"),
        ("book_skipped", "'Pell'"),
    ]
    own, main = sorted(model.calls, key=lambda call: len(sources_in(call)))
    assert api.get("/prompts/consolidation/ensemble")["text"][-40:] in main.prompt
    assert api.get("/prompts/consolidation/brief")["text"][-40:] in own.prompt
    assert "the book of Maren" in own.prompt
    assert [filters(api, book)[-1] for book in ("Crew", "Maren")] == [["Maren", "Odo"], ["Maren"]]
    assert in_book(api, "Maren", "disable") == [True, True, False]
    assert blocker(api, "consolidation", tier=1)["code"] == "too_few_sources"


def test_regenerating_one_copy_offers_to_redo_the_others(api, model):
    api.use(model)
    messages = spoken(*CREW)
    group(api, messages)
    api.run("memory")
    api.put_chat(edit(messages, 1), world_info="Crew")
    assert [item["book"] for item in api.chat()["stale"]] == list(BOOKS)
    assert [item["book"] for item in api.items("/books/Odo/entries/0/links")] == ["Crew", "Maren", "Pell"]
    assert api.preflight("regeneration", uid=0, book="Odo")["warnings"][0]["code"] == "linked_copies"
    model.answers(writes("Only Odo's copy is new."), writes("The rest are new as well."), writes("Odo's, once more."))
    job = api.wait(approve(api, in_review(api, "regeneration", uid=0, book="Odo")))
    assert [item["book"] for item in job["result"]["linked"]] == ["Crew", "Maren", "Pell"]

    job = api.wait(approve(api, in_review(api, "regeneration", uid=0, linked=True)))
    (child,) = api.children(job)
    api.wait(approve(api, api.wait(child, "needs_review")))
    rest = ["The rest are new as well."]
    assert [in_book(api, book, "content") for book in BOOKS] == [rest, rest, ["Odo's, once more."], rest]
    assert (len(model.calls), api.chat()["stale"], filters(api, "Odo")) == (4, [], [["Odo"]])


def test_a_batch_pays_once_for_identical_copies(api, model):
    api.use(model)
    messages = spoken(*CREW)
    group(api, messages)
    api.run("memory")
    api.put_chat(edit(messages, 1), world_info="Crew")
    assert api.preflight("regeneration_batch")["estimate"]["calls"] == 1
    batch = api.submit("regeneration_batch")
    (child,) = wait_until(lambda: api.children(batch))
    approve(api, api.wait(child, "needs_review"))
    assert api.wait(batch)["result"]["regenerated"] == 4
    assert (len(model.calls), api.chat()["stale"]) == (2, [])


def test_copies_follow_a_canonical_entry_that_makes_way_for_a_late_book(api, model):
    api.use(model)
    group(api, spoken("Maren", "Odo"))
    api.run("memory")
    api.send("PUT", "/books/Crew", {"entries": {"0": {"uid": 0, "content": "Lore."}}})
    linked = [api.get(f"/books/{book}")["entries"][uid] for book, uid in (("Crew", "1"), ("Maren", "0"), ("Odo", "0"))]
    assert [entry["STMB_canonicalEntryUid"] for entry in linked] == [1, 1, 1]


def test_other_participants_bring_an_approved_draft_back_to_review_with_its_edits(api, model):
    api.use(model)
    model.script = takes_sides
    messages = spoken("Maren", "Ivo", "Odo", "Ivo")
    group(api, messages)
    api.configure(group_prompts=SEPARATE)
    job = in_review(api, "memory", start=2, end=3)
    earlier = api.submit("memory", start=0, end=1, review=True)
    api.wait(earlier, "needs_review")
    [odos] = job["draft"]["versions"]
    assert approve(api, job, content="Mine.", versions=[odos | {"content": "Odo's."}])["state"] == "queued"
    api.act(job, "cancel")
    api.act(earlier, "cancel")

    def drafted_for(*participants):
        job_now = api.wait(api.post(f"/jobs/{job['id']}/participants", {"participants": participants}), "needs_review")
        texts = [part["content"] for part in (job_now["draft"], *job_now["draft"]["versions"])]
        assert texts == ["Mine.", "Odo's.", "As Pell saw it."]
        return job_now

    calls = len(model.calls)
    assert (drafted_for("Odo.png", "Pell.png")["error"], len(model.calls)) == (None, calls + 1)

    api.act(job, "cancel")
    api.put_chat(edit(messages, 3), world_info="Crew")
    assert drafted_for("Odo.png", "Pell.png")["error"]["code"] == "sources_changed"
    api.put_chat(messages, world_info="Crew")
    approve(api, job)
    assert [in_book(api, book, "content") for book in BOOKS] == [["Mine."], [], ["Odo's."], ["As Pell saw it."]]
