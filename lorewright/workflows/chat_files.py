"""Importing, re-importing, exporting, renaming and deleting a chat file."""

from collections.abc import Iterator
from itertools import takewhile

from sqlalchemy import delete, select, update

from lorewright.books import adoption, books, coverage, entries, entry_sources, hiding, lineage
from lorewright.books.cast import chat_cast
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, with_chat_name
from lorewright.books.entry_sources import Origin
from lorewright.cache import CHAT_CACHE
from lorewright.chats import chat_header, chats, sync, texts
from lorewright.chats.alignment import shared_message_count
from lorewright.chats.messages import user_and_character_names
from lorewright.config import Config
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry, EntryRevision, FactRevision, Job, MessageSource
from lorewright.formats import memory_books_cast, memory_books_chat
from lorewright.formats.chat_file import ChatFile, write_chat
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import patch_settings, settings_of
from lorewright.living import fact_counter, loading, stories
from lorewright.workflows import branching, cast_changes, erasure, smart_memory_import, story_changes, syncing


def put(tx: Tx, name: str, file: ChatFile, *, force: bool = False) -> Chat:
    known = chats.find(tx, name)
    if chat := known:
        syncing.apply(tx, chat, sync.replacing_all(tx, chat, file.lines), force=force)
        update_header(tx, chat, file.header)
    elif chat := _as_branch(tx, name, file):
        chat.header = file.header
        syncing.apply(tx, chat, sync.replacing_all(tx, chat, file.lines), force=True)
        if chat.book is None:
            bind_book(tx, chat, chat_header.book_in(file.header))
            chat.boundary = coverage.end_of_memories(tx, chat)
            for brought in settings_of(tx, chat).cast.book_names:
                adoption.adopt_book(tx, books.find_or_await(tx, brought))
    else:
        chat = chats.create(tx, name, file.header)
        patch_settings(tx, chat, memory_books_chat.settings_in(file.header, lambda ref: ref.key))
        syncing.apply(tx, chat, sync.replacing_all(tx, chat, file.lines), force=True)
        chat.boundary = chat_header.boundary_in(file.header, chat.message_count)
        bind_book(tx, chat, chat_header.book_in(file.header))
        if chat.book is None and (former := adoption.former_book(tx, chat)):
            bind_book(tx, chat, former.name)
            chat.boundary = coverage.end_of_memories(tx, chat)
        cast_changes.import_cast(tx, chat)
    _update_names(tx, chat, file)
    chat.deleted_in_sillytavern = None
    story_changes.follow_players(tx, chat)
    if known is None:
        smart_memory_import.import_for_new_chat(tx, chat)
    return chat


def _update_names(tx: Tx, chat: Chat, file: ChatFile) -> None:
    """A name stays while it still speaks, or no other does.

    After a rename, the header and hidden messages may have the old one.
    """
    user, character = user_and_character_names(file.header or {}, file.lines)
    speakers = {line.speaker for line in file.lines}
    if chat.user_name not in speakers:
        chat.user_name = user or chat.user_name
    if chat.character_name not in speakers:
        chat.character_name = character or chat.character_name
    chat.character_name = settings_of(tx, chat).cast.group or chat.character_name


def bind_book(tx: Tx, chat: Chat, name: str | None) -> None:
    """Bind the book that a header names, unless the chat's card is locked to a book."""
    if chat_cast.solo_lock(tx, settings_of(tx, chat)) is None:
        cast_changes.choose_book(tx, chat, name)


def update_header(tx: Tx, chat: Chat, header: JsonObject | None) -> None:
    """Store the header. Bind its book only if that changed: an unchanged header may predate our own binding."""
    named_before, chat.header = chat_header.book_in(chat.header), header
    if (name := chat_header.book_in(header)) and name != named_before:
        bind_book(tx, chat, name)


def _as_branch(tx: Tx, name: str, file: ChatFile) -> Chat | None:
    """Create the chat as a branch if its header names a known parent. The fork is where their messages diverge."""
    parent_name = chat_header.parent_in(file.header)
    parent = chats.find_by_any_name(tx, parent_name) if parent_name else None
    if parent is None:
        return None
    shared = shared_message_count(sync.known_from(tx, parent, 0), file.lines)
    if not shared:
        return None
    named = chat_header.book_in(file.header)
    book = books.find(tx, named) if named else None
    theirs = _copies_named_in(file.header, parent.header)
    if book and book is not parent.book and book.name != chat_header.book_in(parent.header):
        return branching.branch(tx, parent, name, shared - 1, theirs, inherit=False)  # it brought a book of its own
    if named and not book and parent.book:
        theirs[parent.book.name] = named
    return branching.branch(tx, parent, name, shared - 1, theirs)


