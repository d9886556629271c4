"""Which entries can be written again from their sources, why the others cannot, and in what order to do it."""

from collections.abc import Iterator
from dataclasses import dataclass

from lorewright.books import entries, entry_sources, staleness
from lorewright.books.consolidation import tiers
from lorewright.books.entry_fields import (
    TRACKER_SNAPSHOT,
    EntryKind,
    chat_named_by,
    source_uids,
    span_named_by,
    title_of,
)
from lorewright.books.trackers.side_prompt_library import SIDE_PROMPTS
from lorewright.books.trackers.side_prompts import SidePrompt
from lorewright.chats.sources import Staleness
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry
from lorewright.errors import Conflict, Invalid, LorewrightError
from lorewright.jsontext import object_at
from lorewright.lazy import cached_property
from lorewright.text.strings import as_name


def obstacle(tx: Tx, entry: Entry, chat: Chat | None = None) -> LorewrightError | None:
    """Return why the entry cannot be regenerated in `chat` (by default its own), or `None` if it can.

    The error is a `Conflict` if a setting can remove it.
    """
    try:
        if entry.kind in (EntryKind.LORE, EntryKind.CLIP):
            hint = "A Topical Clip is updated under Topical Clips." if entry.kind == EntryKind.CLIP else ""
            raise Invalid("not_regenerable", "Only a memory, a summary or a tracker can be regenerated.", hint)
        if entry.kind == EntryKind.PRIVATE:
            raise Invalid("not_regenerable", "A private entry is written with its memory.", "Regenerate the memory.")
        if entry.retired:
            raise Invalid("sources_gone", "None of its story is in the chat any more.", "Delete it, or confirm it.")
        if entry.kind == EntryKind.TRACKER:
            template_of(tx, entry)
        if entry.kind == EntryKind.SUMMARY:
            _require_parts(tx, entry)
        else:
            _require_range(tx, entry, chat)
        entries.require_writable(entry.book, entry)
    except LorewrightError as error:
        return error
    return None


def template_of(tx: Tx, tracker: Entry) -> SidePrompt:
    snapshot = object_at(tracker.data, TRACKER_SNAPSHOT)
    key = as_name(snapshot.get("templateKey"))
    if key is None or not isinstance(snapshot.get("priorContent"), str):
        hint = "Run its Side Prompt once; every run records one."
        raise Invalid("snapshot_missing", "It has no snapshot of the run that wrote it.", hint)
    if (template := SIDE_PROMPTS.find(tx, key)) is None:
        hint = "Create or import a Side Prompt with that key."
        raise Conflict("template_missing", f"Its Side Prompt, {key!r}, does not exist.", hint)
    return template


def unretired_sources(tx: Tx, summary: Entry) -> list[Entry]:
    """Return a summary's sources in story order, except retired ones, whose story must not be summarised again."""
    return tiers.in_story_order(part for part in entry_sources.parts_of(tx, summary) if not part.retired)


def _require_parts(tx: Tx, summary: Entry) -> None:
    parts = entry_sources.parts_of(tx, summary)
    if deleted := [title_of(part.data) for part in parts if part.deleted]:
        hint = "Restore that entry, or confirm the summary to let go of it."
        raise Invalid("source_missing", f"Its source {deleted[0]!r} was deleted.", hint)
    if not parts:
        raise Invalid("source_missing", "It names no sources that are in the book.", "Consolidate them anew.")
    named = {uid: entries.find(tx, summary.book, uid) for uid in source_uids(summary.data)}
    for part in (named | {part.uid: part for part in parts}).values():
        if part is None:
            raise Invalid("source_missing", "One of its sources is not in the book.", "Import that entry.")
        if not part.deleted and part.tier != (summary.tier or 0) - 1:
            raise Invalid("source_wrong_tier", f"Its source {title_of(part.data)!r} is not one level below it.")


def _require_range(tx: Tx, entry: Entry, chat: Chat | None) -> None:
    if entry.chat_id is None and span_named_by(entry.data) is None:
        raise Invalid("range_missing", "It does not record which messages it was made from.")
    if entry.chat_id is None:
        named = f", {name!r}," if (name := chat_named_by(entry.data)) else ""
        raise Invalid("chat_missing", f"Its chat{named} is not here.", "Import the chat, bound to this book.")
    if chat and chat.id != entry.chat_id:
        own = tx.session.get_one(Chat, entry.chat_id)
        raise Invalid("other_chat", f"It was made from the chat {own.name!r}.", "Regenerate it there.")
    if not entry.span:
        raise Invalid("range_missing", "Its messages are not in the chat.", "Sync the chat.")


def summaries_above(tx: Tx, entry: Entry) -> Iterator[Entry]:
    """Yield the summaries built on the entry. Only higher tiers are followed, so circular links cannot loop."""
    for dependant in entry_sources.dependants(tx, entry):
        if entry.tier is not None and (dependant.tier or 0) > entry.tier:
            yield dependant
            yield from summaries_above(tx, dependant)


@dataclass
class StaleEntries:
    """A chat's stale entries, and which of them to regenerate, sources before summaries."""

    tx: Tx
    chat: Chat

    @cached_property
    def stale(self) -> dict[int, Staleness]:
        return staleness.in_chat(self.tx, self.chat)

    def entries(self) -> list[Entry]:
        """Return the stale entries, except the private ones, which are regenerated with their memory."""
        found = (entries.by_id(self.tx, entry_id) for entry_id in self.stale)
        return [entry for entry in found if entry and entry.kind != EntryKind.PRIVATE]

    def needs_work(self, entry: Entry) -> bool:
        """Whether to regenerate the entry. A summary is skipped if its stale sources cannot be regenerated."""
        if entry.id not in self.stale or obstacle(self.tx, entry, self.chat):
            return False
        if entry.kind != EntryKind.SUMMARY:
            return True
        would_read = {part.id: part.hash for part in unretired_sources(self.tx, entry)}
        return would_read != entry_sources.of(self.tx, entry).entries or self.waits(entry)

    def waits(self, entry: Entry) -> bool:
        """Whether one of the entry's sources has to be regenerated first."""
        return entry.kind == EntryKind.SUMMARY and any(map(self.needs_work, unretired_sources(self.tx, entry)))
