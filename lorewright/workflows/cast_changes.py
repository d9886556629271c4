"""Changing a chat's cast, its book mode and the locks on cards. Only later memories are affected."""

from sqlalchemy import select

from lorewright.books import adoption, books
from lorewright.books.books import LOCKS, Lock
from lorewright.books.cast import chat_cast, former_names
from lorewright.books.cast.chat_cast import update_lorebook_ordering
from lorewright.books.cast.members import without_extension
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind
from lorewright.chats import chats
from lorewright.context.settings import Settings
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry
from lorewright.errors import Conflict, Invalid, NotFound
from lorewright.formats import memory_books_cast
from lorewright.jsontext import JsonObject, list_at, object_at
from lorewright.library.chat_settings import patch_settings, settings_of
from lorewright.library.settings import CastChoices, NarratorRole
from lorewright.living import stories
from lorewright.living.editing import renaming
from lorewright.living.stores import Store
from lorewright.workflows import story_changes

_MANUAL = {"book_mode": "manual"}


def change_settings(tx: Tx, chat: Chat, patch: JsonObject) -> None:
    """Patch a chat's settings, and update its books to match."""
    before = settings_of(tx, chat)
    patch_settings(tx, chat, patch, Settings)
    after = settings_of(tx, chat)
    if after.cast.narrator.enabled and (before.book_mode, after.book_mode) == ("manual", "automatic"):
        raise Conflict(**chat_cast.needs_manual().model_dump())
    for name in after.cast.book_names - before.cast.book_names:
        adoption.adopt_book(tx, books.find_or_await(tx, name))
    if before.cast.group and (new := after.cast.group) and before.cast.group != new:
        _rename_group(tx, chat, before.cast, new)
    _apply_cast_settings(tx, chat)
    story_changes.follow_players(tx, chat)


def import_cast(tx: Tx, chat: Chat) -> None:
    """Apply the book mode and the cast that Memory Books had set up for a newly imported chat."""
    patch = _MANUAL if memory_books_cast.is_manual(chat.header) else {}
    theirs = memory_books_cast.cast_in(chat.header).model_dump(exclude_defaults=True)
    change_settings(tx, chat, patch | ({"cast": theirs} if theirs else {}))


def change_member(tx: Tx, chat: Chat, id_: str, fields: JsonObject) -> None:
    """Add or change a member. `fields` holds whichever of `name`, `book` and `retired` change."""
    narrator = settings_of(tx, chat).cast.narrator
    if book := fields.get("book"):
        books.find_or_await(tx, book)
    if not narrator.enabled:
        _assign(tx, chat, id_, fields)
        return
    roles = {role.id: dict(role) for role in narrator.members}
    roles[id_] = roles.get(id_, {"id": id_}) | fields
    if "name" not in roles[id_]:
        raise Invalid("name_missing", f"The cast has no member {id_!r} yet.", "Give a name to add one.")
    _set_roles(tx, chat, [NarratorRole(**role) for role in roles.values()])


def remove_member(tx: Tx, chat: Chat, id_: str) -> None:
    narrator = settings_of(tx, chat).cast.narrator
    if not narrator.enabled:
        _assign(tx, chat, id_, {"book": None})
    elif any(role.id == id_ for role in narrator.members):
        _set_roles(tx, chat, [role for role in narrator.members if role.id != id_])
    else:
        raise _no_member(id_, "It may have been removed already.")


def set_active(tx: Tx, chat: Chat, ids: list[str]) -> None:
    """Set the active members, ignoring retired and removed ones, which an old message's tag may still name."""
    roles = settings_of(tx, chat).cast.narrator.members
    active = [role.id for role in roles if role.id in ids and not role.retired]
    patch_settings(tx, chat, {"cast": {"narrator": {"active": active}}})


def set_lock(tx: Tx, avatar: str, lock: Lock | None) -> None:
    if lock:
        books.find_or_await(tx, lock.book)
        LOCKS.put(tx, avatar, lock)
    else:
        LOCKS.delete(tx, avatar)
    for chat in chats.every(tx):
        if any(card.avatar == avatar for card in settings_of(tx, chat).cast.cards):
            _apply_cast_settings(tx, chat)


def rename_card(tx: Tx, old: str, new: str, name: str | None = None) -> None:
    """Move a card's store, entries, lock and group books to its new avatar file. Repeating this changes nothing."""
    if old == new:
        return
    name = name or without_extension(new) or new
    renaming.rename_store(tx, old, Store.of_card(new, name))
    _rename_in_filters(tx, without_extension(old), without_extension(new))
    stories.rename_card(tx, without_extension(old), without_extension(new))
    if lock := LOCKS.find(tx, old):
        LOCKS.delete(tx, old)
        LOCKS.put(tx, new, Lock(name=name, book=lock.book))
    for chat in chats.every(tx):
        cast = settings_of(tx, chat).cast
        patch: JsonObject = {"books": {old: None, new: cast.books[old]}} if old in cast.books else {}
        if renamed := next((card for card in cast.cards if card.avatar == old), None):
            former_names.note(tx, chat, (renamed.name, name), (old, new))
            cards = [card for card in cast.cards if card.avatar != new]
            patch["cards"] = [
                dict(card) | ({"avatar": new, "name": name} if card.avatar == old else {}) for card in cards
            ]
        if patch:
            change_settings(tx, chat, {"cast": patch})


