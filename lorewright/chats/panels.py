"""Status panels: the block of health, mood or place that some cards add to every reply.

One message cannot tell a panel from a letter or a signpost. So a chat learns the labels that recur in its replies, and
lines with those labels are not story.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Set
from itertools import groupby
from typing import NamedTuple

REPLIES_COMPARED = 10
MOST_LABELS = 200
_FEWEST_REPEATS = 3
_MOST_LINES = 20_000
"""A longer reply is not searched for panels, which would take seconds."""
_LONGEST_LINE, _LONGEST_LABEL, _MOST_LABEL_WORDS, _MOST_VALUE_WORDS = 2000, 40, 4, 5

_LABEL = re.compile(
    r"(?:^|[|,;•·{\[(｜，；／】])[^\w|,;:：]{0,40}+([^\W_][^|,;:：=＝{}\[\]()\n.!?…]{0,80}+)[\])]?\s*+[:：=＝](?!//)"
)
_ICON = re.compile(r"(?:^|[|｜])[\s\[`*>-]*+([\u2190-\u24ff\u25a0-\u2bff\U0001f000-\U0001faff])")
_TABLE_ROW = re.compile(r"\|([^|]+)\|(.*)")
_BRACKETED = r"\[[^\[\]|\n]*+\|[^\[\]\n]*+\]"
_BESIDE_STORY = re.compile(rf"^({_BRACKETED}) +(?=\S)|(?<=\S) ({_BRACKETED})$", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?…。！？][\s\"”’」』*_)]*+$|[\"”」』]$")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_NUMBER = re.compile(r"\W*+\d[\W\d]*+")
_QUANTITY = re.compile(r"\W*+\d[\W\d]*+(?:\w++\W*+){0,2}(?:(?<=[(（]).*)?")
_SENTENCE_IN_JSON = re.compile(r'[.!?…。！？]"')


class _Field(NamedTuple):
    """One line that could be part of a panel."""

    labels: list[str]
    value: str | None
    """`None` for a bare line, such as a heading."""
    is_speech: bool = False
    is_data: bool = False
    """Whether its form shows it to be no dialogue: a number, a table's row, JSON, or several labels in a line."""


_FieldLines = dict[int, _Field | None]
"""Consecutive lines by their numbers. Each is a field, or `None` if it has no words."""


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
    """The labels that several of any few consecutive replies have, mostly as a field and only once each.

    Dialogue has labels too. So a block must also hold data, or a value that stays the same from reply to reply.
    """
    window: deque[tuple[Counter[str], set[tuple[str, ...]]]] = deque(maxlen=REPLIES_COMPARED)
    found: set[str] = set()
    for reply in replies:
        lines = _lines_of(reply)
        runs = list(_runs_in(lines))
        votes = _votes(runs, lines)
        window.append((votes, {state for run in runs for state in _states_in(run)}))
        for run in runs:
            has_data = any(field.is_data if field else _NUMBER.fullmatch(lines[at]) for at, field in run.items())
            repeats = (sum(state in states for _, states in window) for state in _states_in(run))
            if has_data or any(times >= _FEWEST_REPEATS for times in repeats):
                labels = {label for field in run.values() if field for label in field.labels}
                found.update(label for label in labels if sum(each[label] for each, _ in window) >= _FEWEST_REPEATS)
    return found - {_as_label(name) for name in speakers}


def _states_in(run: _FieldLines) -> set[tuple[str, ...]]:
    return {(*field.labels, field.value) for field in run.values() if field and field.value and not field.is_speech}


def _votes(runs: list[_FieldLines], lines: list[str]) -> Counter[str]:
    """For each label of a reply, 1 if it is used as a panel's, and -1 if as a speaker's."""
    times = Counter(label for run in runs for field in run.values() if field for label in field.labels)
    votes = Counter[str]()
    for run in runs:
        fields = {at: field for at, field in run.items() if field}
        if sum(len(field.labels) for field in fields.values()) < 2 and not any(map(_is_gauge, fields.values())):
            continue
        plain = [at for at, field in fields.items() if not field.is_speech and field.value is not None]
        is_mostly_plain = 2 * len(plain) >= sum(field.value is not None for field in fields.values())
        for at, field in fields.items():
            # A sentence such as `Thoughts: …` belongs to the panel that it is in, or whose list of fields it goes on.
            above = fields.get(at - 1)
            goes_on = above is not None and len(above.labels) == 1 and not lines[at - 1].endswith("]")
            is_inside = is_mostly_plain and bool(plain) and (goes_on or plain[0] < at < plain[-1])
            for label in field.labels:
                is_repeated = times[label] > 1 and (field.is_speech or _ends_like_a_sentence(field))
                is_dialogue = is_repeated or (field.is_speech and not is_inside)
                votes[label] = min(votes.get(label, 1), -1 if is_dialogue else 1)
    return votes


