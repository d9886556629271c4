"""The known facts shown to the model with a passage, so that one reply can confirm, replace and contradict them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lorewright.lazy import cached_property
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.entities import EntityRegistry
from lorewright.living.extraction.duplicates import SAME_TOPIC, Compare
from lorewright.living.extraction.passage import Passage
from lorewright.living.facts import Fact, MessageHashes, Support
from lorewright.living.settings import Living
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import EXTRACTED
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.wishes import WISHES
from lorewright.text.sections import assemble, section

NOTES_TOKENS = 1100
"""The approximate upper limit for the notes in one prompt."""
_STATEMENTS = [tier for tier in EXTRACTED if tier.shape is Shape.SENTENCES and tier is not ARCS]
_LONGEST_SCENE = 40
_NEWEST_SHOWN = 3
_MOST_OVERLAPS = 3
_KNOWN_LENGTH = 1300

Note = tuple[Fact, ...]
"""The copies of one statement, one for each member who has it."""


@dataclass
class ExtractionInput:
    passage: Passage
    tiers: frozenset[Tier]
    known: ChatMemory
    stores: Stores
    living: Living
    compare: Compare
    labelled: dict[str, Note] = field(default_factory=dict)
    """The notes, by the label that the model was shown."""

    def notes(self, tiers: Iterable[Tier]) -> str:
        wanted = set(tiers)
        related = [note for note in self.related if note[0].tier in wanted]
        overlaps = [group for group in self.overlaps if group[0][0].tier in wanted]
        by_tier = {
            ARCS: ("open_threads", [self._line((arc,)) for arc in self.open_arcs]),
            SCENES: ("scene_so_far", [self.open_scene.text] if self.open_scene else []),
            **{tier: (tier.name, self._about_those_named(tier)) for tier in EXTRACTED if tier.shape is Shape.CARDS},
            ENTITIES: ("names", self._known_names),
        }
        return assemble(
            section("known", "\n".join(map(self._line, related))),
            section("overlapping", "\n\n".join("\n".join(map(self._line, group)) for group in overlaps)),
            *(
                section(tag, _within(lines, tier.notes_length))
                for tier, (tag, lines) in by_tier.items()
                if tier in wanted
            ),
        )

    def named_by(self, labels: Iterable[str]) -> list[Fact]:
        return [fact for label in labels for fact in self.labelled.get(label.strip("[] ").upper(), ())]

    def is_later(self, fact: Fact) -> bool:
        """Whether the fact comes from a later point in this chat than the passage."""
        return (
            bool(fact.first.read)
            and fact.first.chat_id == self.known.chat_id
            and fact.first.last_source_id > self._last_source_id
        )

    def is_recorded(self, tier: Tier, read: MessageHashes) -> bool:
        """Whether these messages have been read for the tier, are unchanged, and are in the passage only as context."""
        return read.keys() <= self._unchanged.get(tier.name, set())

    @cached_property
    def _unchanged(self) -> dict[str, set[int]]:
        """By tier, the messages of lapsed readings that are unedited and share no fact with an edited one."""
        read, found = self.passage.read, defaultdict[str, set[int]](set)
        if self.known.readings.to_read_again.isdisjoint(read):
            return {}
        for reading in self.known.readings.every.values():
            for name in reading.patch["extra"]["tiers"] if reading.support is Support.CHANGED else ():
                found[name] |= {id_ for id_, hash_ in reading.read.items() if read.get(id_) == hash_}
        for history in self.known.histories.values():
            for each in history.values():
                if each.support is Support.CHANGED and each.chat_id == self.known.chat_id:
                    found[each.tier.name] -= each.read.keys()
        return found

    @cached_property
    def registry(self) -> EntityRegistry:
        return EntityRegistry(self.known)

    @cached_property
    def present(self) -> list[Store]:
        witnesses = self.passage.witnesses(self.passage.read, self.stores)
        return [member for member in self.stores.members if member in witnesses]

    @cached_property
    def open_arcs(self) -> list[Fact]:
        """The open threads, newest first."""
        return self._still_true(ARCS)[::-1]

    @cached_property
    def open_scene(self) -> Fact | None:
        """The scene that the passage continues. A very long scene is closed, or its summary would lose detail."""
        passage = self.passage
        if not passage.before or (
            self.living.scene_breaks == "rule" and passage.messages[0].position in passage.breaks
        ):
            return None
        for scene in reversed(self._still_true(SCENES)):
            ids = scene.message_ids(self.known.chat_id)
            if passage.before[-1].id in ids and ids.isdisjoint(passage.read) and len(ids) < _LONGEST_SCENE:
                return scene
        return None

    @cached_property
    def due_for_consolidation(self) -> dict[str, list[Fact]]:
        """The facts added since their type was last consolidated, by tier and type, where there are enough."""
        done = {
            name: reading.id
            for reading in self.known.readings.valid_readings
            for name in reading.patch["extra"].get("consolidated", ())
        }
        waiting: dict[str, list[Fact]] = {}
        # In an old passage, a merge could bring back a note that has been replaced since.
        may_merge = self.living.consolidation.enabled and self._known_then is self.known
        for fact, *_ in self._statements if may_merge else ():
            name = f"{fact.tier}/{fact.content.type}"
            if fact.tier not in (KNOWLEDGE, WISHES) and fact.first.id > done.get(name, 0) and not fact.content.merges:
                waiting.setdefault(name, []).append(fact)
        threshold = self.living.consolidation.threshold
        return {name: facts[-20:] for name, facts in waiting.items() if len(facts) >= threshold(facts[0].content.type)}

    @cached_property
    def overlaps(self) -> list[list[Note]]:
        """Pairs of notes that may be duplicates. Secrets and the user's own text are not offered for merging."""
        notes = [n for n in self._statements if not any(fact.by_user or fact.content.secret_to for fact in n)]
        waiting = {fact.id for facts in self.due_for_consolidation.values() for fact in facts}
        new = [note for note in notes if note[0].id in waiting]
        scores = self.compare([note[0].text for note in new], [note[0].text for note in notes]) if new else ()
        pairs = [
            (score, note, other)
            for note, row in zip(new, scores, strict=True)
            for other, score in zip(notes, row, strict=True)
            if score >= SAME_TOPIC and other is not note and _kind(other) == _kind(note)
        ]
        groups: list[list[Note]] = []
        for _, note, other in sorted(pairs, key=lambda pair: -pair[0]):
            if len(groups) < _MOST_OVERLAPS and not any(each is note or each is other for g in groups for each in g):
                groups.append([other, note])
        return groups

    @cached_property
    def _last_source_id(self) -> int:
        return max(self.passage.read)

    def _still_true(self, tier: Tier) -> list[Fact]:
        return [fact for fact in self._known_then.of(tier) if fact.status in ("active", "archived")]

    @cached_property
    def _known_then(self) -> ChatMemory:
        """The memory as it stood at the end of the passage, which matters when an old passage is read again."""
        end = self._last_source_id
        return self.known.without(
            lambda each: each.last_source_id > end and bool(each.read or each.patch.get("merges"))
        )

    @cached_property
    def _statements(self) -> list[Note]:
        copies: dict[tuple[Tier, str], list[Fact]] = {}
        for tier in _STATEMENTS:
            for fact in self._still_true(tier) if tier in self.tiers else ():
                copies.setdefault((tier, fact.text), []).append(fact)
        return sorted(map(tuple, copies.values()), key=lambda note: note[0].first.order)

    @cached_property
    def related(self) -> list[Note]:
        """The newest notes, those most similar to any message, and the wishes. A longer passage gets more notes."""
        notes, messages = self._statements, self.passage.messages
        if not notes:
            return []
        scores = self.compare([note[0].text for note in notes], [message.text[:1000] for message in messages])
        closest = sorted(range(len(notes) - _NEWEST_SHOWN), key=lambda index: -max(scores[index]))
        room = _KNOWN_LENGTH * (2 if len(messages) > 12 else 1)
        chosen = []
        for index in [*range(len(notes))[-_NEWEST_SHOWN:], *closest]:
            if (room := room - len(notes[index][0].text) - 6) < 0:
                break
            chosen.append(index)
        return [note for index, note in enumerate(notes) if index in chosen or note[0].tier is WISHES]

    def _line(self, note: Note) -> str:
        label = next((label for label, known in self.labelled.items() if known[0] is note[0]), None)
        self.labelled[label := label or f"N{len(self.labelled) + 1}"] = note
        knowers = ", ".join(note[0].content.secret_to)
        return f"{label}: {note[0].text}{knowers and f' (known only to {knowers})'}"

    @cached_property
    def _text(self) -> str:
        return self.passage.transcript().casefold()

    def _about_those_named(self, tier: Tier) -> list[str]:
        named = (
            f
            for f in self._still_true(tier)
            if all(n.casefold() in self._text for n in (f.content.subject, f.content.target))
        )
        return [fact.text for fact in sorted(named, key=lambda fact: fact.last.order, reverse=True)]

    @cached_property
    def _known_names(self) -> list[str]:
        mentions = Counter({e.name: self._text.count(e.name.casefold()) for e in self.registry.entities if e.record})
        return [name for name, count in mentions.most_common() if count]


def _kind(note: Note) -> tuple[Tier, str]:
    return note[0].tier, note[0].content.type


def _within(lines: Sequence[str], length: int) -> str:
    """Join the first line and as many more as fit in `length`."""
    room = length - sum(map(len, lines[:1]))
    return "\n".join([*lines[:1], *(line for line in lines[1:] if (room := room - len(line)) >= 0)])
