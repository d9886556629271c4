from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright.books import books
from lorewright.books.books import LOCKS, Lock
from lorewright.books.cast import chat_cast
from lorewright.books.cast.members import CastKind, Member
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import BookMode, Card, Cards
from lorewright.text.strings import Name
from lorewright.workflows import cast_changes

router = new_router("cast")


class LockView(Lock):
    avatar: str
    broken: bool = Field(description="Its book has been deleted.")

    @classmethod
    def of(cls, tx: Tx, avatar: str) -> "LockView":
        lock = LOCKS.get(tx, avatar)
        return cls(**dict(lock), avatar=avatar, broken=books.find(tx, lock.book) is None)


class CastView(BaseModel):
    kind: CastKind
    mode: BookMode
    group: str | None
    group_id: str | None
    persona: Card | None
    book: str | None
    lock: LockView | None = Field(description="The lock that decides a solo chat's book.")
    cards: list[Card]
    members: list[Member]
    books: list[str] = Field(description="Every book that the chat's memories go to, the main one first.")
    problems: list[Problem] = Field(description="Each of these blocks new memories.")


class CastPatch(BaseModel, extra="forbid"):
    mode: BookMode | None = None
    narrator: bool | None = Field(None, description="Turning it on also sets Manual Mode.")
    group: Name | None = Field(None, description="The SillyTavern group's name; null in a solo chat.")
    group_id: Name | None = Field(None, description="SillyTavern's id for the group.")
    persona: Card | None = Field(None, description="Whom the player writes.")
    cards: Cards | None = Field(None, description="The group's members, or a solo chat's one card.")
    active: list[Name] | None = Field(None, description="The Narrator's active cast.")

    def as_settings(self) -> JsonObject:
        cast = self.model_dump(include={"group", "group_id", "cards", "persona"}, exclude_unset=True)
        if self.persona:  # in a merge patch, the old persona's description would stay
            cast["persona"] = dict(self.persona)
        if self.narrator is not None:
            cast["narrator"] = {"enabled": self.narrator}
        mode = self.mode or ("manual" if self.narrator else None)
        return ({"cast": cast} if cast else {}) | ({"book_mode": mode} if mode else {})


class MemberPatch(BaseModel, extra="forbid"):
    name: Name = Field("", description="Narrator Mode only, and needed for a new member.")
    book: Name | None = None
    retired: bool = Field(False, description="Narrator Mode only.")


class CardPatch(BaseModel, extra="forbid"):
    avatar: Name = Field(description="The card's new avatar file.")
    name: Name | None = Field(None, description="Its new name, if that is not the file's.")


def cast_view(tx: Tx, chat: Chat) -> CastView:
    settings = settings_of(tx, chat)
    cast, card = chat_cast.of(tx, chat, settings), settings.cast.solo_card
    return CastView(
        kind=cast.kind,
        mode=settings.book_mode,
        group=settings.cast.group,
        group_id=settings.cast.group_id,
        persona=settings.cast.persona,
        book=cast.book,
        lock=LockView.of(tx, card.avatar) if card and cast.book_locked else None,
        cards=settings.cast.cards,
        members=list(cast.members),
        books=chat_cast.book_names(tx, chat, settings),
        problems=list(chat_cast.problems(tx, chat, settings, cast)),
    )


@router.get("/chats/{chat}/cast")
def get_cast(workspace: CurrentWorkspace, chat: PathName) -> CastView:
    """The chat's members, their books, and any problems with those assignments."""
    with workspace.read() as tx:
        return cast_view(tx, chats.get(tx, chat))


@router.patch("/chats/{chat}/cast")
def change_cast(workspace: CurrentWorkspace, chat: PathName, patch: CastPatch) -> CastView:
    """Set the book mode, Narrator Mode, the group's cards, the persona or the active cast.

    Without `cards`, the members are everyone who has spoken or has a book. A change affects only later memories.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        cast_changes.change_settings(tx, found, patch.as_settings())
        if patch.active is not None:
            cast_changes.set_active(tx, found, patch.active)
        return cast_view(tx, found)


@router.put("/chats/{chat}/cast/members/{member}")
def put_member(workspace: CurrentWorkspace, chat: PathName, member: PathName, patch: MemberPatch) -> CastView:
    """Give a group's card a book, or add or change one of the Narrator's cast. Only the fields sent change.

    A group member's id is its avatar file. Their book gains `stlo.onlyWhenSpeaking` and an entry in
    `stlo.characterOverrides` for Lorebook Ordering, and existing overrides are never changed.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        cast_changes.change_member(tx, found, member, patch.model_dump(exclude_unset=True))
        return cast_view(tx, found)


@router.delete("/chats/{chat}/cast/members/{member}")
def delete_member(workspace: CurrentWorkspace, chat: PathName, member: PathName) -> CastView:
    """Take a card's book from it, or remove one of the Narrator's cast. The book and its entries stay."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        cast_changes.remove_member(tx, found, member)
        return cast_view(tx, found)


@router.patch("/cards/{avatar}", status_code=204)
def rename_card(workspace: CurrentWorkspace, avatar: PathName, patch: CardPatch) -> None:
    """Carry a card's living memory, its entries, its lock and its books in groups over to its new avatar file.

    Secrets, knowledge and relationships take the new name, and sentences keep the old.
    """
    with workspace.write() as tx:
        cast_changes.rename_card(tx, avatar, patch.avatar, patch.name)


@router.get("/character-locks")
def list_locks(workspace: CurrentWorkspace, paging: Paged) -> Page[LockView]:
    """List the locks. One whose book was deleted is `broken`."""
    with workspace.read() as tx:
        return paging.of(list(LOCKS.all(tx)), lambda avatar: LockView.of(tx, avatar))


@router.put("/character-locks/{avatar}")
def put_lock(workspace: CurrentWorkspace, avatar: PathName, lock: Lock) -> LockView:
    """Make one book follow this card into every chat that is in Manual Mode."""
    with workspace.write() as tx:
        cast_changes.set_lock(tx, avatar, lock)
        return LockView.of(tx, avatar)


@router.delete("/character-locks/{avatar}", status_code=204)
def delete_lock(workspace: CurrentWorkspace, avatar: PathName) -> None:
    """Unlock the card. Each chat returns to the book that it had before."""
    with workspace.write() as tx:
        cast_changes.set_lock(tx, avatar, None)