def choose_book(tx: Tx, chat: Chat, name: str | None) -> None:
    if (lock := chat_cast.solo_lock(tx, settings_of(tx, chat))) and lock.book != name:
        raise _locked(lock)
    bind(tx, chat, books.find_or_await(tx, name) if name else None)


def bind(tx: Tx, chat: Chat, book: Book | None) -> None:
    books.bind(tx, chat, book)
    if book:
        adoption.adopt_book(tx, book)


def apply_lock(tx: Tx, chat: Chat) -> None:
    """Bind a solo chat to its card's locked book while the lock applies, and to its own book again afterwards."""
    settings = settings_of(tx, chat)
    lock, own = chat_cast.solo_lock(tx, settings), settings.cast.book_before_lock
    if lock:
        if own is None:
            patch_settings(tx, chat, {"cast": {"book_before_lock": chat.book.name if chat.book else ""}})
        book = books.find(tx, lock.book)
    elif own is not None:
        patch_settings(tx, chat, {"cast": {"book_before_lock": None}})
        book = books.find(tx, own) or chat.book
    else:
        return
    if book is not chat.book:
        bind(tx, chat, book)


def _rename_in_filters(tx: Tx, old: str, new: str) -> None:
    """Keep a renamed card in the character filters of what was remembered. The user's own lore is left alone."""
    remembered = select(Entry).filter_by(deleted=False).where(Entry.kind != EntryKind.LORE).order_by(Entry.id)
    for entry in tx.all(remembered.join(Entry.book).filter_by(workspace_id=tx.workspace.id)):
        character_filter = object_at(entry.data, "characterFilter")
        if old in (names := list_at(character_filter, "names")):
            renamed = character_filter | {"names": [new if name == old else name for name in names]}
            EntryWriter(tx).change(entry, entry.data | {"characterFilter": renamed}, action=Action.RELINKED)


def _rename_group(tx: Tx, renamed_in: Chat, old: CastChoices, new: str) -> None:
    """Rename a group in all its chats. A group with the same name and another id, or other members, is left alone."""
    avatars, chat_ids = {card.avatar for card in old.cards}, {renamed_in.id}
    for chat in chats.every(tx):
        cast = settings_of(tx, chat).cast
        shares_a_card = not avatars.isdisjoint(card.avatar for card in cast.cards)
        is_same = cast.group_id == old.group_id if cast.group_id and old.group_id else shares_a_card
        if cast.group == old.group and is_same:
            chat_ids.add(chat.id)
            patch_settings(tx, chat, {"cast": {"group": new}})
            _apply_cast_settings(tx, chat)
    renaming.rename_group_store(tx, chat_ids, old.group or "", new)


def _apply_cast_settings(tx: Tx, chat: Chat) -> None:
    settings = settings_of(tx, chat)
    chat.character_name = settings.cast.group or chat.character_name
    apply_lock(tx, chat)
    if settings.book_mode == "manual":
        update_lorebook_ordering(tx, chat)


def _assign(tx: Tx, chat: Chat, avatar: str, fields: JsonObject) -> None:
    settings, book = settings_of(tx, chat), fields.get("book")
    cast = chat_cast.of(tx, chat, settings)
    if "retired" in fields or cast.kind == "solo":
        message = "Outside a group, and for retiring, members belong to Narrator Mode, which is off."
        raise Conflict("narrator_off", message, "Turn Narrator Mode on.")
    if book and settings.cast.cards and avatar not in cast.ids:
        raise _no_member(avatar, "Name a member by its avatar file, such as Maren.png.")
    if "book" in fields:
        if (lock := LOCKS.find(tx, avatar)) and lock.book != book:
            raise _locked(lock)
        change_settings(tx, chat, (_MANUAL if book else {}) | {"cast": {"books": {avatar: book}}})


def _set_roles(tx: Tx, chat: Chat, roles: list[NarratorRole]) -> None:
    change_settings(tx, chat, {"cast": {"narrator": {"members": [role.model_dump() for role in roles]}}})
    set_active(tx, chat, settings_of(tx, chat).cast.narrator.active)


def _locked(lock: Lock) -> Conflict:
    return Conflict("character_locked", f"{lock.name} is locked to the book {lock.book!r}.", "Unlock the card first.")


def _no_member(id_: str, hint: str) -> NotFound:
    return NotFound("member_not_found", f"The cast has no member {id_!r}.", hint)
