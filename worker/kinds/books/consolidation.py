"""Consolidation summarises entries of one tier into the next, in as many passes as their size requires.

An entry waits if it is one tier down, enabled, not empty and in no summary. Each pass sees the previous summary as
canon, and a source that the model leaves out leads the next pass, once. Another pass runs only if it has a new source
and enough are left. Nothing is saved until all are done. With character books, each book is a child job and the main
book uses the `ensemble` prompt.

The reply has `summaries`, each with `title`, `summary`, `keywords` and `member_ids` (positions in the pass), and
`unassigned_items`. The draft has `summaries` as `{title, content, keywords, uids}`, and `unassigned`; the result also
lists the `disabled` uids. A summary carries `stmbSummary`, `stmbSummaryTier`, `type`, `stmbSourceEntryUids` and the
union of its sources' character filters. A disabled source carries `disabledBySummaryId`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from lorewright.books import books, entries, staleness
from lorewright.books.cast import chat_cast
from lorewright.books.consolidation import tiers
from lorewright.books.consolidation.passes import (
    ConsolidationDraft,
    Grouping,
    Passes,
    SourceEntry,
    SummaryDraft,
    Unassigned,
    labelled,
    summary_fields,
)
from lorewright.books.consolidation.reply import GROUPING_SCHEMA, check_grouping, read_grouping
from lorewright.books.entry_fields import new_entry, title_of
from lorewright.books.entry_sources import Origin
from lorewright.books.memory_reply import MEMORY_SCHEMA, check_memory, read_memory
from lorewright.books.titles import TIER_NAMES
from lorewright.chats.sources import Sources
from lorewright.db.tables import Book, Entry
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject
from lorewright.library.settings import SummaryTier
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Position
from lorewright.text.strings import Name, counted
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Params, Preflight, Request
from worker.kinds.books.base import check_book, entry_writer
from worker.kinds.books.consolidation_prompt import SummaryPrompt, as_sources, previous_summary, summary_title
from worker.kinds.books.privacy import public_draft
from worker.kinds.changes import StoryChanges

_UNWRITTEN_SUMMARY = SummaryDraft(title="Unwritten", content="word " * 400, keywords=[], uids=[0])
"""A placeholder, used in estimates, for the summary that one pass gives to the next."""


class ConsolidationParams(Params):
    tier: Annotated[SummaryTier, Field(strict=True)]
    """The tier to make: 1 is an Arc, 6 an Epic."""
    uids: list[Position] | None = Field(None, min_length=1, max_length=5000)
    """The uids of the sources; no minimum applies. The default is all waiting entries, once there are enough."""
    disable_sources: bool = True
    """Disable each source that a saved summary names, unless it is locked."""
    prompt: Name | None = None
    """A key in `/v1/prompts/consolidation`. The default is the setting."""
    book: Name | None = None
    """The book to consolidate. The default is the chat's Memory Book and, without `uids`, its characters' books."""


class SourceSnapshot(BaseModel):
    """A source as it was when the job read it."""

    entry_id: int
    hash: str
    title: str

    @classmethod
    def of(cls, entry: Entry) -> "SourceSnapshot":
        return cls(entry_id=entry.id, hash=entry.hash, title=title_of(entry.data))


class NewSummaries(StoryChanges):
    draft: ConsolidationDraft | None = None
    """`None` if the work is split into one job for each book."""
    read: dict[int, SourceSnapshot] = Field({})
    """The sources as they were read, by uid."""
    redo: int | None = None

    @model_validator(mode="after")
    def _derive_sources(self) -> "NewSummaries":
        """Derive the sources from the draft, which a reviewer may edit. Only those still named must be unchanged."""
        if self.draft is None:
            return self
        named = {uid for summary in self.draft.summaries for uid in summary.uids}
        if named - self.read.keys():
            raise ValueError("names an entry that is not one of this job's sources")
        self.sources = Sources(entries={self.read[uid].entry_id: self.read[uid].hash for uid in named})
        reasons = {item.uid: item.reason for item in self.draft.unassigned}
        self.draft.unassigned = [
            Unassigned(uid=uid, title=snapshot.title, reason=reasons.get(uid, "It was left out in review."))
            for uid, snapshot in self.read.items()
            if uid not in named
        ]
        return self

    def keeping_all_but(self, part: int) -> JsonObject:
        if self.draft is None or part >= len(self.draft.summaries):
            raise Invalid("no_such_part", f"The draft has no summary {part}.", "Summaries count from 0.")
        return self.model_dump(mode="json") | {"redo": part}

    def apply(self, commit: Commit[ConsolidationParams]) -> JsonObject:
        if self.draft is None:
            return _spawn_per_book(commit)
        available = _available(commit.request)
        if not self.sources.entries.keys() <= {entry.id for entry in available.values()}:
            raise Outdated("sources_changed", "A source has been disabled, moved or summarised since.")
        saved: list[JsonObject] = []
        for candidate in self.draft.summaries:
            parts = tiers.in_story_order({available[uid] for uid in candidate.uids})
            summary = _save(commit, candidate, parts)
            saved.append({"uid": summary.uid, "title": title_of(summary.data), "sources": [p.uid for p in parts]})
        return {
            "book": (book := _book(commit.request)) and book.name,
            "title": ", ".join(item["title"] for item in saved),
            "summaries": saved,
            "disabled": [uid for uid, entry in available.items() if not entries.in_use(entry)],
            "unassigned": [item.model_dump() for item in self.draft.unassigned],
        }


def _save(commit: Commit[ConsolidationParams], candidate: SummaryDraft, parts: list[Entry]) -> Entry:
    request, book = commit.request, parts[0].book
    tier = request.params.tier
    number = entries.next_number(commit.tx, book, tier)
    title = summary_title(request, parts, number, candidate.title)
    data = new_entry(title, candidate.content, candidate.keywords, request.settings.consolidation.entry, number)
    data |= summary_fields(tier, {part.uid: part.data for part in parts})
    summary = entry_writer(commit).add(book, data, Origin(request.chat, as_sources(parts)), number=number)
    if request.params.disable_sources:
        for part in parts:
            entry_writer(commit).disable_for_summary(part, summary)
    return summary


def _book(request: Request[ConsolidationParams]) -> Book | None:
    return books.get(request.tx, request.params.book) if request.params.book else request.chat.book


def _each_book(request: Request[ConsolidationParams]) -> list[Request[ConsolidationParams]]:
    """Return a copy of the request for each of the cast's books, or an empty list if it concerns one book."""
    params = request.params
    names = [] if params.book or params.uids else chat_cast.book_names(request.tx, request.chat, request.settings)
    if len(names) < 2:
        return []
    main = request.chat.book and request.chat.book.name
    return [
        replace(request, params=params.model_copy(update={"book": name} | ({"prompt": None} if name == main else {})))
        for name in names
    ]


