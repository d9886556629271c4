"""Entry titles and their sequence numbers, compatible with Memory Books' title formats."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lorewright.library.settings import DEFAULT_TITLE_FORMAT
from lorewright.text.strings import fill, without_controls

TIER_NAMES = ("scene", "arc", "chapter", "book", "legend", "series", "epic")

# Each token with what surrounds its number in the title. Only the first style that a format uses is filled.
_NUMBER_STYLES = [
    (re.compile(token), before, after)
    for token, before, after in (
        (r"\[\[(0+)\]\]", "[", "]"),
        (r"\(\[(0+)\]\)", "(", ")"),
        (r"\{\[(0+)\]\}", "{", "}"),
        (r"#\[(0+)\]", "#", ""),
        (r"\[(0+)\]", "", ""),
        (r"\((0+)\)", "(", ")"),
        (r"\{(0+)\}", "{", "}"),
        (r"#(0+)", "#", ""),
    )
]
_SUMMARY_TOKEN = re.compile(r"\[([^\[\]]*?)(?<!\d)(0+)\]")
_PLACEHOLDER = re.compile(r"\{\{[^{}]+\}\}")

_NUMBER = r"(?<!\d)(\d{1,9})(?!\d)"
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")
_USUAL_PLACES = [
    re.compile(pattern)
    for pattern in (
        rf"^{_NUMBER}[\s-]",
        rf"\[[^\[\]\d]*{_NUMBER}\]",
        rf"\({_NUMBER}\)",
        rf"\{{{_NUMBER}\}}",
        rf"#(?:\d+-)?{_NUMBER}",
        _NUMBER,
    )
]
_LONGEST_TITLE_READ = 500


def summary_format(tier: int) -> str:
    return f"[{TIER_NAMES[tier].upper()} 000] - {{{{title}}}}"


@dataclass(frozen=True)
class TitleFormat:
    format: str = DEFAULT_TITLE_FORMAT
    tier: int = 0

    def render(self, number: int, values: Mapping[str, str]) -> str:
        values = {**values, "title": values.get("title") or "Memory"}
        return without_controls(fill(self._numbered(number), values)).strip() or "Auto Memory"

    def number_in(self, title: str) -> int | None:
        match = self._locate(title)
        return int(match[1]) if match else None

    def renumbered(self, title: str, old: int, new: int) -> str:
        """Return `title` with its number replaced at the same width. A title that does not show `old` is unchanged."""
        match = self._locate(title)
        if not match or int(match[1]) != old:
            return title
        return title[: match.start(1)] + str(new).zfill(len(match[1])) + title[match.end(1) :]

    def _numbered(self, number: int | str) -> str:
        def padded(zeros: str) -> str:
            return str(number).zfill(len(zeros)) if isinstance(number, int) else number

        if self.tier and _SUMMARY_TOKEN.search(self.format):
            return _SUMMARY_TOKEN.sub(lambda token: f"[{token[1]}{padded(token[2])}]", self.format)
        if style := next((style for style in _NUMBER_STYLES if style[0].search(self.format)), None):
            pattern, before, after = style
            return pattern.sub(lambda token: before + padded(token[1]) + after, self.format)
        return f"[{TIER_NAMES[self.tier].upper()} {padded('000')}] {{{{title}}}}" if self.tier else self.format

    def _locate(self, title: str) -> re.Match[str] | None:
        """Find the number where this format puts it, else where other formats do."""
        masked = _DATE_OR_TIME.sub(lambda date: "_" * len(date[0]), title[:_LONGEST_TITLE_READ])
        before, token, after = self._numbered("\0").partition("\0")
        places = _USUAL_PLACES
        if token:
            # Only the literal text on either side is matched, so no format can make this slow.
            *earlier, left = _PLACEHOLDER.split(before)
            right, *later = _PLACEHOLDER.split(after.split("\0")[0])
            head, tail = "" if earlier else "^", "" if later or "\0" in after else "$"
            places = [re.compile(head + re.escape(left) + _NUMBER + re.escape(right) + tail), *places]
        return next((match for place in places if (match := place.search(masked))), None)
