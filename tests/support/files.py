"""The file readers, for bytes that are in memory."""

from dataclasses import replace
from io import BytesIO

from lorewright.formats import any_file, chat_file


def read_any(raw):
    return any_file.read_any(BytesIO(raw))


def read_chat(raw):
    """The chat, with every line loaded whole."""
    chat = chat_file.read_chat(BytesIO(raw))
    return replace(chat, lines=[line.load(swipes=True) for line in chat.lines])


def write_chat(header, messages):
    return b"".join(chat_file.write_chat(header, messages))
