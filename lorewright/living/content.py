"""What one remembered thing says. Every tier uses the same shape, and ignores the fields that it has no use for."""

import secrets
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from lorewright.documented import Documented
from lorewright.errors import Invalid, describe
from lorewright.jsontext import JsonObject, digest
from lorewright.living.tiers import MAGNITUDES, ONE_FOR_EACH_NAME, TYPES, Tier

Short = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300)]
Long = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000)]
Several = Annotated[list[Short], Field(max_length=200)]
Expiry = Literal["scene", "session", "permanent"]

_NEEDS: dict[Tier, tuple[str, ...]] = {
    Tier.RELATIONSHIPS: ("subject", "target", "fields"),
    Tier.KNOWLEDGE: ("subject", "text"),
    Tier.ENTITIES: ("subject",),
    Tier.STATE: ("subject",),
    Tier.PROFILES: ("subject", "fields"),
    Tier.READINGS: (),
}


class Content(Documented, frozen=True, extra="forbid"):
    text: Long = ""
    type: Short = ""
    importance: Literal[1, 2, 3] = 2
    expiry: Expiry = "permanent"
    confidence: float = Field(0.7, ge=0, le=1)
    """When it was first told. Confirmations and silence move it from there."""
    triggers: Several = []
    entities: Several = []
    subject: Short = ""
    """Whose knowledge, feeling, profile or state it is; an entity's name."""
    target: Short = ""
    """Whom a feeling is about, or a secret is kept from."""
    aliases: Several = []
    fields: Annotated[dict[Short, Long], Field(max_length=200)] = {}
    """A state card, the parts of a profile, or a relationship's descriptors with their magnitudes."""
    secret_to: Several = []
    """The names of the only characters who may be told. Empty if it is no secret."""
    secondhand: bool = False
    resolved: bool = False
    resolution: Long = ""
    replaces: Several = []
    contradicts: Several = []
    merges: Several = []
    """The facts that it consolidates. It lasts only as long as they all do."""
    extra: JsonObject = {}

    @property
    def wording(self) -> str:
        """One piece of text, for any tier: what is searched, compared and shown to a model."""
        if self.fields and self.target:
            felt = ", ".join(f"{word} ({magnitude})" for word, magnitude in self.fields.items())
            return f"{self.subject} towards {self.target}: {felt}"
        if self.fields:
            told = "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in self.fields.items())
            return f"{self.subject} - {told}"
        if self.type in _STANCES and self.subject:
            kept_from = f" from {self.target}" if self.target and self.type == "hiding" else ""
            return f"{self.subject} {_STANCES[self.type]}{kept_from}: {self.text}"
        return self.text or self.subject

    def as_patch(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)


_STANCES = {
    "knows": "knows",
    "suspects": "suspects",
    "believes": "wrongly believes",
    "unaware": "does not know",
    "hiding": "is hiding",
}


def checked(tier: Tier, data: JsonObject) -> Content:
    """Content from outside, or an error that says what the tier lacks."""
    try:
        content = Content.model_validate(data)
    except ValidationError as error:
        raise Invalid("bad_fact", f"This cannot be remembered: {describe(error)}.") from None
    if lacking := [name for name in _NEEDS.get(tier, ("text",)) if not getattr(content, name)]:
        raise Invalid("bad_fact", f"An item of the tier {tier} needs {' and '.join(lacking)}.")
    if tier in TYPES and content.type not in TYPES[tier]:
        raise Invalid("bad_fact", f"The tier {tier} has the types {', '.join(TYPES[tier])}, not {content.type!r}.")
    if tier is Tier.RELATIONSHIPS and not set(content.fields.values()) <= set(MAGNITUDES):
        raise Invalid("bad_fact", f"A descriptor's magnitude is one of {', '.join(MAGNITUDES)}.")
    return content


def id_for(tier: Tier, owner: str, content: Content) -> str:
    """Where a tier holds one item for a name, a pair or a store, all that is said of it goes to the same id."""
    if tier in ONE_FOR_EACH_NAME:
        return digest(tier, owner, content.subject.casefold(), content.target.casefold())
    return secrets.token_hex(10)
