"""Model calls through SillyTavern's own server, which holds the user's keys. No tab needs to be open.

The usual address is `http://127.0.0.1:8000`. Only Chat Completion connections can be called. Before every call the
saved settings give the source, address, model, key, reverse proxy, post-processing, the Custom source's body and
headers, a preset's samplers and reasoning settings, and OpenRouter's providers and quantizations. Prompts, prefill,
stop strings, logit bias, tools, web search, the lengths, and OpenRouter's middle-out and fallback models are not taken.

The context size comes from the source's model list, or from a local server's own API, which is asked without a key. A
refused login fails at once, because more tries would lock the address out. SillyTavern drops `Retry-After`. Calls are
streamed, because only then does it keep an error's status, so a model that cannot stream needs a direct profile. A
reply that stops for a minute, or for a tenth of `timeout_seconds` if that is longer, fails with `connection_lost`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lorewright.jsontext import JsonObject, digest, object_at, objects_in
from lorewright.llm.exchange import Model, ModelRequest, Reply, Target
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import chat_completions as chat
from lorewright.llm.providers import openai, openrouter, streams
from lorewright.llm.providers.negotiation import NegotiableRequest, dropping, negotiate
from lorewright.llm.providers.sillytavern import custom_source
from lorewright.llm.providers.sillytavern.routing import SAMPLERS, Route, route_for
from lorewright.llm.providers.sillytavern.session import Session
from lorewright.llm.transport import Response, Transport
from lorewright.text.strings import well_formed

_CONCESSIONS = (
    *chat.PLAIN_FIELDS,
    chat.BOUNDS,
    chat.NO_SCHEMA,
    dropping("reasoning_effort", r"reasoning|thinking|effort"),
    *(dropping(field, rf"\b{field.replace('_', '_?')}\b") for field in SAMPLERS),
    dropping("stream_options", r"stream_options|include_usage"),
)
# The other sources list no sizes, and for Azure the same route would make a paid call.
_LISTS_CONTEXT_SIZES = {"custom", "openrouter", "mistralai", "groq"}
STALL_SECONDS = 60
"""SillyTavern never ends a response whose source broke, so a reply that stops for this long counts as broken."""
_STALL_SHARE_OF_THE_TIMEOUT = 0.1
_NO_CONNECTION = re.compile(r"\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)\b")

# The usual hints name fields of the profile, but these things are set in SillyTavern.
_HINTS = {
    "auth_failed": "Enter a valid key under API Connections in SillyTavern, then retry.",
    "model_unreachable": "Start the model's server or correct its address in SillyTavern, then retry.",
    "model_not_found": "Check the model and the address under API Connections in SillyTavern, then retry.",
    "bad_response": "Check the address under API Connections in SillyTavern; for most servers it ends in /v1.",
    "connection_lost": "Check that SillyTavern and the model's server are still running, then retry.",
}


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    session, route = await _connect(transport, profile)
    stall = max(STALL_SECONDS, profile.timeout_seconds * _STALL_SHARE_OF_THE_TIMEOUT)

    async def send(body: JsonObject) -> Response:
        path = "/api/backends/chat-completions/generate"
        response = await session.post(transport, path, _request_body(body, route), streams.STREAM_BYTES, stall)
        return as_the_provider_answered(response, route.source)

    wanted = route.sampling | chat.request(profile, question) | {"model": route.model}
    if route.source == "custom":
        wanted |= chat.STREAMED
    elif not route.model:
        del wanted["model"]
    offer = NegotiableRequest(wanted, _CONCESSIONS, profile.extra_body, question.schema)
    with _refusals_of(route.model, rejected) as refused, hints_about_its_settings():
        reply = await negotiate(send, offer, refused, [route.secret, *profile.secret_values])
    if direct := custom_source.direct_profile(profile, route):
        await openai.require_free_context(transport, direct, question, reply)
    return reply


async def models(transport: Transport, profile: Profile) -> list[Model]:
    """The one model that the SillyTavern connection names."""
    _, route = await _connect(transport, profile)
    return [Model(route.model)] if route.model else []


async def context_size(transport: Transport, profile: Profile) -> int | None:
    """The size that the source reports. SillyTavern's own setting is what the user wants to send, not a limit."""
    session, route = await _connect(transport, profile)
    if route.source not in _LISTS_CONTEXT_SIZES:
        return None
    response = await session.post(
        transport, "/api/backends/chat-completions/status", route.fields, streams.STREAM_BYTES
    )
    listed = objects_in(object_at(response.json).get("data"))
    if route.source != "custom":
        return openrouter.size_among([chat.model_in(one) for one in listed], route.model)
    own, direct = openai.entry_of(route.model, listed), custom_source.direct_profile(profile, route)
    size = chat.model_in(own).context_tokens
    return await openai.size_by_own_api(transport, direct, own) if direct and not size else size


async def target(transport: Transport, profile: Profile) -> Target:
    _, route = await _connect(transport, profile)
    address = route.fields.get("custom_url") or route.fields.get("reverse_proxy")
    may_cut = bool(address) and route.source in ("custom", "openai")
    return Target(digest(route.source, address, route.model), may_cut)


async def reach(transport: Transport, profile: Profile) -> None:
    """Check the address without the passwords, because SillyTavern locks a client out after a few wrong ones."""
    await transport.send("GET", f"{profile.base_url}/csrf-token", profile.headers)


async def _connect(transport: Transport, profile: Profile) -> tuple[Session, Route]:
    session = Session.shared(transport, profile)
    return session, route_for(profile, await session.settings(transport))


def _request_body(body: JsonObject, route: Route) -> JsonObject:
    # Only a streamed call keeps a failure's status and text; otherwise SillyTavern answers 200 and a bare phrase.
    request = route.fields | body | {"stream": True}
    if schema := object_at(request.pop("response_format", None), "json_schema"):
        request["json_schema"] = {"name": schema["name"], "strict": schema["strict"], "value": schema["schema"]}
    if request.pop("stream_options", None):
        request["custom_include_body"] = custom_source.asking_for_usage(well_formed(request.get("custom_include_body")))
    return request


def as_the_provider_answered(response: Response, source: str) -> Response:
    """Restore the provider's original error from SillyTavern's response, and raise SillyTavern's own errors."""
    if response.status == 400 and response.reason == "Unauthorized":
        return replace(response, status=401)
    if response.status == 400 and response.json == {"error": True}:
        raise ModelFailure("auth_failed", f"SillyTavern has no key for {source}, or the connection is unfinished.")
    if response.status == 500 and response.json == {"error": True}:
        raise ModelFailure("provider_error", f"SillyTavern got no answer from {source}; its console says why.")
    if response.status == 502 and (cause := _NO_CONNECTION.search(response.text)):
        raise ModelFailure("model_unreachable", f"SillyTavern cannot reach the model's server ({cause[0]}).")
    return response


@contextmanager
def _refusals_of(model: str, rejected: set[str]) -> Iterator[set[str]]:
    """Track refused fields for each model, since SillyTavern's settings can change the model behind a profile."""
    prefix = f"{model}: "
    own = {field.removeprefix(prefix) for field in rejected if field.startswith(prefix)}
    try:
        yield own
    finally:
        rejected.update(prefix + field for field in own)


@contextmanager
def hints_about_its_settings() -> Iterator[None]:
    try:
        yield
    except ModelFailure as failure:
        failure.problem.hint = _HINTS.get(failure.problem.code, failure.problem.hint)
        raise
