"""Reading the chat for a summary: the passage itself, and the story before it."""

from collections.abc import Iterator, Sequence

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.living.folds.layout import Fold, holds, outermost
from lorewright.living.folds.originals import originals_of
from lorewright.living.folds.passage import FoldPassage
from lorewright.ranges import Span

_PAGE = 100


def at(tx: Tx, chat: Chat, folds: Sequence[Fold], span: Span) -> FoldPassage:
    messages = chats.messages(tx, chat, span)
    parts = _valid_within([fold for fold in folds if fold.span != span], span)
    return FoldPassage(messages, parts, originals_of(messages[0]) if len(messages) == 1 else ())


def turns_before(tx: Tx, chat: Chat, folds: Sequence[Fold], position: int) -> Iterator[str]:
    """Yield the turns before `position`, newest first, loading them lazily. A fold is one turn."""
    parts = _valid_within(folds, Span(0, position - 1))
    while position > 0:
        start = max(0, position - _PAGE)
        on_page = [part for part in parts if part.span.start < position and part.span.end >= start]
        start = min([start, *(part.span.start for part in on_page)])
        yield from reversed(FoldPassage(chats.messages(tx, chat, Span(start, position - 1)), on_page).turns)
        position = start


def _valid_within(folds: Sequence[Fold], span: Span) -> list[Fold]:
    """Return the outermost folds in `span` that are not stale, so that a stale fold's errors do not spread."""
    return outermost(fold for fold in folds if holds(span, fold.span) and not fold.stale)
