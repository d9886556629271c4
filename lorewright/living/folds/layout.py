"""Where each fold lies in the chat as it is now, how folds nest, and which of them the prompt gets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from lorewright.errors import Invalid
from lorewright.jsontext import digest
from lorewright.living.facts import Fact, MessageHashes, Verb
from lorewright.ranges import Span


class MessagePosition(NamedTuple):
    """What stands at one position, without its text."""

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
    strangers: tuple[int, ...]
    """Positions within it that the prompt would lose although the summary knows nothing of them."""
    parts_changed: bool = False
    """A summary that it was made from has been changed or taken away, or is stale itself."""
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
        return digest(self.id, self.text)

    @property
    def stale(self) -> bool:
        return self.fact.stale or self.parts_changed or bool(self.strangers)

    @property
    def trouble(self) -> str | None:
        """Why it is stale, for the user."""
        if self.strangers:
            return f"It is not in use, because it does not cover {_named(self.strangers)}."
        if self.changed:
            return f"It was written before {_named(self.changed)} changed."
        if self.fact.stale:
            return "Some of its messages have been deleted."
        return "A summary that it was made from has changed or is out of date." if self.parts_changed else None


def read_by(fact: Fact) -> MessageHashes:
    """Each new telling of a fold replaces the one before, and names all its messages again."""
    return next(revision.read for revision in reversed(fact.evidence) if revision.verb is Verb.TELL)


def lay_out(facts: Iterable[Fact], seats: Iterable[MessagePosition]) -> list[Fold]:
    """In story order, each before those within it. `seats` reach from the first folded message to the last."""
    by_id = {seat.id: seat for seat in seats}
    by_position = {seat.position: seat for seat in by_id.values()}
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
    """Of folds in layout order, those that stand in for their messages. One with a stranger in it gives way."""
    chosen: list[Fold] = []
    for fold in folds:
        if not fold.strangers and (not chosen or fold.span.start > chosen[-1].span.end):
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
    if not any(read[seat.id] for seat in own):
        return None
    span = Span(min(seat.position for seat in own), max(seat.position for seat in own))
    within = [by_position[position] for position in range(span.start, span.end + 1)]
    changed = (seat.position for seat in within if read.get(seat.id) not in (None, seat.hash))
    unread = (seat for seat in within if not (seat.hidden or read.get(seat.id)))
    strangers = (seat.position for seat in unread if seat.is_story or seat.id not in read)
    return Fold(fact, span, tuple(changed), tuple(strangers))


def _with_parts_checked(folds: list[Fold]) -> list[Fold]:
    """From the inside out, so that staleness spreads to whatever rests on it."""
    sound: set[str] = set()
    checked = []
    for fold in reversed(folds):
        parts = fold.fact.content.extra.get("parts", ())
        checked.append(fold if sound.issuperset(parts) else replace(fold, parts_changed=True))
        if not checked[-1].stale:
            sound.add(fold.version)
    return checked[::-1]


def _named(positions: tuple[int, ...]) -> str:
    more = f" and {len(positions) - 1} more" if positions[1:] else ""
    return f"message {positions[0]}{more}"
