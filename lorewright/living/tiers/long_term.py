"""Long-term facts: what a character remembers in every chat."""

import re

from lorewright.living.tiers.base import ItemType, Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    IMPORTANCE,
    LABELS,
    MESSAGES,
    NAMES,
    SENTENCE,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
    one_of,
)

_TYPES = {
    "fact": ItemType("Fact", 250, weight=25),
    "relationship": ItemType("Relationship", 350, weight=50),
    "preference": ItemType("Preference", 145),
    "event": ItemType("Event", 70),
}
_EXPIRIES = ("permanent", "session", "scene")
_HEDGED = re.compile(
    r"^(?:maybe|perhaps|possibly|it seems|it is (?:possible|unclear))\b|\b(?:may|might) (?:be|have)\b", re.I
)


def _parse(item: RawItem) -> ExtractedItem:
    if _HEDGED.search(item.text()):
        raise Unusable("It is a guess.")
    return item.statement(_TYPES, _EXPIRIES)


LONG_TERM = Tier(
    name="long_term",
    label="Long-term facts",
    noun="fact",
    about="What the character remembers in every chat.",
    hue=250,
    shape=Shape.SENTENCES,
    types=_TYPES,
    owner=Owner.EACH_MEMBER,
    cap=100,
    part=ReplyPart(
        name="long_term",
        order=10,
        instruction=(
            "what should still be known in later stories. {text, type: fact|relationship|preference|event, "
            "importance: 1 (colour) to 3 (central), expiry: scene|session|permanent, entities: who and what it is"
            " about, replaces: notes that it makes untrue from now on, contradicts: notes that it cannot be"
            " squared with, messages}"
        ),
        fields={
            "text": SENTENCE,
            "type": one_of(_TYPES),
            "importance": IMPORTANCE,
            "expiry": one_of(_EXPIRIES),
            "entities": NAMES,
            "replaces": LABELS,
            "contradicts": LABELS,
            "only_known_to": NAMES,
            "messages": MESSAGES,
        },
        parse=_parse,
    ),
    may_be_secret=True,
    mentions_entities=True,
    block=PromptBlock(
        template="What {{char}} remembers:\n{{text}}",
        budget=500,
        order=20,
        priority=10,
        macro="longterm",
        recallable=True,
    ),
    checked_for_continuity=True,
)
