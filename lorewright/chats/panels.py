"""Status panels: the block of health, mood or place that some cards add to every reply.

One message cannot tell a panel from a letter or a signpost. So a chat learns the labels that recur in its replies, and
lines with those labels are not story.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Set
from typing import NamedTuple

REPLIES_COMPARED = 10
MOST_LABELS = 200
_FEWEST_REPEATS = 3
_LONGEST_LINE, _LONGEST_LABEL, _MOST_LABEL_WORDS, _MOST_VALUE_WORDS = 2000, 40, 4, 5

_LABEL = re.compile(r"(?:^|[|,;•·{\[(｜，；】])[^\w|,;:：]*+([^\W_][^|,;:：{}\[\]()\n.!?…]*+)[\])]?\s*[:：=＝](?!//)")
_TABLE_ROW = re.compile(r"\s*\|([^|]+)\|(.*)")
_SENTENCE_END = re.compile(r"[.!?…。！？][\s\"”’」』*_)]*$|[\"”」』]$")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")


class _Field(NamedTuple):
    """One line that could be part of a panel."""

    labels: list[str]
    value: str | None
    """`None` for a bare line, such as a heading."""
    is_speech: bool


def ends_a_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text))


def _reads_as_speech(value: str) -> bool:
    """Whether the text after `Name:` is a line of dialogue or narration, rather than a field's value."""
    value = value.strip(" *_")
    is_brief = len(value.split()) <= _MOST_VALUE_WORDS and value.endswith(".") and not value.endswith("..")
    return value[:1] in tuple('"“「『') or (ends_a_sentence(value) and not is_brief)


def may_hold_panel(text: str, known_labels: Set[str]) -> bool:
    """Whether the text has a line that could teach a new label."""
    return any((field := _field_in(line)) and not set(field.labels) <= known_labels for line in text.split("\n"))


def recurring_labels(replies: Iterable[str], speakers: Collection[str]) -> set[str]:
    """The labels that several of any few consecutive replies have, mostly as a field and only once each."""
    window: deque[Counter[str]] = deque(maxlen=REPLIES_COMPARED)
    found: set[str] = set()
    for reply in replies:
        fields = [field for line in reply.split("\n") if (field := _field_in(line))]
        times = Counter(label for field in fields for label in field.labels)
        votes = Counter[str]()
        for field in fields if len(times) > 1 or any(_is_gauge(field) for field in fields) else ():
            for label in field.labels:
                is_dialogue = field.is_speech or (times[label] > 1 and _ends_like_a_sentence(field))
                votes[label] = min(votes.get(label, 1), -1 if is_dialogue else 1)
        window.append(votes)
        found.update(label for label in votes if sum(each[label] for each in window) >= _FEWEST_REPEATS)
    return found - {_as_label(name) for name in speakers}


def split_panels(text: str, labels: Set[str]) -> tuple[str, str]:
    """Return a reply's story, and its panels."""
    if not labels:
        return text, ""
    lines = text.split("\n")
    fields = [_field_in(line) for line in lines]
    in_panel: set[int] = set()
    run: list[int] = []
    for at in range(len(lines) + 1):
        if at < len(lines) and (fields[at] or _is_frame(lines[at])):
            run.append(at)
        elif run:
            in_panel.update(_panel_in(run, lines, fields, labels))
            run = []
    if not in_panel:
        return text, ""
    story, panel = ("\n".join(line for at, line in enumerate(lines) if (at in in_panel) is x) for x in (False, True))
    return re.sub(r"\n{3,}", "\n\n", story).strip(), panel.strip()


def _panel_in(run: list[int], lines: list[str], fields: list[_Field | None], labels: Set[str]) -> range:
    """The part of a run of field-like lines that is a panel: its known labels, and what is attached to them."""
    known = {at: field for at in run if (field := fields[at]) and not labels.isdisjoint(field.labels)}
    distinct = {label for field in known.values() for label in field.labels if label in labels}
    if len(distinct) < 2 and not any(map(_is_gauge, known.values())):
        return range(0)
    start, end = min(known), max(known)
    if known[end].value is None and end < run[-1] and lines[end + 1].strip() and end > start + 1:
        end += 1  # the value of a label that stands on a line of its own

    def is_attached(at: int, neighbour: int) -> bool:
        field = fields[at]
        return _is_frame(lines[at]) or bool(field and field.value is not None and lines[neighbour].strip())

    while start > run[0] and is_attached(start - 1, start):
        start -= 1
    while end < run[-1] and is_attached(end + 1, end):
        end += 1
    return range(start, end + 1)


def _field_in(line: str) -> _Field | None:
    if len(line) > _LONGEST_LINE or not (line := line.strip()):
        return None
    if row := _TABLE_ROW.fullmatch(line):
        return _Field([label], row[2], False) if (label := _as_label(row[1])) else None
    if (first := _LABEL.match(line)) and _as_label(first[1]):
        labels = [label for match in _LABEL.finditer(line) if (label := _as_label(match[1]))]
        value, is_json = line[first.end() :], first[1].rstrip().endswith('"')
        return _Field(labels, value, not is_json and _reads_as_speech(value))
    label = "" if ends_a_sentence(line) else _as_label(line) or _icon_of(line)
    return _Field([label], None, False) if label else None


def _as_label(text: str) -> str:
    """Without case, digits and decoration, so that `**Day 3**` and `Day 4` are one label."""
    words = _NOT_LETTERS.sub(" ", text).casefold().split() if len(text) <= 2 * _LONGEST_LABEL else []
    return label if len(words) <= _MOST_LABEL_WORDS and len(label := " ".join(words)) <= _LONGEST_LABEL else ""


def _icon_of(line: str) -> str:
    """The emoji that labels a number, as in `❤ 90`."""
    return line[0] if line[0] > "\u2100" and _NUMBER.fullmatch(line) else ""


def _is_gauge(field: _Field) -> bool:
    """Whether the line is a label with a number, which is a panel even on its own."""
    return bool(field.value and _NUMBER.fullmatch(field.value))


def _ends_like_a_sentence(field: _Field) -> bool:
    return bool(field.value and field.value.rstrip().endswith("."))


def _is_frame(line: str) -> bool:
    """Whether the line has no words: it is blank, a rule, a bracket, a number or a code fence."""
    return not re.search(r"[^\W\d_]", line) or bool(re.fullmatch(r"\s*```\w*\s*", line))
