"""A stretch of the chat as a model reads it, and the prompt that asks for its summary."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lorewright.books.trackers.macros import expand
from lorewright.chats.messages import Line, Message
from lorewright.lazy import cached_property
from lorewright.living.folds.layout import Fold
from lorewright.living.folds.settings import FoldPreset
from lorewright.text.sections import assemble


@dataclass(frozen=True)
class FoldPassage:
    messages: Sequence[Message]
    parts: Sequence[Fold]
    """The folds whose text is read in place of their messages."""
    originals: Sequence[Line] = ()
    """The messages to read instead, if the passage is one summary that carries its originals."""

    @cached_property
    def read(self) -> dict[int, str | None]:
        """The hashes by message id. A hidden message has none, unless one of the parts has read it."""
        by_parts = {id_ for part in self.parts for id_, hash_ in part.read.items() if hash_}
        return {m.id: m.hash if m.readable or m.id in by_parts else None for m in self.messages}

    @property
    def hidden_skipped(self) -> int:
        return sum(message.is_story and not self.read[message.id] for message in self.messages)

    @cached_property
    def turns(self) -> list[str]:
        if self.originals and any(self.read.values()):
            return [_turn(line) for line in self.originals if line.is_story and not line.hidden]
        folded = {id_ for part in self.parts for id_ in part.read}
        turns = {m.position: _turn(m) for m in self.messages if m.readable and m.id not in folded}
        turns |= {part.span.start: f"Summary: {part.text}" for part in self.parts}
        return [turn for _, turn in sorted(turns.items())]


def _turn(line: Line) -> str:
    return f"{line.speaker}: {line.text}"


def summary_prompt(
    preset: FoldPreset, names: Mapping[str, str], rule: str, history: Iterable[str], passage: Iterable[str]
) -> str:
    """Build the prompt. Macros are expanded in the preset's parts, and never in the story."""
    return assemble(
        expand(preset.opening, names),
        rule,
        _between(expand(preset.history_start, names), history, expand(preset.history_end, names)),
        expand(preset.middle, names),
        _between(expand(preset.passage_start, names), passage, expand(preset.passage_end, names)),
        expand(preset.closing, names),
    )


def without_markers(text: str, preset: FoldPreset) -> str:
    """Remove the passage's tags, which a small model may copy into its answer."""
    for marker in (preset.passage_start, preset.passage_end):
        text = text.replace(marker, "") if _is_tag(marker) else text
    return text


def _between(start: str, turns: Iterable[str], end: str) -> str:
    if not (story := assemble(*turns)):
        return ""
    if _is_tag(end):  # so that the story cannot close it
        story = re.sub(f"<(?={re.escape(end.strip()[1:])})", "&lt;", story, flags=re.IGNORECASE)
    return "\n".join(part for part in (start, story, end) if part)


def _is_tag(marker: str) -> bool:
    return re.fullmatch(r"\s*<.+>\s*", marker) is not None
