"""The base version of each character's canon, and the threads and facts that are not in it yet."""

from dataclasses import dataclass

from lorewright.lazy import cached_property
from lorewright.living import versions
from lorewright.living.facts import Fact, MessageHashes, Verb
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
        owners = ("", self.store.key, self.plan.stores.shared)
        arcs = self.plan.known.of(ARCS)
        return self._not_included([arc for arc in arcs if arc.status == "resolved" and arc.owner in owners])

    @cached_property
    def new_facts(self) -> list[Fact]:
        """The new core facts, and those that replace a fact in the canon, highest priority first."""
        known = self.plan.known
        matter = [
            fact
            for fact in known.of(LONG_TERM, self.store.key)
            if fact.status in ("active", "archived")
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
        waiting = [*self.new_arcs, *self.new_facts[:_FACTS_AT_A_TIME]]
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
        in_order = sorted(self.sources, key=lambda fact: fact.last.order)
        return assemble(
            instructions("canon", self.plan.length, character=self.store.name),
            section("history_so_far", self.base.text if self.base else ""),
            section("closed_threads", listed(fact for fact in in_order if fact.tier is ARCS)),
            section("facts", listed(fact for fact in in_order if fact.tier is LONG_TERM)),
            self.plan.request.language_rule,
        )

    @cached_property
    def _included(self) -> dict[str, str]:
        return versions.sources_of(self.base)

    def _not_included(self, facts: list[Fact]) -> list[Fact]:
        marks = versions.marks_of(facts)
        return [fact for fact in facts if self._included.get(fact.id) != marks[fact.id] and self._may_know(fact)]

    def _may_know(self, fact: Fact) -> bool:
        knowers = (self.plan.stores.named(name) for name in fact.content.secret_to)
        return not fact.content.secret_to or self.store in knowers
