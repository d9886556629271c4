"""Relationships: how one character feels about another, as descriptors with a magnitude each.

A pair has up to six descriptors, each `low`, `medium` or `high`. A character is not told another's feeling while it
comes from the same message as a secret that is kept from them.
"""

from lorewright.jsontext import JsonObject
from lorewright.living.content import Content
from lorewright.living.tiers.base import Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    MESSAGES,
    NAME,
    ExtractedItem,
    RawItem,
    ReplyPart,
    Unusable,
    list_of,
    one_of,
    string,
)
from lorewright.llm.replies import object_schema

MAGNITUDES = ("low", "medium", "high")
_MOST_DESCRIPTORS = 6
_DESCRIPTOR = object_schema(word=string(30), magnitude=one_of([*MAGNITUDES, "gone"]))


def _parse(item: RawItem) -> ExtractedItem:
    subject, target, felt = item.name("subject"), item.name("target"), {}
    for value in item.values("descriptors"):
        feeling = RawItem(item.part, value if isinstance(value, dict) else {"word": value}, "")
        for word in feeling.names("word"):
            felt[word.lower()] = feeling.choice("magnitude", ("medium", *MAGNITUDES, "gone")).replace("gone", "")
    if not felt or subject.casefold() == target.casefold():
        raise Unusable("It names no feeling of one person for another.")
    return item.parsed(subject=subject, target=target, fields=felt)


def _objection(content: Content) -> str | None:
    is_valid = set(content.fields.values()) <= set(MAGNITUDES)
    return None if is_valid else f"A descriptor's magnitude is one of {', '.join(MAGNITUDES)}."


def _keep_strongest(data: JsonObject) -> JsonObject:
    felt = data.get("fields", {})
    strongest = sorted(felt, key=lambda word: MAGNITUDES.index(felt[word]))[-_MOST_DESCRIPTORS:]
    return data | {"fields": {word: magnitude for word, magnitude in felt.items() if word in strongest}}


RELATIONSHIPS = Tier(
    name="relationships",
    label="Relationships",
    noun="relationship",
    about="How one character feels about another.",
    hue=350,
    shape=Shape.CARDS,
    required=("subject", "target", "fields"),
    objection=_objection,
    trim=_keep_strongest,
    owner=Owner.SUBJECT_OR_TARGET,
    one_per_name=True,
    part=ReplyPart(
        name="relationships",
        order=80,
        instruction=(
            "how one person's feelings for another change or end; the player's only if shown. {subject, target, "
            "descriptors: list of {word: one adjective, magnitude: low|medium|high|gone}, messages}"
        ),
        fields={
            "subject": NAME,
            "target": NAME,
            "descriptors": list_of(_DESCRIPTOR, _MOST_DESCRIPTORS),
            "messages": MESSAGES,
        },
        parse=_parse,
    ),
    notes_length=350,
    block=PromptBlock(
        template="How they feel about each other:\n{{text}}",
        budget=250,
        order=60,
        priority=70,
        newest_first=True,
        recallable=True,
    ),
    checked_for_continuity=True,
)
