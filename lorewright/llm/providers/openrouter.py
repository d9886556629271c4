"""OpenRouter: OpenAI's format, in front of many providers.

The usual address is `https://openrouter.ai/api/v1`. A schema is sent with `provider.require_parameters`, and context
compression is turned off.
"""

from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.profile import Profile
from lorewright.llm.providers import chat_completions as chat
from lorewright.llm.providers import openai
from lorewright.llm.providers.negotiation import NAMES_A_SCHEMA, SCHEMA, dropping
from lorewright.llm.providers.server import Server, never_cuts
from lorewright.llm.transport import Transport

# By default OpenRouter silently drops the middle of a prompt that is too long for a small model.
_NO_COMPRESSION = {"plugins": [{"id": "context-compression", "enabled": False}]}
_CONCESSIONS = (
    *chat.PLAIN_FIELDS,
    chat.BOUNDS,
    dropping(SCHEMA, f"{NAMES_A_SCHEMA}|requested parameters", "response_format", "provider"),
)

models, reach, target = openai.models, openai.reach, never_cuts


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    body = chat.request(profile, question) | chat.STREAMED | _NO_COMPRESSION
    if "response_format" in body:
        body["provider"] = {"require_parameters": True}  # otherwise it may pick an endpoint that ignores the schema
    server = Server.with_bearer(transport, profile, profile.base_url)
    return await server.ask("/chat/completions", body, _CONCESSIONS, question, rejected)


async def context_size(transport: Transport, profile: Profile) -> int | None:
    return size_among(await models(transport, profile), profile.model)


def size_among(listed: list[Model], model: str) -> int | None:
    """Look the model up without a suffix such as `:nitro`, which chooses a route and is not listed."""
    sizes = {one.id: one.context_tokens for one in listed}
    return sizes.get(model) or sizes.get(model.partition(":")[0])
