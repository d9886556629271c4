"""Saving a clip as the user's own edit."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field

from lorewright import limits
from lorewright.books import books, entries, entry_sources
from lorewright.books.books import book_of
from lorewright.books.clips import clip_text
from lorewright.books.clips.clip_text import Activation, Clip, Heading, Keywords
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import CLIP_SUFFIX, EntryKind, NonBlank, keywords_of, title_of
from lorewright.books.entry_sources import Origin
from lorewright.books.inert_text import inert
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry
from lorewright.documented import Documented
from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject
from lorewright.ranges import Position, Span, require_position
from lorewright.text.strings import Name, well_formed


def get(tx: Tx, book: Book, uid: int) -> Entry:
    entry = entries.get(tx, book, uid)
    if entry.kind != EntryKind.CLIP:
        hint = f"Choose a clip, or make this entry one by ending its title with {CLIP_SUFFIX}."
        raise Invalid("not_a_clip", f"{title_of(entry.data)!r} is not a clip.", hint)
    return entry


def of(tx: Tx, book: Book) -> list[Entry]:
    return [entry for entry in entries.of(tx, book) if entry.kind == EntryKind.CLIP]


def find_by_heading(tx: Tx, book: Book, heading: str) -> Entry | None:
    return next((entry for entry in of(tx, book) if Clip.of(entry.data).heading.casefold() == heading.casefold()), None)


class Clipping(Documented, extra="forbid"):
    text: Annotated[NonBlank, Field(max_length=limits.MESSAGE_BYTES), BeforeValidator(well_formed)] | None = None
    """The text to add. Without it, an existing clip is only renamed or given other keywords. It becomes the last
    bullet, unless the clip already has it.
    """
    title: Heading | None = None
    """The title. It is required for a new clip, and renames an existing one. It is one line, without `===`."""
    uid: Position | None = None
    """The clip to add to. Without it, a new clip is created."""
    book: Name | None = None
    activation: Activation | None = None
    """When the clip is active. By default a new clip is constant, unless it is given keywords."""
    keywords: Keywords | None = None
    """A keyword clip without any uses its title."""
    position: Position | None = None
    """The position of the message that the text comes from. If given, the clip follows edits and branches. A clip
    follows only the chat that last added to it.
    """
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
        raise Invalid(
            "clip_incomplete", "A new clip needs a title and text.", "Enter both, or choose a clip to add to."
        )
    if target and clipping.base_revision is not None and target.revision > clipping.base_revision:
        raise Conflict("entry_changed", "The clip has changed since its preview.", "Preview it again.")
    if book and clipping.title and (target is None or clipping.title != Clip.of(target.data).heading):
        _require_free(tx, book, clipping.title, target)
    old = target.data if target else clip_text.blank_clip("keyword" if clipping.keywords else "constant")
    return ClipPlan(book, target, _clipped(old, clipping), _origin(tx, chat, target, clipping.position))


def save(tx: Tx, chat: Chat, planned: ClipPlan) -> Entry:
    if planned.target is None:
        return EntryWriter(tx).add(planned.book or books.for_saving(tx, chat), planned.data, planned.origin)
    if planned.data != planned.target.data:
        EntryWriter(tx).change(planned.target, planned.data, planned.origin)
    return planned.target


def _require_free(tx: Tx, book: Book, heading: str, target: Entry | None) -> None:
    if (namesake := find_by_heading(tx, book, heading)) and namesake is not target:
        hint = "Add to that clip, or choose another title."
        raise Conflict("clip_exists", f"There is already a clip {heading!r}.", hint)


def _clipped(old: JsonObject, clipping: Clipping) -> JsonObject:
    clip = Clip.of(old).renamed(clipping.title)
    data = old | (clip.adding(inert(clipping.text)) if clipping.text else clip).fields
    if clipping.activation:
        data = clip_text.with_activation(data, clipping.activation)
    keywords = keywords_of(old) if clipping.keywords is None else clipping.keywords
    return data | {"key": keywords or ([] if data.get("constant") else [clip.heading])}


def _origin(tx: Tx, chat: Chat, target: Entry | None, position: int | None) -> Origin | None:
    if position is None:
        return None
    require_position(position, chat.message_count)
    (message,) = chats.messages(tx, chat, Span(position, position))
    earlier = entry_sources.of(tx, target, chat) if target else Sources()
    return Origin(chat, Sources(messages={message.id: message.hash} | earlier.messages, entries=earlier.entries))
