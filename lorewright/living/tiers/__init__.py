"""The tiers of living memory. To add one, write its module and list it here."""

from typing import TYPE_CHECKING, Literal

from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.folds import FOLDS
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.repair import REPAIR
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.tiers.wishes import WISHES

_ALL = (
    LONG_TERM,
    SESSION,
    SUMMARY,
    SCENES,
    ARCS,
    CANON,
    PROFILES,
    RELATIONSHIPS,
    KNOWLEDGE,
    ENTITIES,
    STATE,
    WISHES,
    CLOCK,
    DEADLINES,
    REPAIR,
    FOLDS,
)
TIERS: dict[str, Tier] = {tier.name: tier for tier in _ALL}
"""By name, in the order that the screens show."""
EDITABLE = tuple(tier for tier in _ALL if tier.editable)
ASKED_FOR = tuple(sorted((tier for tier in _ALL if tier.part), key=lambda tier: tier.part.order if tier.part else 0))
"""The tiers that have a list in an extraction's reply."""
EXTRACTED = tuple(tier for tier in ASKED_FOR if not tier.read_with)
"""The tiers that a job can be told to extract."""

if TYPE_CHECKING:
    TierName = str
else:
    TierName = Literal[tuple(TIERS)]
