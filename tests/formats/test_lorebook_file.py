import base64
import json
import struct

import pytest

from lorewright.errors import LorewrightError
from lorewright.formats.lorebook_file import read_lorebook
from tests.support.chats import fixture

BOOK = fixture("lorebook-stmb.json")
CARD_ENTRY = {
    "id": 4,
    "keys": ["mill"],
    "secondary_keys": ["ebb"],
    "comment": "The mill",
    "priority": 3,
    "content": "It grinds on the ebb.",
    "enabled": False,
    "insertion_order": 7,
    "position": "after_char",
    "extensions": {"prevent_recursion": True, "mine": 1},
}
CARD = json.dumps({"spec": "chara_card_v2", "data": {"character_book": {"name": "Lore", "entries": [CARD_ENTRY]}}})


def png(card):
    text = b"chara\0" + base64.b64encode(card.encode())
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4s", len(text), b"tEXt") + text + bytes(4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_resaved_books_read_the_same(encoding):
    assert read_lorebook(BOOK.decode().replace("\n", "\r\n").encode(encoding)) == read_lorebook(BOOK)


@pytest.mark.parametrize("raw", [CARD.encode(), png(CARD)], ids=["JSON", "PNG"])
def test_a_cards_book_becomes_a_lorebook(raw):
    book = read_lorebook(raw)
    fields = "uid", "key", "keysecondary", "comment", "disable", "order", "position", "preventRecursion"
    assert [book.entries[4][field] for field in fields] == [4, ["mill"], ["ebb"], "The mill", True, 7, 1, True]
    assert (book.entries[4]["extensions"]["mine"], book.entries[4]["priority"]) == (1, 3)
    assert book.fields == {"name": "Lore"}


def test_entries_without_a_uid_of_their_own_are_all_kept():
    listed = [{"uid": 0, "content": "a"}, {"uid": 0, "content": "b"}, {"content": "c"}]
    entries = read_lorebook(json.dumps({"entries": listed}).encode()).entries
    assert {uid: entry["content"] for uid, entry in entries.items()} == {0: "a", 1: "b", 2: "c"}


@pytest.mark.parametrize(
    "raw", [b"", b"[]", b'{"entries": {"0": 5}}', BOOK[:-9], fixture("chat-solo.jsonl"), png("")[:12]], ids=len
)
def test_anything_else_is_refused(raw):
    with pytest.raises(LorewrightError) as refusal:
        read_lorebook(raw)
    assert refusal.value.problem.code == "not_a_lorebook"
