"""How each kind of entry is written again: what is read, what the model is asked, and what its answer replaces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from lorewright.books import authorship, entry_sources, hiding, regenerable
from lorewright.books.cast.links import is_copy
from lorewright.books.cast.routing import Destination, destination_of
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import (
    OUR_FIELD,
    TRACKER_SNAPSHOT,
    EntryKind,
    MemoryDraft,
    PrivatePart,
    SceneDraft,
    content_of,
    disabled_by,
    re_enabled,
    stands_for_its_messages,
    title_of,
)
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import RevisionNotes
from lorewright.books.memory_reply import MEMORY_SCHEMA, SCENE_SCHEMA, check_memory, read_memory, read_scene
from lorewright.books.privacy import private_entries
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.privacy.parts import SceneSecrets
from lorewright.books.titles import TitleFormat
from lorewright.books.trackers import redaction
from lorewright.chats import chats
from lorewright.chats.messages import Message, scripts_remove_most_of
from lorewright.chats.scenes import Scene
from lorewright.chats.sources import Sources
from lorewright.db.tables import Action, Chat, Entry
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject, object_at
from lorewright.lazy import cached_property
from lorewright.library.settings import PreviousMemories
from lorewright.living.unread import kept_visible
from lorewright.llm.exchange import Reply
from lorewright.llm.prose.check import ENTRY
from lorewright.llm.replies import read_text
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Position, Span
from lorewright.text.strings import Name, well_formed
from lorewright.workflows import redacting
from worker.engine.kind import Params, Preflight, Request
from worker.kinds.books.consolidation_prompt import SummaryPrompt, as_sources, previous_summary, summary_title
from worker.kinds.books.memory_entries import title_values
from worker.kinds.books.privacy import public_draft, secrets_for
from worker.kinds.books.scene_plan import SceneParams, ScenePlan
from worker.kinds.books.tracker_plan import room_for_scene, tracker_context, tracker_prompt
from worker.kinds.books.tracker_replay import Replay, plan_replay
from worker.kinds.drafts import TextDraft


class RewriteChoices(Params):
    style: Name | None = None
    """The summary style. It applies only to scene memories."""
    previous_memories: PreviousMemories | None = None
    """How many earlier memories the model is shown. It applies only to scene memories."""
    include_hidden: bool = False
    """Also read hidden messages that the entry was not made from."""


class RegenerationParams(RewriteChoices):
    uid: Position
    """The scene memory, summary or tracker to write again."""
    book: Name | None = None
    """The book that holds the entry. The default is the chat's Memory Book."""
    upward: bool = False
    """After saving the entry, also regenerate the summaries above it."""
    linked: bool | Literal["identical"] = False
    """After saving the entry, also regenerate its linked entries in other books: all, or only the identical ones."""


RegeneratedDraft = SceneDraft | MemoryDraft | TextDraft


def check_draft(draft: RegeneratedDraft, prompt: str, language: str) -> Problem | None:
    if isinstance(draft, TextDraft):
        return ENTRY(draft.content, prompt, language)
    check_memory(draft, prompt, language)
    return None


@dataclass
class Rewrite(ABC):
    request: Request[RegenerationParams]
    entry: Entry
    automatic: bool = False
    """Whether automation writes it, and so may write it again."""

    @property
    def schema(self) -> JsonObject | None:
        return MEMORY_SCHEMA

    @staticmethod
    def read(reply: Reply) -> RegeneratedDraft:
        return read_memory(reply)

    @property
    @abstractmethod
    def sources(self) -> Sources: ...

    @abstractmethod
    def prompt(self) -> str: ...

    @abstractmethod
    def has_other_sources_than(self, read: Sources) -> bool:
        """Whether sources were added or removed since `read`. The engine checks only the ones that were read."""

    @abstractmethod
    def save(self, writer: EntryWriter, draft: RegeneratedDraft, read: Sources) -> None: ...

    @abstractmethod
    def redactor(self) -> Callable[[Any], RegeneratedDraft]:
        """Return a function that frees a draft of what one of the entry's readers may not know. It reads no rows."""

    @cached_property
    def secrets(self) -> LeakFinder:
        return secrets_for(self.request).kept_from_readers(self.entry.book.name, self.entry.data)

    def check(self, report: Preflight) -> None:
        report.count_call(self.request, estimate_tokens(self.prompt()), repr(title_of(self.entry.data)))


