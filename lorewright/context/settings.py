"""How memory is put into the prompt: how much of each tier, in what words, and where."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from lorewright.context.blocks import BLOCKS, BlockName
from lorewright.documented import Documented
from lorewright.jsontext import merge_patch
from lorewright.library import remember
from lorewright.living.settings import LivingSettings
from lorewright.living.tiers.base import PromptBlock

Tokens = Annotated[int, Field(ge=0, le=1_000_000)]
PromptPosition = Literal["before_prompt", "after_prompt", "in_chat"]
PromptRole = Literal["system", "user", "assistant"]


class Placement(Documented, extra="forbid", frozen=True):
    position: PromptPosition = "after_prompt"
    depth: int = Field(0, ge=0, le=10_000)
    """For `in_chat`, how many messages from the end the block is placed."""
    role: PromptRole = "system"


class BlockChoices(Placement):
    enabled: bool = True
    budget: Tokens
    template: str = Field("", max_length=4000, pattern=r"^[^\x00]*$")
    """The text around `{{text}}`. Empty means the built-in template."""


def _default_choices(block: PromptBlock) -> BlockChoices:
    if block.depth is None:
        return BlockChoices(budget=block.budget)
    return BlockChoices(position="in_chat", depth=block.depth, budget=block.budget)


USUAL = {name: _default_choices(block) for name, block in BLOCKS.items()}
USUAL_BUDGET = remember.USUAL_BUDGET
USUAL_RECENT = 2


class RecallChoices(Documented, extra="forbid", frozen=True):
    passages: int = Field(40, ge=0, le=50)
    """The most passages of old messages, summaries and lorebook entries that one turn recalls."""
    facts: int = Field(40, ge=0, le=50)
    """The most facts and scenes that one turn recalls."""
    min_match: float = Field(0.1, ge=0, le=1)
    """The weakest match that is recalled. One rare word in common is about 0.5."""
    recent_messages: int = Field(USUAL_RECENT, ge=1, le=20)
    """How many recent messages are used to search memory. With 2, the reply before your post counts only a little."""
    assume_visible: int = Field(20, ge=0, le=200_000)
    """How many of the last messages count as still in the prompt when the request does not say."""
    include_hidden: bool | None = None
    """Also recall messages that the user hid. Null leaves them out, and means that the user has not been asked."""
    wait_ms: int = Field(300, ge=0, le=10_000)
    """How long a turn waits for the index or the embeddings. Unless it is set, the first after a start waits longer."""


class Unified(Placement):
    enabled: bool = False


class Injection(Documented, extra="forbid", frozen=True):
    enabled: bool = True
    budget: Tokens = USUAL_BUDGET
    """The token budget for all blocks together. Unless it is set, it is a quarter of the role-play model's context."""
    auto_tune: bool = False
    """Let a block grow past a budget that you have set for it, within the total."""
    tiers: dict[BlockName, BlockChoices] = Field(default_factory=USUAL.copy)
    unified: Unified = Unified()
    force_macros: bool = False
    """Place every block by its macro, for macros in an instruct template, where they cannot be detected."""
    secondhand: Literal["label", "omit", "plain"] = "label"
    """How to treat a fact from a scene that the speaker was not in."""
    include_unaware: bool | None = None
    """Tell the model what the speaker does not know, which spells the secret out to them. Null means no."""
    recall: RecallChoices = RecallChoices()

    def budget_for(self, context_tokens: int | None) -> int:
        if "budget" in self.model_fields_set or context_tokens is None:
            return self.budget
        return remember.budget_for(context_tokens)

    @field_validator("tiers", mode="before")
    @classmethod
    def _over_the_usual(cls, chosen: Any) -> Any:
        usual: dict[str, Any] = {name: choices.model_dump() for name, choices in USUAL.items()}
        return merge_patch(usual, chosen) if isinstance(chosen, dict) else chosen


class Settings(LivingSettings, extra="forbid"):
    """Every setting. A user's changes are checked against this model."""

    context: Injection = Field(default_factory=Injection)
