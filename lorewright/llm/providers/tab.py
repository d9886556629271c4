"""Calls that an open SillyTavern tab answers, with any connection that its page has.

The page uses its own keys, samplers and instruct template, and sends the prompt as one user turn without running its
macros. A schema reaches Chat Completion, llama.cpp, TabbyAPI and Aphrodite. KoboldAI, AI Horde and NovelAI write a few
hundred tokens at a time, and each piece sends the prompt again. The context size is SillyTavern's setting, so set that
no larger than the server's.

Each tab makes one call at a time. If it is closed, the call is made again by the next tab after 3 seconds, or after 30
if it only falls silent. A canceled call is stopped, except in WebLLM, whose answer is dropped.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import httpx
from pydantic import BaseModel, Field

from lorewright import limits
from lorewright.errors import LorewrightError
from lorewright.jsontext import JsonObject
from lorewright.llm import schemas
from lorewright.llm.exchange import Model, ModelRequest, Reply, Target
from lorewright.llm.failures import FAILURES, ModelFailure
from lorewright.llm.profile import ModelName, Profile
from lorewright.llm.providers import sillytavern, streams
from lorewright.llm.providers.negotiation import (
    NAMES_A_SCHEMA,
    SCHEMA,
    NegotiableRequest,
    dropping,
    negotiate,
    unbounding,
)
from lorewright.llm.providers.server import fields_set
from lorewright.llm.transport import Response, Transport
from lorewright.text.strings import well_formed

_CONCESSIONS = (unbounding("schema"), dropping(SCHEMA, NAMES_A_SCHEMA, "schema"))
_PUT_IT_RIGHT = "Put it right in SillyTavern, or choose another connection for this profile, then retry."


class TabProblem(BaseModel, extra="forbid"):
    code: Literal[
        "connection_missing",
        "connection_unfinished",
        "not_text_completion",
        "preset_missing",
        "context_overflow",
        "provider_error",
    ]
    message: str = Field(max_length=2000)


class TabAnswer(BaseModel, extra="forbid"):
    problem: TabProblem | None = Field(None, description="Why the tab got no answer from the model's server.")
    status: int = Field(200, ge=100, le=599, description="The HTTP status of the model's server.")
    body: str = Field("", max_length=streams.STREAM_BYTES, description="Its answer, in any provider's format.")
    model: ModelName = ""
    context_tokens: int | None = Field(None, ge=1, le=limits.INTEGER)


def tab_closed() -> ModelFailure:
    return ModelFailure("tab_closed", "No SillyTavern tab is open to make the call.")


async def _no_tab(request: JsonObject) -> TabAnswer:
    raise tab_closed()


@dataclass(frozen=True)
class TabProvider:
    exchange: Callable[[JsonObject], Awaitable[TabAnswer]] = _no_tab
    """Hands a request to one tab of a workspace, and waits for its answer."""

    async def ask(self, transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
        async def send(body: JsonObject) -> Response:
            answer = await self._request(profile, body)
            return sillytavern.as_the_provider_answered(
                Response(answer.status, httpx.Headers(), answer.body), "its API"
            )

        schema = question.schema if profile.structured_output else None
        body = fields_set(
            prompt=question.prompt,
            max_tokens=question.max_tokens,
            temperature=profile.temperature,
            schema=schema and schemas.reduced(schema, schemas.SHAPE | schemas.COUNTS | schemas.LENGTHS),
        )
        with sillytavern.hints_about_its_settings():
            return await negotiate(send, NegotiableRequest(body, _CONCESSIONS, {}, schema), rejected, ())

    async def models(self, transport: Transport, profile: Profile) -> list[Model]:
        """The one model of the tab's connection. A request without a prompt only asks about it."""
        answer = await self._request(profile, {})
        return [Model(well_formed(answer.model), answer.context_tokens)]

    async def context_size(self, transport: Transport, profile: Profile) -> int | None:
        return (await self._request(profile, {})).context_tokens

    async def target(self, transport: Transport, profile: Profile) -> Target:
        return Target(may_cut=True)

    async def reach(self, transport: Transport, profile: Profile) -> None:
        """There is no address to reach, and calls wait until a tab is open."""

    async def _request(self, profile: Profile, fields: JsonObject) -> TabAnswer:
        answer = await self.exchange(profile.model_dump(include={"connection_profile", "webllm"}) | fields)
        if answer.problem is None:
            return answer
        code, message = answer.problem.code, well_formed(answer.problem.message)
        if code in FAILURES:
            raise ModelFailure(code, message, context_tokens=answer.context_tokens)
        raise LorewrightError(code, message, _PUT_IT_RIGHT)
