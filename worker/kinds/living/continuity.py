"""Checking one reply against the known facts. The same call writes the repair note for the next reply.

It reads the speaker's facts, the summary and the canon, without spoilers, and in a group without knowledge and canon.
It does not see the character card. With nothing known there is no call. The result is `{position, checked, conflicts,
note}`.
"""

from pydantic import Field

from lorewright.chats.sources import Sources
from lorewright.documented import Documented
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.living import repair
from lorewright.living.content import Content
from lorewright.living.continuity_reply import VERDICT_SCHEMA, Objection, read_verdict
from lorewright.living.facts import Fact
from lorewright.living.tiers.repair import REPAIR
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds.changes import StoryChanges
from worker.kinds.living import auto_narration
from worker.kinds.living.base import LivingKind, instructions, living_settings
from worker.kinds.living.continuity_plan import ContinuityParams, ContinuityPlan, mark_of


class Contradiction(Documented):
    claim: str
    """What the reply says."""
    known: str
    fact: str | None

    @classmethod
    def of(cls, objection: Objection, shown: list[Fact]) -> "Contradiction":
        fact = dict(enumerate(shown, 1)).get(objection.number or 0)
        return cls(claim=objection.claim, known=objection.known or (fact.text if fact else ""), fact=fact and fact.id)


class Checked(StoryChanges):
    reply: str | None = None
    """`None` if the reply was deleted before the job ran."""
    checked: int = 0
    conflicts: list[Contradiction] = Field([])
    note: str = ""

    def apply(self, commit: Commit[ContinuityParams]) -> JsonObject:
        request, read = commit.request, self.sources.messages
        wants_repair = request.params.repair
        note = (
            self.note
            if (living_settings(request).narration.continuity.repair if wants_repair is None else wants_repair)
            else ""
        )
        if note or any(repair.note_about(ContinuityPlan(request).known, id_) for id_ in read):
            FactWriter(commit.tx, request.chat, commit.job.id).tell(REPAIR, Content(text=note), read)
        auto_narration.after_check(commit, self.reply)
        found = self.model_dump(include={"reply", "checked", "conflicts"})
        return found | {"position": request.span.start if read else None, "note": note or None}


class ContinuityKind(LivingKind[ContinuityParams]):
    name = "continuity"
    label = "Continuity check"
    undoable = False
    params = ContinuityParams
    changes = Checked
    asks_once = True

    def pin(self, request: Request[ContinuityParams]) -> Span:
        if (reply := ContinuityPlan(request).reply) is None:
            raise Invalid("no_reply", "The chat has no reply to check.")
        return Span(reply.position, reply.position)

    def reuse(self, request: Request[ContinuityParams]) -> Reuse:
        return Reuse.ANY if request.job and request.job.automatic else Reuse.UNSAVED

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
        checked.conflicts = [Contradiction.of(objection, shown) for objection in verdict.objections]
        facts = " ".join(conflict.known for conflict in checked.conflicts if conflict.known)
        checked.note = verdict.note or (instructions("repair", facts=facts) if facts else "")
        return checked


KIND = ContinuityKind()
