"""One entry is written again from its sources. It keeps its place, and nothing is replaced without a review.

A memory is written from the same messages, and a summary from its exact sources with a fixed prompt. A tracker repeats
its last run, or everything since a message that has changed, and keeps the lines that you typed since. Approval fails
with `target_changed` or `sources_changed` if the entry or its sources changed after the draft arrived. The result lists
the `linked` entries; an identical copy takes the approved text without a call.
"""

from typing import Any

from pydantic import Field

from lorewright.books import entries, regenerable
from lorewright.books.books import book_of
from lorewright.books.cast import copies
from lorewright.books.entry_fields import EntryKind, title_of, wording_of
from lorewright.books.lineage import MessageReading, RevisionNotes
from lorewright.db.database import Tx
from lorewright.db.tables import Entry, Job
from lorewright.errors import Conflict
from lorewright.jsontext import JsonObject
from lorewright.llm.prose.check import ENTRY
from lorewright.llm.replies import read_text
from lorewright.queue import jobs
from lorewright.queue.reuse import Reuse
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Preflight, Request
from worker.kinds.books.base import check_book, entry_title, entry_writer, refuse_second_draft
from worker.kinds.books.regeneration_plan import (
    RegeneratedDraft,
    RegenerationParams,
    RewriteChoices,
    TrackerRewrite,
    check_draft,
    rewrite_of,
)
from worker.kinds.changes import StoryChanges
from worker.kinds.drafts import TextDraft


class RegeneratedEntry(StoryChanges):
    draft: RegeneratedDraft
    prior: str | None = None
    """For a tracker: its mended text before the last run."""
    accepted: list[MessageReading] = Field([])
    """For a tracker: the changed messages that the draft takes into account."""
    has_typed_lines: bool = False

    def apply(self, commit: Commit[RegenerationParams]) -> JsonObject:
        """Save the draft if the entry is still eligible.

        The engine has checked that it and its sources are unchanged.
        """
        (entry_id,) = self.targets
        entry = commit.tx.session.get_one(Entry, entry_id)
        rewrite = rewrite_of(commit.request, entry)
        if rewrite.has_other_sources_than(self.sources):
            raise Outdated("sources_changed", "The entry has gained or lost sources since.")
        linked, params = _linked(commit.request, entry), commit.request.params
        identical = [other for other in linked if params.linked and copies.are_identical(entry, other)]
        if isinstance(rewrite, TrackerRewrite):
            notes = RevisionNotes(accepted=self.accepted, typed=self.edited or self.has_typed_lines or None)
            draft = self.draft if self.edited else rewrite.redactor()(self.draft)
            rewrite.save(entry_writer(commit), draft, self.sources, self.prior, notes)
        else:
            rewrite.save(entry_writer(commit), self.draft, self.sources)
        for copy in identical:
            rewrite_of(commit.request, copy).save(entry_writer(commit), self.draft, self.sources)
        for saved in (entry, *identical) if params.upward else ():
            _start_summaries_above(commit, saved)
        result = _named(entry) | {"regenerated": 1 + len(identical)}
        if linked and not params.linked:
            return result | {"linked": [_named(other) for other in linked]}
        for other in linked:
            if params.linked is True and other not in identical:
                commit.spawn(KIND, params_for(other, params, upward=params.upward))
        return result


