"""The rolling summary of the story so far. The `rolling_summary` job writes it."""

from lorewright.living.tiers.base import PromptBlock, Tier
from lorewright.text.cutting import ending

SUMMARY = Tier(
    name="summary",
    label="Summary",
    noun="summary",
    about="The story so far, once it no longer fits in the prompt.",
    hue=70,
    one_per_name=True,
    is_snapshot=True,
    outlives_edits=True,
    block=PromptBlock(
        template="The story so far. Some of it has changed since:\n{{text}}",
        budget=2000,
        order=30,
        depth=None,
        priority=20,
        macro="shortterm",
        shorten=ending,  # the story goes on from the summary's end
        retells_messages=True,
    ),
)
