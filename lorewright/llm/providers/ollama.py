"""Ollama's own API, which unlike its copy of OpenAI's can be told how large a context to use.

The usual address is `http://127.0.0.1:11434`. `num_ctx` is the profile's `context_tokens`. Without that, it is the size
already loaded if the call fits, or else the next power of two from 8,192, up to the model's limit. `truncate` and
`shift` are turned off.
"""

from dataclasses import replace

from lorewright.jsontext import as_index, object_at, objects_in
from lorewright.llm import schemas
from lorewright.llm.exchange import Model, ModelRequest, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers.negotiation import NAMES_A_SCHEMA, SCHEMA, dropping, unbounding
from lorewright.llm.providers.server import Server, fields_set, never_cuts
from lorewright.llm.tokens import estimate_tokens, fewest_tokens, require_room
from lorewright.llm.transport import Transport
from lorewright.text.strings import well_formed

_SMALLEST_CONTEXT = 8192
_LARGEST_UNTOLD_CONTEXT = 131_072
_ROUND_SIZE = 512
_CONCESSIONS = (
    dropping("temperature", r"temperature", "options.temperature"),
    unbounding("format"),
    dropping(SCHEMA, rf"{NAMES_A_SCHEMA}|\bformat\b", "format"),
)

target = never_cuts


async def ask(transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
    """Call the model. The context size follows the prompt unless it is set: the full size may not fit in memory."""
    server = _server(transport, profile)
    trained = await context_size(transport, profile)
    most = min(filter(None, (profile.context_tokens, trained)), default=_LARGEST_UNTOLD_CONTEXT)
    size = most if profile.context_tokens else min(most, await _size_for(server, question))
    while True:
        try:
            return await _ask_within(size, server, question, rejected)
        except ModelFailure as failure:
            if failure.problem.code != "context_overflow":
                raise
            if size >= most:
                failure.context_tokens = most
                raise
            size = min(most, size * 2)


async def _size_for(server: Server, question: ModelRequest) -> int:
    """Choose a context size. A change reloads the model, so the loaded size is kept if it fits; others are rounded."""
    needed = estimate_tokens(question.prompt, scale=1.2) + question.max_tokens
    loaded = await loaded_size(server) or 0
    return loaded if loaded >= needed else max(_SMALLEST_CONTEXT, 1 << (needed - 1).bit_length())


async def _ask_within(size: int, server: Server, question: ModelRequest, rejected: set[str]) -> Reply:
    profile = server.profile
    schema = question.schema if profile.structured_output else None
    body = fields_set(
        model=profile.model,
        messages=[{"role": "user", "content": question.prompt}],
        options=fields_set(num_ctx=size, num_predict=question.max_tokens, temperature=profile.temperature),
        format=schema and schemas.reduced(schema, schemas.SHAPE | schemas.COUNTS | schemas.LENGTHS),
        stream=True,
        truncate=False,
        shift=False,
    )
    reply = await server.ask("/api/chat", body, _CONCESSIONS, question, rejected)
    require_room(reply, size)  # an old build ignores `truncate`
    # It also leaves what it had cached out of its count. A prompt that was cut shows by its round size.
    counted = reply.prompt_tokens or 0
    return replace(reply, counts_whole_prompt=counted >= fewest_tokens(question.prompt) or counted % _ROUND_SIZE == 0)


def names_of(model: str) -> tuple[str, str]:
    return model, f"{model}:latest"


async def loaded_size(server: Server) -> int | None:
    names = names_of(server.profile.model)
    loaded = objects_in((await server.read_optional("/api/ps")).get("models"))
    return next((as_index(one.get("context_length")) for one in loaded if one.get("name") in names), None)


async def models(transport: Transport, profile: Profile) -> list[Model]:
    listed = await _server(transport, profile).read("/api/tags")
    return [Model(well_formed(one.get("name")).removesuffix(":latest")) for one in objects_in(listed.get("models"))]


async def context_size(transport: Transport, profile: Profile) -> int | None:
    """The largest context that the model was trained for."""
    told = await _server(transport, profile).read_optional("/api/show", {"model": profile.model})
    facts = object_at(told, "model_info")
    return as_index(facts.get(f"{facts.get('general.architecture')}.context_length")) or None


async def reach(transport: Transport, profile: Profile) -> None:
    await _server(transport, profile).send("/api/tags")


def _server(transport: Transport, profile: Profile) -> Server:
    return Server.with_bearer(transport, profile, profile.host)
