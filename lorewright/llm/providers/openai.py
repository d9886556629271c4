"""OpenAI, and the many servers that copy it: llama.cpp, vLLM, LM Studio, DeepSeek and others.

The usual address is `https://api.openai.com/v1`. A strict schema goes in `response_format`. The context size comes from
the model list, `/props`, `/api/v0/models` or `/api/ps`, or else from an overflow's message. Ollama's size cannot be set
this way, so prefer the `ollama` provider for it.
"""

import re
from contextlib import suppress

from lorewright.jsontext import JsonObject, as_index, object_at, objects_in
from lorewright.llm.exchange import Model, ModelRequest, Reply, Target
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import chat_completions as chat
from lorewright.llm.providers import ollama
from lorewright.llm.providers.server import Server
from lorewright.llm.tokens import require_room
from lorewright.llm.transport import Transport

_CONCESSIONS = (*chat.PLAIN_FIELDS, chat.BOUNDS, chat.ANY_JSON, chat.NO_SCHEMA, *chat.STREAMING)
# These report no context size, but refuse a prompt that is too long.
_NEVER_CUT = re.compile(r"https://(api\.openai\.com|api\.deepseek\.com|[\w-]+\.openai\.azure\.com)(/|$)")


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    body = chat.request(profile, question) | chat.STREAMED
    reply = await _server(transport, profile).ask("/chat/completions", body, _CONCESSIONS, question, rejected)
    await require_free_context(transport, profile, question, reply)
    return reply


async def require_free_context(transport: Transport, profile: Profile, question: ModelRequest, reply: Reply) -> None:
    """A full context looks like the output cap on llama.cpp, and like success on Ollama's copy of this API."""
    stopped_early = reply.finish == "cut_off" and (reply.completion_tokens or 0) < question.max_tokens
    size = None
    with suppress(ModelFailure):
        if reply.fingerprint == "fp_ollama":
            size = await ollama.loaded_size(_own_api(transport, profile))
        elif stopped_early:
            size = await context_size(transport, profile)
    require_room(reply, size)


async def models(transport: Transport, profile: Profile) -> list[Model]:
    return [chat.model_in(listed) for listed in await _listed(transport, profile)]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    own = entry_of(profile.model, await _listed(transport, profile))
    return chat.model_in(own).context_tokens or await size_by_own_api(transport, profile, own)


def entry_of(model: str, listed: list[JsonObject]) -> JsonObject:
    """The model's entry in a server's list. A server with one model answers to any name."""
    names = ollama.names_of(model)
    return listed[0] if len(listed) == 1 else next((one for one in listed if one.get("id") in names), {})


async def target(transport: Transport, profile: Profile) -> Target:
    return Target(may_cut=not _NEVER_CUT.match(profile.base_url), is_direct=True)


async def reach(transport: Transport, profile: Profile) -> None:
    await _server(transport, profile).send("/models")


async def _listed(transport: Transport, profile: Profile) -> list[JsonObject]:
    return objects_in((await _server(transport, profile).read("/models")).get("data"))


async def size_by_own_api(transport: Transport, profile: Profile, listed: JsonObject) -> int | None:
    """Read the context size from a local server's own API. The model's owner field says which server it is."""
    server = _own_api(transport, profile)
    match listed.get("owned_by"):
        case "llamacpp":
            return as_index(object_at(await server.read_optional("/props"), "default_generation_settings").get("n_ctx"))
        case "koboldcpp":
            return as_index((await server.read_optional("/api/extra/true_max_context_length")).get("value"))
        case "organization_owner":  # LM Studio
            loaded = objects_in((await server.read_optional("/api/v0/models")).get("data"))
            return next(
                (as_index(one.get("loaded_context_length")) for one in loaded if one.get("id") == listed.get("id")),
                None,
            )
        case owner if owner == "library" or ":" in str(listed.get("id")):  # Ollama names a model's publisher here
            return await ollama.loaded_size(server)
    return None


def _server(transport: Transport, profile: Profile) -> Server:
    return Server.with_bearer(transport, profile, profile.base_url)


def _own_api(transport: Transport, profile: Profile) -> Server:
    return Server.with_bearer(transport, profile, profile.host)
