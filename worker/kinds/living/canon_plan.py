"""The base version of each character's canon, and the threads and facts that are not in it yet."""

from dataclasses import dataclass

from lorewright.chats.sources import MessageHashes
from lorewright.lazy import cached_property
from lorewright.living import versions
from lorewright.living.audience import Audience
from lorewright.living.facts import Fact, Verb
from lorewright.living.stores import Store
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.sections import assemble, section
from lorewright.text.strings import Name
from worker.engine.kind import Params
from worker.kinds.living.base import LivingJobContext, TextLength, fitting, instructions, listed, living_settings

_LONGEST_PROMPT = 12_000
_FOR_INSTRUCTIONS = 400
_FACTS_AT_A_TIME = 20
_CORE = 3


class CanonParams(Params):
    character: Name | None = None
    """The character whose canon is written. If omitted, every member's is."""
    rebuild: bool = False
    """Start again from what this chat knows. Manual edits are lost."""


class CanonPlan(LivingJobContext[CanonParams]):
    @cached_property
    def canons(self) -> list["CharacterCanon"]:
        named = self.request.params.character
        return [
            CharacterCanon(self, store) for store in ([self.stores.require(named)] if named else self.stores.members)
        ]

    @cached_property
    def length(self) -> TextLength:
        return TextLength.of(self.request, living_settings(self.request).narration.canon.length)


@dataclass
class CharacterCanon:
    """One character's canon."""

    plan: CanonPlan
    store: Store

    @cached_property
    def head(self) -> Fact | None:
        return self.plan.text_of(CANON, self.store.key)

    @cached_property
    def base(self) -> Fact | None:
        if self.head is None or self.plan.request.params.rebuild:
            return None
        return versions.last_valid(self.head, self.plan.known.is_stale) if self.head.stale else self.head

    @property
    def needs_rewrite(self) -> bool:
        return not self.plan.request.params.rebuild and self.base is not self.head

    @cached_property
    def new_arcs(self) -> list[Fact]:
        return self._not_included([arc for arc in self.plan.known.of(ARCS) if arc.status == "resolved"])

    @cached_property
    def outdated(self) -> list[Fact]:
        """The facts in the canon that the story has replaced or ended since, as far as this character knows."""
        facts = (self.plan.known.facts.get(id_) for id_, mark in self._included.items() if mark != versions.ENDED)
        return [fact for fact in facts if fact and self._audience.has_ended(self.plan.known, fact)]

    @cached_property
    def new_facts(self) -> list[Fact]:
        """The new core facts, and those that replace a fact in the canon, highest priority first."""
        known = self.plan.known
        matter = [
            fact
            for fact in known.current(LONG_TERM)
            if not self._audience.has_ended(known, fact)
            and (fact.content.importance == _CORE or not self._included.keys().isdisjoint(fact.content.replaces))
        ]
        return sorted(self._not_included(matter), key=known.worth, reverse=True)

    @cached_property
    def sources(self) -> list[Fact]:
        """The facts for the next call. A new canon needs a thread, and what does not fit waits for a later call."""
        if not (self.base or self.new_arcs):
            return []
        room = self.plan.room_for(_LONGEST_PROMPT, self.plan.length.reply) - _FOR_INSTRUCTIONS
        room -= estimate_tokens(self.base.text if self.base else "")
        waiting = [*self.outdated, *self.new_arcs, *self.new_facts[:_FACTS_AT_A_TIME]]
        wordings = {fact.text for fact in fitting(waiting, room) or waiting[:1]}
        return [fact for fact in waiting if fact.text in wordings]

    @property
    def read(self) -> MessageHashes:
        chat_id = self.plan.request.chat.id
        told_by = (each for fact in self.sources for each in fact.evidence if each.verb is not Verb.CONFIRM)
        here = (revision for revision in told_by if revision.chat_id == chat_id and revision.counts)
        return {id_: hash_ for revision in here for id_, hash_ in revision.read.items() if hash_}

    @property
    def prompt(self) -> str:
        in_order = sorted((f for f in self.sources if f not in self.outdated), key=lambda fact: fact.last.order)
        return assemble(
            instructions("canon", self.plan.length, character=self.store.name),
            section("history_so_far", self.base.text if self.base else ""),
            section("closed_threads", listed(fact for fact in in_order if fact.tier is ARCS)),
            section("facts", listed(fact for fact in in_order if fact.tier is LONG_TERM)),
            section("no_longer_true", listed(fact for fact in self.sources if fact in self.outdated)),
            self.plan.request.language_rule,
        )

    @cached_property
    def _included(self) -> dict[str, str]:
        return versions.sources_of(self.base)

    def _not_included(self, facts: list[Fact]) -> list[Fact]:
        marks = versions.marks_of(facts)
        return [fact for fact in facts if self._included.get(fact.id) != marks[fact.id] and self._may_know(fact)]

    def _may_know(self, fact: Fact) -> bool:
        return self._audience.holds(fact) and not self._audience.is_kept_from(fact)

    @cached_property
    def _audience(self) -> Audience:
        return Audience.of(self.store.key, self.plan.stores, living_settings(self.plan.request), self.plan.known)

    def marks(self, facts: list[Fact]) -> dict[str, str]:
        """The marks that a version records for these facts. One that it was told to take out is marked as ended."""
        ended = {fact.id for fact in facts if self._audience.has_ended(self.plan.known, fact)}
        return versions.marks_of(facts) | dict.fromkeys(ended, versions.ENDED)
