"""Who is about to speak, and what they may be told."""

from dataclasses import dataclass
from typing import Self

from lorewright.context.settings import Settings
from lorewright.living.facts import Fact
from lorewright.living.stores import Stores
from lorewright.living.tiers.knowledge import KNOWLEDGE


@dataclass(frozen=True)
class Audience:
    stores: Stores
    name: str | None
    key: str
    """The key of the speaker's store. Empty if the speaker has none."""
    names: frozenset[str]
    """All the speaker's names, case-folded. A narrator also has the names of the active roles."""
    secondhand: str
    include_unaware: bool

    @classmethod
    def of(cls, speaker: str | None, stores: Stores, settings: Settings) -> Self:
        only_one = stores.members[0] if stores.members and not stores.is_group else None
        store = stores.named(speaker) if speaker else only_one
        narrator, choices = settings.cast.narrator, settings.context
        roles = [role.name for role in narrator.members if narrator.enabled and role.id in narrator.active]
        name, key = (store.name, store.key) if store else (speaker, "")
        names = frozenset(each.casefold() for each in (name, key, *roles) if each)
        return cls(stores, name, key, names, choices.secondhand, bool(choices.include_unaware))

    def holds(self, fact: Fact) -> bool:
        """Whether the fact is in the speaker's store or a shared one, and not in another member's."""
        return self.stores.concerns(self.key, fact)

    def is_kept_from(self, fact: Fact) -> bool:
        content = fact.content
        if fact.tier is KNOWLEDGE:
            return not self.is_among(content.subject)
        return bool(content.secret_to) and not self.is_among(*content.secret_to)

    def objection(self, fact: Fact) -> str | None:
        """Return the reason code for withholding the fact from the speaker, or `None`."""
        if not self.holds(fact) or self.is_kept_from(fact):
            return "not_known"
        if fact.content.secondhand and self.secondhand == "omit":
            return "secondhand"
        if fact.tier is KNOWLEDGE and fact.content.type == "unaware" and not self.include_unaware:
            return "unaware"
        return None

    def is_among(self, *names: str) -> bool:
        return any(name.casefold() in self.names for name in names)

    def wording(self, fact: Fact) -> str:
        is_hearsay = fact.content.secondhand and self.secondhand == "label"
        return f"Heard from others, not witnessed: {fact.text}" if is_hearsay else fact.text
