"""Deciding what a Side Prompt will read and what it will say to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from lorewright import resources
from lorewright.books import coverage
from lorewright.books.context_settings import AdditionalContext, additional_context
from lorewright.books.entry_fields import content_of, quoted_entries
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.books.trackers import macros, redaction
from lorewright.books.trackers.macros import MacroValues
from lorewright.books.trackers.progress import TrackerProgress, standard_macros
from lorewright.books.trackers.side_prompt_library import SIDE_PROMPTS
from lorewright.books.trackers.side_prompts import Label, SidePrompt
from lorewright.books.trackers.tracker import Tracker
from lorewright.chats import chats
from lorewright.chats.messages import Message
from lorewright.chats.scenes import Scene
from lorewright.errors import Invalid, Problem
from lorewright.lazy import cached_property
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue import lanes, pauses
from lorewright.ranges import Position, Span, requested_span
from lorewright.text.sections import assemble, section
from lorewright.text.strings import Name
from worker.engine.kind import Preflight, RangeParams, Request
from worker.kinds.books.privacy import cast_section, secrets_for, secrets_section

TrackerTrigger = Literal["manual", "set", "after_memory", "interval"]

_MOST_MESSAGES_A_CALL = 200
_TOKENS_AROUND_A_MESSAGE = 5


class TrackerRange(RangeParams):
    macros: MacroValues = {}
    """Values for the prompt's own macros, named with or without the braces."""
    include_hidden: bool = False
    """Read messages that you hid."""


class SidePromptParams(TrackerRange):
    prompt: Name
    """The Side Prompt's key."""
    label: Label = ""
    """A label that names the entry, like the label of a set's row."""
    trigger: TrackerTrigger = "manual"
    """What started the run."""
    skip_read: bool = False
    """Leave out the part of the range that lies before the tracker's checkpoint."""
    since: Position | None = None
    """Read from this message instead of from the checkpoint, in as many calls as it takes."""


def params_for(tracker: Tracker, trigger: TrackerTrigger, **more: Any) -> SidePromptParams:
    return SidePromptParams(prompt=tracker.key, label=tracker.label, macros=tracker.values, trigger=trigger, **more)


def tracker_context(request: Request[Any], template: SidePrompt) -> AdditionalContext:
    keys = {"none": None, "chat": request.settings.context_setting, "fixed": template.context_setting}
    return additional_context(request.tx, keys[template.additional_context])


def standard_macro_values(request: Request[Any], tracker: Tracker) -> dict[str, str]:
    """Return the standard macros as of the job's creation, so that a second attempt can reuse the saved reply."""
    now = request.job.created_at if request.job else request.tx.now
    return standard_macros(request.tx, request.chat, now, macros.names_in(*tracker.texts))


def tracker_prompt(
    request: Request[Any], template: SidePrompt, given: Mapping[str, str], prior: str, scene: Scene, finder: LeakFinder
) -> str:
    """Build the prompt. Macros are expanded only in what the user wrote, never in the story or the tracker."""
    tracker = Tracker("", template, given=macros.without_braces(given))
    tracker.require_macros()
    values = standard_macro_values(request, tracker) | tracker.values
    previous = coverage.memories_before(request.tx, request.chat, scene.span.start, template.previous_memories)
    transcript = scene.transcript(numbered=True)
    # Secrets from later scenes are left out, so that a catch-up that runs on does not change a paid-for prompt.
    earlier = replace(finder, secrets=[secret for secret in finder.secrets if secret.position <= scene.span.end])
    of_scene = [secret for secret in earlier.secrets if secret.position >= scene.span.start]
    return assemble(
        macros.expand(template.prompt, values),
        resources.prompt("parts/tracker_rules"),
        request.language_rule,
        cast_section(request, speakers_of(request.tx, request.chat, request.settings)),
        section("tracker", prior),
        section("previous_memories", quoted_entries(entry.data for entry in previous)),
        tracker_context(request, template).section,
        section("scene", transcript),
        secrets_section(earlier, f"{prior}\n{transcript}", of_scene),
        section("response_format", macros.expand(template.response_format, values)),
        resources.prompt("parts/tracker_closing"),
    )


