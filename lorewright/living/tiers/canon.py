"""Each character's canon: their history in prose. The `canon` job writes it."""

from lorewright.living.tiers.base import Owner, PromptBlock, Tier
from lorewright.text.cutting import beginning

CANON = Tier(
    name="canon",
    label="Canon",
    noun="canon",
    about="The character's history, from resolved threads and the main facts.",
    hue=45,
    owner=Owner.EACH_MEMBER,
    one_per_name=True,
    block=PromptBlock(
        template="The history that shaped {{char}}:\n{{text}}",
        budget=800,
        order=10,
        depth=None,
        priority=90,
        shorten=beginning,
    ),
)
