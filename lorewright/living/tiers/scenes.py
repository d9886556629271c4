"""Scenes: a few sentences on each scene."""

from dataclasses import replace

from lorewright.living.tiers.base import PromptBlock, Tier
from lorewright.living.tiers.reply_items import (
    PARAGRAPH,
    PARAGRAPH_LENGTH,
    ReplyPart,
)

_DIVIDED_BY_RULE = ReplyPart(
    name="scenes",
    order=50,
    instruction=(
        "each scene in one to three sentences. If the first goes on from the scene so far, retell the two as "
        "one. {first_message, summary}"
    ),
    fields={"first_message": {"type": "integer"}, "summary": PARAGRAPH},
    parse=lambda item: item.parsed(
        text=item.text("summary", longest=PARAGRAPH_LENGTH), continues=item.value("continues") is True
    ),
)
DIVIDED_BY_MODEL = replace(
    _DIVIDED_BY_RULE,
    instruction=(
        "each scene of the passage in one to three sentences. A new one begins when time, place or company "
        "changes. If the first goes on from the scene so far, retell the two as one and set continues. "
        "{first_message, continues: true|false, summary}"
    ),
    fields={"first_message": {"type": "integer"}, "continues": {"type": "boolean"}, "summary": PARAGRAPH},
)
"""Asked for instead when the settings leave scene breaks to the model."""

SCENES = Tier(
    name="scenes",
    label="Scenes",
    noun="scene",
    about="A few lines on each scene that has ended.",
    hue=130,
    cap=5,
    part=_DIVIDED_BY_RULE,
    read_while_read_only=True,
    may_be_secret=True,
    mentions_entities=True,
    block=PromptBlock(
        template="Earlier scenes, the oldest first:\n{{text}}",
        budget=300,
        order=35,
        depth=None,
        priority=80,
        newest_first=True,
        retells_messages=True,
        recallable=True,
    ),
)