def _named(entry: Entry) -> JsonObject:
    return {"book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data)}


def _linked(request: Request[RegenerationParams], entry: Entry) -> list[Entry]:
    """Return the entry's linked entries that could be regenerated now."""
    linked = copies.linked_to(request.tx, entry)
    idle = (other for other in linked if (other.book.name, other.uid) not in being_regenerated(request))
    return [other for other in idle if regenerable.obstacle(request.tx, other, request.chat) is None]


def _check_linked(request: Request[RegenerationParams], report: Preflight, entry: Entry) -> None:
    """Estimate the linked entries, or warn that they exist. An identical copy takes the new text without a call."""
    linked = _linked(request, entry)
    if request.params.linked is True:
        for other in linked:
            if not copies.are_identical(entry, other):
                rewrite_of(request, other).check(report)
    elif linked and not request.params.linked:
        message = f"The same scene is also told in {', '.join(repr(other.book.name) for other in linked)}."
        report.warn("linked_copies", message, "Choose “Redo them all” to regenerate those entries too.")


def _start_summaries_above(commit: Commit[RegenerationParams], entry: Entry) -> None:
    """Start regenerating the summaries above the entry.

    A summary starts only when its last source is saved, so that it reads their new text and is paid for once.
    """
    stale_entries = regenerable.StaleEntries(commit.tx, commit.request.chat)
    above = dict.fromkeys(regenerable.summaries_above(commit.tx, entry))
    if due := [summary for summary in above if stale_entries.needs_work(summary) and not stale_entries.waits(summary)]:
        busy = being_regenerated(commit.request)
        for summary in due:
            if (summary.book.name, summary.uid) not in busy:
                params = params_for(summary, commit.request.params, upward=True)
                commit.spawn(KIND, params, sibling=_is_awaited(commit))


def _is_awaited(commit: Commit[RegenerationParams]) -> bool:
    parent = next(jobs.ancestors(commit.tx, commit.job), None)
    return parent is not None and parent.awaits_children


def params_for(entry: Entry, choices: RewriteChoices, *, upward: bool) -> RegenerationParams:
    chosen = choices.model_dump(include=set(RewriteChoices.model_fields), exclude_unset=True)
    return RegenerationParams(**chosen, uid=entry.uid, book=entry.book.name, upward=upward)


def being_regenerated(request: Request[Any]) -> set[tuple[str | None, int]]:
    """The book and uid of each entry that a job of this chat is already regenerating."""
    chat = request.chat
    active = [job for job in jobs.unfinished(request.tx, chat) if job.kind == KIND.name and job.state in jobs.ACTIVE]
    return {(job.params.get("book") or (chat.book.name if chat.book else None), job.params["uid"]) for job in active}


def _target(request: Request[RegenerationParams]) -> Entry:
    book = book_of(request.tx, request.chat, request.params.book)
    return entries.get(request.tx, book, request.params.uid)


def _replay(attempt: Attempt[RegenerationParams], tracker: TrackerRewrite, targets: dict[int, str]) -> RegeneratedEntry:
    """Repeat a tracker's last run, and before it every run since the first one that read a changed message."""
    replay, last_run, read, redact = tracker.replay, tracker.scene, tracker.sources, tracker.redactor()
    prior = text = replay.prior
    for number, scene in enumerate([*replay.scenes, last_run]):
        with attempt.read() as request:
            prior, prompt = text, TrackerRewrite(request, _target(request)).prompt_for(text, scene)
        text = attempt.ask(
            "regeneration" if scene is last_run else f"earlier runs {number + 1}", prompt, read_text, check=ENTRY
        )
    return RegeneratedEntry(
        draft=redact(TextDraft(content=replay.with_typed_lines(text))),
        sources=read,
        targets=targets,
        prior=prior,
        accepted=replay.accepted,
        has_typed_lines=bool(replay.typed_lines),
    )


class RegenerationKind(Kind[RegenerationParams]):
    name = "regeneration"
    label = "Regeneration"
    params = RegenerationParams
    changes = RegeneratedEntry
    review = "always"

    def preferred_profile(self, request: Request[RegenerationParams]) -> str | None:
        if not (request.params.book or request.chat.book):
            return None
        entry = _target(request)
        has_template = entry.kind == EntryKind.TRACKER and not regenerable.obstacle(request.tx, entry)
        return regenerable.template_of(request.tx, entry).profile if has_template else None

    def subject(self, tx: Tx, job: Job) -> str | None:
        return entry_title(tx, job)

    def reuse(self, request: Request[RegenerationParams]) -> Reuse:
        return Reuse.NONE

    def preflight(self, request: Request[RegenerationParams], report: Preflight) -> None:
        if not check_book(report, request.chat, request.params.book):
            return
        refuse_second_draft(request, self.name, _target(request))
        with report.blocking(Conflict):
            rewrite = rewrite_of(request, _target(request))
            with report.blocking():
                rewrite.check(report)
                _check_linked(request, report, rewrite.entry)

    def run(self, attempt: Attempt[RegenerationParams]) -> RegeneratedEntry:
        with attempt.read() as request:
            entry = _target(request)
            rewrite, targets = rewrite_of(request, entry), {entry.id: wording_of(entry.data)}
            if isinstance(rewrite, TrackerRewrite):
                return _replay(attempt, rewrite, targets)
            prompt, read, redact = rewrite.prompt(), rewrite.sources, rewrite.redactor()
        draft = attempt.ask("regeneration", prompt, rewrite.read, rewrite.schema, check=check_draft)
        return RegeneratedEntry(draft=redact(draft), sources=read, targets=targets)


KIND = RegenerationKind()
