"""Deadlines: what is set for a day on the story's clock, so that a prompt can say how far off it is.

A deadline is left out once it is more than three days past.
"""

from lorewright.jsontext import as_index
from lorewright.living.tiers.base import Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.clock import LONGEST_STEP
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import (
    INTEGER,
    LABELS,
    SECRECY,
    SENTENCE,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
)


def _parse(item: RawItem) -> ExtractedItem:
    if (days := as_index(item.value("in_days"))) is None or days > LONGEST_STEP:
        raise Unusable("It gives no number of days.")
    return item.parsed(
        text=item.text(), due_day=days, importance=3, replaces=item.labels("replaces"), secret_to=item.knowers()
    )


DEADLINES = Tier(
    name="deadlines",
    label="Deadlines",
    noun="deadline",
    about="What is set for a day on the story's clock.",
    hue=25,
    shape=Shape.SENTENCES,
    required=("text", "due_day"),
    owner=Owner.SHARED,
    part=ReplyPart(
        name="deadlines",
        order=58,
        instruction="what is set for a coming day. No text may count days. {text, in_days, replaces, message}",
        fields={"text": SENTENCE, "in_days": INTEGER, "replaces": LABELS, **SECRECY, "message": INTEGER},
        parse=_parse,
    ),
    on_with=LONG_TERM,
    read_with=LONG_TERM,
    may_be_secret=True,
    block=PromptBlock(
        template="Deadlines:\n{{text}}", budget=150, order=96, priority=3, comes_first=True, recallable=True
    ),
)
