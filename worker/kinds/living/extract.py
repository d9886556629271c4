"""One window of messages is read for every tier of living memory. A long range becomes one such job for each window.

Memorize Chat is this job without a range. Each message is read once for each tier. Windows run in turn, because each is
shown the related facts, up to a quarter of the context, and names those that it confirms, replaces, ends or
contradicts. Once most of an entity's notes are new, and at least four (twenty for a main character), the next call
checks them against each other. A list holds 16 items; if it is full, up to four more calls read on, which estimates do
not count.

An item's sources are the messages that the model cites and the one that shares most words with it, or else the window.
A duplicate has a cosine of 0.85, or 0.91 across types, or 0.94 with one swapped word; other names, numbers or a
negation never make one. The result counts `windows`, `added`, `confirmed`, `replaced`, `ended`, `told`, `merged` and
`resolved`, and lists what was `dropped` as a placeholder, a guess, a copy or cut off.
"""

from collections import Counter
from dataclasses import replace

from pydantic import Field

from lorewright.books.cast.introduction import introduction
from lorewright.chats.scene_breaks import halves
from lorewright.chats.sources import Sources
from lorewright.context.similarity import ChatEmbeddings
from lorewright.jsontext import JsonObject
from lorewright.living.audience import Audience
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.editing.renaming import FormerNames
from lorewright.living.extraction import secrecy, statements, write_plan
from lorewright.living.extraction.inputs import CHARACTERS_A_TOKEN, NOTES_TOKENS, ExtractionInput
from lorewright.living.extraction.notes import Notes
from lorewright.living.extraction.reply import DroppedItem, ExtractedItems
from lorewright.living.extraction.write_plan import PlannedWrite, WritePlan
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.tiers import TIERS, TierName
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.unread import hiding_waits
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span, requested_span
from lorewright.text.strings import counted
from lorewright.workflows import redacting
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds import auto_hiding
from worker.kinds.changes import StoryChanges
from worker.kinds.living import auto_extraction, auto_narration, kept_indexes
from worker.kinds.living.base import LivingKind, living_settings
from worker.kinds.living.extract_plan import ExtractParams, ExtractPlan, Window, last_settled
from worker.kinds.living.extract_prompts import ExtractionPrompt, extraction_prompts, reading_on

_COUNTED = ("windows", "added", "confirmed", "replaced", "merged", "resolved", "ended", "told")
_MOST_READINGS_ON = 4
_MOST_DROPPED_SHOWN = 20
_PLANNERS = (
    secrecy.mark_outsiders,
    write_plan.plan_entities,
    write_plan.plan_clock,
    statements.plan_statements,
    write_plan.plan_resolutions,
    write_plan.plan_endings,
    statements.plan_confirmations,
    statements.plan_merges,
    write_plan.plan_scenes,
    write_plan.plan_cards,
    write_plan.plan_profiles,
)


class NewFacts(StoryChanges):
    """One window's facts. Empty without sources: the range is then split on saving, when messages cannot move."""

    writes: list[PlannedWrite] = Field([])
    tiers: list[TierName] = Field([])
    consolidated: list[str] = Field([])
    counts: dict[str, int] = Field({})
    dropped: list[DroppedItem] = Field([])

    def apply(self, commit: Commit[ExtractParams]) -> JsonObject:
        if self.sources:
            releases = _holds_back_hiding(commit.request, self.sources)
            self._save(commit)
            if releases:
                auto_hiding.advance(commit)
        elif windows := ExtractPlan(commit.request).windows:
            each = ExtractParams(**commit.request.params.model_dump(exclude={"start", "end"}, exclude_unset=True))
            for window in windows:
                commit.spawn(KIND, each, window.span)
            commit.await_children()
        if not commit.awaited:
            auto_extraction.after_extraction(commit)
        dropped = [item.model_dump() for item in self.dropped[:_MOST_DROPPED_SHOWN]]
        return dict.fromkeys(_COUNTED, 0) | self.counts | {"dropped": dropped}

    def _save(self, commit: Commit[ExtractParams]) -> None:
        writer = FactWriter(commit.tx, commit.request.chat, commit.job.id)
        former = FormerNames(commit.request.chat, commit.request.settings.cast)
        for write in self.writes:
            tier = TIERS[write.tier]
            writer.write(write.verb, tier, *former.follow(tier, write.owner, write.fact, write.patch), write.read)
        writer.note_reading(
            self.sources.messages,
            [TIERS[name] for name in self.tiers],
            reviewed=self.consolidated,
            partial=commit.request.params.tiers is not None,
            memorized=auto_extraction.is_memorizing(commit.request),
        )
        if secrets := {w.fact for w in self.writes if w.patch.get("secret_to") or w.patch.get("type") == "hiding"}:
            redacting.redact_trackers(commit.tx, commit.request.chat, new_facts=secrets)
            redacting.redact_retellings(commit.tx, commit.request.chat, new_facts=secrets)


def _holds_back_hiding(request: Request[ExtractParams], window: Sources) -> bool:
    """Whether hiding may be waiting for this window. A rereading must not hide what the user has since unhidden."""
    if not hiding_waits(living_settings(request)):
        return False
    readings = ExtractPlan(request).known.readings
    return any(id_ not in readings.passed and id_ not in readings.lapsed for id_ in window.messages)


