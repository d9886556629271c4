"""Detecting scene breaks, and cutting a range into chunks that end at them."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

from lorewright.chats.messages import Line, Message
from lorewright.ranges import Span

_LONG_PAUSE = timedelta(hours=6)
_DIVIDER = re.compile(r"(?:[-*_=~#•·—◆◇✦] ?){3,}|⁂|<hr ?/?>", re.IGNORECASE)
_TIME_SKIP = re.compile(
    r"""[\s*_(\[#]*+ (?:
          (?:the\ )?(?:very\ )?(?:next|following)\ (?:morning|afternoon|evening|night|day|week|month|year)\b
        | (?:[\w-]+\ ){0,3}(?:hour|day|week|month|year)s?\ (?:later|pass(?:es|ed)?|went\ by|go\ by)\b
        | later\ that\ (?:morning|afternoon|evening|night|day|week)\b
        | that\ (?:morning|afternoon|evening|night)(?:,|\ (?:in|at|after)\b)
        | (?:on\ )?(?:mon|tues|wednes|thurs|fri|satur|sun)day(?:[,.:*\]]|\ (?:morning|noon|afternoon|evening|night)\b)
        | time[-\ ]?skip\b
        | (?:chapter|act|scene)\ (?:\d+|[ivx]+)\b
        )""",
    re.VERBOSE | re.IGNORECASE,
)
_OLDER_DATE_STYLES = ("%B %d, %Y %I:%M%p", "%Y-%m-%d @%Hh %Mm %Ss %fms", "%Y-%m-%d@%Hh%Mm%Ss")


def scene_starts(messages: Sequence[Message]) -> set[int]:
    """The positions at which a new scene begins."""
    return {after.position for before, after in pairwise(messages) if is_break(before, after)}


def cut(span: Span, size: int, starts: Container[int] = (), *, whole_only: bool = False) -> list[Span]:
    """Cut `span` into chunks of `size`, up to a quarter longer or shorter so as to end before one of `starts`.

    With `whole_only`, a remainder shorter than `size` is left out.
    """
    offsets = sorted(range(-(size // 4), size // 4 + 1), key=abs)
    chunks, start = [], span.start
    while (left := span.end + 1 - start) >= (size if whole_only else size + 1):
        length = next((size + by for by in offsets if size + by <= left and start + size + by in starts), size)
        chunks.append(Span(start, start + length - 1))
        start += length
    return chunks if whole_only or left <= 0 else [*chunks, Span(start, span.end)]


def halves(span: Span, read: Sequence[Message]) -> list[Span]:
    """Split `span` in two, dividing the text of `read` as evenly as possible. One message gives an empty list."""
    if len(read) < 2:
        return []
    *before, whole = accumulate(len(message.text) for message in read)
    last = min(range(len(before)), key=lambda index: abs(2 * before[index] - whole))
    middle = read[last + 1].position
    return [Span(span.start, middle - 1), Span(middle, span.end)]


def is_break(before: Line, after: Line) -> bool:
    """Whether a new scene begins between two messages.

    A divider in the middle of a message is ignored: a range cannot be cut there, and it usually marks a status panel.
    """
    first_line, _, rest = after.text.partition("\n")
    if _DIVIDER.fullmatch(before.text.rpartition("\n")[2].strip()) or _TIME_SKIP.match(first_line):
        return True
    if rest and _DIVIDER.fullmatch(first_line.strip()):
        return True
    earlier, later = sent_at(before), sent_at(after)
    return earlier is not None and later is not None and later - earlier >= _LONG_PAUSE


def sent_at(line: Line) -> datetime | None:
    """Parse the message's send date, in any of the formats that SillyTavern has used."""
    date = line.data.get("send_date")
    if isinstance(date, int | float):
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromtimestamp(date / 1000, UTC)
    elif isinstance(date, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(date)
            return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        for style in _OLDER_DATE_STYLES:
            with suppress(ValueError):
                return datetime.strptime(date, style).replace(tzinfo=UTC)
    return None
