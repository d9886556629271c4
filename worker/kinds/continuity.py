"""One reply is checked against what is known. The same call writes the note that steers the next reply back."""

from pydantic import Field

from lorewright.documented import Documented
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.verdicts import VERDICT_SCHEMA, Objection, read_verdict
from lorewright.store.living import repair
from lorewright.store.living.scribe import Scribe
from lorewright.story.living.content import Content
from lorewright.story.living.facts import Fact
from lorewright.story.living.tiers import Tier
from lorewright.story.ranges import Span
from lorewright.story.sources import Sources
from worker.attempt import Attempt
from worker.automation import narration
from worker.commit import Commit
from worker.continuity_plan import ContinuityParams, ContinuityPlan, mark_of
from worker.kind import ChangeSet, Preflight, Request
from worker.narrating import Narrating, instructions


class Conflict(Documented):
    claim: str
    """What the reply says."""
    known: str
    fact: str | None

    @classmethod
    def of(cls, objection: Objection, shown: list[Fact]) -> "Conflict":
        fact = dict(enumerate(shown, 1)).get(objection.number or 0)
        return cls(claim=objection.claim, known=objection.known or (fact.text if fact else ""), fact=fact and fact.id)


class Checked(ChangeSet):
    reply: str | None = None
    """Nothing, if it was deleted before its turn came."""
    checked: int = 0
    conflicts: list[Conflict] = Field([])
    note: str = ""

    def apply(self, commit: Commit[ContinuityParams]) -> JsonObject:
        request, read = commit.request, self.sources.messages
        asked = request.params.repair
        note = self.note if (request.settings.narration.continuity.repair if asked is None else asked) else ""
        if note or any(repair.note_about(ContinuityPlan(request).known, id_) for id_ in read):
            Scribe(commit.tx, request.chat, commit.job.id).tell(Tier.REPAIR, Content(text=note), read)
        narration.check_on(commit, self.reply)
        found = self.model_dump(include={"reply", "checked", "conflicts"})
        return found | {"position": request.span.start if read else None, "note": note or None}


class Continuity(Narrating[ContinuityParams]):
    name = "continuity"
    params = ContinuityParams
    changes = Checked
    asks_once = True

    def pin(self, request: Request[ContinuityParams]) -> Span:
        if (reply := ContinuityPlan(request).reply) is None:
            raise Invalid("no_reply", "The chat has no reply to check.")
        return Span(reply.position, reply.position)

    def preflight(self, request: Request[ContinuityParams], report: Preflight) -> None:
        plan = ContinuityPlan(request)
        if plan.facts:
            report.count_call(request, estimate_tokens(plan.prompt), "the continuity check")
        else:
            report.warn("nothing_known", "There is nothing to check the reply against.", "Memorize the chat first.")

    def run(self, attempt: Attempt[ContinuityParams]) -> Checked:
        with attempt.read() as request:
            plan = ContinuityPlan(request)
            if (reply := plan.reply) is None:
                return Checked()
            shown = plan.facts
            checked = Checked(
                sources=Sources(messages={reply.id: reply.hash}), reply=mark_of(reply), checked=len(shown)
            )
            if not shown:
                return checked
            prompt = plan.prompt
        verdict = attempt.ask("continuity", prompt, read_verdict, VERDICT_SCHEMA)
        checked.conflicts = [Conflict.of(objection, shown) for objection in verdict.objections]
        facts = " ".join(conflict.known for conflict in checked.conflicts if conflict.known)
        checked.note = verdict.note or (instructions("repair", facts=facts) if facts else "")
        return checked


KIND = Continuity()
