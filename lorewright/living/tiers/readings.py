"""The record of which messages extraction has read, and for which tiers."""

from lorewright.living.tiers.base import Tier

READINGS = Tier(name="readings", label="Readings", editable=False, required=(), searchable=False)
