"""Checking that a server read the whole prompt, since several drop a part of a long one and report success.

An estimate cannot show a small loss, so the check compares the server's own counts for two prompts. It costs extra
requests, called probes, but only where a prompt is not known to fit or its count looks like a context size.
"""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from lorewright import resources
from lorewright.llm.exchange import ModelRequest, Reply, Target, TokensUsed
from lorewright.llm.failures import ModelFailure
from lorewright.llm.tokens import estimate_tokens, looks_truncated, real_count, used_by

PROBE_TOKENS = 16
"""A probe's limit on the reply, which is not read. Some APIs refuse a lower one."""

_FITS_ANY_CONTEXT = 2000
_CONTEXT_STEP = 1024
_USUAL_CONTEXTS = [2**power for power in range(11, 21)]
_PADDING = "\n" + "The end. " * 8
_MORE_ALLOWED = 1.25
"""A probe is half as long again as its prompt. Later prompts may use half of that, as tokenizers vary by text."""


@dataclass
class TruncationCheck:
    """One call, with the probes that it needs."""

    send: Callable[[ModelRequest], Awaitable[Reply]]
    target: Callable[[], Awaitable[Target]]
    knows_context: bool
    verified_tokens: int
    """The longest prompt, by `estimate_tokens`, that the server is known to read whole. The check raises it."""
    probes: list[TokensUsed] = field(default_factory=list)
    failure: ModelFailure | None = None
    """Why the reply that `ask` returned must not be used."""

    async def ask(self, question: ModelRequest) -> Reply:
        prompt, longer = question.prompt, None
        size = estimate_tokens(prompt)
        is_new_size = not self.knows_context and size > max(self.verified_tokens, _FITS_ANY_CONTEXT)
        if is_new_size and (target := await self.target()).may_cut and not target.is_direct:
            # Probes go first, so that their failure wastes no reply, and the server has the prompt in its cache.
            longer = await self._count(f"{prompt}\n{prompt[: len(prompt) // 2]}")
            if longer is None:
                await self._require_marks(question)
        reply = await self.send(question)
        try:
            await self._require_whole(question, reply, longer)
        except ModelFailure as failure:
            self.failure = failure
        else:
            if is_new_size:
                has_more_room = longer and longer > (real_count(reply) or longer) * _MORE_ALLOWED
                self.verified_tokens = int(size * _MORE_ALLOWED) if has_more_room else size
        return reply

    async def _require_whole(self, question: ModelRequest, reply: Reply, longer: int | None) -> None:
        if (counted := real_count(reply)) is None:
            return
        if looks_truncated(question.prompt, reply):
            raise _truncated(question, counted, _context_size(counted, question.max_tokens, longer))
        is_at_a_limit = _context_size(counted, question.max_tokens, longer) or _is_round(counted, question.max_tokens)
        if not (is_at_a_limit and (await self.target()).may_cut):
            return
        padded = await self._count(question.prompt + _PADDING) or 0
        # A server that cuts counts the same again, or far more if it had set the reply's tokens aside first.
        if padded == counted or padded > counted + len(_PADDING):
            raise _truncated(question, counted, _context_size(counted, question.max_tokens, padded))

    async def _count(self, prompt: str) -> int | None:
        """The tokens that the server reads of `prompt`: 0 if it reports an overflow, `None` if it does not say."""
        try:
            return real_count(await self._probe(ModelRequest(prompt, PROBE_TOKENS)))
        except ModelFailure as failure:
            if failure.problem.code == "context_overflow":
                return 0
            if failure.problem.code == "request_rejected":
                return None
            raise

    async def _require_marks(self, question: ModelRequest) -> None:
        """Without a count, have the model repeat numbers from the start and the middle, where servers cut."""
        first, second = (str(100_000 + secrets.randbelow(900_000)) for _ in range(2))
        middle = len(question.prompt) // 2
        start, end = question.prompt[:middle], question.prompt[middle:]
        quiz = f"CHECK {first}\n{start}\nCHECK {second}\n{end}\n\n{resources.prompt('parts/check_numbers')}"
        answer = await self._probe(ModelRequest(quiz, question.max_tokens, spare_tokens=question.spare_tokens))
        if first not in answer.text or second not in answer.text:
            raise ModelFailure(
                "prompt_truncated",
                "The server reports neither its context size nor what it read, and the model could not repeat the "
                f"start and the middle of a prompt of about {estimate_tokens(question.prompt)} tokens.",
                hint="Enter the profile's “Context size in tokens”, or give the model a larger context.",
            )

    async def _probe(self, request: ModelRequest) -> Reply:
        try:
            reply = await self.send(request)
        except ModelFailure as failure:
            if failure.paid_for:
                self.probes.append(used_by(request.prompt, failure.paid_for))
                failure.paid_for = None  # or it would be charged again, as the call itself
            raise
        self.probes.append(used_by(request.prompt, reply))
        return reply


def _is_round(counted: int, reply_tokens: int) -> bool:
    """Whether the count is a usual context size, by itself or together with the reply's limit."""
    sizes = counted, counted + reply_tokens
    return counted > _CONTEXT_STEP - 5 and any(-4 <= size - usual <= 2 for size in sizes for usual in _USUAL_CONTEXTS)


def _context_size(counted: int, reply_tokens: int, probed: int | None) -> int | None:
    """The context size at which the call and a longer probe were both cut, if their counts agree on one."""
    if probed == counted:  # newer builds of Ollama keep half of the context, and two tokens
        return (counted - 2) * 2 if counted % (_CONTEXT_STEP // 2) == 2 else counted
    if probed and abs(counted + reply_tokens - probed - PROBE_TOKENS) <= 2:  # KoboldCpp keeps what the reply leaves
        return counted + reply_tokens
    return None


def _truncated(question: ModelRequest, counted: int, context_tokens: int | None) -> ModelFailure:
    sizes = f"{counted} tokens of a prompt of about {estimate_tokens(question.prompt)}"
    message = f"The server read only {sizes}, so its reply was not used."
    return ModelFailure("prompt_truncated", message, context_tokens=context_tokens)
