import json
from io import BytesIO

import pytest

from lorewright.chats.messages import user_and_character_names
from lorewright.errors import LorewrightError
from lorewright.formats.chat_file import read_chat as read_spooled_chat
from tests.support.chats import chat_file, fixture, message, records, story
from tests.support.files import read_chat, write_chat

SOLO = fixture("chat-solo.jsonl")
TEXT = SOLO.decode()


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="BOM"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(TEXT.encode("utf-16-be"), id="UTF-16 without a BOM"),
        pytest.param(SOLO.replace(b"\n", b"\r\n") + b"\r\n", id="CRLF"),
        pytest.param(SOLO.replace(b"\n", b"\r"), id="CR"),
        pytest.param(b"\n \n" + SOLO.replace(b"\n", b"\n\n\t\n"), id="blank lines"),
        pytest.param(json.dumps(records(SOLO), indent=4).encode(), id="JSON array"),
    ],
)
def test_resaved_files_read_the_same(raw):
    assert read_chat(raw) == read_chat(SOLO)


def test_a_chat_without_a_header_stays_without_one():
    headless = SOLO.partition(b"\n")[2]
    chat = read_chat(headless)
    assert records(write_chat(chat.header, [line.data for line in chat.lines])) == records(headless)


@pytest.mark.parametrize("date", ["May 8, 2023 1:56pm", "2023-5-8 @13h 56m 0s 0ms", 1683554160000, None, {}])
def test_any_date_style_and_a_missing_is_system_will_do(date):
    [line] = read_chat(chat_file([{"name": "Ivo", "mes": "Hello.", "send_date": date}])).lines
    assert (line.is_story, line.hidden, line.data["send_date"]) == (True, False, date)


def test_names_come_from_an_old_header_or_else_from_the_speakers():
    chat = read_spooled_chat(BytesIO(SOLO))
    assert user_and_character_names(chat.header, chat.lines) == ("Ivo", "Maren")
    assert user_and_character_names({"user_name": "Ann", "character_name": "Bo"}, chat.lines) == ("Ann", "Bo")


@pytest.mark.parametrize("name", ["chat-solo", "chat-inline-summary"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_the_plain_text_export_gives_the_visible_messages(name, newline):
    visible = [(line.speaker, line.text) for line in read_chat(fixture(f"{name}.jsonl")).lines if not line.hidden]
    exported = read_chat(fixture(f"{name}-export.txt").replace(b"\n", newline))
    assert [(line.speaker, line.text) for line in exported.lines] == visible


@pytest.mark.parametrize("text", ["Ivo: Ready?\n \t\nMaren: No.", "Ivo:\xa0Ready?\n\nMaren:\xa0No."])
def test_a_text_export_that_went_through_an_editor_keeps_its_turns(text):
    assert [(line.speaker, line.text) for line in read_chat(text.encode()).lines] == [
        ("Ivo", "Ready?"),
        ("Maren", "No."),
    ]


def test_a_colon_in_prose_does_not_start_a_message():
    chat = read_chat(b"Ivo: Look.\n\nThe sign on the door read: closed.\n\nOld Pell: So it does.")
    assert [line.speaker for line in chat.lines] == ["Ivo", "Old Pell"]


@pytest.mark.parametrize(
    ("raw", "code", "words"),
    [
        (b"", "not_a_chat", "empty"),
        (b"Dear diary,\n\nnothing happened.", "not_a_chat", "not a SillyTavern chat"),
        (b"name: app\nversion: 2\n", "not_a_chat", "not a SillyTavern chat"),
        (b"\x89PNG\r\n\x1a\n\xff\xfe", "not_a_chat", "not Unicode"),
        (fixture("lorebook-stmb.json"), "not_a_chat", "lorebook"),
        (b'{"entries": {}}', "not_a_chat", "Line 1"),
        (SOLO[5:], "broken_line", "Line 1"),
        (b"\n" + chat_file(story(2)) + b'\n{"mes": "cut', "broken_line", "Line 5"),
        (chat_file([message(0), {"name": "Ivo"}]), "broken_line", "Line 3"),
        (chat_file([message(0, odd=float("nan"))]), "broken_line", "Line 2"),
        (chat_file(story(2)) + '\n{"mes": "café"}'.encode("cp1252"), "not_a_chat", "Line 4"),
        (chat_file([message(0, mes="é" * 2**19 + "!")]), "message_too_large", "Line 2"),
        (b'{"mes": "", "x": ' + b"[" * 200 + b"]" * 200 + b"}", "json_too_deep", "200"),
        pytest.param(b'{"mes": ""}\n' * 200_001, "too_many_messages", "200,000", marks=pytest.mark.slow),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(raw, code, words):
    with pytest.raises(LorewrightError) as refusal:
        read_chat(raw)
    assert refusal.value.problem.code == code
    assert words in refusal.value.problem.message
