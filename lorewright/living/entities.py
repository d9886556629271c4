"""The entity registry: every name that the facts mention, under whichever of its aliases."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from lorewright.chats.meaning import mentions
from lorewright.errors import NotFound
from lorewright.lazy import cached_property
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.derived.changes import changed_keys, story_order
from lorewright.living.facts import Fact
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.state import STATE
from lorewright.text.terms import term_set

_ByName = dict[str, list[Fact]]
"""Facts in story order, by a case-folded name."""


@dataclass
class Entity:
    name: str
    record: Fact | None = None
    """The fact that holds the type and aliases. `None` if the entity was only mentioned."""
    state: Fact | None = None
    mentions_by_name: Mapping[str, list[Fact]] | None = None

    @cached_property
    def mentions(self) -> list[Fact]:
        """The facts that mention the entity, in story order, including retired ones."""
        lists = list((self.mentions_by_name or {}).values())
        if len(lists) == 1:
            return lists[0]
        return sorted({fact.id: fact for facts in lists for fact in facts}.values(), key=story_order)

    @property
    def type(self) -> str:
        return (self.record and self.record.content.type) or "unknown"

    @property
    def aliases(self) -> list[str]:
        return self.record.content.aliases if self.record else []

    def answers_to(self, part: str) -> bool:
        return any(part.casefold() in name.casefold() for name in (self.name, *self.aliases))


class EntityRegistry:
    def __init__(self, known: ChatMemory, counts: Callable[[Fact], bool] = lambda _: True) -> None:
        """`counts` says which facts count as mentions, such as those that one character remembers."""
        self._counts = counts
        self._seen: Mapping[str, Fact] = {}
        self._records: _ByName = {}
        self._aliases: _ByName = {}
        self._mentions: _ByName = {}
        self._cards: _ByName = {}
        self._found: dict[str, Entity | None] = {}
        self._new_spellings: set[str] = set()
        self._by_term: dict[str, set[str]] = defaultdict(set)
        self.follow(known)

    def follow(self, known: ChatMemory) -> None:
        """Change to another version of the memory. The entities that were found before must not be used again."""
        seen, now = self._seen, known.statuses.by_id
        changed = changed_keys(seen, now)
        for fact in filter(None, map(seen.get, changed)):
            for index, name in self._places_of(fact):
                facts = index[name.casefold()]
                del facts[bisect_left(facts, story_order(fact), key=story_order)]
                if not facts:
                    del index[name.casefold()]
        for fact in filter(None, map(now.get, changed)):
            for index, name in self._places_of(fact):
                insort(index.setdefault(name.casefold(), []), fact, key=story_order)
                self._new_spellings.add(name)
        self._seen, self._found = now, {}

    @property
    def entities(self) -> list[Entity]:
        """All entities, the most mentioned first."""
        return most_mentioned_first(self._distinct([*self._aliases, *self._records, *self._mentions, *self._cards]))

    def hinted_at(self, said: Set[str]) -> list[Entity]:
        """Return the entities that a text with these terms names. "The Tallow Ledger" is also just "ledger"."""
        named: list[Entity] = []
        for term in said & self._spellings_by_term().keys():
            with_it = [
                (entity, names)
                for entity in self._distinct(sorted(self._by_term[term]))
                if (names := [name for name in map(term_set, (entity.name, *entity.aliases)) if term in name])
            ]
            named += [entity for entity, names in with_it if len(with_it) == 1 or any(name <= said for name in names)]
        return list({entity.name: entity for entity in named}.values())

    def without_spoilers(self) -> list[Entity]:
        """Return the entities without secret mentions. One that only secrets mention is left out."""
        told = ((each, [fact for fact in each.mentions if not fact.is_spoiler]) for each in self.entities)
        return [
            replace(each, mentions_by_name={each.name: facts}) for each, facts in told if facts or not each.mentions
        ]

    def find(self, name: str) -> Entity | None:
        if (key := name.casefold()) not in self._found:
            self._found[key] = self._entity(key)
        return self._found[key]

    def require(self, name: str) -> Entity:
        if entity := self.find(name):
            return entity
        raise NotFound("entity_not_found", f"This chat knows of no entity {name!r}.")

    def proper_name(self, name: str) -> str:
        return entity.name if (entity := self.find(name)) else name

    def named_in(self, text: str, new_names: Iterable[str] = ()) -> list[str]:
        """Return the proper names of the entities, and those of `new_names`, that the text uses in any spelling."""
        folded = text.casefold()
        spellings = {name.casefold(): name for name in new_names if name.casefold() in folded}
        by_term = self._spellings_by_term()
        likely = {each.casefold() for term in ("", *term_set(text)) for each in by_term.get(term, ())}
        in_order = sorted((folded.find(each), each) for each in likely if each in folded)
        spellings |= {each: entity.name for _, each in in_order if (entity := self.find(each))}
        return list(dict.fromkeys(name for spelling, name in spellings.items() if mentions(folded, spelling)))

    def names_in(self, fact: Fact) -> list[str]:
        """Return the names of the fact's entities, omitting deleted ones and listing merged ones once."""
        return list({entity.name: None for name in fact.content.entities if (entity := self.find(name))})

    def _spellings_by_term(self) -> Mapping[str, set[str]]:
        """Every name that was ever used, by each of its terms. One that no term is sure to find is under `""`."""
        while self._new_spellings:
            held = term_set(spelling := self._new_spellings.pop())
            for term in held if held and len(spelling) > 1 else (*held, ""):
                self._by_term[term].add(spelling)
        return self._by_term

    def _distinct(self, names: Iterable[str]) -> Iterable[Entity]:
        return {entity.name: entity for entity in map(self.find, names) if entity}.values()

    def _places_of(self, fact: Fact) -> Iterator[tuple[_ByName, str]]:
        content = fact.content
        if fact.tier is ENTITIES and not fact.is_cleared:
            yield self._records, content.subject
            yield from ((self._aliases, name) for name in _once_each(content.aliases) if fact.status != "deleted")
        elif fact.tier is STATE and fact.status == "active":
            yield self._cards, content.subject
        elif fact.tier.mentions_entities and content.entities and fact.status != "deleted" and self._counts(fact):
            yield from ((self._mentions, name) for name in _once_each(content.entities))

    def _record_for(self, key: str) -> Fact | None:
        """An entity's own name counts before another's alias, and a later record before an earlier one."""
        records = (*self._aliases.get(key, ()), *self._records.get(key, ()))
        return next((record for record in reversed(records) if record.status != "deleted"), None)

    def _entity(self, key: str) -> Entity | None:
        if record := self._record_for(key):
            name, spellings = record.content.subject, (record.content.subject, *record.content.aliases)
            keys = [each for each in dict.fromkeys(map(str.casefold, spellings)) if self._record_for(each) is record]
        elif key in self._records or not (facts := self._mentions.get(key) or self._cards.get(key)):
            return None
        else:
            spellings = (*facts[0].content.entities,) if key in self._mentions else (facts[0].content.subject,)
            name, keys = next(each for each in spellings if each.casefold() == key), [key]
        state = max((card for each in keys for card in self._cards.get(each, ())), key=story_order, default=None)
        return Entity(name, record, state, {each: self._mentions[each] for each in keys if each in self._mentions})


def most_mentioned_first(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=lambda entity: (-len(entity.mentions), entity.name))


def _once_each(names: Sequence[str]) -> Iterable[str]:
    return {name.casefold(): name for name in reversed(names)}.values()
