"""How SillyTavern 1.19 picks the lorebook entries for a reply, as far as chat and books decide it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from itertools import count
from typing import Literal

from lorewright.books.entry_fields import content_of, keywords_of, title_of
from lorewright.chats.messages import Message
from lorewright.jsontext import JsonObject, as_index
from lorewright.lazy import cached_property
from lorewright.library.settings import WorldInfoSettings

DEEPEST_SCAN = 1000

RegexTest = Callable[[str, str, Sequence[str]], list[bool] | None]
"""Takes a pattern, its flags and texts. Returns whether each text matches, or `None` if the pattern is invalid."""

_START = "\x01"  # SillyTavern puts it before each message, so that a regex key can anchor there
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


def is_regex(key: str) -> bool:
    return _REGEX_KEY.fullmatch(key.strip()) is not None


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
        return _START + (f"{message.speaker}: {message.raw_text}" if self.settings.include_names else message.raw_text)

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
        regex = _REGEX_KEY.fullmatch(key)
        if regex and (found := self.regex_test(regex[1], regex[2], texts)) is not None:
            return found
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

    def may_fire(self, entry: ScannedEntry, part: str) -> bool:
        """A quick pre-check: an entry can fire on a text only if this is true for some part of the text."""
        return entry.needs_no_key or any(is_regex(key) or self.hits(entry, key, [part])[0] for key in entry.keys)

    def fires(self, entry: ScannedEntry, text: str) -> bool:
        primary = (self.hits(entry, key, [text])[0] for key in entry.keys)
        return entry.needs_no_key or (any(primary) and self.secondary_keys_allow(entry, text))


@dataclass
class Scan:
    """Rounds of keyword matching. The entries that one round activates are added to the text of the next."""

    matcher: KeywordMatcher
    visible: Sequence[Message]
    """The visible messages, oldest first."""
    count_tokens: Callable[[str], int]
    activated: list[ScannedEntry] = field(default_factory=list)
    over_budget: list[ScannedEntry] = field(default_factory=list)
    beaten_by: dict[ScannedEntry, ScannedEntry] = field(default_factory=dict)
    """The entries that were triggered, but lost to another entry of their inclusion group."""
    recursed: list[ScannedEntry] = field(default_factory=list)
    """The entries whose content was searched in the last round."""
    level: int = 0
    """The highest "delay until recursion" level that the scan reached."""
    _texts: dict[tuple[int, int], str] = field(default_factory=dict)

    def text(self, entry: ScannedEntry, *, chat_only: bool = False) -> str:
        if not (depth := self.matcher.depth(entry)):
            return ""
        recursed = [] if chat_only else self.recursed
        if (extent := (depth, len(recursed))) not in self._texts:
            messages = [self.matcher.scanned(message) for message in reversed(self.visible[-depth:])]
            contents = [_START + self.matcher.substituted(other.content) for other in recursed]
            self._texts[extent] = "\n".join(messages + contents)
        return self._texts[extent]

    def run(
        self, candidates: Sequence[ScannedEntry], ruled_out: Callable[[ScannedEntry], bool], until: ScannedEntry
    ) -> None:
        """Scan `candidates`, which are in order of priority. An excluded entry still adds its recursion level."""
        settings, waiting = self.matcher.settings, [entry for entry in candidates if not ruled_out(entry)]
        level, *later_levels = sorted({entry.recursion_level for entry in candidates} - {0}) or [0]
        mentioned = {entry for entry in waiting if self.matcher.may_fire(entry, self.text(entry))}
        for step in count(1):
            new = [entry for entry in waiting if entry in mentioned and self._fires_now(entry, recursing=step > 1)]
            waiting = [entry for entry in waiting if entry not in new]
            self._admit(winners := self._one_of_each_group(new, until))
            feeding = [entry for entry in winners if not entry.data.get("preventRecursion")]
            if until in new or step == settings.max_recursion_steps:
                return
            if not (settings.recursive and feeding and not self.over_budget):
                if not later_levels:
                    return
                level = later_levels.pop(0)
            self.level = level
            self.recursed += feeding
            # Searching only what was added keeps a long cascade through a large book to one pass over its text.
            added = self.matcher.substituted("\n".join(entry.content for entry in feeding))
            mentioned |= {entry for entry in waiting if self.matcher.may_fire(entry, added)}

    def _fires_now(self, entry: ScannedEntry, recursing: bool) -> bool:
        excluded = recursing and self.matcher.settings.recursive and entry.data.get("excludeRecursion")
        return entry.recursion_level <= self.level and not excluded and self.matcher.fires(entry, self.text(entry))

    def _one_of_each_group(self, new: list[ScannedEntry], favoured: ScannedEntry) -> list[ScannedEntry]:
        """Only a group's winner takes budget and recurses. Where chance decides, `favoured` is taken to win."""
        for group in dict.fromkeys(name for entry in new for name in sorted(entry.groups)):
            rivals = [entry for entry in new if group in entry.groups]
            earlier = [entry for entry in self.activated if entry.data.get("group") == group]
            preferred = sorted((e for e in rivals if e.data.get("groupOverride")), key=lambda entry: -entry.order)
            winner = (earlier or preferred or [favoured if favoured in rivals else rivals[0]])[0]
            self.beaten_by |= {entry: winner for entry in rivals if entry is not winner}
        return [entry for entry in new if entry not in self.beaten_by]

    def _admit(self, new: list[ScannedEntry]) -> None:
        """Of earlier rounds, SillyTavern counts only the entries that recursed. After an overflow it admits no more."""
        if (budget := self.matcher.settings.budget) is None:
            self.activated += new
            return
        tokens = sum(map(self._tokens_of, self.recursed))
        for entry in new:
            tokens += self._tokens_of(entry)
            fits = entry.data.get("ignoreBudget") or (tokens < budget and not self.over_budget)
            (self.activated if fits else self.over_budget).append(entry)

    @cached_property
    def _tokens_of(self) -> Callable[[ScannedEntry], int]:
        return cache(lambda entry: self.count_tokens(self.matcher.substituted(entry.content)))
