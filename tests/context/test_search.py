from contextlib import closing

import pytest

from tests.support.chats import edit, message, story
from tests.support.extraction import add, path_of
from tests.support.hosting.service import ForkingInstallation
from tests.support.models.embedding_server import EmbeddingServer
from tests.support.waiting import wait_until

HOUND = "The grey hound slept beside the stove."


@pytest.fixture
def vectors():
    with closing(EmbeddingServer()) as server:
        yield server


def use(api, server, provider="openai", **fields):
    base_url = server.url + ("/v1" if provider == "openai" else "")
    return api.send("PUT", "/embeddings", {"provider": provider, "base_url": base_url, "model": "tiny"} | fields)


def search(api, q, chat="tale", **query):
    return api.get(f"/chats/{chat}/search", q=q, **query)


def found(api, q, field="position", chat="tale", **query):
    """Those that match by themselves, and not only through a neighbour."""
    return [hit[field] for hit in search(api, q, chat, min=0.2, **query)["items"]]


def test_search_follows_edits_deletions_and_branches(either_api):
    api, messages = either_api, edit(story(30), 20, "Maren buried the lanterns under the pier.")
    api.put_chat(messages)
    answer = search(api, "burying a lantern", k=3)
    assert (answer["items"][0]["source"], answer["items"][0]["position"]) == ("messages", 20)
    assert (len(answer["items"]), answer["items"][0]["text"]) == (3, messages[20]["mes"])
    assert answer["index"]["state"] == "off"

    api.post("/chats/tale/branches", {"id": "before", "at": 19})
    api.post("/chats/tale/branches", {"id": "after", "at": 25})
    api.put_chat(messages[2:])
    assert found(api, "lantern") == [18]
    api.put_chat(edit(messages[2:], 18, "Maren sold the compass."))
    assert (search(api, "lantern")["items"], found(api, "compass")) == ([], [18])
    api.put_chat(messages[2:20] + messages[21:])
    assert search(api, "compass")["items"] == []
    assert (found(api, "lantern", chat="before"), found(api, "lantern", chat="after")) == ([], [20])

    api.send("DELETE", "/chats/after")
    api.put_chat(26, "after")
    assert found(api, "lantern", chat="after") == []


@pytest.mark.parametrize(
    ("filler", "told", "asked"),
    [
        ("渡し船がまた河口を渡る。", "銀の鍵は北の塔に隠してある。", "鍵はどこ"),
        ("渡船再次穿过河口。", "她把银钥匙藏在北塔里。", "钥匙"),
        ("나룻배가 강을 건넌다.", "그녀는 열쇠를 탑에 숨겼다.", "열쇠가"),
        ("Паром снова идёт через реку.", "Ключи спрятаны в старой башне.", "башня"),
        ("Die Fähre ist auf dem Fluss und sie wartet.", "Sie versteckte den Brief in den Gärten.", "Garten"),
    ],
)
def test_other_languages(api, filler, told, asked):
    api.put_chat([message(n, mes=told if n == 7 else f"{filler} {n}") for n in range(12)])
    assert found(api, asked) == [7]


def test_entries_and_facts_are_searched_and_spoilers_held_back(api):
    api.put_chat(6, world_info="Log")
    api.send("PUT", "/books/Log", {"entries": {"3": {"uid": 3, "comment": "Storm", "content": "The compass broke."}}})
    fact = add(api, "Maren owns a brass compass.")
    add(api, "The compass is stolen.", "knowledge", type="hiding", subject="Maren")
    answer = search(api, "compass")
    assert ({hit["source"] for hit in answer["items"]}, answer["spoilers"]) == ({"entries", "facts"}, 1)
    assert "stolen" not in str(answer)
    assert len(search(api, "compass", source="facts", spoilers=True)["items"]) == 2
    assert found(api, "compass", "uid", source="entries") == [3]

    api.send("DELETE", path_of(fact))
    api.send("PUT", "/books/Log", {"entries": {"3": {"uid": 3, "comment": "Storm", "content": "The mast broke."}}})
    assert search(api, "compass")["items"] == []
    assert api.refused("GET", "/chats/tale/search", q="x", source="dreams")
    assert api.refused("GET", "/chats/none/search", q="x") == "chat_not_found"


def test_the_end_of_a_long_message_is_found(api, vectors):
    use(api, vectors, "ollama")
    api.put_chat(edit(story(30), 4, "The rain went on and on. " * 200 + HOUND))
    assert found(api, "puppy") == [4]


