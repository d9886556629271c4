"""The revisions that a tracker's present text grew from, and the messages that have changed since they were read.

A revision's sources are only those of one run. `RevisionNotes`, which are stored beside them, link the runs together.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import bindparam, select
from sqlalchemy.orm import defer

from lorewright.books.entry_fields import EntryKind, content_of
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry, EntryRevision
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property

NO_BASE = 0
MessageReading = tuple[int, str | None]
"""A message's id and hash. A deleted message has no hash."""

WRITTEN_IN_CHAT = (
    (Entry.kind == EntryKind.TRACKER)
    & ~Entry.deleted
    & Entry.id.in_(select(EntryRevision.entry_id).filter_by(chat_id=bindparam("chat")))
)
"""The condition of `written_in`, for other statements."""
_TRACKERS_OF_CHAT = select(Entry).where(WRITTEN_IN_CHAT).order_by(Entry.id)


class RevisionNotes(BaseModel, frozen=True):
    base: int | None = None
    """The revision whose text this one starts from. `None` means the previous revision."""
    typed: bool | None = None
    """Whether the user wrote the text, where the revision's author does not tell."""
    incremental: bool = False
    """The text builds on the one before, so it may keep a changed message's old meaning even after reading it."""
    accepted: list[MessageReading] = []
    """The changed messages that a confirmation or a regeneration has dealt with."""
    lost: list[int] = []
    """For a rewind: the messages whose deletion or swipe caused it."""
    next_message_id: int | None = None
    """For a rewind: the id that the chat's next new message will get."""
    renamed: dict[str, str] = {}
    """For a rename: each name that was replaced, with its replacement."""
    outdated: list[tuple[int, int]] = []
    """The chat and id of each message that makes the text stale. It is kept current on the newest revision only."""

    @classmethod
    def of(cls, stored_sources: JsonObject) -> "RevisionNotes":
        return cls.model_validate(stored_sources.get("notes", {}))

    def beside(self, stored_sources: JsonObject) -> JsonObject:
        notes = self.model_dump(mode="json", exclude_defaults=True)
        return stored_sources | {"notes": notes} if notes or "notes" in stored_sources else stored_sources


@dataclass(eq=False)
class TrackerVersion:
    revision: EntryRevision
    base: "TrackerVersion | None" = None

    @cached_property
    def notes(self) -> RevisionNotes:
        return RevisionNotes.of(self.revision.sources)

    @cached_property
    def sources(self) -> Sources:
        return Sources.model_validate(self.revision.sources)

    @property
    def text(self) -> str:
        return content_of(self.revision.data or {})

    @property
    def is_typed(self) -> bool:
        """Whether the user typed or imported this text, so that no run could write it again."""
        if self.notes.typed is not None:
            return self.notes.typed
        by_user = self.revision.job_id is None and self.revision.action in (Action.CREATED, Action.EDITED)
        return by_user and self.text != (self.base.text if self.base else "")

    @property
    def typed_lines(self) -> list[str]:
        """The lines that the user added to the version before."""
        if not (self.base and self.is_typed):
            return []
        before = set(self.base.text.splitlines())
        return [line for line in self.text.splitlines() if line.strip() and line not in before]

    @property
    def changes_only_settings(self) -> bool:
        """Whether it has the text and sources of the version before, as after a change of keywords.

        Removing secrets counts as no change, because it is done again whenever the tracker moves.
        """
        if self.revision.action == Action.REDACTED:
            return True
        if self.base is None or self.revision.action in (Action.REWOUND, Action.RESTORED, Action.CONFIRMED):
            return False
        return self.revision.job_id is None and self.sources == self.base.sources and self.text == self.base.text

    def lineage(self) -> list["TrackerVersion"]:
        """Return the versions that this one grew from, oldest first and ending with itself."""
        found = [self]
        while base := found[-1].base:
            found.append(base)
        return found[::-1]


@dataclass(frozen=True)
class ChangedMessage:
    """A message that is no longer as a version read it."""

    version: TrackerVersion
    chat_id: int
    state: MessageReading


def written_in(tx: Tx, chat: Chat) -> list[Entry]:
    """Return the trackers, in any book, that have read some of the chat, oldest first."""
    return tx.all(_TRACKERS_OF_CHAT, chat=chat.id)


def versions(tx: Tx, entry: Entry) -> list[TrackerVersion]:
    """Return all of a tracker's revisions, oldest first. Their texts are loaded only when they are used."""
    query = select(EntryRevision).filter_by(entry_id=entry.id).options(defer(EntryRevision.data))
    found: list[TrackerVersion] = []
    for revision in tx.all(query.order_by(EntryRevision.number)):
        version = TrackerVersion(revision, found[-1] if found else None)
        if version.notes.base is not None:
            earlier = bisect_right(found, version.notes.base, key=lambda each: each.revision.number)
            version.base = found[earlier - 1] if earlier else None
        elif revision.action == Action.RESTORED:  # version 0.1.0 did not record which revision it restored
            same = (old for old in reversed(found) if old.sources == version.sources and old.text == version.text)
            version.base = next(same, version.base)
        found.append(version)
    return found


def of(tx: Tx, entry: Entry) -> list[TrackerVersion]:
    return versions(tx, entry)[-1].lineage()


def newest_notes(tx: Tx, entry: Entry) -> RevisionNotes:
    return RevisionNotes.of(tx.session.get_one(EntryRevision, (entry.id, entry.revision)).sources)


def differences(tx: Tx, lineage: Sequence[TrackerVersion]) -> list[ChangedMessage]:
    """Return the changes, oldest version first, that no later version in `lineage` has dealt with."""
    read: defaultdict[int | None, set[int]] = defaultdict(set)
    for version in lineage:
        read[version.revision.chat_id].update(version.sources.messages)
    now = {id_: chats.current_hashes(tx, tx.session.get_one(Chat, id_), ids) for id_, ids in read.items() if id_}
    accepted: set[MessageReading] = set()
    found = []
    for version in reversed(lineage):
        accepted.update(version.notes.accepted)
        if (chat_id := version.revision.chat_id) is None:
            continue
        for id_, hash_ in version.sources.messages.items():
            state = id_, now[chat_id].get(id_)
            if hash_ is not None and hash_ != state[1] and state not in accepted:
                found.append(ChangedMessage(version, chat_id, state))
        if version.revision.job_id and not version.notes.incremental:
            accepted.update(each for each in version.sources.messages.items() if each[1] is not None)
    return found[::-1]


def mark_outdated(tx: Tx, entry: Entry) -> None:
    """Store what makes the tracker stale, so that listing stale entries need not read its history."""
    lineage = of(tx, entry)
    outdated = sorted({(each.chat_id, each.state[0]) for each in differences(tx, lineage)})
    if outdated != (newest := lineage[-1]).notes.outdated:
        newest.revision.sources = newest.notes.model_copy(update={"outdated": outdated}).beside(newest.revision.sources)
        entry.book.revision = tx.next_revision()


def last_read(tx: Tx, entry: Entry, chat: Chat) -> Sources:
    """Return the sources of the chat's latest run that is part of the present text and has a message left."""
    own = (version.sources for version in reversed(of(tx, entry)) if version.revision.chat_id == chat.id)
    return next((sources for sources in own if chats.positions(tx, chat, sources.messages)), Sources())