class _FromMessages(Rewrite):
    @property
    def span(self) -> Span:
        assert self.entry.span
        return self.entry.span

    @cached_property
    def messages(self) -> list[Message]:
        return chats.messages(self.request.tx, self.request.chat, self.span)

    @abstractmethod
    def excluded_positions(self, read_before: set[int]) -> Container[int]:
        """Return the positions in the entry's range that it must not read."""

    @cached_property
    def scene(self) -> Scene:
        """The messages to read. The entry's source messages are included even if they have been hidden since."""
        hashes = entry_sources.of(self.request.tx, self.entry).messages
        before = {message.position for message in self.messages if hashes.get(message.id)}
        excluded = self.excluded_positions(before)
        return Scene.of(
            self.span,
            [replace(m, hidden_by_us=True) if m.position in before else m for m in self.messages],
            include_hidden=self.request.params.include_hidden,
            leave_out={m.position for m in self.messages if m.position in excluded} - before,
        )

    @property
    def sources(self) -> Sources:
        whole_range: dict[int, str | None] = {message.id: None for message in self.messages}
        return Sources(messages=whole_range | self.scene.sources.messages)

    def has_other_sources_than(self, read: Sources) -> bool:
        return any(message.is_story and message.id not in read.messages for message in self.messages)

    def check(self, report: Preflight) -> None:
        report.hidden_skipped = len(self.scene.hidden)
        if self.scene.messages:
            super().check(report)
        else:
            hint = "Unhide its messages, have them read although they are hidden, or delete the entry."
            report.block("nothing_visible", f"Messages {self.span} hold no visible story.", hint)


class _Memory(_FromMessages):
    @property
    def schema(self) -> JsonObject:
        return SCENE_SCHEMA

    @staticmethod
    def read(reply: Reply) -> RegeneratedDraft:
        return read_scene(reply)

    @cached_property
    def plan(self) -> ScenePlan[SceneParams]:
        request = self.request
        params = SceneParams(style=request.params.style)
        return ScenePlan(Request(request.tx, request.chat, params, request.profile_name, self.span))

    def excluded_positions(self, read_before: set[int]) -> Container[int]:
        return self.plan.remembered

    def check(self, report: Preflight) -> None:
        report.warnings += self.plan.context.warnings
        super().check(report)

    def prompt(self) -> str:
        asked = self.request.params.previous_memories
        count = self.request.settings.previous_memories if asked is None else asked
        return self.plan.prompt(self.scene, self.plan.previous(count), self._destination)

    @property
    def _destination(self) -> Destination | None:
        return destination_of(self.plan.cast, self.entry.book.name, self.entry.data)

    def redactor(self) -> Callable[[SceneDraft], RegeneratedDraft]:
        """Only the canonical entry has private entries, so a copy that is redone alone offers no private parts."""
        scene = SceneSecrets(self.plan.speakers, self.scene.messages)
        if is_copy(self.entry.data) and (viewpoint := self.plan.viewpoint_of(self._destination)):
            here = (secret for secret in secrets_for(self.request).secrets if secret.position == self.span.start)
            saved = [PrivatePart(text=secret.text, known_to=sorted(secret.known_to)) for secret in here]
            return partial(scene.version_for, viewpoint.id, scene_parts=saved)
        if is_copy(self.entry.data) and not self.request.params.linked:
            return lambda draft: scene.separate(draft).model_copy(update={"private": []})
        return scene.separate

    def save(self, writer: EntryWriter, draft: RegeneratedDraft, read: Sources) -> None:
        assert isinstance(draft, MemoryDraft)
        request, entry, was_visible = self.request, self.entry, not stands_for_its_messages(self.entry.data)
        title = draft.title
        if entry.number is not None:
            values = title_values(request, title, self.span, read.read_count)
            title = TitleFormat(request.settings.title_format).render(entry.number, values)
        data = _reworded(entry, title, draft)
        if was_visible:
            data[OUR_FIELD] = {key: mark for key, mark in data[OUR_FIELD].items() if key not in ("excerpt", "partial")}
        if scripts_remove_most_of(self.scene.messages):
            data[OUR_FIELD] = {**data.get(OUR_FIELD, {}), "partial": True}
        if self.automatic:
            data = authorship.marked_automatic(data, entry.data)
        writer.change(entry, data, Origin(request.chat, read), number=entry.number)
        if isinstance(draft, SceneDraft) and not is_copy(entry.data):
            private_entries.replace(writer, entry, draft, request.settings)
            redacting.redact_trackers(request.tx, request.chat)
        if was_visible:
            hiding.claim(request.tx, request.chat, request.settings.auto_hide, self.span, kept_visible)


