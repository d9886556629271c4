"""The secrets of a chat, and what they keep from each of its speakers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, select

from lorewright.batches import batches
from lorewright.books.cast.members import Member
from lorewright.books.entry_fields import EntryKind, content_of
from lorewright.books.privacy.leaks import MESSAGE_BREAK, LeakFinder, Secret
from lorewright.books.privacy.private_entries import knowers_of, names_knowing, secret_in, speakers_of
from lorewright.books.privacy.speakers import Speakers
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntrySource, MessageSource
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import settings_of

_LIVE = ~Entry.deleted & ~Entry.retired
_CAST_BOOKS = select(Book.id).where(
    Book.workspace_id == bindparam("workspace"), Book.name.in_(bindparam("cast_books", expanding=True))
)
_PRIVATE = (
    select(Entry)
    .where(Entry.tier.is_(None), Entry.kind == EntryKind.PRIVATE, _LIVE)
    .where((Entry.chat_id == bindparam("chat")) | (Entry.book_id == bindparam("book")) | Entry.book_id.in_(_CAST_BOOKS))
    .order_by(Entry.id)
)


@dataclass(frozen=True)
class KnownSecrets:
    """A chat's secrets. It holds no rows, so it can be used outside a transaction."""

    secrets: Sequence[Secret] = ()
    speakers: Speakers | None = None

    def kept_from(self, speaker_names: Iterable[str]) -> tuple[Secret, ...]:
        """Return the secrets that a named speaker does not know. If no name is a member's, any member counts."""
        if (speakers := self.speakers) is None:
            return ()
        asking = {*(speakers.named(speaker_names) or speakers.members)}
        return tuple(secret for secret in self.secrets if not asking <= {*speakers.knowing(secret.known_to)})

    def kept_from_readers(self, book: str | None, entry: JsonObject | None = None) -> LeakFinder:
        """Return a finder for the secrets that some reader of an entry in `book` does not know."""
        if (speakers := self.speakers) is None:
            return LeakFinder([], [])
        readers = {*speakers.readers(book, entry or {})}
        unknown = [secret for secret in self.secrets if not readers <= {*speakers.knowing(secret.known_to)}]
        return LeakFinder(unknown, speakers.names)


def secrets_of(tx: Tx, chat: Chat, more: Iterable[Secret] = ()) -> KnownSecrets:
    """Return the secrets in the chat's private entries, followed by `more`."""
    private, more = _private_entries(tx, chat), list(more)
    if not (private or more):
        return KnownSecrets()
    speakers = speakers_of(tx, chat)
    knowers: defaultdict[Secret, set[Member]] = defaultdict(set)
    memories, sources = _memories_of(tx, private), _source_texts(tx, chat)
    for entry in private:
        position = entry.start if entry.chat_id == chat.id and entry.start is not None else -1
        public, source = memories.get(entry.id, ""), MESSAGE_BREAK.join(sources[entry.id])
        secret = Secret(secret_in(entry.data), public=public, source=source, position=position)
        knowers[secret].update(knowers_of(speakers, entry))
    for secret, later in _repetitions(tx, chat, speakers, list(knowers)):
        knowers[secret].update(_readers(speakers, later))
    # The player's name stands in for "no card", since a narrator knows whatever is not the player's alone.
    stored = [
        replace(secret, known_to=frozenset([member.id or member.name for member in members] or [speakers.player]))
        for secret, members in knowers.items()
    ]
    return KnownSecrets([*stored, *more], speakers)


def may_read(tx: Tx, chat: Chat, entry: Entry, speaker_names: Iterable[str], speakers: Speakers | None = None) -> bool:
    """Whether all the named speakers may read the entry. If no name is a member's, every member must be able to.

    The player, for whom Impersonate writes, reads no private entry.
    """
    speakers, speaker_names = speakers or speakers_of(tx, chat), list(speaker_names)
    if entry.kind == EntryKind.PRIVATE and speakers.is_only_the_player(speaker_names):
        return False
    return {*(speakers.named(speaker_names) or speakers.members)} <= {*_readers(speakers, entry)}


