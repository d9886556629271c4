"""Presets for inline summaries."""

from functools import cache

from lorewright import resources
from lorewright.db.database import Tx
from lorewright.library.documents import Collection
from lorewright.living.folds.settings import FoldPreset
from lorewright.living.settings import LivingSettings

_DEFAULT = "default"


@cache
def _built_in() -> dict[str, FoldPreset]:
    return {_DEFAULT: FoldPreset.model_validate({"name": "Default", **resources.prompts_in("inline_summary")})}


FOLD_PRESETS = Collection("fold_preset", FoldPreset, _built_in)


def for_showing(tx: Tx, settings: LivingSettings) -> FoldPreset:
    """Return the chat's preset, or the default if it was deleted, so that summaries stay in the prompt."""
    return FOLD_PRESETS.find(tx, settings.folds.preset) or FOLD_PRESETS.get(tx, _DEFAULT)
