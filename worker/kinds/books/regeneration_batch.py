"""A batch starts one Regeneration job for each stale entry, or for each memory that is only excerpts.

A summary starts when the last of its stale sources is approved, so it is paid for once and drafts arrive in rounds. The
result has the number `regenerated`, and the entries that were `skipped` with their reasons.
"""

from dataclasses import dataclass, field
from typing import Literal

from lorewright.books import entries, regenerable
from lorewright.books.cast import copies
from lorewright.books.cast.links import link_of
from lorewright.books.entry_fields import title_of
from lorewright.db.tables import Entry
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from worker.engine import intake
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Kind, Preflight, Request
from worker.kinds.books import regeneration
from worker.kinds.books.regeneration_plan import RegenerationParams, RewriteChoices

_UNDER_WAY = Problem(code="already_regenerating", message="Another job is regenerating it.", hint="Review that draft.")
_STALE_SOURCE = Problem(
    code="source_stale",
    message="It is stale only through a source that cannot be regenerated.",
    hint="Deal with that source first.",
)


class BatchParams(RewriteChoices):
    which: Literal["stale", "excerpts"] = "stale"
    """Every stale memory, tracker and summary, or every memory that was made without a model."""


def _request_for(batch: Request[BatchParams], entry: Entry) -> Request[RegenerationParams]:
    """Build the request as if the user had asked for this entry alone, so a tracker gets its prompt's profile."""
    params = regeneration.params_for(entry, batch.params, upward=batch.params.which == "stale")
    if link_of(entry.data):
        params.linked = "identical"
    named = batch.profile_name if batch.profile_named else None
    return intake.prepare(batch.tx, regeneration.KIND, batch.chat, params, named)


@dataclass
class _BatchPlan:
    now: list[Entry] = field(default_factory=list)
    later: list[Entry] = field(default_factory=list)
    """The summaries that must wait. Each starts when the last of its sources is approved."""
    skipped: dict[Entry, Problem] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request[BatchParams]) -> "_BatchPlan":
        tx, chat, work = request.tx, request.chat, cls()
        stale_entries, busy = regenerable.StaleEntries(tx, chat), regeneration.being_regenerated(request)
        stale = request.params.which == "stale"
        wanted = stale_entries.entries() if stale else [entry for entry in entries.made_from(tx, chat) if entry.excerpt]
        for entry in sorted(wanted, key=lambda entry: (entry.tier or 0, entry.start or 0, entry.id)):
            if error := regenerable.obstacle(tx, entry, chat):
                work.skipped[entry] = error.problem
            elif (entry.book.name, entry.uid) in busy:
                work.skipped[entry] = _UNDER_WAY
            elif stale and not stale_entries.needs_work(entry):
                work.skipped[entry] = _STALE_SOURCE
            elif not any(other.start == entry.start and copies.are_identical(other, entry) for other in work.now):
                (work.later if stale_entries.waits(entry) else work.now).append(entry)
        return work


class Regenerations(ChangeSet):
    """An empty change set. The entries are chosen while saving, when none of them can change."""

    def apply(self, commit: Commit[BatchParams]) -> JsonObject:
        work = _BatchPlan.of(commit.request)
        for entry in work.now:
            own = _request_for(commit.request, entry)
            commit.spawn(regeneration.KIND, own.params, profile=None if own.profile_named else own.profile_name)
        commit.await_children()
        skipped = [
            {"book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data), "reason": reason.model_dump()}
            for entry, reason in work.skipped.items()
        ]
        return {"regenerated": 0, "skipped": skipped}


class RegenerationBatchKind(Kind[BatchParams]):
    name = "regeneration_batch"
    label = "Batch regeneration"
    params = BatchParams
    changes = Regenerations
    calls_model = False

    def preflight(self, request: Request[BatchParams], report: Preflight) -> None:
        """Estimate every entry's job. A problem blocks only that entry's job, so here it is a warning."""
        work = _BatchPlan.of(request)
        problems = list(work.skipped.items())
        for entry in [*work.now, *work.later]:
            own = Preflight()
            regeneration.KIND.preflight(_request_for(request, entry), own)
            report.estimate.add(own.estimate)
            problems += [(entry, problem) for problem in own.problems]
        for entry, problem in problems:
            report.warn(problem.code, f"{title_of(entry.data)!r}: {problem.message}", problem.hint)

    def run(self, attempt: Attempt[BatchParams]) -> Regenerations:
        return Regenerations()


KIND = RegenerationBatchKind()
