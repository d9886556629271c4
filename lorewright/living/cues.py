"""A fact's triggers and entities, by which a turn or a passage finds it."""

from lorewright.books.excerpts import distinctive_words
from lorewright.chats.meaning import mentions
from lorewright.living.content import Content
from lorewright.living.entities import EntityRegistry
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.long_term import LONG_TERM

_MOST_TRIGGERS = 6


def triggers_of(tier: Tier, text: str) -> list[str]:
    return distinctive_words(text)[:_MOST_TRIGGERS] if tier is LONG_TERM else []


def renewed(tier: Tier, old: Content, new: Content, registry: EntityRegistry) -> Content:
    """Make the cues follow a corrected text. Those that the old text did not give are the user's own, and stay."""

    def is_named_in(text: str, name: str) -> bool:
        entity = registry.find(name)
        spellings = (entity.name, *entity.aliases) if entity else (name,)
        return any(mentions(text.casefold(), each.casefold()) for each in spellings)

    changes = {}
    if new.triggers == old.triggers:
        own = [word for word in old.triggers if word not in triggers_of(tier, old.text)]
        changes["triggers"] = list(dict.fromkeys([*own, *triggers_of(tier, new.text)]))
    if new.entities == old.entities and tier.mentions_entities:
        own = [name for name in old.entities if not is_named_in(old.text, name)]
        changes["entities"] = list(dict.fromkeys([*own, *registry.named_in(new.text)]))
    return new.model_copy(update=changes)
