"""Checking an entry's keywords: they should occur in its source messages, and not in nearly every message."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lorewright.books.activation.world_info import KeywordMatcher, ScannedEntry, regex_of
from lorewright.chats.messages import Message
from lorewright.documented import Documented
from lorewright.errors import Problem

_NEARLY_ALWAYS = 0.8
_FEWEST_TO_JUDGE = 10


class KeywordReport(Documented):
    keyword: str
    secondary: bool
    in_scan: bool
    """Whether the keyword is in the text that is searched for this reply."""
    last_seen: int | None
    """The position of the latest recent message that contains the keyword, hidden messages included."""
    in_sources: bool | None
    """Whether the keyword is in the entry's source messages. Null if the entry was not made from messages."""
    fire_rate: float
    """The share of recent messages after which the keyword was within scan depth."""
    problems: list[Problem]


@dataclass(frozen=True)
class KeywordCheck:
    matcher: KeywordMatcher
    entry: ScannedEntry
    scanned: str
    recent: Sequence[Message]
    sources: Sequence[Message]

    def reports(self) -> list[KeywordReport]:
        texts = [self.scanned, *map(self.matcher.scanned, [*self.recent, *self.sources])]
        keys = [(key, False) for key in self.entry.keys] + [(key, True) for key in self.entry.secondary_keys]
        return [self._report(key, secondary, texts) for key, secondary in keys]

    def _report(self, key: str, secondary: bool, texts: list[str]) -> KeywordReport:
        in_scan, *hits = self.matcher.hits(self.entry, key, texts)
        in_recent, in_sources = hits[: len(self.recent)], hits[len(self.recent) :]
        depth = self.matcher.depth(self.entry)
        fired = sum(any(in_recent[max(0, end - depth) : end]) for end in range(1, len(in_recent) + 1))
        report = KeywordReport(
            keyword=key,
            secondary=secondary,
            in_scan=in_scan,
            last_seen=max((m.position for m, hit in zip(self.recent, in_recent, strict=True) if hit), default=None),
            in_sources=any(in_sources) if in_sources else None,
            fire_rate=round(fired / max(1, len(in_recent)), 2),
            problems=[],
        )
        report.problems += self._problems(report)
        return report

    def _problems(self, report: KeywordReport) -> Iterator[Problem]:
        key = report.keyword
        if regex := regex_of(key):
            if self.matcher.regex_test(*regex, []) is None:
                message = f"{key!r} is not a valid regular expression, so it is searched for as plain text."
                yield Problem(code="regex_invalid", message=message, hint="Correct it.")
        elif not report.in_scan:
            yield from self._near_miss(key)
        if report.secondary:
            return
        if report.in_sources is False:
            message = f"{key!r} occurs in none of the messages that this entry was made from."
            yield Problem(code="not_in_sources", message=message, hint="Use a word that the story itself uses.")
        if report.fire_rate >= _NEARLY_ALWAYS and len(self.recent) >= _FEWEST_TO_JUDGE:
            message = f"{key!r} fires after {report.fire_rate:.0%} of recent messages."
            hint = "Replace it with something more specific, or make the entry constant."
            yield Problem(code="fires_too_often", message=message, hint=hint)

    def _near_miss(self, key: str) -> Iterator[Problem]:
        for code, setting, how in [
            ("other_case", "caseSensitive", "in other letter case"),
            ("inside_a_word", "matchWholeWords", "inside a longer word"),
        ]:
            if self.matcher.found(
                ScannedEntry(self.entry.book, self.entry.data | {setting: False}), [key], self.scanned
            ):
                hint = f"Add that form as a keyword, or turn {setting} off for this entry."
                yield Problem(code=code, message=f"{key!r} is within scan depth, but only {how}.", hint=hint)
