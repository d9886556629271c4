"""Memory that is updated step by step equals memory that is built at once, and a step costs the same at any size."""

import random
import sys
from dataclasses import replace
from itertools import count

import pytest

from lorewright.chats.messages import Message
from lorewright.chats.sources import Support
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.content import Content
from lorewright.living.entities import EntityRegistry
from lorewright.living.extraction import statements, write_plan
from lorewright.living.extraction.indexes import ExtractionIndexes
from lorewright.living.extraction.inputs import ExtractionInput
from lorewright.living.extraction.notes import Notes
from lorewright.living.extraction.passage import Passage
from lorewright.living.extraction.reply import ExtractedItems
from lorewright.living.facts import Revision, Verb
from lorewright.living.read_log import Reading
from lorewright.living.settings import Living
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import EXTRACTED, TIERS
from lorewright.living.tiers.reply_items import ExtractedItem
from tests.support.chats import message
from tests.support.models.inventor import Inventor

CHAT = 1
CAPS = {TIERS["long_term"]: 6, TIERS["session"]: 4, TIERS["scenes"]: 2}
NAMES = ["Maren", "maren", "Ivo", "Old Pell", "Pell", "the Gate"]


class Story:
    """Random revisions of every sort, one passage of four messages at a time."""

    def __init__(self, seed):
        self.dice, self.inventor, self.ids = random.Random(seed), Inventor(seed), count(1)
        self.revisions, self.readings, self.sentences = {}, [], []

    def write(self, passage, rank, tier, patch, fact=None, verb=Verb.TELL, job="job"):
        id_, at = next(self.ids), 4 * passage + self.dice.randrange(4)
        about = id_, fact or f"fact {id_}", TIERS[tier], "", CHAT, job, verb, Support.WHOLE
        self.revisions[id_] = Revision(*about, rank, at, float(id_), {at: "hash"}, patch)
        return self.revisions[id_]

    def read(self, passage, rank=None):
        dice, rank, new = self.dice, passage if rank is None else rank, []
        for tier in ("long_term", "long_term", "session", "knowledge"):
            patch = {"text": self.inventor.text(60), "importance": dice.randint(1, 2), "subject": "Ivo"}
            patch |= {"entities": dice.sample(NAMES, 2), "secret_to": dice.choice([[], [], ["Ivo"], ["Maren"]])}
            patch["pinned"] = dice.random() < 0.1
            if self.sentences and dice.random() < 0.5:
                link = dice.choice(["replaces", "merges", "contradicts"])
                patch[link] = [each.fact for each in dice.choices(self.sentences, k=2)]
            new.append(self.write(passage, rank, tier, patch))
        self.sentences += new
        old, name = dice.choice(self.sentences), dice.choice(NAMES[1:])
        new += [
            self.write(passage, rank, old.tier.name, {}, old.fact, dice.choice([Verb.CONFIRM] * 3 + [Verb.DELETE])),
            self.write(passage, rank, "scenes", {"text": self.inventor.text(60)}),
            self.write(passage, rank, "entities", {"subject": name, "aliases": dice.sample(NAMES, 1)}, name),
            self.write(passage, rank, "state", {"subject": "Ivo", "fields": {dice.choice("abc"): name}}, "card"),
        ]
        read = dict.fromkeys(range(4 * passage, 4 * passage + 4), "hash")
        about = next(self.ids), "job", Support.WHOLE, rank, max(read), float(next(self.ids)), read
        self.readings.append(Reading(*about, ["long_term"], ["long_term/", "session/"], False, False, False))
        return new, self.readings[-1:]

    def edit(self):
        old = self.dice.choice(list(self.revisions.values()))
        self.revisions[old.id] = replace(old, support=self.dice.choice([Support.WHOLE, Support.CHANGED, Support.GONE]))
        return [self.revisions[old.id]], []

    def type_in(self, passage):
        """A new fact without a reading, after which no fact has faded further."""
        patch = {"text": self.inventor.text(60), "importance": self.dice.randint(1, 3)}
        return [self.write(passage, passage, "long_term", patch, job=None)], []

    def at_once(self):
        return ChatMemory(CHAT, CAPS).with_revisions(list(self.revisions.values()), self.readings)


