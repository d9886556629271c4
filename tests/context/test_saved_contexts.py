"""A context's sources, and checking a saved context against the present facts."""

from tests.support.chats import edit, story
from tests.support.extraction import add, facts, finds, path_of, read_all


def test_a_check_names_exactly_the_facts_that_no_longer_hold(api, model):
    api.use(model)
    model.script = finds({"Line 1.": {"long_term": ["Ivo broke the oar."]}})
    api.put_chat(4)
    read_all(api)
    [read] = facts(api)
    kept, corrected, deleted = (add(api, text) for text in ("The toll is a coin.", "Maren fears eels.", "It rains."))
    context = api.post("/chats/tale/context", {"sources": True, "record": False})
    assert api.refused("GET", "/chats/tale/context/last") == "no_context_yet"
    [block] = context["blocks"]
    [section] = block["sections"]
    items = {item["fact"]: item for item in section["items"]}
    assert section["before"] + "\n".join(item["line"] for item in items.values()) + section["after"] == block["text"]
    assert (items[read["id"]]["messages"], items[kept["id"]]["messages"]) == ([[1, 1]], [])
    saved = {"facts_version": context["facts_version"], "marks": {id_: item["mark"] for id_, item in items.items()}}

    def outdated(chat="tale", **other):
        return api.post("/context/check", {"contexts": [saved | {"chat": chat} | other]})["outdated"][0]

    assert api.get("/context/version")["facts_version"] == saved["facts_version"]
    assert (outdated(), outdated(facts_version="nonsense"), outdated("gone")) == ([], [], None)
    api.send("PATCH", path_of(corrected), {"text": "Maren fears gulls."})
    api.send("DELETE", path_of(deleted))
    api.put_chat(edit(story(4), 1))
    assert api.get("/context/version")["facts_version"] != saved["facts_version"]
    assert set(outdated()) == {read["id"], corrected["id"], deleted["id"]}