def room_for_scene(request: Request[Any], prompt_without_scene: str) -> int:
    """Tokens left for the scene, allowing for the tracker to grow by one reply."""
    model, limit = request.model, request.settings.token_threshold
    reply = model.profile.reply_tokens if model else 0
    if (fitting := request.prompt_room()) is not None:
        limit = min(limit, fitting)
    left = limit - estimate_tokens(prompt_without_scene)
    return max(left - reply, left // 2)


def split_for_calls(messages: Sequence[Message], room: int) -> list[list[Message]]:
    parts: list[list[Message]] = []
    tokens = 0
    for message in messages:
        size = estimate_tokens(f"{message.speaker}: {message.text}") + _TOKENS_AROUND_A_MESSAGE
        if not parts or len(parts[-1]) == _MOST_MESSAGES_A_CALL or tokens + size > room:
            parts.append([])
            tokens = 0
        parts[-1].append(message)
        tokens += size
    return parts


@dataclass
class TrackerPlan:
    request: Request[SidePromptParams]

    @cached_property
    def tracker(self) -> Tracker:
        params = self.request.params
        return Tracker(params.prompt, SIDE_PROMPTS.get(self.request.tx, params.prompt), params.label, params.macros)

    @cached_property
    def progress(self) -> TrackerProgress:
        return TrackerProgress(self.request.tx, self.request.chat, self.request.settings.side_prompts, self.tracker)

    @cached_property
    def warnings(self) -> list[Problem]:
        return [*self.progress.warnings, *tracker_context(self.request, self.tracker.template).warnings]

    def pin(self) -> Span:
        """Resolve the range. Without a start, it begins after the checkpoint and after any queued job's range."""
        request = self.request
        self.tracker.require_macros()
        queued = [
            job.end + 1 for job in lanes.holders(request.tx, request.chat, self.tracker.lane) if job.end is not None
        ]
        count, params = request.chat.message_count, request.params
        first_new = max([self.progress.first_unread, *queued]) if params.since is None else params.since
        if params.start is None and 0 <= (end := count - 1 if params.end is None else params.end) < first_new:
            message = f"{self.tracker.name!r} has read, or is about to read, every message up to {end}."
            raise Invalid("nothing_new", message, "Give a start and an end to read some of them again.")
        return requested_span(params.start, params.end, first_new=first_new, message_count=count)

    @cached_property
    def span(self) -> Span:
        """The range to read, adjusted because the checkpoint may have moved either way since the job was queued."""
        request, params, job = self.request, self.request.params, self.request.job
        start, end = request.span.start, request.span.end
        if params.skip_read:
            # After a rewind, the next part of a backlog also reads what survives of the part before it.
            unread = self.progress.first_unread
            start = unread if self.progress.is_rewound else max(start, unread)
        elif params.start is None and params.since is None and job:
            start = self.progress.first_unread
            if params.trigger == "after_memory" and job.retried:
                end = max(end, request.chat.boundary or 0)  # include the runs that were skipped during the pause
        return Span(start, end)

    @cached_property
    def skipped_after_failure(self) -> bool:
        """Whether this triggered run reads nothing, so as not to pay again for what the previous run just failed at."""
        request, params = self.request, self.request.params
        if params.trigger != "after_memory" or params.start is not None or request.job is None or request.job.retried:
            return False
        return pauses.cause(request.tx, request.chat, self.tracker.lane, self.progress.checkpoint + 1) is not None

    @cached_property
    def messages(self) -> list[Message]:
        return [] if self.skipped_after_failure else chats.messages(self.request.tx, self.request.chat, self.span)

    def scene(self, span: Span) -> Scene:
        part = self.messages[span.start - self.span.start : span.end - self.span.start + 1]
        return Scene.of(span, part, include_hidden=self.request.params.include_hidden)

    def prompt(self, scene: Scene) -> str:
        prior = content_of(self.progress.entry.data) if self.progress.entry else ""
        return tracker_prompt(self.request, self.tracker.template, self.tracker.values, prior, scene, self.secrets)

    @cached_property
    def secrets(self) -> LeakFinder:
        """The secrets that one of the tracker's readers does not know."""
        book, entry = self.progress.book, self.progress.entry
        return secrets_for(self.request).kept_from_readers(book.name if book else None, entry.data if entry else None)

    def public_text(self, text: str) -> str:
        return redaction.public_text(self.request.tx, self.progress.entry, text, self.secrets)

    @cached_property
    def parts(self) -> list[Span]:
        """The range of each call. An explicit range is read in one call; otherwise the unread messages are split."""
        readable = self.scene(self.span).messages
        if not readable or self.request.params.start is not None:
            return [self.span] if readable else []
        room = room_for_scene(self.request, self.prompt(Scene.of(self.span, [])))
        starts = [self.span.start, *(part[0].position for part in split_for_calls(readable, room)[1:])]
        return [Span(start, after - 1) for start, after in zip(starts, [*starts[1:], self.span.end + 1], strict=True)]

    def check(self, report: Preflight) -> None:
        self.tracker.require_macros()
        report.warnings += self.warnings
        for part in self.parts:
            subject = f"{self.tracker.name!r}, messages {part},"
            report.count_call(self.request, estimate_tokens(self.prompt(self.scene(part))), subject)
        report.hidden_skipped = max(report.hidden_skipped, len(self.scene(self.span).hidden))
