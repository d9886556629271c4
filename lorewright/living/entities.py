"""The entity registry: every name that the facts mention, under whichever of its aliases."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from lorewright.chats.meaning import mentions
from lorewright.errors import NotFound
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.state import STATE

_MENTIONING = [tier for tier in TIERS.values() if tier.mentions_entities]


@dataclass
class Entity:
    name: str
    record: Fact | None = None
    """The fact that holds the type and aliases. `None` if the entity was only mentioned."""
    state: Fact | None = None
    mentions: list[Fact] = field(default_factory=list)
    """The facts that mention the entity, in story order, including retired ones."""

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
        records = [fact for fact in known.of(ENTITIES) if not fact.is_cleared]
        recorded = [Entity(fact.content.subject, fact) for fact in records if fact.status != "deleted"]
        self._by_name = {alias.casefold(): entity for entity in recorded for alias in entity.aliases}
        self._by_name |= {entity.name.casefold(): entity for entity in recorded}
        self._deleted = {fact.content.subject.casefold() for fact in records} - self._by_name.keys()
        facts = (fact for tier in _MENTIONING for fact in known.of(tier) if fact.status != "deleted" and counts(fact))
        for fact in sorted(facts, key=lambda fact: fact.first.order):
            for entity in self._mentioned(fact.content.entities):
                entity.mentions.append(fact)
        for card in known.active(STATE):
            for entity in self._mentioned([card.content.subject]):
                entity.state = card

    @property
    def entities(self) -> list[Entity]:
        """All entities, the most mentioned first."""
        distinct = {entity.name: entity for entity in self._by_name.values()}
        return sorted(distinct.values(), key=lambda entity: (-len(entity.mentions), entity.name))

    def without_spoilers(self) -> list[Entity]:
        """Return the entities without secret mentions. One that only secrets mention is left out."""
        told = ((each, [fact for fact in each.mentions if not fact.is_spoiler]) for each in self.entities)
        return [replace(each, mentions=mentions) for each, mentions in told if mentions or not each.mentions]

    def find(self, name: str) -> Entity | None:
        return self._by_name.get(name.casefold())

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
        spellings |= {spelling: entity.name for spelling, entity in self._by_name.items() if spelling in folded}
        return list(dict.fromkeys(name for spelling, name in spellings.items() if mentions(folded, spelling)))

    def names_in(self, fact: Fact) -> list[str]:
        """Return the names of the fact's entities, omitting deleted ones and listing merged ones once."""
        return list({entity.name: None for name in fact.content.entities if (entity := self.find(name))})

    def _mentioned(self, names: list[str]) -> list[Entity]:
        wanted = (name for name in names if name.casefold() not in self._deleted)
        found = (self._by_name.setdefault(name.casefold(), Entity(name)) for name in wanted)
        return list({entity.name: entity for entity in found}.values())