def described(known):
    facts = [(fact, fact.text) for fact in known.facts.values()]
    return facts, dict(known.ended_for), known.replaced_by, [known.active(tier) for tier in TIERS.values()]


def is_flagged(known, fact):
    content, has_ended = fact.content, fact.status in ("retired", "deleted") or fact.id in known.ended_for
    return content.secret_to or content.pinned or content.contradicts or has_ended


def entities_in(registry):
    return [(each.name, each.record, each.state, each.mentions) for each in registry.entities]


def rows_of(index):
    return index.facts, index["flags"].tolist(), index["length"].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_every_step_gives_what_starting_afresh_gives(seed):
    story, known, indexes = Story(seed), ChatMemory(CHAT, CAPS), ExtractionIndexes()
    # The end is read first, as when living memory is turned on late. Earlier passages then share one rank.
    for passage, rank in [*((n, None) for n in range(20, 75)), *((n, 20) for n in range(20))]:
        indexes.follow(known, end := 4 * passage + 3)
        if passage % 5 == 0:
            (fresh := ExtractionIndexes()).follow(story.at_once(), end)
            assert described(known) == described(fresh.known)
            assert described(indexes.known_then) == described(fresh.known_then)
            assert entities_in(indexes.registry) == entities_in(EntityRegistry(fresh.known))
            assert rows_of(indexes.statements_then) == rows_of(fresh.statements_then)
            for tier in (TIERS["long_term"], TIERS["session"]):
                best = sorted(known.current(tier), key=known.worth)[-CAPS[tier] :]
                assert {fact.id for fact in best} == {fact.id for fact in known.active(tier)}
            assert known.flagged == [fact for fact in known.facts.values() if is_flagged(known, fact)]
        known = known.with_revisions(*story.read(passage, rank)).with_revisions(*story.edit())
        known = known.with_revisions(*story.type_in(passage)) if passage % 10 == 4 else known
    assert {fact.status for fact in known.facts.values()} == {"active", "archived", "retired", "deleted"}


def calls_to_read(story, known, indexes, passage, rank):
    """Return the new memory, and the number of Python calls that it and one extraction take."""
    calls, changes = count(), story.read(passage, rank)
    messages = [
        Message(message(n, mes=story.inventor.text(100)), n, n) for n in range(4 * passage + 4, 4 * passage + 8)
    ]
    lists = [
        ExtractedItem(part, Content(text=story.inventor.text(60), subject="Ivo")) for part in ("long_term", "scenes")
    ]
    stores, living = Stores((Store("Maren", "Maren"),), "Maren"), Living()
    sys.setprofile(lambda _frame, event, _arg: event == "call" and next(calls))
    try:
        known = known.with_revisions(*changes)
        notes = Notes(
            ExtractionInput(Passage(messages), frozenset(EXTRACTED), known, stores, living, None, kept=indexes)
        )
        assert notes.text(EXTRACTED)
        statements.plan_statements(plan := write_plan.WritePlan(notes, ExtractedItems(lists, [])))
        write_plan.plan_scenes(plan)
    finally:
        sys.setprofile(None)
    assert len(plan.writes) == 2
    return known, next(calls)


@pytest.mark.parametrize("end_is_read", [False, True])
def test_a_passage_takes_no_more_calls_in_a_chat_with_eight_times_the_facts(end_is_read):
    def calls_after(passages):
        story, indexes, counts = Story(1), ExtractionIndexes(), []
        for passage in [*([1000] if end_is_read else []), *range(passages)]:
            story.read(passage, 1000 if end_is_read else None)
        known = story.at_once()
        for passage in range(passages, passages + 5):
            known, calls = calls_to_read(story, known, indexes, passage, 1000 if end_is_read else None)
            counts.append(calls)
        return min(counts)

    assert calls_after(480) < 1.3 * calls_after(60)


def test_two_memories_hold_the_facts_that_they_share_once():
    story = Story(1)
    story.read(0)
    earlier = story.at_once()
    story.read(1)
    later = ChatMemory(CHAT, CAPS).with_revisions(
        [*map(replace, story.revisions.values())], story.readings, sharing=earlier
    )
    same = [id_ for id_, fact in earlier.replayed.items() if later.histories[id_] == earlier.histories[id_]]
    assert same and all(later.replayed[id_] is earlier.replayed[id_] for id_ in same)
    assert described(later) == described(story.at_once())
