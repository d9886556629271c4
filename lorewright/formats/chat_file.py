"""SillyTavern's chat files: JSON lines, the same as one JSON array, or the plain-text export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from lorewright import jsontext, limits
from lorewright.chats.chat_header import new_header
from lorewright.chats.incoming import IncomingLine, Spool
from lorewright.chats.messages import check_length, checked_line
from lorewright.chats.panels import ends_a_sentence
from lorewright.errors import Invalid
from lorewright.formats import foreign_chats
from lorewright.formats.decoding import decode, filled_lines, parse, read_whole
from lorewright.jsontext import JsonObject

_HEADER_FIELDS = ("chat_metadata", "user_name", "character_name", "create_date")
_SPEAKER = re.compile(r"([^\W_][^:\n\"*<>{}!?]{0,59}):[ \xa0]")
_LINE_END = re.compile(r"(?:(?<=[\r\n])[ \t]++)?(?:\r\n?|\n)")
"""Any system's line break, with the spaces of a line that is otherwise blank."""
_LONGEST_PANEL_VALUE = 100
_EXPORT_HINT = "In SillyTavern, open Manage chat files and export the chat as JSONL."


@dataclass(frozen=True)
class ChatFile:
    header: JsonObject | None
    lines: list[IncomingLine]


def read_chat(file: IO[bytes]) -> ChatFile:
    return _from_records(_records_in(file))


def is_json_lines(file: IO[bytes]) -> bool:
    """Whether the file begins with a JSON object on a line of its own, and goes on after it."""
    try:
        with closing(filled_lines(file, "bad_file")) as lines:
            (_, first), _ = islice(lines, 2)
        return isinstance(jsontext.loads(first), dict)
    except (ValueError, Invalid):
        return False


def write_chat(header: JsonObject | None, messages: Iterable[JsonObject]) -> Iterator[bytes]:
    for number, record in enumerate(chain([] if header is None else [header], messages)):
        yield b"\n" * (number > 0) + jsontext.encode(record)


def _records_in(file: IO[bytes]) -> Iterable[tuple[str, Any]]:
    """JSON lines, the form in which SillyTavern keeps a chat, are read one at a time. Other forms are read whole."""
    if is_json_lines(file):
        return _json_lines(file)
    text = decode(read_whole(file), "not_a_chat")
    first = re.search(r"\S", text)
    if first is None:
        raise _not_a_chat("The file is empty.")
    if re.match(r"\s*\{\s*[\r\n]", text):
        with suppress(ValueError):
            foreign_chats.refuse(jsontext.loads(text))
        raise _not_a_chat("The file is one JSON document, like a lorebook or a settings file, not a chat.")
    if re.match(r"\s*\[\s*[\[{\]]", text):
        return ((f"Item {n}", item) for n, item in enumerate(parse(text, "broken_line"), 1))
    if first[0] == "{" or re.search(r'^[^\S\n]*\{.*"mes"\s*:', text, re.MULTILINE):
        return _json_lines(file)  # a single line, or a damaged first one
    return _plain_text(_LINE_END.sub("\n", text).strip())


def _json_lines(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """The lines are counted first, so that a chat that is too long is refused quickly."""
    check_length(sum(1 for _ in islice(filled_lines(file, "not_a_chat"), limits.CHAT_MESSAGES + 2)) - 1)
    for number, line in filled_lines(file, "not_a_chat"):
        yield f"Line {number}", parse(line, "broken_line", line=number)


def _from_records(records: Iterable[tuple[str, Any]]) -> ChatFile:
    header: JsonObject | None = None
    lines: list[IncomingLine] = []
    spool = Spool()
    for where, record in records:
        if header is None and not lines and not (isinstance(record, dict) and "mes" in record):
            foreign_chats.refuse(record)
            if not (isinstance(record, dict) and any(field in record for field in _HEADER_FIELDS)):
                raise _not_a_chat(f"{where} is neither a chat's header nor a message, so this is not a chat.")
            header = record
        else:
            lines.append(spool.add(checked_line(_flattened(record), where)))
            check_length(len(lines))
    return ChatFile(header, lines)


def _flattened(record: Any) -> Any:
    """Chub writes a message's text, and each of its swipes, as `{"message": text}`."""
    if isinstance(record, dict):
        if "mes" in record:
            record["mes"] = _unwrapped(record["mes"])
        if isinstance(record.get("swipes"), list):
            record["swipes"] = list(map(_unwrapped, record["swipes"]))
    return record


def _unwrapped(text: Any) -> Any:
    return text["message"] if isinstance(text, dict) and isinstance(text.get("message"), str) else text


def _plain_text(text: str) -> Iterator[tuple[str, Any]]:
    """Read the plain-text export. A paragraph that opens with `Name: ` starts a message; others continue one."""
    paragraphs = text.split("\n\n")
    names = [match[1] if (match := _SPEAKER.match(paragraph.lstrip("\n"))) else None for paragraph in paragraphs]
    turns = Counter(names)
    # "She read the sign: ..." opens a paragraph too. A name is short and capitalised, or it speaks again.
    speakers = {name for name in turns if name and (turns[name] > 1 or _looks_like_a_name(name))}
    if len(without_fields := speakers - _panel_labels(names, paragraphs)) > 1:
        speakers = without_fields
    if names[0] is None or sum(turns[name] for name in speakers | {names[0]}) < 2:
        raise _not_a_chat(
            "The file is not a SillyTavern chat: it holds neither JSON lines nor turns such as “Name: text”."
        )
    messages: list[tuple[str, list[str]]] = []
    for name, paragraph in zip(names, paragraphs, strict=True):
        if name and (name in speakers or not messages):
            messages.append((name, [paragraph.lstrip("\n")[len(name) + 2 :]]))
        else:
            messages[-1][1].append(paragraph)
    records = (
        (f"Message {n}", {"name": name, "is_user": False, "is_system": False, "mes": "\n\n".join(parts), "extra": {}})
        for n, (name, parts) in enumerate(messages)
    )
    return chain([("The header", new_header())], records)


def _panel_labels(names: list[str | None], paragraphs: list[str]) -> set[str]:
    """The `Label: value` lines of a status panel. Unlike a speaker, a label never speaks and keeps its place."""
    follows: defaultdict[str, set[str | None]] = defaultdict(set)
    speakers, previous = set(), None
    for name, paragraph in zip(names, paragraphs, strict=True):
        if name:
            value = paragraph.lstrip("\n")[len(name) + 2 :].partition("\n")[0]
            if previous is None or ends_a_sentence(value) or len(value) > _LONGEST_PANEL_VALUE:
                speakers.add(name)
            follows[name].add(previous)
            previous = name
    return {name for name, before in follows.items() if name not in speakers and len(before) == 1}


def _looks_like_a_name(name: str) -> bool:
    words = name.split()
    return len(words) == 1 or (len(words) <= 4 and not words[-1][0].islower())


def _not_a_chat(message: str) -> Invalid:
    return Invalid("not_a_chat", message, _EXPORT_HINT)
