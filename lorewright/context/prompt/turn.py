"""The context of one turn. No language model is called, and nothing slow is waited for."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

from lorewright.chats import chats, message_feed
from lorewright.chats.messages import Message
from lorewright.context.blocks import ALWAYS_ON, BLOCKS, BlockName
from lorewright.context.embeddings.embedder import Floats
from lorewright.context.indexer import indexer_of, query_vector
from lorewright.context.prompt.answer import (
    REASONS,
    Block,
    BlockSlot,
    BlockUsage,
    Context,
    ContextItem,
    ContextRequest,
    FoldText,
)
from lorewright.context.prompt.candidates import SpeakerCandidates, candidate_of, candidates_for
from lorewright.context.prompt.packing import BlockDraft, Candidate, cost_of, share_out
from lorewright.context.prompt.recall import TurnRecall, query_text_of
from lorewright.context.prompt.sources import facts_version, sections_of
from lorewright.context.settings import Injection, Placement
from lorewright.context.view import SearchableChat
from lorewright.lazy import cached_property
from lorewright.living import repair
from lorewright.living.audience import Audience
from lorewright.living.facts import Fact
from lorewright.living.folds import fold_lookup
from lorewright.living.folds.layout import Fold
from lorewright.living.tiers import TIERS
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span

_OF_THE_TURN: tuple[BlockName, ...] = ("repair", "triggered", "recalled")
_SET_ASIDE = 0.2
"""The largest share of the budget reserved for per-turn blocks. It is fixed, so the other blocks stay stable."""
_LONGEST_PROMPT = 1000
_MOST_EXPLAINED = 20


@dataclass
class Turn:
    view: SearchableChat
    request: ContextRequest

    def context(self) -> Context:
        view, budget = self.view, self._choices.budget if self.request.budget is None else self.request.budget
        version = facts_version(view.tx) if self.request.sources else None  # first, so that it is never too new
        indexer = indexer_of(view.chat)
        meaning = indexer.embed_query(view, query_text_of(self._recent)) if self._is_on("recalled") else None
        set_aside = sum(self._choices.tiers[name].budget for name in _OF_THE_TURN if self._is_on(name))
        drafts = [self._always_on_draft(name) for name in ALWAYS_ON if self._is_on(name)]
        share_out(drafts, budget - min(set_aside, int(budget * _SET_ASIDE)))
        drafts += self._of_the_turn(drafts, budget - sum(draft.spent for draft in drafts), meaning)
        drafts.sort(key=lambda draft: BLOCKS[draft.name].order)
        blocks = self._blocks([draft for draft in drafts if draft.chosen])
        return Context(
            blocks=blocks,
            folds=[FoldText(start=f.span.start, end=f.span.end, text=f.text, stale=f.stale) for f in self._folds],
            speaker=self._audience.name,
            tokens=sum(block.tokens for block in blocks),
            budget=budget,
            message_count=view.chat.message_count,
            at=datetime.now(UTC),
            usage=[_usage(draft) for draft in drafts],
            index=indexer.status(view),
            items=[item for draft in drafts for item in self._explained(draft)],
            facts_version=version,
        )

    @cached_property
    def _choices(self) -> Injection:
        return self.view.settings.context

    @cached_property
    def _audience(self) -> Audience:
        view = self.view
        return Audience.of(self.request.speaker, view.stores, view.settings, view.known, view.chat.user_name or "")

    @cached_property
    def _candidates(self) -> SpeakerCandidates:
        speaker = self._audience, self._choices.secondhand, bool(self._choices.include_unaware)
        return candidates_for(self.view.chat.key, self.view.known, speaker)

    @cached_property
    def _folds(self) -> list[Fold]:
        return fold_lookup.in_use(self.view.tx, self.view.chat, self.view.known)

    @cached_property
    def _recent(self) -> list[Message]:
        """The messages of the current turn, without a reply that is being regenerated."""
        end, count = (
            self.view.chat.message_count - 1 - bool(self.request.swiping),
            self._choices.recall.recent_messages,
        )
        latest = chats.messages(self.view.tx, self.view.chat, Span(end - 2 * count, end))
        return [message for message in latest if message.readable][-count:]

    @cached_property
    def _in_the_prompt(self) -> set[int]:
        """The ids of the messages that are in the prompt, according to the request."""
        if (start := self.request.visible_from) is None:
            return set()
        end = self.view.chat.message_count - 1
        shown = message_feed.shown(self.view.tx, self.view.chat, Span(max(start, end - _LONGEST_PROMPT), end))
        folded = [fold.span for fold in self._folds if fold.span.end >= start]
        return {id_ for id_, at in shown.items() if not any(span.start <= at <= span.end for span in folded)}

    def _is_on(self, name: BlockName) -> bool:
        tier_is_on = name not in ALWAYS_ON or self.view.settings.living.is_on(TIERS[name])
        return self._choices.enabled and self._choices.tiers[name].enabled and tier_is_on

    def _retells_the_prompt(self, fact: Fact | None) -> bool:
        """Whether the fact only repeats messages in the prompt. A fact corrected by hand says more than they do."""
        if not (fact and fact.tier.block and fact.tier.block.retells_messages and self._in_the_prompt):
            return False
        return all(each.read and each.read.keys() <= self._in_the_prompt for each in fact.evidence)

    def _draft(self, name: BlockName, candidates: Iterable[Candidate]) -> BlockDraft:
        names = self.view.chat.names
        names["char"] = self._audience.name or names["char"]
        fresh = [candidate for candidate in candidates if not self._retells_the_prompt(candidate.fact)]
        return BlockDraft(name, self._choices.tiers[name], names, fresh, self._choices.auto_tune)

    def _always_on_draft(self, name: BlockName) -> BlockDraft:
        return self._draft(
            name, (candidate_of(self._candidates.view, f, "always_on") for f in self._candidates.offered[name])
        )

    def _of_the_turn(
        self, always_on: Sequence[BlockDraft], tokens: int, meaning: Future[Floats] | None
    ) -> list[BlockDraft]:
        drafts: dict[BlockName, BlockDraft] = {}

        def add(name: BlockName, candidates: Iterable[Candidate]) -> None:
            left = tokens - sum(draft.spent for draft in drafts.values())
            drafts[name] = self._draft(name, candidates)
            drafts[name].pack(left)

        view, timeout = self.view, self._choices.recall.wait_ms / 1000
        if self._is_on("repair"):
            note = repair.note_for(view.tx, view.chat, view.known, self._audience.name, self.request.swiping)
            add("repair", [Candidate(note, cost_of(note), "repair")] if note else [])
        if self._recent and (self._is_on("triggered") or self._is_on("recalled")):
            with indexer_of(view.chat).try_current(view, timeout, embed=self._is_on("recalled")) as index:
                recall = TurnRecall(view, index, self._candidates.view, self._recent) if index else None
                if recall and self._is_on("triggered"):
                    far = [
                        draft for draft in always_on if draft.name == "long_term" and not self._choices.unified.enabled
                    ]
                    add("triggered", recall.triggered(_facts_in(always_on), _facts_in(far)))
                if recall and self._is_on("recalled"):
                    vector = query_vector(meaning, timeout)  # awaited last, to give it the most time
                    add("recalled", self._recalled(recall, vector, _facts_in([*always_on, *drafts.values()])))
        return [drafts.get(name) or self._draft(name, ()) for name in _OF_THE_TURN if self._is_on(name)]

    def _recalled(self, recall: TurnRecall, meaning: Floats | None, said: set[str]) -> list[Candidate]:
        visible_from, story = self.request.visible_from, recall.index.transcript.story()
        if visible_from is None:
            visible_from = self.view.chat.message_count - self._choices.recall.assume_visible
        folded = [fold.span for fold in self._folds]
        eligible = recall.recallable_messages(
            story,
            visible_from,
            folded,
            {id_ for chat, id_ in self._candidates.view.secret_messages if chat == self.view.chat.id},
        )
        return recall.recalled(meaning, said, story, eligible)

    def _blocks(self, drafts: Sequence[BlockDraft]) -> list[Block]:
        if self._choices.unified.enabled and drafts:
            return [self._block("unified", self._choices.unified, drafts)]
        return [self._block(draft.name, draft.choices, [draft]) for draft in drafts]

    def _block(self, slot: BlockSlot, place: Placement, drafts: Sequence[BlockDraft]) -> Block:
        text = "\n\n".join(draft.text for draft in drafts)
        # The turn's own blocks have no macro in Smart Memory, so a template made for it would lose them.
        forced = self._choices.force_macros and slot not in _OF_THE_TURN
        return Block(
            tier=slot,
            text=text,
            tokens=estimate_tokens(text),
            position=place.position,
            depth=place.depth,
            role=place.role,
            always_on=all(draft.name in ALWAYS_ON for draft in drafts),
            macro=forced or slot in self.request.macros,
            sections=sections_of(self.view, drafts) if self.request.sources else [],
            spoiler=any(_is_spoiler(item) for draft in drafts for item in draft.chosen),
        )

    def _explained(self, draft: BlockDraft) -> Iterator[ContextItem]:
        yield from (_item(draft.name, item, included=True) for item in draft.chosen)
        view, offered = self._candidates.view, self._candidates.offered.get(draft.name, ())
        for left_out in (
            (replace(item, reason="over_budget") for item in draft.dropped),
            (candidate_of(view, fact, "in_prompt") for fact in offered if self._retells_the_prompt(fact)),
            (candidate_of(view, fact, "not_involved") for fact in self._candidates.refused.get(draft.name, ())),
        ):
            yield from (_item(draft.name, item, included=False) for item in islice(left_out, _MOST_EXPLAINED))


def _facts_in(drafts: Iterable[BlockDraft]) -> set[str]:
    return {item.fact.text for draft in drafts for item in draft.chosen if item.fact}


def _is_spoiler(item: Candidate) -> bool:
    return item.fact is not None and item.fact.is_spoiler


def _usage(draft: BlockDraft) -> BlockUsage:
    return BlockUsage(
        tier=draft.name,
        tokens=estimate_tokens(draft.text),
        budget=draft.budget,
        dropped_tokens=draft.dropped_tokens,
        dropped_items=len(draft.dropped),
    )


def _item(tier: BlockName, item: Candidate, *, included: bool) -> ContextItem:
    return ContextItem(
        tier=tier,
        text=item.text,
        tokens=item.tokens,
        included=included,
        reason=item.reason,
        why=REASONS[item.reason].format(item.detail),
        fact=item.fact.id if item.fact else None,
        position=item.position,
        match=item.match and round(item.match, 3),
        spoiler=_is_spoiler(item),
    )
