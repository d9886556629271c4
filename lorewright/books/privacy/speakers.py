"""Who gets a prompt in a chat: which of them a list of names means, and which entries each of them reads."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lorewright.books.cast.members import Cast, Member
from lorewright.books.cast.routing import OWNERS, filter_allows
from lorewright.jsontext import JsonObject, list_at

_EVERYONE = {"everyone", "everybody", "all", "public"}
PLAYER = {"{{user}}", "user", "player", "the player"}
NARRATOR = re.compile(
    r"""\b(?: narrator | storyteller | (?:game|dungeon)\ ?master | [gd]m | erzähler(?:in)? | spielleiter(?:in)?
            | narrat(?:eur|rice|ore) | narradora? | рассказчик )\b | ナレーター | 語り手 | 旁白 | 叙述者 | 내레이터""",
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_NAME = 3


@dataclass(frozen=True)
class Speakers:
    cast: Cast
    card: Member
    """The chat's one card. Its id is empty if the avatar file is unknown. A group does not use it."""
    player: str

    @property
    def members(self) -> Sequence[Member]:
        return self.cast.members or [self.card]

    @property
    def names(self) -> list[str]:
        return [self.player, *(member.name for member in self.members)]

    def named(self, names: Iterable[str]) -> list[Member]:
        """Return the members that the names mean. A name that could be two people means neither."""
        found = {self._person(name) for name in names}
        return [member for member in self.members if member in found]

    def knowing(self, names: Iterable[str]) -> list[Member]:
        """Return the members who know what `names` know. A narrator knows all but what only the player does."""
        names = list(names)
        if _EVERYONE & {name.casefold() for name in names}:
            return list(self.members)
        named, narrator_knows = self.named(names), not self.is_only_the_player(names)
        return [member for member in self.members if member in named or (narrator_knows and self._narrates(member))]

    def is_everyone(self, names: Sequence[str]) -> bool:
        present = {member for member in self.members if not member.retired}
        return self.has_the_player(names) and present <= {*self.knowing(names)}

    def has_the_player(self, names: Iterable[str]) -> bool:
        return any(self._person(name) == self.player or name.casefold() in _EVERYONE for name in names)

    def is_only_the_player(self, names: Iterable[str]) -> bool:
        return {self._person(name) for name in names} == {self.player}

    def readers(self, book: str | None, entry: JsonObject) -> list[Member]:
        """Return the members whose prompts the entry reaches while it is enabled."""
        owners = [member for member in self.members if member.book == book != self.cast.book]
        if self.cast.kind == "group":
            return [member for member in owners or self.members if filter_allows(entry, member)]
        if self.card.id and not filter_allows(entry, self.card):
            return []
        marked = list_at(entry, OWNERS)
        return owners or [member for member in self.members if not marked or member.id in marked]

    def _narrates(self, member: Member) -> bool:
        return bool(NARRATOR.search(member.name)) or (self.cast.kind == "narrator" and member is self.card)

    def _person(self, name: str) -> Member | str | None:
        """Return the member that a name means, the player's name, or `None` for anyone else."""
        people: dict[Member | str, str] = {self.player: self.player} | {m: m.name for m in self.members}
        if exact := [person for person, its_name in people.items() if its_name.casefold() == name.casefold()]:
            return exact[0] if len(exact) == 1 else None
        if member := next((member for member in self.members if name in (member.id, member.filter_name)), None):
            return member
        if (renamed := self.cast.former_names.get(name)) and renamed in people.values():
            return self._person(renamed)
        plain = re.sub(r"\s*\([^()]*\)", "", name).strip()
        if plain.casefold() in PLAYER:
            return self.player
        alike = [person for person, its_name in people.items() if _is_form_of(plain, its_name)]
        return alike[0] if len(alike) == 1 else None


def _is_form_of(written: str, name: str) -> bool:
    """Whether `written` is a part of `name`, or `name` with a surname or title. "Pell's wife" is neither."""
    given, own = set(written.casefold().split()), set(name.casefold().split())
    is_longer_name = len(given) <= _LONGEST_NAME and not any(word[0].islower() for word in written.split())
    return bool(given) and (given <= own or (own <= given and is_longer_name))
