"""The first line of a chat file, where SillyTavern and Memory Books keep a chat's book, boundary and parent."""

import uuid

from lorewright.jsontext import JsonObject, as_index, merge_patch, object_at
from lorewright.text.strings import as_name

_METADATA = "chat_metadata"
_MEMORY_BOOKS = "STMemoryBooks"


def new_header() -> JsonObject:
    return {_METADATA: {}, "user_name": "unused", "character_name": "unused"}


def boundary_in(header: JsonObject | None, message_count: int) -> int | None:
    boundary = as_index(object_at(header, _METADATA, _MEMORY_BOOKS).get("highestMemoryProcessed"))
    return None if boundary is None or not message_count else min(boundary, message_count - 1)


def book_in(header: JsonObject | None) -> str | None:
    return manual_book_in(header) or as_name(object_at(header, _METADATA).get("world_info"))


def parent_in(header: JsonObject | None) -> str | None:
    return as_name(object_at(header, _METADATA).get("main_chat"))


def integrity_in(header: JsonObject | None) -> str | None:
    return as_name(object_at(header, _METADATA).get("integrity"))


def file_name_in(header: JsonObject | None) -> str | None:
    """Return the chat's file name, as recorded by the extension.

    The chat's id differs from the file name when another character has a chat of the same name.
    """
    return as_name(object_at(header, _METADATA, "lorewright").get("file"))


def place_in(header: JsonObject | None, chat_name: str) -> JsonObject | None:
    """Return where SillyTavern keeps the chat, as recorded by the extension. A copy's record names the original."""
    mark = object_at(header, _METADATA, "lorewright")
    owner, file = as_name(mark.get("owner")), as_name(mark.get("file"))
    if owner and file and mark.get("id") == chat_name:
        return {"owner": owner, "group": mark.get("group") is True, "file": file}
    return None


def updated(header: JsonObject | None, *, boundary: int | None, book: str | None, length: int) -> JsonObject | None:
    """Return the header with the boundary and the book updated, if they have changed since it was imported."""
    if boundary != boundary_in(header, length):
        marks = {"highestMemoryProcessed": boundary, "highestMemoryProcessedManuallySet": None}
        header = patched(header, {_MEMORY_BOOKS: marks})
    if book != book_in(header):
        manual = manual_book_in(header)
        header = patched(header, {_MEMORY_BOOKS: {"manualLorebook": book}} if manual else {"world_info": book})
    return header


def for_new_chat(header: JsonObject | None, *, branch_of: str | None) -> JsonObject:
    """Return a header that keeps an old chat's options, but not its identity or its message markers."""
    marks = dict.fromkeys(("sceneStart", "sceneEnd", "highestMemoryProcessed", "branchLorebookCopies"))
    patch: JsonObject = {"integrity": str(uuid.uuid4()), "main_chat": branch_of}
    if object_at(header, _METADATA, _MEMORY_BOOKS):
        patch[_MEMORY_BOOKS] = marks
    return patched(header, patch)


def patched(header: JsonObject | None, metadata: JsonObject) -> JsonObject:
    return merge_patch(header or new_header(), {_METADATA: metadata})


def manual_book_in(header: JsonObject | None) -> str | None:
    return as_name(object_at(header, _METADATA, _MEMORY_BOOKS).get("manualLorebook"))
