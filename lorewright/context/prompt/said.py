"""What a prompt says already, so that each thing is said once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from lorewright.context.prompt.packing import Candidate
from lorewright.living.extraction.duplicates import says_no_more
from lorewright.text.cutting import sentences
from lorewright.text.terms import term_set


class Said:
    def __init__(self, language: str) -> None:
        self.facts: set[str] = set()
        self.entries: set[int] = set()
        """The ids of the lorebook entries that are told whole."""
        self._language = language
        self._by_term: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, items: Iterable[Candidate]) -> None:
        for item in items:
            if item.fact:
                self.facts.add(item.fact.id)
            if item.entry and item.entry.is_whole:
                self.entries.add(item.entry.id)
            self.add_text(item.text)

    def add_text(self, text: str) -> None:
        for sentence in sentences(text):
            for term in term_set(sentence, self._language):
                self._by_term[term].append(sentence)

    def holds(self, text: str) -> bool:
        """Whether each sentence of the text is part of one that has been said."""
        return all(map(self._holds_sentence, sentences(text)))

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

    def _holds_sentence(self, sentence: str) -> bool:
        if not (wanted := term_set(sentence, self._language)):
            return not sentence.strip()
        holders = min((self._by_term.get(term, []) for term in wanted), key=len)
        return any(wanted <= term_set(other, self._language) and says_no_more(sentence, other) for other in holders)