def _shortage(request: Request[ConsolidationParams]) -> str | None:
    tier, count = request.params.tier, len(_chosen(request))
    needed = 0 if request.params.uids else tiers.minimum(request.settings.consolidation, tier)
    message = f"A new {TIER_NAMES[tier]} needs {needed} {TIER_NAMES[tier - 1]} entries, and {count} wait."
    return message if count < needed else None


def _skipped(each: list[Request[ConsolidationParams]]) -> list[Problem]:
    return [
        Problem(code="book_skipped", message=f"{one.params.book!r} is skipped. {shortage}")
        for one in each
        if (shortage := _shortage(one))
    ]


def _spawn_per_book(commit: Commit[ConsolidationParams]) -> JsonObject:
    each = _each_book(commit.request)
    warnings = [warning.model_dump() for warning in _skipped(each)]
    ready = [one.params for one in each if not _shortage(one)]
    for params in ready:
        commit.spawn(KIND, params, review=commit.job.review)
    commit.await_children()
    return {"books": [params.book for params in ready], "warnings": warnings}


def _available(request: Request[ConsolidationParams]) -> dict[int, Entry]:
    """Return the eligible sources by uid, in story order. One that is already summarised must be named in `uids`."""
    find = tiers.usable if request.params.uids else tiers.waiting
    return {entry.uid: entry for entry in find(request.tx, _book(request), request.params.tier)}


