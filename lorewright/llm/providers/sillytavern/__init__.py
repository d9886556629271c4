"""Model calls through SillyTavern's own server, which holds the user's keys. No tab needs to be open."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lorewright.jsontext import JsonObject, object_at
from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import chat_completions as chat
from lorewright.llm.providers import streams
from lorewright.llm.providers.negotiation import NegotiableRequest, dropping, negotiate
from lorewright.llm.providers.sillytavern.routing import SAMPLERS, Route, route_for
from lorewright.llm.providers.sillytavern.session import Session
from lorewright.llm.transport import Response, Transport

_CONCESSIONS = (
    *chat.PLAIN_FIELDS,
    chat.BOUNDS,
    chat.NO_SCHEMA,
    dropping("reasoning_effort", r"reasoning|thinking|effort"),
    *(dropping(field, rf"\b{field.replace('_', '_?')}\b") for field in SAMPLERS),
)
_NO_CONNECTION = re.compile(r"\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)\b")

# The usual hints name fields of the profile, but these things are set in SillyTavern.
_HINTS = {
    "auth_failed": "Enter a valid key under API Connections in SillyTavern, then retry.",
    "model_unreachable": "Start the model's server or correct its address in SillyTavern, then retry.",
    "model_not_found": "Check the model and the address under API Connections in SillyTavern, then retry.",
    "bad_response": "Check the address under API Connections in SillyTavern; for most servers it ends in /v1.",
}


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    session = Session.shared(transport, profile)
    route = route_for(profile, await session.settings(transport))

    async def send(body: JsonObject) -> Response:
        path = "/api/backends/chat-completions/generate"
        response = await session.post(transport, path, _request_body(body, route), streams.STREAM_BYTES)
        return _as_the_provider_answered(response, route)

    wanted = route.sampling | chat.request(profile, question) | {"model": route.model}
    offer, secrets = NegotiableRequest(wanted, _CONCESSIONS, profile.extra_body), [route.secret, *profile.secret_values]
    with _refusals_of(route.model, rejected) as refused, _sillytavern_hints():
        return streams.reply_in(await negotiate(send, offer, refused, secrets), secrets)


async def models(transport: Transport, profile: Profile) -> list[Model]:
    """The one model that the SillyTavern connection names."""
    route = route_for(profile, await Session.shared(transport, profile).settings(transport))
    return [Model(route.model)] if route.model else []


async def context_size(transport: Transport, profile: Profile) -> int | None:
    """The size is unknown: SillyTavern's setting is what the user wants to send, not the model's limit."""
    return None


async def reach(transport: Transport, profile: Profile) -> None:
    """Check the address without the passwords, because SillyTavern locks a client out after a few wrong ones."""
    await transport.send("GET", f"{profile.base_url}/csrf-token", profile.headers)


def _request_body(body: JsonObject, route: Route) -> JsonObject:
    # Only a streamed call keeps a failure's status and text; otherwise SillyTavern answers 200 and a bare phrase.
    request = route.fields | body | {"stream": True}
    if schema := object_at(request.pop("response_format", None), "json_schema"):
        request["json_schema"] = {"name": schema["name"], "strict": schema["strict"], "value": schema["schema"]}
    return request


def _as_the_provider_answered(response: Response, route: Route) -> Response:
    """Restore the provider's original error from SillyTavern's response, and raise SillyTavern's own errors."""
    if response.status == 400 and response.reason == "Unauthorized":
        return replace(response, status=401)
    if response.status == 400 and response.json == {"error": True}:
        raise ModelFailure(
            "auth_failed", f"SillyTavern has no key for {route.source}, or the connection is unfinished."
        )
    if response.status == 500 and response.json == {"error": True}:
        raise ModelFailure("provider_error", f"SillyTavern got no answer from {route.source}; its console says why.")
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
def _sillytavern_hints() -> Iterator[None]:
    try:
        yield
    except ModelFailure as failure:
        failure.problem.hint = _HINTS.get(failure.problem.code, failure.problem.hint)
        raise
