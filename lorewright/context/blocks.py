"""The blocks that memory adds to a prompt: one for each tier that declares one, and those that a turn fills."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import PromptBlock


class TurnBlock(NamedTuple):
    """A prompt block that is filled for each turn and belongs to no tier."""

    label: str
    hue: int
    block: PromptBlock


TURN_BLOCKS = {
    "pinned": TurnBlock("Pinned", 0, PromptBlock(template="Keep in mind:\n{{text}}", budget=600, order=62)),
    "newer": TurnBlock(
        "Newer and private facts",
        265,
        PromptBlock(template="{{char}} also knows:\n{{text}}", budget=600, order=65),
    ),
    "recalled": TurnBlock(
        "Recalled passages",
        160,
        PromptBlock(
            template="From further back, in case it bears on this turn. Quotes show how things stood then:\n{{text}}",
            budget=1100,
            order=110,
        ),
    ),
    "triggered": TurnBlock(
        "Triggered facts",
        330,
        PromptBlock(template="This turn brings to mind:\n{{text}}", budget=150, order=120),
    ),
}
_DECLARED = {name: tier.block for name, tier in TIERS.items() if tier.block} | {
    name: each.block for name, each in TURN_BLOCKS.items()
}
BLOCKS: dict[str, PromptBlock] = dict(sorted(_DECLARED.items(), key=lambda item: item[1].order))
"""The blocks by name, in the order of the prompt."""
ALWAYS_ON = sorted((name for name in BLOCKS if BLOCKS[name].priority), key=lambda name: BLOCKS[name].priority or 0)
"""The blocks that do not depend on the turn. When the budget is tight, the earlier ones get what is left over."""
IN_THE_HEAD = [name for name, block in BLOCKS.items() if block.depth is None]

if TYPE_CHECKING:
    BlockName = str
else:
    BlockName = Literal[tuple(BLOCKS)]
