"""Stories with several characters: a group of three cards, and a Narrator who writes the same three."""

import re

from tests.support.api import segment
from tests.support.chats import message
from tests.support.summaries import summarises, writes

CREW = ("Maren", "Odo", "Pell")
BOOKS = ("Crew", *CREW)


def spoken(*speakers):
    """One message for each name. Ivo is the user."""
    return [
        message(n, name=name, is_user=name == "Ivo", **({} if name == "Ivo" else {"original_avatar": f"{name}.png"}))
        for n, name in enumerate(speakers)
    ]


def narrated(*casts):
    """One reply of the Narrator's for each list of ids. None leaves a reply untagged."""
    tags = [
        {} if ids is None else {"STMemoryBooks": {"narratorCast": {"version": 1, "memberIds": ids}}} for ids in casts
    ]
    return [message(n, name="Narrator", is_user=False, extra=extra) for n, extra in enumerate(tags)]


def set_cast(api, chat="tale", **fields):
    return api.send("PATCH", f"/chats/{segment(chat)}/cast", fields)


def set_member(api, member, chat="tale", **fields):
    return api.send("PUT", f"/chats/{segment(chat)}/cast/members/{segment(member)}", fields)


def cards(*names):
    return [{"avatar": f"{name}.png", "name": name} for name in names]


def group(api, messages, chat="tale", **books):
    """The main book is "Crew". Each member's book has their name, unless `books` gives another."""
    api.put_chat(messages, chat, world_info="Crew")
    set_cast(api, chat, group="Ferry Crew", cards=cards(*CREW))
    for name in CREW:
        if book := books.get(name, name):
            set_member(api, f"{name}.png", chat, book=book)
    api.configure(chat, auto_accept_participants=True)


def narrator(api, messages):
    api.put_chat(messages, world_info="Crew")
    set_cast(api, narrator=True)
    for name in CREW:
        set_member(api, name.lower(), name=name, book=name)


def in_book(api, book, field=None):
    found = list(api.get(f"/books/{segment(book)}")["entries"].values())
    return [entry.get(field) for entry in found] if field else found


def filters(api, book):
    return [found["names"] for found in in_book(api, book, "characterFilter")]


def voice_of(call):
    match = re.search(r"as (\w+) will remember it", call.prompt)
    return match and match[1]


def takes_sides(call, **how):
    return summarises(call) or writes(f"As {voice_of(call) or 'everyone'} saw it.", **how)


def blocker(api, kind="memory", chat="tale", **params):
    """The error of a job that is blocked as it is submitted."""
    job = api.submit(kind, chat, **params)
    assert job["state"] == "blocked", job
    return job["error"]
