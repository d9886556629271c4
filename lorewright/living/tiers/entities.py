"""Entities: the type and the aliases of each person, place or thing that the facts mention."""

from lorewright.living.tiers.base import FactType, Owner, Tier
from lorewright.living.tiers.reply_items import NAME, NAMES, ReplyPart, one_of

_TYPES = {
    "unknown": FactType("Unknown"),
    "character": FactType("Character", 55),
    "object": FactType("Object", 110),
    "place": FactType("Place", 165),
    "faction": FactType("Faction", 355),
    "concept": FactType("Concept", 290),
    "narrator": FactType("Narrator", 230),
}

ENTITIES = Tier(
    name="entities",
    label="Entities",
    noun="entity",
    about="The people, places and things that the facts mention.",
    required=("subject",),
    types=_TYPES,
    owner=Owner.SHARED,
    one_per_name=True,
    part=ReplyPart(
        name="entities",
        order=100,
        instruction=(
            "new or renamed people, places and things, and a speaker who only narrates. {name, type: "
            "character|place|object|faction|concept|narrator, aliases}"
        ),
        fields={"name": NAME, "type": one_of(list(_TYPES)[1:]), "aliases": NAMES},
        parse=lambda item: item.parsed(
            subject=item.name("name", "text"), type=item.choice("type", _TYPES), aliases=item.names("aliases")
        ),
    ),
    notes_length=200,
    searchable=False,  # a bare name is a poor hit, and may be a spoiler
)
