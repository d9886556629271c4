"""What a model says that a passage adds to the records, once its reply has been read and checked."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel

from lorewright.living.content import Content
from lorewright.living.tiers import Tier


class Part(StrEnum):
    """The lists in a reply."""

    LONG_TERM = "long_term"
    SESSION = "session"
    CONFIRMS = "confirms"
    MERGES = "merges"
    SCENES = "scenes"
    ARCS = "arcs"
    RESOLVED_ARCS = "resolved_arcs"
    RELATIONSHIPS = "relationships"
    KNOWLEDGE = "knowledge"
    ENTITIES = "entities"
    STATE = "state"
    PROFILES = "profiles"


@dataclass(frozen=True)
class ExtractedItem:
    """In its content, `replaces`, `contradicts` and `merges` still hold labels, and an empty field value removes."""

    part: Part
    content: Content
    cited: tuple[int, ...] = ()
    note: str = ""
    """The label of the note that it confirms or resolves."""
    continues: bool = False


class DroppedItem(BaseModel):
    tier: str
    text: str
    reason: str


@dataclass
class ExtractedItems:
    found: list[ExtractedItem] = field(default_factory=list)
    dropped: list[DroppedItem] = field(default_factory=list)

    def of(self, part: Part) -> list[ExtractedItem]:
        return [finding for finding in self.found if finding.part is part]

    def __add__(self, other: "ExtractedItems") -> "ExtractedItems":
        return ExtractedItems(self.found + other.found, self.dropped + other.dropped)


def parts_for(tiers: frozenset[Tier], *, confirming: bool, merging: bool, resolving: bool) -> list[Part]:
    """A list that could only come back empty is not asked for."""
    asked = {Part.CONFIRMS: confirming, Part.MERGES: merging, Part.RESOLVED_ARCS: resolving}
    return [part for part in Part if asked.get(part, part.value in tiers)]
