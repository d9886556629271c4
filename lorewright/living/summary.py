"""Splitting the unsummarised story into passages. No passage is ever shortened."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from lorewright.chats.messages import Message
from lorewright.ranges import Span


@dataclass(frozen=True)
class SummaryChunk:
    messages: list[Message]
    text: str

    @property
    def span(self) -> Span:
        return Span(self.messages[0].position, self.messages[-1].position)


def pieces_of(messages: Sequence[Message], scenes: Iterable[tuple[str, set[int]]]) -> list[SummaryChunk]:
    """Return one chunk for each message. A scene's summary replaces its messages if all of them are given."""
    index = {message.id: at for at, message in enumerate(messages)}
    starting: dict[int, list[tuple[int, str]]] = {}
    covered: set[int] = set()
    for scene, ids in scenes:
        if ids and ids <= index.keys():
            places = [index[id_] for id_ in ids]
            starting.setdefault(min(places), []).append((max(places), scene))
            covered |= ids
    pieces: list[SummaryChunk] = []
    held: list[Message] = []
    lines: list[str] = []
    open_until = -1
    for at, message in enumerate(messages):
        for last, scene in starting.get(at, ()):
            open_until = max(open_until, last)
            if scene:
                lines.append(f"(In brief) {scene}")
        if message.readable:
            held.append(message)
            if message.id not in covered:
                lines.append(f"{message.speaker}: {message.text}")
        if at >= open_until and held:
            pieces.append(SummaryChunk(held, "\n\n".join(lines)))
            held, lines = [], []
    return pieces


def packed(pieces: Iterable[SummaryChunk], room: int, size_of: Callable[[str], int]) -> list[SummaryChunk]:
    """Pack the pieces, in order, into as few chunks as fit `room`. A larger piece gets its own chunk."""
    groups: list[list[SummaryChunk]] = []
    used = 0
    for piece in pieces:
        size = size_of(piece.text) + 1
        if not groups or used + size > room:
            groups.append([])
            used = 0
        groups[-1].append(piece)
        used += size
    return [
        SummaryChunk(list(chain.from_iterable(p.messages for p in group)), "\n\n".join(p.text for p in group if p.text))
        for group in groups
    ]