def _inputs_for(plan: ExtractPlan, window: Window, embeddings: ChatEmbeddings | None = None) -> ExtractionInput:
    """Build a window's inputs. A profile is a snapshot, so a long range extracts it only in the last window."""
    request, tiers, settings = plan.request, window.tiers, living_settings(plan.request)
    if len(tiers) > 1 and (auto_extraction.has_more_to_read(request) or not plan.profiles_are_due(window)):
        tiers -= {PROFILES}
    return ExtractionInput(
        plan.passage(window),
        tiers,
        plan.known,
        plan.stores,
        settings.living,
        embeddings,
        introduction(request.chat, settings),
        settings.cast.persona.name if settings.cast.persona else request.chat.user_name or "",
        plan.notes_tokens(window) * CHARACTERS_A_TOKEN,
        tuple(role.name for role in settings.cast.narrator.members if settings.cast.narrator.enabled),
        Audience.of(None, plan.stores, settings, plan.known).narrates,
        plan.corrected_later(window),
    )


def _ask(attempt: Attempt[ExtractParams], call: ExtractionPrompt, notes: Notes, language_rule: str) -> ExtractedItems:
    """Ask for a call's lists, and read on while one is full. A model that repeats itself has found all there is."""
    found = reply = attempt.ask(call.step, call.prompt, call.reply_format.read, call.reply_format.schema)
    for number in range(1, _MOST_READINGS_ON + 1):
        full = [name for name in reply.full if name in TIERS and _is_mostly_new(name, reply, found)]
        if not full:
            break
        more = reading_on(f"{call.step}, part {number + 1}", call, found, full, notes, language_rule)
        reply = attempt.ask(more.step, more.prompt, more.reply_format.read, more.reply_format.schema)
        found += reply
    return found


def _is_mostly_new(part: str, reply: ExtractedItems, found: ExtractedItems) -> bool:
    """Whether most of a list is usable and said only once. A small model fills its lists by looping."""
    times_said = Counter(item.content.wording for item in found.of(part))
    new = sum(times_said[item.content.wording] == 1 for item in reply.of(part))
    return 2 * new > len(reply.of(part)) + sum(each.tier == part for each in reply.dropped)


class ExtractKind(LivingKind[ExtractParams]):
    name = "extract"
    label = "Extraction"
    routine = True
    may_spoil = True
    params = ExtractParams
    changes = NewFacts

    def pin(self, request: Request[ExtractParams]) -> Span:
        """Fix the range. Without an end, it stops before a reply that can still be swiped."""
        params, chat = request.params, request.chat
        span = requested_span(params.start, params.end, first_new=0, message_count=chat.message_count)
        return span if params.end is not None else Span(span.start, last_settled(request.tx, chat))

    def lane(self, request: Request[ExtractParams]) -> str:
        return EXTRACTION_LANE

    def split(self, request: Request[ExtractParams]) -> list[Span]:
        return halves(request.span, ExtractPlan.of(request).readable)

    def reuse(self, request: Request[ExtractParams]) -> Reuse:
        return Reuse.NONE if request.params.again else Reuse.ANY

    def preflight(self, request: Request[ExtractParams], report: Preflight) -> None:
        plan = ExtractPlan.of(request)
        if not plan.tiers:
            report.block("no_tiers", "Every part of living memory is off.", "Turn one on in living memory's settings.")
        if hidden := len(plan.story) - len(plan.readable):
            report.hidden_skipped = hidden
            report.warn("hidden_skipped", f"{counted(hidden, 'hidden message')} will be skipped.", "Unhide them first.")
        beside_the_transcript: dict[frozenset[Tier], list[int]] = {}
        for window in plan.windows:
            if window.tiers not in beside_the_transcript:
                beside_the_transcript[window.tiers] = _overheads(plan, window)
            for tokens in beside_the_transcript[window.tiers]:
                report.count_call(request, window.tokens + tokens, f"messages {window.span}")

    def count_follow_ups(self, request: Request[ExtractParams], report: Preflight) -> None:
        if summary := auto_extraction.summary_to_follow(request):
            report.estimate.add(auto_narration.estimate_summary(request, summary))

    def run(self, attempt: Attempt[ExtractParams]) -> NewFacts:
        with attempt.read() as request:
            plan = ExtractPlan.of(request)
            if len(plan.windows) != 1:
                return NewFacts()
            embeddings = ChatEmbeddings.find(attempt.engine.config, attempt.engine.database, request.tx, request.chat)
            inputs, language_rule = _inputs_for(plan, plan.windows[0], embeddings), request.language_rule
            chat_key, has_more = request.chat.key, auto_extraction.has_more_to_read(request)
        attempt.close()  # choosing the notes may wait for embeddings
        with kept_indexes.borrowed(chat_key, has_more_to_read=has_more) as indexes:
            notes = Notes(replace(inputs, kept=indexes))
            calls = extraction_prompts(notes, language_rule)
            extracted = sum((_ask(attempt, call, notes, language_rule) for call in calls), ExtractedItems([], []))
            planned, reviewed = WritePlan(notes, extracted), notes.reviewed
            for planner in _PLANNERS:
                planner(planned)
        return NewFacts(
            sources=Sources(messages=inputs.passage.read),
            writes=planned.writes,
            tiers=sorted(tier.name for tier in plan.windows[0].tiers),
            consolidated=reviewed,
            counts={"windows": 1, **planned.counts},
            dropped=extracted.dropped,
        )


def _overheads(plan: ExtractPlan, window: Window) -> list[int]:
    """Estimate each call's tokens beside the transcript: the instructions, and the notes expected by then."""
    blank = replace(_inputs_for(plan, window), known=ChatMemory(plan.known.chat_id))
    prompts = extraction_prompts(Notes(blank), plan.request.language_rule)
    notes = NOTES_TOKENS // len(prompts) if plan.known.facts or len(plan.windows) > 1 else 0
    return [max(0, estimate_tokens(call.prompt) - window.tokens) + notes for call in prompts]


KIND = ExtractKind()
