"""Chats to test with. Message n says "Line n.", by which the scripted model knows what it was sent."""

import json
from pathlib import Path

FIXTURES = Path(__file__).parent.parent / "fixtures"


def message(n, **fields):
    return {
        "name": "Ivo" if n % 2 else "Maren",
        "is_user": bool(n % 2),
        "is_system": False,
        "send_date": f"2026-03-01T10:00:00.{n:06}Z",
        "mes": f"Line {n}. The ferry crosses the estuary once more.",
        "extra": {},
    } | fields


def story(count, start=0):
    return [message(n) for n in range(start, start + count)]


def hide(messages, positions):
    return [line | {"is_system": True} if n in positions else line for n, line in enumerate(messages)]


def edit(messages, position, text="Something else happened."):
    return [line | {"mes": text} if n == position else line for n, line in enumerate(messages)]


def chat_file(messages, **metadata):
    header = {"chat_metadata": metadata, "user_name": "unused", "character_name": "unused"}
    return "\n".join(map(json.dumps, [header, *messages])).encode()


def records(raw):
    return [json.loads(line) for line in raw.split(b"\n") if line.strip()]


def fixture(name):
    return (FIXTURES / name).read_bytes()
