"""The story's clock: one card, with the number of the day and the time of day.

The story begins on day 1, and extraction counts the days that pass. To correct it, edit the fields `day` and `time`. A
story that never gives a time is told in order, without dates.
"""

from lorewright.jsontext import as_index
from lorewright.living.content import Content
from lorewright.living.tiers.base import Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import INTEGER, NAME, ExtractedItem, RawItem, ReplyPart, Unusable
from lorewright.text.cutting import beginning

LONGEST_STEP = 36_500


def _parse(item: RawItem) -> ExtractedItem:
    days, time = min(as_index(item.value("days_passed")) or 0, LONGEST_STEP), "".join(item.names("time")[:1])
    if not (days or time):
        raise Unusable("It gives no time.")
    return item.parsed(due_day=days, fields={"time": time})


def _wording(content: Content) -> str:
    day = content.fields.get("day")
    return ", ".join(filter(None, (day and f"Day {day}", content.fields.get("time"))))


def _objection(content: Content) -> str | None:
    day = content.fields.get("day", "1")
    return None if day.isascii() and day.isdecimal() and len(day) < 7 else "The day is a whole number, such as 12."


CLOCK = Tier(
    name="clock",
    label="The story's clock",
    noun="time",
    about="The day and the time in the story. Facts and deadlines are dated by it.",
    hue=60,
    shape=Shape.CARDS,
    required=("fields",),
    card_fields={"": ("day", "time")},
    wording=_wording,
    objection=_objection,
    owner=Owner.SHARED,
    one_per_name=True,
    one_per_story=True,
    is_snapshot=True,
    part=ReplyPart(
        name="clock",
        order=56,
        instruction=(
            "each point where story time moves on. {message, days_passed: since the last point, time: of day, and "
            "the date if given}"
        ),
        fields={"message": INTEGER, "days_passed": INTEGER, "time": NAME},
        parse=_parse,
    ),
    on_with=LONG_TERM,
    read_with=LONG_TERM,
    block=PromptBlock(
        template="The time in the story: {{text}}", budget=50, order=94, priority=2, comes_first=True, shorten=beginning
    ),
    searchable=False,
)
