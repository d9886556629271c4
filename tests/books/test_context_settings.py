import pytest

LORE = {
    "entries": {
        "0": {"uid": 0, "comment": "The toll", "content": "Salt pays the toll."},
        "1": {"uid": 1, "comment": "The tide", "content": "It turns at dusk.", "disable": True},
    }
}


@pytest.fixture
def api(api, model):
    api.use(model)
    api.put_chat(20)
    api.send("PUT", "/books/Lore", LORE)
    return api


def choose(api, *references):
    entries = [{"book": book, "uid": uid} for book, uid in references]
    api.send("PUT", "/context-settings/river", {"name": "River", "entries": entries})
    api.send("PATCH", "/settings", {"context_setting": "river"})


def test_entries_are_sent_once_each_in_order_before_memories_and_scene(api, model):
    choose(api, ("Lore", 1), ("Lore", 0), ("Lore", 1))
    api.run("memory", start=0, end=9)
    api.run("memory", start=10, end=19, previous_memories=1)

    prompt = model.calls[1].prompt
    places = [prompt.index(text) for text in ("It turns", "Salt pays", "What happened in 0 to 9", "Line 10.")]
    assert places == sorted(places)
    assert prompt.count("It turns") == 1


def test_stale_references_are_reported_and_skipped(api, model):
    choose(api, ("Lost", 0), ("Lore", 0), ("Lore", 1), ("Lore", 9))
    api.send("DELETE", "/books/Lore/entries/1")

    listed = api.items("/context-settings/river/entries")
    assert [item["title"] for item in listed] == [None, "The toll", None, None]
    assert listed[1]["tokens"] > 0
    report = api.preflight("memory")
    assert report["ok"]
    assert report["warnings"] == [item["problem"] for item in listed if item["problem"]]
    assert "'Lost'" in report["warnings"][0]["message"]

    api.run("memory")
    assert "Salt pays" in model.calls[0].prompt
    assert "It turns" not in model.calls[0].prompt


def test_a_deleted_setting_is_reported_and_the_job_goes_on(api, model):
    choose(api, ("Lore", 0))
    api.send("DELETE", "/context-settings/river")

    assert [warning["code"] for warning in api.preflight("memory")["warnings"]] == ["context_setting_missing"]
    api.run("memory")
    assert "Salt pays" not in model.calls[0].prompt


def test_a_chat_can_do_without_the_workspaces_context(api, model):
    choose(api, ("Lore", 0))
    api.configure(context_setting="")
    api.run("memory")
    assert "Salt pays" not in model.calls[0].prompt


def test_references_follow_a_renamed_book(api):
    choose(api, ("Lore", 0), ("Lost", 0))
    api.send("PATCH", "/books/Lore", {"name": "River lore"})
    listed = api.items("/context-settings/river/entries")
    assert [(item["book"], item["title"]) for item in listed] == [("River lore", "The toll"), ("Lost", None)]


def test_a_reference_follows_an_entry_that_makes_way_for_one_of_the_users(api):
    saved = api.run("memory")["result"]
    choose(api, (saved["book"], saved["uid"]))
    api.post(f"{api.book_path()}/changes", {"changes": [{"uid": saved["uid"], "entry": LORE["entries"]["0"]}]})
    assert [item["title"] for item in api.items("/context-settings/river/entries")] == [saved["title"]]


def test_a_chat_from_memory_books_keeps_its_choice_however_it_arrives(api):
    api.put_chat(4, "theirs", STMemoryBooks={"contextSettingKey": "river"})
    assert api.chat("theirs")["settings"]["context_setting"] == "river"