def _chosen(request: Request[ConsolidationParams]) -> list[Entry]:
    available, params = _available(request), request.params
    wanted = set(params.uids or available)
    if unusable := wanted - available.keys():
        if (book := _book(request)) is None:
            raise books.no_book()
        entry = entries.get(request.tx, book, min(unusable))
        needed = f"an enabled {TIER_NAMES[params.tier - 1]} entry with some text"
        message = f"{title_of(entry.data)!r} is not {needed}."
        raise Invalid("source_not_eligible", message, "Leave it out, or choose another level of summary.")
    return [entry for uid, entry in available.items() if uid in wanted]


@dataclass
class _ConsolidationPlan:
    """The passes, and the prompt for each. Preflight and the run step through them in the same way."""

    passes: Passes
    prompt: SummaryPrompt
    previous: JsonObject | None
    budget: int

    @classmethod
    def of(cls, request: Request[ConsolidationParams], chosen: list[Entry]) -> "_ConsolidationPlan":
        params, settings = request.params, request.settings.consolidation
        sources = [SourceEntry(entry.uid, entry.data, estimate_tokens(labelled(0, entry.data)) + 1) for entry in chosen]
        minimum = 1 if params.uids else tiers.minimum(settings, params.tier)
        return cls(
            Passes(sources, settings.per_pass, settings.max_passes, minimum),
            SummaryPrompt.for_grouping(request, params.tier, params.prompt, chosen),
            previous_summary(request, chosen),
            _token_budget(request),
        )

    def next_pass(self) -> tuple[list[SourceEntry], str] | None:
        previous = _as_entry(self.passes.summaries[-1]) if self.passes.summaries else self.previous
        batch = self.passes.next_batch(self.budget - estimate_tokens(self.prompt.about([], previous)))
        return (batch, self.prompt.about((source.data for source in batch), previous)) if batch else None


def _token_budget(request: Request[Any]) -> int:
    limits = request.settings.consolidation.token_budget, request.settings.token_threshold, request.prompt_room()
    return min(limit for limit in limits if limit is not None)


def _as_entry(candidate: SummaryDraft) -> JsonObject:
    return {"comment": candidate.title, "content": candidate.content}


def _group(attempt: Attempt[ConsolidationParams]) -> NewSummaries:
    with attempt.read() as request:
        chosen = _chosen(request)
        plan, read = _ConsolidationPlan.of(request, chosen), {entry.uid: SourceSnapshot.of(entry) for entry in chosen}
    while upcoming := plan.next_pass():
        batch, prompt = upcoming
        reader = partial(read_grouping, batch=[source.uid for source in batch])
        grouping = attempt.ask(f"pass {plan.passes.done + 1}", prompt, reader, GROUPING_SCHEMA, check=check_grouping)
        public = [public_draft(plan.prompt.secrets, summary) for summary in grouping.summaries]
        plan.passes.record(batch, replace(grouping, summaries=public))
    return NewSummaries(draft=plan.passes.draft(), read=read)


def _redo(attempt: Attempt[ConsolidationParams], kept: NewSummaries) -> NewSummaries:
    """Rewrite the requested summary, and any other whose sources changed, because that one could not be saved."""
    assert kept.draft
    summaries: list[SummaryDraft] = []
    read = dict(kept.read)
    for index, candidate in enumerate(kept.draft.summaries):
        with attempt.read() as request:
            parts = [entry for uid, entry in _available(request).items() if uid in candidate.uids]
            as_read = {kept.read[uid].entry_id: kept.read[uid].hash for uid in candidate.uids}
            unchanged = index != kept.redo and as_sources(parts).entries == as_read
            previous = _as_entry(summaries[-1]) if summaries else previous_summary(request, parts)
            for_one = SummaryPrompt.for_one(request, request.params.tier, parts)
            prompt = for_one.about((part.data for part in parts), previous)
            now = {part.uid: SourceSnapshot.of(part) for part in parts}
        if unchanged:
            summaries.append(candidate)
        elif now:
            text = attempt.ask(f"summary {index + 1}", prompt, read_memory, MEMORY_SCHEMA, check=check_memory)
            summaries.append(SummaryDraft(**dict(public_draft(for_one.secrets, text)), uids=list(now)))
            read |= now
    return NewSummaries(draft=ConsolidationDraft(summaries=summaries, unassigned=kept.draft.unassigned), read=read)


