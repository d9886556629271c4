"""A short story with one of everything that the Story screen shows, and a model that reads it."""

import json

from tests.support.extraction import finds, passage_of, read_all, saying
from tests.support.models.model_server import says

LINES = [
    "Maren ties up at the weir. The ferry Heron is hers, and so are its debts.",
    "I ask for passage to Gull Light. My sister keeps it, and the lamp has been dark for a week.",
    "She names her price: two shillings, and no questions about the cargo.",
    "I pay, and put the brass key in my coat.",
    "Two days later, the fog comes down, and the Heron strikes the reef.",
    "I cut my hand on the rail, but we reach the rocks.",
    "At dusk they climb to the lamp room. The supply boat is due in two days.",
    "I give Maren the key. She has earned it.",
    "Alone on the gallery, she thinks of the smuggled silver under the planks.",
    "I start on the wick.",
]
SECRET = "Maren smuggles silver under the planks of the Heron."
MEMORY = "Ivo bought passage to Gull Light, where his sister's lamp had gone dark. Maren asked for no questions."


def _fact(text, *entities, **more):
    return {"text": text, "entities": entities} | more


def _state(name, **fields):
    return [{"name": name, "field": field, "value": value} for field, value in fields.items()]


def _feels(subject, target, **felt):
    descriptors = [{"word": word, "magnitude": magnitude} for word, magnitude in felt.items()]
    return {"subject": subject, "target": target, "descriptors": descriptors}


_ENTITIES = {"Maren": "character", "Ivo": "character", "Gull Light": "place", "Heron": "object", "brass key": "object"}
FINDINGS = {
    "ties up": {
        "long_term": [_fact("Maren owns the ferry Heron and owes money on it.", "Maren", "Heron")],
        "entities": [{"name": name, "type": type_} for name, type_ in _ENTITIES.items()],
        "scenes": [{"summary": "Ivo hired Maren's ferry at the weir."}],
    },
    "ask for passage": {
        "long_term": [_fact("Ivo's sister is the keeper of Gull Light.", "Ivo", "Gull Light")],
        "arcs": [_fact("Why has the lamp at Gull Light been dark for a week?", "Gull Light")],
    },
    "in my coat": {"long_term": [_fact("Ivo carries the brass key.", "Ivo", "brass key")]},
    "strikes the reef": {
        "clock": [{"message": 4, "days_passed": 2, "time": "morning"}],
        "scenes": [{"summary": "The Heron struck the reef in fog. Maren and Ivo climbed to the empty lamp room."}],
    },
    "cut my hand": {"state": _state("Ivo", injuries="a cut hand")},
    "At dusk": {
        "clock": [{"message": 6, "days_passed": 0, "time": "dusk"}],
        "deadlines": [{"text": "The supply boat calls at Gull Light.", "in_days": 2, "message": 6}],
        "state": [*_state("Maren", location="the lamp room", mood="uneasy"), *_state("Ivo", location="the lamp room")],
    },
    "give Maren the key": {
        "long_term": [_fact("Maren now holds the brass key.", "Maren", "brass key", replaces=["carries the brass"])],
        "relationships": [_feels("Ivo", "Maren", grateful="high", curious="medium")],
    },
    "Alone on the gallery": {"long_term": [_fact(SECRET, "Maren", "Heron", only_known_to=["Maren"])]},
}


def play(api, model, chat="tale"):
    """The first four messages have a scene memory, and living memory has read all ten."""
    extracts, memory = finds(FINDINGS), {"title": "Passage to Gull Light", "content": MEMORY, "keywords": ["passage"]}
    model.script = lambda call: extracts(call) if passage_of(call) else says(json.dumps(memory))
    api.use(model)
    for count in (4, len(LINES)):
        api.put_chat(saying(*LINES[:count]), chat)
        read_all(api, chat)
    api.run("memory", chat, start=0, end=3)
