"""Long-term facts: what is remembered through all of a story's chats."""

import re

from lorewright.living.tiers.base import FactType, Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    INTEGER,
    LABELS,
    MESSAGES,
    NAMES,
    SECRECY,
    SENTENCE,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
    one_of,
)

_TYPES = {
    "fact": FactType("Fact", 250, weight=25),
    "relationship": FactType("Relationship", 345, weight=50),
    "preference": FactType("Preference", 160),
    "event": FactType("Event", 75),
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
    about="What is remembered through all the story's chats.",
    hue=250,
    shape=Shape.SENTENCES,
    types=_TYPES,
    owner=Owner.AUDIENCE,
    cap=100,
    part=ReplyPart(
        name="long_term",
        order=10,
        instruction=(
            "what should still be known in later stories. {text, type: fact|relationship|preference|event, "
            "importance: 1 (colour) to 3 (central), expiry: scene|session|permanent, entities: who and what, replaces, "
            "contradicts, messages}"
        ),
        fields={
            "text": SENTENCE,
            "type": one_of(_TYPES),
            "importance": INTEGER,
            "expiry": one_of(_EXPIRIES),
            "entities": NAMES,
            "replaces": LABELS,
            "contradicts": LABELS,
            **SECRECY,
            "messages": MESSAGES,
        },
        parse=_parse,
    ),
    may_be_secret=True,
    mentions_entities=True,
    block=PromptBlock(
        template="What {{char}} remembers:\n{{text}}",
        budget=850,
        order=20,
        depth=None,
        priority=10,
        macro="longterm",
        recallable=True,
    ),
    checked_for_continuity=True,
)
