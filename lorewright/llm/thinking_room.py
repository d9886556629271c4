"""Extra room in a reply's limit for a model that thinks, since its thinking counts against that limit."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from lorewright.llm import silence
from lorewright.llm.exchange import ModelRequest, Reply
from lorewright.llm.failures import ModelFailure

MOST_TOKENS = 32_000
_FEWEST_WORTH_ASKING_FOR = 1000


def room_for(longest_thinking: int | None) -> int:
    return min(2 * (longest_thinking or 0), MOST_TOKENS)


def used_by(question: ModelRequest, reply: Reply) -> int:
    """The tokens spent on thinking. A reply that was cut off before its first word spent them all."""
    is_all_hidden = reply.finish == "cut_off" and not reply.text.strip()
    return reply.reasoning_tokens or (question.max_tokens if is_all_hidden else 0)


async def within_the_models_limit(ask: Callable[[ModelRequest], Awaitable[Reply]], question: ModelRequest) -> Reply:
    """Ask, and halve the extra room for as long as the server refuses that many tokens. A refusal is free."""
    while True:
        silence.restart(writing=False)
        try:
            return await ask(question)
        except ModelFailure as failure:
            is_too_much = failure.limit_too_high or failure.problem.code == "context_overflow"
            if failure.paid_for or not (is_too_much and question.spare_tokens):
                raise
        spare = question.spare_tokens // 2 if question.spare_tokens >= 2 * _FEWEST_WORTH_ASKING_FOR else 0
        question = replace(question, max_tokens=question.max_tokens - question.spare_tokens + spare, spare_tokens=spare)
