"""Finding many exact phrases in many texts."""

import re
from collections import defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"\w+")


class Phrases:
    """Phrases indexed by their longest word, so that a search costs about as much as reading the text."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        for phrase in phrases:
            if words := _WORD.findall(phrase):
                self._by_word[max(words, key=len)].append(phrase)

    def found_in(self, text: str) -> list[str]:
        """Return the phrases that the text holds, longest first."""
        candidates = (phrase for word in set(_WORD.findall(text)) for phrase in self._by_word.get(word, ()))
        return sorted((phrase for phrase in candidates if phrase in text), key=len, reverse=True)

    def replaced_in(self, text: str, replacement: str) -> str:
        for phrase in self.found_in(text):
            text = text.replace(phrase, replacement)
        return text
