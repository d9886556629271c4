"""KoboldCpp. It drops the start of a prompt that does not fit, and keeps generating after a disconnect.

The usual address is `http://127.0.0.1:5001`. The prompt is counted first, against `/api/extra/true_max_context_length`.
A cancel aborts by the call's own `genkey`, so it never stops your chat. The server is asked every 15 seconds whether it
is still writing.
"""

import asyncio
import secrets
from contextlib import suppress

from lorewright.jsontext import as_index, objects_in
from lorewright.llm import silence
from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import chat_completions as chat
from lorewright.llm.providers.server import Server, fields_set, never_cuts
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.transport import Transport
from lorewright.text.strings import well_formed

_TEMPLATE_TOKENS = 64
_SHORTEST_USEFUL_REPLY = 256
_ABORT_SECONDS = 3
_LONGEST_BETWEEN_CHECKS = 15
_CONCESSIONS = (*chat.PLAIN_FIELDS, chat.BOUNDS, chat.NO_SCHEMA)  # never `json_object`, which here forces an array

target = never_cuts


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    server = _server(transport, profile)
    size = await context_size(transport, profile) or profile.context_tokens
    # It sets the whole of max_tokens aside first, and cuts the prompt to what is left.
    room = min(question.max_tokens, size - await _count(server, question.prompt)) if size else question.max_tokens
    if room < min(question.max_tokens, _SHORTEST_USEFUL_REPLY):
        raise _overflow(size)
    own_key = f"LW{secrets.token_hex(6)}"  # an abort without one could stop the user's own chat
    body = chat.request(profile, question) | fields_set(max_tokens=room, max_context_length=size, genkey=own_key)
    following = asyncio.create_task(_follow_progress(server, own_key))
    try:
        reply = await server.ask("/v1/chat/completions", body, _CONCESSIONS, question, rejected)
    except asyncio.CancelledError:
        with suppress(ModelFailure, TimeoutError):
            await asyncio.wait_for(server.send("/api/extra/abort", {"genkey": own_key}), _ABORT_SECONDS)
        raise
    finally:
        following.cancel()
    if reply.finish == "cut_off" and room < question.max_tokens:
        raise _overflow(size, reply)
    return reply


async def models(transport: Transport, profile: Profile) -> list[Model]:
    listed = await _server(transport, profile).read("/v1/models")
    return [chat.model_in(one) for one in objects_in(listed.get("data"))]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    told = await _server(transport, profile).read_optional("/api/extra/true_max_context_length")
    return as_index(told.get("value")) or None


async def reach(transport: Transport, profile: Profile) -> None:
    await _server(transport, profile).send("/v1/models")


async def _follow_progress(server: Server, own_key: str) -> None:
    """The call is not streamed, so ask what has been written, or a slow model would seem silent."""
    written = ""
    while True:
        await asyncio.sleep(min(_LONGEST_BETWEEN_CHECKS, server.profile.timeout_seconds / 4))
        with suppress(ModelFailure):
            # Reading an answer that has text in it would itself count as progress, so this has a timeout of its own.
            async with silence.limited_to(_LONGEST_BETWEEN_CHECKS):
                told = await server.read_optional("/api/extra/generate/check", {"genkey": own_key})
            so_far = "".join(well_formed(one.get("text")) for one in objects_in(told.get("results")))
            if len(so_far) > len(written):
                written = so_far
                silence.restart(writing=True)


async def _count(server: Server, prompt: str) -> int:
    told = await server.read_optional("/api/extra/tokencount", {"prompt": prompt})
    return (as_index(told.get("value")) or estimate_tokens(prompt, scale=1.2)) + _TEMPLATE_TOKENS


def _overflow(size: int | None, paid_for: Reply | None = None) -> ModelFailure:
    message = f"The prompt leaves too little of KoboldCpp's context of {size} tokens for a reply."
    return ModelFailure("context_overflow", message, context_tokens=size, paid_for=paid_for)


def _server(transport: Transport, profile: Profile) -> Server:
    return Server.with_bearer(transport, profile, profile.host)
