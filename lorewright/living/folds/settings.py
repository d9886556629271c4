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
    name: Name
    opening: PromptPart = ""
    history: int = Field(TO_FIT, ge=TO_FIT, le=limits.CHAT_MESSAGES)
    """How many earlier messages the model is shown. -1 is as many as fit."""
    history_start: Marker = "<earlier_story>"
    history_end: Marker = "</earlier_story>"
    middle: PromptPart = ""
    passage_start: Marker = "<passage>"
    passage_end: Marker = "</passage>"
    closing: PromptPart = ""
    max_tokens: int = Field(0, ge=0, le=1_000_000)
    """The most tokens in a summary. 0 means the profile's limit."""
    profile: Name | None = None
    sender: Literal["custom", "user", "character"] = "custom"
    sender_name: Name = "Summary"
    auto_scroll: bool = True
