"""Making, changing and restoring folds."""

from collections.abc import Sequence

from lorewright.errors import Conflict, Invalid
from lorewright.living.content import Content
from lorewright.living.folds.layout import Fold, refuse_crossing
from lorewright.living.folds.passage import FoldPassage
from lorewright.living.tiers.folds import FOLDS
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span
from lorewright.text.sections import assemble


def require_foldable(folds: Sequence[Fold], span: Span, passage: FoldPassage) -> None:
    refuse_crossing(folds, span)
    if not passage.turns:
        raise Invalid(
            "nothing_to_summarise",
            f"Messages {span} are all hidden, empty or comments." if span else "Its messages have been deleted.",
            "Choose other messages, or unhide these.",
        )


def tokens_of(passage: FoldPassage) -> int:
    return estimate_tokens(assemble(*passage.turns))


def save(writer: FactWriter, passage: FoldPassage, text: str, over: Fold | None, *, from_parts: bool = False) -> str:
    """Save a fold. `from_parts` means that the text was made from inner folds, and goes stale with them."""
    parts = [part.version for part in passage.parts if from_parts]
    content = Content(text=text, extra={"parts": parts, "tokens_before": tokens_of(passage)})
    # Deleted messages stay named, or this version could be placed earlier in the story than the one it replaces.
    read = dict.fromkeys(over.read if over else ()) | passage.read
    return writer.tell(FOLDS, content, read, fact_id=over.id if over else None)


def restore(writer: FactWriter, folds: Sequence[Fold], fold: Fold) -> None:
    """Remove one fold. The folds inside it then replace their own messages again."""
    require_uncovered([other for other in folds if other.id == fold.parent], fold.span)
    writer.delete(fold.fact)


def require_uncovered(around: Sequence[Fold], span: Span) -> None:
    for outer in around:
        if not outer.unsummarised:
            message = f"The summary at {span} lies within the summary of messages {outer.span}."
            raise Conflict("fold_nested", message, "Restore that one first.")
