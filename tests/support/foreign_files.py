"""Cards and lorebooks in the forms that SillyTavern imports."""

import base64
import io
import json
import struct
import zipfile
import zlib

from tests.support.chats import fixture

CARD = json.loads(fixture("foreign/card-every-field.json"))


def png(chunk_name, document):
    def chunk(kind, data=b""):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    pixel = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)) + chunk(b"IDAT", zlib.compress(bytes(2)))
    text = chunk(b"tEXt", chunk_name.encode() + b"\0" + base64.b64encode(json.dumps(document).encode()))
    return b"\x89PNG\r\n\x1a\n" + pixel + text + chunk(b"IEND")


def archive(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as packed:
        for name, content in files.items():
            packed.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


def _with_entries(name, field, *more):
    document = json.loads(fixture(f"foreign/{name}"))
    return document | {field: [*document[field], *more]}


_NOVELAI = _with_entries("novelai.lorebook", "entries", {"text": "Off.", "keys": [], "forceActivation": True})
_RISU = _with_entries(
    "risu-book.json",
    "data",
    {"key": "", "secondkey": "a, b", "comment": "", "content": "Rare.", "insertorder": 0}
    | {"alwaysActive": True, "selective": True, "activationPercent": 30},
)
_AGNAI = {
    "kind": "memory",
    "name": "Saltmarsh",
    "entries": [
        {"name": "The ferry", "entry": "It crosses at dawn.", "keywords": ["ferry"], "weight": 5, "enabled": True},
        {"name": "", "entry": "Off.", "keywords": [], "priority": 1, "weight": 0, "enabled": False},
    ],
}
_BACKYARD = {
    "manifest.json": {"characters": ["characters/1/character.json"], "scenarios": []},
    "characters/1/character.json": {
        "displayName": "Pell",
        "loreItems": [None, {"key": "toll, {character},", "value": "#{user}: {User} owes {character} and {{user}}."}],
    },
}

LOREBOOKS = {
    "novelai.lorebook": json.dumps(_NOVELAI).encode(),
    "novelai-picture.png": png("naidata", _NOVELAI),
    "agnai.json": json.dumps(_AGNAI).encode(),
    "risu.json": json.dumps(_RISU).encode(),
}
CARDS = {
    "odo.json": json.dumps(CARD).encode(),
    "odo.png": png("ccv3", CARD),
    "odo.charx": archive({"card.json": CARD}),
    "behind-a-picture.charx": b"\xff\xd8\xff\xe0 a picture \xff\xd9" + archive({"odo/card.json": CARD}),
    "pell.byaf": archive(_BACKYARD),
}
