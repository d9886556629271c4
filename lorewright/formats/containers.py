"""Taking a card or a lorebook out of the picture or archive that it travels in."""

import base64
import binascii
import io
import re
import struct
import zipfile
import zlib

from lorewright import jsontext, limits
from lorewright.errors import Invalid, TooLarge
from lorewright.formats.decoding import decode, parse
from lorewright.jsontext import JsonObject, list_at, object_at
from lorewright.text.strings import well_formed

_PNG = b"\x89PNG\r\n\x1a\n"
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_CHUNK_NAMES = (b"ccv3", b"chara", b"naidata")
"""A card of version 3, an older card, and NovelAI's lorebook."""

_LARGEST_MEMBER = 50 * limits.MB
_USUAL_COMPRESSION = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others cannot be unpacked up to a limit
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, RuntimeError, ValueError)
_BACKYARD_NAME = re.compile(r"#\{(user|character)\}(?=:)|\{(user|character)\}(?!\})", re.IGNORECASE)


def unpacked(raw: bytes, code: str) -> bytes:
    """The JSON inside a PNG, a CHARX or a Backyard archive. Any other file is returned unchanged."""
    if raw.startswith(_PNG) and (text := _text_in_png(raw)):
        return text
    try:
        # RisuAI can put a picture in front of the archive.
        if raw.startswith(b"PK\x03\x04") or zipfile.is_zipfile(io.BytesIO(raw)):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                return _card_in(archive, code)
    except _ZIP_ERRORS:
        raise Invalid(code, "The archive is damaged or has a password.", "Download or export it again.") from None
    if _PICTURE.match(raw):
        hint = "A picture loses its card when it is converted or resized. Export it from SillyTavern again."
        raise Invalid("not_a_lorebook", "The image holds no character card.", hint)
    return raw


def _text_in_png(raw: bytes) -> bytes | None:
    texts: dict[bytes, bytes] = {}
    offset = len(_PNG)
    while offset + 8 <= len(raw):
        length, kind = struct.unpack_from(">I4s", raw, offset)
        if kind == b"tEXt":
            name, _, text = raw[offset + 8 : offset + 8 + length].partition(b"\0")
            texts.setdefault(name.lower(), text)
        offset += length + 12
    try:
        return next((base64.urlsafe_b64decode(texts[name] + b"==") for name in _CHUNK_NAMES if texts.get(name)), None)
    except binascii.Error:
        return None


def _card_in(archive: zipfile.ZipFile, code: str) -> bytes:
    if card := _member(archive, "card.json"):
        return card
    if manifest := _member(archive, "manifest.json"):
        paths = list_at(parse(decode(manifest, code), code), "characters")
        if character := paths and _member(archive, well_formed(paths[0])):
            return jsontext.encode(_from_backyard(parse(decode(character, code), code)))
    raise Invalid(code, "The archive holds no character card.", "Unpack it, and import the files that are in it.")


def _member(archive: zipfile.ZipFile, path: str) -> bytes | None:
    """The file at this path, in whichever folder the archive's contents were put."""
    for member in archive.infolist():
        if f"/{member.filename}".endswith(f"/{path}") and not member.filename.startswith("__MACOSX"):
            if member.compress_type not in _USUAL_COMPRESSION:
                raise zipfile.BadZipFile
            if member.file_size > _LARGEST_MEMBER:
                raise TooLarge("card_too_large", "The card in the archive is over the limit of 50 MB.")
            with archive.open(member) as stream:
                return stream.read(member.file_size)
    return None


def _from_backyard(character: object) -> JsonObject:
    """Backyard AI's character as a card. Only its name and its lore are needed."""
    known = object_at({"character": character}, "character")
    entries = [
        {
            "keys": [key for part in _with_macros(item.get("key")).split(",") if (key := part.strip())],
            "content": _with_macros(item.get("value")),
            "enabled": True,
            "insertion_order": index,
        }
        for index, item in enumerate(list_at(known, "loreItems"))
        if isinstance(item, dict)
    ]
    book = {"entries": entries} if entries else None
    return {
        "spec": "chara_card_v2",
        "data": {"name": known.get("name") or known.get("displayName"), "character_book": book},
    }


def _with_macros(text: object) -> str:
    def macro(name: re.Match[str]) -> str:
        return "{{user}}" if (name[1] or name[2]).lower() == "user" else "{{char}}"

    return _BACKYARD_NAME.sub(macro, well_formed(text))
