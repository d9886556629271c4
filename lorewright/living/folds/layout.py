"""Where each fold lies in the chat as it is now, how folds nest, and which of them the prompt gets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from lorewright.chats.sources import MessageHashes
from lorewright.errors import Invalid
from lorewright.living.facts import Fact, Verb
from lorewright.living.versions import fold_version
from lorewright.ranges import Span


class MessagePosition(NamedTuple):
    """The message at one position, without its text."""

    id: int
    position: int
    hash: str
    is_story: bool
    hidden: bool


@dataclass(frozen=True)
class Fold:
    fact: Fact
    span: Span
    changed: tuple[int, ...]
    """The positions of its messages that have been reworded since it was written."""
    unsummarised: tuple[int, ...]
    """The positions in the fold that the summary does not cover, and that the prompt would lose."""
    parts_changed: bool = False
    """Whether an inner summary that the fold was made from is changed, removed or stale."""
    parent: str | None = None
    in_use: bool = False

    @property
    def id(self) -> str:
        return self.fact.id

    @property
    def text(self) -> str:
        return self.fact.content.text

    @property
    def read(self) -> MessageHashes:
        return read_by(self.fact)

    @property
    def version(self) -> str:
        return fold_version(self.fact)

    @property
    def stale(self) -> bool:
        return self.fact.stale or self.parts_changed or bool(self.unsummarised)

    @property
    def trouble(self) -> str | None:
        """The reason why the fold is stale, worded for the user."""
        if self.unsummarised:
            return f"It is not in use, because it does not cover {_named(self.unsummarised)}."
        if self.changed:
            return f"It was written before {_named(self.changed)} changed."
        if self.fact.stale:
            return "Some of its messages have been deleted."
        return "A summary that it was made from has changed or is out of date." if self.parts_changed else None


def read_by(fact: Fact) -> MessageHashes:
    """Return the source messages of the fold's latest version. Each version lists all of them."""
    return next(revision.read for revision in reversed(fact.evidence) if revision.verb is Verb.TELL)


def lay_out(facts: Iterable[Fact], messages: Iterable[MessagePosition]) -> list[Fold]:
    """Place the folds in story order, outer ones first. `messages` must cover the first to last folded message."""
    by_id = {message.id: message for message in messages}
    by_position = {message.position: message for message in by_id.values()}
    placed = [fold for fact in facts if (fold := _place(fact, by_id, by_position))]
    # Deletions can leave two folds with one range. The later is then the outer one.
    placed.sort(key=lambda fold: (fold.span.start, -fold.span.end, -fold.fact.first.id))
    placed = _with_parts_checked(placed)
    used = {fold.id for fold in outermost(placed)}
    folds: list[Fold] = []
    around: list[Fold] = []
    for fold in placed:
        while around and not holds(around[-1].span, fold.span):
            around.pop()
        folds.append(replace(fold, parent=around[-1].id if around else None, in_use=fold.id in used))
        around.append(fold)
    return folds


def outermost(folds: Iterable[Fold]) -> list[Fold]:
    """Return the outermost of folds in layout order. A fold with unsummarised messages is skipped."""
    chosen: list[Fold] = []
    for fold in folds:
        if not fold.unsummarised and (not chosen or fold.span.start > chosen[-1].span.end):
            chosen.append(fold)
    return chosen


def exactly_at(folds: Iterable[Fold], span: Span) -> Fold | None:
    return next((fold for fold in folds if fold.span == span), None)


def holds(outer: Span, inner: Span) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def refuse_crossing(folds: Iterable[Fold], span: Span) -> None:
    for other in (fold.span for fold in folds):
        if other.start <= span.end and span.start <= other.end and not (holds(span, other) or holds(other, span)):
            both = Span(min(span.start, other.start), max(span.end, other.end))
            raise Invalid(
                "fold_overlap",
                f"Messages {span} cut through the summary of messages {other}.",
                f"Take it in whole with {both}, leave it out, or restore it first.",
            )


def _place(fact: Fact, by_id: Mapping[int, MessagePosition], by_position: Mapping[int, MessagePosition]) -> Fold | None:
    read = read_by(fact)
    own = [by_id[id_] for id_ in read if id_ in by_id]
    if not any(read[message.id] for message in own):
        return None
    span = Span(min(message.position for message in own), max(message.position for message in own))
    within = [by_position[position] for position in range(span.start, span.end + 1)]
    changed = (message.position for message in within if read.get(message.id) not in (None, message.hash))
    unread = (message for message in within if not (message.hidden or read.get(message.id)))
    unsummarised = (message.position for message in unread if message.is_story or message.id not in read)
    return Fold(fact, span, tuple(changed), tuple(unsummarised))


def _with_parts_checked(folds: list[Fold]) -> list[Fold]:
    """Mark folds whose parts changed. Inner folds are checked first, so that staleness spreads outwards."""
    valid: set[str] = set()
    checked = []
    for fold in reversed(folds):
        parts = fold.fact.content.extra.get("parts", ())
        checked.append(fold if valid.issuperset(parts) else replace(fold, parts_changed=True))
        if not checked[-1].stale:
            valid.add(fold.version)
    return checked[::-1]


def _named(positions: tuple[int, ...]) -> str:
    more = f" and {len(positions) - 1} more" if positions[1:] else ""
    return f"message {positions[0]}{more}"
