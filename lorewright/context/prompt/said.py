"""What a prompt says already, so that each thing is said once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from lorewright.context.prompt.packing import Candidate
from lorewright.living.extraction.duplicates import says_no_more
from lorewright.text.cutting import sentences
from lorewright.text.terms import term_set


class _SaidSentence(NamedTuple):
    text: str
    terms: frozenset[str]


class Said:
    def __init__(self, language: str) -> None:
        self.facts: set[str] = set()
        self.entries: set[int] = set()
        """The ids of the lorebook entries that are told whole."""
        self._language = language
        self._by_term: defaultdict[str, list[_SaidSentence]] = defaultdict(list)

    def add(self, items: Iterable[Candidate]) -> None:
        for item in items:
            if item.fact:
                self.facts.add(item.fact.id)
            if item.entry and item.entry.is_whole:
                self.entries.add(item.entry.id)
            self.add_text(item.text)

    def add_text(self, text: str) -> None:
        for sentence in _sentences_of(text, self._language):
            for term in sentence.terms:
                self._by_term[term].append(sentence)

    def holds(self, text: str) -> bool:
        """Whether each sentence of the text is part of one that has been said."""
        has_no_new_term = self._by_term.keys() >= term_set(text, self._language)
        return has_no_new_term and all(map(self._holds_sentence, _sentences_of(text, self._language)))

    def repeats(self, item: Candidate) -> bool:
        """A person's knowledge, a secret and a deadline say more than their words, so only they repeat themselves."""
        if (fact := item.fact) is None:
            return bool(item.entry and item.entry.id in self.entries) or self.holds(item.text)
        content = fact.content
        says_more = content.fields or content.knowers or content.due_day is not None or fact.by_user
        is_a_view = content.subject and content.type != "knows"
        return fact.id in self.facts or (not (says_more or is_a_view) and self.holds(content.text))

    def only_new(self, items: Iterable[Candidate]) -> Iterator[Candidate]:
        """Yield the items that repeat neither the prompt nor each other."""
        among_them = Said(self._language)
        for item in items:
            if not (self.repeats(item) or among_them.repeats(item)):
                among_them.add([item])
                yield item

    def _holds_sentence(self, sentence: _SaidSentence) -> bool:
        text, wanted = sentence
        if not wanted:
            return not text.strip()
        holders = min(map(self._by_term.__getitem__, wanted), key=len)
        return any(wanted <= terms and says_no_more(text, other) for other, terms in holders)


@lru_cache(maxsize=4000)
def _sentences_of(text: str, language: str) -> tuple[_SaidSentence, ...]:
    """Most of a turn's items were in the turn before."""
    return tuple(_SaidSentence(sentence, term_set(sentence, language)) for sentence in sentences(text))
