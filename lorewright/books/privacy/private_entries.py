"""Private entries: each holds one secret of a scene, and reaches only the speakers who know it.

Its sources are its memory and the memory's messages, of which only those that hold the secret count as read.
"""

import re
import secrets
from collections.abc import Sequence
from itertools import pairwise

from sqlalchemy import select

from lorewright.books import books, entries, entry_sources
from lorewright.books.cast import chat_cast, links
from lorewright.books.cast.members import Cast, Member
from lorewright.books.cast.routing import Destination, route
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import (
    OUR_FIELD,
    EntryKind,
    MemoryDraft,
    PrivatePart,
    SceneDraft,
    content_of,
    keywords_of,
    new_entry,
    title_of,
)
from lorewright.books.entry_sources import Origin
from lorewright.books.excerpts import distinctive_words
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.privacy.parts import SceneSecrets
from lorewright.books.privacy.speakers import Speakers
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Book, Chat, Entry
from lorewright.jsontext import JsonObject, list_at, object_at
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import CommonSettings

_ALL_BUT_IMPERSONATE = ["normal", "continue", "swipe", "regenerate", "quiet"]
_WHO_KNEW = re.compile(r"\s*\[At the time, only (.*) knew this\.\]\s*$")
_OWN_KEYWORDS = 4


def speakers_of(tx: Tx, chat: Chat, settings: CommonSettings | None = None, cast: Cast | None = None) -> Speakers:
    settings = settings or settings_of(tx, chat)
    card, persona = settings.cast.solo_card, settings.cast.persona
    member = Member(card.avatar, card.name) if card else Member("", chat.names["char"])
    return Speakers(cast or chat_cast.of(tx, chat, settings), member, persona.name if persona else chat.names["user"])


def secret_in(entry: JsonObject) -> str:
    return without_who_knew(content_of(entry))


def without_who_knew(text: str) -> str:
    return _WHO_KNEW.sub("", text)


def names_knowing(entry: JsonObject) -> list[str]:
    """The people whom a private entry's text names as knowing it."""
    return match[1].split(", ") if (match := _WHO_KNEW.search(content_of(entry))) else []


def reworded(entry: Entry, text: str) -> str:
    """An entry's content with another text. A private entry goes on saying who knew it."""
    return _content(PrivatePart(text=text, known_to=names_knowing(entry.data)))


def memory_of(tx: Tx, private: Entry) -> Entry | None:
    return next(filter(None, (entries.by_id(tx, id_) for id_ in entry_sources.of(tx, private).entries)), None)


def knowers_of(speakers: Speakers, entry: Entry) -> list[Member]:
    return [] if entry.data.get("disable") else speakers.readers(entry.book.name, entry.data)


def save(writer: EntryWriter, memory: Entry, draft: SceneDraft, settings: CommonSettings) -> list[Entry]:
    """Add the private entries of a memory that was just written from `draft`."""
    if not draft.private:
        return []
    tx = writer.tx
    speakers, saved = speakers_of(tx, tx.session.get_one(Chat, memory.chat_id), settings), []
    for part in draft.private:
        knowers, group = speakers.knowing(part.known_to), f"Private-{secrets.token_hex(4)}"
        origin = _origin(tx, memory, speakers, part.text, knowers)
        data = new_entry(
            f"Private: {draft.title}",
            _content(part),
            _keywords(speakers, draft, part),
            settings.entry,
            memory.number or 0,
        )
        data |= {"triggers": _ALL_BUT_IMPERSONATE, "group": group}
        for destination in _destinations(speakers, knowers, part):
            book = memory.book if destination.canonical else books.get(tx, destination.book or "")
            ours = {OUR_FIELD: {"id": secrets.token_hex(6), "private": _id_of(memory)}}
            home = {} if destination.canonical else {links.MAIN_BOOK: memory.book.name}
            saved.append(writer.add(book, data | ours | home | destination.marks, origin))
    return saved


def add_for_the_user(
    writer: EntryWriter, memory: Entry, text: str, knowers: list[str], settings: CommonSettings
) -> None:
    """Add a secret that the user chose. It is locked, so that regenerating its memory keeps it."""
    title, part = title_of(memory.data).strip() or "Scene", PrivatePart(text=text, known_to=knowers)
    draft = SceneDraft(title=title, content=text, keywords=keywords_of(memory.data), private=[part])
    for entry in save(writer, memory, draft, settings):
        entry.locked = True


def replace(writer: EntryWriter, memory: Entry, draft: SceneDraft, settings: CommonSettings) -> list[Entry]:
    """Replace a regenerated memory's private entries, except those that the user has edited or locked."""
    kept = set()
    for entry in entries.private_entries_of(writer.tx, memory):
        if entry.locked or entry.book.read_only or _is_edited(writer.tx, entry):
            kept |= {secret_in(revision.data or {}) for revision in entries.revisions(writer.tx, entry)}
        else:
            writer.delete(entry)
    new = [part for part in draft.private if part.text not in kept]
    return save(writer, memory, draft.model_copy(update={"private": new}), settings)