class TrackerRewrite(_FromMessages):
    @property
    def schema(self) -> None:
        return None

    @staticmethod
    def read(reply: Reply) -> RegeneratedDraft:
        return TextDraft(content=read_text(reply))

    def excluded_positions(self, read_before: set[int]) -> Container[int]:
        """Exclude what follows the last run. If that run reread older messages, the range extends beyond it."""
        return range(max(read_before, default=self.span.end) + 1, self.span.end + 1)

    @cached_property
    def replay(self) -> Replay:
        room = room_for_scene(self.request, self.prompt_for(content_of(self.entry.data), Scene.of(self.span, [])))
        return plan_replay(self.request.tx, self.entry, self.scene, room)

    def prompt(self) -> str:
        return self.prompt_for(self.replay.prior, self.scene)

    def prompt_for(self, prior: str, scene: Scene) -> str:
        snapshot = object_at(self.entry.data, TRACKER_SNAPSHOT)
        macros = {name: well_formed(value) for name, value in object_at(snapshot, "runtimeMacros").items()}
        template = regenerable.template_of(self.request.tx, self.entry)
        return tracker_prompt(self.request, template, macros, prior, scene, self.secrets)

    def redactor(self) -> Callable[[RegeneratedDraft], RegeneratedDraft]:
        redact = redaction.redactor(self.request.tx, self.entry, self.secrets)
        return lambda draft: TextDraft(content=redact(draft.content))

    def check(self, report: Preflight) -> None:
        report.warnings += tracker_context(self.request, regenerable.template_of(self.request.tx, self.entry)).warnings
        for scene in self.replay.scenes:
            tokens = estimate_tokens(self.prompt_for(content_of(self.entry.data), scene))
            report.count_call(self.request, tokens, f"{title_of(self.entry.data)!r}, messages {scene.span},")
        super().check(report)

    def save(
        self,
        writer: EntryWriter,
        draft: RegeneratedDraft,
        read: Sources,
        prior: str | None = None,
        notes: RevisionNotes | None = None,
    ) -> None:
        """`prior` is the mended text before the last run. The next regeneration starts from it."""
        data = self.entry.data | {"content": draft.content}
        if prior is not None:
            data |= {TRACKER_SNAPSHOT: object_at(data, TRACKER_SNAPSHOT) | {"priorContent": prior}}
        writer.change(self.entry, data, Origin(self.request.chat, read, notes or RevisionNotes()))


class _Summary(Rewrite):
    @cached_property
    def parts(self) -> list[Entry]:
        return regenerable.unretired_sources(self.request.tx, self.entry)

    @property
    def sources(self) -> Sources:
        return as_sources(self.parts)

    def has_other_sources_than(self, read: Sources) -> bool:
        return self.sources != read

    def redactor(self) -> Callable[[MemoryDraft], RegeneratedDraft]:
        return partial(public_draft, self.secrets)

    def prompt(self) -> str:
        prompt = SummaryPrompt.for_one(self.request, self.entry.tier or 1, self.parts)
        return prompt.about((part.data for part in self.parts), previous_summary(self.request, self.parts))

    def save(self, writer: EntryWriter, draft: RegeneratedDraft, read: Sources) -> None:
        assert isinstance(draft, MemoryDraft)
        request, entry = self.request, self.entry
        for part in entry_sources.parts_of(request.tx, entry):
            # The summary no longer covers a retired source, so the source must be in use if its messages return.
            if part.retired and disabled_by(part.data) == entry.uid and not part.locked:
                writer.change(part, re_enabled(part.data), action=Action.ENABLED)
        title = draft.title if entry.number is None else summary_title(request, self.parts, entry.number, draft.title)
        data = _reworded(entry, title, draft) | {"stmbSourceEntryUids": [str(part.uid) for part in self.parts]}
        chat = request.tx.session.get(Chat, entry.chat_id) if entry.chat_id else request.chat
        writer.change(entry, data, Origin(chat, read), number=entry.number)


def _reworded(entry: Entry, title: str, draft: MemoryDraft) -> JsonObject:
    return entry.data | {"comment": title, "content": draft.content, "key": draft.keywords}


def rewrite_of(request: Request[RegenerationParams], entry: Entry) -> Rewrite:
    """Return the rewrite for this kind of entry, or raise the reason why the entry cannot be regenerated."""
    if error := regenerable.obstacle(request.tx, entry, request.chat):
        raise error
    by_kind: dict[str, type[Rewrite]] = {
        EntryKind.MEMORY: _Memory,
        EntryKind.TRACKER: TrackerRewrite,
        EntryKind.SUMMARY: _Summary,
    }
    return by_kind[entry.kind](request, entry)
