"""Measuring a reply: its length, script, names, grammatical person, markup and copied words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from http import HTTPStatus

from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

from lorewright.text.terms import language_of, words

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
_UNSPACED_SIGN = re.compile(f"[{_UNSPACED}]")
_UNIT = re.compile(f"[{_UNSPACED}]|[^{_UNSPACED}]+")
_SPACED_WORD = re.compile(rf"[^\W{_UNSPACED}][^\s{_UNSPACED}]*")
_EAST_ASIAN = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}
_WORDS_IN_A_COPY = 4
_SIGNS_IN_A_WORD = 2

# An account is told in the third person. These words mark the first and the second, as pronouns or, in languages that
# drop pronouns, as verb forms. The English ones are apart, because they mean other things in other languages.
_FIRST_PERSON = re.compile(
    r"""\b(?: ich | mir | mich | jag | jeg | ik | puedo | siento | posso | consigo | mogę | nemohu | nemůžu | tôi | saya
            | я | мне | меня | могу | можу | мені | μπορώ | أنا | يمكنني | أستطيع | אני | 저는 | 제가 )\b
        | \bje\ (?:ne|suis)\b | \bj['’] | (?<!自)我 | 私[はがに] | मैं | मुझे | ฉัน | ผม""",
    re.VERBOSE | re.IGNORECASE,
)
_ENGLISH_FIRST_PERSON = re.compile(r"\bI(?=['’][a-z]|,? [a-z])|\b(?:[Mm]y|me|[Ww]e)\b")
_SECOND_PERSON = re.compile(
    r"""\b(?: your? | please | bitte | vous | votre | veuillez | usted | você | вы | вам | ваш\w* | пожалуйста )\b
        | [你您] | 请(?!求) | ください | 주세요""",
    re.VERBOSE | re.IGNORECASE,
)

_QUOTED = re.compile(r"\"[^\"\n]+\"|[“„][^“”\n]+[”“]|«[^«»\n]+»|「[^「」]+」|『[^『』]+』|^[—―] ?\S.*", re.MULTILINE)
_ENDS_LIKE_SPEECH = re.compile(r"[.,!?…。！？—]\s?\W?$")
_ACTION = re.compile(r"(?<![*\w])\*[^*\s][^*\n]*\*(?!\*)")
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•+|#]|\d+[.)] )(?<!\*(?=[^ ])).*", re.MULTILINE)
_LABEL = re.compile(r"^\W*[^:：\n.,，。]{1,30}(?::\**\s|：)")
_PROTOCOL_ERROR = re.compile(
    r"""\bHTTP\W{0,2}(?:[\d.]{1,3}\ )?[45]\d\d\b | \A\W*"(?:error|detail)"\s*: | "type"\s*:\s*"\w*error"
        | (?i:error|status)(?:\ code)?\W{1,3}[45]\d\d\b | \b[A-Z][A-Za-z]+(?:Error|Exception)\b""",
    re.VERBOSE,
)
_HTTP_ERRORS = {status.phrase.lower() for status in HTTPStatus if status >= 400 and " " in status.phrase}
_TECHNICAL = re.compile(
    r"""(?i: \berror\b | <!doctype | <html | https?:// ) | \b[a-z]+(?:_[a-z]+)+\b(?!["']?\s*[:=]) | \bE[A-Z]{7,}\b
        | \A\W*[45]\d\d\W+[A-Z] | [(\[][45]\d\d[)\]]""",
    re.VERBOSE,
)
_SIMILAR_SOUNDS = str.maketrans("lbwfpcqgdzx", "rvvvvkkktss", "aeiouyhj'`")
_NAMES_TRANSLITERATED = 8


def length(text: str) -> float:
    """Return the length in words. Two signs of a script without spaces count as one word."""
    return len(_SPACED_WORD.findall(text)) + len(_UNSPACED_SIGN.findall(text)) / _SIGNS_IN_A_WORD


def script_of(text: str) -> str:
    scripts = (unicodedata.name(sign, "").partition(" ")[0] for sign in text[:2000] if sign.isalpha())
    counts = Counter(_EAST_ASIAN.get(script, script) for script in scripts)
    counts["CJK"] *= 3  # one sign says as much as several letters
    return counts.most_common(1)[0][0] if counts.total() else ""


