"""Inclusive ranges of message positions."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from lorewright import limits
from lorewright.errors import Invalid

Position = Annotated[int, Field(ge=0, lt=limits.INTEGER, strict=True)]
"""A message position, or an entry's uid, in a request."""


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """Messages `start` to `end`. A span whose messages were all deleted is empty but keeps its place."""

    start: int
    end: int

    def __len__(self) -> int:
        return max(0, self.end - self.start + 1)

    def __contains__(self, position: int) -> bool:
        return self.start <= position <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end

    def __str__(self) -> str:
        return f"{self.start}-{self.end}"


def spans_of(positions: Iterable[int], across: Container[int] = ()) -> list[Span]:
    """Group positions into runs. A run carries on over positions in `across`, but never starts or ends on one."""
    spans: list[Span] = []
    for position in sorted(positions):
        if spans and all(between in across for between in range(spans[-1].end + 1, position)):
            spans[-1] = Span(spans[-1].start, position)
        else:
            spans.append(Span(position, position))
    return spans


def require_position(position: int, message_count: int) -> None:
    if position >= message_count:
        raise Invalid(
            "range_outside_chat",
            f"There is no message {position}: the chat's last message is {message_count - 1}.",
            "Positions count from 0. Sync the chat first if it has grown.",
        )


def requested_span(start: int | None, end: int | None, *, first_new: int, message_count: int) -> Span:
    """Fill in a request's missing bounds: the first new message, and the last message."""
    last = message_count - 1
    if start is not None and end is not None and start > end:
        raise Invalid("range_reversed", f"The range {start}-{end} starts after it ends.", "Swap start and end.")
    if last < 0:
        raise Invalid("chat_empty", "The chat has no messages.")
    require_position(max(start or 0, end or 0), message_count)
    span = Span(first_new if start is None else start, last if end is None else end)
    if not span:
        raise Invalid(
            "nothing_new",
            f"Every message up to {span.end} is already processed or waiting in the queue.",
            "Give a start and an end, or move the boundary back.",
        )
    return span
