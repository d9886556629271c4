"""Whose memory is whose. Each character card has a store, which follows it from chat to chat."""

from dataclasses import dataclass

from lorewright.books.cast.members import without_extension
from lorewright.errors import Invalid, NotFound
from lorewright.living.content import Content
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Owner, Tier
from lorewright.living.tiers.profiles import PROFILES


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
        return cls(f"group:{name}", name)


@dataclass(frozen=True)
class Stores:
    members: tuple[Store, ...]
    shared: str
    """The store of what belongs to no one member: the group's own, or in a solo chat the character's."""
    is_group: bool = False

    @property
    def keys(self) -> frozenset[str]:
        return frozenset({self.shared, *(member.key for member in self.members)}) - {""}

    def named(self, speaker: str) -> Store | None:
        """By key or avatar file, else by a name that only one member has."""
        by_key = [member for member in self.members if member.key in (speaker, without_extension(speaker))]
        found = by_key or [member for member in self.members if member.name.casefold() == speaker.casefold()]
        return found[0] if len(found) == 1 else None

    def chosen(self, character: str | None) -> Store:
        """The named character, who need not be named if there is only one."""
        if character is not None:
            return self.require(character)
        if len(self.members) != 1:
            raise Invalid("character_needed", "This belongs to one character.", "Say which.")
        return self.members[0]

    def owner_of(self, tier: Tier, content: Content) -> str:
        """The key of the store for an item that is held once. It is empty if the item stays in its chat."""
        subject = self.named(content.subject)
        if tier.owner is Owner.SUBJECT:
            return subject.key if subject else ""
        if tier.owner is Owner.SUBJECT_OR_TARGET:
            member = subject or self.named(content.target)
            return member.key if member else self.shared
        return self.shared if tier.owner is Owner.SHARED else ""

    def concerns(self, owner: str, fact: Fact) -> bool:
        """Whether it belongs on this character's page, and not only on another member's."""
        about = self.named(fact.content.subject) if fact.tier is PROFILES else None
        return about.key == owner if about else fact.owner in (owner, self.shared, "")

    def meant_by(self, *names: str) -> Store | None:
        """A model calls a card "Maren Voss" by her first name, and a card "Maren" by her full one."""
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
