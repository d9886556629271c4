"""OpenAI's chat completions, and the many servers that copy them."""

import re

from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.llm.exchange import Finish, Question, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.transport import Response, Transport
from lorewright.story.text import well_formed

# The fields that we can do without, and how a server names each when it refuses it.
_OPTIONAL_FIELDS = {
    "max_tokens": re.compile(r"max_completion_tokens"),
    "temperature": re.compile(r"temperature", re.I),
    "response_format": re.compile(r"response.format|schema|structured|grammar", re.I),
}
_FINISHES: dict[str, Finish] = {"length": "cut_off", "max_tokens": "cut_off", "content_filter": "blocked"}


async def ask(transport: Transport, profile: Profile, question: Question, rejected: set[str]) -> Reply:
    suspected: set[str] = set()
    while True:
        body = _body(profile, question, without=rejected | suspected)
        response = await transport.send("POST", f"{profile.base_url}/chat/completions", _headers(profile), body)
        if response.status == 200:
            return _reply(response, profile.key)
        failure = failure_of(response, profile.key)
        refused = failure.problem.code == "request_rejected"
        named = [field for field, name in _OPTIONAL_FIELDS.items() if field in body and name.search(response.text)]
        if named and (refused or response.status in (500, 501)):
            rejected.add(named[0])
        elif refused and "response_format" in body:
            suspected.add("response_format")  # a refused request is free, so the likeliest cause is worth one try
        else:
            raise failure


async def reach(transport: Transport, profile: Profile) -> None:
    await transport.send("GET", f"{profile.base_url}/models", _headers(profile))


def _headers(profile: Profile) -> dict[str, str]:
    return {"authorization": f"Bearer {profile.key}"} if profile.key else {}


def _body(profile: Profile, question: Question, without: set[str]) -> JsonObject:
    body: JsonObject = {"model": profile.model, "messages": [{"role": "user", "content": question.prompt}]}
    body["max_completion_tokens" if "max_tokens" in without else "max_tokens"] = question.max_tokens
    if profile.temperature is not None and "temperature" not in without:
        body["temperature"] = profile.temperature
    if question.schema and profile.structured_output and "response_format" not in without:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _reply(response: Response, key: str) -> Reply:
    body = object_at(response.json)
    choices = body.get("choices")
    choice = object_at(choices[0]) if isinstance(choices, list) and choices else {}
    finish_reason = str(choice.get("finish_reason")).lower()
    if error := body.get("error") or choice.get("error") or (finish_reason == "error" and "generation failed"):
        raise failure_of(response, key, error=error)
    if not (message := object_at(choice, "message")):
        raise ModelFailure("bad_response", "The server answered, but not with a chat completion.")
    refusal = well_formed(message.get("refusal"))
    usage = object_at(body, "usage")
    return Reply(
        text=refusal or _text(message.get("content")),
        finish="refused" if refusal else _FINISHES.get(finish_reason, "complete"),
        prompt_tokens=as_index(usage.get("prompt_tokens")),
        completion_tokens=as_index(usage.get("completion_tokens")),
    )


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(well_formed(part.get("text")) for part in map(object_at, content) if part.get("type") == "text")
    return well_formed(content)
