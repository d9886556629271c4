"""The text that a scan searches. It grows with every round, and each part is searched once for all keywords."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from lorewright.books.activation.world_info import START, KeywordMatcher, ScannedEntry, regex_of
from lorewright.chats.messages import Message
from lorewright.jsregex.syntax import required_texts, stays_within_a_part

_GRAM = 4


class _SubstringIndex:
    """Finds which of many substrings a text holds. Each is filed under its rarest n-gram."""

    def __init__(self, substrings: Collection[str]) -> None:
        uses = Counter(gram for each in substrings for gram in _grams(each, _GRAM))
        self._by_gram: dict[str, list[str]] = defaultdict(list)
        for each in substrings:
            self._by_gram[min(_grams(each, _GRAM), key=uses.__getitem__, default=each)].append(each)
        self._lengths = set(map(len, self._by_gram))

    def found_in(self, text: str) -> list[str]:
        grams = (gram for length in self._lengths for gram in self._by_gram.keys() & _grams(text, length))
        return [each for gram in grams for each in self._by_gram[gram] if each in text]


@dataclass(eq=False)
class _Keyword:
    """A keyword, shared by the entries that search for it in the same way."""

    text: str
    depth: int
    regex: tuple[str, str] | None
    needs_whole_text: bool
    """Whether a match may span parts, or stop being one when the text grows."""
    entries: list[ScannedEntry] = field(default_factory=list)
    found: bool = False
    unsearched: set[int] = field(default_factory=set)
    """The parts in which it may occur, and has not been looked for."""


class ScannedText:
    """The recent messages, newest first, and then the contents of the entries that have recursed."""

    def __init__(self, matcher: KeywordMatcher, visible: Sequence[Message], entries: Sequence[ScannedEntry]) -> None:
        deepest = max(map(matcher.depth, entries), default=0)
        messages = [matcher.scanned(message) for message in visible[::-1][:deepest]]
        self._matcher, self._message_count = matcher, len(messages)
        self._parts: list[str] = []
        self._whole: dict[int, str] = {}
        """The text that was last joined, by its scan depth."""
        self._keys: dict[tuple[str, int, bool, bool], _Keyword] = {}
        self._seeking: dict[str, list[_Keyword]] = defaultdict(list)
        """The keys that have not been found, by a text that a match must hold."""
        self._unsettled: set[_Keyword] = set()
        """The keys that need the whole text and may match it. Every round must try them again."""
        self._at_the_end: list[tuple[_Keyword, int]] = []
        """The regex keys that may match the last part once a line break follows it, each with that part."""
        self._keys_of = {
            entry: [[self._key(entry, text) for text in texts] for texts in (entry.keys, entry.secondary_keys)]
            for entry in entries
        }
        self._index = _SubstringIndex(self._seeking)
        self._add_parts(messages)

    def add(self, recursed: Iterable[ScannedEntry]) -> set[ScannedEntry]:
        """Add the entries' contents, and return the entries whose keywords may now match differently."""
        changed = self._add_parts([START + self._matcher.substituted(entry.content) for entry in recursed])
        return {entry for key in changed for entry in key.entries}

    def as_seen_by(self, entry: ScannedEntry, *, chat_only: bool = False) -> str:
        depth = self._matcher.depth(entry)
        if chat_only or not depth:
            return "\n".join(self._parts[: min(depth, self._message_count)])
        if depth not in self._whole:
            parts = self._parts[: min(depth, self._message_count)] + self._parts[self._message_count :]
            self._whole = {depth: "\n".join(parts)}
        return self._whole[depth]

    def fires(self, entry: ScannedEntry) -> bool:
        """What `KeywordMatcher.fires` says of the entry and the whole text."""
        primary, secondary = self._keys_of[entry]
        if entry.needs_no_key:
            return True
        if not any(map(self._is_found, primary)):
            return False
        return not secondary or entry.logic.holds(list(map(self._is_found, secondary)))

    def _key(self, entry: ScannedEntry, text: str) -> _Keyword:
        matcher = self._matcher
        text, depth = matcher.substituted(text).strip(), matcher.depth(entry)
        settings = matcher.settings
        case = entry.overriding("caseSensitive", settings.case_sensitive)
        identity = text, depth, case, entry.overriding("matchWholeWords", settings.match_whole_words)
        if (key := self._keys.get(identity)) is None:
            regex = regex_of(text)
            required = set(map(_folded, required_texts(regex[0]) if regex else [text]))
            is_local = stays_within_a_part(*regex) if regex else f"\n{START}" not in text
            key = self._keys[identity] = _Keyword(text, depth, regex, not is_local)
            for each in required if depth else ():
                self._seeking[each if regex or is_local else ""].append(key)
            if "" in required and not (depth and self._message_count):  # it may match even where there is no text
                key.needs_whole_text, key.unsearched = True, {0}
                self._unsettled.add(key)
        key.entries.append(entry)
        return key

    def _add_parts(self, parts: Sequence[str]) -> set[_Keyword]:
        """Note where each key may occur. A plain key is searched for at once, and a regex only when it matters."""
        if not parts:
            return set()
        changed, self._whole = {*self._unsettled, *(key for key, _ in self._at_the_end)}, {}
        for key in self._unsettled:
            key.unsearched = {0}
        for key, at in self._at_the_end:
            key.unsearched.add(at)
        first, self._at_the_end = len(self._parts), []
        self._parts += parts
        for at, part in enumerate(parts, first):
            for key in self._likely_in(part):
                if key.depth <= at < self._message_count:
                    continue
                key.unsearched.add(at)
                if key.needs_whole_text:
                    self._unsettled.add(key)
                elif key.regex and at == self._last_part_for(key):
                    self._at_the_end.append((key, at))
                if key.regex or key.needs_whole_text or self._is_found(key):
                    changed.add(key)
        return changed

    def _likely_in(self, part: str) -> Iterable[_Keyword]:
        likely: dict[_Keyword, None] = {}
        for text in self._index.found_in(_folded(part)):
            self._seeking[text] = [key for key in self._seeking[text] if not (key.found or key in self._unsettled)]
            likely |= dict.fromkeys(self._seeking[text])
        return likely

    def _last_part_for(self, key: _Keyword) -> int:
        has_recursed = len(self._parts) > self._message_count
        return len(self._parts) - 1 if has_recursed else min(key.depth, self._message_count) - 1

    def _is_found(self, key: _Keyword) -> bool:
        if key.unsearched and (key.needs_whole_text or not key.found):
            entry, last = key.entries[0], self._last_part_for(key)
            if key.needs_whole_text:
                texts = [self.as_seen_by(entry)]
            else:
                texts = [self._parts[at] + "\n" * (key.regex is not None and at != last) for at in key.unsearched]
            hits = self._matcher.regex_test(*key.regex, texts) if key.regex else None
            if hits is None:
                key.regex, hits = None, self._matcher.plain_hits(entry, key.text, texts)
            key.found = any(hits)
        key.unsearched = set()
        return key.found


def _grams(text: str, length: int) -> set[str]:
    return {text[at : at + length] for at in range(len(text) - length + 1)}


def _folded(text: str) -> str:
    """A form in which two texts are the same if Python or JavaScript would match them without regard to case."""
    return text.lower().upper().casefold()
