"""What goes to a model and what comes back, whichever provider carries it."""

from dataclasses import dataclass
from typing import Literal

from lorewright.jsontext import JsonObject

Finish = Literal["complete", "cut_off", "refused", "blocked"]


@dataclass(frozen=True)
class Question:
    prompt: str
    max_tokens: int
    schema: JsonObject | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish = "complete"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
