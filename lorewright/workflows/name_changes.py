"""A name that was replaced throughout a chat. Memory keeps the old name until the user accepts the new one."""

from collections.abc import Mapping

from sqlalchemy import update

from lorewright.books import entries
from lorewright.books.cast import former_names
from lorewright.books.cast.members import avatar_of, without_extension
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import content_hash
from lorewright.chats.messages import Line
from lorewright.chats.sync import SyncResult
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, EntrySource
from lorewright.errors import NotFound
from lorewright.library.chat_settings import settings_of
from lorewright.living.editing import renaming
from lorewright.living.stores import Store
from lorewright.text.strings import replace_names_in

_ENTRY_TEXTS = ("comment", "content", "key", "keysecondary")


def after_sync(tx: Tx, chat: Chat, result: SyncResult) -> None:
    """Follow renamed speakers, and keep the sync's renames for the user to decide on."""
    for speaker in result.renamed_speakers:
        old, new = speaker.before, speaker.after
        if old.is_user and chat.user_name == old.speaker:
            chat.user_name = new.speaker
            former_names.note(tx, chat, (old.speaker, new.speaker))
            renaming.rename_player(tx, chat, old.speaker, new.speaker)
        elif old.is_reply:
            if not settings_of(tx, chat).cast.cards:  # otherwise the store follows its card
                former_names.note(tx, chat, (old.speaker, new.speaker), (avatar_of(old), avatar_of(new)))
                renaming.move_chats_share(tx, chat, _store_of(old), _store_of(new))
            if chat.character_name == old.speaker:
                chat.character_name = new.speaker
    if result.renames:
        earlier = chat.renames or {}
        merged = {old: result.renames.get(new, new) for old, new in earlier.items()}
        merged |= {old: new for old, new in result.renames.items() if old not in earlier.values()}
        chat.renames = {old: new for old, new in merged.items() if old != new}


def decide(tx: Tx, chat: Chat, old: str, *, change_memory: bool) -> None:
    """Answer the offer to rename `old`. No model is called, and nothing turns stale."""
    offers = dict(chat.renames or {})
    if (new := offers.pop(old, None)) is None:
        raise NotFound("rename_not_found", f"This chat has no open rename of {old!r}.", "It may have been answered.")
    chat.renames = offers
    if change_memory:
        _rename_in_entries(tx, chat, {old: new})
        renaming.rename_in_facts(tx, chat, {old: new})


def _store_of(line: Line) -> Store:
    avatar = avatar_of(line)
    return Store(without_extension(avatar) if avatar else line.speaker, line.speaker)


def _rename_in_entries(tx: Tx, chat: Chat, new_names: Mapping[str, str]) -> None:
    """Each change is a revision, but not an edit: a tracker never goes back past text that the user typed.

    A summary of a renamed memory still counts as having read it.
    """
    renamed = {
        entry: entry.data
        | replace_names_in({key: entry.data[key] for key in _ENTRY_TEXTS if key in entry.data}, new_names)
        for entry in entries.made_from(tx, chat)
        if not (entry.locked or entry.book.read_only)
    }
    changed = {entry: data for entry, data in renamed.items() if data != entry.data}
    for entry, data in changed.items():
        read_it = update(EntrySource).filter_by(source_id=entry.id, hash=entry.hash)
        tx.session.execute(read_it.values(hash=content_hash(data)))
    for entry, data in changed.items():
        EntryWriter(tx).rename(entry, data, new_names)
