"""Consolidation passes: which entries go into each pass, and which fields a summary's entry has."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from pydantic import BaseModel, Field

from lorewright.books.cast.routing import OWNERS, PARTICIPANTS
from lorewright.books.entry_fields import OUR_FIELD, MemoryDraft, content_of, title_of
from lorewright.books.titles import TIER_NAMES
from lorewright.jsontext import JsonObject, object_at
from lorewright.text.sections import section

_LEADING_NUMBER = re.compile(r"^[\[({#]*(?:[A-Z]+ )?\d+[\])}]* [-–:] ")


class SummaryDraft(MemoryDraft):
    """A summary that is not saved yet, with the uids of the entries that it covers."""

    uids: list[int] = Field(min_length=1)


class Unassigned(BaseModel, extra="forbid"):
    uid: int
    title: str
    reason: str


class ConsolidationDraft(BaseModel, extra="forbid"):
    summaries: list[SummaryDraft] = []
    unassigned: list[Unassigned] = []


@dataclass(frozen=True)
class SourceEntry:
    uid: int
    data: JsonObject
    tokens: int


@dataclass(frozen=True)
class Grouping:
    """The model's summaries of one batch."""

    summaries: list[SummaryDraft]
    reasons: dict[int, str]
    """The model's reason for leaving a source out, by uid."""


@dataclass
class Passes:
    """Splits the sources into batches. A source that a pass leaves out is offered once more, first in the next."""

    sources: Sequence[SourceEntry]
    per_pass: int
    max_passes: int
    minimum: int
    summaries: list[SummaryDraft] = field(default_factory=list, init=False)
    _sizes: list[int] = field(default_factory=list, init=False)
    _offered: int = field(default=0, init=False)
    _carried: list[SourceEntry] = field(default_factory=list, init=False)
    _reasons: dict[int, str] = field(default_factory=dict, init=False)

    @property
    def done(self) -> int:
        return len(self._sizes)

    def next_batch(self, max_tokens: int) -> list[SourceEntry]:
        """Return up to `max_tokens` of sources, always with one new one, or `[]` if no pass is worth its cost."""
        new = self.sources[self._offered :]
        too_few = self._sizes and len(self._carried) + len(new) < min(self.minimum, self._sizes[-1])
        if not new or too_few or self.done == self.max_passes:
            return []
        batch = self._fitting([*self._carried, *new], max_tokens)
        return batch if len(batch) > len(self._carried) else self._fitting(new, max_tokens) or [new[0]]

    def record(self, batch: Sequence[SourceEntry], grouping: Grouping) -> None:
        new_sources = [source for source in batch if source not in self._carried]
        named = {uid for summary in grouping.summaries for uid in summary.uids}
        self._sizes.append(len(batch))
        self._offered += len(new_sources)
        self._carried = [source for source in new_sources if source.uid not in named]
        self._reasons |= {s.uid: grouping.reasons.get(s.uid) or "The model put it in no summary." for s in batch}
        self.summaries += grouping.summaries

    def draft(self) -> ConsolidationDraft:
        """Return the draft, in which every source is either in a summary or listed as unassigned."""
        named = {uid for summary in self.summaries for uid in summary.uids}
        unread = "The last pass was reached." if self.done == self.max_passes else "Too few were left for a pass."
        unassigned = [
            Unassigned(uid=source.uid, title=title_of(source.data), reason=self._reasons.get(source.uid, unread))
            for source in self.sources
            if source.uid not in named
        ]
        return ConsolidationDraft(summaries=self.summaries, unassigned=unassigned)

    def _fitting(self, queue: Sequence[SourceEntry], max_tokens: int) -> list[SourceEntry]:
        head = queue[: self.per_pass]
        totals = accumulate(source.tokens for source in head)
        return [source for source, total in zip(head, totals, strict=True) if total <= max_tokens]


def labelled(position: int, entry: JsonObject) -> str:
    """Format a source for the prompt. The title's number is removed, because a model would take it for the id."""
    title = _LEADING_NUMBER.sub("", title_of(entry))
    return section("source", f"id: {position:03}\ntitle: {title}\n\n{content_of(entry)}")


def tier_macros(tier: int) -> dict[str, str]:
    """Return the values of our tier macros, and of those that a prompt from Memory Books may use."""
    below, own, above = (TIER_NAMES[min(n, len(TIER_NAMES) - 1)] for n in (tier - 1, tier, tier + 1))
    theirs = {"stmbtier": own, "stmbchildtier": below if tier > 1 else "memory", "stmbparenttier": above}
    return {"tier": own, "source_tier": below} | {macro: name.capitalize() for macro, name in theirs.items()}


def summary_fields(tier: int, parts: dict[int, JsonObject]) -> JsonObject:
    """Return the fields that mark a new entry as a summary of `parts`, which are given by uid."""
    fields: JsonObject = {
        "stmemorybooks": True,
        "stmbSummary": True,
        "stmbSummaryTier": tier,
        "type": TIER_NAMES[tier],
        "stmbSourceEntryUids": [str(uid) for uid in parts],
        OUR_FIELD: {"id": secrets.token_hex(6)},
    }
    filters = [object_at(part, "characterFilter") for part in parts.values()]
    if all(_union([one], "names") and not one.get("isExclude") for one in filters):
        fields["characterFilter"] = {"isExclude": False, "names": _union(filters, "names"), "tags": []}
    return fields | {key: ids for key in (PARTICIPANTS, OWNERS) if (ids := _union([*parts.values()], key))}


def _union(objects: Sequence[JsonObject], key: str) -> list[str]:
    lists = (value for item in objects if isinstance(value := item.get(key), list))
    return list(dict.fromkeys(name for names in lists for name in names if isinstance(name, str)))
