"""The tiers of a book: which entries wait for a summary, and when there are enough to notify the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import select

from lorewright.books import cached, entries, entry_sources
from lorewright.books.entry_fields import content_of, disabled_by
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Chat, Entry, EntrySource
from lorewright.library.documents import Collection
from lorewright.library.settings import ConsolidationSettings
from lorewright.queue import lanes

_USUAL_MINIMUM = 5


class Postponed(BaseModel):
    """The sources that were waiting when the user said "later"."""

    entry_ids: set[int]


_POSTPONED = Collection("postponed_tier", Postponed)


def lane(tier: int) -> str:
    return f"tier {tier}"


def minimum(settings: ConsolidationSettings, tier: int) -> int:
    return settings.minimums.get(tier, _USUAL_MINIMUM)


def in_story_order(found: Iterable[Entry]) -> list[Entry]:
    return sorted(found, key=_sort_key)


def usable(tx: Tx, book: Book | None, tier: int) -> list[Entry]:
    """The entries that a summary of `tier` could be made from."""
    below = _of_tier(tx, book, tier - 1) if book else []
    return [entry for entry in below if entries.in_use(entry) and content_of(entry.data).strip()]


def waiting(tx: Tx, book: Book | None, tier: int) -> list[Entry]:
    """Return the usable entries that no summary covers yet. A summary may have left its sources enabled."""
    if book is None:
        return []
    summaries = [summary.id for summary in _of_tier(tx, book, tier) if _is_in_effect(summary)]
    summarised = set(tx.all(select(EntrySource.source_id).where(EntrySource.entry_id.in_(summaries))))
    return [entry for entry in usable(tx, book, tier) if entry.id not in summarised]


def summary_before(tx: Tx, parts: Sequence[Entry]) -> Entry | None:
    """Return the summary that ends closest before `parts` (given in story order). It need not be the newest."""
    first = parts[0]
    ends = {
        summary: max(map(_sort_key, entry_sources.parts_of(tx, summary)), default=(False, 0, -1))
        for summary in reversed(_of_tier(tx, first.book, (first.tier or 0) + 1))
        if _is_in_effect(summary)
    }
    return max((summary for summary, end in ends.items() if end < _sort_key(first)), key=ends.__getitem__, default=None)


@dataclass(frozen=True)
class TierReadiness:
    sources: list[Entry]
    minimum: int
    ready: bool
    notice: bool


def readiness(tx: Tx, chat: Chat, tier: int, settings: ConsolidationSettings) -> TierReadiness:
    """Report whether a tier can be consolidated. The notice is not stored, so it disappears with its sources."""
    found, needed = waiting(tx, chat.book, tier), minimum(settings, tier)
    notice = _has_notice(tx, chat, tier, settings, [entry.id for entry in found])
    return TierReadiness(found, needed, len(found) >= needed, notice)


def notices(tx: Tx, chat: Chat, settings: ConsolidationSettings) -> dict[int, int]:
    """The tiers that the user should be asked about, each with the number of its sources."""

    def source_ids(tier: int) -> list[int]:
        return cached.value(tx, chat, ("tier", tier), lambda: [entry.id for entry in waiting(tx, chat.book, tier)])

    sources = {tier: source_ids(tier) for tier in sorted(settings.notify_tiers)}
    return {tier: len(ids) for tier, ids in sources.items() if _has_notice(tx, chat, tier, settings, ids)}


def _has_notice(tx: Tx, chat: Chat, tier: int, settings: ConsolidationSettings, source_ids: list[int]) -> bool:
    if len(source_ids) < minimum(settings, tier) or tier not in settings.notify_tiers:
        return False
    postponed = _POSTPONED.find(tx, _key(chat, tier)) or Postponed(entry_ids=set())
    return not postponed.entry_ids.issuperset(source_ids) and not lanes.holders(tx, chat, lane(tier))


def postpone(tx: Tx, chat: Chat, tier: int) -> None:
    """Suppress the notice for this tier until it gains another source."""
    _POSTPONED.put(tx, _key(chat, tier), Postponed(entry_ids={entry.id for entry in waiting(tx, chat.book, tier)}))


def _key(chat: Chat, tier: int) -> str:
    return f"{chat.book_id}/{tier}"


def _of_tier(tx: Tx, book: Book, tier: int) -> list[Entry]:
    return in_story_order(tx.all(select(Entry).filter_by(book_id=book.id, tier=tier, deleted=False)))


def _sort_key(entry: Entry) -> tuple[bool, int, int]:
    return entry.number is None, entry.number or 0, entry.uid


def _is_in_effect(summary: Entry) -> bool:
    """Whether the summary is in use, or was disabled in favour of a higher summary."""
    return entries.in_use(summary) or (not summary.retired and disabled_by(summary.data) is not None)
