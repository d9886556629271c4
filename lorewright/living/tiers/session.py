"""Session details: smaller points that stay in one chat."""

from lorewright.living.tiers.base import FactType, PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    INTEGER,
    LABELS,
    MESSAGES,
    SECRECY,
    SENTENCE,
    ReplyPart,
    one_of,
)

_TYPES = {
    "detail": FactType("Detail", 205),
    "scene": FactType("Scene", 120, weight=10),
    "revelation": FactType("Revelation", 297),
    "development": FactType("Development", 30, weight=25),
}

SESSION = Tier(
    name="session",
    label="Session details",
    noun="detail",
    about="Finer points that stay in this chat.",
    hue=185,
    shape=Shape.SENTENCES,
    types=_TYPES,
    defaults={"expiry": "session"},
    cap=60,
    part=ReplyPart(
        name="session",
        order=20,
        instruction=(
            "smaller things that matter in this story only. {text, type: detail|scene|revelation|development, "
            "importance, replaces, contradicts, messages}"
        ),
        fields={
            "text": SENTENCE,
            "type": one_of(_TYPES),
            "importance": INTEGER,
            "replaces": LABELS,
            "contradicts": LABELS,
            **SECRECY,
            "messages": MESSAGES,
        },
        parse=lambda item: item.statement(_TYPES, ("session", "scene")),
    ),
    read_while_read_only=True,
    may_be_secret=True,
    mentions_entities=True,
    block=PromptBlock(
        template="Established earlier in this story:\n{{text}}",
        budget=400,
        order=70,
        priority=40,
        retells_messages=True,
        recallable=True,
    ),
    checked_for_continuity=True,
)
