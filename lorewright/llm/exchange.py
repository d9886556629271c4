"""What goes to a model and what comes back, whichever provider carries it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lorewright.jsontext import JsonObject

Finish = Literal["complete", "cut_off", "refused", "blocked"]


@dataclass(frozen=True)
class ModelRequest:
    prompt: str
    max_tokens: int
    schema: JsonObject | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish = "complete"
    prompt_tokens: int | None = None
    """Cached ones included, even where the provider counts them apart."""
    completion_tokens: int | None = None
    """Reasoning included, because it is paid for."""
    cached_tokens: int | None = None
    counts_whole_prompt: bool = True
    """False if the server may have left out of `prompt_tokens`, without saying so, what it had cached."""


class TokensUsed(NamedTuple):
    """What one call is charged for."""

    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Model:
    """One that a server offers."""

    id: str
    context_tokens: int | None = None
