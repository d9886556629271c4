"""The content of a fact. Every tier uses the same model, and ignores the fields that it does not need."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from lorewright.documented import Documented
from lorewright.jsontext import JsonObject

Short = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300)]
Long = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000)]
Several = Annotated[list[Short], Field(max_length=200)]
Expiry = Literal["scene", "session", "permanent"]
OUTSIDER = "outsider"
"""In `extra`: the name of the outsider from whom something is hidden."""


class Content(Documented, frozen=True, extra="forbid"):
    text: Long = ""
    type: Short = ""
    importance: Literal[1, 2, 3] = 2
    expiry: Expiry = "permanent"
    confidence: float = Field(0.7, ge=0, le=1)
    """The initial confidence. It gains 0.05 with each confirmation, and after ten passes without one loses 0.02 a pass,
    down to 0.3.
    """
    triggers: Several = []
    entities: Several = []
    subject: Short = ""
    """The person whose knowledge, feeling, profile or state this is, or an entity's name."""
    target: Short = ""
    """Whom a feeling is about, or a secret is kept from."""
    aliases: Several = []
    fields: Annotated[dict[Short, Long], Field(max_length=200)] = {}
    """A state card, the parts of a profile, or a relationship's descriptors with their magnitudes."""
    secret_to: Several = []
    """The names of the only characters who may be told. Empty if it is no secret."""
    witnesses: Several = []
    """The members who were there, if not all were. The others have only heard of it."""
    forgotten_by: Several = []
    """The members whose memory of it the user has erased."""
    secondhand: bool = False
    due_day: int | None = Field(None, ge=-1_000_000, le=1_000_000)
    """For a deadline, its day on the story's clock."""
    ended: bool = False
    """Whether it has stopped being true, with nothing in its place."""
    pinned: bool = False
    """Whether it is in every prompt, for as long as it is true and the speaker may know it."""
    resolved: bool = False
    resolution: Long = ""
    replaces: Several = []
    contradicts: Several = []
    merges: Several = []
    """The facts that were merged into this one. It is valid only while all of them are."""
    extra: JsonObject = {}

    @property
    def wording(self) -> str:
        """The content as one piece of text, which is searched, compared and shown. A tier may word it otherwise."""
        if self.fields and self.target:
            felt = ", ".join(f"{word} ({magnitude})" for word, magnitude in self.fields.items())
            return f"{self.subject} towards {self.target}: {felt}"
        if self.fields:
            told = "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in self.fields.items())
            return f"{self.subject} - {told}"
        return self.text or self.subject

    @property
    def knowers(self) -> list[str]:
        """The only people known to know it, if it is a secret. So is what someone hides from the cast."""
        return [self.subject] if self.type == "hiding" and not self.is_hidden_from_an_outsider else self.secret_to

    @property
    def is_hidden_from_an_outsider(self) -> bool:
        """Whether it is hidden from someone who has no card and is not the player, which is no secret among those."""
        return self.extra.get(OUTSIDER) == self.target != ""

    def as_patch(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)
