"""The known facts shown to the model with a passage, so that one reply can confirm, replace and end them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lorewright.lazy import cached_property
from lorewright.living.clock import when
from lorewright.living.entities import Entity, most_mentioned_first
from lorewright.living.extraction.duplicates import SAME_TOPIC
from lorewright.living.extraction.inputs import ExtractionInput
from lorewright.living.extraction.statement_index import SENTENCES, StatementIndex
from lorewright.living.extraction.texts import SlotNumbers
from lorewright.living.facts import Fact
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier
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
from lorewright.text.vectors import Floats, Mask

_ALWAYS_SHOWN = (WISHES, DEADLINES, ARCS)
_NEWEST_SHOWN = 3
_MOST_OVERLAPS = 3
_SIMILAR_LENGTH = 600
_FEW_NOTES_LENGTH = 1300
_LABEL_LENGTH = 6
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
            ENTITIES: ("names", [each.name for each in most_mentioned_first(self._named) if each.record]),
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
        index, active = self._index, self._index.flagged("active")
        main = [entity for entity in self._named if self._is_in_the_cast(entity)]
        groups = (
            np.flatnonzero(self._is_a_note & index.of_tiers(_ALWAYS_SHOWN) & active),
            self._about(most_mentioned_first(each for each in self._named if not self._is_in_the_cast(each))),
            self._rows[-_NEWEST_SHOWN:],
            self._sharing_a_rare_term,
            self._most_similar,
            self._about([self._to_reconcile] if self._to_reconcile else [], active=True),
            self._about(main, active=True),
        )
        room, chosen = self.inputs.notes_length * 3 // 4, set[int]()
        for group in groups:
            rows = self._best_first(group, room)
            while len(rows):
                row, rows = int(rows[0]), rows[1:]
                if index["length"][row] + _LABEL_LENGTH > room:
                    rows = rows[index["length"][rows] + _LABEL_LENGTH <= room]
                elif row not in chosen and (cost := len(self._wording(Note(index.facts[row]))) + _LABEL_LENGTH) <= room:
                    chosen.add(row)
                    room -= cost
        return [index.facts[row] for row in sorted(chosen)]

    @cached_property
    def reconciled(self) -> str | None:
        """The name of the entity whose notes the model is asked to check against each other, if all of them fit."""
        entity, shown = self._to_reconcile, {fact.id for fact in self.related}
        is_shown = entity and all(fact.id in shown for fact in self._index.at(self._about([entity], active=True)))
        return entity.name if entity and is_shown else None

    @property
    def reviewed(self) -> list[str]:
        """What the reading records as done. An entity with more notes than fit must not hold up the others."""
        return [*self._due_for_consolidation, *([f"entity/{self._to_reconcile.name}"] if self._to_reconcile else [])]

    @cached_property
    def overlaps(self) -> list[tuple[Fact, Fact]]:
        """Pairs of notes that may be duplicates. Secrets and the user's own text are not offered for merging."""
        index, mergeable = self._index, self._is_a_note & self._index.flagged("may_be_merged")
        waiting = sorted(row for rows in self._due_for_consolidation.values() for row in rows.tolist())
        new, rows = [index.facts[row] for row in waiting if mergeable[row]], np.flatnonzero(mergeable)
        scores = self._compare([fact.text for fact in new], rows)
        alike = [
            (score, other, fact)
            for fact, row in zip(new, scores, strict=True)
            for other, score in zip(index.at(rows[row >= SAME_TOPIC]), row[row >= SAME_TOPIC].tolist(), strict=True)
            if other is not fact and _kind(other) == _kind(fact)
        ]
        pairs: list[tuple[Fact, Fact]] = []
        for _, other, fact in sorted(alike, key=lambda each: -each[0]):
            if len(pairs) < _MOST_OVERLAPS and not any(each is fact or each is other for p in pairs for each in p):
                pairs.append((other, fact))
        return pairs

    @property
    def _index(self) -> StatementIndex:
        return self.inputs.indexes.statements_then

    @cached_property
    def _is_a_note(self) -> Mask:
        """Marks the index's rows that may be shown."""
        index, clock = self._index, self.inputs.known_then.clock
        asked_for = index.of_tiers(self.inputs.asked_for.intersection(SENTENCES))
        return asked_for & index.flagged("current") & (index["due_day"] >= clock.oldest_due_day)

    @cached_property
    def _rows(self) -> SlotNumbers:
        return np.flatnonzero(self._is_a_note)

    def _compare(self, texts: Sequence[str], rows: SlotNumbers) -> Floats:
        return self._index.texts.compare(texts, self._index["line"][rows], self.inputs.embeddings)

    @cached_property
    def _similarity(self) -> Floats:
        """For each row of the index."""
        scores, texts = (
            np.zeros(len(self._index.facts), np.float32),
            [m.text[:1000] for m in self.inputs.passage.messages],
        )
        scores[self._rows] = self._compare(texts, self._rows).max(axis=0)
        return scores

    def _best_first(self, rows: SlotNumbers, room: int) -> SlotNumbers:
        """Sort the rows that may fit: the active first, and then the most similar."""
        rows = rows[self._index["length"][rows] + _LABEL_LENGTH <= room]
        return rows[np.lexsort((-self._similarity[rows], ~self._index.flagged("active")[rows]))]

    @cached_property
    def _most_similar(self) -> SlotNumbers:
        """All notes while they are few, and then the closest of those that have anything in common with the passage."""
        rows, lengths = self._rows, self._index["length"]
        room = _SIMILAR_LENGTH * (2 if len(self.inputs.passage.messages) > 12 else 1)
        if lengths[rows].sum() <= _FEW_NOTES_LENGTH:
            return rows
        least = np.partition(self._similarity[rows], -room)[-room] if len(rows) > room else 0
        rows = rows[(self._similarity[rows] > 0) & (self._similarity[rows] >= least)]
        rows = rows[np.argsort(-self._similarity[rows], kind="stable")]
        return rows[np.cumsum(lengths[rows]) <= room]

    @property
    def _sharing_a_rare_term(self) -> SlotNumbers:
        """These find the note on a cut hand, which names no entity but its owner."""
        texts, lines = self._index.texts, self._index["line"]
        notes_by_slot, place = np.bincount(lines[self._rows], minlength=len(texts)), np.full(len(texts), -1)
        for number, term in reversed(list(enumerate(sorted(self.inputs.passage.vocabulary)))):
            if (holders := texts.holders(term)) and notes_by_slot[slots := np.array(holders, np.intp)].sum() <= _RARE:
                place[slots] = number
        rows = self._rows[place[lines[self._rows]] >= 0]
        return rows[np.argsort(place[lines[rows]], kind="stable")]

    @cached_property
    def _named(self) -> list[Entity]:
        """The entities that the passage's text names, by any alias."""
        return sorted(self.inputs.registry.hinted_at(self.inputs.passage.vocabulary), key=lambda entity: entity.name)

    def _about(self, entities: Iterable[Entity], *, active: bool = False) -> SlotNumbers:
        """Return the rows of the notes about each entity in turn."""
        wanted = self._is_a_note & self._index.flagged("active") if active else self._is_a_note
        return np.concatenate([self._rows[:0], *(np.flatnonzero(wanted & self._index.about(e)) for e in entities)])

    def _is_in_the_cast(self, entity: Entity) -> bool:
        return not self.inputs.cast_terms.isdisjoint(term_set(entity.name)) and entity.type in ("character", "unknown")

    @cached_property
    def _to_reconcile(self) -> Entity | None:
        """The entity with the most notes since it was last reconciled. One with many notes waits for many more."""
        registry, known, times = self.inputs.registry, self.inputs.known, defaultdict(list)
        for tier in self.inputs.asked_for if self.inputs.is_at_the_end else ():
            for fact in known.active(tier) if tier.mentions_entities else ():
                for name in registry.names_in(fact):
                    times[name].append(fact.first.created_at)
        due = {}
        for name, written in times.items():
            since, entity = known.readings.last_reviewed.get(f"entity/{name}", 0), registry.find(name)
            new = sum(time >= since for time in written)
            is_main = entity is not None and self._is_in_the_cast(entity)
            if entity and new >= max(_FEWEST_FOR_THE_CAST if is_main else _FEWEST_TO_RECONCILE, len(written) * 2 / 3):
                due[entity.name] = not is_main, new
        most_due = (registry.require(name) for name, urgency in due.items() if urgency == max(due.values()))
        return next(iter(most_mentioned_first(most_due)), None)

    @cached_property
    def _due_for_consolidation(self) -> dict[str, SlotNumbers]:
        """The rows added since their type was last consolidated, by tier and type, where there are enough."""
        return dict(sorted(self._waiting_for_consolidation(), key=lambda each: each[1][0]))

    def _waiting_for_consolidation(self) -> Iterator[tuple[str, SlotNumbers]]:
        index, rule = self._index, self.inputs.living.consolidation
        # In an old passage, a merge could bring back a note that has been replaced since.
        if not (rule.enabled and self.inputs.is_at_the_end):
            return
        unmerged, created_at = self._is_a_note & ~index.flagged("is_merged"), index.created_at
        for (tier, type_), kind in index.kinds.items():
            if tier is not KNOWLEDGE and tier not in _ALWAYS_SHOWN:
                since = self.inputs.known.readings.last_reviewed.get(name := f"{tier}/{type_}", 0)
                new = np.flatnonzero(unmerged & (index["kind"] == kind) & (created_at > since))
                if len(new) >= max(1, rule.threshold(type_)):
                    yield name, new[-20:]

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
