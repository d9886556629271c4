"""A language model that makes no mistakes, and writes a clue's number into whatever it learns from that clue."""

import json

from tests.chats.story_machine.texts import FACTS, numbers_in
from tests.support.extraction import notes_of, parts_of, passage_of
from tests.support.models.model_server import says
from tests.support.narration import tagged
from tests.support.trackers import is_tracker


def answer(call, story, numbers):
    if passage_of(call):
        return says(json.dumps({part: [] for part in parts_of(call)} | {"long_term": list(_facts(call, story))}))
    if is_tracker(call):
        return says(f"{tagged(call, 'tracker')}\n- {story.hero}: run {next(numbers)}".strip())
    if "summary_so_far" in call.prompt:
        crew = " and ".join(story.speakers.values())
        return says(" ".join([f"{crew} row with {story.hero}.", *map("#{}".format, _told(call, story))]))
    return says(json.dumps({"title": "Afloat", "content": f"{story.hero} rows on.", "keywords": [story.hero]}))


def _facts(call, story):
    """Each clue is a fact, and replaces the notes on its topic that come from earlier in the story."""
    notes = {label: numbers_in(text)[0] for label, text in notes_of(call).items()}
    for position, text in passage_of(call).items():
        for number in numbers_in(text):
            topic = story.clues[number].topic
            replaced = {
                label: old
                for label, old in notes.items()
                if story.clues[old].topic == topic and story.is_before(old, number)
            }
            story.learn(number, replaced.values())
            fact = FACTS[topic].format(name=story.hero, number=number)
            yield {"text": fact, "messages": [position], "replaces": list(replaced)}


def _told(call, story):
    """The clues of the new summary. A repair drops a lost clue, unless its message's new text is not shown."""
    scene = tagged(call, "scene")
    earlier, shown = numbers_in(tagged(call, "summary_so_far")), numbers_in(scene)
    if is_repair(call):
        earlier = [n for n in earlier if n in story.standing or _is_out_of_sight(story, story.said_in[n], scene)]
    return dict.fromkeys([*earlier, *shown])


def is_repair(call):
    return "The author has changed an earlier part" in call.prompt


def _is_out_of_sight(story, identity, scene):
    now = story.clues_of({identity}) & story.standing
    return bool(now) and now.isdisjoint(numbers_in(scene)) and identity not in story.hidden - story.hidden_for_us
