"""Detecting a file's type from its content alone."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import IO, Any

from lorewright.books.entry_fields import LorebookFile
from lorewright.errors import Invalid, TooLarge
from lorewright.formats import (
    foreign_chats,
    inline_summary,
    memory_books_context,
    memory_books_profiles,
    memory_books_prompts,
    memory_books_side_prompts,
    regex_script_file,
    smart_memory_settings,
)
from lorewright.formats.chat_file import ChatFile, is_json_lines, read_chat
from lorewright.formats.containers import unpacked
from lorewright.formats.decoding import decode, parse, read_whole
from lorewright.formats.items import Item, name_in
from lorewright.formats.lorebook_file import lorebook_in
from lorewright.formats.memory_books_profiles import USUAL_SILLYTAVERN_URL
from lorewright.formats.smart_memory_settings import SmartMemory
from lorewright.jsontext import JsonObject, list_at, object_at
from lorewright.text.strings import as_name

_MOST_ITEMS = 1000
_ONE_DOCUMENT = re.compile(r"\s*+(?>(?:```|//|#).*+\s*+)*+(\{\s*[\r\n]|\[\s*\{)")
"""The start of indented JSON or of a list, even below a comment or a Markdown fence."""
_YAML_CARD = re.compile(r"(---\s+)?(name|context|greeting):(?s:.*?)\n(?!\2)(name|context|greeting):")


class FileType(StrEnum):
    """The file types in import order: a file comes after the files that it refers to."""

    LOREBOOK = "lorebook"
    SMART_MEMORY = "smart-memory"
    CHARACTER_CARD = "character-card"
    CONTEXT_SETTINGS = "context-settings"
    SUMMARY_PROMPTS = "summary-prompts"
    CONSOLIDATION_PROMPTS = "consolidation-prompts"
    PROFILES = "profiles"
    SIDE_PROMPTS = "side-prompts"
    REGEX_SCRIPTS = "regex-scripts"
    FOLD_PRESETS = "fold-presets"
    CHAT = "chat"


@dataclass(frozen=True)
class FileContents:
    type: FileType
    items: list[Item] = field(default_factory=list)
    smart_memory: SmartMemory | None = None
    book: LorebookFile | None = None
    chat: ChatFile | None = None
    name: str | None = None
    """The book's name, as the file gives it."""
    character: str = ""
    """The name of the character, if the file is a card."""


def read_any(
    file: IO[bytes], sillytavern_url: str = USUAL_SILLYTAVERN_URL, file_name: str | None = None
) -> FileContents:
    if is_json_lines(file):
        return _read_chat(file)
    raw = read_whole(file)
    document = _document_in(raw)
    foreign_chats.refuse(document)
    contents = _read_document(document, sillytavern_url, file_name)
    contents = _with_extensions_data(contents, document) or _read_chat(file, is_empty=not raw.strip())
    if len(contents.items) > _MOST_ITEMS:
        raise TooLarge("too_many_items", f"The file is over the limit of {_MOST_ITEMS:,} items.", "Split it.")
    return contents


def _document_in(raw: bytes) -> Any:
    """The file's JSON document, or `None` if it is not one document and so can only be a chat."""
    inner = unpacked(raw, "bad_file")
    text = decode(inner, "bad_file")
    try:
        return parse(text, "bad_file")
    except Invalid:
        if inner is not raw or _ONE_DOCUMENT.match(text):
            raise
    if _YAML_CARD.match(text):  # its lines would pass for a chat's text export
        raise _empty_card()
    return None


def _with_extensions_data(contents: FileContents | None, document: Any) -> FileContents | None:
    """Add what SillyTavern's settings, or one of its presets, may hold beside each other."""
    if smart_memory := smart_memory_settings.read(document):
        contents = replace(contents or FileContents(FileType.SMART_MEMORY), smart_memory=smart_memory)
    in_settings = list_at(object_at(document, "extension_settings"), "regex")
    in_preset = [] if contents else list_at(object_at(document, "extensions"), "regex_scripts")
    if scripts := regex_script_file.read(in_settings or in_preset):
        contents = contents or FileContents(FileType.REGEX_SCRIPTS)
        return replace(contents, items=[*contents.items, *scripts])
    if contents is None and isinstance(document, dict) and "extension_settings" in document:
        message = "These settings hold no regex scripts, and nothing of Smart Memory's or Inline Summary's."
        raise Invalid("nothing_to_import", message, "Export Memory Books' profiles from its own panel.")
    return contents


def _read_document(document: Any, sillytavern_url: str, file_name: str | None) -> FileContents | None:
    listed = document if isinstance(document, list) else [document]
    if any(map(regex_script_file.is_script, listed)):
        return FileContents(FileType.REGEX_SCRIPTS, regex_script_file.read(listed))
    if presets := inline_summary.settings_in(document):
        return FileContents(FileType.FOLD_PRESETS, inline_summary.read_presets(presets, file_name))
    match document:
        case {"entries": _} | {"spec": "lorebook_v3"} | {"type": "risu"}:
            return FileContents(FileType.LOREBOOK, book=lorebook_in(document))
        case {"spec": str()} | {"first_mes": _} | {"character_book": _} | {"char_name": _}:
            return _read_card(document)
        case {"prompts": dict()}:
            return FileContents(FileType.SIDE_PROMPTS, memory_books_side_prompts.read(document))
        case {"settings": dict(), "version": _}:
            return FileContents(FileType.CONTEXT_SETTINGS, memory_books_context.read(document))
        case {"overrides": dict()} if memory_books_prompts.is_for_consolidation(document):
            return FileContents(FileType.CONSOLIDATION_PROMPTS, memory_books_prompts.CONSOLIDATION.read(document))
        case {"overrides": dict()}:
            return FileContents(FileType.SUMMARY_PROMPTS, memory_books_prompts.SUMMARY.read(document))
        case {"profiles": list()}:
            return FileContents(FileType.PROFILES, memory_books_profiles.read(document, sillytavern_url))
    return None


def _read_card(document: JsonObject) -> FileContents:
    card = object_at(document, "data") or document
    book, extensions = object_at(card, "character_book"), object_at(card, "extensions")
    scripts = regex_script_file.read(list_at(extensions, "regex_scripts"))
    if not (book or scripts):
        raise _empty_card()
    character = name_in(card, "name")
    name = name_in(book, "name") or name_in(extensions, "world") or (character and f"{character}'s Lorebook")
    lorebook = lorebook_in(card) if book else None
    return FileContents(FileType.CHARACTER_CARD, scripts, book=lorebook, name=as_name(name), character=character)


def _empty_card() -> Invalid:
    hint = "If the character is linked to a lorebook, export that from the World Info panel."
    return Invalid("nothing_to_import", "The character card holds neither a lorebook nor regex scripts.", hint)


def _read_chat(file: IO[bytes], *, is_empty: bool = False) -> FileContents:
    try:
        chat = read_chat(file)
    except Invalid as error:
        if error.problem.code != "not_a_chat":
            raise
        chat = None
    if chat is None or not (chat.header or chat.lines):
        raise Invalid(
            "unknown_file",
            "The file is empty." if is_empty else "Lorewright does not know this kind of file.",
            "It reads SillyTavern's chats, lorebooks, character cards and regex scripts, "
            "the exports of Memory Books and Inline Summary, and Smart Memory's settings.",
        )
    return FileContents(FileType.CHAT, chat=chat)
