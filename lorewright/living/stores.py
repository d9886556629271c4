"""The cards and the group of a chat. A fact is stored once, and a member's store is the facts that they may know."""

from dataclasses import dataclass

from lorewright.books.cast.members import without_extension
from lorewright.errors import Invalid, NotFound
from lorewright.living.content import Content
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Owner, Tier
from lorewright.living.tiers.profiles import PROFILES

GROUP = "group:"
"""The beginning of a group's key."""


@dataclass(frozen=True)
class Store:
    key: str
    """The card's file name without its extension, which is the character's name unless two cards share one."""
    name: str

    @classmethod
    def of_card(cls, avatar: str, name: str) -> "Store":
        return cls(without_extension(avatar), name)

    @classmethod
    def of_group(cls, name: str) -> "Store":
        return cls(GROUP + name, name)


@dataclass(frozen=True)
class Stores:
    members: tuple[Store, ...]
    shared: str
    """The store for facts that belong to no single member: the group's, or in a solo chat the character's."""
    is_group: bool = False

    @property
    def keys(self) -> frozenset[str]:
        return frozenset({self.shared, *(member.key for member in self.members)}) - {""}

    def named(self, speaker: str) -> Store | None:
        """Find a member by key or avatar file, or else by a name that only one member has."""
        by_key = [member for member in self.members if member.key in (speaker, without_extension(speaker))]
        found = by_key or [member for member in self.members if member.name.casefold() == speaker.casefold()]
        return found[0] if len(found) == 1 else None

    def chosen(self, character: str | None) -> Store:
        """Return the named character. The name is optional if the chat has only one."""
        if character is not None:
            return self.require(character)
        if len(self.members) != 1:
            raise Invalid("character_needed", "This belongs to one character.", "Say which.")
        return self.members[0]

    def owner_of(self, tier: Tier, content: Content) -> str:
        """The key of the card or group that carries an extracted item. It is empty if the item stays in its chat."""
        if tier.owner is Owner.CHAT:
            return ""
        member = self.named(content.subject) if tier.owner is not Owner.SHARED else None
        if member is None and tier.owner is Owner.SUBJECT_OR_TARGET:
            member = self.named(content.target)
        return member.key if member else self.shared

    def holds(self, key: str, fact: Fact) -> bool:
        """Whether the fact is this member's or everyone's, secret or not."""
        if about := self.named(fact.content.subject) if fact.tier is PROFILES else None:
            return about.key == key
        is_everyones = fact.owner in (self.shared, "") or fact.owner.startswith(GROUP)
        is_held = is_everyones or fact.owner == key or fact.tier.owner is Owner.SHARED
        return is_held and key not in fact.content.forgotten_by

    def concerns(self, key: str, fact: Fact) -> bool:
        """Whether the fact is in this member's store. In a group, another's secret is not."""
        knowers = fact.content.secret_to if self.is_group else ()
        names = {key.casefold(), *(member.name.casefold() for member in self.members if member.key == key)}
        return self.holds(key, fact) and (not knowers or any(name.casefold() in names for name in knowers))

    def has_only_heard(self, key: str, fact: Fact) -> bool:
        content = fact.content
        return content.secondhand or bool(
            key and content.witnesses and not content.secret_to and key not in content.witnesses
        )

    def meant_by(self, *names: str) -> Store | None:
        """Find the member that a model means. It may say "Maren" for the card "Maren Voss", or the reverse."""
        if exact := next(filter(None, map(self.named, names)), None):
            return exact
        spellings = {tuple(name.casefold().split()) for name in names}
        found = [
            member
            for member in self.members
            if (own := tuple(member.name.casefold().split()))
            and any(own[:1] == words or (own == words[:1] and len(words) == 2) for words in spellings)
        ]
        return found[0] if len(found) == 1 else None

    def require(self, speaker: str) -> Store:
        if store := self.named(speaker):
            return store
        here = ", ".join(member.key for member in self.members) or "nobody"
        raise NotFound("character_not_found", f"This chat has no character {speaker!r}.", f"It has {here}.")
