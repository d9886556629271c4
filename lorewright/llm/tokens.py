"""Token estimates for when the model's own tokenizer is not available."""

import math
import re

from lorewright.llm.exchange import Reply, TokensUsed
from lorewright.llm.failures import ModelFailure

_CJK = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_RUN = re.compile(r"(\W)\1+")
_SHORTEST_SAMPLE = 200
_BELIEVABLE_SCALES = (0.25, 3.0)
_WEIGHT_OF_A_SAMPLE = 0.3
_SMALLEST_CONTEXT = 200
_MOST_CHARACTERS_IN_A_TOKEN = 7


def estimate_tokens(text: str, scale: float = 1.0) -> int:
    """About four ASCII characters make a token; an accented or Cyrillic letter is half of one, a CJK sign a whole.

    `scale` is what `calibrated` has learnt about one model's tokenizer.
    """
    extra_bytes = len(text.encode("utf-8", "replace")) - len(text)
    ascii_characters = len(text.encode("ascii", "ignore"))
    return math.ceil((ascii_characters / 3.8 + extra_bytes / 2) * scale)


def used_by(prompt: str, reply: Reply, scale: float = 1.0) -> TokensUsed:
    """The tokens that a call used, as the server counted them, or else estimated."""
    read = reply.prompt_tokens or estimate_tokens(prompt, scale)
    return TokensUsed(
        read, min(reply.cached_tokens or 0, read), reply.completion_tokens or estimate_tokens(reply.text, scale)
    )


def calibrated(scale: float | None, prompt: str, reply: Reply) -> float | None:
    """The scale after one more reply. Short prompts, which are mostly template, and implausible counts are ignored."""
    estimate = estimate_tokens(prompt)
    if not (reply.prompt_tokens and reply.counts_whole_prompt) or estimate < _SHORTEST_SAMPLE:
        return scale
    seen = reply.prompt_tokens / estimate
    if looks_truncated(prompt, reply) or not _BELIEVABLE_SCALES[0] <= seen <= _BELIEVABLE_SCALES[1]:
        return scale
    return seen if scale is None else scale + (seen - scale) * _WEIGHT_OF_A_SAMPLE


def fewest_tokens(text: str) -> int:
    """A lower bound for any tokenizer. Tokenizers differ little on English, but threefold on Thai or Hindi."""
    text = _RUN.sub(r"\1", text)  # a ruler or an indent can be one token
    signs = len(_CJK.findall(text))
    return int(signs * 0.4 + (len(text) - signs) / _MOST_CHARACTERS_IN_A_TOKEN)


def real_count(reply: Reply) -> int | None:
    """The prompt tokens that the server read, if it says. A count below any real context size may be made up."""
    counted = reply.prompt_tokens or 0
    return counted if reply.counts_whole_prompt and counted >= _SMALLEST_CONTEXT else None


def looks_truncated(prompt: str, reply: Reply) -> bool:
    """Whether the server counted so few tokens that it cannot have read all of `prompt`."""
    counted = real_count(reply)
    if counted is None or (prompt.isascii() and counted >= len(prompt) / _MOST_CHARACTERS_IN_A_TOKEN):
        return False  # the usual case, which needs no search through the prompt
    return counted < fewest_tokens(prompt)


def require_room(reply: Reply, context_tokens: int | None) -> None:
    """Fail if the call filled the context, since it then lost the start of its prompt or the end of its reply."""
    if context_tokens and (reply.prompt_tokens or 0) + (reply.completion_tokens or 0) >= context_tokens:
        message = f"The prompt and the reply filled the model's context of {context_tokens} tokens."
        raise ModelFailure("context_overflow", message, context_tokens=context_tokens, paid_for=reply)
