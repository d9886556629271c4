"""Deciding what memory adds to one turn: the head, then the tail, under one budget and with each thing said once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lorewright.chats import chats
from lorewright.context.blocks import ALWAYS_ON, BLOCKS, IN_THE_HEAD, BlockName
from lorewright.context.prompt import head as heads
from lorewright.context.prompt.answer import ContextRequest
from lorewright.context.prompt.candidates import SpeakerCandidates, candidates_for, speaker_of
from lorewright.context.prompt.head import Head, HeadChange, HeadCheck, HeadItem, is_shared
from lorewright.context.prompt.history import History
from lorewright.context.prompt.packing import BlockDraft, Candidate, cost_of, give_spare, share_out
from lorewright.context.prompt.pinned import Pins
from lorewright.context.prompt.recall import Recalled, RecallRequest, start_recall
from lorewright.context.prompt.said import Said
from lorewright.context.prompt.story_so_far import StorySoFar
from lorewright.context.settings import USUAL, USUAL_BUDGET, Injection, Settings
from lorewright.context.view import SearchableChat
from lorewright.jsontext import digest
from lorewright.lazy import cached_property
from lorewright.living import repair, stories
from lorewright.living.tiers import TIERS

_HEAD_SHARE = 0.6
_SET_ASIDE = 0.2
"""The share of the budget that waits for what the turn recalls. It is fixed, so the other blocks stay stable."""
_MUCH_TO_CATCH_UP = 15


def room_for_the_story(settings: Settings) -> int:
    """The tokens that the story so far can count on, even when every other block of the head is full."""
    tiers, total = settings.context.tiers, settings.context.budget_for(settings.narration.context_tokens)
    is_on = (name for name in ALWAYS_ON if name in IN_THE_HEAD and settings.living.is_on(TIERS[name]))
    own, wanted = tiers["summary"].budget, sum(tiers[name].budget for name in is_on if tiers[name].enabled)
    share = int(total * _HEAD_SHARE * own / max(wanted, own, 1))
    return share if own == USUAL["summary"].budget else min(own, share)


@dataclass
class Assembly:
    drafts: list[BlockDraft]
    recalled: Recalled
    head: Head | None
    """The head to keep for the next turn, if it differs from the last."""
    head_change: HeadChange | None
    left_out: dict[BlockName, list[tuple[Candidate, str]]]
    """The items that were not offered to their block, each with the reason."""


@dataclass
class Assembler:
    view: SearchableChat
    request: ContextRequest
    _left_out: dict[BlockName, list[tuple[Candidate, str]]] = field(default_factory=dict)

    def assemble(self) -> Assembly:
        wanted = (self.request.recall and self._is_on(name) for name in ("triggered", "recalled"))
        pending = start_recall(RecallRequest(self.view, self.speaker.view, self.history, *wanted))
        head, change = self._head()
        said = Said(self.view.known.language)
        above = [
            self._fixed(name, [item.candidate(self.view.known.facts) for item in items])
            for name, items in head.blocks.items()
            if items
        ]
        above += [self._pinned] if self._pinned.candidates else []
        said.add(item for draft in above for item in draft.chosen)

        left = self.budget - sum(draft.spent for draft in above)
        below = self._tail(head, said)
        reserved = min(
            int(self.budget * _SET_ASIDE),
            sum(self._choices.tiers[n].budget for n in ("repair", "triggered", "recalled") if self._is_on(n)),
        )
        share_out(below, max(0, left - reserved))
        give_spare(below, max(0, left - reserved))
        said.add(item for draft in below for item in draft.chosen)

        left -= sum(draft.spent for draft in below)
        recalled = pending.result(said, left)
        of_the_turn = self._of_the_turn(recalled, said, left)
        # What the turn has left goes back to the tail. A block that the user has placed must not vary with the turn.
        flexible = [draft for draft in below if self._is_ours_to_place(draft.name)]
        for draft in flexible:
            draft.dropped = [item for item in draft.dropped if not (item.fact and item.fact.id in said.facts)]
        give_spare(flexible, left - sum(d.spent for d in of_the_turn) + sum(d.spent for d in flexible))
        drafts = sorted([*above, *below, *of_the_turn], key=lambda draft: BLOCKS[draft.name].order)
        return Assembly(drafts, recalled, head if change and self._keeps_its_head else None, change, self._left_out)

    @cached_property
    def budget(self) -> int:
        if self.request.budget is not None:
            return self.request.budget
        if room := self.request.context_tokens:  # SillyTavern refuses a prompt without room for the card and the chat
            return min(self._choices.budget_for(room), room // 2)
        return self._choices.budget_for(self.view.settings.narration.context_tokens)

    @cached_property
    def history(self) -> History:
        return History(self.view, self.request.visible_from)

    @cached_property
    def speaker(self) -> SpeakerCandidates:
        return self._candidates_of(self.request.speaker)

    @cached_property
    def _pins(self) -> Pins:
        return Pins.of(self.view) if self._is_on("pinned") else Pins()

    @cached_property
    def _pinned(self) -> BlockDraft:
        """The pinned block is packed before all others, and may use the whole budget."""
        draft = self._draft("pinned", self._pins.told_to(self.view, self.speaker.view))
        draft.pack(self.budget)
        draft.take_spare(self.budget - draft.spent)
        return draft

    @cached_property
    def _head_tokens(self) -> int:
        return min(int(self.budget * _HEAD_SHARE), self.budget - self._pinned.spent)

    @cached_property
    def _common(self) -> SpeakerCandidates:
        """What every member may be told. The members of a group share their head."""
        return self._candidates_of(None) if self.view.stores.is_group else self.speaker

    def _candidates_of(self, speaker: str | None) -> SpeakerCandidates:
        return candidates_for(self.view.chat.key, self.view.known, speaker_of(self.view, speaker))

    @cached_property
    def _choices(self) -> Injection:
        return self.view.settings.context

    def _is_on(self, name: BlockName) -> bool:
        tier_is_on = name not in ALWAYS_ON or self.view.settings.living.is_on(TIERS[name])
        return self._choices.enabled and self._choices.tiers[name].enabled and tier_is_on

    def _is_ours_to_place(self, name: BlockName) -> bool:
        """A block that the user has changed, or places by a macro, is told whole and where they want it."""
        choices = self._choices
        by_macro = choices.force_macros or name in self.request.macros
        return choices.tiers[name] == USUAL[name] and not (by_macro or choices.unified.enabled)

    @cached_property
    def _in_the_head(self) -> list[BlockName]:
        names = (name for name in ALWAYS_ON if name in IN_THE_HEAD)
        return [name for name in names if self._is_on(name) and self._is_ours_to_place(name)]

    @property
    def _keeps_its_head(self) -> bool:
        """Without `visible_from` the history is unknown. A solo chat's head is its card's, not the player's."""
        return self.history.start is not None and bool(self.view.stores.is_group or self.speaker.view.audience.key)

    def _head(self) -> tuple[Head, HeadChange | None]:
        view, start = self.view, self.history.start
        choices = self.budget, self._head_tokens, self._in_the_head, self._choices.secondhand
        story = stories.earlier_ids(view.tx, view.chat), view.settings.living.from_other_chats
        settings = digest(*choices, *story, self._names(shared=True), self._pins.ids)
        last = heads.last_of(view.tx, view.chat) if self._keeps_its_head else None
        change: HeadChange | None = "first"
        if last and (last.start != start or last.settings != settings):
            change = "history" if last.start != start else "settings"
        elif last:
            kept, change = HeadCheck(view.tx, self._common.view).checked(last)
            if kept and not (lacking := self._lacking_in(kept)):
                return kept, change
            change = lacking if kept else change
        return Head(
            start=start, settings=settings, written_at=view.tx.now, changed_at=view.tx.now, blocks=self._written_head()
        ), change

    def _lacking_in(self, head: Head) -> HeadChange | None:
        told = {item.fact for item in head.items()}
        new = [
            item.fact
            for name in self._in_the_head
            for item in self._common.offered[name]
            if item.fact and item.fact.id not in told and item.fact.last.created_at > head.written_at
        ]
        if head.blocks.get("wishes") and any(fact.tier.name == "wishes" for fact in new):
            return "wish"
        return "caught_up" if sum(map(self.history.holds_none_of, new)) >= _MUCH_TO_CATCH_UP else None

    def _written_head(self) -> dict[BlockName, list[HeadItem]]:
        view, tokens = self._common.view, self._head_tokens
        offered = self._offered(self._common, self._in_the_head, Said(view.known.language))
        drafts = [
            self._draft(name, [item for item in items if not item.fact or is_shared(view, item.fact)], shared=True)
            for name, items in offered.items()
        ]
        share_out(drafts, tokens)
        give_spare(sorted(drafts, key=lambda draft: draft.name == "long_term"), tokens)  # the tail has room for facts
        return {draft.name: [HeadItem.of(item, view) for item in draft.chosen] for draft in drafts}

    def _tail(self, head: Head, said: Said) -> list[BlockDraft]:
        """The always-on blocks that the head does not hold, and the long-term facts that it lacks."""
        above = {name for name, items in head.blocks.items() if items}
        names = [name for name in ALWAYS_ON if self._is_on(name) and (name not in above or name == "long_term")]
        drafts = []
        for name, items in self._offered(self.speaker, names, said).items():
            if name not in above:
                drafts.append(replace(self._draft(name, items), in_the_tail=name in self._in_the_head))
            elif self._is_on("newer"):
                drafts.append(self._draft("newer", self._newer_than(head, name, items)))
        return drafts

    def _newer_than(self, head: Head, name: BlockName, items: list[Candidate]) -> list[Candidate]:
        """Those of a block's items that are important, or that the head had no chance to take."""
        common, newer = self._common, []
        facts = (item.fact for item in common.offered[name] if item.fact)
        passed_over = {f.id for f in facts if f.last.created_at <= head.written_at and is_shared(common.view, f)}
        for item in items:
            if item.important or (item.fact and item.fact.id not in passed_over):
                newer.append(item)
            else:
                self._left_out[name].append((item, "over_budget"))
        return newer

    def _offered(
        self, of: SpeakerCandidates, names: Sequence[BlockName], said: Said
    ) -> dict[BlockName, list[Candidate]]:
        """Each block's items, without those that repeat `said`, an earlier block, or messages in the prompt."""
        story = StorySoFar(self.history, of, with_scenes=self._is_on("scenes"))
        offered = {
            n: story.summary if n == "summary" else story.scenes if n == "scenes" else of.offered[n] for n in names
        }
        in_lists, in_messages = Said(self.view.known.language), self._visible_sources(offered.values())
        for name, items in offered.items():
            block, offered[name], self._left_out[name] = BLOCKS[name], [], []
            for item in items:
                if (item.fact and item.fact.id in said.facts) or self._pins.holds(item):
                    continue
                is_visible = item.fact and self.history.holds_the_sources_of(item.fact)
                if is_visible and (block.retells_messages or in_messages.repeats(item)):
                    self._left_out[name].append((item, "in_prompt"))
                elif not block.shorten and (said.repeats(item) or in_lists.repeats(item)):
                    self._left_out[name].append((item, "said"))
                else:
                    offered[name].append(item)
                    in_lists.add([] if block.shorten else [item])
        return offered

    def _visible_sources(self, blocks: Iterable[list[Candidate]]) -> Said:
        """The visible messages that facts come from. A fact that only quotes its message adds nothing to it."""
        facts = (item.fact for items in blocks for item in items if item.fact and item.fact.tier.name == "long_term")
        ids = {id_ for fact in facts if self.history.holds_the_sources_of(fact) for id_ in fact.first.read}
        said = Said(self.view.known.language)
        for message in chats.messages_by_id(self.view.tx, self.view.chat, ids) if ids else ():
            said.add_text(message.text)
        return said

    def _of_the_turn(self, recalled: Recalled, said: Said, tokens: int) -> list[BlockDraft]:
        view, speaker = self.view, self.speaker.view.audience.name
        note = self._is_on("repair") and repair.note_for(view.tx, view.chat, view.known, speaker, self.request.swiping)
        found = {
            "repair": [Candidate(note, cost_of(note), "repair")] if note else [],
            "triggered": recalled.triggered,
            "recalled": recalled.recalled,
        }
        drafts: list[BlockDraft] = []
        for name, items in found.items():
            if self._is_on(name):
                drafts.append(draft := self._draft(name, items if name == "repair" else list(said.only_new(items))))
                draft.pack(tokens - sum(each.spent for each in drafts))
                draft.take_spare(tokens - sum(each.spent for each in drafts))
                said.add(draft.chosen)
        return drafts

    def _draft(self, name: BlockName, candidates: list[Candidate], *, shared: bool = False) -> BlockDraft:
        choices = self._choices.tiers[name]
        is_capped = choices.budget != USUAL[name].budget
        if not is_capped and self.budget > USUAL_BUDGET:  # a larger context gives every block more
            choices = choices.model_copy(update={"budget": choices.budget * self.budget // USUAL_BUDGET})
        grows = self._choices.auto_tune
        return BlockDraft(name, choices, self._names(shared=shared), candidates, grows, is_capped and not grows)

    def _fixed(self, name: BlockName, items: list[Candidate]) -> BlockDraft:
        draft = self._draft(name, items, shared=True)
        draft.chosen = items
        draft.budget = max(draft.budget, draft.spent)
        return draft

    def _names(self, *, shared: bool) -> dict[str, str]:
        names = self.view.chat.names
        is_everyone = shared and self.view.stores.is_group
        return names | {"char": "everyone" if is_everyone else self.speaker.view.audience.name or names["char"]}
