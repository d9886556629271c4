"""OpenAI's chat completions, and the many servers that copy them."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.llm.exchange import Finish, Model, Question, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.transport import Response, Transport
from lorewright.story.text import well_formed

SAMPLERS = {
    "top_p": 1,
    "top_k": 0,
    "top_a": 0,
    "min_p": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
}
"""Those besides temperature, each with the value at which it does nothing."""

# The fields that we can do without, and how a server names each when it refuses it.
_OPTIONAL_FIELDS = {
    "max_tokens": re.compile(r"max_completion_tokens"),
    "temperature": re.compile(r"temperature", re.I),
    "response_format": re.compile(r"response.format|schema|structured|grammar", re.I),
    "reasoning_effort": re.compile(r"reasoning|thinking|effort", re.I),
    **{field: re.compile(rf"\b{field.replace('_', '_?')}\b", re.I) for field in SAMPLERS},
}
FINISHES: dict[str, Finish] = {"length": "cut_off", "max_tokens": "cut_off", "content_filter": "blocked"}


async def ask(transport: Transport, profile: Profile, question: Question, rejected: set[str]) -> Reply:
    send = partial(transport.send, "POST", f"{profile.base_url}/chat/completions", _headers(profile))
    return reply_in(await negotiate(send, request_body(profile, question), rejected, profile.key), profile.key)


async def negotiate(
    send: Callable[[JsonObject], Awaitable[Response]], wanted: JsonObject, rejected: set[str], key: str
) -> Response:
    """The successful response to `wanted`, less whichever optional fields the server refuses."""
    suspected: set[str] = set()
    while True:
        body = _without(wanted, rejected | suspected)
        response = await send(body)
        if response.status == 200:
            return response
        failure = failure_of(response, key)
        refused = failure.problem.code == "request_rejected"
        named = [field for field, name in _OPTIONAL_FIELDS.items() if field in body and name.search(response.text)]
        if named and (refused or response.status in (500, 501)):
            rejected.add(named[0])
        elif refused and "response_format" in body:
            suspected.add("response_format")  # a refused request is free, so the likeliest cause is worth one try
        else:
            raise failure


async def models(transport: Transport, profile: Profile) -> list[Model]:
    response = await transport.send("GET", f"{profile.base_url}/models", _headers(profile))
    listed = object_at(response.json).get("data")
    return [
        Model(well_formed(model.get("id")), as_index(object_at(model, "meta").get("n_ctx")))
        for model in map(object_at, listed if isinstance(listed, list) else [])
    ]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    return next((model.context_tokens for model in await models(transport, profile) if model.id == profile.model), None)


async def reach(transport: Transport, profile: Profile) -> None:
    await transport.send("GET", f"{profile.base_url}/models", _headers(profile))


def _headers(profile: Profile) -> dict[str, str]:
    return {"authorization": f"Bearer {profile.key}"} if profile.key else {}


def request_body(profile: Profile, question: Question) -> JsonObject:
    messages = [{"role": "user", "content": question.prompt}]
    body: JsonObject = {"model": profile.model, "messages": messages, "max_tokens": question.max_tokens}
    if profile.temperature is not None:
        body["temperature"] = profile.temperature
    if question.schema and profile.structured_output:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _without(body: JsonObject, fields: set[str]) -> JsonObject:
    renamed = {"max_completion_tokens": body["max_tokens"]} if "max_tokens" in fields else {}
    return {field: value for field, value in body.items() if field not in fields} | renamed


def reply_in(response: Response, key: str) -> Reply:
    body = object_at(response.json)
    choice = first_of(body.get("choices"))
    finish_reason = str(choice.get("finish_reason")).lower()
    if error := body.get("error") or choice.get("error") or (finish_reason == "error" and "generation failed"):
        raise failure_of(response, key, error=error)
    if not (message := object_at(choice, "message")):
        raise ModelFailure("bad_response", "The server answered, but not with a chat completion.")
    refusal = well_formed(message.get("refusal"))
    usage = object_at(body, "usage")
    return Reply(
        text=refusal or text_of(message.get("content")),
        finish="refused" if refusal else FINISHES.get(finish_reason, "complete"),
        prompt_tokens=as_index(usage.get("prompt_tokens")),
        completion_tokens=as_index(usage.get("completion_tokens")),
        cached_tokens=as_index(object_at(usage, "prompt_tokens_details").get("cached_tokens")),
    )


def first_of(alternatives: object) -> JsonObject:
    return object_at(alternatives[0]) if isinstance(alternatives, list) and alternatives else {}


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(well_formed(part.get("text")) for part in map(object_at, content) if part.get("type") == "text")
    return well_formed(content)
