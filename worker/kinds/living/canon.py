"""Resolved threads and core facts become each character's history, which follows them from chat to chat.

Each member's canon costs one call, and holds only what they may know. An update builds on the present text, with the
new threads and up to 20 new facts of importance 3. When a source goes, the canon falls back a version or is marked
stale, and the next run redoes it. Sentences about a fact that has ended leave the prompt at once; if they cannot be
found, the whole canon waits for its update. The result is `{written}`.
"""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, computed_field, model_validator

from lorewright.errors import Conflict, Invalid
from lorewright.jsontext import JsonObject, digest
from lorewright.living import versions
from lorewright.living.content import Content
from lorewright.living.facts import Verb
from lorewright.living.tiers.canon import CANON
from lorewright.living.writer import FactWriter
from lorewright.llm.prose.check import HISTORY
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Preflight, Request
from worker.kinds.drafts import TextDraft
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
    name: str = ""


class CanonVersion(TextDraft):
    member: str
    name: str


class CanonVersions(BaseModel, extra="forbid"):
    versions: list[CanonVersion]


class NewCanons(ChangeSet):
    by_store: dict[str, CanonText] = Field({})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def draft(self) -> TextDraft | CanonVersions:
        """The texts as the review dialog shows them: a lone text, or a version for each character."""
        written = [
            CanonVersion(member=key, name=canon.name, content=canon.text)
            for key, canon in self.by_store.items()
            if canon.text
        ]
        return TextDraft(content=written[0].content) if len(written) == 1 else CanonVersions(versions=written)

    @model_validator(mode="before")
    @classmethod
    def _take_edits(cls, stored: Any) -> Any:
        """A character whose version the reviewer left out keeps the canon that they had."""
        if not stored.get("edited"):
            return stored
        canons, draft = stored["by_store"], stored["draft"]
        written = [key for key, canon in canons.items() if canon["text"]]
        if len(written) == 1:
            texts = {written[0]: TextDraft.model_validate(draft).content}
        else:
            texts = {version.member: version.content for version in CanonVersions.model_validate(draft).versions}
        kept = (key for key in canons if key in texts or key not in written)
        return stored | {"by_store": {key: canons[key] | {"text": texts.get(key)} for key in kept}}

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
            if _basis(canon) != history.base or canon.marks(still) != history.marks:
                raise rewritten_meanwhile()
            if history.text:
                canon.sources = still
                version = replace(versions.on_top_of(canon.base), sources=history.marks)
                writer.tell(CANON, Content(text=history.text), {**now, **canon.read}, owner=key, version=version)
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
                raise Invalid("nothing_new", "The canon already holds every resolved thread and core fact.", hint)
            raise Invalid("nothing_resolved", "A canon needs at least one resolved thread.", "Resolve one first.")
        last = max(0, request.chat.message_count - 1)
        return Span(last, last)

    def reuse(self, request: Request[CanonParams]) -> Reuse:
        return Reuse.NONE if request.params.rebuild else Reuse.ANY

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
                text, marks = each.base.text if each.base else None, each.marks(each.sources)
                histories.by_store[each.store.key] = CanonText(
                    text=text, base=_basis(each), marks=marks, name=each.store.name
                )
            prompts = {each.store.key: each.prompt for each in plan.canons if each.sources}
            room = plan.length.reply
        for key, text in attempt.ask_all(prompts, read_prose, room=room, check=HISTORY).items() if prompts else ():
            histories.by_store[key].text = text
        return histories


KIND = CanonKind()