def units_of(text: str) -> list[str]:
    """Return the words, with each sign of a script without spaces as a unit of its own."""
    if text.isascii():
        return words(text)
    return [unit for word in words(text) for unit in ([word] if word.isascii() else _UNIT.findall(word))]


def copied(units: Sequence[str], source: Sequence[str]) -> set[int]:
    """Return the indexes of the units that lie in a run which `source` has too."""
    if not source:
        return set()
    unspaced = sum(bool(_UNSPACED_SIGN.match(unit)) for unit in units) > len(units) / 2
    run = _WORDS_IN_A_COPY * (_SIGNS_IN_A_WORD if unspaced else 1)
    ours, theirs = (zip(*(each[skip:] for skip in range(run)), strict=False) for each in (units, source))
    shared = set(runs := list(ours)).intersection(theirs)
    return {at for start, each in enumerate(runs) if each in shared for at in range(start, start + run)}


def mentions_any(text: str, names: Sequence[str]) -> bool:
    """Whether `text` has one of the names: as it is, with an ending, or spelt by its sound in another script."""
    stems = (re.sub("(?<=...)[аяйь]$", "", name) for name in names)  # Slavic names change their last letter
    if any(re.search(rf"(?<![A-Za-z]){re.escape(stem)}(?![a-z]{{3}})", text) for stem in stems):
        return True
    script = script_of(text)
    foreign = [anyascii(name).lower() for name in names[:_NAMES_TRANSLITERATED] if script_of(name) != script]
    if script in ("CJK", "HANGUL", "THAI", "ARABIC", "HEBREW", "DEVANAGARI"):  # no capitals mark their names
        sounds = _consonants(text)
        return any(len(wanted := _consonants(name)) > 2 and wanted in sounds for name in foreign)
    capitalised = {anyascii(word).lower() for word in re.findall(r"\w{3,}", text) if word.istitle()}
    return any(
        Levenshtein.distance(name, word[: len(name)]) <= (len(name) + 1) // 5
        for name in foreign
        for word in capitalised
        if len(word) <= len(name) + 3
    )


def _consonants(text: str) -> str:
    return re.sub(r"(.)\1+", r"\1", anyascii(text).lower().translate(_SIMILAR_SOUNDS))


def speaks_of_itself(text: str) -> bool:
    """Whether the first person is used outside quotations."""
    narration = _QUOTED.sub(" ", text)
    in_english = language_of([narration]) == "english" and _ENGLISH_FIRST_PERSON.search(narration)
    return bool(in_english or _FIRST_PERSON.search(narration))


def addresses_reader(text: str) -> bool:
    """Whether the second person or a request is used outside quotations."""
    return bool(_SECOND_PERSON.search(_QUOTED.sub(" ", text)))


def has_protocol_error(text: str, sources: str) -> bool:
    """Whether it has an HTTP status, an error object or an exception's name that the sources do not."""
    if text.lower().strip(".") in _HTTP_ERRORS:
        return True
    return any(found[0] not in sources for found in _PROTOCOL_ERROR.finditer(text))


def has_technical_markup(text: str, sources: str) -> bool:
    """Whether it has an address, an identifier, a web page's tags or an error label that the sources do not."""
    return any(found[0] not in sources for found in _TECHNICAL.finditer(text))


def is_list(text: str) -> bool:
    """Whether it is laid out as data: mostly list items or labelled lines, or else JSON or tags."""
    lines = [line for line in text.splitlines() if line.strip()]
    listed = sum(bool(_LIST_ITEM.match(line) or _LABEL.match(line)) for line in lines)
    return listed > len(lines) / 2 or text.startswith(("{", "<"))


def acted_parts(text: str, speakers: Iterable[str]) -> list[str]:
    """Return the parts in role-play's own form: quoted speech, actions in asterisks, and a speaker's turn."""
    labels = tuple(f"{name}{colon}" for name in speakers for colon in ":：")
    parts = []
    for line in _LIST_ITEM.sub("", text).splitlines():
        said = re.sub(r"^\[\d+\] |\*\*", "", line)
        is_turn = said.startswith(labels)
        if is_turn and (speaks_of_itself(said) or addresses_reader(said) or said.endswith(tuple("?!？！"))):
            parts.append(said)
        elif is_turn or not _LABEL.match(said):
            parts += (quote for quote in _QUOTED.findall(said) if _ENDS_LIKE_SPEECH.search(quote))
            parts += (action for action in _ACTION.findall(said) if length(action) > 2)
    return parts
