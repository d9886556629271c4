"""Whatever a file or a reply holds, its reader returns something that can be stored, or refuses it with a code."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewright.books.consolidation.reply import read_grouping
from lorewright.books.memory_reply import read_memory
from lorewright.books.titles import TIER_NAMES, TitleFormat
from lorewright.books.trackers import macros
from lorewright.errors import LorewrightError
from lorewright.living.extraction.reply import CONFIRMS, MERGES, ReplyFormat
from lorewright.living.tiers import EXTRACTED
from lorewright.living.tiers.arcs import RESOLVED
from lorewright.living.tiers.scenes import DIVIDED_BY_MODEL, SCENES
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import read_text
from tests.guards.fuzzing import EFFORT, damaged
from tests.support.chats import chat_file, fixture, records
from tests.support.files import read_any, read_chat, write_chat
from tests.support.operations import Request
from tests.support.smart_memory import CHAT, MAREN, MESSAGES, settings_file

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300 * EFFORT)]
quick, through_the_api = settings(max_examples=100 * EFFORT), settings(max_examples=3 * EFFORT)

FORM = ReplyFormat(
    [*(DIVIDED_BY_MODEL if t is SCENES else t.part for t in EXTRACTED), CONFIRMS, MERGES, RESOLVED],
    messages=10,
    with_secrets=True,
)
MEMORY = {"title": "Fog", "content": "The ferry was late.", "keywords": ["ferry"]}
GROUPING = {"summaries": [MEMORY | {"member_ids": ["1", 2]}], "unassigned_items": [{"id": "3", "reason": "Apart."}]}
JSON_SIGNS = [*"{}[]:,\"'\\ \n“”‘｛｝，：、1-e.(", "\ud83d", "\0", "\\ud83d", "\\u00", "//", "/*", "*/", "```", "NaN"]
REPLY_WORDS = ['{"title":', '"content":', '"keywords":', '"summaries":', "title:", "<think>", "</think>", "null", "Fog"]


def made_of(pieces, most=25):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def spliced(text, pieces):
    """The text with a stretch cut out, and some of the pieces in its place."""
    cuts = st.tuples(st.integers(0, len(text)), st.sampled_from([0, 1, 2, 9, len(text)]), made_of(pieces, 5))
    return cuts.map(lambda cut: text[: cut[0]] + cut[2] + text[cut[0] + cut[1] :])


def sample_of(schema):
    match schema["type"]:
        case "object":
            return {name: sample_of(inner) for name, inner in schema["properties"].items()}
        case "array":
            return [sample_of(schema["items"])]
        case "string":
            return schema.get("enum", [f"Maren rows note {schema.get('maxLength')}"])[0]
    return 1


@pytest.mark.parametrize(
    ("read", "sound"),
    [
        (read_memory, MEMORY),
        (read_text, MEMORY),
        (lambda reply: read_grouping(reply, [7, 8, 9]), GROUPING),
        (FORM.read, sample_of(FORM.schema)),
    ],
    ids=["memory", "text", "grouping", "findings"],
)
def test_replies(read, sound):
    text = json.dumps(sound)

    @quick
    @given(made_of(JSON_SIGNS + REPLY_WORDS) | spliced(text, JSON_SIGNS) | damaged(sound, 12).map(json.dumps))
    def check(reply):
        with suppress(ModelFailure):
            found = repr(read(Reply(reply)))
            assert "\\x00" not in found.replace("\\\\", "") and "\\ud83d" not in found.replace("\\\\", "")

    assert read(Reply(text))
    check()


@quick
@given(
    st.sampled_from(
        ["chat-solo.jsonl", "chat-solo-export.txt", "chat-inline-summary.jsonl", "lorebook-stmb-group.json"]
    )
    .flatmap(lambda name: spliced(fixture(name).decode(), [*JSON_SIGNS, "\r", "\n\nIvo: ", "\u2028"]))
    .map(lambda text: text.encode("utf-8", "surrogatepass"))
    | st.tuples(st.sampled_from([b"", b"\x89PNG\r\n\x1a\n", b"\xff\xfe", b"\0\0"]), st.binary()).map(b"".join)
)
def test_broken_files(raw):
    with suppress(LorewrightError):
        read_any(raw)
    try:
        chat = read_chat(raw)
    except LorewrightError:
        return
    if chat.lines:
        again = read_chat(write_chat(chat.header, [line.data for line in chat.lines]))
        assert [line.fingerprint for line in again.lines] == [line.fingerprint for line in chat.lines]


def as_lines(lines):
    return "\n".join(map(json.dumps, lines)).encode()


CARD = {"spec": "chara_card_v2", "data": {"character_book": {"name": "Isles", "entries": [{"id": 1, "keys": ["a"]}]}}}
FILES = {
    "solo chat": damaged(records(fixture("chat-solo.jsonl")), 8).map(as_lines),
    "group chat": damaged(records(fixture("chat-group.jsonl")), 8).map(as_lines),
    "inline summaries": damaged(records(fixture("chat-inline-summary.jsonl")), 8).map(as_lines),
    "lorebook": damaged(json.loads(fixture("lorebook-stmb.json")), 30),
    "group lorebook": damaged(json.loads(fixture("lorebook-stmb-group.json")), 12),
    "card": damaged(CARD),
    "Smart Memory's chat": damaged(CHAT, 8).map(lambda state: chat_file(MESSAGES, smartMemory=state)),
    "Smart Memory's settings": damaged(settings_file({"Maren": MAREN}, longterm_position=1, longterm_template="x")),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_with_junk_in_them_are_imported_and_can_be_used(target, kind):
    chat = "tale" if "book" in kind or "settings" in kind else "new"

    @through_the_api
    @given(FILES[kind])
    def check(file):
        target.reset()
        job = {"kind": "memory", "chat": chat, "params": {"start": 0, "end": 2, "allow_overlap": True}}
        name = "Memories" if chat == "tale" else chat
        assert not target.crashes(Request("POST", "/import", {}, {"id": name}, file))
        assert not target.crashes(Request("POST", "/preflight", {}, {}, job))
        assert not target.broken_views(chat)

    check()


@quick
@given(made_of(["{{", "}}", "{", "}", "a", "A", " ", "//", "\n", "İ", "\\1"]))
def test_macros(text):
    names = macros.names_in(text)
    assert macros.unresolved([text], dict.fromkeys(names, "given")) == []
    assert macros.expand(text, dict.fromkeys(names, "\\g<0>{{b}}") | {"b": "twice"}).count("twice") == 0


TITLE_SIGNS = [*"[](){}#0 1-\\.*+?\0²٣", "[000]", "{{title}}", "{{date}}", "2026-03-01", "9" * 12]


@quick
@given(made_of(TITLE_SIGNS, 12), made_of(TITLE_SIGNS), st.integers(0, len(TIER_NAMES) - 1), st.integers(0, 10**10))
def test_titles(format_, title, tier, number):
    style = TitleFormat(format_, tier)
    rendered = style.render(number, {"title": title})
    assert rendered.strip() and "\0" not in rendered
    for text in (rendered, title):
        if (found := style.number_in(text)) is not None:
            assert str(found + 1) in style.renumbered(text, found, found + 1)
