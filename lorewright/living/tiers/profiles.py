"""Character profiles: how each member and their world stand now."""

from lorewright.living.tiers.base import PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import NAME, SENTENCE, ExtractedItem, RawItem, ReplyPart, Unusable
from lorewright.text.cutting import beginning

PROFILE_FIELDS = ("character_state", "world_state", "relationship_matrix")


def _parse(item: RawItem) -> ExtractedItem:
    parts, why = {}, Unusable()
    for name in PROFILE_FIELDS:
        try:
            parts[name] = item.text(name)
        except Unusable as unusable:
            why = unusable
    if not parts:
        raise why
    return item.parsed(subject="".join(item.names("name")[:1]), fields=parts)


PROFILES = Tier(
    name="profiles",
    label="Character profiles",
    noun="profile",
    about="How each character and their world stand now.",
    hue=220,
    shape=Shape.CARDS,
    required=("subject", "fields"),
    card_fields={"": PROFILE_FIELDS},
    one_per_name=True,
    is_snapshot=True,
    part=ReplyPart(
        name="profiles",
        order=120,
        instruction=(
            'how things now stand for {{characters}}, as far as they know, in a sentence each, or "" if unchanged. '
            "{name, character_state: mood and aims, world_state: the situation, relationship_matrix: how they see the "
            "others}"
        ),
        fields={"name": NAME} | dict.fromkeys(PROFILE_FIELDS, SENTENCE),
        parse=_parse,
    ),
    notes_length=700,
    block=PromptBlock(
        template="How things stand:\n{{text}}",
        budget=400,
        order=40,
        priority=100,
        shorten=beginning,
    ),
)
