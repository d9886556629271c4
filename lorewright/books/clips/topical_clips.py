"""Which memories a Topical Clip has read."""

from dataclasses import dataclass

from lorewright.books import entries, entry_sources
from lorewright.books.clips import clip_text
from lorewright.books.entry_fields import disabled_by
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Entry
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property


@dataclass
class ClipSources:
    """A book's memories and summaries, and which of them a Topical Clip has read (none, without a clip)."""

    tx: Tx
    book: Book
    clip: Entry | None

    @cached_property
    def memories(self) -> list[Entry]:
        """The memories and summaries in story order: a summary of a higher tier covers older story."""
        found = [entry for entry in entries.of(self.tx, self.book) if entry.tier is not None and not entry.retired]
        return sorted(found, key=lambda entry: (-(entry.tier or 0), entry.number or 0))

    @cached_property
    def hashes(self) -> dict[int, str]:
        """The content hash of each source when it was read, by entry id.

        A clip last written by Memory Books has only its snapshot, which shows only whether a source has changed.
        """
        if self.clip is None:
            return {}
        linked = entry_sources.of(self.tx, self.clip).entries
        snapshot = clip_text.snapshot_of(self.clip.data)
        listed = [entry for entry in self.memories if entry.uid in snapshot]
        unchanged = [e for e in listed if snapshot[e.uid].get("hash") == clip_text.source_hash(e.uid, e.data)]
        return {entry.id: "" for entry in listed} | linked | {entry.id: entry.hash for entry in unchanged}

    @property
    def gone(self) -> int:
        """How many of the sources that were read are no longer in the book or the story."""
        return len(self.hashes.keys() - {entry.id for entry in self.memories})

    def unread(self, chosen: list[int] | None = None, *, include_consolidated: bool = False) -> list[Entry]:
        """Return the new and changed sources among the `chosen` uids, or else among those in use or read before."""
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
            if set(chosen) - {entry.uid for entry in wanted}:
                message = (
                    f"One of the entries chosen from {self.book.name!r} is not a memory or a summary of this story."
                )
                raise Invalid("not_a_source", message, "Leave it out of the sources.")
        return [entry for entry in wanted if self.hashes.get(entry.id) != entry.hash]

    def snapshot(self, hashes: dict[int, str]) -> list[JsonObject]:
        """Return the sources in Memory Books' format. A source that changed since it was read keeps its old item."""
        old = clip_text.snapshot_of(self.clip.data) if self.clip else {}
        items = (
            clip_text.snapshot_item(entry.uid, entry.data) if hashes[entry.id] == entry.hash else old.get(entry.uid)
            for entry in self.memories
            if entry.id in hashes
        )
        return [item for item in items if item]
