"""SillyTavern's lorebook files, the book that a character card can carry, and the lorebooks that it converts."""

from collections.abc import Callable
from itertools import count
from typing import Any

from lorewright.books.entry_fields import LorebookFile
from lorewright.errors import Invalid
from lorewright.formats import foreign_entries
from lorewright.formats.containers import unpacked
from lorewright.formats.decoding import decode, parse
from lorewright.jsontext import JsonObject, as_index, object_at

_CODE = "not_a_lorebook"


def read_lorebook(raw: bytes) -> LorebookFile:
    return lorebook_in(parse(decode(unpacked(raw, _CODE), _CODE), _CODE))


def lorebook_in(document: Any) -> LorebookFile:
    if in_card := object_at(document, "data", "character_book") or object_at(document, "character_book"):
        return _book_of(in_card)
    match document:
        case {"lorebookVersion": _, "entries": list(entries)}:
            return LorebookFile(_converted(entries, foreign_entries.from_novelai), {})
        case {"kind": "memory", "entries": list(entries)}:
            return LorebookFile(_converted(entries, foreign_entries.from_agnai), {})
        case {"type": "risu", "data": list(entries)}:
            return LorebookFile(_converted(entries, foreign_entries.from_risu), {})
        case {"spec": "lorebook_v3", "data": book}:
            return _book_of(book)
    return _book_of(document)


def _book_of(book: Any) -> LorebookFile:
    match book:
        case {"entries": list(listed)}:
            entries = _converted(listed, _from_list)
        case {"entries": dict(by_key)}:
            entries = _by_uid([(as_index(key), _checked(entry, key)) for key, entry in by_key.items()])
        case _:
            raise _not_a_lorebook('The file is not a lorebook: it has no "entries".')
    return LorebookFile(entries, {key: value for key, value in book.items() if key != "entries"})


def _converted(entries: list[Any], convert: Callable[[JsonObject, int], JsonObject]) -> dict[int, JsonObject]:
    return _by_uid([(None, convert(_checked(entry, index), index)) for index, entry in enumerate(entries)])


def _from_list(entry: JsonObject, index: int) -> JsonObject:
    """A listed entry is a card's or SillyTavern's own. One in an unknown format must not arrive without its text."""
    if entry and entry.keys().isdisjoint(("content", "uid", "insertion_order")):
        raise _not_a_lorebook(f"Item {index} in the file has no text, so it is in a format that Lorewright lacks.")
    return foreign_entries.from_card(entry, index) if "keys" in entry or "insertion_order" in entry else entry


def _checked(entry: Any, key: object) -> JsonObject:
    if not isinstance(entry, dict):
        raise _not_a_lorebook(f"The item {str(key)[:40]!r} in the file is not an entry.")
    return entry


def _by_uid(listed: list[tuple[int | None, JsonObject]]) -> dict[int, JsonObject]:
    """Index entries by their key, else by their own uid. An entry with neither, or a duplicate, gets a free uid."""
    entries: dict[int, JsonObject] = {}
    homeless = []
    for key, entry in listed:
        uid = as_index(entry.get("uid")) if key is None else key
        if uid is None or uid in entries:
            homeless.append(entry)
        else:
            entries[uid] = entry
    free = (uid for uid in count() if uid not in entries)
    for entry, uid in zip(homeless, free, strict=False):
        entries[uid] = entry | {"uid": uid}
    return entries


def _not_a_lorebook(message: str) -> Invalid:
    return Invalid(_CODE, message, "Export the book from SillyTavern's World Info panel. Nothing was imported.")