def private_message_ids(tx: Tx, chat: Chat, speaker_names: Iterable[str]) -> set[int]:
    """Return the ids of the messages that hold a secret which one of the named speakers does not know.

    If no name is a member's, that is every secret which some member does not know.
    """
    if not (rows := _holding_messages(tx, chat)):
        return set()
    speakers = speakers_of(tx, chat)
    asking = {*(speakers.named(speaker_names) or speakers.members)}
    knowers: defaultdict[tuple[int, str], set[Member]] = defaultdict(set)
    for entry, message_id in rows:  # where members have books, each knower has a copy
        knowers[message_id, entry.hash].update(knowers_of(speakers, entry))
    return {message_id for (message_id, _), members in knowers.items() if not asking <= members}


def kept_from_the_player(tx: Tx, chat: Chat) -> dict[Secret, set[int]]:
    """Return the secrets that the player neither knew nor has been told since, each with its messages' ids."""
    known = secrets_of(tx, chat)
    if (speakers := known.speakers) is None:
        return {}
    theirs = [entry for entry in _private_entries(tx, chat) if speakers.has_the_player(names_knowing(entry.data))]
    told = {secret_in(entry.data) for entry in theirs} | {
        secret.text
        for secret, entry in _repetitions(tx, chat, speakers, known.secrets)
        if entry.kind == EntryKind.MEMORY or entry in theirs
    }
    ids: defaultdict[str, set[int]] = defaultdict(set)
    for entry, message_id in _holding_messages(tx, chat):
        ids[secret_in(entry.data)].add(message_id)
    return {secret: ids[secret.text] for secret in known.secrets if secret.text not in told}


def _readers(speakers: Speakers, entry: Entry) -> list[Member]:
    is_private = entry.kind == EntryKind.PRIVATE
    return knowers_of(speakers, entry) if is_private else speakers.readers(entry.book.name, entry.data)


def _holding_messages(tx: Tx, chat: Chat) -> list[tuple[Entry, int]]:
    """Return each private entry with the id of each message that holds its secret."""
    # The search starts at the few private entries, because every remembered message has a source row.
    if not (private := {entry.id: entry for entry in _private_entries(tx, chat)}):
        return []
    read = select(MessageSource.entry_id, MessageSource.message_id).where(MessageSource.hash.is_not(None))
    queries = (
        read.where(MessageSource.entry_id.in_(ids), MessageSource.chat_id + 0 == chat.id) for ids in batches(private)
    )
    return sorted(
        ((private[id_], message) for query in queries for id_, message in tx.rows(query)), key=lambda row: row[1]
    )


def _source_texts(tx: Tx, chat: Chat) -> defaultdict[int, list[str]]:
    rows, found = _holding_messages(tx, chat), defaultdict[int, list[str]](list)
    texts = {m.id: m.unscripted.text for m in chats.messages_by_id(tx, chat, {id_ for _, id_ in rows})}
    for entry, message_id in rows:
        found[entry.id].append(texts.get(message_id, ""))
    return found


def _memories_of(tx: Tx, private: list[Entry]) -> dict[int, str]:
    """Return the text of each private entry's memory, by the private entry's id."""
    linked = select(EntrySource.entry_id, Entry).join(Entry, Entry.id == EntrySource.source_id)
    queries = (linked.where(EntrySource.entry_id.in_(ids)) for ids in batches(entry.id for entry in private))
    return {id_: content_of(memory.data) for query in queries for id_, memory in tx.session.execute(query)}


def _private_entries(tx: Tx, chat: Chat) -> list[Entry]:
    cast_books = [*settings_of(tx, chat).cast.book_names]
    return tx.all(_PRIVATE, workspace=tx.workspace.id, chat=chat.id, book=chat.book_id, cast_books=cast_books)


def _repetitions(tx: Tx, chat: Chat, speakers: Speakers, secrets: Sequence[Secret]) -> Iterator[tuple[Secret, Entry]]:
    """Yield each secret with each later memory or private entry that repeats it, as after a confession."""
    finder = LeakFinder(secrets, speakers.names)
    first = min((secret.position for secret in secrets), default=chat.message_count)
    later = select(Entry).where(Entry.kind.in_([EntryKind.MEMORY, EntryKind.PRIVATE]), _LIVE, Entry.start > first)
    for entry in tx.all(later.filter_by(chat_id=chat.id, excerpt=False)):
        for secret in finder.restated_in(secret_in(entry.data)):
            if (entry.start or 0) > secret.position:
                yield secret, entry
