"""The request and response models for a turn's context."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from lorewright import limits
from lorewright.context.blocks import BlockName
from lorewright.context.indexer import IndexStatus
from lorewright.context.settings import Placement
from lorewright.documented import Documented
from lorewright.text.strings import Name

BlockSlot = BlockName | Literal["unified"]

REASONS = {
    "always_on": "It is among the most valuable of its kind.",
    "pinned": "You pinned it.",
    "story_so_far": "It tells of messages that have left the prompt.",
    "said": "The prompt says this already.",
    "shortened": "It was cut to fit the budget.",
    "triggered": "The turn mentions {}.",
    "similar": "It resembles what the turn is about.",
    "replaces": "It replaced something that the turn is about.",
    "repair": "The last reply contradicted what is known.",
    "over_budget": "More valuable items used up the budget.",
    "in_prompt": "The messages that it comes from are still in the prompt.",
    "not_known": "The speaker may not know it.",
    "ended": "It is no longer true.",
    "overtaken": "A later fact or state card says otherwise.",
    "secondhand": "The speaker was not there, and secondhand facts are left out.",
    "unaware": "What the speaker does not know is left out.",
    "not_involved": "It is between others, and waits until the turn mentions one of them.",
}


class ContextRequest(Documented, extra="forbid"):
    speaker: Name | None = None
    """Who is about to reply: an avatar file, a store's key or a name."""
    budget: int | None = Field(None, ge=0, le=limits.INTEGER)
    """The token budget for all blocks together. It overrides the setting."""
    context_tokens: int | None = Field(None, ge=1, le=limits.INTEGER)
    """The tokens that this prompt may have. The usual budget follows from it, and a set one is kept to half of it."""
    visible_from: int | None = Field(None, ge=0, le=limits.INTEGER)
    """The first message that the prompt still holds."""
    swiping: bool | None = None
    """Whether the last message is being written again."""
    macros: list[BlockSlot] = Field([], max_length=100)
    """The blocks whose macro is in the card."""
    recall: bool = True
    """False leaves out what the turn would bring to mind, and keeps the rest, such as the story so far."""
    explain: bool = False
    sources: bool = False
    """Whether to give each block's `sections` and the `facts_version`, for a client that saves the context."""
    record: bool = True
    """Whether this counts as the chat's last turn."""


class ContextItem(BaseModel):
    tier: BlockName
    text: str
    tokens: int
    included: bool
    reason: str
    why: str
    fact: str | None = None
    position: int | None = None
    match: float | None = None
    spoiler: bool = False
    withheld: bool = False


class ToldEntry(BaseModel):
    book: str
    uid: int


class ItemSource(BaseModel):
    line: str
    entry: ToldEntry | None = Field(None, description="The lorebook entry that it retells.")
    fact: str | None
    mark: str | None = Field(description="A hash of the fact as it is now, for `POST /context/check`.")
    messages: list[tuple[int, int]] = Field(description="The first and last position of each range that it rests on.")


class Section(BaseModel):
    """One tier's part of a block: `before`, the items' lines, and `after`."""

    tier: BlockName
    before: str
    after: str
    items: list[ItemSource]


class Block(Placement):
    tier: BlockSlot
    text: str
    tokens: int
    always_on: bool
    """Whether the block does not depend on what was just said."""
    macro: bool
    """Whether the block is placed by its macro. If so, do not inject it as well."""
    sections: list[Section] = []
    spoiler: bool = False
    withheld: bool = False


class BlockUsage(BaseModel):
    tier: BlockName
    tokens: int
    budget: int
    dropped_tokens: int
    dropped_items: int


class FoldText(BaseModel):
    start: int
    end: int
    text: str
    stale: bool


class HeadView(BaseModel):
    tokens: int = Field(0, description="Of the blocks above the chat history.")
    changed: str | None = Field(None, description="Why they differ from the last turn's. Null if they do not.")
    why: str = ""


class Context(BaseModel):
    blocks: list[Block]
    folds: list[FoldText]
    speaker: str | None
    tokens: int
    budget: int
    message_count: int
    at: datetime
    usage: list[BlockUsage]
    index: IndexStatus
    items: list[ContextItem]
    facts_version: str | None = None
    head: HeadView = HeadView()
    told_entries: list[ToldEntry] = Field(
        [], description="Lorebook entries that the blocks tell whole, and that need not be inserted."
    )
    why_no_recall: str | None = None
    hidden_left_out: int = Field(
        0, description="Messages that the user hid, while `recall.include_hidden` is undecided."
    )
    speakers: list[str] = Field([], description="For the last turn: all who have had one, the latest first.")

    def without_sources(self) -> Self:
        blocks = [block.model_copy(update={"sections": []}) for block in self.blocks]
        return self.model_copy(update={"blocks": blocks, "facts_version": None})

    def without_spoilers(self) -> Self:
        blank = {"text": "", "withheld": True}
        blocks = [block.model_copy(update=blank) if block.spoiler else block for block in self.blocks]
        items = [item.model_copy(update=blank | {"why": ""}) if item.spoiler else item for item in self.items]
        return self.model_copy(update={"blocks": blocks, "items": items})
