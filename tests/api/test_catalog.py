from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api.routes.service.catalog import bounds_of
from lorewright.jsontext import merge_patch


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def test_bounds_are_found_through_references_unions_lists_and_mappings():
    class Inner(BaseModel):
        share: float = Field(gt=0, le=1)
        flag: bool

    class Outer(BaseModel):
        inner: Inner | None
        by_name: dict[Annotated[str, Field(pattern="^a")], Annotated[int, Field(ge=2)]]
        words: list[Annotated[str, Field(max_length=5)]]
        mode: Literal["a", "b"] | Annotated[Literal["auto"], Field(title="Automatic")] | None
        free: Literal["a"] | str

    assert {path: bounds.model_dump(exclude_none=True) for path, bounds in bounds_of(Outer).items()} == {
        "inner.share": {"min": 0, "max": 1, "fractional": True},
        "by_name.*": {"min": 2},
        "words.*": {"max_length": 5},
        "mode": {"choices": ["a", "b", "auto"]},
    }


def test_the_bounds_of_numeric_settings_are_the_ones_that_the_service_enforces(api):
    bounds = api.get("/catalog")["bounds"]["settings"]
    assert bounds["context.tiers.*.budget"] == {"min": 0, "max": 1_000_000}
    numeric = {path: each for path, each in bounds.items() if "*" not in path and {"min", "max"} <= each.keys()}
    assert {"previous_memories", "context.recall.min_match", "living.caps.scenes"} <= numeric.keys()

    for side, step in (("min", -1), ("max", 1)):
        at_the_bound = {}
        for path, each in numeric.items():
            at_the_bound = merge_patch(at_the_bound, nested(path, each[side]))
            refusal = api.request("PATCH", "/settings", nested(path, each[side] + step))
            assert refusal.is_client_error and path in refusal.text, refusal.text
        api.send("PATCH", "/settings", at_the_bound)


def test_every_kind_has_a_label_of_its_own(api):
    kinds = api.get("/catalog")["kinds"]

    assert list(kinds) == api.get("/service")["kinds"]
    assert len({kind["label"] for kind in kinds.values()}) == len(kinds)
    assert (kinds["catchup"]["label"], kinds["catchup"]["params"]["interval"]["min"]) == ("Catch-up", 1)
    assert [name for name, kind in kinds.items() if kind["may_spoil"]] == ["ask", "canon", "extract", "rolling_summary"]


def test_undo_is_offered_only_for_kinds_that_save_something(api):
    kinds = api.get("/catalog")["kinds"]

    assert all(kinds[name]["undoable"] for name in ("memory", "catchup", "extract"))
    assert not any(kinds[name]["undoable"] for name in ("index", "recap", "continuity", "model_test"))


def test_consolidation_tiers_are_named_by_number(api):
    assert api.get("/catalog")["consolidation_tiers"][:3] == ["scene", "arc", "chapter"]


def test_the_tiers_and_blocks_are_the_ones_that_the_other_routes_use(api):
    api.put_chat(2)
    catalog = api.get("/catalog")

    assert {tier["name"] for tier in catalog["tiers"]} == api.get("/chats/tale/living")["tiers"].keys()
    assert catalog["blocks"].keys() == api.get("/settings")["context"]["tiers"].keys()


def test_blocks_keep_the_macros_that_cards_already_use(api):
    macros = {name: block["macro"] for name, block in api.get("/catalog")["blocks"].items()}
    renamed = {"summary": "shortterm", "long_term": "longterm", "knowledge": "epistemic", "state": "stateledger"}

    assert macros.items() >= (renamed | {"arcs": "arcs", "recalled": "recalled", "repair": "repair"}).items()
    assert len(set(macros.values())) == len(macros)


def test_what_the_screens_offer_for_a_tier_follows_from_its_declaration(api):
    tiers = {tier["name"]: tier for tier in api.get("/catalog")["tiers"]}

    def which(trait, among=("long_term", "session", "summary", "arcs", "canon", "profiles", "relationships", "state")):
        return [name for name in among if tiers[name][trait]]

    assert which("is_card") == ["profiles", "state"]
    assert which("is_single") == ["summary", "canon", "profiles"]
    assert which("has_importance") == which("consolidated") == ["long_term", "session"]
    assert which("needs_character") == ["long_term", "canon", "profiles"]
    assert which("stored_per_member") == ["long_term", "canon", "relationships"]
    assert tiers["arcs"]["statuses"] == ["active", "resolved", "archived", "retired", "deleted"]
    assert tiers["knowledge"]["statuses"] == ["active", "retired", "deleted"]
    assert tiers["session"]["defaults"] == {"importance": 2, "expiry": "session"}
    assert next(iter(tiers["entities"]["types"])) == "character"


def test_it_needs_the_token(api):
    assert api.request("GET", "/catalog", headers={"authorization": ""}).status_code == 401


def test_the_graphs_dots_and_its_rings_each_have_colours_that_can_be_told_apart(api):
    tiers = {tier["name"]: tier["types"].values() for tier in api.get("/catalog")["tiers"]}
    for types in (tiers["entities"], [*tiers["long_term"], *tiers["session"]]):
        hues = sorted(each["hue"] for each in types if each.get("hue") is not None)
        assert min((later - hue) % 360 for hue, later in zip(hues, hues[1:] + hues[:1], strict=True)) >= 40