def origin_of(tx: Tx, entry: Entry, memory: Entry) -> Origin:
    """Return a private entry's sources, going by those that its memory has now."""
    if memory.chat_id is None:
        return Origin(None, Sources(entries={memory.id: memory.hash}))
    speakers = speakers_of(tx, tx.session.get_one(Chat, memory.chat_id))
    return _origin(tx, memory, speakers, secret_in(entry.data), knowers_of(speakers, entry))


def unlinked(tx: Tx, book: Book) -> list[tuple[Entry, Entry]]:
    """Return the imported private entries that the arrival of `book` or its chat may link, each with its memory."""
    found = []
    for entry in _without_chat(tx):
        home = books.find(tx, links.main_book_of(entry.data) or "") or entry.book
        if book in (home, entry.book):
            wanted = object_at(entry.data, OUR_FIELD).get("private")
            memories = tx.all(select(Entry).filter_by(book_id=home.id, tier=0, deleted=False))
            memory = next((memory for memory in memories if _id_of(memory) == wanted), None)
            if memory and (memory.chat_id or not entry_sources.of(tx, entry)):
                found.append((entry, memory))
    return found


def closed_if_unfiltered(old: JsonObject, new: JsonObject) -> JsonObject:
    """Disable a private entry whose filter was emptied, as SillyTavern's editor does once its cards are gone.

    An empty filter lets everyone through. A user who clears the filter removes the whole field.
    """
    before, after = object_at(old, "characterFilter"), object_at(new, "characterFilter")
    was_emptied = before.get("names") and after and not (after.get("names") or after.get("tags"))
    return new | {"disable": True} if was_emptied else new


def _without_chat(tx: Tx) -> list[Entry]:
    query = select(Entry).filter_by(kind=EntryKind.PRIVATE, deleted=False, tier=None, chat_id=None)
    return tx.all(query.join(Entry.book).filter_by(workspace_id=tx.workspace.id).order_by(Entry.id))


def _id_of(memory: Entry) -> str:
    """Return what identifies a memory in a lorebook file. One that Memory Books wrote has only its uid."""
    return str(object_at(memory.data, OUR_FIELD).get("id") or f"uid {memory.uid}")


def _content(part: PrivatePart) -> str:
    """Tell the reader that it is a secret. The past tense keeps the note true after the secret is told."""
    return f"{part.text}\n[At the time, only {', '.join(part.known_to)} knew this.]" if part.known_to else part.text


def _keywords(speakers: Speakers, draft: MemoryDraft, part: PrivatePart) -> list[str]:
    finder = LeakFinder([], speakers.names)
    own = [word for word in distinctive_words(part.text) if finder.terms_in(word)][:_OWN_KEYWORDS]
    return list({word.casefold(): word for word in (*draft.keywords, *part.keywords, *own)}.values())


def _destinations(speakers: Speakers, knowers: Sequence[Member], part: PrivatePart) -> list[Destination]:
    cast, card = speakers.cast, speakers.card
    if knowers and cast.members:
        main, *own_books = route(cast, [member.id for member in knowers])
        return own_books or [main]
    if knowers or (cast.kind == "narrator" and not speakers.is_only_the_player(part.known_to)):
        only_this_card = {"characterFilter": {"isExclude": False, "names": [card.filter_name], "tags": []}}
        return [Destination(None, True, marks=only_this_card if card.id else {})]
    return [Destination(None, True, marks={"disable": True})]  # an empty filter would let everyone through


def _origin(tx: Tx, memory: Entry, speakers: Speakers, text: str, knowers: Sequence[Member]) -> Origin:
    chat, hashes = tx.session.get_one(Chat, memory.chat_id), entry_sources.of(tx, memory).messages
    scene = SceneSecrets(speakers, chats.messages_by_id(tx, chat, [id_ for id_, hash_ in hashes.items() if hash_]))
    holding = {message.id for message in scene.sources_of(text, knowers)}
    messages = {id_: hash_ if id_ in holding else None for id_, hash_ in hashes.items()}
    return Origin(chat, Sources(messages=messages, entries={memory.id: memory.hash}))


def _is_edited(tx: Tx, entry: Entry) -> bool:
    def choices(data: JsonObject | None) -> tuple[object, ...]:
        data = data or {}
        return content_of(data), list_at(object_at(data, "characterFilter"), "names"), bool(data.get("disable"))

    steps = pairwise(entries.revisions(tx, entry))
    return any(new.action == Action.EDITED and choices(old.data) != choices(new.data) for old, new in steps)
