"""Google's Gemini API.

The usual address is `https://generativelanguage.googleapis.com`. A schema goes in `responseJsonSchema`, and keeps only
its bounds on counts and numbers.
"""

from urllib.parse import quote

from lorewright.jsontext import JsonObject, as_index, objects_in
from lorewright.llm import schemas
from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.profile import Profile
from lorewright.llm.providers.negotiation import NAMES_A_SCHEMA, SCHEMA, dropping, unbounding
from lorewright.llm.providers.server import Server, fields_set, never_cuts
from lorewright.llm.transport import Transport
from lorewright.text.strings import well_formed

_CONCESSIONS = (
    dropping("temperature", r"temperature", "generationConfig.temperature"),
    unbounding("generationConfig.responseJsonSchema"),
    dropping(
        SCHEMA,
        f"{NAMES_A_SCHEMA}|json mode|mime.?type",
        "generationConfig.responseJsonSchema",
        "generationConfig.responseMimeType",
    ),
)

target = never_cuts


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    schema = question.schema if profile.structured_output else None
    config = fields_set(
        maxOutputTokens=question.max_tokens,
        temperature=profile.temperature,
        responseMimeType=schema and "application/json",
        responseJsonSchema=schema and schemas.reduced(schema, schemas.SHAPE | schemas.COUNTS),
    )
    body = {"contents": [{"role": "user", "parts": [{"text": question.prompt}]}], "generationConfig": config}
    server = _server(transport, profile)
    return await server.ask(f"{_path(profile)}:generateContent", body, _CONCESSIONS, question, rejected)


async def models(transport: Transport, profile: Profile) -> list[Model]:
    listed = objects_in((await _server(transport, profile).read("/v1beta/models?pageSize=1000")).get("models"))
    return [_model(one) for one in listed if "generateContent" in str(one.get("supportedGenerationMethods"))]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    return _model(await _server(transport, profile).read_optional(_path(profile))).context_tokens


async def reach(transport: Transport, profile: Profile) -> None:
    await _server(transport, profile).send("/v1beta/models")


def _model(told: JsonObject) -> Model:
    return Model(well_formed(told.get("name")).removeprefix("models/"), as_index(told.get("inputTokenLimit")) or None)


def _path(profile: Profile) -> str:
    return f"/v1beta/models/{quote(profile.model.removeprefix('models/'), safe='')}"


def _server(transport: Transport, profile: Profile) -> Server:
    return Server(transport, profile, profile.host, {"x-goog-api-key": profile.key})
