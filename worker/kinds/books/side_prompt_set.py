"""A set becomes one Side Prompt job for each row that can run. They start from the top, each in its own lane."""

from collections.abc import Iterator

from lorewright.books.trackers.side_prompt_library import SETS, SIDE_PROMPTS
from lorewright.books.trackers.tracker import trackers_of_set
from lorewright.db.database import Tx
from lorewright.db.tables import Job
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span, requested_span
from lorewright.text.strings import Name
from worker.engine import intake
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Kind, Preflight, Request
from worker.kinds.books import side_prompt
from worker.kinds.books.tracker_plan import SidePromptParams, TrackerRange, params_for


class SetParams(TrackerRange):
    set: Name
    """The set's key."""


def _rows(
    request: Request[SetParams], warnings: list[Problem]
) -> Iterator[tuple[Request[SidePromptParams], str | None]]:
    """Yield each row's request and its prompt's profile. Without a start, each continues from its checkpoint."""
    tx, params, span = request.tx, request.params, request.span
    runnable = trackers_of_set(SETS.get(tx, params.set), SIDE_PROMPTS.all(tx), params.macros, request.chat.names)
    warnings += runnable.warnings
    start = None if params.start is None else span.start
    for tracker in runnable.trackers if span else ():
        each = params_for(tracker, "set", start=start, end=span.end, include_hidden=params.include_hidden)
        named = tracker.template.profile
        try:
            yield intake.prepare(tx, side_prompt.KIND, request.chat, each, named or request.profile_name), named
        except Invalid as error:
            warnings.append(error.problem)


class Rows(ChangeSet):
    def apply(self, commit: Commit[SetParams]) -> JsonObject:
        warnings: list[Problem] = []
        for row, profile in _rows(commit.request, warnings):
            commit.spawn(side_prompt.KIND, row.params, row.span, profile=profile, review=commit.job.review)
        commit.await_children()
        return {"updates": 0, "warnings": [warning.model_dump() for warning in warnings]}


class SidePromptSetKind(Kind[SetParams]):
    name = "side_prompt_set"
    label = "Side Prompt set"
    params = SetParams
    changes = Rows
    review = "if_asked"
    calls_model = False

    def subject(self, tx: Tx, job: Job) -> str | None:
        found = SETS.find(tx, job.params["set"])
        return found.name if found else None

    def pin(self, request: Request[SetParams]) -> Span:
        params = request.params
        return requested_span(params.start, params.end, first_new=0, message_count=request.chat.message_count)

    def preflight(self, request: Request[SetParams], report: Preflight) -> None:
        """Estimate every row. A row's problem blocks only that row's job, so here it is a warning."""
        reports = [intake.preflight(side_prompt.KIND, row) for row, _ in _rows(request, report.warnings)]
        for row in reports:
            report.warnings += [*row.problems, *row.warnings]
            report.estimate.add(row.estimate)
            report.hidden_skipped = max(report.hidden_skipped, row.hidden_skipped)
        if not reports and request.job is None:
            why = " ".join(warning.message for warning in report.warnings[:3]) or "It has no rows."
            raise Invalid("nothing_to_run", f"No row of this set can run. {why}", "Edit the set, or give a range.")

    def run(self, attempt: Attempt[SetParams]) -> Rows:
        return Rows()


KIND = SidePromptSetKind()
