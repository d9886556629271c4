"""Whose memory is whose. Each character card has a store, which follows it from chat to chat."""

from dataclasses import dataclass

from lorewright.errors import NotFound
from lorewright.story.cast import without_extension


@dataclass(frozen=True)
class Store:
    key: str
    """The card's file name without its extension, which is the character's name unless two cards share one."""
    name: str

    @classmethod
    def of_card(cls, avatar: str, name: str) -> "Store":
        return cls(without_extension(avatar), name)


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

    def require(self, speaker: str) -> Store:
        if store := self.named(speaker):
            return store
        here = ", ".join(member.key for member in self.members) or "nobody"
        raise NotFound("character_not_found", f"This chat has no character {speaker!r}.", f"It has {here}.")
