"""What a user can choose about the summary, the canon, the recap and the continuity check."""

from typing import Annotated

from pydantic import BaseModel, Field

from lorewright.documented import Documented

Length = Annotated[int, Field(ge=50, le=16_000, description="In tokens.")]


class Summary(Documented, extra="forbid"):
    threshold: int = Field(80, ge=1, le=100)
    """The percentage of the role-play context that unsummarised messages may fill."""
    length: Length = 2000


class Canon(Documented, extra="forbid"):
    automatic: bool | None = None
    """Null means on the hosted preset only."""
    length: Length = 800
    every: int = Field(100, ge=0, le=100_000)
    """The fewest messages between two automatic updates."""


class Recap(BaseModel, extra="forbid"):
    enabled: bool = True
    after_hours: float = Field(4, ge=0, le=100_000)
    length: Length = 300


class Continuity(Documented, extra="forbid"):
    automatic: bool = False
    """Check every reply, at one call each."""
    repair: bool = False


class Narration(Documented, extra="forbid"):
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The role-play model's context, which the extension reports. Null means the memory profile's."""
    summary: Summary = Summary()
    canon: Canon = Canon()
    recap: Recap = Recap()
    continuity: Continuity = Continuity()