def _copies_named_in(header: JsonObject | None, parents: JsonObject | None) -> dict[str, str]:
    """Return the names of the character books that Memory Books already copied for a branch, by original name."""
    if chat_header.book_in(header) == chat_header.book_in(parents):
        return {}
    old, new = (memory_books_cast.cast_in(each).books_by_member for each in (parents, header))
    return {old[member]: book for member, book in new.items() if old.get(member, book) != book}


def export(tx: Tx, chat: Chat) -> Iterator[bytes]:
    book = chat.book.name if chat.book else None
    header = chat_header.updated(chat.header, boundary=chat.boundary, book=book, length=chat.message_count)
    header = memory_books_cast.with_cast(header, settings_of(tx, chat), book)
    return write_chat(header, hiding.lines_with_hiding_applied(tx, chat))


def rename(tx: Tx, chat: Chat, name: str) -> None:
    if name == chat.name:
        return
    chats.require_free(tx, name)
    chat.former_names, chat.name = [*chat.former_names, chat.name], name
    for entry in tx.all(select(Entry).filter_by(chat_id=chat.id, deleted=False)):
        if (data := with_chat_name(entry.data, name)) != entry.data:
            EntryWriter(tx).change(entry, data, action=Action.RELINKED)
    tx.jobs_changed = True


def remove(tx: Tx, config: Config, chat: Chat, *, with_memories: bool) -> None:
    """Delete a chat with its messages, facts, jobs, prompts and replies. Memories stay unless `with_memories`."""
    facts = list(loading.revisions(tx, FactRevision.chat_id == chat.id))
    trackers = lineage.written_in(tx, chat)
    later = stories.Lines(tx).after({chat.id})
    stories.close_gap(tx, chat)
    CHAT_CACHE.drop(chat.key)
    for entry in tx.all(select(Entry).filter_by(chat_id=chat.id)):
        if with_memories:
            _erase(tx, entry, chat)
            continue
        if entry.retired and not entry.deleted and entry.kind != EntryKind.TRACKER:  # a retired tracker is empty
            EntryWriter(tx).change(entry, entry.data | {"disable": True}, action=Action.DISABLED)
        entry.move_to(None)
    tx.session.flush()
    tx.session.execute(delete(Job).filter_by(chat_id=chat.id))
    text_ids = texts.ids_in(tx, chat)
    tx.session.execute(delete(Chat).filter_by(id=chat.id))
    texts.release(tx, text_ids)
    tx.session.expire_all()  # the database has cleared the references to the chat
    for tracker in trackers:
        lineage.mark_outdated(tx, tracker)
    erasure.erase_traces(tx, config, facts, later)
    fact_counter.tick(tx, erasing=True)
    tx.jobs_changed = tx.slots_changed = True


def _erase(tx: Tx, entry: Entry, chat: Chat) -> None:
    """Erase what only this chat contributed to an entry. An empty, deleted row stays for the changes feed."""
    if branch := _branch_sharing(tx, entry, chat):
        tx.session.execute(
            update(EntryRevision).filter_by(entry_id=entry.id, chat_id=chat.id).values(chat_id=branch.id)
        )
        entry_sources.link(tx, entry, Origin(branch, entry_sources.of(tx, entry)))
        entry_sources.touch(tx, entry)
        return
    earlier = list(takewhile(lambda revision: revision.chat_id != chat.id, entries.revisions(tx, entry)))
    kept = earlier[-1] if any(revision.chat_id for revision in earlier) else None  # another chat created it
    later = EntryRevision.number > (kept.number if kept else -1)
    tx.session.execute(delete(EntryRevision).filter_by(entry_id=entry.id).where(later))
    if kept and kept.data and not entry.deleted:
        EntryWriter(tx).restore(entry, kept)
    else:
        entry.data = {}
        entry.move_to(None)
        EntryWriter(tx).delete(entry)


def _branch_sharing(tx: Tx, entry: Entry, chat: Chat) -> Chat | None:
    """Return another chat that has all the sources of the entry's current text, if there is one."""
    linked = select(MessageSource.chat_id).filter_by(entry_id=entry.id)
    others = tx.all(select(Chat).where(Chat.id.in_(linked), Chat.id != chat.id).order_by(Chat.id))
    return next((other for other in others if entry_sources.of(tx, entry, other) == entry_sources.of(tx, entry)), None)
