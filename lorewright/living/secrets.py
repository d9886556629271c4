"""Living memory's secrets, in the form in which shared prose is checked against them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from lorewright.books.privacy.leaks import Secret
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.session import SESSION
from lorewright.text.terms import term_set

_OPEN_TIERS = (LONG_TERM, SESSION, DEADLINES)
"""Not threads, since a mystery has the words of its answer."""
_MOST_PUBLIC_FACTS = 3
"""For each word of a secret."""


def secret_facts(known: ChatMemory, among: Collection[str] | None = None) -> list[Fact]:
    """The facts that only some people know, and what someone is hiding. `among` limits them to some ids.

    A secret stays one after it has ended or another has replaced it, and while its edited message waits to be read.
    """
    if among is None:
        facts = [*known.flagged, *known.lapsed_from(known.readings.to_read_again)]
    else:
        facts = list(filter(None, map(known.find, sorted(among))))
    return [f for f in facts if f.content.knowers and f.tier.shape is Shape.SENTENCES and _is_still_secret(known, f)]


def _is_still_secret(known: ChatMemory, fact: Fact) -> bool:
    if fact.status != "retired":
        return fact.status != "deleted"
    return fact.tier is not KNOWLEDGE and all(each.content.knowers for each in known.successors_of(fact))


def as_secrets(known: ChatMemory, facts: Iterable[Fact]) -> list[Secret]:
    return with_open_facts(known, [bare_secret(known, fact) for fact in facts], lambda fact: not fact.is_spoiler)


def bare_secret(known: ChatMemory, fact: Fact) -> Secret:
    return Secret(_statement_of(fact), frozenset([*fact.content.knowers, *_also_knowing(known, fact)]))


def with_open_facts(known: ChatMemory, secrets: Sequence[Secret], is_open: Callable[[Fact], bool]) -> list[Secret]:
    """Add to each secret the facts that share its words and that the reader may know. Those words give nothing away."""
    language = known.language
    wanted = frozenset[str]().union(*(term_set(secret.text, language) for secret in secrets))
    public: defaultdict[str, list[str]] = defaultdict(list)
    for fact in (each for tier in _OPEN_TIERS for each in known.of(tier)) if secrets else ():
        terms = [term for term in term_set(fact.text, language) & wanted if len(public[term]) < _MOST_PUBLIC_FACTS]
        for term in terms if terms and is_open(fact) else ():
            public[term].append(fact.text)

    def public_of(secret: Secret) -> str:
        texts = (text for term in sorted(term_set(secret.text, language)) for text in public[term])
        return "\n".join(filter(None, dict.fromkeys([secret.public, *texts])))

    return [replace(secret, public=public_of(secret)) for secret in secrets]


def _statement_of(fact: Fact) -> str:
    content = fact.content
    return content.text if content.subject in content.text else f"{content.subject}: {content.text}"


def _also_knowing(known: ChatMemory, secret: Fact) -> list[str]:
    """Those who know what replaced it, or have a note of their own that they know what another is hiding."""
    needed = term_set(secret.content.text, known.language)
    notes = known.current(KNOWLEDGE) if secret.tier is KNOWLEDGE else ()
    return [name for each in known.successors_of(secret) for name in each.content.knowers] + [
        n.content.subject
        for n in notes
        if n.content.type == "knows" and len(needed & term_set(n.text, known.language)) >= 0.8 * len(needed)
    ]
