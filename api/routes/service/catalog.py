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
from lorewright.context.blocks import TURN_BLOCKS, TurnBlock
from lorewright.context.embeddings.embedding_choice import EmbeddingChoice
from lorewright.context.settings import Settings
from lorewright.jsontext import JsonObject
from lorewright.library.prompt_library import MEMORY
from lorewright.library.regex_scripts import REGEX_SCRIPTS
from lorewright.living.content import Content
from lorewright.living.facts import FactStatus
from lorewright.living.folds.presets import FOLD_PRESETS
from lorewright.living.tiers import EDITABLE, EXTRACTED, TIERS
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Owner, Shape, Tier
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.wishes import WISHES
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
    "fact": Content,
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


class KindDescription(BaseModel):
    label: str
    routine: bool
    may_spoil: bool
    undoable: bool
    params: ModelBounds


class TypeDescription(BaseModel):
    label: str
    hue: int | None
    spoiler: bool


class TierDescription(BaseModel):
    name: str
    label: str
    noun: str
    about: str
    types: dict[str, TypeDescription] = Field(description="A new item's form starts with the first.")
    required: list[str]
    defaults: JsonObject = Field(description="What a new item's form starts with.")
    card_fields: dict[str, list[str]] = Field(description='By the type of the card\'s entity. "" stands for any type.')
    statuses: list[FactStatus]
    is_card: bool = Field(description="Whether an item is one name with fields.")
    is_single: bool = Field(description="Whether a chat, or each of its characters, has only one item.")
    has_importance: bool = Field(description="Whether an item has an importance, an expiry and triggers.")
    has_cap: bool
    needs_character: bool = Field(description="Whether a new item in a group must say whose it is.")
    stored_per_member: bool = Field(description="Whether it can be cleared for one member of a group.")
    extracted: bool
    consolidated: bool
    mentions_entities: bool
    may_be_secret: bool
    suits_small_models: bool

    @classmethod
    def of(cls, tier: Tier) -> "TierDescription":
        # A user who adds an entity knows what it is, so "unknown" is offered last.
        types = sorted(tier.types.items(), key=lambda each: tier is ENTITIES and each[0] == tier.default_type)
        is_sentences = tier.shape is Shape.SENTENCES
        statuses: dict[FactStatus, bool] = {
            "active": True,
            "resolved": tier is ARCS,
            "archived": tier.cap is not None,
            "retired": is_sentences,
            "deleted": True,
        }
        return cls(
            name=tier.name,
            label=tier.label,
            noun=tier.noun,
            about=tier.about,
            types={name: TypeDescription.model_validate(each, from_attributes=True) for name, each in types},
            required=list(tier.required),
            defaults=Content().model_dump(include={"importance", "expiry"}) | tier.defaults,
            card_fields={type_: list(names) for type_, names in tier.card_fields.items()},
            statuses=[status for status, possible in statuses.items() if possible],
            is_card=tier.shape is Shape.CARDS and "target" not in tier.required,
            is_single=tier is PROFILES or (tier.one_per_name and "subject" not in tier.required),
            has_importance=tier.part is not None and "importance" in tier.part.fields and bool(tier.types),
            has_cap=tier.cap is not None,
            needs_character=tier is PROFILES or tier.owner in (Owner.EACH_MEMBER, Owner.AUDIENCE),
            stored_per_member=tier.owner not in (Owner.CHAT, Owner.SHARED),
            extracted=tier in EXTRACTED,
            consolidated=is_sentences and tier not in (ARCS, KNOWLEDGE, WISHES, DEADLINES),
            mentions_entities=tier.mentions_entities,
            may_be_secret=tier.may_be_secret,
            suits_small_models=tier.suits_small_models,
        )


class BlockDescription(BaseModel):
    label: str
    hue: int | None
    macro: str = Field(description="The name of its placement macro, without the prefix.")


class Catalog(BaseModel):
    kinds: dict[str, KindDescription]
    bounds: dict[str, ModelBounds] = Field(description="For each model that a form edits, by the field's dotted path.")
    consolidation_tiers: list[str] = Field(description="Their names, by number. Tier 0 holds the scene memories.")
    tiers: list[TierDescription] = Field(description="The tiers of living memory that a user sees and edits.")
    blocks: dict[str, BlockDescription] = Field(description="The blocks that memory adds to a prompt, by name.")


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


def _blocks() -> dict[str, BlockDescription]:
    """In the order that the settings show: the visible tiers' blocks come first."""
    declared: dict[str, Tier | TurnBlock] = {**{tier.name: tier for tier in EDITABLE}, **TURN_BLOCKS, **TIERS}
    return {
        name: BlockDescription(label=each.label, hue=each.hue, macro=each.block.macro or name)
        for name, each in declared.items()
        if each.block
    }


@cache
def _catalog() -> Catalog:
    return Catalog(
        kinds={
            name: KindDescription(
                label=kind.label,
                routine=kind.routine,
                may_spoil=kind.may_spoil,
                undoable=kind.undoable,
                params=bounds_of(kind.params),
            )
            for name, kind in sorted(load_kinds().items())
        },
        bounds={name: bounds_of(model) for name, model in _FORM_MODELS.items()},
        consolidation_tiers=list(TIER_NAMES),
        tiers=[TierDescription.of(tier) for tier in EDITABLE],
        blocks=_blocks(),
    )


@router.get("/catalog", response_model_exclude_none=True)
def get_catalog(workspace: CurrentWorkspace) -> Catalog:
    """Labels, tiers and bounds for Lorewright's own screens. Its shape may change in any release."""
    return _catalog()
