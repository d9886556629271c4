"""How SillyTavern 1.19 reads a lorebook entry and matches its keywords."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Literal

from lorewright.books.entry_fields import content_of, keywords_of, title_of
from lorewright.chats.messages import Message
from lorewright.jsontext import JsonObject, as_index
from lorewright.lazy import cached_property
from lorewright.library.settings import WorldInfoSettings

DEEPEST_SCAN = 1000

RegexTest = Callable[[str, str, Sequence[str]], list[bool] | None]
"""Takes a pattern, its flags and texts. Returns whether each text matches, or `None` if the pattern is invalid."""

START = "\x01"  # SillyTavern puts it before each message, so that a regex key can anchor there
_REGEX_KEY = re.compile(r"/((?:[^/]|(?<=\\)/)+)/([gimsuy]*)")
_NAME_MACRO = re.compile(r"\{\{(user|char)\}\}", re.IGNORECASE)


Trigger = Literal["normal", "continue", "impersonate", "swipe", "regenerate", "quiet"]


class ScanSettings(WorldInfoSettings):
    budget: int | None = None
    """The tokens that all entries together may take, if that is known."""
    trigger: Trigger = "normal"


class Logic(IntEnum):
    AND_ANY = 0
    NOT_ALL = 1
    NOT_ANY = 2
    AND_ALL = 3

    def holds(self, found: list[bool]) -> bool:
        return (any(found), not all(found), not any(found), all(found))[self]


@dataclass(frozen=True, eq=False)
class ScannedEntry:
    """An entry as the scan reads it. Other software wrote its fields, so their types are not trusted."""

    book: str
    data: JsonObject

    @property
    def title(self) -> str:
        return title_of(self.data)

    @cached_property
    def keys(self) -> list[str]:
        return keywords_of(self.data)

    @cached_property
    def secondary_keys(self) -> list[str]:
        return keywords_of({"key": self.data.get("keysecondary")}) if self.data.get("selective") else []

    @property
    def logic(self) -> Logic:
        return next((logic for logic in Logic if logic == self.data.get("selectiveLogic")), Logic.AND_ANY)

    @cached_property
    def decorators(self) -> list[str]:
        lines = content_of(self.data).split("\n")
        return lines[: next((n for n, line in enumerate(lines) if not line.startswith("@@")), len(lines))]

    @cached_property
    def content(self) -> str:
        return "\n".join(content_of(self.data).split("\n")[len(self.decorators) :])

    @property
    def order(self) -> int:
        return as_index(self.data.get("order")) or 0

    @property
    def needs_no_key(self) -> bool:
        return bool(self.data.get("constant")) or "@@activate" in self.decorators

    @property
    def recursion_level(self) -> int:
        """The entry's "delay until recursion" level, or 0 if it is not delayed."""
        delay = self.data.get("delayUntilRecursion")
        return 1 if delay is True else as_index(delay) or 0

    @property
    def probability(self) -> float:
        chance = self.data.get("probability")
        return chance if self.data.get("useProbability") and isinstance(chance, int | float) else 100

    @property
    def groups(self) -> set[str]:
        group = self.data.get("group")
        return {name.strip() for name in group.split(",")} - {""} if isinstance(group, str) else set()

    def overriding(self, name: str, default: bool) -> bool:
        return default if self.data.get(name) is None else bool(self.data[name])


def regex_of(key: str) -> tuple[str, str] | None:
    """The source and flags of a `/pattern/flags` key."""
    return (found[1], found[2]) if (found := _REGEX_KEY.fullmatch(key.strip())) else None


def _has_word(text: str, word: str) -> bool:
    """Whether `text` contains `word` as a whole word. As in JavaScript, a letter such as `é` ends a word.

    The pattern starts with the word itself, which makes the search fast.
    """
    literal = re.escape(word)
    return re.search(rf"{literal}(?<!\w{literal})(?!\w)", text, re.ASCII) is not None


@dataclass(frozen=True)
class KeywordMatcher:
    settings: ScanSettings
    names: Mapping[str, str]
    """The values of `{{user}}` and `{{char}}`."""
    regex_test: RegexTest

    @cached_property
    def _lowered(self) -> Callable[[str], str]:
        """A cached `str.lower`, because every key of every entry searches the same few long texts."""
        return cache(str.lower)

    def scanned(self, message: Message) -> str:
        return START + (f"{message.speaker}: {message.raw_text}" if self.settings.include_names else message.raw_text)

    def depth(self, entry: ScannedEntry) -> int:
        own = as_index(entry.data.get("scanDepth"))
        return self.settings.scan_depth if own is None else min(own, DEEPEST_SCAN)

    def substituted(self, text: str) -> str:
        return _NAME_MACRO.sub(lambda match: self.names[match[1].lower()], text)

    def hits(self, entry: ScannedEntry, key: str, texts: Sequence[str]) -> list[bool]:
        """Return whether `key` matches each text.

        A regex key ignores the case and whole-word settings. An invalid regex is searched for as plain text.
        """
        key = self.substituted(key).strip()
        if (regex := regex_of(key)) and (found := self.regex_test(*regex, texts)) is not None:
            return found
        return self.plain_hits(entry, key, texts)

    def plain_hits(self, entry: ScannedEntry, key: str, texts: Sequence[str]) -> list[bool]:
        if not entry.overriding("caseSensitive", self.settings.case_sensitive):
            key, texts = key.lower(), list(map(self._lowered, texts))
        if entry.overriding("matchWholeWords", self.settings.match_whole_words) and len(key.split()) == 1:
            return [key in text and _has_word(text, key) for text in texts]
        return [key in text for text in texts]

    def found(self, entry: ScannedEntry, keys: list[str], text: str) -> list[str]:
        return [key for key in keys if self.hits(entry, key, [text])[0]]

    def secondary_keys_allow(self, entry: ScannedEntry, text: str) -> bool:
        found = [self.hits(entry, key, [text])[0] for key in entry.secondary_keys]
        return not found or entry.logic.holds(found)

    def fires(self, entry: ScannedEntry, text: str) -> bool:
        primary = (self.hits(entry, key, [text])[0] for key in entry.keys)
        return entry.needs_no_key or (any(primary) and self.secondary_keys_allow(entry, text))
