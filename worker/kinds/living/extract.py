"""One window of messages is read for every tier of living memory. A long range becomes one such job for each window."""

from dataclasses import replace

from pydantic import Field

from lorewright.chats.scene_breaks import halves
from lorewright.chats.sources import Sources
from lorewright.context.similarity import Comparer
from lorewright.jsontext import JsonObject
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.extraction import statements, write_plan
from lorewright.living.extraction.notes import NOTES_TOKENS, ExtractionInput
from lorewright.living.extraction.reply import DroppedItem, ExtractedItems
from lorewright.living.extraction.write_plan import PlannedWrite, WritePlan
from lorewright.living.read_log import EXTRACTION_LANE
from lorewright.living.tiers import TIERS, TierName
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span, requested_span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request
from worker.kinds.changes import StoryChanges
from worker.kinds.living import auto_extraction
from worker.kinds.living.base import LivingKind, living_settings
from worker.kinds.living.extract_plan import ExtractParams, ExtractPlan, Window, last_settled
from worker.kinds.living.extract_prompts import questions

_COUNTED = ("windows", "added", "confirmed", "replaced", "merged", "resolved")
_MOST_DROPPED_SHOWN = 20
_FILERS = (
    write_plan.file_entities,
    statements.file_statements,
    statements.file_confirmations,
    statements.file_merges,
    write_plan.file_resolutions,
    write_plan.file_scenes,
    write_plan.file_cards,
    write_plan.file_profiles,
)


class NewFacts(StoryChanges):
    """Without sources it holds nothing: the windows are cut while saving, when no message can move under them."""

    writes: list[PlannedWrite] = Field([])
    tiers: list[TierName] = Field([])
    consolidated: list[str] = Field([])
    counts: dict[str, int] = Field({})
    dropped: list[DroppedItem] = Field([])

    def apply(self, commit: Commit[ExtractParams]) -> JsonObject:
        if self.sources:
            self._save(commit)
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
        for write in self.writes:
            writer.write(write.verb, TIERS[write.tier], write.owner, write.fact, write.patch, write.read)
        writer.note_reading(
            self.sources.messages,
            [TIERS[name] for name in self.tiers],
            consolidated=self.consolidated,
            partial=commit.request.params.tiers is not None,
            memorized=auto_extraction.is_memorizing(commit.request),
        )


def _briefing(plan: ExtractPlan, window: Window, comparer: Comparer) -> ExtractionInput:
    """A profile is a snapshot, so a long range pays for one only as it nears its end."""
    request, tiers = plan.request, window.tiers
    if len(tiers) > 1 and auto_extraction.has_more_to_read(request):
        tiers -= {PROFILES}
    return ExtractionInput(
        plan.passage(window),
        tiers,
        plan.known,
        plan.stores,
        living_settings(request).living,
        lambda left, right: comparer.compare(left, right).tolist(),
    )


class ExtractKind(LivingKind[ExtractParams]):
    name = "extract"
    label = "Extraction"
    routine = True
    may_spoil = True
    params = ExtractParams
    changes = NewFacts

    def pin(self, request: Request[ExtractParams]) -> Span:
        """An open end stops short of a reply that can still be swiped."""
        params, chat = request.params, request.chat
        span = requested_span(params.start, params.end, first_new=0, message_count=chat.message_count)
        return span if params.end is not None else Span(span.start, last_settled(request.tx, chat))

    def lane(self, request: Request[ExtractParams]) -> str:
        return EXTRACTION_LANE

    def split(self, request: Request[ExtractParams]) -> list[Span]:
        return halves(request.span, ExtractPlan.of(request).readable)

    def preflight(self, request: Request[ExtractParams], report: Preflight) -> None:
        plan = ExtractPlan.of(request)
        if not plan.tiers:
            report.block("no_tiers", "Every tier of living memory is off.", "Turn one on, or name the tiers.")
        if hidden := len(plan.story) - len(plan.readable):
            report.hidden_skipped = hidden
            report.warn("hidden_skipped", f"{hidden:,} hidden message(s) will be skipped.", "Set include_hidden.")
        beside_the_transcript: dict[frozenset[Tier], list[int]] = {}
        for window in plan.windows:
            if window.tiers not in beside_the_transcript:
                beside_the_transcript[window.tiers] = _overheads(plan, window)
            for tokens in beside_the_transcript[window.tiers]:
                report.count_call(request, window.tokens + tokens, f"messages {window.span}")

    def run(self, attempt: Attempt[ExtractParams]) -> NewFacts:
        with attempt.read() as request:
            plan = ExtractPlan.of(request)
            if len(plan.windows) != 1:
                return NewFacts()
            comparer = Comparer.of(attempt.engine.config, attempt.engine.database, request.tx, request.chat)
            briefing, language_rule = _briefing(plan, plan.windows[0], comparer), request.language_rule
        attempt.close()  # choosing the notes may wait for embeddings
        asked = questions(briefing, language_rule)
        findings = sum(
            (attempt.ask(q.step, q.prompt, q.form.read, q.form.schema) for q in asked), ExtractedItems([], [])
        )
        filed = WritePlan(briefing, findings)
        for file in _FILERS:
            file(filed)
        return NewFacts(
            sources=Sources(messages=briefing.passage.read),
            writes=filed.writes,
            tiers=sorted(tier.name for tier in plan.windows[0].tiers),
            consolidated=list(briefing.due_for_consolidation),
            counts={"windows": 1, **filed.counts},
            dropped=findings.dropped,
        )


def _overheads(plan: ExtractPlan, window: Window) -> list[int]:
    """The instructions of each call, with an allowance for the notes that will exist by then."""
    blank = replace(_briefing(plan, window, Comparer()), known=ChatMemory(plan.known.chat_id))
    asked = questions(blank, plan.request.language_rule)
    notes = NOTES_TOKENS // len(asked) if plan.known.facts or len(plan.windows) > 1 else 0
    return [max(0, estimate_tokens(question.prompt) - window.tokens) + notes for question in asked]


KIND = ExtractKind()
