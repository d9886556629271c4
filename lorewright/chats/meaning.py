"""Whether an edit changed what a message says, and whether a batch of edits only changed a name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rapidfuzz.distance import Levenshtein

from lorewright.jsontext import digest
from lorewright.text.strings import UNSPACED_SCRIPTS, replace_names

_FEWEST_RENAMED_MESSAGES = 3
_MOST_RENAMES, _MOST_WORDS_IN_A_NAME, _PAIRS_COMPARED, _CHARACTERS_COMPARED = 5, 3, 200, 10_000
_SHORTEST_STEM, _LONGEST_ENDING = 3, 3
_SHARE_MISSED = 0.1
"""A name counts as replaced throughout if no more than this share of the messages that had it still do."""

_LAYOUT = re.compile(r"^[ \t>]+|(?<!~)~(?!~)|[`|]|={3,}|[\u2500-\u257f\ufe0f]", re.MULTILINE)
_MEANINGFUL_PUNCTUATION = re.compile(
    r"""(?<=\d)(?:[.:/'-]|,(?!\d{3}\b)|[ ]+)(?=\d) | (?<![\w-])[-.](?=\d)   # in a number
      | (?<!\S)[:;]['-]?[()/](?!\w)                                       # an emoticon
      | \b(?:we|s?he|i)'(?=ll\b) | \bwe'(?=re\b)                          # unlike well, hell, were""",
    re.VERBOSE,
)
_SUPERSCRIPT = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")
_TOKEN = re.compile(rf"[{UNSPACED_SCRIPTS}]|[^\W_{UNSPACED_SCRIPTS}]+|\s+|.")


def meaning_of(text: str) -> str:
    """A hash that ignores case, punctuation, emphasis and spacing.

    Symbols, emoji, emoticons, strike-through and the punctuation of numbers do count: 1.5 is not 15.
    """
    text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", text)).casefold().replace("’", "'")
    text = _MEANINGFUL_PUNCTUATION.sub(lambda sign: f"+{sign[0].strip().encode().hex()}+", _LAYOUT.sub("", text))
    return digest("".join(c for c in text if c in "%&@" or unicodedata.category(c)[0] not in "PZC"))


def means_the_same(old: str, new: str, renames: Mapping[str, str]) -> bool:
    """Whether an edit is cosmetic, apart from these renames. It may have left the old name in some places."""
    if meaning_of(old) == meaning_of(new):
        return True
    is_swap = not renames.keys().isdisjoint(renames.values())
    renamed = replace_names(old, renames), new if is_swap else replace_names(new, renames)
    # The possessive of James may be James', where that of Tom is Tom's.
    bare = {f"{name}{apostrophe}s": name for name in renames.values() for apostrophe in "'’"}
    return len({meaning_of(replace_names(text, bare)) for text in renamed}) == 1


def renames_in(edits: Sequence[tuple[str, str]], speakers: Mapping[str, str]) -> dict[str, str]:
    """Names that several of these edits, each an old and a new text, replace in the same way.

    `speakers` are the speakers who were renamed at the same time, for whom one message is proof enough.
    """
    proposed = Counter(pair for old, new in edits[:_PAIRS_COMPARED] for pair in dict.fromkeys(_replacements(old, new)))
    found = dict(speakers)
    # The longest first, so that a name is found whole rather than as the one character in which two names differ.
    for (old, new), times in sorted(proposed.most_common(4 * _MOST_RENAMES), key=lambda x: (-x[1], -len(x[0][0]))):
        is_part_of_another = any(old in name or name in old for name in found)
        if times >= _FEWEST_RENAMED_MESSAGES and not is_part_of_another and len(found) < _MOST_RENAMES:
            found[old] = new
    found = {old: new for old, new in found.items() if old in speakers or not _meet_in(edits, old, new)}
    inflected = {was: now for was, now in proposed for old, new in found.items() if _inflects(was, old, now, new)}
    return inflected | found


def _inflects(was: str, old: str, now: str, new: str) -> bool:
    """Whether `was` and `now` are the names `old` and `new` with other endings, as Машу and Катю are."""
    return not re.search(f"[{UNSPACED_SCRIPTS}]", was) and all(
        form.isalpha()
        and form.startswith(name[: max(_SHORTEST_STEM, len(name) - 1)])
        and len(form) <= len(name) + _LONGEST_ENDING
        for form, name in ((was, old), (now, new))
    )


def is_ordinary_word(word: str, before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a replacement is a word such as "No" or "She", and no name.

    It is one if the chat used it `before` the edits, and does not capitalise it inside a sentence `after` them.
    """
    inside = re.compile(rf"[\w,] {re.escape(word)}\b")
    if word[0].isupper() and any(inside.search(text) for text in after):
        return False
    return any(mentions(text, word) or mentions(text, word.lower()) for text in before)


def is_gone_from(texts: Iterable[str], name: str, new: str, replaced_in: int) -> bool:
    """Whether the chat no longer uses a name. Otherwise the edits said that someone else did those things."""
    still_named = sum(mentions(replace_names(text, {new: ""}), name) for text in texts if name in text)
    return still_named <= _SHARE_MISSED * replaced_in


def mentions(text: str, name: str) -> bool:
    return replace_names(text, {name: ""}) != text


def _meet_in(edits: Sequence[tuple[str, str]], old: str, new: str) -> bool:
    """Whether messages had both names before the edit, which makes them two people. A rare one may explain a name."""
    both = sum(mentions(text, new) and mentions(replace_names(text, {new: ""}), old) for text, _ in edits)
    return both > _SHARE_MISSED * sum(mentions(text, old) for text, _ in edits)


def _replacements(old: str, new: str) -> Iterator[tuple[str, str]]:
    before, after = (_TOKEN.findall(text[:_CHARACTERS_COMPARED]) for text in (old, new))
    steps = [step for step in Levenshtein.opcodes(before, after) if step.tag != "equal"]
    for step in steps[:50]:
        # A token beside the difference may belong to the name: Pell can become Pell Marrow, and 小明 become 小红.
        for left, right in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2)):
            if left <= min(step.src_start, step.dest_start):
                was = "".join(before[step.src_start - left : step.src_end + right]).strip()
                now = "".join(after[step.dest_start - left : step.dest_end + right]).strip()
                if _is_name(was) and _is_name(now) and meaning_of(was) != meaning_of(now):
                    yield was, now


def _is_name(text: str) -> bool:
    words = text.split()
    is_letters = bool(re.fullmatch(r"[^\W\d_](?:[^\W\d_]|[ '’-](?=\w))+", text))
    return is_letters and len(words) <= _MOST_WORDS_IN_A_NAME and not (words[0][0].islower() or words[-1][0].islower())
