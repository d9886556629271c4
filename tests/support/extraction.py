"""A scripted model for extraction, and the steps that its tests share."""

import json
import re

from tests.support.api import segment
from tests.support.chats import message
from tests.support.models.model_server import says

_NAMING_NOTES = ("replaces", "contradicts", "notes", "note")


def saying(*texts, start=0):
    """A chat of these texts. Maren, the character, speaks first and Ivo, the user, second."""
    return [message(n, mes=text) for n, text in enumerate(texts, start)]


def passage_of(call):
    """The messages that were sent, by position."""
    passage = call.prompt.partition("<passage>")[2].partition("</passage>")[0]
    return {int(position): text for position, text in re.findall(r"^\[(\d+)\] (.*)$", passage, re.MULTILINE)}


def notes_of(call):
    return dict(re.findall(r"^(N\d+): (.*)$", call.prompt, re.MULTILINE))


def parts_of(call):
    return re.findall(r'^- "(\w+)":', call.prompt, re.MULTILINE)


def finds(findings, **how):
    """A script. Each key of `findings` is a cue; where a message holds it, its lists are returned, citing that message.

    An item names a note by some of its words.
    """

    def script(call):
        if not (parts := parts_of(call)):
            return says("The story so far, in brief.")
        reply = {part: [] for part in parts}
        for position, text in passage_of(call).items():
            for cue, lists in findings.items():
                for part, items in lists.items() if cue in text else ():
                    if part in reply:
                        reply[part] += [_cited(item, position, notes_of(call)) for item in items]
        return says(json.dumps(reply), **how)

    return script


def _cited(item, position, notes):
    def labels(words):
        return [label for label, text in notes.items() if any(word in text for word in words)]

    item = {"text": item} if isinstance(item, str) else item
    named = {key: labels(item[key]) for key in _NAMING_NOTES if key in item}
    return {"messages": [position], "first_message": position} | item | named


def facts(api, tier="long_term", chat="tale", **query):
    return api.items(f"/chats/{segment(chat)}/facts", tier=tier, **{"spoilers": True} | query)


def held(api, tier="long_term", chat="tale", **query):
    """The wording of what is active."""
    return [fact["line"] for fact in facts(api, tier, chat, status="active", **query)]


def add(api, text="", tier="long_term", chat="tale", **content):
    return api.post(f"/chats/{segment(chat)}/facts", {"tier": tier, "text": text} | content)


def path_of(fact, chat="tale"):
    return f"/chats/{segment(chat)}/facts/{fact['id']}"


def read_all(api, chat="tale", **params):
    """Extract up to the very last message, and wait for what that starts."""
    job = api.run("extract", chat, **{"end": api.chat(chat)["message_count"] - 1} | params)
    api.wait_until_idle()
    return job["result"]


def extractions(model):
    return [call for call in model.calls if parts_of(call)]


def told(api, chat="tale", tier=None, **request):
    """The items of the next turn's context."""
    items = api.post(f"/chats/{segment(chat)}/context", {"explain": True, "record": False} | request)["items"]
    return [item["text"] for item in items if item["included"] and tier in (None, item["tier"])]


def prompt_for(api, speaker=None, chat="tale", **request):
    blocks = api.post(f"/chats/{segment(chat)}/context", {"speaker": speaker} | request)["blocks"]
    return "\n\n".join(block["text"] for block in blocks)
