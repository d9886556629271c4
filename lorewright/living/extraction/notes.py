"""The known facts shown to the model with a passage, so that one reply can confirm, replace and end them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lorewright.lazy import cached_property
from lorewright.living.clock import when
from lorewright.living.entities import Entity
from lorewright.living.extraction.duplicates import SAME_TOPIC
from lorewright.living.extraction.inputs import ExtractionInput
from lorewright.living.facts import Fact
from lorewright.living.tiers import ASKED_FOR
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.state import STATE
from lorewright.living.tiers.wishes import WISHES
from lorewright.text.sections import assemble, section
from lorewright.text.terms import term_set

_SENTENCES = [tier for tier in ASKED_FOR if tier.shape is Shape.SENTENCES]
_ALWAYS_SHOWN = (WISHES, DEADLINES, ARCS)
_NEWEST_SHOWN = 3
_MOST_OVERLAPS = 3
_SIMILAR_LENGTH = 600
_FEW_NOTES_LENGTH = 1300
_RARE = 4
"""A term is rare if no more notes than this have it."""
_FEWEST_TO_RECONCILE = 4
_FEWEST_FOR_THE_CAST = 20
"""Most notes mention a main character, and are about something else that is reconciled by itself."""


class Note(NamedTuple):
    fact: Fact
    field: str = ""
    """For a state card, the one value that the note stands for."""


@dataclass
class Notes:
    inputs: ExtractionInput
    labelled: dict[str, Note] = field(default_factory=dict)
    """The notes, by the label that the model was shown."""
    _labels: dict[tuple[str, str], str] = field(default_factory=dict)

    def text(self, tiers: Iterable[Tier]) -> str:
        inputs, wanted = self.inputs, set(tiers)
        shown = [Note(fact) for fact in self.related if fact.tier in wanted]
        overlaps = [pair for pair in self.overlaps if pair[0].tier in wanted]
        by_tier = {
            SCENES: ("scene_so_far", [inputs.open_scene.text] if inputs.open_scene else []),
            RELATIONSHIPS: ("relationships", [card.text for card in self._cards(RELATIONSHIPS)]),
            PROFILES: ("profiles", [card.text for card in self._cards(PROFILES)]),
            ENTITIES: ("names", [entity.name for entity in self._named if entity.record]),
        }
        values = [Note(card, name) for card in self._cards(STATE) for name in card.content.fields if STATE in wanted]
        return assemble(
            section("known", self._lines(note for note in shown if note.fact.tier is not ARCS)),
            section("open_threads", self._lines(note for note in shown if note.fact.tier is ARCS)),
            section("state", _within([self._line(note) for note in values], inputs.notes_length // 4)),
            section("overlapping", "\n\n".join(self._lines(map(Note, pair)) for pair in overlaps)),
            *(
                section(tag, _within(lines, tier.notes_length))
                for tier, (tag, lines) in by_tier.items()
                if tier in wanted
            ),
        )

    def named_by(self, labels: Iterable[str]) -> list[Note]:
        return [note for label in labels if (note := self.labelled.get(label.strip("[] ").upper()))]

    @cached_property
    def related(self) -> list[Fact]:
        """The notes to show, in story order. Where there is no room for all, the most specific come first."""
        notes, main = self._statements, {entity.name for entity in self._named if self._is_in_the_cast(entity)}
        about = {entity.name: self._about(entity) for entity in self._named}
        groups = (
            [fact for fact in notes if fact.tier in _ALWAYS_SHOWN and fact.status == "active"],
            [fact for name, facts in about.items() if name not in main for fact in facts],
            notes[-_NEWEST_SHOWN:],
            self._sharing_a_rare_term,
            self._most_similar,
            self._about(self._to_reconcile, active=True) if self._to_reconcile else [],
            [fact for name in main for fact in about[name] if fact.status == "active"],
        )
        room, chosen = self.inputs.notes_length * 3 // 4, set[str]()
        for group in groups:
            for fact in sorted(group, key=lambda fact: (fact.status != "active", -self._similarity[fact.id])):
                if fact.id not in chosen and (cost := len(self._wording(Note(fact))) + 6) <= room:
                    chosen.add(fact.id)
                    room -= cost
        return [fact for fact in notes if fact.id in chosen]

    @cached_property
    def reconciled(self) -> str | None:
        """The name of the entity whose notes the model is asked to check against each other, if all of them fit."""
        entity, shown = self._to_reconcile, {fact.id for fact in self.related}
        is_shown = entity and all(fact.id in shown for fact in self._about(entity, active=True))
        return entity.name if entity and is_shown else None

    @property
    def reviewed(self) -> list[str]:
        """What the reading records as done. An entity with more notes than fit must not hold up the others."""
        return [*self._due_for_consolidation, *([f"entity/{self._to_reconcile.name}"] if self._to_reconcile else [])]

    @cached_property
    def overlaps(self) -> list[tuple[Fact, Fact]]:
        """Pairs of notes that may be duplicates. Secrets and the user's own text are not offered for merging."""
        notes = [fact for fact in self._statements if not (fact.by_user or fact.content.secret_to)]
        waiting = {fact.id for facts in self._due_for_consolidation.values() for fact in facts}
        new = [fact for fact in notes if fact.id in waiting]
        scores = self.inputs.compare([fact.text for fact in new], [fact.text for fact in notes]) if new else ()
        alike = [
            (score, other, fact)
            for fact, row in zip(new, scores, strict=True)
            for other, score in zip(notes, row, strict=True)
            if score >= SAME_TOPIC and other is not fact and _kind(other) == _kind(fact)
        ]
        pairs: list[tuple[Fact, Fact]] = []
        for _, other, fact in sorted(alike, key=lambda each: -each[0]):
            if len(pairs) < _MOST_OVERLAPS and not any(each is fact or each is other for p in pairs for each in p):
                pairs.append((other, fact))
        return pairs

    @cached_property
    def _statements(self) -> list[Fact]:
        known, tiers = self.inputs.known_then, self.inputs.asked_for
        facts = (fact for tier in _SENTENCES if tier in tiers for fact in known.current(tier))
        upcoming = (f for f in facts if f.content.due_day is None or not known.clock.is_long_past(f.content.due_day))
        return sorted(upcoming, key=lambda fact: fact.first.order)

    @cached_property
    def _similarity(self) -> dict[str, float]:
        notes, messages = self._statements, self.inputs.passage.messages
        scores = self.inputs.compare([fact.text for fact in notes], [m.text[:1000] for m in messages]) if notes else ()
        return {fact.id: max(row) for fact, row in zip(notes, scores, strict=True)}

    @cached_property
    def _most_similar(self) -> list[Fact]:
        """All notes while they are few, and then the closest of those that have anything in common with the passage."""
        notes, room = self._statements, _SIMILAR_LENGTH * (2 if len(self.inputs.passage.messages) > 12 else 1)
        if sum(len(fact.text) for fact in notes) <= _FEW_NOTES_LENGTH:
            return notes
        alike = sorted((f for f in notes if self._similarity[f.id] > 0), key=lambda fact: -self._similarity[fact.id])
        return [fact for fact in alike if (room := room - len(fact.text)) >= 0]

    @cached_property
    def _by_term(self) -> dict[str, list[Fact]]:
        holders = defaultdict(list)
        for fact in self._statements:
            for term in term_set(fact.text):
                holders[term].append(fact)
        return holders

    @property
    def _sharing_a_rare_term(self) -> list[Fact]:
        """These find the note on a cut hand, which names no entity but its owner."""
        shared = sorted(self.inputs.passage.vocabulary & self._by_term.keys())
        return [fact for term in shared if len(self._by_term[term]) <= _RARE for fact in self._by_term[term]]

    @cached_property
    def _named(self) -> list[Entity]:
        """The entities that the passage's text names, by any alias. "The Tallow Ledger" is also just "ledger"."""
        entities, said = self.inputs.registry.entities, self.inputs.passage.vocabulary
        spellings = {entity.name: [term_set(name) for name in (entity.name, *entity.aliases)] for entity in entities}
        uses = Counter(term for names in spellings.values() for term in frozenset[str]().union(*names))
        return [
            entity
            for entity in entities
            if any(name and (name <= said or any(uses[t] == 1 for t in name & said)) for name in spellings[entity.name])
        ]

    def _about(self, entity: Entity, *, active: bool = False) -> list[Fact]:
        ids = {fact.id for fact in entity.mentions}
        for name in filter(None, map(term_set, (entity.name, *entity.aliases))):
            ids.update(fact.id for fact in self._by_term.get(min(name), ()) if name <= term_set(fact.text))
        return [fact for fact in self._statements if fact.id in ids and (fact.status == "active" or not active)]

    def _is_in_the_cast(self, entity: Entity) -> bool:
        return not self.inputs.cast_terms.isdisjoint(term_set(entity.name)) and entity.type in ("character", "unknown")

    @cached_property
    def _last_reviewed(self) -> dict[str, float]:
        readings = self.inputs.known.readings.valid_readings
        return {name: reading.created_at for reading in readings for name in reading.reviewed}

    @cached_property
    def _to_reconcile(self) -> Entity | None:
        """The entity with the most notes since it was last reconciled. One with many notes waits for many more."""
        due = []
        for entity in self.inputs.registry.entities if self.inputs.is_at_the_end else ():
            notes = [fact for fact in entity.mentions if fact.status == "active" and fact.tier in self.inputs.asked_for]
            since = self._last_reviewed.get(f"entity/{entity.name}", 0)
            new = sum(fact.first.created_at >= since for fact in notes)
            fewest = _FEWEST_FOR_THE_CAST if self._is_in_the_cast(entity) else _FEWEST_TO_RECONCILE
            if new >= max(fewest, len(notes) * 2 / 3):
                due.append((not self._is_in_the_cast(entity), new, entity))
        return max(due, key=lambda each: each[:2])[2] if due else None

    @cached_property
    def _due_for_consolidation(self) -> dict[str, list[Fact]]:
        """The facts added since their type was last consolidated, by tier and type, where there are enough."""
        waiting: dict[str, list[Fact]] = {}
        rule = self.inputs.living.consolidation
        # In an old passage, a merge could bring back a note that has been replaced since.
        for fact in self._statements if rule.enabled and self.inputs.is_at_the_end else ():
            name = f"{fact.tier}/{fact.content.type}"
            is_new = fact.first.created_at > self._last_reviewed.get(name, 0) and not fact.content.merges
            if is_new and fact.tier is not KNOWLEDGE and fact.tier not in _ALWAYS_SHOWN:
                waiting.setdefault(name, []).append(fact)
        return {name: new[-20:] for name, new in waiting.items() if len(new) >= rule.threshold(new[0].content.type)}

    def _cards(self, tier: Tier) -> list[Fact]:
        """The cards of those who speak in the passage or are named in it, the last changed first."""
        there = {entity.name.casefold() for entity in self._named} | {""}
        text = self.inputs.passage.transcript().casefold()
        cards = (
            card
            for card in self.inputs.known_then.current(tier)
            if all(n in there or n in text for n in (card.content.subject.casefold(), card.content.target.casefold()))
        )
        return sorted(cards, key=lambda card: card.last.order, reverse=True)

    def _lines(self, notes: Iterable[Note]) -> str:
        return "\n".join(map(self._line, notes))

    def _line(self, note: Note) -> str:
        label = self._labels.setdefault((note.fact.id, note.field), f"N{len(self._labels) + 1}")
        self.labelled[label] = note
        return f"{label}: {self._wording(note)}"

    def _wording(self, note: Note) -> str:
        fact, content = note.fact, note.fact.content
        if note.field:
            return f"{content.subject} - {note.field}: {content.fields[note.field]}"
        remarks = [
            content.secret_to and f"known only to {', '.join(content.secret_to)}",
            content.due_day is not None and when(content.due_day, self.inputs.time.day),
            fact.id in self.inputs.known_then.ended_for and "already replaced in secret",
        ]
        return " ".join(fact.text.split()) + "".join(f" ({remark})" for remark in remarks if remark)


def _kind(fact: Fact) -> tuple[Tier, str, bool]:
    return fact.tier, fact.content.type, fact.first.chat_id is None


def _within(lines: Sequence[str], length: int) -> str:
    """Join the first line and as many more as fit in `length`."""
    room = length - sum(map(len, lines[:1]))
    return "\n".join([*lines[:1], *(line for line in lines[1:] if (room := room - len(line)) >= 0)])
