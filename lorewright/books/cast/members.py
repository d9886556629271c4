"""Who is in a story, which book is whose, and who took part in a scene."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from lorewright.chats.messages import Line
from lorewright.errors import Problem
from lorewright.jsontext import object_at
from lorewright.library.settings import Card
from lorewright.text.strings import as_name

CastKind = Literal["solo", "group", "narrator"]


@dataclass(frozen=True)
class Member:
    id: str
    """The card's avatar file in a group, or the id from the cast list in Narrator Mode."""
    name: str
    book: str | None = None
    locked: bool = False
    broken: bool = False
    """Whether the member's book has been deleted."""
    retired: bool = False
    active: bool = False

    @property
    def filter_name(self) -> str:
        """The card's name in SillyTavern's character filters."""
        return without_extension(self.id)


@dataclass(frozen=True)
class SceneParticipants:
    ids: list[str]
    needs_confirmation: bool = False


@dataclass(frozen=True)
class Cast:
    kind: CastKind
    book: str | None
    """The chat's own Memory Book."""
    members: Sequence[Member] = ()
    book_locked: bool = False
    former_names: Mapping[str, str] = field(default_factory=dict)
    former_avatars: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_character_books(self) -> bool:
        return any(member.book for member in self.members)

    @property
    def ids(self) -> list[str]:
        return [member.id for member in self.members]

    def present_id(self, id_: str) -> str:
        """Return the id that a member has now, given one from before the card was renamed."""
        return self.former_avatars[id_] if id_ in self.former_avatars and id_ not in self.ids else id_

    def named(self, speaker: str) -> Member | None:
        """Find a member by id, or else by a name that only one member has."""
        by_id = [member for member in self.members if member.id == speaker]
        found = by_id or [member for member in self.members if speaker in (member.name, member.filter_name)]
        return found[0] if len(found) == 1 else None

    def participants_in(self, scene: Sequence[Line]) -> SceneParticipants:
        if self.kind == "solo":
            return SceneParticipants([])
        replies = [line for line in scene if line.is_reply]
        if self.kind != "narrator":
            authors = {member.id for line in replies if (member := self._author_of(line))}
            return SceneParticipants(self._among(authors), needs_confirmation=self.has_character_books)
        if replies and all(tagged_cast(line) is not None for line in replies):
            return SceneParticipants(self._among(_tagged_in(replies)))
        guess = _tagged_in(scene) | {member.id for member in self.members if member.active}
        return SceneParticipants(self._among(guess), needs_confirmation=bool(self.members))

    def with_member(self, member: Member) -> "Cast":
        return replace(self, members=[*(other for other in self.members if other.id != member.id), member])

    def problems(self) -> Iterator[Problem]:
        """Yield the problems that make it unclear which book a memory belongs in."""
        if self.kind != "narrator" and not self.has_character_books:
            return
        owners: dict[str, Member] = {}
        for member in self.members:
            name, book = member.name, member.book
            fix = f"Unlock {name}, or lock another book." if member.locked else f"Give {name} a book of their own."
            if book is None:
                yield Problem(code="member_without_book", message=f"{name} has no Memory Book.", hint=fix)
            elif member.broken and member.locked:
                yield broken_lock(name, book)
            elif member.broken:
                yield Problem(code="member_book_missing", message=f"{name}'s book, {book!r}, is gone.", hint=fix)
            elif book == self.book:
                message = f"{name}'s book, {book!r}, is also the chat's main book."
                yield Problem(code="main_book_reused", message=message, hint=fix)
            elif self.kind == "narrator" and (owner := owners.setdefault(book, member)) is not member:
                message = f"{name} and {owner.name} share the book {book!r}. A retired member keeps theirs too."
                yield Problem(code="narrator_book_shared", message=message, hint=fix)

    def _author_of(self, line: Line) -> Member | None:
        """Return the line's author. A card that left the group gives `None`, even if a member has the same name."""
        if avatar := avatar_of(line):
            return next((member for member in self.members if member.id == self.present_id(avatar)), None)
        return self.named(line.speaker)

    def _among(self, ids: Collection[str]) -> list[str]:
        return [id_ for id_ in self.ids if id_ in ids]


def broken_lock(name: str, book: str) -> Problem:
    message = f"{name} is locked to the book {book!r}, which is gone."
    return Problem(code="lock_broken", message=message, hint=f"Unlock {name}, or lock another book.")


def without_extension(avatar: str) -> str:
    return avatar.rpartition(".")[0] or avatar


def avatar_of(line: Line) -> str | None:
    """Return the avatar file of the card that spoke. SillyTavern records it only in a group."""
    return as_name(line.data.get("original_avatar")) if line.is_reply else None


def cards_in(lines: Iterable[Line]) -> list[Card]:
    names = {avatar: as_name(line.speaker) or avatar for line in lines if (avatar := avatar_of(line))}
    return [Card(avatar=avatar, name=name) for avatar, name in names.items()]


def tagged_cast(line: Line) -> list[str] | None:
    """Return the member ids in a message's cast tag, or `None` without a tag. An empty tag means nobody was there."""
    ids = object_at(line.data, "extra", "STMemoryBooks", "narratorCast").get("memberIds")
    return [id_ for id_ in ids if isinstance(id_, str)] if isinstance(ids, list) else None


def _tagged_in(lines: Iterable[Line]) -> set[str]:
    return {id_ for line in lines for id_ in tagged_cast(line) or ()}
