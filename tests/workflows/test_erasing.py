"""What is deleted or erased is left nowhere, and what the user typed, corrected or imported can be restored."""

import json
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from lorewright.db import backup
from lorewright.db.tables import Vector
from lorewright.text.cutting import passages
from tests.support.extraction import add, facts, finds, held, parts_of, path_of, read_all, saying
from tests.support.models.embedding_server import EmbeddingServer
from tests.support.models.model_server import says
from tests.support.narration import canon, change, chronicles, summary, tagged
from tests.support.smart_memory import memory, settings_file
from tests.support.waiting import wait_until

WORD = "quillomar"
PLANTED = f"Maren hid the {WORD} under the harbour steps."
FINDINGS = {
    "I hid": {"long_term": [{"text": PLANTED, "importance": 3}]},
    "under the harbour": {"confirms": [{"note": ["harbour"]}]},
    "my dog": {"long_term": ["Maren has a dog."]},
}


def script(call):
    if parts_of(call):
        return finds(FINDINGS)(call)
    if tagged(call, "closed_threads"):
        return chronicles(call)
    return says(f"Earlier, a {WORD} was put away." if WORD in call.prompt else "Nothing much happened.")


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.slow)])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(service):
    api = service.new_workspace()
    with api.http:
        yield api
        api.post("/stop")


def plant(api, model):
    api.use(model)
    model.script = script
    api.put_chat(saying(f"I hid the {WORD} under the harbour steps.", "Good."), "secret")
    read_all(api, "secret")
    api.put_chat(saying("Here is my dog.", "So Maren hid it under the harbour steps?", "Yes.", start=100))


def answers(api, **which_jobs):
    paths = ["facts", "context", "context/last", "narration", "entities"]
    found = [api.request("GET", f"/chats/tale/{path}", spoilers=True).text for path in paths]
    found.append(json.dumps(api.get("/chats/tale/search", q="harbour steps")))
    for job in api.items("/jobs", **which_jobs):
        found += [
            api.request("GET", f"/jobs/{job['id']}{part}", spoilers=True).text for part in ("", "/calls", "/history")
        ]
    return "\n".join(found).lower()


def stored_vectors(service):
    with service.database() as database, database.reading() as session:
        return set(session.scalars(select(Vector.hash)))


ERASURES = {
    "delete": lambda api: api.send("DELETE", "/chats/secret"),
    "clear": lambda api: api.send("DELETE", "/chats/secret/facts", tier="long_term"),
    "forget": lambda api: api.post("/chats/secret/living/forget", {"long_term_too": True}),
    "fresh start": lambda api: api.post("/chats/secret/living/fresh-start"),
}


@pytest.mark.parametrize("how", ERASURES)
def test_erased_facts_are_left_nowhere(client, service, model, tmp_path, how):
    api = client
    plant(api, model)
    read_all(api)
    add(api, "The debt.", "arcs", resolved=True)
    api.run("canon")
    api.run("recap")
    api.post("/chats/tale/context")
    wait_until(lambda: api.request("GET", "/chats/tale/context/last").is_success)
    assert WORD in canon(api)["text"] and len(facts(api)[0]["sources"]) == 1

    ERASURES[how](api)

    assert WORD not in answers(api, chat="tale")
    assert PLANTED.lower() not in answers(api)
    assert held(api) == (["Maren has a dog."] if how in ("delete", "forget") else [])
    if how != "delete":  # its own messages still hold the word, and so do the prompts that quote them
        api.send("DELETE", "/chats/secret")
    with service.database() as database:
        backup.back_up(database, tmp_path / "new.db")
        files = [tmp_path / "new.db", *(service.data_dir.glob("lorewright.db*") if database.file else ())]
    assert not [file for file in files if WORD.encode() in file.read_bytes().lower()]


def test_stored_vectors_go_too(api, embedded, model):
    with closing(EmbeddingServer()) as server:
        api.send("PUT", "/embeddings", {"provider": "ollama", "base_url": server.url, "model": "erasing"})
        plant(api, model)
        api.run("index")
        before, server.texts = stored_vectors(embedded), []
        api.send("DELETE", "/chats/secret")
        assert len(before - stored_vectors(embedded)) >= len(passages(PLANTED))
        api.run("index")
        assert server.texts == []

        plant(api, model)
        api.run("index")
        assert PLANTED in server.texts


