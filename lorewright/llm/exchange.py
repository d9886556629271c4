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
    spare_tokens: int = 0
    """The part of `max_tokens` that is more than usual. It is given up if the model cannot write that much."""


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish = "complete"
    prompt_tokens: int | None = None
    """Prompt tokens, including cached ones even where the provider counts those separately."""
    completion_tokens: int | None = None
    """Reply tokens, including reasoning, because it is paid for."""
    cached_tokens: int | None = None
    counts_whole_prompt: bool = True
    """False if the server may have left out of `prompt_tokens`, without saying so, what it had cached."""
    reasoning_tokens: int = 0
    """The part of the reply's tokens that went to thinking, as the server counted it or else estimated."""
    answered_in_reasoning: bool = False
    """Whether the text is blank and the thinking is one JSON object."""
    fingerprint: str = ""
    """OpenAI's `system_fingerprint`, by which some compatible servers name themselves."""


class TokensUsed(NamedTuple):
    """The tokens that one call is charged for."""

    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Model:
    """A model that a server offers."""

    id: str
    context_tokens: int | None = None


@dataclass(frozen=True)
class Target:
    """What a profile's calls reach at present."""

    name: str | None = None
    """It changes when another model stands behind the profile. It is `None` if the profile itself fixes the model."""
    may_cut: bool = False
    """Whether the server may drop a part of a long prompt without saying so."""
    is_direct: bool = False
    """Whether Lorewright talks to the server itself, and so has already asked it for its size in every known way."""
