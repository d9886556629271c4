"""Finding the request that a server takes, by giving up the optional parts that it refuses. A refusal is free."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from lorewright.jsontext import JsonObject, merge_patch, object_at
from lorewright.llm import schemas
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.providers import streams
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.transport import Response

SCHEMA = "response_format"
"""The name under which every provider gives up structured output."""
BOUNDS = "schema_bounds"
NAMES_A_SCHEMA = r"response.?format|schema|structured|grammar"

_BLAMES_THE_REQUEST = re.compile(r"support|invalid|unknown|unrecogni|grammar|schema", re.IGNORECASE)
_LACKS_A_FEATURE = re.compile(
    r"unsupported|not (support|permitted|allowed|enabled)|unknown|unrecogni[sz]ed|\bextra\b|requested parameters",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Concession:
    name: str
    """The name under which the refusal is stored and shown to the user."""
    pattern: str
    """A pattern for how a server names the part when it refuses it."""
    make: Callable[[JsonObject], JsonObject]


def dropping(name: str, pattern: str, *paths: str) -> Concession:
    """Leave out the field `name`, or those at the dotted `paths`."""

    def make(body: JsonObject) -> JsonObject:
        for path in paths or [name]:
            body = _without(body, *path.split("."))
        return body

    return Concession(name, pattern, make)


def unbounding(path: str) -> Concession:
    """Remove the bounds of the schema at the dotted `path`. On nested lists they multiply a grammar's states."""

    def make(body: JsonObject, fields: Sequence[str] = tuple(path.split("."))) -> JsonObject:
        if not fields:
            return schemas.reduced(body, schemas.SHAPE)
        inner = object_at(body, fields[0])
        return body | {fields[0]: make(inner, fields[1:])} if inner else body

    return Concession(BOUNDS, r"(min|max)(Items|Length)|too many states", make)


def _without(body: JsonObject, field: str, *deeper: str) -> JsonObject:
    rest = _without(object_at(body, field), *deeper) if deeper else None
    return body | {field: rest} if rest else {key: value for key, value in body.items() if key != field}


@dataclass(frozen=True)
class NegotiableRequest:
    body: JsonObject
    concessions: Sequence[Concession]
    """The optional parts that can be given up. If a refusal matches several, the first is used."""
    extra: JsonObject
    """The user's own fields. They may say where a story can be sent, so they are never given up."""
    schema: JsonObject | None

    def body_without(self, conceded: Collection[str]) -> JsonObject:
        body = self.body
        for concession in self.concessions:
            body = concession.make(body) if concession.name in conceded else body
        return merge_patch(body, self.extra)

    def left_after(self, conceded: set[str]) -> dict[str, str]:
        """The pattern of each concession that would still change the request."""
        body = self.body_without(conceded)
        return {one.name: one.pattern for one in self.concessions if self.body_without(conceded | {one.name}) != body}


def for_one_schema(name: str, schema: JsonObject | None) -> str:
    """The name under which a refusal is stored that says nothing about other schemas."""
    return f"{name} for schema {schemas.fingerprint(schema or {})}"


async def negotiate(
    send: Callable[[JsonObject], Awaitable[Response]],
    offer: NegotiableRequest,
    rejected: set[str],
    secrets: Collection[str],
) -> Reply:
    """Send until the server accepts. The parts that it refused are added to `rejected` only once it has accepted."""
    conceded = rejected | {name for name in (BOUNDS, SCHEMA) if for_one_schema(name, offer.schema) in rejected}
    learnt: set[str] = set()
    while True:
        response = await send(offer.body_without(conceded))
        try:
            if response.status != 200:
                raise failure_of(response, secrets)
            reply = streams.reply_in(response, secrets)
            break
        except ModelFailure as failure:
            if not _is_refusal(failure, response):
                rejected |= learnt if response.status == 200 else set()
                raise
            name, is_general = _part_to_give_up(failure, response, offer.left_after(conceded))
            if name is None:
                raise
        conceded.add(name)
        learnt.add(name if is_general else for_one_schema(name, offer.schema))
    rejected |= learnt
    if reply.answered_in_reasoning and SCHEMA in offer.left_after(conceded):
        rejected.add(SCHEMA)  # LM Studio applies a schema to the thinking, and stops when that is complete
        raise ModelFailure("reply_in_reasoning", "The server put the answer in the model's thinking.", paid_for=reply)
    return reply


def _is_refusal(failure: ModelFailure, response: Response) -> bool:
    """Whether a request with less in it may work. OpenRouter may send a refusal inside a successful response."""
    if failure.paid_for or failure.limit_too_high:
        return False
    is_blamed = response.status in (500, 501) and _BLAMES_THE_REQUEST.search(response.text)
    return failure.problem.code == "request_rejected" or bool(is_blamed)


def _part_to_give_up(failure: ModelFailure, response: Response, left: dict[str, str]) -> tuple[str | None, bool]:
    """The next concession, and whether the refusal holds for every schema."""
    named = next((name for name, pattern in left.items() if re.search(pattern, response.text, re.IGNORECASE)), None)
    if named and named not in (BOUNDS, SCHEMA):
        return named, True
    if not named and failure.problem.code != "request_rejected":
        return None, False
    if _LACKS_A_FEATURE.search(failure.problem.message):
        return named or (SCHEMA if SCHEMA in left else None), True
    # This schema may be too large, which Gemini reports as nothing more than an invalid argument.
    return next((name for name in (BOUNDS, SCHEMA) if name in left), None), False