def test_a_branch_keeps_what_it_inherited(api, model):
    plant(api, model)
    api.post("/chats/secret/branches", {"id": "twig", "at": 1})
    read_all(api)
    api.send("DELETE", "/chats/secret")
    assert (held(api, chat="twig"), held(api)) == ([PLANTED], ["Maren has a dog."])
    api.send("DELETE", "/chats/twig")
    assert WORD not in answers(api)


def test_an_unfinished_job_keeps_its_replies_that_hold_nothing_erased(api, model):
    plant(api, model)
    model.script = lambda call: says("The dog barked, and that was all.")
    job = api.wait(api.submit("extract", end=0), "failed")
    assert WORD in answers(api)
    api.send("DELETE", "/chats/secret")
    assert WORD not in answers(api)
    assert {call["reply"] for call in api.items(f"/jobs/{job['id']}/calls")} == {"The dog barked, and that was all."}


def test_a_call_in_flight_does_not_bring_the_words_back(api, model):
    plant(api, model)
    release, asked = threading.Event(), len(model.calls)
    model.script = finds(FINDINGS, after=release)
    job = api.submit("extract", end=2)
    model.wait_for_calls(asked + 1)
    api.send("DELETE", "/chats/secret")
    release.set()
    api.wait(job)
    assert (WORD in answers(api), held(api)) == (False, ["Maren has a dog."])


@pytest.mark.parametrize(
    "erase",
    [
        lambda api: api.post("/chats/tale/living/fresh-start"),
        lambda api: api.send("DELETE", "/chats/tale/facts", tier="long_term"),
    ],
    ids=["fresh start", "clear"],
)
def test_typed_corrected_and_imported_facts_can_be_restored(api, model, erase):
    api.use(model)
    model.script = finds(FINDINGS | {"cat": {"long_term": ["Ivo keeps a grey cat."]}})
    api.put_chat(saying("Here is my dog.", "I keep a grey cat."))
    read_all(api)
    change(api, facts(api, q="cat")[0]["id"], text="Ivo keeps a black cat.")
    add(api, "Maren fears herons.")
    imported = settings_file({"Maren": {"memories": [memory("m1", "Maren was born at sea.")]}})
    api.post("/import", imported)
    kept = {"Ivo keeps a black cat.", "Maren fears herons.", "Maren was born at sea."}
    assert set(held(api)) == kept | {"Maren has a dog."}

    for _ in range(2):
        erase(api)
        assert held(api) == []
        assert "herons" not in str(api.get("/chats/tale/context")["blocks"])
    deleted = facts(api, status="deleted")
    assert {fact["line"] for fact in deleted} == kept
    assert "grey" not in str([api.items(f"{path_of(fact)}/revisions") for fact in deleted])
    for fact in deleted:
        api.post(f"{path_of(fact)}/restore")
    assert set(held(api)) == kept


def test_a_cleared_fact_can_be_learnt_or_imported_again(api, model):
    api.use(model)
    model.script = finds(FINDINGS)
    api.put_chat(saying("Here is my dog.", "Good."))
    add(api, "Maren has a dog.")
    imported = settings_file({"Maren": {"memories": [memory("m1", "Maren was born at sea.")]}})
    api.post("/import", imported)
    api.send("DELETE", "/chats/tale/facts", tier="long_term")
    read_all(api)
    api.post("/import", imported)
    assert set(held(api)) == {"Maren has a dog.", "Maren was born at sea."}


def test_a_card_keeps_only_the_users_fields_and_is_built_anew(api, model):
    api.use(model)
    model.script = finds({"dog": {"state": [{"name": "Ivo", "field": "mood", "value": "glad"}]}})
    api.put_chat(saying("Ivo, here is my dog.", "Ivo is glad."))
    read_all(api)
    add(api, tier="state", subject="Ivo", fields={"injuries": "a cut"})
    add(api, "They met.", "summary")
    assert facts(api, "state")[0]["fields"] == {"mood": "glad", "injuries": "a cut"}
    api.send("DELETE", "/chats/tale/facts", tier="state")
    assert [card["fields"] for card in facts(api, "state", status="deleted")] == [{"injuries": "a cut"}]
    read_all(api)
    assert [card["fields"] for card in facts(api, "state", status="active")] == [{"mood": "glad"}]

    api.post("/chats/tale/living/forget")
    assert not summary(api)["text"]
    api.post(f"{path_of(facts(api, 'summary', status='deleted')[0])}/restore")
    assert summary(api)["text"] == "They met."
