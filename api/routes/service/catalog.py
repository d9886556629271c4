"""What our own screens need to know of the service's declarations, so that the JavaScript holds no copy of them."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import new_router
from lorewright.books.activation.chat_state import ActivationQuery
from lorewright.books.clips.clips import Clipping
from lorewright.books.context_settings import CONTEXT_SETTINGS
from lorewright.books.titles import TIER_NAMES
from lorewright.books.trackers.side_prompt_library import SETS, SIDE_PROMPTS
from lorewright.context.embeddings.embedding_choice import EmbeddingChoice
from lorewright.context.settings import Settings
from lorewright.library.prompt_library import MEMORY
from lorewright.library.regex_scripts import REGEX_SCRIPTS
from lorewright.living.folds.presets import FOLD_PRESETS
from lorewright.llm.profile import Profile
from lorewright.queue.daily_cap import DailyCap
from lorewright.text.strings import Name
from worker.kinds import load_kinds

router = new_router("service")

Schema = dict[str, Any]


class _NamedProfile(Profile):
    name: Name


_FORM_MODELS: dict[str, type[BaseModel]] = {
    "settings": Settings,
    "profile": _NamedProfile,
    "side_prompt": SIDE_PROMPTS.model,
    "side_prompt_set": SETS.model,
    "fold_preset": FOLD_PRESETS.model,
    "context_setting": CONTEXT_SETTINGS.model,
    "regex_script": REGEX_SCRIPTS.model,
    "prompt": MEMORY.model,
    "embeddings": EmbeddingChoice,
    "clip": Clipping,
    "daily_cap": DailyCap,
    "activation": ActivationQuery,
}


class Bounds(BaseModel):
    min: int | float | None = None
    max: int | float | None = None
    fractional: bool | None = None
    max_length: int | None = None
    choices: list[str | int] | None = None


ModelBounds = dict[str, Bounds]
"""By a field's dotted path. `*` stands for any key of a mapping, or any item of a list."""


class KindView(BaseModel):
    label: str
    routine: bool
    may_spoil: bool
    params: ModelBounds


class Catalog(BaseModel):
    kinds: dict[str, KindView]
    bounds: dict[str, ModelBounds] = Field(description="For each model that a form edits, by the field's dotted path.")
    consolidation_tiers: list[str] = Field(description="Their names, by number. Tier 0 holds the scene memories.")


def bounds_of(model: type[BaseModel]) -> ModelBounds:
    """The bounds that the model's JSON schema states. A field that has none is left out."""
    schema = model.model_json_schema()
    found = {".".join(path): _bounds(variants) for path, variants in _fields(schema, schema.get("$defs", {}), ())}
    return {path: bounds for path, bounds in found.items() if bounds != Bounds()}


def _variants(schema: Schema, definitions: Schema) -> list[Schema]:
    """The members of a union, with references followed and without null."""
    if "$ref" in schema:
        return _variants(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [variant for member in schema["anyOf"] for variant in _variants(member, definitions)]
    return [] if schema.get("type") == "null" else [schema]


def _fields(
    schema: Schema, definitions: Schema, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[Schema]]]:
    variants = _variants(schema, definitions)
    yield path, variants
    for variant in variants:
        any_key = [
            variant.get("items"),
            variant.get("additionalProperties"),
            *variant.get("patternProperties", {}).values(),
        ]
        for name, inner in [*variant.get("properties", {}).items(), *(("*", each) for each in any_key)]:
            if isinstance(inner, dict):
                yield from _fields(inner, definitions, (*path, name))


def _bounds(variants: list[Schema]) -> Bounds:
    listed = [variant.get("enum", [variant["const"]] if "const" in variant else []) for variant in variants]
    if listed and all(listed):
        return Bounds(choices=[choice for choices in listed for choice in choices])
    if len(variants) != 1:
        return Bounds()
    [schema] = variants
    # An HTML input has no exclusive bounds, so the service alone refuses the bound itself.
    return Bounds(
        min=schema.get("minimum", schema.get("exclusiveMinimum")),
        max=schema.get("maximum", schema.get("exclusiveMaximum")),
        fractional=schema.get("type") == "number" or None,
        max_length=schema.get("maxLength"),
    )


@cache
def _catalog() -> Catalog:
    return Catalog(
        kinds={
            name: KindView(
                label=kind.label, routine=kind.routine, may_spoil=kind.may_spoil, params=bounds_of(kind.params)
            )
            for name, kind in sorted(load_kinds().items())
        },
        bounds={name: bounds_of(model) for name, model in _FORM_MODELS.items()},
        consolidation_tiers=list(TIER_NAMES),
    )


@router.get("/catalog", response_model_exclude_none=True)
def get_catalog(workspace: CurrentWorkspace) -> Catalog:
    """Labels, tiers and bounds for Lorewright's own screens. Its shape may change in any release."""
    return _catalog()
