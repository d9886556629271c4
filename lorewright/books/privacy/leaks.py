"""Finding the sentences of a text that give a secret away. Words are compared, so a loose paraphrase is missed."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from lorewright.books.excerpts import COMMON_WORDS, SENTENCE_BREAK
from lorewright.lazy import cached_property
from lorewright.text.terms import language_of, terms

NOTHING_PUBLIC = "Nothing that is common knowledge."
"""The text of an entry that held only secrets."""
MESSAGE_BREAK = "\f"

SECRECY = re.compile(
    r"""\b(?: secre(?!tar)\w+ | privately | conceal\w* | confess\w* | confid(?:e[ds]?|ing) | betray\w* | unaware
            | unbeknown\w* | (?:told|tells?)\ (?:no\ one|nobody) | only\ \w+\ kn[eo]ws?
            | (?:no\ one|nobody)\ (?:else\ )?kn[eo]ws? )\b
        | (?:not|n['’]t|\bnever)\ (?:to\ )?(?:tell|know|learn|find\ out)\b""",
    re.VERBOSE | re.IGNORECASE,
)
"""English words that speak of a secret."""

_FILLERS = """
    no one nobody anyone everyone else alone secret secretly private privately hide hid hidden hiding keep kept knew
    known told unaware learn learnt became become actually almost nearly slowly quietly truly went took gave made came
    admit admitted confess confide reveal explain
"""
_CLAUSE_BREAK = re.compile(r"[,;:()|—–，、；：（）]| - | (?:and|but|while) ")
_LABEL = re.compile(r"\s*(?:[-*•+]|\d+[.)])?\s*(?:[^:：.!?,]{1,30}[:：]\**(?=\s))?\s*")
_KEPT_FROM = re.compile(
    r"\b(?:(?:secrets?|hid\w*|conceal\w*|keeping|kept)\b[^.;]{0,30}? from|(?:lie[ds]|lying) to) (the others|\w+)",
    re.IGNORECASE,
)
_NAME_IN_MID_SENTENCE = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")
_ONLY_HIRAGANA = re.compile("[\u3041-\u309f]+")
_MOST = 0.7


@dataclass(frozen=True)
class Secret:
    text: str
    known_to: frozenset[str] = frozenset()
    """The names or member ids of those who know it."""
    public: str = ""
    """What everyone knows about the same events. Words that the secret shares with this do not give it away."""
    source: str = ""
    """The messages that hold it, joined by `MESSAGE_BREAK`. A leak may use their words instead of the secret's."""
    position: int = -1
    """The first message of its scene, or -1 if that is in another chat."""


@dataclass(frozen=True)
class _SecretPattern:
    secret: Secret
    people: set[str]
    terms: set[str]
    telling: set[str]
    """The terms that are not public."""
    actor: set[str]
    """The terms of the first speaker that it names, who is usually the one with something to hide."""
    names: set[str]
    """The telling terms that are names, such as an accomplice's."""
    retold: set[str]
    """The further terms, none of them public, with which its messages tell it."""
    statements: list[set[str]]
    """The terms of the whole secret and of each of its longer sentences, names included."""


@dataclass
class LeakFinder:
    secrets: Sequence[Secret]
    people: Sequence[str]
    """The speakers' names. They are in most sentences, so they show only whom a sentence is about."""

    def terms_in(self, text: str) -> set[str]:
        """Return the terms that can identify a secret."""
        return self._all_terms(text) - self._people

    def restated_in(self, text: str) -> list[Secret]:
        """Return the secrets that one of the text's sentences repeats nearly word for word."""
        said = [self._all_terms(sentence) for sentence in SENTENCE_BREAK.split(text)]
        everything = set().union(*said)
        return [
            pattern.secret
            for pattern in self._patterns
            if _restates(everything, pattern.statements) and any(_restates(each, pattern.statements) for each in said)
        ]

    def touched_by(self, text: str) -> list[Secret]:
        """Return the secrets that a model might learn from `text`, the likeliest first."""
        found = self.terms_in(text)
        shares = {p.secret: len(p.telling & found) / len(p.telling) for p in self._patterns if p.telling}
        return sorted((secret for secret, share in shares.items() if share >= 1 / 3), key=lambda s: -shares[s])

    def hints(self, label: str, public: str) -> bool:
        """Whether a title or a keyword has a word of a secret that the text `public` lacks."""
        own = self.terms_in(label) - self.terms_in(public)
        return any(own & pattern.telling for pattern in self._patterns)

    def redact(self, text: str, keep: Container[str] = ()) -> str:
        """Return `text` without the sentences that give a secret away. The lines in `keep` stay as they are."""
        lines = text.split("\n") if self.secrets else []
        redacted = [line if line in keep else self._redact_line(line) for line in lines]
        if redacted == lines:
            return text
        return re.sub(r"\n{3,}", "\n\n", "\n".join(line for line in redacted if line is not None)).strip()

    def _redact_line(self, line: str) -> str | None:
        label = match[0] if (match := _LABEL.match(line)) else ""
        named = self._all_terms(label) & self._people
        rest, dropped = line[len(label) :], False
        if self._gives_away(label, named):
            return None
        for number, sentence in enumerate(SENTENCE_BREAK.split(rest)):
            named = self._all_terms(sentence) & self._people or named  # a pronoun means whoever was named last
            whole = sentence if number else label + sentence
            subjects = named | self._all_terms(label) & self._people
            dropped = self._gives_away(whole, subjects) or (dropped and bool(SECRECY.search(sentence)))
            if dropped:
                rest = re.sub(rf"{re.escape(sentence)}\s*", "", rest, count=1)
        if label + rest == line:
            return line
        return label + rest.rstrip() if re.search(r"\w", rest) else None

    def _gives_away(self, sentence: str, subjects: set[str]) -> bool:
        said = self._all_terms(sentence)
        own = said - self._people
        clauses = [self.terms_in(clause) for clause in _CLAUSE_BREAK.split(sentence)]
        deceived = " ".join(_KEPT_FROM.findall(sentence))
        deceives_a_speaker = "the others" in deceived or bool(self._all_terms(deceived) & self._people)
        is_secretive = bool(SECRECY.search(sentence))

        def gives_away(pattern: _SecretPattern) -> bool:
            is_about_them, shared = bool(subjects & pattern.people), own & pattern.terms
            if _restates(said, pattern.statements):
                return True
            if is_about_them and (
                deceives_a_speaker or (is_secretive and shared) or len(shared) >= max(2, 0.8 * len(own))
            ):
                return True
            if subjects & pattern.actor and (own & pattern.names or any(_retells(part, pattern) for part in clauses)):
                return True
            return any(_tells(part, pattern, is_about_them) for part in (own, *clauses))

        return any(map(gives_away, self._patterns))

    @cached_property
    def _language(self) -> str:
        return language_of(text for secret in self.secrets for text in (secret.text, secret.public))

    @cached_property
    def _people(self) -> set[str]:
        return self._all_terms(" ".join(self.people))

    @cached_property
    def _common(self) -> set[str]:
        return set(terms(" ".join([*COMMON_WORDS, _FILLERS]), self._language))

    def _all_terms(self, text: str) -> set[str]:
        found = set(terms(text, self._language)) - self._common
        return {term for term in found if (len(term) > 1 or term.isdigit()) and not _ONLY_HIRAGANA.fullmatch(term)}

    @cached_property
    def _patterns(self) -> list[_SecretPattern]:
        return [self._pattern_of(secret) for secret in self.secrets]

    def _pattern_of(self, secret: Secret) -> _SecretPattern:
        whole = self._all_terms(secret.text)
        sentences = map(self._all_terms, SENTENCE_BREAK.split(secret.text))
        statements = [each for each in (whole, *(s for s in sentences if len(s) > 2)) if each - self._people]
        public = (self._all_terms(sentence) for sentence in SENTENCE_BREAK.split(secret.public))
        known = set().union(*(sentence for sentence in public if not _restates(sentence, statements)))
        own = whole - self._people
        actor = next((found for word in secret.text.split() if (found := self._all_terms(word) & self._people)), set())
        # German capitalises every noun.
        capitalised = [] if self._language == "german" else _NAME_IN_MID_SENTENCE.findall(secret.text)
        names = self.terms_in(" ".join(capitalised)) - known
        retold = self._terms_of_passage(secret.source, own) - known - own
        return _SecretPattern(secret, whole & self._people, own, own - known, actor, names, retold, statements)

    def _terms_of_passage(self, source: str, secret: set[str]) -> set[str]:
        """Return the terms from the first to the last sentence about the secret. The rest of a post may be public."""
        found: set[str] = set()
        for message in source.split(MESSAGE_BREAK) if source else ():
            sentences = [(text, self.terms_in(text)) for text in SENTENCE_BREAK.split(message)]
            about = [at for at, (text, own) in enumerate(sentences) if len(own & secret) > 1 or SECRECY.search(text)]
            found.update(*(own for _, own in sentences[about[0] : about[-1] + 1]) if about else ())
        return found


def _restates(said: set[str], statements: Iterable[set[str]]) -> bool:
    return any(len(said & statement) >= _MOST * len(statement) for statement in statements)


def _retells(own: set[str], pattern: _SecretPattern) -> bool:
    """Whether the terms are mostly those of the secret and its messages, with one of each."""
    return bool(own & pattern.retold and own & pattern.terms) and len(
        own & (pattern.retold | pattern.terms)
    ) >= _MOST * len(own)


def _tells(own: set[str], pattern: _SecretPattern, is_about_them: bool) -> bool:
    """Whether the terms overlap the secret's by more than chance. The fewer are telling, the more must overlap."""
    if not (telling := len(own & pattern.telling)):
        return False
    shared = len(own & pattern.terms)
    share = shared / min(len(own), len(pattern.terms))
    if telling == 1:
        return share > 0.5 and (is_about_them or shared == 2)
    return share >= (0.25 if is_about_them or telling > 2 else 0.5)
