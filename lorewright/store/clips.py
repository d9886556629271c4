"""Saving a clip in the user's name, and knowing which memories a Topical Clip has read."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from lorewright import limits
from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.store import books, chats, entries, sources
from lorewright.store.database import Tx
from lorewright.store.entries import Editor
from lorewright.store.sources import Origin
from lorewright.store.tables import Book, Chat, Entry
from lorewright.story import clips
from lorewright.story.clips import Activation, Clip, Heading, Keywords
from lorewright.story.entries import CLIP_SUFFIX, EntryKind, NonBlank, disabled_by, keywords_of, title_of
from lorewright.story.ranges import Span
from lorewright.story.sources import Sources
from lorewright.story.text import Name, well_formed

Index = Annotated[int, Field(ge=0, lt=limits.INTEGER, strict=True)]


def book_of(tx: Tx, chat: Chat, name: str | None) -> Book:
    """The named book, or else the chat's own."""
    book = books.get(tx, name) if name else chat.book
    if book is None:
        raise books.no_book()
    return book


def get(tx: Tx, book: Book, uid: int) -> Entry:
    entry = entries.get(tx, book, uid)
    if entry.kind != EntryKind.CLIP:
        hint = f"Choose a clip, or make this entry one by ending its title with {CLIP_SUFFIX}."
        raise Invalid("not_a_clip", f"{title_of(entry.data)!r} is not a clip.", hint)
    return entry


def of(tx: Tx, book: Book) -> list[Entry]:
    return [entry for entry in entries.of(tx, book) if entry.kind == EntryKind.CLIP]


def headed(tx: Tx, book: Book, heading: str) -> Entry | None:
    return next((entry for entry in of(tx, book) if Clip.of(entry.data).heading.casefold() == heading.casefold()), None)


class Clipping(BaseModel, extra="forbid", use_attribute_docstrings=True):
    text: Annotated[NonBlank, Field(max_length=limits.MESSAGE_BYTES), BeforeValidator(well_formed)] | None = None
    """Left out, an existing clip is only renamed or given other keywords."""
    title: Heading | None = None
    """A new clip needs one. An existing clip is renamed."""
    uid: Index | None = None
    """The clip to add to. Left out, a new one is made."""
    book: Name | None = None
    activation: Activation | None = None
    """A new clip is constant, unless it is given keywords."""
    keywords: Keywords | None = None
    position: Index | None = None
    """The message that the text comes from. With it, the clip follows edits and branches."""
    base_revision: Annotated[int, Field(ge=0)] | None = None
    """The preview's `revision`. The clip is refused if the entry has changed since."""


@dataclass(frozen=True)
class ClipPlan:
    """What saving a clipping would write. Making the plan writes nothing."""

    book: Book | None
    target: Entry | None
    data: JsonObject
    origin: Origin | None


def plan(tx: Tx, chat: Chat, clipping: Clipping) -> ClipPlan:
    book = books.get(tx, clipping.book) if clipping.book else chat.book
    target = None if clipping.uid is None else get(tx, book_of(tx, chat, clipping.book), clipping.uid)
    if target is None and not (clipping.title and clipping.text):
        raise Invalid("clip_incomplete", "A new clip needs a title and text.", "Give both, or the uid of a clip.")
    if target and clipping.base_revision is not None and target.revision > clipping.base_revision:
        raise Conflict("entry_changed", "The clip has changed since its preview.", "Preview it again.")
    if book and clipping.title and (target is None or clipping.title != Clip.of(target.data).heading):
        _require_free(tx, book, clipping.title, target)
    old = target.data if target else clips.blank_clip("keyword" if clipping.keywords else "constant")
    return ClipPlan(book, target, _clipped(old, clipping), _origin(tx, chat, target, clipping.position))


def save(tx: Tx, chat: Chat, planned: ClipPlan) -> Entry:
    if planned.target is None:
        return Editor(tx).add(planned.book or books.for_saving(tx, chat), planned.data, planned.origin)
    if planned.data != planned.target.data:
        Editor(tx).change(planned.target, planned.data, planned.origin)
    return planned.target


