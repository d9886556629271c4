"""What a user can choose about the summary, the canon, the recap and the continuity check."""

from typing import Annotated

from pydantic import BaseModel, Field

from lorewright.documented import Documented

TokenLength = Annotated[int, Field(ge=50, le=16_000, description="In tokens.")]


class SummarySettings(Documented, extra="forbid"):
    threshold: int = Field(80, ge=1, le=100)
    """The percentage of the role-play context that unsummarised messages may fill."""
    length: TokenLength = 2000


class CanonSettings(Documented, extra="forbid"):
    automatic: bool | None = None
    """Whether the canon is updated automatically. Null means only with the hosted preset."""
    length: TokenLength = 800
    every: int = Field(100, ge=0, le=100_000)
    """The fewest messages between two automatic updates."""


class RecapSettings(BaseModel, extra="forbid"):
    enabled: bool = True
    after_hours: float = Field(4, ge=0, le=100_000)
    length: TokenLength = 300


class ContinuitySettings(Documented, extra="forbid"):
    automatic: bool = False
    """Check every reply automatically. Each check costs one model call."""
    repair: bool = False


class Narration(Documented, extra="forbid"):
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The role-play model's context, which the extension reports. Null means the memory profile's."""
    summary: SummarySettings = SummarySettings()
    canon: CanonSettings = CanonSettings()
    recap: RecapSettings = RecapSettings()
    continuity: ContinuitySettings = ContinuitySettings()
