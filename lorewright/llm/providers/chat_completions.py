"""The request that OpenAI defined, which OpenRouter, KoboldCpp and SillyTavern take too."""

from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.llm import schemas
from lorewright.llm.exchange import Model, ModelRequest
from lorewright.llm.profile import Profile
from lorewright.llm.providers.negotiation import NAMES_A_SCHEMA, SCHEMA, Concession, dropping, unbounding
from lorewright.llm.providers.server import fields_set
from lorewright.text.strings import well_formed

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
"""Calls are streamed, because several providers stop generating and charging only when a stream is closed."""

# The names of the context size in the model lists of llama.cpp, vLLM, OpenRouter, Groq and Mistral.
_CONTEXT_FIELDS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")


def request(profile: Profile, question: ModelRequest) -> JsonObject:
    schema = question.schema if profile.structured_output else None
    return fields_set(
        model=profile.model,
        messages=[{"role": "user", "content": question.prompt}],
        max_tokens=question.max_tokens,
        temperature=profile.temperature,
        response_format=schema and _format(schemas.reduced(schema, schemas.SHAPE | schemas.COUNTS | schemas.LENGTHS)),
    )


def model_in(listed: JsonObject) -> Model:
    told = listed | object_at(listed, "meta")
    size = next((size for field in _CONTEXT_FIELDS if (size := as_index(told.get(field)))), None)
    return Model(well_formed(listed.get("id")), size)


def _format(schema: JsonObject) -> JsonObject:
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}


def _with_the_newer_cap(body: JsonObject) -> JsonObject:
    return {"max_completion_tokens" if field == "max_tokens" else field: value for field, value in body.items()}


def _with_any_json(body: JsonObject) -> JsonObject:
    return body | {"response_format": {"type": "json_object"}} if "response_format" in body else body


PLAIN_FIELDS = (
    Concession("max_tokens", r"max_completion_tokens", _with_the_newer_cap),
    dropping("temperature", r"temperature"),
)
STREAMING = (
    dropping("stream_options", r"stream_options|include_usage"),
    dropping("stream", r"\bstream(ing)?\b", *STREAMED),
)
BOUNDS = unbounding("response_format.json_schema.schema")
ANY_JSON = Concession("json_schema", r"json_object|response_format type is unavailable", _with_any_json)
NO_SCHEMA = dropping(SCHEMA, NAMES_A_SCHEMA)
