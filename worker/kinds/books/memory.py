"""A Memory job turns one scene into an entry in the chat's Memory Book, and one in each participant's book.

The prompt is one user message. It begins with what is the same for every scene, so that a provider can cache it: the
style, the rules, the language, the cast and the additional context. Then come the previous memories, or else the last
300 characters before the scene, and the scene between tags that it cannot close.

A memory that is filled in later takes its place in the story: later ones are renumbered as far as the first free
number, except locked ones. All books are written in one transaction. The copies share an inclusion group, so
SillyTavern sends one of them.

The reply's `private` lists secrets as `{text, known_to}`. Each becomes an entry titled `Private: `, with a
`characterFilter` of those who know it or placed in their books, and never sent for Impersonate. A secret of characters
without a card goes to a narrator card; without one, or if only the player knows it, it is stored disabled. Sentences,
keywords and titles that give it away are taken out of the memory. Since small models mark everything as private, a part
with no sign of secrecy is made public if the marks cover most of the scene. Private entries follow their memory through
deletion, undo, branches and regeneration, except that edited or locked ones are not replaced.
"""

from pydantic import Field

from lorewright.books import entry_sources
from lorewright.books.cast import chat_cast, copies
from lorewright.books.cast.routing import Destination, route
from lorewright.books.entry_fields import MemoryDraft, SceneDraft, title_of
from lorewright.books.excerpts import write_excerpts
from lorewright.books.memory_reply import SCENE_SCHEMA, check_memory, read_scene
from lorewright.books.privacy.parts import SceneSecrets
from lorewright.chats import chats
from lorewright.chats.messages import scripts_remove_most_of
from lorewright.chats.scene_breaks import halves
from lorewright.db.database import Tx
from lorewright.db.tables import Job
from lorewright.errors import Conflict, Problem
from lorewright.jsontext import JsonObject
from lorewright.queue import jobs
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span
from lorewright.workflows import redacting
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Preflight, Request
from worker.kinds import auto_hiding
from worker.kinds.books import auto_memories, auto_trackers
from worker.kinds.books.base import entry_writer
from worker.kinds.books.memory_entries import EntryVariant, MemoryEntries, save_private_parts
from worker.kinds.books.scene_plan import LANE, SceneParams, ScenePlan, mostly_removed, pin_scene
from worker.kinds.changes import StoryChanges

_BACKGROUND_SAMPLE = 200


class MemoryParams(SceneParams):
    skip_tracker_backlog: bool = False
    """Let each after-memory tracker read only the newest messages, if it has more than one call's worth unread."""


class MemberVersion(MemoryDraft):
    """The scene from one member's point of view."""

    member: str
    name: str


class CastDraft(SceneDraft):
    versions: list[MemberVersion]


def _versions_in(draft: MemoryDraft) -> list[MemberVersion]:
    return draft.versions if isinstance(draft, CastDraft) else []


