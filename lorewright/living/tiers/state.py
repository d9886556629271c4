"""The State Ledger: one card for each entity, saying where it is and in what state.

Where a card and a fact disagree about a place, an injury or a condition, only the later is told. Without a link from
the model, this is recognised by shared words and by some English phrases.
"""

from lorewright.living.tiers.base import PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    MESSAGES,
    NAME,
    SENTENCE,
    SENTENCE_LENGTH,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
    is_padding,
    string,
)
from lorewright.text.strings import well_formed

_CARDS = {
    "character": ("location", "injuries", "outfit", "mood", "goal", "carrying"),
    "object": ("owner", "location", "condition", "status"),
    "place": ("occupants", "hazards", "control", "damage", "access"),
    "faction": ("leadership", "goal", "alliances", "hostility"),
}
_FIELDS = list(dict.fromkeys(name for names in _CARDS.values() for name in names))
_NOTHING = ("", "none", "nothing", "nobody")


def _parse(item: RawItem) -> ExtractedItem:
    name, which = item.name("name"), item.choice("field", _FIELDS, required=True)
    given = (str(each) if type(each) is int else well_formed(each) for each in item.values("value"))
    value = ", ".join(" ".join(each.split()) for each in given)
    is_a_code = which == "access" and value.isdecimal()
    if value.lower().rstrip(".") in _NOTHING:
        value = ""
    elif (is_padding(value.rstrip(".")) and not is_a_code) or value == which or len(value) >= SENTENCE_LENGTH:
        raise Unusable("Its value is only padding.")
    return item.parsed(subject=name, fields={which: value})


STATE = Tier(
    name="state",
    label="State Ledger",
    noun="state card",
    about="Where everyone and everything is, and in what state.",
    hue=100,
    shape=Shape.CARDS,
    required=("subject",),
    card_fields=_CARDS,
    one_per_name=True,
    is_snapshot=True,
    part=ReplyPart(
        name="state",
        order=110,
        instruction=(
            "what has visibly changed. An empty value clears a field. {name, field, value, messages}. Fields of a "
        )
        + "; ".join(f"{type_}: {', '.join(names)}" for type_, names in _CARDS.items()),
        fields={"name": NAME, "field": string(max(map(len, _FIELDS))), "value": SENTENCE, "messages": MESSAGES},
        parse=_parse,
    ),
    suits_small_models=False,
    read_while_read_only=True,
    may_be_secret=True,
    block=PromptBlock(
        template="As last seen, unless the latest messages say otherwise:\n{{text}}",
        budget=300,
        order=100,
        priority=60,
        macro="stateledger",
        newest_first=True,
        recallable=True,
    ),
    checked_for_continuity=True,
)
