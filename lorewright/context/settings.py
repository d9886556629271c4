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
    """Whether the block stands before the main prompt, after it, or in the chat."""
    depth: int = Field(0, ge=0, le=10_000)
    """For `in_chat`, how many messages from the end the block is placed."""
    role: PromptRole = "system"
    """The role of the message that holds the block."""


class BlockChoices(Placement):
    """The settings of one block. Each block has its own default place and budget.

    A block of the head that you change, or place by a macro, is not split between the head and the tail.
    """

    enabled: bool = True
    """Whether the block is sent. With living memory off, a chat without facts recalls nothing unless you set this for
    `recalled` on that chat.
    """
    budget: Tokens
    """The block's tokens. A budget that you set is never exceeded, unless `auto_tune` is on."""
    template: str = Field("", max_length=4000, pattern=r"^[^\x00]*$")
    """The text around `{{text}}`. Empty means the built-in template. It may use `{{char}}` and `{{user}}`, and Smart
    Memory's `{{memories}}` and the like stand for `{{text}}`.
    """


def _default_choices(block: PromptBlock) -> BlockChoices:
    if block.depth is None:
        return BlockChoices(budget=block.budget)
    return BlockChoices(position="in_chat", depth=block.depth, budget=block.budget)


USUAL = {name: _default_choices(block) for name, block in BLOCKS.items()}
USUAL_BUDGET = remember.USUAL_BUDGET
USUAL_RECENT = 2


class RecallChoices(Documented, extra="forbid", frozen=True):
    """What a turn recalls from the parts of the story that have left the prompt.

    Each sentence of the post is a query of its own, in up to 20 runs. A name also finds its aliases, and a pronoun in a
    short sentence stands for the nearest person or thing of the last five messages. A greeting, an assent or a stock
    gesture recalls nothing; those word lists are fullest for the stemmed languages, Chinese and Japanese. A long text
    is cut to the 600 characters that match.

    Recall leaves out what the prompt says already, secrets that are kept from the speaker, and sentences about a fact
    that has ended, whose successor comes instead. A group member recalls only messages that they said, answered, or
    spoke on both sides of within 12 messages of one scene. Trackers, your own lore, and entries that are disabled,
    constant or activated by their keywords are never recalled. Earlier chats give no session details, no facts that
    expire, and no messages whose facts you deleted or that came before a Fresh Start.
    """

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
    """How long a turn waits for the index, and then for the embeddings, before keywords alone choose. Unless it is set,
    a chat's first turn after a start waits up to 30 s for the index and 2 s for the embedding model.
    """


class Unified(Placement):
    enabled: bool = False
    """Whether one block, `unified`, holds all tiers, with the most lasting first."""


class Injection(Documented, extra="forbid", frozen=True):
    enabled: bool = True
    """Whether memory adds any block to the prompt."""
    budget: Tokens = USUAL_BUDGET
    """The tokens for all blocks together. Unless it is set, it is a quarter of the role-play model's context, from 300
    to 8,000. Above 4,000, the blocks' budgets grow with it. The extension never gives memory more than half of
    SillyTavern's prompt.

    Pinned lines, wishes, the clock and deadlines come first. The other blocks share the total in proportion to their
    budgets, and a fifth waits for what the turn recalls. What is left goes to important items beyond their block's
    budget: facts of importance 3, your own words, knowledge, the cast's state, deadlines, the story so far and up to
    four well-matching facts. While a tier has archived nothing, importance 2 is enough, so a short story is told whole.
    """
    auto_tune: bool = False
    """Let a block grow past a budget that you have set for it, within the total."""
    tiers: dict[BlockName, BlockChoices] = Field(default_factory=USUAL.copy)
    unified: Unified = Unified()
    force_macros: bool = False
    """Place every block by its macro, for macros in an instruct template, where they cannot be detected. A block
    without a macro is then left out, except `recalled`, `triggered` and `repair`.
    """
    secondhand: Literal["label", "omit", "plain"] = "label"
    """How to treat a fact from a scene that the speaker was not in. `label` prefixes "Heard from others, not
    witnessed:".
    """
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
