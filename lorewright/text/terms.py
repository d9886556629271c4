"""Turning text into search terms: words without case, accents or endings, and without stop words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain

from Stemmer import Stemmer

# Negations are not stop words, because only they tell a fact from its opposite.
_STOP_WORDS = {
    language: frozenset(words.split())
    for language, words in {
        "english": """a about am an and any are as at be been being but by can could d did do does for from had has have
            he her here him his how i if in into is it its just ll m me my of on or our out re s she should so some t
            than that the their them there these they this those to too up us ve very was we were what when where which
            who whom why will with would you your""",
        "german": """aber als am an auch auf aus bei das dass dem den der des die du ein eine einem einen einer er es
            für hat hatte ich ihr ihre im in ist mit sein seine sich sie sind und von war was wer wie wir wo zu zum""",
        "french": """à au aux avec c ce ces d dans de des du elle en est et était il ils j je l la le les lui mais nous
            ou où par pour qu que qui s sa se ses son sont sur tu un une vous""",
        "spanish": """a al como con de del dónde el él ella en era es está ha había habían han la las le lo los me mi
            para pero por que qué quién se su sus te tu un una y yo""",
        "portuguese": """a ao as com como da das de do dos e é ela ele em era está eu mas na no o onde os para por que
            quem se seu sua um uma você""",
        "italian": """a al alla che chi come con da del della di dove e è era gli ha i il in io l la le lei lo lui ma mi
            nel per si sono sua suo un una""",
        "dutch": "aan als dat de die een en er had heeft het hij ik in is je maar met naar op te van voor was wat ze",
        "swedish": "att av de den det du en ett för hade han har hon i jag med men och om på sig som till var vi är",
    }.items()
}
_RUSSIAN_STOP_WORDS = re.compile(
    "а|бы|был[аио]?|в|вы|где|его|её?|ее|же|за|и|из|к|как|кто|мы|на|но|о|он[аио]?|по|с|ты|у|что|это|я"
)
_STEMMERS_BY_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_IDEOGRAPHS = "\u3400-\u9fff\U00020000-\U0003ffff"
# Thai, Lao, Burmese, Khmer and kana have no spaces, and Korean joins its particles to the word.
_UNSPACED = f"{_IDEOGRAPHS}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7a3"
_VOWEL_SIGNS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{_UNSPACED}]+|(?:[^\\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]")
_WORD_OF_ONE_SIGN = re.compile(f"[{_IDEOGRAPHS}]|^[\uac00-\ud7a3]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MOST_KNOWN_WORDS = 20_000
_CONTRACTED_NOT = re.compile("n['’]t\\b")


def words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(_CONTRACTED_NOT.sub(" not", text.lower()))
    return _WORD.findall(_CONTRACTED_NOT.sub(" not", unicodedata.normalize("NFKC", text).lower()))


def terms(text: str, language: str = "english") -> list[str]:
    """Return the search terms. `language` applies to Latin letters; other scripts imply their own language."""
    return list(chain.from_iterable(map(_known_words(language).__getitem__, words(text))))


@lru_cache(maxsize=30_000)
def term_set(text: str, language: str = "english") -> frozenset[str]:
    """The distinct terms of a short text that is looked at again and again, such as a fact."""
    return frozenset(terms(text, language))


def language_of(texts: Iterable[str]) -> str:
    """Return the language whose stop words are the most frequent, or English if there is no clear winner."""
    counts = Counter(word for text in texts for word in words(text[:2000]))
    votes = {language: sum(counts[word] for word in stop_words) for language, stop_words in _STOP_WORDS.items()}
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] > 1.5 * votes["english"] + 1 else "english"


class _KnownWords(dict[str, tuple[str, ...]]):
    """The terms of each word. It starts anew when it is full, which takes half the memory and time of an LRU cache."""

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= _MOST_KNOWN_WORDS:
            self.clear()
        found = self[word] = _terms_of(word, self._language)
        return found


_known_words = cache(_KnownWords)


def _terms_of(word: str, language: str) -> tuple[str, ...]:
    if word.isascii():
        return () if word in _STOP_WORDS[language] else (_without_accents(_stemmer(language).stemWord(word)),)
    if _UNSPACED_RUN.match(word):
        pairs = [word[at : at + 2] for at in range(len(word) - 1)]
        return (*pairs, *_WORD_OF_ONE_SIGN.findall(word)) if pairs else (word,)
    if word in _STOP_WORDS[language] or _RUSSIAN_STOP_WORDS.fullmatch(word):
        return ()
    script = unicodedata.name(word[0], "").partition(" ")[0]
    stem = _stemmer(_STEMMERS_BY_SCRIPT.get(script, language)).stemWord(word)
    return (_without_accents(stem),)


def _without_accents(stem: str) -> str:
    return stem if stem.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", stem))


@cache
def _stemmer(language: str) -> Stemmer:
    return Stemmer(language, 0)  # no cache: the stemmer's is not thread-safe