def _estimate(request: Request[ConsolidationParams], report: Preflight, chosen: list[Entry]) -> None:
    """Add each pass to the estimate, assuming that the model leaves no source out."""
    plan = _ConsolidationPlan.of(request, chosen)
    while upcoming := plan.next_pass():
        batch, prompt = upcoming
        report.count_call(request, estimate_tokens(prompt), f"pass {plan.passes.done + 1}")
        everything = _UNWRITTEN_SUMMARY.model_copy(update={"uids": [source.uid for source in batch]})
        plan.passes.record(batch, Grouping([everything], {}))
    if left := plan.passes.draft().unassigned:
        report.warn("sources_left_over", f"{counted(len(left), 'source')} will wait for a later run. {left[0].reason}")


def _warn_about(request: Request[ConsolidationParams], report: Preflight, chosen: list[Entry]) -> None:
    stale = staleness.in_book(request.tx, chosen[0].book)
    if count := sum(entry.id in stale for entry in chosen):
        message = f"The summary will be stale, like {count} of its sources."
        report.warn("stale_sources", message, "Regenerate them first.")
    if count := sum(entry.excerpt for entry in chosen):
        report.warn(
            "excerpt_sources",
            f"The sources include {counted(count, 'word-for-word excerpt')}.",
            "Regenerate them first.",
        )
    if count := sum(entry.locked and request.params.disable_sources for entry in chosen):
        report.warn("locked_sources", f"{counted(count, 'locked source')} will stay enabled.")


class ConsolidationKind(Kind[ConsolidationParams]):
    name = "consolidation"
    label = "Consolidation"
    params = ConsolidationParams
    changes = NewSummaries
    review = "if_asked"

    def lane(self, request: Request[ConsolidationParams]) -> str:
        """Give each character's book its own lane, so that its failure or review delays no other book."""
        book, lane = _book(request), tiers.lane(request.params.tier)
        return lane if book is None or book is request.chat.book else f"{lane} of book {book.id}"

    def preflight(self, request: Request[ConsolidationParams], report: Preflight) -> None:
        if request.job and request.job.kept:
            return  # the sources were checked when the draft was made
        params = request.params
        if params.uids and not check_book(report, request.chat, params.book):
            return
        if not (params.book or params.uids):
            cast = chat_cast.of(request.tx, request.chat, request.settings)
            report.problems += chat_cast.problems(request.tx, request.chat, request.settings, cast)
            if report.problems and cast.has_character_books:
                return
        each = _each_book(request)
        ready = [one for one in each or [request] if not _shortage(one)]
        if not ready:
            hint = "Wait for more, choose them yourself, or lower “Fewest sources” under Consolidation."
            report.block("too_few_sources", _shortage(request) or "", hint)
            return
        report.warnings += _skipped(each)
        for one in ready:
            chosen = _chosen(one)
            _warn_about(one, report, chosen)
            with report.blocking():
                entries.require_writable(chosen[0].book)
                _estimate(one, report, chosen)

    def run(self, attempt: Attempt[ConsolidationParams]) -> NewSummaries:
        with attempt.read() as request:
            kept = request.job.kept if request.job else None
            if not kept and _each_book(request):
                return NewSummaries()
        return _redo(attempt, NewSummaries.model_validate(kept)) if kept else _group(attempt)


KIND = ConsolidationKind()
