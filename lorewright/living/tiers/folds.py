"""Inline summaries. They are stored as facts, so that they follow branches and undo."""

from lorewright.living.tiers.base import Tier

FOLDS = Tier(name="folds", label="Inline summaries", editable=False, outlives_edits=True)
