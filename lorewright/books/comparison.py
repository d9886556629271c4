"""What differs between two versions of an entry."""

import re
from typing import Any, Literal

from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from lorewright.books.entry_fields import content_of
from lorewright.jsontext import JsonObject

_WORD_OR_SIGN = re.compile(r"[\u3040-\u9fff]|\w+|\s+|.")
_SENTENCE_BREAK = re.compile(r"(?=\n)|(?<=[.!?])(?= )|(?<=[。！？])")


class Piece(BaseModel):
    op: Literal["same", "removed", "added"]
    text: str


class FieldChange(BaseModel):
    before: Any
    after: Any


class Comparison(BaseModel):
    content: list[Piece]
    fields: dict[str, FieldChange]


def compare(old: JsonObject, new: JsonObject) -> Comparison:
    changed = [key for key in old | new if key != "content" and old.get(key) != new.get(key)]
    return Comparison(
        content=compare_text(content_of(old), content_of(new)),
        fields={key: FieldChange(before=old.get(key), after=new.get(key)) for key in changed},
    )


def compare_text(old: str, new: str) -> list[Piece]:
    before, after = _WORD_OR_SIGN.findall(old), _WORD_OR_SIGN.findall(new)
    pieces = []
    for step in Levenshtein.opcodes(before, after):
        if removed := "".join(before[step.src_start : step.src_end]):
            pieces.append(Piece(op="same" if step.tag == "equal" else "removed", text=removed))
        if step.tag != "equal" and (added := "".join(after[step.dest_start : step.dest_end])):
            pieces.append(Piece(op="added", text=added))
    return pieces


def merge_text(base: str, ours: str, users: str) -> str | None:
    """Merge two changes of `base` by lines and sentences. Returns `None` if both changed the same one differently."""
    old = _sentences(base)
    changes = dict.fromkeys([*_changes(old, _sentences(ours)), *_changes(old, _sentences(users))])
    merged: list[str] = []
    done = 0
    for start, end, text in sorted(changes, key=lambda change: change[:2]):
        if start < done:
            return None
        merged += [*old[done:start], text]
        done = end
    return "".join([*merged, *old[done:]]).removeprefix("\n")


def _sentences(text: str) -> list[str]:
    """Split a text so that each piece begins with its separator. Adding a line then changes no other piece."""
    return list(filter(None, _SENTENCE_BREAK.split(f"\n{text}")))


def _changes(old: list[str], new: list[str]) -> list[tuple[int, int, str]]:
    """Return each changed range of `old` with its new text. A replacement is listed sentence by sentence."""
    changes = []
    for op in Levenshtein.opcodes(old, new):
        texts = new[op.dest_start : op.dest_end]
        if op.tag == "replace":
            changes += [(at, at + 1, text) for at, text in enumerate(texts, op.src_start)]
        elif op.tag != "equal":
            changes.append((op.src_start, op.src_end, "".join(texts)))
    return changes
