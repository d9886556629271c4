"""What a user can choose about the summary, the canon, the recap and the continuity check."""

from typing import Annotated

from pydantic import Field

from lorewright.documented import Documented

TokenLength = Annotated[int, Field(ge=50, le=16_000, description="In tokens.")]


class SummarySettings(Documented, extra="forbid"):
    """The rolling summary. Its length is lowered to a sixth of the memory model's context."""

    threshold: int = Field(80, ge=1, le=100)
    """The percentage of the role-play context that unsummarised messages may fill. With `remember` on, the summary
    follows the scene memories instead.
    """
    length: TokenLength = 2000


class CanonSettings(Documented, extra="forbid"):
    automatic: bool | None = None
    """Whether the canon is updated when a thread is resolved or a fact in it ends. Null means only with the hosted
    preset.
    """
    length: TokenLength = 800
    every: int = Field(100, ge=0, le=100_000)
    """The fewest messages between two automatic updates."""


class RecapSettings(Documented, extra="forbid"):
    enabled: bool = True
    """Whether a recap ever falls due. The job runs either way."""
    after_hours: float = Field(4, ge=0, le=100_000)
    """How long you must have been away."""
    length: TokenLength = 300


class ContinuitySettings(Documented, extra="forbid"):
    automatic: bool = False
    """Check every reply automatically. Each check costs one model call."""
    repair: bool = False
    """Whether a conflict leaves a note in the prompt, for the next reply and its swipes only. The note goes if the
    checked reply is edited, swiped or found clean.
    """


class Narration(Documented, extra="forbid"):
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The role-play model's context, which the extension reports. Null means the memory profile's, or else 16,000."""
    summary: SummarySettings = SummarySettings()
    canon: CanonSettings = CanonSettings()
    recap: RecapSettings = RecapSettings()
    continuity: ContinuitySettings = ContinuitySettings()
