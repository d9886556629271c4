"""Reading a turn as cues: each sentence of the post is a query of its own, so that none is averaged away."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from lorewright.chats.messages import Message
from lorewright.context.corpus import Corpus
from lorewright.context.recall.small_talk import is_small_talk, stock_terms
from lorewright.lazy import cached_property
from lorewright.living.content import Content
from lorewright.text.cutting import passages, sentences
from lorewright.text.terms import term_set, words

_MOST_CUES = 20
"""A post with more sentences has them joined in runs, because the turn waits for each one's embedding."""
_LONGEST_CUE = 300
_LONGEST_MESSAGE = 12_000
_ALIAS, _ANTECEDENT = 0.8, 0.7
_MOST_TERMS_BESIDE_A_PRONOUN = 3
_SENTENCES_BACK = 12
_MOST_GUESSED = 3
_LONG_QUESTION = 6

_SPEECH_OR_ACTION_ENDS = re.compile(r'(?<=\*)\s+(?=["“«„])|(?<=["”»“])\s+(?=\*)')
_MARKS = ' \t\r\n*_"“”«»„「」『』'
_CAPITALISED = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")
# Pronouns that are also articles, such as "la" and "le", would be found in every sentence.
_PRONOUNS = {
    "english": ("he him his she her hers they them their", "it its them there"),
    "german": ("er ihn ihm sie ihr ihnen", "es ihn sie dort davon damit"),
    "french": ("il elle ils elles lui", "il elle ça cela là"),
    "spanish": ("él ella ellos ellas", "eso esto lo allí"),
    "portuguese": ("ele ela eles elas dele dela", "isso isto ele ela lá"),
    "italian": ("lui lei loro", "esso essa ciò lì"),
    "dutch": ("hij hem zij ze haar", "daar ervan ermee"),
    "swedish": ("han honom hon henne", "den det där"),
}
_PRONOUN_IN_ANOTHER_SCRIPT = re.compile(
    r"\b(?:он[аои]?|е[её]|его|ей|ему|их|там)\b|[他她它彼]|それ|あれ|그녀|그것|그는", re.I
)
_PRONOUN = re.compile(
    r"\b(?:{})\b".format("|".join(" ".join(" ".join(each) for each in _PRONOUNS.values()).split())), re.I
)


@dataclass(frozen=True)
class Cue:
    text: str
    terms: dict[str, float]
    """The weight of each term. Aliases and what a pronoun stands for weigh less than the sentence's own words."""
    names_an_entity: bool = False


class CuedEntity(NamedTuple):
    type: str
    names: list[frozenset[str]]
    """The terms of its name and of each alias."""

    @classmethod
    def of(cls, record: Content, language: str) -> "CuedEntity":
        names = [term_set(name, language) for name in (record.subject, *record.aliases)]
        if record.type == "character":  # a person is called by either part of their name
            names += [term_set(word, language) - stock_terms(language) for word in record.subject.split()]
        return cls(record.type, [name for name in names if name])

    def is_in(self, said: frozenset[str]) -> bool:
        return any(name <= said for name in self.names)

    @property
    def terms(self) -> frozenset[str]:
        return frozenset[str]().union(*self.names)


