"""Deciding what a Memory job will read and what it will say to the model."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import Field

from lorewright import resources
from lorewright.books import books, coverage, entries
from lorewright.books.cast import chat_cast
from lorewright.books.cast.members import Cast, Member, SceneParticipants
from lorewright.books.cast.routing import Destination, route
from lorewright.books.context_settings import AdditionalContext, additional_context
from lorewright.books.entry_fields import quoted_entries, title_of
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.books.privacy.speakers import Speakers
from lorewright.chats import chats
from lorewright.chats.messages import Message, scripts_remove_most_of
from lorewright.chats.scene_breaks import cut, is_break
from lorewright.chats.scenes import Scene
from lorewright.db.tables import Chat, Entry
from lorewright.errors import Invalid, Problem
from lorewright.lazy import cached_property
from lorewright.library import prompt_library
from lorewright.library.chat_settings import settings_as
from lorewright.library.profiles import no_profile
from lorewright.library.settings import CommonSettings, PreviousMemories
from lorewright.living import loading
from lorewright.living.settings import LivingSettings
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue import lanes
from lorewright.ranges import Span, requested_span
from lorewright.text.cutting import ending
from lorewright.text.sections import assemble, section
from lorewright.text.strings import Name, counted, fill
from worker.engine.kind import Preflight, RangeParams, Request
from worker.kinds.books.privacy import cast_section

LANE = "memory"
"""The lane of every job that moves a chat's boundary."""

_MESSAGES_BEFORE = 3
LENGTH_BEFORE = 300
_READ_AROUND_A_BREAK = 10

Participants = Annotated[list[Name], Field(max_length=1000)]


class SceneParams(RangeParams):
    include_hidden: bool = False
    """Read messages that you hid. Otherwise they are counted in `hidden_skipped`."""
    allow_overlap: bool = False
    """Cover messages that a memory of this chat already covers."""
    skip_remembered: bool = False
    """Leave out the messages that a memory already covers, and skip a range that has no others."""
    replace_excerpts: bool = False
    """Treat excerpt-only memories as absent, and delete those that the new one overlaps."""
    previous_memories: PreviousMemories | None = None
    """How many earlier memories the model sees. The default is the setting, or 0 for a catch-up."""
    style: Name | None = None
    """A key in `/v1/prompts/memory`. The default is the setting."""
    participants: Participants | None = None
    """Member ids.

    An empty list means everyone in a group, and nobody in Narrator Mode. The default is to detect them.
    """
    accept_participants: bool = False
    """Accept the detected participants without asking for confirmation."""


S = TypeVar("S", bound=SceneParams)


def mostly_removed(span: Span) -> Problem:
    return Problem(
        code="regex_removed_most",
        message=f"Regex scripts remove most of messages {span}, so their memory is partial and they stay visible.",
        hint="If that is not intended, correct the scripts and regenerate the memory.",
    )


def pin_scene(request: Request[S]) -> Span:
    """Resolve the range. Without a start, it begins after the boundary and after any queued job's range."""
    chat = request.chat
    waiting = lanes.holders(request.tx, chat, LANE) if request.params.start is None else []
    queued = [job.end + 1 for job in waiting if job.end is not None]
    first_new = max([chats.first_unprocessed(chat), *queued])
    return requested_span(
        request.params.start, request.params.end, first_new=first_new, message_count=chat.message_count
    )


@dataclass
class _SceneStarts:
    """The positions in `span` at which a scene begins. Messages are read as they are asked about, a few at a time."""

    request: Request[Any]
    span: Span
    _loaded: dict[int, Message] = field(default_factory=dict)

    def __contains__(self, position: object) -> bool:
        assert isinstance(position, int)
        if not self.span.start < position < self.request.chat.message_count:
            return False
        if position - 1 not in self._loaded or position not in self._loaded:
            nearby = Span(max(self.span.start, position - _READ_AROUND_A_BREAK), position + _READ_AROUND_A_BREAK)
            self._loaded = {m.position: m for m in chats.messages(self.request.tx, self.request.chat, nearby)}
        return is_break(self._loaded[position - 1], self._loaded[position])


