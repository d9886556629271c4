"""Perspectives and secrets: what one character knows, suspects, has wrong, has missed or hides.

Telling a secret adds the hearer to its audience, and ends the hiding from them and their false belief about it. Words
said aloud are known to whoever was there and answered, unless the message tells of a whisper, a thought or being alone.
Those who do not know a secret keep the open fact that it replaced. Something that is hidden from someone outside the
cast is kept from no member, unless it is done alone or only thought. A card that only narrates knows what the
characters without a card know. A character is not told that their own belief is false.
"""

from lorewright.living.content import Content
from lorewright.living.tiers.base import FactType, Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    LABELS,
    MESSAGES,
    NAME,
    SENTENCE,
    ExtractedItem,
    RawItem,
    ReplyPart,
    one_of,
)

_TYPES = {
    "knows": FactType("Knows", 145),
    "suspects": FactType("Suspects", 70),
    "believes": FactType("Wrongly believes", 25, spoiler=True),
    "unaware": FactType("Does not know", 250, spoiler=True),
    "hiding": FactType("Hiding", 305, spoiler=True),
}


def _wording(content: Content) -> str:
    if content.fields or content.type not in _TYPES or not content.subject:
        return content.wording
    if content.type == "hiding":
        return f"{content.subject} is hiding{content.target and f' from {content.target}'}: {content.text}"
    return f"{content.subject} {_TYPES[content.type].label.lower()}: {content.text}"


def as_the_believer_sees_it(content: Content) -> str:
    """A false belief, for the believer's own prompt. Calling it false there would tell them the truth."""
    return f"{content.subject} believes: {content.text}"


def _parse(item: RawItem) -> ExtractedItem:
    tag = item.choice("tag", _TYPES, required=True)
    target = "".join(item.names("hidden_from", "target")[:1]) if tag == "hiding" else ""
    subject = item.name("subject")
    return item.parsed(subject=subject, type=tag, text=item.text(), target=target, replaces=item.labels("replaces"))


KNOWLEDGE = Tier(
    name="knowledge",
    label="Perspectives & Secrets",
    noun="perspective",
    about="What each character knows, suspects, has wrong, has missed or hides.",
    hue=280,
    shape=Shape.SENTENCES,
    required=("subject", "text"),
    types=_TYPES,
    wording=_wording,
    owner=Owner.SUBJECT,
    part=ReplyPart(
        name="knowledge",
        order=90,
        instruction=(
            'where people\'s knowledge differs. "believes" is for a false belief. {subject, tag: '
            'knows|suspects|believes|unaware|hiding, text: the matter itself, hidden_from: a name or "", replaces, '
            "messages}"
        ),
        fields={
            "subject": NAME,
            "tag": one_of(_TYPES),
            "text": SENTENCE,
            "hidden_from": NAME,
            "replaces": LABELS,
            "messages": MESSAGES,
        },
        parse=_parse,
    ),
    suits_small_models=False,
    block=PromptBlock(
        template="Private to {{char}}. Let it guide what they say, and do not recite it:\n{{text}}",
        budget=300,
        order=90,
        priority=30,
        macro="epistemic",
        recallable=True,
    ),
    checked_for_continuity=True,
)
