"""The output language reaches the prompt of every kind of job that writes with a model."""

import pytest

from tests.support.models.model_server import fails
from tests.support.summaries import with_memories
from worker.kinds import load_kinds

PARAMS = {
    "memory": {"start": 0, "end": 9, "allow_overlap": True},
    "catchup": {"interval": 10},
    "side_prompt": {"prompt": "purse"},
    "side_prompt_set": {"set": "money"},
    "consolidation": {"tier": 1},
    "regeneration": {"uid": 0},
    "inline_summary": {"start": 0, "end": 9},
    "topical_clip": {"topic": "the ferry"},
    "compaction": {"uid": 5},
    "ask": {"question": "What colour is the ferry?"},
    "extract": {"start": 0, "end": 9},
}
SCORED_IN_ENGLISH = {"model_test"}
TESTED_WITH_AUTOMATION = {"memory_repair"}
WRITING_KINDS = (
    {name for name, kind in load_kinds().items() if kind.calls_model} - SCORED_IN_ENGLISH - TESTED_WITH_AUTOMATION
)


@pytest.mark.parametrize("kind", sorted(WRITING_KINDS | PARAMS.keys()))
def test_the_language_is_asked_for_even_with_the_users_own_prompts(api, model, kind):
    with_memories(api, model, 5)
    api.put_chat(60)
    api.post("/chats/tale/clips", {"title": "Aside", "text": "The ferry leaks."})
    api.send("PUT", "/side-prompts/purse", {"name": "Purse", "prompt": "Count the coins."})
    api.send("PUT", "/side-prompt-sets/money", {"name": "Money", "rows": [{"prompt": "purse"}]})
    for prompt in ("memory/summary", "consolidation/default", "topical-clip/default", "compaction/default"):
        api.send("PUT", f"/prompts/{prompt}", {"name": "Mine", "text": "{{SOURCE_MEMORIES}} {{ENTRY_CONTENT}}"})
    api.post("/chats/tale/facts", {"tier": "long_term", "text": "The ferry is green."})
    api.post("/chats/tale/facts", {"tier": "arcs", "text": "Who owns the ferry?", "resolved": True})
    api.configure(language="Welsh")
    model.script = lambda call: fails(401)  # only the question matters

    api.wait(api.submit(kind, **PARAMS.get(kind, {})), "failed")

    [call] = model.calls
    assert "Write in Welsh." in call.prompt
