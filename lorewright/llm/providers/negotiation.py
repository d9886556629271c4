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
    """As it is remembered, and shown to the user."""
    sign: str
    """A pattern for how a server names the part when it refuses it."""
    make: Callable[[JsonObject], JsonObject]


def dropping(name: str, sign: str, *paths: str) -> Concession:
    """Leave out the field `name`, or those at the dotted `paths`."""

    def make(body: JsonObject) -> JsonObject:
        for path in paths or [name]:
            body = _without(body, *path.split("."))
        return body

    return Concession(name, sign, make)


def _without(body: JsonObject, field: str, *deeper: str) -> JsonObject:
    rest = _without(object_at(body, field), *deeper) if deeper else None
    return body | {field: rest} if rest else {key: value for key, value in body.items() if key != field}


@dataclass(frozen=True)
class Offer:
    body: JsonObject
    concessions: Sequence[Concession]
    """Where a refusal fits several, the first is made."""
    extra: JsonObject
    """The user's own fields. They may say where a story can be sent, so they are never given up."""

    def less(self, conceded: Collection[str]) -> JsonObject:
        body = self.body
        for concession in self.concessions:
            body = concession.make(body) if concession.name in conceded else body
        return merge_patch(body, self.extra)


async def negotiate(
    send: Callable[[JsonObject], Awaitable[Response]], offer: Offer, rejected: set[str], secrets: Collection[str]
) -> Response:
    """The successful response. `rejected` gains what the server refused, once doing without has worked."""
    conceded = set(rejected)
    while True:
        body = offer.less(conceded)
        response = await send(body)
        if response.status == 200:
            rejected |= conceded
            return response
        failure = failure_of(response, secrets)
        refused = failure.problem.code == "request_rejected"
        if not (refused or (response.status in (500, 501) and _BLAMES_THE_REQUEST.search(response.text))):
            raise failure
        left = {one.name: one.sign for one in offer.concessions if offer.less(conceded | {one.name}) != body}
        if name := next((name for name, sign in left.items() if re.search(sign, response.text, re.IGNORECASE)), None):
            conceded.add(name)
        elif refused and SCHEMA in left and _BLAMES_SOME_FIELD.search(failure.problem.message):
            conceded.add(SCHEMA)  # the likeliest cause is worth one try
        else:
            raise failure
