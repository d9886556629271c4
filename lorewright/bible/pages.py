"""A page for each person, place and thing, with what is true of it and what was."""

import re
from collections import defaultdict
from collections.abc import Iterable

from lorewright.bible.lines import LineMaker
from lorewright.bible.models import KINDS, BiblePage, PageKind
from lorewright.bible.present import is_a_person
from lorewright.living.entities import Entity, EntityRegistry
from lorewright.living.facts import Fact
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE

_IN_PAGE_ORDER = (STATE, PROFILES, RELATIONSHIPS, LONG_TERM, KNOWLEDGE, SESSION, CANON)
_KIND_OF: dict[str, PageKind] = {"place": "places", "object": "things", "faction": "groups"}
_THE_REST = "Everything else"
_UNSPACED = 0x2E80
"""From here on, scripts such as Chinese put no spaces around a name."""


def pages_of(lines: LineMaker, registry: EntityRegistry) -> list[BiblePage]:
    """The pages that have something to show, by kind, and the fullest first."""
    cast = [name for name in (*(member.name for member in lines.editor.stores.members), lines.player) if name]
    names = _NameFinder([*cast, *(name for each in registry.entities for name in (each.name, *each.aliases))])
    about = defaultdict[str, list[Fact]](list)
    for fact in (fact for tier in _IN_PAGE_ORDER for fact in lines.known.of(tier) if fact.status != "deleted"):
        subjects = _subjects(lines, registry, fact) or names.found_in(fact.text) or [_THE_REST]
        for name in dict.fromkeys(map(registry.proper_name, subjects)):
            about[name].append(fact)
    people = {registry.proper_name(name) for name in cast}
    pages = (_page(lines, registry.find(name) or Entity(name), facts, people) for name, facts in about.items())
    return sorted(
        (page for page in pages if page.true or page.past),
        key=lambda page: ([*KINDS].index(page.kind), page.name == _THE_REST, -len(page.true), page.name),
    )


def _subjects(lines: LineMaker, registry: EntityRegistry, fact: Fact) -> list[str]:
    if fact.tier is CANON:
        return [member.name for member in lines.editor.stores.members if member.key == fact.owner]
    content = fact.content
    target = content.target if fact.tier is RELATIONSHIPS else ""
    return [name for name in (content.subject, target, *registry.names_in(fact)) if name]


def _page(lines: LineMaker, entity: Entity, facts: list[Fact], cast: set[str]) -> BiblePage:
    is_person = entity.name in cast or is_a_person(entity.type, entity.state)
    has_a_mind = entity.type == "unknown" and any(fact.tier in (RELATIONSHIPS, KNOWLEDGE) for fact in facts)
    true = [line for fact in facts if lines.is_true(fact) and (line := lines.of_fact(fact))]
    return BiblePage(
        name=entity.name,
        kind="people" if is_person or has_a_mind else _KIND_OF.get(entity.type, "other"),
        aliases=[alias for alias in entity.aliases if not lines.gives_away(f"{entity.name} is {alias}.")],
        true=sorted(true, key=lambda line: not line.pinned),
        past=[line for fact in facts if lines.was_true(fact) and (line := lines.of_fact(fact))],
    )


class _NameFinder:
    """Finds the names in a fact that lists none, such as one that the user typed."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name.casefold(): name for name in names if name}
        longest_first = sorted(self._names, key=len, reverse=True)
        words = (rf"(?<!\w){re.escape(n)}(?!\w)" if ord(n[0]) < _UNSPACED else re.escape(n) for n in longest_first)
        self._pattern = "|".join(words)

    def found_in(self, text: str) -> list[str]:
        return [self._names[name] for name in re.findall(self._pattern, text.casefold())] if self._names else []
