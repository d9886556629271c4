"""SillyTavern's lorebook files, and the book that a character card can carry."""

import base64
import binascii
import struct
from itertools import count
from typing import Any

from lorewright.books.entry_fields import LorebookFile, new_entry
from lorewright.errors import Invalid
from lorewright.formats.decoding import decode, parse
from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.llm.memory_style import EntrySettings

_CODE = "not_a_lorebook"
_PNG = b"\x89PNG\r\n\x1a\n"

# A card's names for the entry fields that SillyTavern spells otherwise. The rest keep their names.
_CARD_FIELDS = {"keys": "key", "secondary_keys": "keysecondary", "insertion_order": "order"}


def read_lorebook(raw: bytes) -> LorebookFile:
    return lorebook_in(parse(decode(without_image(raw), _CODE), _CODE))


def without_image(raw: bytes) -> bytes:
    """Extract the character card from a PNG. Any other file is returned unchanged."""
    return _card_in_png(raw) if raw.startswith(_PNG) else raw


def lorebook_in(document: Any) -> LorebookFile:
    book = object_at(document, "data", "character_book") or object_at(document, "character_book") or document
    entries = book.get("entries") if isinstance(book, dict) else None
    listed: list[tuple[int | None, JsonObject]]
    if isinstance(entries, list):
        listed = [(None, _from_card(_checked(entry, index))) for index, entry in enumerate(entries)]
    elif isinstance(entries, dict):
        listed = [(as_index(key), _checked(entry, key)) for key, entry in entries.items()]
    else:
        raise _not_a_lorebook('The file is not a lorebook: it has no "entries".')
    return LorebookFile(_by_uid(listed), {key: value for key, value in book.items() if key != "entries"})


def _checked(entry: Any, key: object) -> JsonObject:
    if not isinstance(entry, dict):
        raise _not_a_lorebook(f"Entry {str(key)[:40]!r} is not an object.")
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


def _from_card(entry: JsonObject) -> JsonObject:
    if "keys" not in entry:
        return entry
    converted = new_entry("", "", [], EntrySettings(activation="keyword", order_mode="manual"), 0)
    converted |= {_CARD_FIELDS.get(name, name): value for name, value in entry.items()}
    converted |= {
        "uid": entry.get("id"),
        "comment": entry.get("comment") or entry.get("name") or "",
        "disable": entry.get("enabled") is False,
        "position": 1 if entry.get("position") == "after_char" else 0,
    }
    for name, value in object_at(entry, "extensions").items():
        first, *rest = name.split("_")
        if (field := first + "".join(word.title() for word in rest)) in converted or field == "outletName":
            converted[field] = value
    return converted


def _card_in_png(raw: bytes) -> bytes:
    """A card is base64 in a PNG text chunk named `ccv3`, or `chara` before that."""
    texts: dict[bytes, bytes] = {}
    offset = len(_PNG)
    while offset + 8 <= len(raw):
        length, kind = struct.unpack_from(">I4s", raw, offset)
        if kind == b"tEXt":
            name, _, text = raw[offset + 8 : offset + 8 + length].partition(b"\0")
            texts[name.lower()] = text
        offset += length + 12
    try:
        return base64.b64decode(texts.get(b"ccv3") or texts[b"chara"])
    except (KeyError, binascii.Error):
        raise _not_a_lorebook("The image holds no character card.") from None


def _not_a_lorebook(message: str) -> Invalid:
    return Invalid(_CODE, message, "Export the book from SillyTavern's World Info panel. Nothing was imported.")
