"""What the switch does while a story is played."""

from tests.support.chats import edit, story
from tests.support.extraction import parts_of, prompt_for
from tests.support.models.model_server import fails
from tests.support.narration import summary, tagged
from tests.support.remembering import calls_of, hidden, kind_of, play, storyteller, switch_on


def test_a_story_is_remembered_in_scenes_and_hidden_behind_a_stretch_of_recent_messages(api, model):
    messages = edit(edit(story(120), 24, "The next morning, Line 24. They rise."), 3, "Line 3. The key is in the well.")
    switch_on(api, model, script=storyteller({"the well": {"long_term": ["Ivo keeps a key down a well."]}}))
    play(api, 120, step=15, messages=messages)

    assert api.ranges() == [(0, 23), (24, 51), (52, 79), (80, 107)]
    assert hidden(api) == list(range(60))
    assert not any("scenes" in parts_of(call) for call in model.calls)
    assert not calls_of(model, "prose")
    prompt = prompt_for(api, visible_from=60)
    assert "Ivo keeps a key down a well." in prompt
    assert "What happened in 0 to 23." in prompt

    version = api.get("/context/version")
    api.configure(remember=False)
    saved = {"contexts": [{"chat": "tale", "marks": {}} | version]}
    assert api.get("/context/version") != version
    assert api.post("/context/check", saved)["outdated"] == [None]
    calls = len(model.calls)
    play(api, 170, step=50)
    assert (prompt_for(api, visible_from=60), hidden(api), len(model.calls)) == ("", [], calls)


def test_nothing_is_hidden_before_extraction_has_read_it(api, model):
    working = storyteller()
    switch_on(api, model, script=lambda call: fails(400) if kind_of(call) == "extract" else working(call))
    play(api, 70)
    assert (api.ranges(), hidden(api)) == ([(0, 27), (28, 55)], [])
    api.configure(auto_hide={"leave_visible": 21})
    assert hidden(api) == []

    model.script = working
    api.post("/chats/tale/automation/resume")
    api.wait_until_idle()
    assert hidden(api) == list(range(12))  # the first window; the rest waits for the next step


def test_the_summary_reads_the_memories_once_they_no_longer_fit_and_so_does_the_recap(api, model):
    switch_on(api, model, script=storyteller(memory_length=900), narration={"context_tokens": 12_000})
    play(api, 60)
    assert not calls_of(model, "prose")

    play(api, 240, step=30)
    first, *_ = calls_of(model, "prose")
    assert "(In brief) What happened in 0 to 27." in tagged(first, "scene")
    assert not any(call.lines for call in calls_of(model, "prose"))
    assert summary(api)["through"] in [end for _, end in api.ranges()[:-1]]
    prompt = prompt_for(api, visible_from=hidden(api)[-1] + 1)
    told = [start for start, _ in api.ranges() if summary(api)["through"] < start <= hidden(api)[-1]]
    assert summary(api)["text"] in prompt
    assert all(f"What happened in {start} to" in prompt for start in told)

    api.run("recap")
    assert f"What happened in {api.ranges()[-1][0]} to" in tagged(model.calls[-1], "recent_scenes")


def test_the_likely_cost_follows_the_length_of_the_messages_and_the_prices(api, model):
    api.put_chat(story(10))
    short = api.get("/chats/tale/remember")
    assert (short["on"], short["has_profile"], short["unread"], short["likely"]["cost"]) == (False, False, 0, None)
    assert 10 < short["likely"]["calls"] <= 20

    api.use(model, prices={"input": 1, "output": 2})
    api.put_chat([line | {"mes": line["mes"] * 30} for line in story(10)], force=True)
    long = api.get("/chats/tale/remember")["likely"]
    assert long["prompt_tokens"] > 2 * short["likely"]["prompt_tokens"]
    assert round(long["cost"] * 1e6) == long["prompt_tokens"] + 2 * long["completion_tokens"]

    api.configure(living={"frequency": "high"})
    assert api.get("/chats/tale/remember")["likely"]["calls"] == long["calls"] + 40
