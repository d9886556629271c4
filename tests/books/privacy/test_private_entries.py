"""A scene's secrets reach only those who know them, and follow their memory wherever it goes."""

import pytest

from tests.support import casts
from tests.support.casts import CREW, cards, set_cast
from tests.support.chats import edit
from tests.support.secrets import (
    FORGERY,
    KILLING,
    PUBLIC,
    SECRETS,
    SPYING,
    marks_in,
    one_book,
    private_entries,
    reports,
    scene,
    told,
)
from tests.support.summaries import approve, change, in_review, refusal

AS_THEY_KNOW = {"Maren": ["killed"], "Odo": ["gossip"], "Pell": []}
NOTHING = {name: [] for name in CREW}


@pytest.fixture(autouse=True)
def reporting(api, model):
    api.use(model)
    model.script = lambda call: reports()


@pytest.fixture
def job(api):
    one_book(api)
    return api.run("memory")


def each_is_told(api, chat="tale"):
    return {name: told(api, chat, speaker=name) for name in CREW}


def solo(name):
    return [
        {k: v for k, v in m.items() if k != "original_avatar"} | {"name": "Ivo" if m["is_user"] else name}
        for m in scene()
    ]


def restore(api, uid, index):
    revision = api.items(f"{api.entry_path(uid)}/revisions")[index]["revision"]
    api.post(f"{api.entry_path(uid)}/restore", {"revision": revision})


def test_each_member_gets_the_secrets_that_they_know(api, job, model):
    assert each_is_told(api) == AS_THEY_KNOW
    memory, killing, _, forgery = api.entries()
    assert memory["content"] == PUBLIC
    assert killing["content"] == f"{KILLING['text']}\n[At the time, only Ivo, Maren knew this.]"
    assert {"Joss", "Saltmarsh", "parapet"} <= set(killing["key"])
    assert killing["comment"] == "Private: The ferry at dusk"
    assert "impersonate" not in killing["triggers"] != []
    assert forgery["disable"]
    assert not marks_in(str(job))
    assert "The cast: Maren, Odo, Pell.\nThe player writes Ivo." in model.calls[0].prompt


def test_private_entries_are_not_memories(api, model):
    one_book(api, scene() + casts.spoken(*["Odo"] * 14)[7:])
    api.run("catchup", interval=7, previous_memories=3)
    assert api.ranges() == [(0, 6), (7, 13)]
    assert [e["comment"][:3] for e in api.entries() if e.get("stmemorybooks")] == ["001", "002"]
    assert PUBLIC in model.calls[1].prompt
    assert not marks_in(model.calls[1].prompt)
    assert refusal(api, "regeneration", uid=1) == "not_regenerable"
    assert refusal(api, "compaction", uid=1) == "not_compactable"


def test_members_with_books_keep_their_secrets_there(api):
    casts.group(api, scene())
    api.run("memory")
    assert each_is_told(api) == AS_THEY_KNOW
    assert [marks_in(str(casts.in_book(api, book))) for book in casts.BOOKS] == [["forged"], ["killed"], ["gossip"], []]


def test_a_members_own_version_loses_what_they_do_not_know(api, model):
    casts.group(api, scene())
    api.configure(group_prompts={"enabled": True})
    everything = " ".join([PUBLIC, *(secret["text"] for secret in SECRETS)])
    model.script = lambda call: reports([], everything) if casts.voice_of(call) else reports()
    api.run("memory")
    assert each_is_told(api) == AS_THEY_KNOW
    approve(api, in_review(api, "regeneration", book="Pell", uid=0))
    assert each_is_told(api) == AS_THEY_KNOW


def test_narrator_mode_gives_a_secret_while_its_knower_is_there(api, model):
    casts.narrator(api, solo("Narrator"))
    model.script = lambda call: reports([KILLING, SPYING | {"known_to": ["Lusk"]}, FORGERY])
    api.run("memory", participants=["odo"])
    assert told(api, cast="maren") == ["killed", "gossip"]
    assert told(api, cast="pell") == ["gossip"]


@pytest.mark.parametrize(("card", "expected"), [("Maren", ["killed"]), ("Narrator", ["killed", "gossip"])])
def test_a_solo_card(api, card, expected):
    api.put_chat(solo(card))
    api.run("memory")
    assert marks_in(str([entry for entry in api.entries() if not entry["disable"]])) == expected
    assert "forged" in str(api.entries())


