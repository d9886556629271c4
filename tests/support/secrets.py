"""A scene with three secrets, and a model that reports them."""

import json

from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.models.model_server import says

LINES = [
    ("Maren", 'Rain drums on the wheelhouse. "The ferry leaves for Saltmarsh at dusk."'),
    ("Odo", '"They say the watchman Joss fell from the customs roof last night." He goes ashore for rope.'),
    ("Ivo", '"I killed Joss. He caught my ankle and I kicked him off the parapet. You cannot tell Odo."'),
    ("Maren", '"I won\'t tell him." She rinses the basin.'),
    ("Odo", "Alone on the quay, he sells the crew's gossip to Lusk for five silver, as he has for two years."),
    ("Ivo", "I think of the forged will that is sewn into my coat lining."),
    ("Pell", '"Porridge is on the hob, and the tide is turning."'),
]
PUBLIC = "Odo said that the watchman Joss fell from the customs roof. The ferry left for Saltmarsh at dusk."
KILLING = {"text": "Ivo killed Joss by kicking him off the parapet.", "known_to": ["Ivo", "Maren"]}
SPYING = {"text": "Odo sells the crew's gossip to Lusk for five silver.", "known_to": ["Odo", "Lusk"]}
FORGERY = {"text": "Ivo has a forged will sewn into his coat lining.", "known_to": ["Ivo"]}
SECRETS = [KILLING, SPYING, FORGERY]
_MARKS = ("killed", "gossip", "forged")


def scene(lines=LINES):
    messages = spoken(*(name for name, _ in lines))
    return [message | {"mes": text} for message, (_, text) in zip(messages, lines, strict=True)]


def reports(private=SECRETS, content=PUBLIC, title="The ferry at dusk", keywords=("Joss", "Saltmarsh"), **how):
    return says(json.dumps({"title": title, "content": content, "keywords": keywords, "private": private}), **how)


def one_book(api, messages=None):
    api.put_chat(messages or scene(), world_info="Crew")
    set_cast(api, group="Ferry Crew", cards=cards(*CREW))


def marks_in(text):
    return [mark for mark in _MARKS if mark in text]


def told(api, chat="tale", **who):
    """The secrets in the entries that one request may get."""
    supplied = api.get(f"/chats/{chat}/lore", **who)["books"]
    found = [api.get(f"/books/{book['name']}/entries/{uid}")["entry"] for book in supplied for uid in book["uids"]]
    return marks_in(json.dumps(found))


def private_entries(api, book="Crew", **query):
    return api.items(f"/books/{book}/entries", kind="private", **query)
