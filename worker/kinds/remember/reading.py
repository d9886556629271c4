"""One job reads an old chat: first its scene memories and living memory side by side, and then the summary."""

from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span, requested_span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Kind, Params, Preflight, Request
from worker.engine.registry import KINDS
from worker.kinds import allowance
from worker.kinds.automation_status import REMEMBER_JOB, reading_job
from worker.kinds.living.auto_narration import SUMMARY_JOB
from worker.kinds.remember.past import LANES, Past
from worker.kinds.spending_guard import CheckedWork, Work


class RememberParams(Params):
    pass


class Parts(ChangeSet):
    """An empty change set. The parts are chosen while saving, when no sync can move the messages."""

    def apply(self, commit: Commit[RememberParams]) -> JsonObject:
        tx, chat, past = commit.tx, commit.request.chat, Past(commit.request)
        if not commit.follows_its_children:
            for part in past.reading:
                _spawn(commit, part)
            commit.await_children(then_run_again=True)
            return dict.fromkeys(("memories", "windows", "added", "folded"), 0) | {"warnings": []}
        if (params := past.summary) and (summary := Work(SUMMARY_JOB, params).checked(tx, chat, past.named_profile)):
            _spawn(commit, summary)
        for lane in LANES:
            if (skipped := allowance.skipped(tx, chat, lane)) and skipped.end <= commit.request.span.end:
                allowance.forget(tx, chat, lane)
        allowance.update(tx, chat, declined=False, declined_before=0)
        commit.await_children()
        return commit.job.result or {}


def _spawn(commit: Commit[RememberParams], part: CheckedWork) -> None:
    request = part.request
    profile = None if request.profile_named else request.profile_name
    commit.spawn(KINDS[part.work.kind], request.params, request.pinned, profile=profile)
    commit.children[-1].follow_ups &= part.work.follow_ups


class RememberKind(Kind[RememberParams]):
    name = REMEMBER_JOB
    label = "Reading the story"
    params = RememberParams
    changes = Parts
    calls_model = False

    def pin(self, request: Request[RememberParams]) -> Span:
        return requested_span(0, None, first_new=0, message_count=request.chat.message_count)

    def preflight(self, request: Request[RememberParams], report: Preflight) -> None:
        if request.job and request.job.total:  # its parts have been started, and each checks itself
            return
        if request.job is None and reading_job(request.tx, request.chat):
            raise Conflict("already_reading", "This chat is being read already.", "Wait for that job, or cancel it.")
        past = Past(request)
        if request.job is None and request.profile_name and not (past.reading or past.summary):
            raise Invalid("nothing_new", "The whole chat has been read.")
        for part in past.reading:
            report.estimate.add(part.report.estimate)
            report.problems += [each for each in part.report.problems if each not in report.problems]
            told = {"daily_cap", *(warning.code for warning in report.warnings)}  # the cap is checked for the total
            report.warnings += [each for each in part.report.warnings if each.code not in told]
            report.hidden_skipped = max(report.hidden_skipped, part.report.hidden_skipped)
        past.count_summary(report)

    def run(self, attempt: Attempt[RememberParams]) -> Parts:
        return Parts()


KIND = RememberKind()
