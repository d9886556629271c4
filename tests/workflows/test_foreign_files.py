"""Other programs' files, and cards whose book has the name of a known one."""

import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewright.errors import LorewrightError
from tests.support.chats import fixture
from tests.support.files import read_any
from tests.support.foreign_files import CARD, CARDS, LOREBOOKS, archive


def send(api, name, **query):
    return api.post("/import", fixture(f"foreign/{name}"), name=name, **query)


def outcomes(report):
    return {item["key"]: item["outcome"] for item in report["items"]}


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


def entries_of(api, book):
    return list(api.get(f"/books/{book}")["entries"].values())


def texts_in(api, book):
    return [entry["content"] for entry in entries_of(api, book)]


@pytest.mark.parametrize("name", LOREBOOKS)
def test_another_programs_lorebook_arrives_with_its_text_by_either_route(api, name):
    book = name.partition(".")[0]
    assert outcomes(api.post("/import", LOREBOOKS[name], name=name)) == {book: "added"}
    api.send("PUT", "/books/put", LOREBOOKS[name])
    first, _ = entries_of(api, book)
    assert (first["comment"], first["key"][0], first["disable"]) == ("The ferry", "ferry", False)
    assert first["content"].endswith("crosses at dawn.")
    assert entries_of(api, "put") == entries_of(api, book)


def test_a_card_is_the_same_in_every_container(api):
    reports = [outcomes(api.post("/import", raw, name=name)) for name, raw in CARDS.items()]
    assert reports == [
        {"Odo's Lorebook": "added"},
        *[{"Odo's Lorebook": "unchanged"}] * 3,
        {"Pell's Lorebook": "added"},
    ]
    assert texts_in(api, "Odo's Lorebook") == ["Odo carved the oar.", "No switch.", "Salt pays it."]
    assert texts_in(api, "Pell's Lorebook") == ["{{user}}: {{user}} owes {{char}} and {{user}}."]


def test_a_card_leaves_a_world_files_settings_alone_unless_its_book_is_named(api):
    send(api, "Lorebook.json")
    edited = entries_of(api, "Lorebook")
    report = send(api, "card-a.json")
    assert (outcomes(report), codes(report)) == ({"Lorebook (Maren)": "renamed"}, ["book_kept_apart"])
    assert entries_of(api, "Lorebook") == edited

    report = send(api, "card-a.json", id="Lorebook")
    assert (outcomes(report), codes(report)) == ({"Lorebook": "updated"}, ["entries_replaced"])
    assert "settings of 1 of the entries" in report["warnings"][0]["message"]


def test_two_characters_books_stay_apart_and_a_second_import_keeps_edits(api):
    assert outcomes(send(api, "card-a.json")) == {"Lorebook": "added"}
    assert outcomes(send(api, "card-b.json")) == {"Lorebook (Orsk)": "renamed"}
    api.send("PATCH", "/books/Lorebook/entries/0", {"entry": {"content": "It sank."}})
    api.send("DELETE", "/books/Lorebook/entries/1")

    assert outcomes(send(api, "card-a.json")) == {"Lorebook": "unchanged"}
    assert outcomes(send(api, "card-b.json")) == {"Lorebook (Orsk)": "unchanged"}
    assert (texts_in(api, "Lorebook"), texts_in(api, "Lorebook (Orsk)")) == (["It sank."], ["The reactor leaks."])
    newer = fixture("foreign/card-b.json").replace(b"leaks", b"hums").replace(b'"Lorebook"', b'"lorebook"')
    assert outcomes(api.post("/import", newer)) == {"lorebook (Orsk) 2": "renamed"}


def test_a_card_brings_the_book_that_a_chat_waits_for(api):
    api.put_chat(3, world_info="Lorebook")
    assert outcomes(send(api, "card-a.json")) == {"Lorebook": "added"}
    assert len(api.entries()) == 2


def test_a_chat_from_chub_is_flattened(api):
    assert outcomes(send(api, "chub-chat.jsonl")) == {"chub-chat": "added"}
    last = api.exported("chub-chat")[-1]
    assert [last["mes"]] == last["swipes"] == ["The key is under the plum tree."]


@pytest.mark.parametrize(
    ("name", "program"),
    [("ooba", "oobabooga"), ("agnai", "Agnai"), ("cai", "Character.AI"), ("kobold-lite", "Kobold"), ("risu", "RisuAI")],
)
def test_another_programs_chat_is_named_with_the_way_in(api, name, program):
    raw = fixture(f"foreign/{name}-chat.json")
    for file in (raw, json.dumps(json.loads(raw)).encode()):
        for route in (("POST", "/import"), ("PUT", "/chats/tale")):
            assert api.refused(*route, file) == "foreign_chat"
            assert program in api.last_error["message"] and "into SillyTavern first" in api.last_error["hint"]


def test_sillytaverns_settings_and_presets_bring_their_regex_scripts(api):
    assert outcomes(send(api, "settings.json")) == {"strip-tags": "added"}
    stored = json.loads(fixture("foreign/settings.json"))
    scripts = stored["extension_settings"]["regex"]
    preset = {"prompts": [], "extensions": {"regex_scripts": scripts}}
    assert outcomes(api.post("/import", preset)) == {"strip-tags": "unchanged"}

    both = {"extension_settings": {"regex": scripts, "InlineSummary": {"startPrompt": "Sum up."}}}
    assert {item["type"] for item in api.post("/import", both)["items"]} == {"regex_script", "fold_preset"}
    assert api.refused("POST", "/import", stored | {"extension_settings": {"regex": []}}) == "nothing_to_import"


@pytest.mark.parametrize(
    ("raw", "code", "cause"),
    [
        (CARDS["odo.charx"][:-30], "bad_file", "damaged"),
        (archive({"card.json": CARD}, zipfile.ZIP_BZIP2), "bad_file", "damaged"),
        (archive({"card.json": b"{broken"}), "bad_file", "not valid JSON"),
        (archive({"notes.txt": b"Salt."}), "bad_file", "holds no character card"),
        (b"\xff\xd8\xff\xe0 a picture", "not_a_lorebook", "holds no character card"),
        (b"name: Maren\n\ncontext: A ferrywoman.\n\ngreeting: All aboard.\n", "nothing_to_import", "card"),
        (b'{"char_name": "Maren", "char_greeting": "All aboard."}', "nothing_to_import", "card"),
        (b'{"entries": [{"keys": ["ferry"], "body": "It crosses."}]}', "not_a_lorebook", "has no text"),
        (b'{"type": "risu", "data": [1]}', "not_a_lorebook", "is not an entry"),
        (b"```json\n" + fixture("foreign/Lorebook.json") + b"\n```", "bad_file", "Line 1 is not valid JSON"),
        (b"// mine\n" + fixture("foreign/Lorebook.json"), "bad_file", "Line 1 is not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(raw, code, cause):
    with pytest.raises(LorewrightError, match=cause) as refusal:
        read_any(raw)
    assert refusal.value.problem.code == code


def test_an_archive_is_not_unpacked_beyond_the_limit():
    with pytest.raises(LorewrightError, match="50 MB"):
        read_any(archive({"card.json": bytes(51 << 20)}))


@settings(max_examples=300)
@given(st.sampled_from(list((CARDS | LOREBOOKS).values())), st.integers(0, 10**6), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(raw, place, damage):
    at = place % len(raw)
    with suppress(LorewrightError):
        assert read_any(raw[:at] + damage + raw[at + len(damage) :]).type
