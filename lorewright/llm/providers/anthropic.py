"""Anthropic's Messages API.

The usual address is `https://api.anthropic.com`. A schema goes in `output_config.format`, with its bounds as words.
"""

from urllib.parse import quote

from lorewright.jsontext import JsonObject, as_index, objects_in
from lorewright.llm import schemas
from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.profile import Profile
from lorewright.llm.providers.negotiation import NAMES_A_SCHEMA, SCHEMA, dropping
from lorewright.llm.providers.server import Server, fields_set, never_cuts
from lorewright.llm.transport import Transport
from lorewright.text.strings import well_formed

_CONCESSIONS = (
    dropping("temperature", r"temperature"),
    dropping(SCHEMA, f"{NAMES_A_SCHEMA}|output.(config|format)", "output_config"),
)

target = never_cuts


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    schema = question.schema if profile.structured_output else None
    body = fields_set(
        model=profile.model,
        messages=[{"role": "user", "content": question.prompt}],
        max_tokens=question.max_tokens,
        temperature=profile.temperature,
        output_config=schema and {"format": {"type": "json_schema", "schema": schemas.reduced(schema, schemas.SHAPE)}},
        stream=True,
    )
    return await _server(transport, profile).ask("/v1/messages", body, _CONCESSIONS, question, rejected)


async def models(transport: Transport, profile: Profile) -> list[Model]:
    listed = await _server(transport, profile).read("/v1/models?limit=1000")
    return [_model(one) for one in objects_in(listed.get("data"))]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    """Look the model up by name, because the list of models omits aliases."""
    told = await _server(transport, profile).read_optional(f"/v1/models/{quote(profile.model, safe='')}")
    return _model(told).context_tokens


async def reach(transport: Transport, profile: Profile) -> None:
    await _server(transport, profile).send("/v1/models")


def _model(told: JsonObject) -> Model:
    return Model(well_formed(told.get("id")), as_index(told.get("max_input_tokens")) or None)


def _server(transport: Transport, profile: Profile) -> Server:
    return Server(transport, profile, profile.host, {"x-api-key": profile.key, "anthropic-version": "2023-06-01"})
