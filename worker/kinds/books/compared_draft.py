"""The draft of an entry's new text, with what its reviewer needs in order to judge it."""

from typing import Any

from pydantic import BaseModel

from lorewright.books.compaction import losses
from lorewright.books.entry_fields import NonBlank, content_of, keywords_of
from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.llm.tokens import estimate_tokens
from worker.engine.kind import Request


class ComparedDraft(BaseModel, extra="forbid"):
    """Only `content` is saved. The other fields are informational: send them back unchanged, or leave them out."""

    content: NonBlank
    before: str
    tokens_before: int
    tokens_after: int
    warnings: list[Problem]


def cast_names(request: Request[Any]) -> list[str]:
    names = request.chat.names
    return [names["char"], names["user"]]


def compared(entry: JsonObject, content: str, cast: list[str]) -> JsonObject:
    """The fields of a `ComparedDraft` that would put `content` into `entry`."""
    before = content_of(entry)
    return {
        "content": content,
        "before": before,
        "tokens_before": estimate_tokens(before),
        "tokens_after": estimate_tokens(content),
        "warnings": losses(before, content, [*cast, *keywords_of(entry)]),
    }