def chunks_of(request: Request[Any], span: Span, size: int, *, whole_only: bool = False) -> list[Span]:
    starts = _SceneStarts(request, span) if request.settings.end_at_scene_breaks else ()
    return cut(span, size, starts, whole_only=whole_only)


def require_book(chat: Chat, settings: CommonSettings) -> None:
    """Raise unless the chat has a writable Memory Book, or may create one."""
    if chat.book:
        entries.require_writable(chat.book)
    elif not settings.auto_create_book:
        raise books.no_book()


def require_writer(request: Request[Any]) -> None:
    """Raise unless there is a profile to write the memory, or excerpts are allowed."""
    if not request.profile_name and not request.settings.allow_excerpts:
        raise no_profile()


@dataclass(frozen=True)
class SceneOutline:
    """What preflight needs to know of a scene."""

    span: Span
    read: list[int]
    """The positions of the messages that the model is shown."""
    hidden: int
    participants: SceneParticipants
    is_mostly_removed: bool = False


@dataclass
class ScenePlan(Generic[S]):
    request: Request[S]
    _built: dict[tuple[Span, tuple[Entry, ...]], dict[str | None, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request[S]) -> Self:
        """Return the request's plan. It is cached on the request, so that preflight and run read the story once."""
        plan: Self = vars(request).setdefault(cls.__name__, cls(request))
        return plan

    @cached_property
    def messages(self) -> list[Message]:
        return self._messages_in(self.request.span)

    def _messages_in(self, span: Span) -> list[Message]:
        return [message for message in self._loaded if span.start <= message.position <= span.end]

    @cached_property
    def _loaded(self) -> list[Message]:
        """The job's messages, and the few before them."""
        span = self.request.span
        return chats.messages(self.request.tx, self.request.chat, Span(max(0, span.start - _MESSAGES_BEFORE), span.end))

    @cached_property
    def overlapping(self) -> dict[Entry, list[int]]:
        return coverage.covered(self.request.tx, self.request.chat, self.request.span)

    @cached_property
    def replaceable(self) -> list[Entry]:
        replace = self.request.params.replace_excerpts
        return [entry for entry in self.overlapping if replace and entry.excerpt and not entry.locked]

    @cached_property
    def remembered(self) -> dict[int, Entry]:
        """The positions that this job may not cover again, each with the memory that covers it."""
        if self.overlap_allowed:
            return {}
        kept = self.overlapping.keys() - self.replaceable
        return {position: entry for entry in kept for position in self.overlapping[entry]}

    @property
    def overlap_allowed(self) -> bool:
        params = self.request.params
        return params.allow_overlap or (self.request.settings.allow_overlap and not params.skip_remembered)

    @cached_property
    def skips_remembered(self) -> bool:
        """Whether covered messages are skipped: on request, or when retrying a range that has been covered since."""
        job = self.request.job
        if self.request.params.skip_remembered:
            return True
        return bool(job and job.retried and self.remembered) and self._is_all_remembered()

    def _is_all_remembered(self) -> bool:
        return not self._scene(self.request.span, True).messages

    def scene(self, span: Span | None = None) -> Scene:
        if span is None or span == self.request.span:
            return self._whole_scene
        return self._scene(span, self.skips_remembered)

    @cached_property
    def _whole_scene(self) -> Scene:
        return self._scene(self.request.span, self.skips_remembered)

    def outline(self, span: Span) -> SceneOutline:
        return self._outline_of(self.scene(span))

    def _outline_of(self, scene: Scene) -> SceneOutline:
        read, is_mostly_removed = [m.position for m in scene.messages], scripts_remove_most_of(scene.messages)
        return SceneOutline(scene.span, read, len(scene.hidden), self.participants_in(scene), is_mostly_removed)

    def previous(self, count: int) -> list[Entry]:
        return coverage.memories_before(self.request.tx, self.request.chat, self.request.span.start, count)

    @cached_property
    def cast(self) -> Cast:
        return chat_cast.of(self.request.tx, self.request.chat, self.request.settings, self.messages)

    @cached_property
    def speakers(self) -> Speakers:
        return speakers_of(self.request.tx, self.request.chat, self.request.settings, self.cast)

    def participants_in(self, scene: Scene) -> SceneParticipants:
        params = self.request.params
        if params.participants is not None:
            return SceneParticipants(params.participants)
        found = self.cast.participants_in(scene.messages)
        accepted = params.accept_participants or self.request.settings.auto_accept_participants
        return SceneParticipants(found.ids) if accepted else found

    def destinations(self, scene: Scene) -> list[Destination]:
        return route(self.cast, self.participants_in(scene).ids)

    def require_known_participants(self) -> None:
        chosen = self.request.params.participants or ()
        if unknown_ids := [id_ for id_ in chosen if self.cast.present_id(id_) not in self.cast.ids]:
            hint = "Choose the participants from this chat's cast."
            raise Invalid("unknown_participant", f"The cast has no member {unknown_ids[0]!r}.", hint)

    @cached_property
    def context(self) -> AdditionalContext:
        return additional_context(self.request.tx, self.request.settings.context_setting)

    def versions(self, participants: SceneParticipants) -> dict[str | None, Destination]:
        """Return the canonical destination under `None`, and under its id each member's who gets their own version."""
        canonical, *others = route(self.cast, participants.ids)
        return {None: canonical} | {member.id: other for other in others if (member := self.viewpoint_of(other))}

    def prompts(self, scene: Scene, previous: list[Entry]) -> dict[str | None, str]:
        """Return a prompt for each of `versions`. They are kept, so that a run sends those that preflight measured."""
        key = scene.span, tuple(previous)
        if key not in self._built:
            versions = self.versions(self.participants_in(scene))
            self._built = {key: {member: self.prompt(scene, previous, each) for member, each in versions.items()}}
        return self._built[key]

    def prompt(self, scene: Scene, previous: list[Entry], destination: Destination | None) -> str:
        """Build the prompt. What stays the same from scene to scene comes first, where a provider can cache it."""
        return assemble(
            self._instructions(destination),
            cast_section(self.request, self.speakers),
            self.context.section,
            section("previous_memories", quoted_entries(entry.data for entry in previous)),
            section("story_time", self._story_time(scene)),
            section("just_before", "" if previous or self.viewpoint_of(destination) else self._just_before(scene)),
            section("scene", scene.transcript()),
            resources.prompt("parts/memory_closing"),
        )

    def viewpoint_of(self, destination: Destination | None) -> Member | None:
        """Return the member from whose side the destination's text is written, if it is."""
        return destination.viewpoint if destination and self.request.settings.group_prompts.enabled else None

    def _story_time(self, scene: Scene) -> str:
        """The time at which the scene begins, once living memory has read that far and so will not change it."""
        tx, chat = self.request.tx, self.request.chat
        known = loading.memory_of(tx, chat, settings_as(LivingSettings, tx, chat))
        first = next((message.id for message in scene.messages), None)
        if not known.clock.settings or first not in known.readings.passed:
            return ""
        return str(known.clock.at_message(chat.id, first))

    def _just_before(self, scene: Scene) -> str:
        """The end of the last message before the scene. Unlike a memory, it is there without waiting for a job."""
        earlier = self._messages_in(Span(max(0, scene.span.start - _MESSAGES_BEFORE), scene.span.start - 1))
        last = next((message for message in reversed(earlier) if message.is_story and message.readable), None)
        return f"{last.speaker}: {ending(last.text, LENGTH_BEFORE)}" if last else ""

    def check(
        self,
        report: Preflight,
        spans: list[Span],
        previous: list[Entry],
        unwritten_tokens: int = 0,
    ) -> None:
        """Add the problems, warnings and estimate for the scenes in `spans` to the report.

        `unwritten_tokens` allows for previous memories that do not exist yet.
        """
        request = self.request
        scenes = [self.outline(span) for span in spans]
        report.hidden_skipped = sum(scene.hidden for scene in scenes)
        self._check_range(report, scenes)
        report.warnings += [mostly_removed(s.span) for s in scenes if s.is_mostly_removed][:1]
        self.require_known_participants()
        report.problems += chat_cast.problems(request.tx, request.chat, request.settings, self.cast)
        with report.blocking():
            require_book(request.chat, request.settings)
            require_writer(request)
            self._check_routes(report, [scene for scene in scenes if scene.read])
            for index, scene in enumerate(scenes):
                if scene.read and request.profile_name:
                    self._count_calls(report, scene, previous, unwritten_tokens if index else 0)
        if report.hidden_skipped:
            message = f"{counted(report.hidden_skipped, 'hidden message')} will be skipped."
            report.warn(
                "hidden_skipped", message, "To include them, turn on “Read hidden messages too” in the options."
            )
        if request.profile_name:
            report.warnings += self.context.warnings
        elif request.settings.allow_excerpts:
            message = "No model is set up, so memories will be word-for-word excerpts."
            report.warn("excerpts_only", message, "Create a profile to have a model write them.")

    def _count_calls(self, report: Preflight, outline: SceneOutline, previous: list[Entry], extra: int) -> None:
        for prompt in self.prompts(self.scene(outline.span), previous).values():
            report.count_call(self.request, estimate_tokens(prompt) + extra, f"messages {outline.span}")

    def _instructions(self, destination: Destination | None) -> str:
        request, choices = self.request, self.request.settings.group_prompts
        names, viewpoint = request.chat.names, destination and destination.viewpoint
        if not choices.enabled or self.cast.kind == "solo" or (request.params.style and not viewpoint):
            style = self._style
        else:  # any summary style can stand in for a group prompt
            key = choices.character if viewpoint else choices.group
            style = prompt_library.MEMORY.find(request.tx, key) or prompt_library.GROUP.get(request.tx, key)
            names |= {"char": viewpoint.name} if viewpoint else {}
        return assemble(fill(style.text, names), resources.prompt("parts/memory_rules"), request.language_rule)

    @cached_property
    def _style(self) -> prompt_library.Prompt:
        return prompt_library.MEMORY.get(self.request.tx, self.request.params.style or self.request.settings.style)

    def _check_routes(self, report: Preflight, scenes: list[SceneOutline]) -> None:
        for name in {other.book for scene in scenes for other in route(self.cast, scene.participants.ids)[1:]}:
            if name and (book := books.find(self.request.tx, name)):
                entries.require_writable(book)
        if any(scene.participants.needs_confirmation for scene in scenes):
            message = f"Who took part in messages {self.request.span} has to be confirmed."
            report.block(
                "participants_unconfirmed",
                message,
                "Confirm them, or turn on “Accept the detected participants without asking”.",
            )

    def _scene(self, span: Span, skip_remembered: bool) -> Scene:
        return Scene.of(
            span,
            self._messages_in(span),
            include_hidden=self.request.params.include_hidden,
            leave_out=self.remembered if skip_remembered else (),
        )

    def _check_range(self, report: Preflight, scenes: list[SceneOutline]) -> None:
        request, span = self.request, self.request.span
        hint = "Choose other messages, or allow the overlap."
        clash = next((self.remembered[at] for scene in scenes for at in scene.read if at in self.remembered), None)
        if clash:
            report.block(
                "overlap", f"Messages {span} overlap the memory {title_of(clash.data)!r} ({clash.span}).", hint
            )
        elif request.job and request.job.retried and not self.overlap_allowed:
            if rival := lanes.overlapping_job(request.tx, request.job):
                report.block(
                    "overlap", f"Another job is working on messages {rival.span} by now.", "Retry once it is done."
                )
        elif request.job is None and not self.overlap_allowed:
            for job in lanes.holders(request.tx, request.chat, LANE):
                if job.span and any(job.span.start <= s.span.end and s.span.start <= job.span.end for s in scenes):
                    report.block(
                        "overlap", f"Messages {span} overlap {job.span}, which another job is working on.", hint
                    )
                    break
        if self.skips_remembered or any(scene.read for scene in scenes):
            return
        if report.hidden_skipped:
            hint = "Unhide them, or have them read although they are hidden."
            report.block("nothing_visible", f"All {report.hidden_skipped:,} story messages in {span} are hidden.", hint)
        elif span:
            raise Invalid("no_story", f"Messages {span} hold only comments and empty messages.")
        else:
            raise Invalid("range_gone", "The job's messages have been deleted.", "Cancel the job.")