def test_each_text_is_embedded_once_and_only_when_wanted(either_api, vectors):
    api, messages = either_api, edit(story(30), 11, HOUND)
    use(api, vectors)
    api.put_chat(messages)
    assert (api.get("/chats/tale/index")["embedded"], vectors.texts) == (0, [])
    result = api.run("index")["result"]
    assert (result["state"], result["embedded"], result["total"], len(vectors.texts)) == ("on", 30, 30, 30)
    assert found(api, "puppy") == [11]

    api.post("/chats/tale/branches", {"id": "fork", "at": 20})
    api.put_chat([*messages, message(30, mes="A sabre hung there.")])
    assert (found(api, "sword"), found(api, "dog", chat="fork")) == ([30], [11])
    assert sorted(vectors.texts[30:]) == ["Maren: A sabre hung there.", "dog", "puppy", "sword"]
    assert len(api.items("/jobs")) == 1


def test_keywords_answer_when_the_server_refuses_and_the_key_stays_secret(api, vectors):
    assert use(api, vectors, api_key="sk-hush")["has_api_key"]
    vectors.status = 401
    api.put_chat(edit(story(30), 11, HOUND))
    answer = search(api, "hound")
    assert (answer["items"][0]["position"], answer["index"]["problem"]["code"]) == (11, "embeddings_refused")
    job = api.wait(api.submit("index"), "failed")
    assert job["error"]["code"] == "embeddings_refused"
    assert "hush" not in str([answer, job, api.get("/embeddings")])

    vectors.status = 200
    assert api.wait(api.act(job, "retry"))["result"]["embedded"] == 30
    assert use(api, vectors)["has_api_key"]
    assert api.post("/embeddings/test")["state"] == "on"
    assert (found(api, "puppy"), set(vectors.keys)) == ([11], {"Bearer sk-hush"})
    assert not use(api, vectors, base_url=f"{vectors.url}/other")["has_api_key"]
    assert api.post("/embeddings/test")["problem"]["code"] == "embeddings_malformed"
    assert api.refused("PUT", "/embeddings", {"provider": "local", "model": "another"}) == "owner_only"
    assert api.send("DELETE", "/embeddings")["state"] == "off"


def test_a_text_that_the_server_finds_too_long_is_embedded_in_parts(api, vectors):
    use(api, vectors)
    vectors.longest = 400
    api.put_chat(edit(story(30), 11, "The tide turns. " * 90 + HOUND))
    assert api.run("index")["state"] == "completed"
    assert (found(api, "puppy"), api.get("/embeddings")["state"]) == ([11], "on")

    vectors.longest = 0
    assert "increase the physical batch size" in api.post("/embeddings/test")["problem"]["message"]


def test_a_turn_does_not_wait_for_a_silent_server(api, vectors):
    use(api, vectors)
    vectors.answering.clear()
    api.put_chat(edit(edit(story(40), 3, HOUND), 39, "Where has the puppy gone?"))
    assert api.post("/chats/tale/context", {})["index"]["embedded"] == 0
    vectors.answering.set()
    wait_until(lambda: HOUND in str(api.post("/chats/tale/context", {})["blocks"]))


@pytest.mark.slow
def test_the_real_model(tmp_path):
    pytest.importorskip("onnxruntime")
    with closing(ForkingInstallation(tmp_path, embeddings="local")) as service:
        service.up()
        api = service.owner()
        api.put_chat(edit(edit(story(20), 11, HOUND), 5, "Ключи спрятаны в старой башне."))
        assert api.run("index")["result"]["state"] == "on"
        assert search(api, "a dog napping")["items"][0]["position"] == 11
        assert search(api, "Паром идёт через реку")["items"] == []

        api.send("PUT", "/embeddings", {"provider": "local", "model": str(tmp_path)})
        answer = search(api, "hound")
        assert (answer["items"][0]["position"], answer["index"]["problem"]["code"]) == (11, "embedding_model_missing")


@pytest.mark.slow
def test_keywords_answer_when_the_model_cannot_be_downloaded(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    with closing(ForkingInstallation(tmp_path, embeddings="local")) as service:
        service.up()
        api = service.owner()
        api.put_chat(edit(story(20), 11, HOUND))
        assert api.post("/embeddings/test")["problem"]["code"] == "embedding_download_failed"
        assert search(api, "hound")["items"][0]["position"] == 11


def test_reading_a_long_chat_that_is_in_play_embeds_its_new_facts_before_the_turn(api, vectors):
    use(api, vectors)
    api.put_chat([*story(2000), message(2000, mes="Where does the hound sleep?")])
    wait_until(lambda: (index := api.post("/chats/tale/context")["index"])["embedded"] == index["total"] > 0)
    add(api, HOUND)
    wait_until(lambda: api.chat() and HOUND in vectors.texts)