def _require_free(tx: Tx, book: Book, heading: str, target: Entry | None) -> None:
    if (namesake := headed(tx, book, heading)) and namesake is not target:
        hint = f"Add to it with uid {namesake.uid}, or choose another title."
        raise Conflict("clip_exists", f"There is already a clip {heading!r}.", hint)


def _clipped(old: JsonObject, clipping: Clipping) -> JsonObject:
    clip = Clip.of(old).renamed(clipping.title)
    data = old | (clip.adding(clipping.text) if clipping.text else clip).fields
    if clipping.activation:
        data = clips.triggered(data, clipping.activation)
    keywords = keywords_of(old) if clipping.keywords is None else clipping.keywords
    return data | {"key": keywords or ([] if data.get("constant") else [clip.heading])}


def _origin(tx: Tx, chat: Chat, target: Entry | None, position: int | None) -> Origin | None:
    if position is None:
        return None
    if position >= chat.message_count:
        raise Invalid("range_outside_chat", f"There is no message {position}: the last is {chat.message_count - 1}.")
    (message,) = chats.messages(tx, chat, Span(position, position))
    earlier = sources.of(tx, target, chat) if target else Sources()
    return Origin(chat, Sources(messages={message.id: message.hash} | earlier.messages, entries=earlier.entries))


@dataclass
class Reading:
    """A book's memories and summaries, as one Topical Clip knows them. Without a clip, none has been read."""

    tx: Tx
    book: Book
    clip: Entry | None

    @cached_property
    def memories(self) -> list[Entry]:
        """In story order: the higher a summary's tier, the older the story that it tells."""
        found = [entry for entry in entries.of(self.tx, self.book) if entry.tier is not None and not entry.retired]
        return sorted(found, key=lambda entry: (-(entry.tier or 0), entry.number or 0))

    @cached_property
    def hashes(self) -> dict[int, str]:
        """By entry id, the content hash of each source when it was read.

        A clip that Memory Books wrote last has only its snapshot, which tells no more than whether a source changed.
        """
        if self.clip is None:
            return {}
        linked = sources.of(self.tx, self.clip).entries
        snapshot = clips.snapshot_of(self.clip.data)
        listed = [entry for entry in self.memories if entry.uid in snapshot]
        unchanged = [e for e in listed if snapshot[e.uid].get("hash") == clips.source_hash(e.uid, e.data)]
        return {entry.id: "" for entry in listed} | linked | {entry.id: entry.hash for entry in unchanged}

    @property
    def gone(self) -> int:
        """How many of the sources that were read are no longer in the book or the story."""
        return len(self.hashes.keys() - {entry.id for entry in self.memories})

    def unread(self, chosen: list[int] | None = None, *, include_consolidated: bool = False) -> list[Entry]:
        """The new and the changed ones, among the `chosen` uids or else among those in use or read before."""
        if chosen is None:
            wanted = [
                entry
                for entry in self.memories
                if entries.in_use(entry)
                or entry.id in self.hashes
                or (include_consolidated and disabled_by(entry.data) is not None)
            ]
        else:
            wanted = [entry for entry in self.memories if entry.uid in chosen]
            if unusable := set(chosen) - {entry.uid for entry in wanted}:
                message = f"Entry {min(unusable)} of {self.book.name!r} is not a memory or a summary of this story."
                raise Invalid("not_a_source", message, "Leave it out of sources.")
        return [entry for entry in wanted if self.hashes.get(entry.id) != entry.hash]

    def snapshot(self, hashes: dict[int, str]) -> list[JsonObject]:
        """Memory Books' record of the same sources. One that has changed unread keeps the item that it had."""
        old = clips.snapshot_of(self.clip.data) if self.clip else {}
        items = (
            clips.snapshot_item(entry.uid, entry.data) if hashes[entry.id] == entry.hash else old.get(entry.uid)
            for entry in self.memories
            if entry.id in hashes
        )
        return [item for item in items if item]
