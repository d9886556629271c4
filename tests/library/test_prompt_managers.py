import pytest

MANAGERS = ["/prompts/memory", "/prompts/consolidation", "/prompts/topical-clip", "/prompts/compaction"]
MINE = {"name": "Mine", "text": "Be brief, {{char}}. {{SOURCE_MEMORIES}} {{ENTRY_CONTENT}}"}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_prompt_is_created_edited_duplicated_and_deleted(api, manager):
    built_in = api.items(manager)
    api.send("PUT", f"{manager}/mine", MINE | {"name": "Draft"})
    assert api.send("PUT", f"{manager}/mine", MINE) == MINE | {"key": "mine", "built_in": False, "changed": False}

    copy = api.post(f"{manager}/mine/duplicate")
    assert (copy["key"], copy["name"], copy["text"]) == ("mine-2", "Mine (copy)", MINE["text"])

    api.send("DELETE", f"{manager}/mine")
    assert api.items(manager) == [*built_in, copy]
    assert api.refused("GET", f"{manager}/mine").endswith("_prompt_not_found")


@pytest.mark.parametrize(
    ("manager", "placeholder"), [("topical-clip", "{{SOURCE_MEMORIES}}"), ("compaction", "{{ENTRY_CONTENT}}")]
)
def test_a_prompt_without_its_placeholder_is_refused(api, manager, placeholder):
    assert api.refused("PUT", f"/prompts/{manager}/mine", {"name": "Mine", "text": "Be brief."}) == "bad_request"
    assert placeholder in api.last_error["message"]


def test_built_ins_are_restored_one_by_one_or_all_at_once(api):
    built_in = api.items("/prompts/memory")
    for key in ("summary", "minimal", "synopsis"):
        assert api.send("PUT", f"/prompts/memory/{key}", MINE)["changed"]
    mine = api.send("PUT", "/prompts/memory/mine", MINE)

    api.send("DELETE", "/prompts/memory/synopsis")
    assert api.refused("DELETE", "/prompts/memory/synopsis") == "built_in"
    assert api.post("/prompts/memory/restore") == {
        "restored": ["minimal", "summary"],
        "replaced": {"minimal": MINE, "summary": MINE},
    }
    assert api.items("/prompts/memory") == [*built_in, mine]


def test_a_job_uses_the_chosen_prompt_and_waits_if_that_is_gone(api, model):
    api.use(model)
    api.put_chat(10)
    api.configure(style="mine")
    job = api.wait(api.submit("memory"), "blocked")
    assert job["error"]["code"] == "memory_prompt_not_found"

    api.send("PUT", "/prompts/memory/mine", MINE)
    api.wait(api.act(job, "retry"))
    assert model.calls[0].prompt.startswith("Be brief, Maren.")