@dataclass
class TurnText:
    post: Sequence[Message]
    """The messages that the reply answers."""
    before: Sequence[Message]
    """The messages before the post, in which a pronoun's antecedent may stand."""
    cast: str
    """The names of the speaker and the player, which nearly every turn has."""

    @cached_property
    def texts(self) -> list[str]:
        """The text of each cue. There is none if the post is about nothing."""
        found = list(dict.fromkeys(each for each in self._sentences if self._says_something(each)))
        run = ceil(len(found) / _MOST_CUES) or 1
        return [" ".join(found[at : at + run]) for at in range(0, len(found), run)]

    def cues(self, corpus: Corpus, records: Iterable[Content]) -> list[Cue]:
        """Return a cue for each of `texts`, with terms in the language of the corpus."""
        cast = term_set(self.cast, corpus.language)
        entities = [CuedEntity.of(record, corpus.language) for record in records]
        others = [entity for entity in entities if not entity.is_in(cast)]
        return [self._cue(text, corpus, cast, others) for text in self.texts]

    def background(self, language: str) -> Cue:
        """The message before the post, as one cue."""
        text = self.before[-1].text[-_LONGEST_MESSAGE:] if self.before else ""
        said = term_set(text, language) - term_set(self.cast, language) - stock_terms(language)
        return Cue(text, dict.fromkeys(said, 1.0))

    @cached_property
    def _sentences(self) -> list[str]:
        return [sentence for message in self.post for sentence in _split(message.text)]

    def _says_something(self, sentence: str) -> bool:
        """A question such as "Is it still there?" has only stock words, but is about something."""
        asks = sentence.rstrip("!").endswith(("?", "？"))
        points_back = _PRONOUN.search(sentence) or _PRONOUN_IN_ANOTHER_SCRIPT.search(sentence)
        is_long = len(words(sentence)) >= _LONG_QUESTION
        return bool(asks and (points_back or is_long)) or not is_small_talk(sentence, self.cast)

    def _cue(self, text: str, corpus: Corpus, cast: frozenset[str], entities: Sequence[CuedEntity]) -> Cue:
        said = term_set(text, corpus.language) - cast
        named = [entity for entity in entities if entity.is_in(said)]
        terms = {term: _ALIAS for entity in named for term in entity.terms}
        if len(said - stock_terms(corpus.language)) <= _MOST_TERMS_BESIDE_A_PRONOUN:
            terms = dict.fromkeys(self._antecedents(text, corpus, cast, entities), _ANTECEDENT) | terms
        return Cue(text, terms | dict.fromkeys(said, 1.0), bool(named))

    def _antecedents(self, text: str, corpus: Corpus, cast: frozenset[str], entities: Sequence[CuedEntity]) -> set[str]:
        """The terms of whom or what the sentence's pronouns may stand for: the nearest that fits each."""
        said, language = set(words(text)), corpus.language
        is_unclear = bool(_PRONOUN_IN_ANOTHER_SCRIPT.search(text))
        of_a_person, of_a_thing = (is_unclear or not said.isdisjoint(each.split()) for each in _PRONOUNS[language])
        earlier = self._nearest_first(text) if of_a_person or of_a_thing else []
        found: set[str] = set()
        if of_a_person:
            people = [entity for entity in entities if entity.type in ("character", "unknown", "faction")]
            found |= _nearest_named(earlier, people, language) or _nearest_capitalised(earlier, cast, language)
        if of_a_thing:
            things = [entity for entity in entities if entity.type != "character"]
            found |= _nearest_named(earlier[:3], things, language)
        if of_a_thing or not found:
            found |= _rarest(earlier[:2], corpus, cast)
        return found

    def _nearest_first(self, text: str) -> list[str]:
        at = next((at for at, sentence in enumerate(self._sentences) if sentence == text), 0)
        earlier = [*self._earlier_sentences, *self._sentences[:at]][: -_SENTENCES_BACK - 1 : -1]
        return [sentence for sentence in earlier if not is_small_talk(sentence, self.cast)]

    @cached_property
    def _earlier_sentences(self) -> list[str]:
        return [sentence for message in self.before for sentence in _split(message.text)]


def _split(text: str) -> Iterator[str]:
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]}\n{text[-_LONGEST_MESSAGE // 2 :]}"
    for sentence in sentences(text):
        for part in _SPEECH_OR_ACTION_ENDS.split(sentence):
            yield from passages(part.strip(_MARKS), _LONGEST_CUE)


def _nearest_named(earlier: Sequence[str], entities: Sequence[CuedEntity], language: str) -> set[str]:
    for sentence in earlier if entities else ():
        said = term_set(sentence, language)
        if found := {term for entity in entities if entity.is_in(said) for term in entity.terms}:
            return found
    return set()


def _nearest_capitalised(earlier: Sequence[str], cast: frozenset[str], language: str) -> set[str]:
    for sentence in earlier:
        names = " ".join(word for word in _CAPITALISED.findall(sentence) if word.istitle())
        if found := term_set(names, language) - cast - stock_terms(language):
            return set(found)
    return set()


def _rarest(earlier: Sequence[str], corpus: Corpus, cast: frozenset[str]) -> set[str]:
    """Guess at a subject that has no name: the rarest words that some other text has too."""
    said = term_set(" ".join(earlier), corpus.language) - cast - stock_terms(corpus.language)
    elsewhere = sorted((holders, term) for term in said if (holders := corpus.holders_of(term)) > 1)
    return {term for _, term in elsewhere[:_MOST_GUESSED]}
