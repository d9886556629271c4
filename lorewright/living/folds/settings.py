"""What a user can choose about inline summaries."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from lorewright import limits
from lorewright.documented import Documented
from lorewright.text.strings import Name

FoldSummary = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]
PromptPart = Annotated[str, Field(max_length=100_000)]
Marker = Annotated[str, Field(max_length=1000)]

TO_FIT = -1


class FoldPreset(Documented, extra="forbid"):
    """The prompt of an inline summary: `opening`, the language rule, the history, `middle`, the passage and `closing`.

    `{{user}}` and `{{char}}` are filled in these parts, and never in the story.
    """

    name: Name
    opening: PromptPart = ""
    history: int = Field(TO_FIT, ge=TO_FIT, le=limits.CHAT_MESSAGES)
    """How many earlier messages the model is shown, where a summary counts as one. -1 fills nine tenths of the model's
    context or of `token_threshold`, whichever is less, and of 6,000 tokens while the context is unknown.
    """
    history_start: Marker = "<earlier_story>"
    history_end: Marker = "</earlier_story>"
    middle: PromptPart = ""
    passage_start: Marker = "<passage>"
    passage_end: Marker = "</passage>"
    closing: PromptPart = ""
    max_tokens: int = Field(0, ge=0, le=1_000_000)
    """The most tokens in a summary. 0 means the profile's limit."""
    profile: Name | None = None
    """Null means the default profile."""
    sender: Literal["custom", "user", "character"] = "custom"
    """Who is shown as the sender of all the chat's summaries."""
    sender_name: Name = "Summary"
    auto_scroll: bool = True
    """Whether the chat scrolls to a new summary."""
