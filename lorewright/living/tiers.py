"""The tiers of living memory, and the words that each of them uses."""

from enum import StrEnum

LANE = "living"
"""Held by the jobs that read messages for facts, each of which must see what the one before has found."""


class Tier(StrEnum):
    LONG_TERM = "long_term"
    SESSION = "session"
    SCENES = "scenes"
    ARCS = "arcs"
    RELATIONSHIPS = "relationships"
    KNOWLEDGE = "knowledge"
    ENTITIES = "entities"
    STATE = "state"
    PROFILES = "profiles"
    SUMMARY = "summary"
    CANON = "canon"
    REPAIR = "repair"
    FOLDS = "folds"
    READINGS = "readings"
    """Bookkeeping: which messages have been read, and for which tiers."""


EXTRACTED = (
    Tier.LONG_TERM,
    Tier.SESSION,
    Tier.SCENES,
    Tier.ARCS,
    Tier.RELATIONSHIPS,
    Tier.KNOWLEDGE,
    Tier.ENTITIES,
    Tier.STATE,
    Tier.PROFILES,
)
BY_HAND = (*EXTRACTED, Tier.SUMMARY, Tier.CANON)
CARRIED = frozenset({Tier.LONG_TERM, Tier.RELATIONSHIPS, Tier.KNOWLEDGE, Tier.ENTITIES, Tier.CANON})
"""These go into a store, and with it into other chats."""
ONE_FOR_EACH_NAME = frozenset(
    {Tier.RELATIONSHIPS, Tier.ENTITIES, Tier.STATE, Tier.PROFILES, Tier.SUMMARY, Tier.CANON, Tier.REPAIR}
)
READ_WHILE_READ_ONLY = frozenset({Tier.SESSION, Tier.SCENES, Tier.STATE})
OUTLIVE_EDITS = frozenset({Tier.FOLDS})
"""These stay in use, marked stale, until the last of their messages has gone."""

STATE_FIELDS = {
    "character": ("location", "injuries", "outfit", "mood", "goal", "carrying"),
    "object": ("owner", "location", "condition", "status"),
    "place": ("occupants", "hazards", "control", "damage", "access"),
    "faction": ("leadership", "goal", "alliances", "hostility"),
}
PROFILE_FIELDS = ("character_state", "world_state", "relationship_matrix")
MAGNITUDES = ("low", "medium", "high")
MOST_DESCRIPTORS = 6

TYPES: dict[Tier, tuple[str, ...]] = {
    Tier.LONG_TERM: ("fact", "relationship", "preference", "event"),
    Tier.SESSION: ("detail", "scene", "revelation", "development"),
    Tier.KNOWLEDGE: ("knows", "suspects", "believes", "unaware", "hiding"),
    Tier.ENTITIES: ("unknown", *STATE_FIELDS, "concept"),
}
"""The first of each is the default."""
SPOILERS = ("believes", "hiding")
