"""New messages are folded into the summary of the story so far. A long backlog becomes one part for each call.

Each call gets the summary so far, your edits included, and is asked to leave out recorded facts and secrets. An
automatic run leaves the last four messages, and reads scenes for a backlog of over 40,000 tokens and twice its share of
the context. A rewind or a branch takes the last version whose messages remain. After an edit, one call repairs it from
the six messages on either side of each change; if your own edit covers them, it stays stale until a `rebuild`. The
result is `{folded, parts}`, which counts messages and calls.
"""

from dataclasses import replace

from pydantic import Field

from lorewright.chats.sources import Sources
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.living import versions
from lorewright.living.content import Content
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.writer import FactWriter
from lorewright.llm.prose.check import ACCOUNT, REPAIR
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue import jobs
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span, requested_span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds import allowance
from worker.kinds.changes import StoryChanges
from worker.kinds.drafts import DraftedText
from worker.kinds.living.base import LivingKind, read_prose, rewritten_meanwhile
from worker.kinds.living.extract_plan import last_settled
from worker.kinds.living.rolling_plan import RollingParams, RollingPlan


class NewSummaryVersion(StoryChanges, DraftedText):
    text: str | None = None
    """`None` unless there was exactly one passage to read."""
    base: str = ""
    through: int = 0
    """The id of the last message that was read."""
    after: int = -1
    repairs: list[str] = Field([])
    """The stale versions that this one corrects."""

    def apply(self, commit: Commit[RollingParams]) -> JsonObject:
        request, plan = commit.request, RollingPlan(commit.request)
        if request.params.rebuild:
            allowance.forget(commit.tx, request.chat, RollingSummaryKind.name)
        reads = request.params.model_dump(include={"from_scenes", "from_memories"}, exclude_unset=True)
        if self.text is None:
            each = RollingParams(part=True, **reads)
            first = each.model_copy(update={"since": request.params.since})
            for number, passage in enumerate(plan.passages(request.span.end)):
                commit.spawn(KIND, each if number else first, passage.span)
            commit.await_children()
            return {"folded": 0, "parts": 0}
        if versions.identity(plan.base) != self.base:
            raise rewritten_meanwhile()
        read = self.sources.messages
        placed = {self.through: None} | read | ({self.after: None} if self.after > max(read) else {})
        version = replace(versions.on_top_of(plan.base), through=self.through, repairs=self.repairs)
        writer = FactWriter(commit.tx, request.chat, commit.job.id)
        writer.tell(SUMMARY, Content(text=self.text), placed, version=version)
        if self.repairs and (rest := RollingPlan(request).passages(request.span.end)):
            each = RollingParams(**reads)
            commit.spawn(KIND, each, Span(rest[0].span.start, request.span.end))
            commit.await_children()
        return {"folded": len(read), "parts": 1}


class RollingSummaryKind(LivingKind[RollingParams]):
    name = "rolling_summary"
    label = "Summary"
    routine = True
    may_spoil = True
    params = RollingParams
    changes = NewSummaryVersion
    asks_once = True

    def pin(self, request: Request[RollingParams]) -> Span:
        plan, requested_end = RollingPlan(request), request.params.end
        whole = requested_span(0, requested_end, first_new=0, message_count=request.chat.message_count)
        end = max(
            last_settled(request.tx, request.chat) if requested_end is None else whole.end, plan.reach_of(plan.head)
        )
        if plan.repair:
            return Span(plan.repair.span.start, end)
        if not (passages := plan.passages(end)):
            hint = "The newest reply waits until it can no longer be swiped. Rebuild starts the summary again."
            raise Invalid("nothing_new", "There is no message that the summary has yet to take in.", hint)
        return Span(passages[0].span.start, end)

    def split(self, request: Request[RollingParams]) -> list[Span]:
        return [passage.span for passage in RollingPlan(request).passages(request.span.end)]

    def reuse(self, request: Request[RollingParams]) -> Reuse:
        assert request.job
        family = (request.job, *jobs.ancestors(request.tx, request.job))
        return Reuse.NONE if any(job.params.get("rebuild") for job in family) else Reuse.ANY

    def preflight(self, request: Request[RollingParams], report: Preflight) -> None:
        plan = RollingPlan(request)
        unwritten = max(0, plan.length.tokens - estimate_tokens(plan.base.text if plan.base else ""))
        passages = plan.passages(request.span.end)
        beside = estimate_tokens(plan.prompt(passages[0])) - estimate_tokens(passages[0].text) if passages else 0
        for number, passage in enumerate(passages):
            tokens = beside + estimate_tokens(passage.text) + (unwritten if number else 0)
            report.count_call(request, tokens, f"messages {passage.span}", plan.length.reply)
        if repair := plan.repair:
            report.count_call(request, estimate_tokens(plan.repair_prompt(repair)), "the repair", plan.length.reply)
        elif plan.base and plan.base.stale:
            message = "Messages that the summary tells of have changed, and this builds on it as it is."
            report.warn("stays_stale", message, "Rebuild it, which gives up any edit that was made by hand.")

    def run(self, attempt: Attempt[RollingParams]) -> NewSummaryVersion:
        with attempt.read() as request:
            plan = RollingPlan(request)
            folded, room = (
                NewSummaryVersion(base=versions.identity(plan.base), after=plan.place_after),
                plan.length.reply,
            )
            if plan.base and plan.base.version and (repair := plan.repair):
                folded.sources, folded.repairs = Sources(messages=dict(repair.read)), repair.versions
                folded.through, prompt = plan.base.version.through or 0, plan.repair_prompt(repair)
            elif len(passages := plan.passages(request.span.end)) == 1:
                [passage] = passages
                folded.sources = Sources(messages={message.id: message.hash for message in passage.messages})
                folded.through, prompt = passage.messages[-1].id, plan.prompt(passage)
            else:
                return NewSummaryVersion()
        folded.text = attempt.ask("summary", prompt, read_prose, room=room, check=REPAIR if folded.repairs else ACCOUNT)
        return folded


KIND = RollingSummaryKind()
