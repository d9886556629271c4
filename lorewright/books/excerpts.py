"""A memory made without a model: the scene's most central sentences, word for word, and distinctive keywords."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lorewright.books.entry_fields import MemoryDraft
from lorewright.chats.messages import Line

NOTICE = "[Excerpts, quoted word for word. No model wrote this memory.]"

SENTENCE_BREAK = re.compile(
    r"""\n+
      | (?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bSt\.)(?<!\bMrs\.)
        (?:(?<=[.!?…])|(?<=[.!?…]["”’*_)])) \s+ (?![a-z])
      | (?<=[。！？])(?![」』”。！？]) | (?<=[。！？][」』”])""",
    re.VERBOSE,
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # scripts without spaces are read as pairs of characters
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W\d_{_UNSPACED}]{{3,}})(?:['’][a-z]+)?")
_COMMON = """
    about after again all also always and another any anything are aren around back because been before being but
    can come comes could couldn did didn does doesn doing don down each else even ever every for from get gets give
    goes going gonna good got had has hasn have haven her here hers him his how into isn its just kind know let like
    little look looks lot make many may maybe might more most much must need never not nothing now off okay once one
    only onto other our out over own really right said same say says see she should some something still such sure
    take tell than thank that the their them then there these they thing things think this those though through too
    two under until upon very want was wasn way well were what when where whether which while who whole why will with
    without won would wouldn yeah yes yet you your yours
"""
COMMON_WORDS = frozenset(_COMMON.split())
_LONGEST_SENTENCE = 400
_KEYWORDS = 8


@dataclass(frozen=True)
class _SpokenSentence:
    order: int
    speaker: str
    text: str
    terms: frozenset[str]


def write_excerpts(scene: Sequence[Line], background: Sequence[Line]) -> MemoryDraft:
    """Make a memory from quotations. Words frequent in `background`, a sample of the whole chat, count less."""
    weights = _weights(scene, background)
    sentences = _sentences(scene)
    chosen = _most_central(sentences, weights, count=min(8, max(2, round(math.sqrt(len(sentences)) * 0.6))))
    keywords = _keywords(scene, weights) or [scene[0].speaker]
    return MemoryDraft(
        title=f"Excerpts: {', '.join(keywords[:3])}",
        content="\n".join([NOTICE, *(f"{sentence.speaker}: {sentence.text}" for sentence in chosen)]),
        keywords=keywords,
    )


def distinctive_words(text: str) -> list[str]:
    """Keywords for a text that came without any."""
    lines = [Line({"mes": text})]
    return _keywords(lines, _weights(lines, []))


def _words(text: str) -> list[str]:
    return [word for pair, spaced in _WORD.findall(text) if (word := pair or spaced).casefold() not in COMMON_WORDS]


def _terms(text: str) -> frozenset[str]:
    return frozenset(word.casefold() for word in _words(text))


def _weights(scene: Sequence[Line], background: Sequence[Line]) -> dict[str, float]:
    """Weigh each word: high if it recurs in the scene and is rare in the background."""
    here = Counter(term for line in scene for term in sorted(_terms(line.text)))
    elsewhere = Counter(term for line in background for term in _terms(line.text))
    return {
        term: math.log(1 + count) * math.log(2 + len(background) / (1 + elsewhere[term])) ** 2
        for term, count in here.items()
    }


def _sentences(scene: Iterable[Line]) -> list[_SpokenSentence]:
    spoken = [(line.speaker, part.strip()) for line in scene for part in SENTENCE_BREAK.split(line.text)]
    return [
        _SpokenSentence(order, speaker, text[:_LONGEST_SENTENCE], _terms(text[:_LONGEST_SENTENCE]))
        for order, (speaker, text) in enumerate(spoken)
        if text
    ]


def _most_central(sentences: list[_SpokenSentence], weights: dict[str, float], count: int) -> list[_SpokenSentence]:
    """Pick sentences greedily, discounting words already quoted so that the picks cover different topics."""
    left = dict(weights)
    candidates = list({sentence.text: sentence for sentence in sentences}.values())
    chosen: list[_SpokenSentence] = []
    while candidates and len(chosen) < count:
        best = max(candidates, key=lambda s: math.fsum(left.get(t, 0) for t in s.terms) / math.sqrt(len(s.terms) + 4))
        candidates.remove(best)
        chosen.append(best)
        left |= {term: left.get(term, 0) * 0.3 for term in best.terms}
    return sorted(chosen, key=lambda sentence: sentence.order)


def _keywords(scene: Sequence[Line], weights: dict[str, float]) -> list[str]:
    """Choose keywords, preferring names. The speakers' names are left out, because they would fire on every turn."""
    speakers = {term for line in scene for term in _terms(line.speaker)}
    words = [word for line in scene for word in _words(line.text)]
    spelling = {word.casefold(): word for word in reversed(words)} | {word: word for word in words if word.islower()}
    mid_sentence = {word.casefold() for sentence in _sentences(scene) for word in _words(sentence.text)[1:]}

    def score(term: str) -> float:
        is_name = spelling[term][0].isupper() and term in mid_sentence
        return weights[term] * (2 if is_name else 1)

    ranked = sorted((term for term in weights if term not in speakers), key=score, reverse=True)
    return [spelling[term] if term in mid_sentence else term for term in ranked[:_KEYWORDS]]