def test_a_reviewer_decides_who_knows(api):
    one_book(api)
    job = in_review(api, "memory")
    assert job["draft"]["private"] == SECRETS
    approve(api, job, private=[KILLING | {"known_to": ["Pell"]}])
    assert each_is_told(api) == NOTHING | {"Pell": ["killed"]}


def test_regeneration_replaces_them_and_undo_or_restore_brings_them_back(api, job, model):
    model.script = lambda call: reports([SPYING | {"known_to": ["Pell"]}], f"Anew. {PUBLIC}")
    for go_back in (lambda again: api.act(again, "undo"), lambda again: restore(api, 0, -1)):
        again = approve(api, in_review(api, "regeneration", uid=0))
        assert each_is_told(api) == NOTHING | {"Pell": ["gossip"]}
        go_back(again)
        assert each_is_told(api) == AS_THEY_KNOW
        assert len(private_entries(api)) == 3


def test_regeneration_keeps_one_that_the_user_edited(api, job):
    change(api, 1, content="Ivo killed Joss by accident.")
    approve(api, in_review(api, "regeneration", uid=0))
    assert [e["entry"]["content"] for e in private_entries(api) if "killed" in str(e)] == [
        "Ivo killed Joss by accident."
    ]


@pytest.mark.parametrize("how", ["delete", "undo"])
def test_they_go_and_return_with_their_memory(api, job, how):
    api.send("DELETE", api.entry_path(2))
    api.act(job, "undo") if how == "undo" else api.send("DELETE", api.entry_path(0))
    assert api.entries() == []
    restore(api, 0, 1)
    assert each_is_told(api) == AS_THEY_KNOW | {"Odo": []}


def test_they_are_stale_and_confirmed_with_their_memory(api, job):
    change(api, 0, content="Reworded by hand.")
    assert api.stale() == []
    api.put_chat(edit(scene(), 0))
    assert api.stale() == [0, 1, 2, 3]
    assert api.preflight("regeneration_batch")["warnings"] == []
    api.post(f"{api.entry_path(1)}/confirm")
    assert api.stale() == []


def test_a_secret_is_switched_off_while_its_messages_are_gone(api, job):
    api.put_chat(scene()[:4] + scene()[5:])
    assert each_is_told(api) == AS_THEY_KNOW | {"Odo": []}
    api.put_chat(scene())
    assert each_is_told(api) == AS_THEY_KNOW


def test_a_branch_has_them_if_it_has_their_memory(api):
    casts.group(api, scene())
    api.run("memory")
    for name, at in (("late", 6), ("early", 3)):
        api.post("/chats/tale/branches", {"id": name, "at": at})
    assert (each_is_told(api, "late"), each_is_told(api, "early")) == (AS_THEY_KNOW, NOTHING)
    api.send("DELETE", api.entry_path(0, "late"))
    assert (each_is_told(api, "late"), each_is_told(api)) == (NOTHING, AS_THEY_KNOW)


@pytest.mark.parametrize("order", [1, -1])
def test_an_imported_book_links_them_again(api, embedded, order):
    casts.group(api, scene())
    api.run("memory")
    files = [(f"/books/{book}", api.get(f"/books/{book}")) for book in casts.BOOKS]
    files.append(("/chats/tale", api.request("GET", "/chats/tale/export").content))
    other = embedded.new_workspace()
    with other.http:
        for path, file in files[::order]:
            other.send("PUT", path, file)
        assert (each_is_told(other), other.stale()) == (AS_THEY_KNOW, [])
        assert [entry["chat"] for entry in private_entries(other, "Maren")] == ["tale"]
        other.send("DELETE", other.entry_path(0))
        assert each_is_told(other) == NOTHING


def test_a_renamed_card_keeps_its_secret_and_an_emptied_filter_opens_nothing(api, job):
    api.send("PATCH", "/cards/Maren.png", {"avatar": "Marin.png", "name": "Marin"})
    assert told(api, speaker="Marin") == ["killed"]
    set_cast(api, cards=cards("Marin", "Pell"))
    change(api, 2, characterFilter={"isExclude": False, "names": [], "tags": []})
    assert told(api, speaker="Pell") == []


def test_search_shows_them_only_with_spoilers(api, job):
    def found(**query):
        return api.get("/chats/tale/search", q="parapet", source="entries", **query)

    assert (found()["items"], found()["spoilers"]) == ([], 1)
    assert [hit["uid"] for hit in found(spoilers=True)["items"]] == [1]
