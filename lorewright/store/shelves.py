"""Where each type of item is kept, so that import and export can treat them all alike."""

from typing import Any, Protocol

from lorewright.formats.items import ItemType
from lorewright.llm.profile import Profile
from lorewright.store import profiles, prompt_library, side_prompts
from lorewright.store.context_settings import CONTEXT_SETTINGS
from lorewright.store.database import Tx
from lorewright.store.folds.presets import FOLD_PRESETS
from lorewright.store.regex_scripts import REGEX_SCRIPTS


class Shelf(Protocol):
    @property
    def model(self) -> Any: ...
    def all(self, tx: Tx) -> dict[str, Any]: ...
    def put(self, tx: Tx, key: str, item: Any) -> None: ...


class _Profiles:
    model = Profile

    def all(self, tx: Tx) -> dict[str, Profile]:
        return {name: profiles.get(tx, name) for name in profiles.names(tx)}

    def put(self, tx: Tx, key: str, item: Profile) -> None:
        profiles.put(tx, key, item)


SHELVES: dict[ItemType, Shelf] = {
    ItemType.CONTEXT_SETTING: CONTEXT_SETTINGS,
    ItemType.MEMORY_PROMPT: prompt_library.MEMORY,
    ItemType.CONSOLIDATION_PROMPT: prompt_library.CONSOLIDATION,
    ItemType.PROFILE: _Profiles(),
    ItemType.SIDE_PROMPT: side_prompts.SIDE_PROMPTS,
    ItemType.SIDE_PROMPT_SET: side_prompts.SETS,
    ItemType.REGEX_SCRIPT: REGEX_SCRIPTS,
    ItemType.FOLD_PRESET: FOLD_PRESETS,
}
