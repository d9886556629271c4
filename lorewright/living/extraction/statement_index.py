"""A chat's sentences and secrets as columns, so that extraction can choose among them without visiting each."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lorewright.limits import INTEGER
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.derived.changes import changed_keys, story_order
from lorewright.living.entities import Entity
from lorewright.living.extraction.texts import SlotNumbers, TextTable
from lorewright.living.facts import Fact
from lorewright.living.tiers import ASKED_FOR, TIERS
from lorewright.living.tiers.base import Shape, Tier
from lorewright.text.terms import term_set
from lorewright.text.vectors import Mask

Flag = Literal["active", "current", "cleared", "spoiler", "has_knowers", "may_be_merged", "is_merged"]
Column = Literal["tier", "kind", "line", "sentence", "length", "due_day", "number", "flags"]

SENTENCES = [tier for tier in ASKED_FOR if tier.shape is Shape.SENTENCES]
_TIER_NUMBERS = {tier: number for number, tier in enumerate(TIERS.values())}
_FLAGS: dict[Flag, Callable[[Fact], object]] = {
    "active": lambda fact: fact.status == "active",
    "current": lambda fact: fact.is_current,
    "cleared": lambda fact: fact.is_cleared,
    "spoiler": lambda fact: fact.is_spoiler,
    "has_knowers": lambda fact: fact.content.knowers,
    "may_be_merged": lambda fact: not (fact.by_user or fact.content.secret_to),
    "is_merged": lambda fact: fact.content.merges,
}
_LEAST_SHARE, _LEAST_SHARE_WITH_NAMES = 0.5, 0.75


class StatementIndex:
    """A row for each fact, in story order. `line` and `sentence` are the slots of its `text` and `content.text`."""

    def __init__(self, texts: TextTable) -> None:
        self.texts = texts
        self.facts: list[Fact] = []
        self.kinds: dict[tuple[Tier, str], int] = {}
        """The number in the column `kind`, by tier and type."""
        self._seen: Mapping[str, Fact] = {}
        self._columns = {name: array("i") for name in get_args(Column)}
        self._created_at = array("d")
        self._mentions: dict[str, array[int]] = {}
        """By case-folded name, the `number` of each row that has mentioned it. A changed fact gets a new number."""
        self._numbered = 0
        self._copies: dict[Column, SlotNumbers] = {}

    def follow(self, known: ChatMemory) -> None:
        seen, now = self._seen, known.statuses.by_id
        changed = changed_keys(seen, now)
        for fact in filter(_is_indexed, filter(None, map(seen.get, changed))):
            row = self.row_of(fact)
            del self.facts[row], self._created_at[row]
            for values in self._columns.values():
                del values[row]
        for fact in sorted(filter(_is_indexed, filter(None, map(now.get, changed))), key=story_order):
            self._insert(fact)
        self._seen, self._copies = now, {}

    def row_of(self, fact: Fact) -> int:
        return bisect_left(self.facts, story_order(fact), key=story_order)

    def at(self, rows: SlotNumbers) -> list[Fact]:
        return [self.facts[row] for row in rows.tolist()]

    def by_tier(self, rows: Mask) -> list[tuple[int, Fact]]:
        """Return the marked rows with their facts, tier by tier."""
        found = ((row, self.facts[row]) for row in np.flatnonzero(rows).tolist())
        return sorted(found, key=lambda each: ASKED_FOR.index(each[1].tier))

    def __getitem__(self, name: Column) -> SlotNumbers:
        if name not in self._copies:
            self._copies[name] = np.array(self._columns[name], np.intp)
        return self._copies[name]

    @property
    def created_at(self) -> NDArray[np.float64]:
        return np.array(self._created_at)

    def flagged(self, flag: Flag) -> Mask:
        flagged: Mask = self["flags"] & 1 << list(_FLAGS).index(flag) != 0
        return flagged

    def of_tiers(self, tiers: Iterable[Tier]) -> Mask:
        wanted = np.zeros(len(_TIER_NUMBERS), np.bool_)
        wanted[[_TIER_NUMBERS[tier] for tier in tiers]] = True
        return wanted.take(self["tier"])

    def about(self, entity: Entity) -> Mask:
        """Mark the facts that list the entity, or have all the terms of one of its names."""
        listing = np.zeros(self._numbered, np.bool_)
        for name in entity.mentions_by_name or ():
            listing[np.array(self._mentions.get(name, ()), np.intp)] = True
        about = listing.take(self["number"])
        for held in filter(None, map(term_set, (entity.name, *entity.aliases))):
            about |= (self.texts.shared(held) == len(held)).take(self["line"])
        return about

    def overlapping(self, text: str, cast: Set[str], language: str) -> Mask:
        """Mark the sentences that share enough terms with a text for it to give them away or to spell them out.

        This is a looser test than any of those, and only spares them the rest. `cast` holds the terms of names.
        """
        said, shared = term_set(text, language), self.texts.shared
        telling, sizes = shared(said - cast, language), self.texts.sizes(language)
        shorter = np.minimum(sizes - shared(cast, language), len(said - cast))
        by_slot: Mask = (telling > 0) & (telling >= _LEAST_SHARE * shorter)
        by_slot |= telling + shared(said & cast, language) >= _LEAST_SHARE_WITH_NAMES * sizes
        return by_slot.take(self["sentence"])

    def _insert(self, fact: Fact) -> None:
        is_last = not self.facts or story_order(self.facts[-1]) < story_order(fact)
        row, content = len(self.facts) if is_last else self.row_of(fact), fact.content
        values: dict[Column, int] = {
            "tier": _TIER_NUMBERS[fact.tier],
            "kind": self.kinds.setdefault((fact.tier, content.type), len(self.kinds)),
            "line": self.texts.slot_of(fact.text),
            "sentence": self.texts.slot_of(content.text),
            "length": len(" ".join(fact.text.split())),
            "due_day": INTEGER if content.due_day is None else content.due_day,
            "number": self._numbered,
            "flags": sum(1 << bit for bit, is_set in enumerate(_FLAGS.values()) if is_set(fact)),
        }
        for name, value in values.items():
            self._columns[name].insert(row, value)
        self.facts.insert(row, fact)
        self._created_at.insert(row, fact.first.created_at)
        for entity in content.entities if fact.tier.mentions_entities else ():
            self._mentions.setdefault(entity.casefold(), array("i")).append(self._numbered)
        self._numbered += 1


def _is_indexed(fact: Fact) -> bool:
    return fact.tier in SENTENCES or bool(fact.content.knowers)
