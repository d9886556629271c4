"""Finding the request that a server takes, by giving up the optional parts that it refuses. A refusal is free."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from lorewright.jsontext import JsonObject, merge_patch, object_at
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.transport import Response

SCHEMA = "response_format"
"""The name under which every provider gives up structured output."""
NAMES_A_SCHEMA = r"response.?format|schema|structured|grammar"

_BLAMES_THE_REQUEST = re.compile(r"support|invalid|unknown|unrecogni|grammar|schema", re.IGNORECASE)
_BLAMES_SOME_FIELD = re.compile(r"unsupported|not support|unknown|unrecogni[sz]ed|\bextra\b", re.IGNORECASE)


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

    def body_without(self, conceded: Collection[str]) -> JsonObject:
        body = self.body
        for concession in self.concessions:
            body = concession.make(body) if concession.name in conceded else body
        return merge_patch(body, self.extra)


async def negotiate(
    send: Callable[[JsonObject], Awaitable[Response]],
    offer: NegotiableRequest,
    rejected: set[str],
    secrets: Collection[str],
) -> Response:
    """Send until the server accepts. The parts that it refused are added to `rejected` only after a success."""
    conceded = set(rejected)
    while True:
        body = offer.body_without(conceded)
        response = await send(body)
        if response.status == 200:
            rejected |= conceded
            return response
        failure = failure_of(response, secrets)
        refused = failure.problem.code == "request_rejected"
        if not (refused or (response.status in (500, 501) and _BLAMES_THE_REQUEST.search(response.text))):
            raise failure
        left = {one.name: one.pattern for one in offer.concessions if offer.body_without(conceded | {one.name}) != body}
        if name := next(
            (name for name, pattern in left.items() if re.search(pattern, response.text, re.IGNORECASE)), None
        ):
            conceded.add(name)
        elif refused and SCHEMA in left and _BLAMES_SOME_FIELD.search(failure.problem.message):
            conceded.add(SCHEMA)  # the likeliest cause is worth one try
        else:
            raise failure