class NewMemory(StoryChanges):
    draft: CastDraft | SceneDraft | None = None
    """`None` if the range had no readable messages."""
    participants: list[str] | None = None
    """The ids of the members who took part. `None` in a solo chat."""
    voices: list[str] = Field([])
    """The members for whom a version was written."""
    excerpt: bool = False
    partial: bool = False
    """Whether regex scripts removed most of the scene."""
    hidden_skipped: int = 0
    warnings: list[Problem] = Field([])

    def apply(self, commit: Commit[MemoryParams]) -> JsonObject:
        chat, span = commit.request.chat, commit.request.span
        result: JsonObject = {"memories": 0, "excerpts": 0, "hidden_skipped": self.hidden_skipped, "gaps": []}
        if self.draft is None:
            result["gaps"] = [{"start": span.start, "end": span.end}] if self.hidden_skipped else []
        elif self._replace_excerpts(commit):
            covers = chats.positions(commit.tx, chat, self.sources.messages).values()
            marks = {name: True for name, on in (("excerpt", self.excerpt), ("partial", self.partial)) if on}
            writer = MemoryEntries(commit, Span(min(covers), max(covers)), self.sources, marks)
            entry, *linked = writer.save(*self._variants(commit.request, self.draft))
            if linked:
                result["copies"] = [{"book": copy.book.name, "uid": copy.uid} for copy in linked]
            result |= save_private_parts(commit, entry, self.draft)
            redacting.redact_retellings(commit.tx, chat, [entry, *linked])
            saved = {"book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data)}
            result |= saved | {"memories": 1, "excerpts": int(self.excerpt)}
        if span:
            chat.boundary = max(span.end, chat.boundary or 0)
        if result["memories"] and not self.excerpt:
            auto_hiding.advance(commit)
        warnings = self.warnings + (
            auto_trackers.start_after_memory(commit, commit.request.params.skip_tracker_backlog)
            if result["memories"]
            else []
        )
        auto_memories.start_next(commit)
        return result | {"warnings": [warning.model_dump() for warning in warnings]}

    def with_edits_of(self, earlier: "NewMemory") -> "NewMemory":
        """Reapply a reviewer's edits after the participants changed. Only new participants get the model's text."""
        if self.draft is None or earlier.draft is None:
            return self
        versions = [version for version in _versions_in(earlier.draft) if version.member in self.voices]
        versions += [version for version in _versions_in(self.draft) if version.member not in earlier.voices]
        text = earlier.draft.model_dump(exclude={"versions"})
        draft = CastDraft(**text, versions=versions) if self.voices else SceneDraft(**text)
        return earlier.model_copy(update={"draft": draft, "participants": self.participants, "voices": self.voices})

    def _replace_excerpts(self, commit: Commit[MemoryParams]) -> bool:
        """Delete the excerpts that this memory replaces. Returns False if identical excerpts are already saved."""
        plan = ScenePlan(commit.request)
        if plan.remembered and any(
            self.sources.messages.get(m.id) and m.position in plan.remembered for m in plan.messages
        ):
            raise Outdated("overlap", "Another memory covers some of these messages by now.", "Reject this draft.")
        if self.excerpt and any(entry_sources.of(commit.tx, entry) == self.sources for entry in plan.replaceable):
            return False
        for entry in plan.replaceable:
            for excerpt in (entry, *copies.linked_to(commit.tx, entry)):
                if excerpt.excerpt and not excerpt.locked:
                    entry_writer(commit).delete(excerpt)
        return True

    def _variants(self, request: Request[MemoryParams], draft: MemoryDraft) -> list[EntryVariant]:
        """Return each book's text, using the current cast: a book may have been reassigned while the draft waited."""
        if self.participants is None:
            return [EntryVariant(Destination(None, canonical=True), draft)]
        cast = chat_cast.of(request.tx, request.chat, request.settings)
        if problem := next(chat_cast.problems(request.tx, request.chat, request.settings, cast), None):
            raise Conflict(**problem.model_dump())
        versions = {cast.present_id(version.member): version for version in _versions_in(draft)}
        variants = []
        for destination in route(cast, self.participants):
            viewpoint = destination.viewpoint
            if viewpoint is None or viewpoint.id not in map(cast.present_id, self.voices):
                variants.append(EntryVariant(destination, draft))
            elif viewpoint.id in versions:  # else the reviewer dropped it, and the canonical text might reveal secrets
                variants.append(EntryVariant(destination, versions[viewpoint.id], own=True))
        return variants


def _previous_count(request: Request[MemoryParams]) -> int:
    asked = request.params.previous_memories
    return request.settings.previous_memories if asked is None else asked


class MemoryKind(Kind[MemoryParams]):
    name = "memory"
    label = "Memory"
    params = MemoryParams
    changes = NewMemory
    review = "if_asked"
    asks_once = True
    needs_profile = False

    def wants_review(self, request: Request[MemoryParams]) -> bool:
        return request.settings.review_memories

    def pin(self, request: Request[MemoryParams]) -> Span:
        return pin_scene(request)

    def lane(self, request: Request[MemoryParams]) -> str:
        return LANE

    def runs_ahead(self, request: Request[MemoryParams]) -> bool:
        return _previous_count(request) == 0

    def version_of_sources(self, tx: Tx, job: Job) -> object:
        return job.span and chats.versions(tx, jobs.chat_of(tx, job), job.span)

    def split(self, request: Request[MemoryParams]) -> list[Span]:
        return halves(request.span, ScenePlan.of(request).scene().messages)

    def reuse(self, request: Request[MemoryParams]) -> Reuse:
        by_hand = request.job and not (request.job.automatic or request.job.parent_id)
        return Reuse.UNSAVED if by_hand or request.params.allow_overlap else Reuse.ANY

    def preflight(self, request: Request[MemoryParams], report: Preflight) -> None:
        plan = ScenePlan.of(request)
        plan.check(report, [request.span], plan.previous(_previous_count(request)))

    def count_follow_ups(self, request: Request[MemoryParams], report: Preflight) -> None:
        spans = [request.span] if ScenePlan.of(request).scene().messages else []
        auto_trackers.count_after_memories(request, report, spans, skip_backlog=request.params.skip_tracker_backlog)

    def run(self, attempt: Attempt[MemoryParams]) -> NewMemory:
        with attempt.read() as request:
            kept = request.job.kept if request.job else None
        memory = self._write(attempt)
        return memory.with_edits_of(NewMemory.model_validate(kept)) if kept else memory

    def _write(self, attempt: Attempt[MemoryParams]) -> NewMemory:
        with attempt.read() as request:
            plan = ScenePlan.of(request)
            scene = plan.scene()
            memory = NewMemory(sources=scene.sources, hidden_skipped=len(scene.hidden))
            if not scene.messages:
                return memory
            memory.participants = None if plan.cast.kind == "solo" else plan.participants_in(scene).ids
            if request.profile_name is None:
                background = chats.sample(request.tx, request.chat, _BACKGROUND_SAMPLE)
                memory.draft, memory.excerpt = SceneDraft(**dict(write_excerpts(scene.messages, background))), True
                return memory
            prompts = plan.prompts(scene, plan.previous(_previous_count(request)))
            memory.warnings, names = plan.context.warnings, {member.id: member.name for member in plan.cast.members}
            secrets = SceneSecrets(plan.speakers, scene.messages)
            if scripts_remove_most_of(scene.messages):
                memory.partial, memory.warnings = True, [*memory.warnings, mostly_removed(scene.span)]
        steps = {member: "memory" if member is None else f"memory for {member}" for member in prompts}
        by_step = {steps[member]: prompts[member] for member in steps}
        drafts = attempt.ask_all(by_step, read_scene, SCENE_SCHEMA, check=check_memory)
        memory.voices = [member for member in steps if member is not None]
        draft = secrets.separate(drafts["memory"])
        versions = [
            MemberVersion(
                **dict(secrets.version_for(id_, drafts[steps[id_]], draft.private)), member=id_, name=names[id_]
            )
            for id_ in memory.voices
        ]
        memory.draft = CastDraft(**dict(draft), versions=versions) if versions else draft
        return memory


KIND = MemoryKind()
