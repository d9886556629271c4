"""Who is about to speak, and which facts they may know."""

from dataclasses import dataclass
from typing import Self

from lorewright.books.privacy.speakers import NARRATOR
from lorewright.library.settings import CommonSettings
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.content import Content
from lorewright.living.facts import Fact
from lorewright.living.stores import Stores
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE


@dataclass(frozen=True)
class Audience:
    stores: Stores
    name: str | None
    key: str
    """The key of the speaker's card. Empty if the speaker is no member."""
    names: frozenset[str]
    """All the speaker's names, case-folded. In Narrator Mode these include the active roles."""
    narrates: bool = False
    """Whether the card writes the whole world, and so knows what anyone knows who has no card and is not the player."""
    player: str = ""

    @classmethod
    def of(
        cls, speaker: str | None, stores: Stores, settings: CommonSettings, known: ChatMemory, player: str = ""
    ) -> Self:
        only_one = stores.members[0] if stores.members and not stores.is_group else None
        store, narrator = stores.named(speaker) if speaker else only_one, settings.cast.narrator
        roles = [role.name for role in narrator.members if narrator.enabled and role.id in narrator.active]
        name, key = (store.name, store.key) if store else (speaker, "")
        is_anothers_key = bool(key) and any(member.key == name != key for member in stores.members)
        names = frozenset(each.casefold() for each in ("" if is_anothers_key else name, key, *roles) if each)
        record = known.replayed.get(ENTITIES.id_for(stores.shared, Content(subject=name or "")))
        is_marked = record is not None and record.status == "active" and record.content.type == "narrator"
        narrates = bool(store and not narrator.enabled and (is_marked or NARRATOR.search(store.name)))
        return cls(stores, name, key, names, narrates, settings.cast.persona.name if settings.cast.persona else player)

    def holds(self, fact: Fact) -> bool:
        return self.stores.holds(self.key, fact)

    def is_kept_from(self, fact: Fact) -> bool:
        content = fact.content
        if fact.tier is KNOWLEDGE:
            return not (
                self.knows_the_mind_of(content.subject) or (self.narrates and content.is_hidden_from_an_outsider)
            )
        return bool(content.secret_to) and not self.knows_the_mind_of(*content.secret_to)

    def has_ended(self, known: ChatMemory, fact: Fact) -> bool:
        """Whether the speaker knows that the fact is no longer true. What replaced it may be a secret."""
        if fact.status == "retired":
            return not any(fact.id in other.content.merges for other in known.successors_of(fact))
        return self.knows_the_mind_of(*(known.ended_for.get(fact.id) or ()))

    def is_among(self, *names: str) -> bool:
        return any(name.casefold() in self.names for name in names)

    def knows_the_mind_of(self, *names: str) -> bool:
        return self.is_among(*names) or (self.narrates and any(map(self._is_played_by_the_narrator, names)))

    def _is_played_by_the_narrator(self, name: str) -> bool:
        given, own = set(name.casefold().split()), set(self.player.casefold().split())
        is_player = bool(own) and (given <= own or own <= given)
        return not (is_player or self.stores.named(name))
