"""Recognising a statement in another text by its terms, so that prose does not repeat a secret or an ended fact."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

from lorewright.text.cutting import sentences
from lorewright.text.terms import term_set, terms

T = TypeVar("T")

_SHARE_THAT_GIVES_IT_AWAY = 0.6
_SHARE_THAT_SPELLS_IT_OUT = 0.8
_ENOUGH_WITHOUT_A_NAME = 3
_NEARLY_ALL = 0.9


@dataclass(frozen=True, slots=True)
class Gist:
    terms: frozenset[str]
    """The terms that carry the statement."""
    about: frozenset[str] = frozenset()
    """Whom or what it is about. Unless one of these is near, nearly all its terms are needed."""
    unless: frozenset[str] = frozenset()
    """The terms of what is true instead. A sentence with most of them tells of the change."""

    @classmethod
    def of(cls, text: str, cast: Set[str], language: str, subject: str = "") -> "Gist":
        """`cast` holds the terms of the main characters' names, which nearly every sentence has."""
        said = terms(text, language)
        first_named = [term for term in (*terms(subject, language), *said) if term in cast][:1]
        return cls(frozenset(said) - cast, frozenset(first_named))

    @classmethod
    def of_replaced(cls, old: str, new: str, cast: Set[str], language: str) -> "Gist":
        """The part of `old` that `new` no longer says."""
        before, after = term_set(old, language), term_set(new, language)
        return cls(before - after - cast, (before & after) - cast or before & after, after - before - cast)

    def is_in(self, said: Set[str], said_before: Set[str] = frozenset()) -> bool:
        found = len(self.terms & said)
        if not found or found < _SHARE_THAT_GIVES_IT_AWAY * len(self.terms):
            return False
        if self.unless and len(self.unless & said) >= _SHARE_THAT_GIVES_IT_AWAY * len(self.unless):
            return False
        if self.about.isdisjoint(said) and self.about.isdisjoint(said_before):
            return found >= max(_ENOUGH_WITHOUT_A_NAME, _NEARLY_ALL * len(self.terms)) if self.about else found > 1
        return True


def spells_out(text: str, statement: str, cast: Set[str], language: str) -> bool:
    """Whether a text says all that matters of a statement. "Joss was killed" does not say who killed him."""
    said, needed = term_set(text, language), term_set(statement, language)
    return (
        bool(needed) and needed & cast <= said and len(needed & said) >= ceil(_SHARE_THAT_SPELLS_IT_OUT * len(needed))
    )


class Gists(Generic[T]):
    """Many statements, each with a value, indexed so that a sentence is compared only with likely ones."""

    def __init__(self, statements: Iterable[tuple[Gist, T]], language: str) -> None:
        self._language = language
        self._by_term: dict[str, list[tuple[Gist, T]]] = defaultdict(list)
        for gist, value in statements:
            for term in sorted(gist.terms)[: len(gist.terms) // 2 + 1]:  # a match has at least one of any such half
                self._by_term[term].append((gist, value))

    def found_in(self, text: str) -> list[T]:
        return [value for _, values in self._by_sentence(text) for value in values]

    def removed_from(self, text: str) -> str:
        """Return the text without the sentences that hold one of the statements."""
        return "".join(part for part, values in self._by_sentence(text) if not values).strip()

    def _by_sentence(self, text: str) -> Iterator[tuple[str, list[T]]]:
        before: frozenset[str] = frozenset()
        for sentence in sentences(text) if self._by_term else [text]:
            said = term_set(sentence, self._language) if self._by_term else before
            likely = {id(each): each for term in said & self._by_term.keys() for each in self._by_term[term]}
            yield sentence, [value for gist, value in likely.values() if gist.is_in(said, before)]
            before = said