def split_panels(text: str, labels: Set[str]) -> tuple[str, str]:
    """Return a reply's story, and its panels."""
    if not labels:
        return text, ""
    lines = _lines_of(text)
    in_panel = {at: run[at] for run in _runs_in(lines) for at in _panel_in(run, lines, labels)}
    if all(at in in_panel or not line.strip() for at, line in enumerate(lines)):
        # A reply that is all fields tells its story in those that hold sentences.
        in_panel = {
            at: field
            for at, field in in_panel.items()
            if not (field and (field.is_speech or _SENTENCE_IN_JSON.search(lines[at])))
        }
    if not in_panel:
        return text, ""
    story, panel = ("\n".join(line for at, line in enumerate(lines) if (at in in_panel) is x) for x in (False, True))
    return re.sub(r"\n{3,}", "\n\n", story).strip(), panel.strip()


def _lines_of(text: str) -> list[str]:
    """A `[Time: … | Place: …]` that shares its line with the story counts as a line of its own."""
    return _BESIDE_STORY.sub(lambda part: f"{part[1]}\n" if part[1] else f"\n{part[2]}", text).split("\n")


def _runs_in(lines: list[str]) -> Iterator[_FieldLines]:
    if len(lines) > _MOST_LINES:
        return
    fields = [_field_in(line) for line in lines]
    for at, line in enumerate(lines[:-2]):
        # A table with one row of values has its labels in its heading.
        is_heading = line.startswith("|") and lines[at + 1].startswith(("|-", "|:", "| -", "| :"))
        if is_heading and not "".join(lines[at + 3 : at + 4]).startswith("|"):
            fields[at] = _Field([label for cell in line.split("|") if (label := _as_label(cell))], line, is_data=True)
    for is_run, numbers in groupby(range(len(lines)), lambda at: bool(fields[at]) or _is_frame(lines[at])):
        if is_run:
            yield {at: fields[at] for at in numbers}


def _panel_in(run: _FieldLines, lines: list[str], labels: Set[str]) -> set[int]:
    """The lines of a run that are a panel: those with known labels, and their values, items and frames."""
    known = {at: field for at, field in run.items() if field and not labels.isdisjoint(field.labels)}
    distinct = {label for field in known.values() for label in field.labels if label in labels}
    if len(distinct) < 2 and not any(map(_is_gauge, known.values())):
        return set()
    panel = set(known)
    for step in (1, -1):
        for at in list(run)[::step]:
            if at - step not in panel:
                continue
            field, above = run[at], known.get(at - 1)
            is_value = above is not None and above.value is None and at - 2 in panel
            is_listed = step == 1 and lines[at - 1].endswith((",", "["))
            is_item = is_listed or lines[at].startswith((" ", "\t", "- ")) or (at - 1 in known and at + 1 in known)
            touches = bool(lines[at - step].strip())
            if field is None or (touches and not field.is_speech and (field.is_data or is_value or is_item)):
                panel.add(at)
    return panel


def _field_in(line: str) -> _Field | None:
    if len(line) > _LONGEST_LINE or not (line := line.strip()):
        return None
    if row := _TABLE_ROW.fullmatch(line):
        return _Field([label] if (label := _as_label(row[1])) else [], row[2], is_data=True)
    icons = _ICON.findall(line)
    if (first := _LABEL.match(line)) and _as_label(first[1]):
        labels = [label for match in _LABEL.finditer(line) if (label := _as_label(match[1]))] + icons[1:]
        value, is_json = line[first.end() :], first[1].rstrip().endswith('"')
        is_speech = not is_json and _reads_as_speech(value)
        is_data = is_json or len(labels) > 1 or bool(_QUANTITY.fullmatch(value))
        return _Field(labels, value, is_speech, is_data and not is_speech)
    if ends_a_sentence(line.strip('"')):
        return None
    if _ICON.match(line):
        is_data = len(icons) > 1 or bool(_NUMBER.fullmatch(line))
        return _Field(icons, line, not is_data and len(line.split()) > _MOST_VALUE_WORDS, is_data)
    # A quoted phrase is speech or an item of a JSON list, and in neither case a label.
    label, has_number = _as_label(line), any(map(str.isdigit, line))
    return _Field([] if line.startswith('"') else [label], None, is_data=has_number) if label else None


def _as_label(text: str) -> str:
    """Without case, digits and decoration, so that `**Day 3**` and `Day 4` are one label."""
    words = _NOT_LETTERS.sub(" ", text).casefold().split() if len(text) <= 2 * _LONGEST_LABEL else []
    return label if len(words) <= _MOST_LABEL_WORDS and len(label := " ".join(words)) <= _LONGEST_LABEL else ""


def _is_gauge(field: _Field) -> bool:
    """Whether the line is a label with a number, which is a panel even on its own."""
    return bool(field.value and _NUMBER.fullmatch(field.value))


def _ends_like_a_sentence(field: _Field) -> bool:
    return bool(field.value and field.value.rstrip().endswith("."))


def _is_frame(line: str) -> bool:
    """Whether the line has no words: it is blank, a rule, a bracket, a number or a code fence."""
    return not re.search(r"[^\W\d_]", line) or bool(re.fullmatch(r"\s*```\w*\s*", line))
