"""What differs between two versions of an entry."""

import re
from typing import Any, Literal

from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from lorewright.books.entry_fields import content_of
from lorewright.jsontext import JsonObject

_WORD_OR_SIGN = re.compile(r"[\u3040-\u9fff]|\w+|\s+|.")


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
