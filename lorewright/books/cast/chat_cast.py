"""A chat's current cast, derived from its settings, the locks on its cards and its messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import func, select

from lorewright.books import books
from lorewright.books.books import LOCKS, Lock
from lorewright.books.cast.members import Cast, Member, avatar_of, broken_lock, cards_in, without_extension
from lorewright.books.cast.routing import ordering_for, route
from lorewright.chats import chats
from lorewright.chats.messages import Line
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.errors import Problem
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import Card, CommonSettings


def of(tx: Tx, chat: Chat, settings: CommonSettings, scene: Sequence[Line] | None = None) -> Cast:
    """Return the chat's cast. Passing a job's `scene` lets a solo chat be recognised without a query."""
    choices, book = settings.cast, chat.book.name if chat.book else None
    former = choices.former_names, choices.former_avatars
    if choices.narrator.enabled:
        active = choices.narrator.active
        roles = [
            Member(**dict(role), active=role.id in active and not role.retired) for role in choices.narrator.members
        ]
        return Cast("narrator", book, [_checked(tx, member) for member in roles], False, *former)
    if cards := _group_cards(tx, chat, settings, scene):
        return Cast("group", book, [_member(tx, card, settings) for card in cards], False, *former)
    return Cast("solo", book, (), scene is None and solo_lock(tx, settings) is not None, *former)


def problems(tx: Tx, chat: Chat, settings: CommonSettings, cast: Cast) -> Iterator[Problem]:
    if cast.kind == "narrator" and _group_cards(tx, chat, settings, None):
        message = "Narrator Mode is for a chat with one card, and this is a group."
        yield Problem(code="narrator_in_group", message=message, hint="Turn Narrator Mode off.")
    elif cast.kind == "narrator" and settings.book_mode != "manual":
        yield needs_manual()
    elif chat.book is None and (lock := solo_lock(tx, settings)):
        yield broken_lock(lock.name, lock.book)
    else:
        yield from cast.problems()


def needs_manual() -> Problem:
    hint = "Use Manual Mode, or turn Narrator Mode off first."
    return Problem(code="narrator_needs_manual", message="Narrator Mode works only in Manual Mode.", hint=hint)


def solo_lock(tx: Tx, settings: CommonSettings) -> Lock | None:
    """Return the lock that decides a solo chat's book. A Narrator's card is no character, so its lock is ignored."""
    card = settings.cast.solo_card
    applies = settings.book_mode == "manual" and not settings.cast.narrator.enabled
    return LOCKS.find(tx, card.avatar) if card and applies else None


def book_names(tx: Tx, chat: Chat, settings: CommonSettings) -> list[str]:
    """Every book that the chat's memories go to, the main one first."""
    cast = of(tx, chat, settings, None if settings.book_mode == "manual" else ())
    return [destination.book for destination in route(cast) if destination.book]


def _group_cards(tx: Tx, chat: Chat, settings: CommonSettings, scene: Sequence[Line] | None) -> list[Card]:
    """Return the group's cards, or an empty list if the chat is not a group.

    Without SillyTavern's list of members, the cards are those that have a book or have spoken.
    """
    choices = settings.cast
    if choices.cards:
        return choices.cards if choices.group else []
    if scene is not None and not (choices.books or choices.group or any(map(avatar_of, scene))):
        return []
    latest = select(func.max(StoredMessage.id)).where(chats.within(chat)).group_by(StoredMessage.author)
    spoken = cards_in([*chats.messages_by_id(tx, chat, tx.all(latest)), *(scene or ())])
    assigned = [Card(avatar=avatar, name=without_extension(avatar)) for avatar in choices.books]
    return sorted({card.avatar: card for card in [*assigned, *spoken]}.values(), key=lambda card: card.avatar)


def _member(tx: Tx, card: Card, settings: CommonSettings) -> Member:
    if settings.book_mode != "manual":
        return Member(card.avatar, card.name)
    lock = LOCKS.find(tx, card.avatar)
    book = lock.book if lock else settings.cast.books.get(card.avatar)
    return _checked(tx, Member(card.avatar, card.name, book, locked=lock is not None))


def _checked(tx: Tx, member: Member) -> Member:
    return replace(member, broken=member.book is not None and books.find(tx, member.book) is None)


def update_lorebook_ordering(tx: Tx, chat: Chat) -> None:
    """Record each character book's owners in the settings of the Lorebook Ordering extension."""
    cast = of(tx, chat, settings_of(tx, chat))
    for destination in route(cast)[1:] if cast.kind == "group" else ():
        if book := books.find(tx, destination.book or ""):
            books.set_fields(tx, book, book.fields | {"stlo": ordering_for(book.fields, destination.members)})
