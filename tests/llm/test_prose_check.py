"""The check of prose replies, on model-labelled replies in several languages."""

import tomllib
from collections import defaultdict

import pytest

from lorewright import resources
from lorewright.llm.failures import ModelFailure
from lorewright.llm.prose.check import ACCOUNT, ENTRY, HISTORY, reject_copy
from lorewright.text.sections import assemble, section
from tests.support.chats import fixture

STORIES = tomllib.loads(fixture("prose/stories.toml").decode())
SCENE, EARLIER = STORIES["english"]["scene"], STORIES["english"]["earlier"]
KINDS = {
    "summary": (ACCOUNT, "narration/summary", "summary_so_far"),
    "tracker": (ENTRY, "parts/tracker_rules", "tracker"),
}

KNOWN_MISTAKES = {
    # Accepted: they have the form of a short tracker, or of a summary in the present tense.
    "Request timed out",
    "Model not loaded",
    "Maren steers the ferry closer to the lighthouse as the storm breaks. She nods at Ivo and points to the shed.",
    # Held: they share no name and no term with the prompt.
    "No romance has developed yet.",
    "Двоє перевізників виявили нестачу солі, знайшли в трюмі ключ від митного складу і стали на якір біля маяка.",
}


def prompt_for(kind, scene=SCENE, earlier=""):
    _, instructions, tag = KINDS[kind]
    return assemble(resources.prompt(instructions), section(tag, earlier), section("scene", scene))


def outcome(check, reply, prompt, language=""):
    try:
        return "held" if check(reply, prompt, language) else "accepted"
    except ModelFailure:
        return "rejected"


def outcomes(name):
    """The replies of one labelled set, by their label and outcome."""
    found = defaultdict(list)
    for group in tomllib.loads(fixture(f"prose/{name}.toml").decode())["group"]:
        kind, story = group.get("kind", "summary"), STORIES[group.get("story", "english")]
        prompt = prompt_for(kind, story["scene"], story["earlier"] if group.get("earlier") else "")
        for label in ("good", "bad"):
            for reply in group[label]:
                found[label, outcome(KINDS[kind][0], reply, prompt, group.get("language", ""))].append(reply)
    return found


@pytest.mark.parametrize("name", ["tuning", "second", "third"])
def test_good_replies_are_accepted_and_bad_ones_are_not(name):
    found = outcomes(name)
    assert found["good", "rejected"] == []
    assert {*found["bad", "accepted"], *found["good", "held"]} <= KNOWN_MISTAKES
    assert len(found["bad", "rejected"]) > len(found["bad", "held"])


@pytest.mark.parametrize("kind", KINDS)
def test_an_echo_of_any_part_of_the_prompt_is_rejected(kind):
    prompt = prompt_for(kind, earlier=EARLIER)
    for echo in (prompt, SCENE, section("scene", SCENE), f"{EARLIER}\n\n{SCENE}", f"Here it is:\n{SCENE}"):
        assert outcome(KINDS[kind][0], echo, prompt) == "rejected"


def test_a_tracker_may_stay_as_it_was_but_a_summary_must_take_in_a_rich_passage():
    assert outcome(ENTRY, EARLIER, prompt_for("tracker", earlier=EARLIER)) == "accepted"
    assert outcome(ACCOUNT, EARLIER, prompt_for("summary", earlier=EARLIER)) == "held"
    assert outcome(ACCOUNT, EARLIER, prompt_for("summary", "Ivo: Good night.", EARLIER)) == "accepted"


def test_a_refusal_is_caught_though_a_long_passage_has_all_its_words():
    refusal = "I would rather leave this story about Maren alone, but can offer something else."
    filler = " ".join(f"thing{n}" for n in range(800))
    prompt = prompt_for("summary", f"{SCENE} {filler} {' '.join(reversed(refusal.split()))}")
    assert outcome(ACCOUNT, refusal, prompt) == "held"


def test_a_remark_does_not_replace_a_tracker():
    assert outcome(ENTRY, "No changes.", prompt_for("tracker", earlier=EARLIER)) == "held"


def test_a_canon_may_keep_the_wording_of_its_facts_but_not_return_their_list():
    facts = "- Maren repaid her brother's debt to the miller.\n- Maren owns the last ferry on the estuary."
    prompt = assemble(resources.prompt("narration/canon"), section("facts", facts))
    assert outcome(HISTORY, facts.replace("- ", "").replace("\n", " "), prompt) == "accepted"
    assert outcome(HISTORY, facts, prompt) == "rejected"


def test_a_memory_may_quote_its_scene_but_not_consist_of_it():
    prompt = section("scene", SCENE)
    reject_copy('Maren hurried Ivo along: "The tide turns at dusk." A sack was missing, and she blamed Pell.', prompt)
    with pytest.raises(ModelFailure, match="only copies"):
        reject_copy(SCENE[:300], prompt)
