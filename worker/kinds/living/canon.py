"""Resolved arcs and core facts become each character's history, which follows them from chat to chat."""

from pydantic import BaseModel, Field

from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject, digest
from lorewright.living import versions
from lorewright.living.facts import Verb
from lorewright.living.tiers.canon import CANON
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Preflight, Request
from worker.kinds.living.base import LivingKind, read_prose, rewritten_meanwhile
from worker.kinds.living.canon_plan import CanonParams, CanonPlan, CharacterCanon

_READ_ONLY = (
    "read_only",
    "Nothing is added to a character's canon while the chat is read-only.",
    "Commit or discard the read-only window first.",
)


class CanonText(BaseModel):
    text: str | None
    """`None` if all the canon's sources are gone."""
    base: str
    marks: dict[str, str]


class NewCanons(ChangeSet):
    by_store: dict[str, CanonText] = Field({})

    def apply(self, commit: Commit[CanonParams]) -> JsonObject:
        chat = commit.request.chat
        if chat.read_only_from is not None:
            raise Conflict(*_READ_ONLY)
        plan, writer = CanonPlan(commit.request), FactWriter(commit.tx, chat, commit.job.id)
        now = {chat.next_message_id - 1: None} if chat.next_message_id else {}  # places it after every other version
        written = []
        for canon in plan.canons:
            if (history := self.by_store.get(key := canon.store.key)) is None:
                continue
            still = [fact for id_ in history.marks if (fact := plan.known.facts.get(id_)) and fact.status != "deleted"]
            if _basis(canon) != history.base or versions.marks_of(still) != history.marks:
                raise rewritten_meanwhile()
            if history.text:
                canon.sources = still
                content = versions.on_top_of(canon.base, history.text, sources=list(history.marks.items()))
                writer.tell(CANON, content, {**now, **canon.read}, owner=key)
            elif canon.head:
                writer.write(Verb.DELETE, CANON, key, canon.head.id, {}, now)
            written.append(key)
        return {"written": written}


def _basis(canon: CharacterCanon) -> str:
    return digest(versions.identity(canon.head), versions.identity(canon.base))


def _to_write(plan: CanonPlan) -> list[CharacterCanon]:
    return [canon for canon in plan.canons if canon.sources or canon.needs_rewrite]


class CanonKind(LivingKind[CanonParams]):
    name = "canon"
    label = "Canon"
    routine = True
    may_spoil = True
    params = CanonParams
    changes = NewCanons

    def pin(self, request: Request[CanonParams]) -> Span:
        plan = CanonPlan(request)
        if not _to_write(plan):
            if any(canon.base for canon in plan.canons):
                hint = "Rebuild writes it anew."
                raise Invalid("nothing_new", "The canon already holds every resolved arc and core fact.", hint)
            raise Invalid("nothing_resolved", "A canon needs at least one resolved arc.", "Resolve one first.")
        last = max(0, request.chat.message_count - 1)
        return Span(last, last)

    def preflight(self, request: Request[CanonParams], report: Preflight) -> None:
        if request.chat.read_only_from is not None:
            report.block(*_READ_ONLY)
        plan = CanonPlan(request)
        for canon in plan.canons:
            if canon.sources:
                subject = f"{canon.store.name}'s canon"
                report.count_call(request, estimate_tokens(canon.prompt), subject, plan.length.reply)

    def run(self, attempt: Attempt[CanonParams]) -> NewCanons:
        with attempt.read() as request:
            plan, histories = CanonPlan(request), NewCanons()
            for each in _to_write(plan):
                text, marks = each.base.text if each.base else None, versions.marks_of(each.sources)
                histories.by_store[each.store.key] = CanonText(text=text, base=_basis(each), marks=marks)
            prompts = {each.store.key: each.prompt for each in plan.canons if each.sources}
            room = plan.length.reply
        for key, text in attempt.ask_all(prompts, read_prose, room=room).items() if prompts else ():
            histories.by_store[key].text = text
        return histories


KIND = CanonKind()
