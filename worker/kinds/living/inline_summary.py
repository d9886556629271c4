"""A run of messages is folded under a summary, by a model or as typed. The same range again is summarised anew.

An outer summary reads the inner ones' text, or their messages where they are stale. The draft is `{content}`, and the
result is `{fold, start, end, tokens_before, tokens_after, hidden_skipped}`.
"""

from dataclasses import dataclass, replace
from itertools import islice

from pydantic import BaseModel

from lorewright.chats import chats
from lorewright.chats.messages import scripts_remove_most_of
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject, digest
from lorewright.lazy import cached_property
from lorewright.living.folds import fold_lookup, passages, writing
from lorewright.living.folds.layout import Fold, exactly_at
from lorewright.living.folds.passage import FoldPassage, summary_prompt, without_markers
from lorewright.living.folds.presets import FOLD_PRESETS
from lorewright.living.folds.settings import TO_FIT, FoldPreset, FoldSummary
from lorewright.living.writer import FactWriter
from lorewright.llm.exchange import Reply
from lorewright.llm.prose.check import ProseCheck
from lorewright.llm.replies import read_text
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Position, Span, requested_span
from lorewright.text.sections import assemble
from lorewright.text.strings import Name, counted
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Params, Preflight, Request
from worker.kinds.changes import StoryChanges
from worker.kinds.living.base import living_settings

_ROOM_IF_UNKNOWN = 6000
_SHARE_FILLED = 0.9
_MOSTLY_REMOVED = Problem(
    code="regex_removed_most",
    message="Regex scripts remove most of these messages, so the summary may leave out much of what it would replace.",
    hint="Nothing has been folded. Approve the draft, or correct the scripts and regenerate it.",
)


class InlineSummaryParams(Params):
    start: Position
    """The first message."""
    end: Position
    """The last message."""
    text: FoldSummary | None = None
    """If given, this text is the summary, and no model is called."""
    preset: Name | None = None
    """The preset to use. If omitted, the chat's preset is used."""


@dataclass
class _FoldPlan:
    request: Request[InlineSummaryParams]

    @cached_property
    def folds(self) -> list[Fold]:
        return fold_lookup.every(self.request.tx, self.request.chat)

    @cached_property
    def over(self) -> Fold | None:
        return exactly_at(self.folds, self.request.span)

    @cached_property
    def passage(self) -> FoldPassage:
        passage = passages.at(self.request.tx, self.request.chat, self.folds, self.request.span)
        writing.require_foldable(self.folds, self.request.span, passage)
        return passage

    @property
    def basis(self) -> str:
        """A digest of everything that the summary is made from, and of the text that it would replace."""
        return digest(list(self.passage.read.items()), self.passage.turns, self.over and self.over.version)

    @cached_property
    def preset(self) -> FoldPreset:
        return FOLD_PRESETS.get(self.request.tx, _preset_key(self.request))

    @property
    def room(self) -> int | None:
        return self.preset.max_tokens or None

    def prompt(self) -> str:
        request = self.request
        earlier = passages.turns_before(request.tx, request.chat, self.folds, request.span.start)
        if self.preset.history != TO_FIT:
            return self._prompt_with(list(islice(earlier, self.preset.history)))
        longest = min(request.settings.token_threshold, request.prompt_room(self.room) or _ROOM_IF_UNKNOWN)
        left, history = longest * _SHARE_FILLED - estimate_tokens(self._prompt_with(["."])), []
        for turn in earlier:
            if (left := left - estimate_tokens(f"{turn}\n\n")) < 0:
                break
            history.append(turn)
        return self._prompt_with(history)

    def _prompt_with(self, newest_first: list[str]) -> str:
        names, rule = self.request.chat.names, self.request.language_rule
        return summary_prompt(self.preset, names, rule, reversed(newest_first), self.passage.turns)


def _preset_key(request: Request[InlineSummaryParams]) -> str:
    return request.params.preset or living_settings(request).folds.preset


class FoldDraft(BaseModel):
    content: FoldSummary
    before: str | None = None
    """The summary that this draft would replace."""
    tokens_before: int
    tokens_after: int


class NewFold(StoryChanges):
    draft: FoldDraft
    basis: str

    def apply(self, commit: Commit[InlineSummaryParams]) -> JsonObject:
        plan, request, text = _FoldPlan(commit.request), commit.request, self.draft.content
        if plan.basis != self.basis:
            raise Outdated("sources_changed", "These messages or their summary have changed since.")
        writer = FactWriter(commit.tx, request.chat, commit.job.id)
        return {
            "fold": writing.save(writer, plan.passage, text, plan.over, from_parts=request.params.text is None),
            "start": request.span.start,
            "end": request.span.end,
            "tokens_before": self.draft.tokens_before,
            "tokens_after": estimate_tokens(text),
            "hidden_skipped": plan.passage.hidden_skipped,
        }


class InlineSummaryKind(Kind[InlineSummaryParams]):
    name = "inline_summary"
    label = "Inline summary"
    params = InlineSummaryParams
    changes = NewFold
    review = "if_asked"
    asks_once = True

    def asks_a_model(self, request: Request[InlineSummaryParams]) -> bool:
        return request.params.text is None

    def preferred_profile(self, request: Request[InlineSummaryParams]) -> str | None:
        preset = FOLD_PRESETS.find(request.tx, _preset_key(request))
        return preset.profile if preset and self.asks_a_model(request) else None

    def pin(self, request: Request[InlineSummaryParams]) -> Span:
        params = request.params
        return requested_span(params.start, params.end, first_new=0, message_count=request.chat.message_count)

    def reuse(self, request: Request[InlineSummaryParams]) -> Reuse:
        return Reuse.UNSAVED

    def preflight(self, request: Request[InlineSummaryParams], report: Preflight) -> None:
        plan = _FoldPlan(request)
        if skipped := plan.passage.hidden_skipped:
            report.hidden_skipped = skipped
            report.warn(
                "hidden_skipped", f"{counted(skipped, 'hidden message')} will be skipped.", "Unhide them first."
            )
        if plan.over:
            message = f"This replaces the summary that messages {request.span} have."
            report.warn("replaces_summary", message, "Undoing the job brings that one back.")
        if self.asks_a_model(request):
            with report.blocking():
                report.count_call(request, estimate_tokens(plan.prompt()), f"messages {request.span}", plan.room)

    def run(self, attempt: Attempt[InlineSummaryParams]) -> NewFold:
        with attempt.read() as request:
            plan, text = _FoldPlan(request), request.params.text
            basis, before, tokens = plan.basis, plan.over and plan.over.text, writing.tokens_of(plan.passage)
            prompt = "" if text else plan.prompt()
            check = ProseCheck(story=assemble(*plan.passage.turns))
            messages = [m for m in chats.messages(request.tx, request.chat, request.span) if m.readable]
            if not text and scripts_remove_most_of(messages):
                attempt.doubt = _MOSTLY_REMOVED

        def read(reply: Reply) -> str:
            return read_text(replace(reply, text=without_markers(reply.text, plan.preset)))

        text = text or attempt.ask("summary", prompt, read, room=plan.room, check=check)
        draft = FoldDraft(content=text, before=before, tokens_before=tokens, tokens_after=estimate_tokens(text))
        return NewFold(draft=draft, basis=basis)


KIND = InlineSummaryKind()
