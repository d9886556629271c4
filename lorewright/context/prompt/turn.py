"""The context of one turn, as the API gives it. No language model is called, and nothing slow is waited for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

from lorewright.books.privacy.leaks import NOTHING_PUBLIC
from lorewright.context.blocks import ALWAYS_ON, BlockName
from lorewright.context.indexer import indexer_of
from lorewright.context.prompt.answer import (
    REASONS,
    Block,
    BlockSlot,
    BlockUsage,
    Context,
    ContextItem,
    ContextRequest,
    FoldText,
    HeadView,
    ToldEntry,
)
from lorewright.context.prompt.assembler import Assembler, Assembly
from lorewright.context.prompt.candidates import candidate_of
from lorewright.context.prompt.head import CHANGES
from lorewright.context.prompt.packing import BlockDraft, Candidate
from lorewright.context.prompt.sources import facts_version, sections_of
from lorewright.context.settings import Placement
from lorewright.context.view import SearchableChat
from lorewright.lazy import cached_property
from lorewright.living.tiers.base import TAIL_DEPTH
from lorewright.llm.tokens import estimate_tokens

_TAIL = Placement(position="in_chat", depth=TAIL_DEPTH)
_MOST_EXPLAINED = 20
_WITH_MACROS = set(ALWAYS_ON) - {"wishes", "clock", "deadlines"}
_NO_ROOM = "What the turn brought to mind is in the prompt already, or the budget had no room for it."


@dataclass
class Turn:
    view: SearchableChat
    request: ContextRequest

    @cached_property
    def _assembler(self) -> Assembler:
        return Assembler(self.view, self.request)

    @cached_property
    def assembly(self) -> Assembly:
        return self._assembler.assemble()

    def context(self) -> Context:
        """The context without its `items`."""
        view, assembler = self.view, self._assembler
        version = facts_version(view.tx) if self.request.sources else None  # first, so that it is never too new
        drafts, recalled, change = self.assembly.drafts, self.assembly.recalled, self.assembly.head_change
        blocks = self._blocks([draft for draft in drafts if draft.chosen])
        told = (item.entry for draft in drafts for item in draft.chosen if item.entry and item.entry.is_whole)
        has_recall = any(draft.chosen for draft in drafts if draft.name in ("triggered", "recalled"))
        has_no_room = bool(recalled.triggered or recalled.recalled)
        return Context(
            blocks=blocks,
            folds=[
                FoldText(
                    start=f.span.start,
                    end=f.span.end,
                    text=assembler.speaker.view.prose_without_secrets(f.text) or NOTHING_PUBLIC,
                    stale=f.stale,
                )
                for f in assembler.history.folds
            ],
            speaker=assembler.speaker.view.audience.name,
            tokens=sum(block.tokens for block in blocks),
            budget=assembler.budget,
            message_count=view.chat.message_count,
            at=datetime.now(UTC),
            usage=[_usage(draft) for draft in drafts],
            index=indexer_of(view.chat).status(view),
            items=[],
            facts_version=version,
            head=HeadView(
                tokens=sum(block.tokens for block in blocks if block.position != "in_chat"),
                changed=change,
                why=CHANGES[change] if change else "",
            ),
            told_entries=[ToldEntry(book=entry.book, uid=entry.uid) for entry in told],
            why_no_recall=None if has_recall else _NO_ROOM if has_no_room else recalled.why_nothing,
            hidden_left_out=recalled.hidden_left_out,
        )

    def explained(self, context: Context) -> Context:
        """The context with its `items`. This reads nothing, so it can wait until the turn has been answered."""
        items = [item for draft in self.assembly.drafts for item in self._items_of(draft)]
        return context.model_copy(update={"items": items})

    def _blocks(self, drafts: Sequence[BlockDraft]) -> list[Block]:
        unified = self.view.settings.context.unified
        if unified.enabled and drafts:
            return [self._block("unified", unified, drafts)]
        return [self._block(draft.name, _TAIL if draft.in_the_tail else draft.choices, [draft]) for draft in drafts]

    def _block(self, slot: BlockSlot, place: Placement, drafts: Sequence[BlockDraft]) -> Block:
        text = "\n\n".join(draft.text for draft in drafts)
        # A template made for Smart Memory has no macro for the other blocks, and would lose them.
        forced = self.view.settings.context.force_macros and (slot in _WITH_MACROS or slot == "unified")
        return Block(
            tier=slot,
            text=text,
            tokens=estimate_tokens(text),
            position=place.position,
            depth=place.depth,
            role=place.role,
            always_on=all(draft.name in ALWAYS_ON or draft.name in ("newer", "pinned") for draft in drafts),
            macro=forced or slot in self.request.macros,
            sections=sections_of(self.view, drafts) if self.request.sources else [],
            spoiler=any(_is_spoiler(item) for draft in drafts for item in draft.chosen),
        )

    def _items_of(self, draft: BlockDraft) -> Iterator[ContextItem]:
        speaker = self._assembler.speaker
        yield from (_item(draft.name, item, included=True) for item in draft.chosen)
        for left_out in (
            (replace(item, reason="over_budget") for item in draft.dropped),
            (replace(item, reason=reason) for item, reason in self.assembly.left_out.get(draft.name, ())),
            (candidate_of(speaker.view, fact, "not_involved") for fact in speaker.refused.get(draft.name, ())),
        ):
            yield from (_item(draft.name, item, included=False) for item in islice(left_out, _MOST_EXPLAINED))


def _is_spoiler(item: Candidate) -> bool:
    return item.is_private or (item.fact is not None and item.fact.is_spoiler)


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
