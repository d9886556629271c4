"""Matching a chat's new messages to its old ones by content, because SillyTavern has no message ids."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from typing import Protocol

from rapidfuzz.distance import Levenshtein

from lorewright.chats.messages import Line
from lorewright.ranges import Span


class MessageIdentity(Protocol):
    @property
    def text_hash(self) -> str: ...
    @property
    def author(self) -> str: ...
    @property
    def sent(self) -> str: ...


class NewMessage(MessageIdentity, Protocol):
    def swipe_hashes(self) -> set[str]: ...


_SHARED_RUN = 3
_UNDATED = Line({}).sent

MatchKey = Callable[[MessageIdentity], Hashable]


def _same_message(message: MessageIdentity) -> Hashable:
    return message.text_hash, message.sent


def _same_text(message: MessageIdentity) -> Hashable:
    return message.text_hash


def _same_turn(message: MessageIdentity) -> Hashable:
    return message.author, message.sent


def _same_date(message: MessageIdentity) -> Hashable:
    return id(message) if message.sent == _UNDATED else message.sent


def align(old: Sequence[MessageIdentity], new: Sequence[NewMessage]) -> dict[int, int]:
    """Map old indexes to new ones. Old messages left out were deleted, and new ones left out were inserted.

    The strictest rule runs first, and each match narrows the range in which a looser rule may apply.
    """
    aligner = _Aligner(old, new)
    aligner.match_unique(_same_message)
    aligner.match_in_order(_same_message)  # duplicates, told apart by their neighbours
    aligner.match_in_order(_same_text)  # the date was rewritten
    aligner.match_anywhere(_same_message)  # a duplicate that moved
    aligner.match_in_order(_same_turn)  # edit, Continue
    aligner.match_in_order(_same_date)  # an edit together with a new name
    aligner.match_replacements()  # swipe, regenerate
    return aligner.matches


def shared_message_count(parent: Sequence[MessageIdentity], branch: Sequence[NewMessage]) -> int:
    """Return how many parent messages a branch began with. Either chat may have edited or deleted some since."""
    prefix = sum(
        1 for _ in takewhile(lambda pair: pair[0].text_hash == pair[1].text_hash, zip(parent, branch, strict=False))
    )
    same = {
        old: new
        for old, new in align(parent, branch).items()
        if _same_message(parent[old]) == _same_message(branch[new])
    }
    # A single later message in common may be chance; several in a row are shared history.
    in_a_run = (old for old, new in same.items() if all(same.get(old - n) == new - n for n in range(_SHARED_RUN)))
    return max(prefix, max(in_a_run, default=-1) + 1)


class _Aligner:
    def __init__(self, old: Sequence[MessageIdentity], new: Sequence[NewMessage]) -> None:
        self.old, self.new = old, new
        self.matches: dict[int, int] = {}

    def match_unique(self, key: MatchKey) -> None:
        old_keys, new_keys = [key(message) for message in self.old], [key(line) for line in self.new]
        in_old, in_new = Counter(old_keys), Counter(new_keys)
        new_index = {k: index for index, k in enumerate(new_keys)}
        self.matches |= {index: new_index[k] for index, k in enumerate(old_keys) if in_old[k] == in_new[k] == 1}

    def match_in_order(self, key: MatchKey) -> None:
        for olds, news in self._unmatched_stretches():
            codes: dict[Hashable, int] = {}
            before = [codes.setdefault(key(self.old[index]), len(codes)) for index in olds]
            after = [codes.setdefault(key(self.new[index]), len(codes)) for index in news]
            if not set(before).isdisjoint(after):
                for block in Levenshtein.editops(before, after).as_matching_blocks():
                    self.matches |= {olds[block.a + n]: news[block.b + n] for n in range(block.size)}

    def match_anywhere(self, key: MatchKey) -> None:
        taken = set(self.matches.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, line in enumerate(self.new):
            if index not in taken:
                waiting[key(line)].append(index)
        for index, message in enumerate(self.old):
            if index not in self.matches and (candidates := waiting.get(key(message))):
                self.matches[index] = candidates.popleft()

    def match_replacements(self) -> None:
        for olds, news in self._unmatched_stretches():
            swiped_to = {hash_: index for index in reversed(news) for hash_ in self.new[index].swipe_hashes()}
            taken: set[int] = set()
            for index in olds:
                match = swiped_to.get(self.old[index].text_hash)
                # One reply in place of another is a regeneration; a longer rewrite is a different story.
                if match is None and len(olds) == 1 and self.old[index].author == self.new[news[0]].author:
                    match = news[0]
                if match is not None and match not in taken:
                    self.matches[index] = match
                    taken.add(match)

    def _unmatched_stretches(self) -> Iterator[tuple[list[int], list[int]]]:
        """Yield the unmatched old and new indexes between each pair of matches that kept their order."""
        if len(self.matches) == min(len(self.old), len(self.new)):
            return
        taken = set(self.matches.values())
        anchors = [(-1, -1), *_longest_ordered_run(self.matches), (len(self.old), len(self.new))]
        for (old_from, new_from), (old_to, new_to) in pairwise(anchors):
            olds = [index for index in range(old_from + 1, old_to) if index not in self.matches]
            news = [index for index in range(new_from + 1, new_to) if index not in taken]
            if olds and news:
                yield olds, news


def _longest_ordered_run(matches: Mapping[int, int]) -> list[tuple[int, int]]:
    """Return the longest run of matches that kept their order (a longest increasing subsequence)."""
    pairs = sorted(matches.items())
    tails: list[int] = []
    lengths = []
    for _, new in pairs:
        length = bisect_left(tails, new)
        tails[length : length + 1] = [new]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]


class Shift:
    """Maps positions before a sync to positions after it.

    `moves` holds the remaining messages from `start` on. Earlier messages did not move.
    """

    def __init__(self, start: int, moves: Mapping[int, int]) -> None:
        self.start = start
        self._moves = moves
        self._old_position = {new: old for old, new in moves.items()}
        in_order = [(start - 1, start - 1), *_longest_ordered_run(moves)]
        self._in_order_old = [old for old, _ in in_order]
        self._in_order_new = [new for _, new in in_order]

    def boundary(self, position: int) -> int:
        """Return the highest new position of a message that was at or before `position`, or -1 if none is left."""
        if position < self.start:
            return position
        return max((new for old, new in self._moves.items() if old <= position), default=self.start - 1)

    def span(self, span: Span) -> Span:
        """Return the range that now holds the span's messages. Ranges that did not overlap still do not."""
        if span.end < self.start:
            return span
        end = self._in_order_new[bisect_right(self._in_order_old, span.end) - 1]
        first = bisect_left(self._in_order_old, span.start)
        if span.start < self.start:
            start = span.start
        elif first < len(self._in_order_old) and self._in_order_old[first] <= span.end:
            start = self._in_order_new[first]
        else:
            start = end + 1
        while self._was_in(span, start - 1):
            start -= 1
        while self._was_in(span, end + 1):
            end += 1
        return Span(start, end)

    def _was_in(self, span: Span, position: int) -> bool:
        return position in self._old_position and self._old_position[position] in span
