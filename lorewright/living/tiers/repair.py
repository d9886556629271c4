"""The note that steers the next reply back after a contradiction. The `continuity` job writes it."""

from lorewright.living.tiers.base import PromptBlock, Tier
from lorewright.text.cutting import beginning

REPAIR = Tier(
    name="repair",
    label="Continuity note",
    hue=20,
    editable=False,
    one_per_name=True,
    block=PromptBlock(
        template=(
            "The last reply got something wrong. Put it right within the story, without remarking on it:\n{{text}}"
        ),
        budget=200,
        order=130,
        depth=0,
        shorten=beginning,
    ),
    searchable=False,
)
